collect_ignore_glob = ["*.py"]  # these are scripts, which test_programs.py runs

"""SciPy's functions, with derivatives."""

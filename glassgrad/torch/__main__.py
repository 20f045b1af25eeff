"""Run a PyTorch program with no edit: `import torch` and its submodules give glassgrad.torch.

usage: python -m glassgrad.torch script.py [arguments]
       python -m glassgrad.torch -m module [arguments]
"""

import os
import runpy
import sys

from glassgrad.torch._redirect import install


def main() -> None:
    """Run the script or the module that the command line names, as `python` itself would."""
    match sys.argv[1:]:
        case ["-h" | "--help"]:
            print(__doc__)
        case ["-m", module, *arguments]:
            install()
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if not script.startswith("-"):
            if not os.path.exists(script):
                sys.exit(f"python -m glassgrad.torch: there is no file {script!r}")
            install()
            sys.argv = [script, *arguments]
            if not sys.flags.safe_path:  # the script's folder takes the place of the current one
                sys.path[0] = os.path.dirname(os.path.realpath(script))
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()

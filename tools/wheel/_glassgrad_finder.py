"""Finds `autograd` and `nn` in an installed glassgrad, unless another package has the name.

glassgrad.pth imports this at start-up, so that editors which ask the import system, as Jedi does,
are led to the packages and not to the two small modules beside this file.
"""

import os
import sys

_HERE = os.path.dirname(__file__)


class _Finder:
    def find_spec(self, name, path=None, target=None):
        if path is not None or name not in ("autograd", "nn"):
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name)
        if spec is None or spec.origin != os.path.join(_HERE, f"{name}.py"):
            return None

        # The module beside this file must not hide a package that lies later on the path, as it
        # would after `pip install --user`.
        folder = os.path.dirname(PathFinder.find_spec("glassgrad").origin)
        ours = _HERE, os.path.join(folder, "_packages"), os.path.dirname(folder)
        others = [entry for entry in sys.path if os.path.abspath(entry) not in ours]
        spec = PathFinder.find_spec(name, others)
        if spec is not None and spec.origin is not None:
            return spec

        import glassgrad  # noqa: F401  (puts its packages on sys.path, ahead of this folder)

        return PathFinder.find_spec(name)


sys.meta_path.insert(0, _Finder())

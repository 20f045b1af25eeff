"""Finds `autograd` and `nn` in an installed glassgrad, unless another package has the name.

glassgrad.pth imports this at start-up, so that editors which ask the import system, as Jedi does,
are led to the packages and not to the two small modules beside this file.
"""

import os
import sys

_HERE = os.path.dirname(__file__)


def _has_package(folder, name):
    return os.path.isfile(os.path.join(folder, name, "__init__.py"))


def _is_glassgrad(folder):
    return _has_package(folder, "autograd") and _has_package(folder, "nn")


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
        for entry in sys.path:
            if _has_package(entry, name) and not _is_glassgrad(entry):
                return PathFinder.find_spec(name, [entry])

        from glassgrad._imports import HOME  # importing glassgrad also claims the other name

        return PathFinder.find_spec(name, [HOME])


sys.meta_path.insert(0, _Finder())

"""Whose code something is: the user's, this library's, a package's or Python's."""

from __future__ import annotations

import os
import sys
from enum import Enum, auto
from functools import cache
from pathlib import Path

from autograd.support.site import LIBRARY


class Origin(Enum):
    """Where a package comes from."""

    USER = auto()
    LIBRARY = auto()  # this one
    INSTALLED = auto()
    PYTHON = auto()  # the standard library and NumPy, whose own settings are the environment


def origin_of(package: str) -> Origin:
    """The origin of a top-level package."""
    return _origin(package, getattr(sys.modules.get(package), "__file__", None))


@cache
def _origin(package: str, file: str | None) -> Origin:
    if package in LIBRARY:
        return Origin.LIBRARY
    is_standard = file is None or Path(file).is_relative_to(Path(os.__file__).parent)
    if package in sys.stdlib_module_names and is_standard:
        return Origin.PYTHON
    if package == "numpy" or package.startswith("namedtuple_"):  # the home of its constructor
        return Origin.PYTHON
    folders = Path(file).parts if file and package != "__main__" else ()
    return Origin.INSTALLED if {"site-packages", "dist-packages"} & {*folders} else Origin.USER

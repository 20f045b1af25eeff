"""Leads to glassgrad's package of this name in a process that did not read glassgrad.pth.

Such a process is a kernel that has just run `%pip install`. Python prefers a folder to a module,
so another package of this name in the same folder keeps the name.
"""

import importlib
import sys

import _glassgrad_finder  # noqa: F401

del sys.modules[__name__]
_package = importlib.import_module(__name__)


def __getattr__(name: str) -> object:  # for a thread that was handed this module in the meantime
    return getattr(_package, name)

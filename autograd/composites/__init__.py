"""Composite ops: formulas that eager code runs on kernels, which the compiler derives from them."""

import typing

from autograd.composites.dispatch import *
from autograd.support import exports

if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())

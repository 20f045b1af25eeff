"""`compile`: record a step once, then replay it as native code or on NumPy."""

import typing

from autograd.jit.compiled import *
from autograd.jit.errors import *
from autograd.support import exports

if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())

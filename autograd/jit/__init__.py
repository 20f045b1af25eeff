"""`compile`: record a step once, then replay it as native code or on NumPy."""

import typing

from autograd.jit.compiled import *
from autograd.jit.errors import *
from autograd.support import exports, moved


if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())

# Pickles of earlier releases may hold a Number, as the rate of an optimiser.
moved.forward_old_modules(
    dict.fromkeys(
        ["autograd.jit.arguments", "autograd.jit.record.stand_ins"], "autograd.jit.record.tracers"
    )
)

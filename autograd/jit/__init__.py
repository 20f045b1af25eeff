"""`compile`: record a step once, then replay it as native code or on NumPy."""

import typing

from autograd.jit.errors import CompileError, CompileWarning

__all__ = ["CompileError", "CompileWarning", "compile"]

if typing.TYPE_CHECKING:
    from autograd.jit.compiled import compile
else:

    def __getattr__(name):
        """`compile` and its guards load on first use. Estimators and kernels do without them."""
        if name != "compile":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from autograd.jit.compiled import compile

        return compile

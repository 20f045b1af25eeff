"""`compile`: record a step once, then replay it as native code or on NumPy."""

from autograd.jit.compiled import CompileError, CompileWarning, compile

__all__ = ["CompileError", "CompileWarning", "compile"]

"""What `compile` raises and warns with."""

__all__ = ["CompileError", "CompileWarning"]


class CompileError(RuntimeError):
    """A step with `strict=True` could not be compiled. The call itself has run, eagerly."""


class CompileWarning(UserWarning):
    """A step is not replayed, or not as it was asked to be. The message says why."""

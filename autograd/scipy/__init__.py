"""SciPy's functions under SciPy's names and arguments, with derivatives."""

from autograd.scipy import integrate, linalg, signal, sparse, special, stats

__all__ = ["integrate", "linalg", "signal", "sparse", "special", "stats"]

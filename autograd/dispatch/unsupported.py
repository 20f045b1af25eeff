"""What to call a function that has no derivative here, and what to use in its place."""

import sys
from types import FrameType, FunctionType

from autograd import linalg, special
from autograd.support.site import LIBRARY, package_of

_NO_RULE = "It has no derivative here: write it with functions that have one, or declare an Op."
_COUNTERPARTS = {
    "np.roots": "Take np.linalg.eigvals of the companion matrix.",
    "scipy.fft": "Use np.fft.",
    "scipy.fftpack": "Use np.fft.",
    "np.unique": "Use t[np.unique(t.numpy(), return_index=True)[1]].",
    "np.histogram": "For sums of weights, use np.bincount(np.digitize(x, edges), weights).",
    "np.polymul": "Use np.convolve.",
    "np.linalg.tensorsolve": "Reshape, and use np.linalg.solve.",
    "np.linalg.tensorinv": "Reshape, and use np.linalg.inv.",
    "scipy.linalg.cholesky": "Use np.linalg.cholesky, with upper=True for SciPy's default.",
    "scipy.linalg.lu_factor": "Use np.linalg.solve.",
    "scipy.linalg.lu_solve": "Use np.linalg.solve.",
    "scipy.linalg.sqrtm": "For a symmetric matrix, take the roots of np.linalg.eigh's values.",
    "scipy.linalg.logm": "For a symmetric matrix, take the logarithms of np.linalg.eigh's values.",
    "scipy.linalg.block_diag": "Use np.block.",
    "scipy.signal.convolve": "For vectors, use np.convolve.",
    "scipy.signal.correlate": "For vectors, use np.correlate.",
    "scipy.special.comb": "Use scipy.special.binom.",
    "scipy.integrate.trapezoid": "Use np.trapezoid.",
    "scipy.integrate": "Write the steps of the method as a loop, or with autograd.scan.",
    "scipy.interpolate": "For straight lines between the points, use np.interp.",
    "scipy.stats": "Write the density with scipy.special's ufuncs, such as gammaln and log_ndtr.",
}


def cure_for(use: str) -> str:
    """Our counterpart of the function that `use` names, or else the general advice."""
    home, _, name = use.rpartition(".")
    if cure := _COUNTERPARTS.get(use) or _COUNTERPARTS.get(home):
        return cure
    ours = {"scipy.special": special, "scipy.linalg": linalg}.get(home)
    return f"Use {ours.__name__}.{name}." if ours and name in ours.__all__ else _NO_RULE


def scipy_function() -> str | None:
    """The function of SciPy that the user has called, if it is what converts a node to an array."""
    frame: FrameType | None = sys._getframe(1)
    found = None
    while frame and package_of(frame) in (*LIBRARY, "numpy", "scipy"):
        # A decorator converts before the function is entered, and has that in its closure.
        inner = [frame.f_locals.get(name) for name in frame.f_code.co_freevars]
        names = [(frame.f_globals["__name__"], frame.f_code.co_name)]
        names += [(f.__module__, f.__name__) for f in inner if isinstance(f, FunctionType)]
        for module, name in names:
            parts = module.split(".")
            if parts[0] == "scipy" and not (parts[1].startswith("_") or name.startswith("_")):
                found = f"scipy.{parts[1]}.{name}"
        frame = frame.f_back
    return found

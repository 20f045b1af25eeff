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
    "scipy.linalg.lu_factor": "Use np.linalg.solve.",
    "scipy.linalg.lu_solve": "Use np.linalg.solve.",
    "scipy.linalg.logm": "For a symmetric matrix, take the logarithms of np.linalg.eigh's values.",
    "scipy.special.comb": "Use scipy.special.binom.",
    "scipy.interpolate": "For straight lines between the points, use np.interp.",
    "scipy.integrate": "Use autograd.scipy.integrate.odeint, or trapezoid.",
    "scipy.stats": "Use autograd.scipy.stats, as in stats.norm.logpdf(x, loc, scale).",
    "scipy.sparse": "Use autograd.scipy.sparse: coo_array, csr_array, diags and linalg.spsolve.",
}
# The functions that `autograd.scipy` has under SciPy's names. That package lies above this one.
SAME_NAME = {
    "special": special.__all__,
    "signal": ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve"],
    "integrate": ["cumulative_trapezoid", "odeint", "trapezoid"],
    "linalg": [
        "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "eigvalsh", "expm",
        "inv", "lstsq", "norm", "pinv", "qr", "solve", "solve_banded", "solve_continuous_lyapunov",
        "solve_sylvester", "solve_triangular", "solveh_banded", "sqrtm", "svd", "svdvals",
        "toeplitz",
    ],
}  # fmt: skip


def cure_for(use: str) -> str:
    """Our counterpart of the function that `use` names, or else the general advice."""
    home, _, name = use.rpartition(".")
    if home.startswith("scipy.") and name in SAME_NAME.get(home.removeprefix("scipy."), ()):
        return f"Use autograd.{use}."
    if cure := _COUNTERPARTS.get(use) or _COUNTERPARTS.get(home):
        return cure
    return (
        f"Use np.linalg.{name}."
        if home == "scipy.linalg" and callable(getattr(linalg, name, None))
        else _NO_RULE
    )


def scipy_function() -> str | None:
    """The function of SciPy that the user has called, if it is what converts a node to an array."""
    frame: FrameType | None = sys._getframe(1)
    found = None
    while frame and package_of(frame) in (*LIBRARY, "numpy", "scipy", "copy"):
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

"""The cases of the special functions, the rarer ufuncs and the decompositions."""

import numpy as np
import scipy.linalg
import scipy.signal
import scipy.special

import autograd
from autograd.ops import floats, order, signals, special
from autograd.ops.operands import Operand
from tests.autograd.op_cases.table import (
    apart,
    between,
    case,
    dominant,
    each,
    invertible,
    positive,
    real,
    unit,
)

probability = between(0.1, 0.9)


def either(ours, theirs):
    """A formula that is `ours` on nodes, and its independent twin on arrays."""
    return lambda m, *xs: (ours if isinstance(xs[0], Operand) else theirs)(*xs)


def scipys(name, *domains, first=()):
    ours, theirs = (getattr(module, name) for module in (autograd.special, scipy.special))
    formula = either(lambda *xs: ours(*first, *xs), lambda *xs: theirs(*first, *xs))
    return each(name, *domains, formula=formula)


def numpys(name, *domains):
    return each(name, *domains, formula=either(getattr(floats, name), getattr(np, name)))


def decomposition(name, formula, shapes, *domains, theirs=np.linalg):
    twins = (lambda *xs, la=la: formula(la, *xs) for la in (autograd.linalg, theirs))
    return case(name, either(*twins), shapes, *domains)


SPECIAL = [
    *(scipys(name, positive) for name in ["gammaln", "gamma", "digamma", "entr"]),
    *(scipys(name, real) for name in ["erfc", "ndtr", "log_ndtr"]),
    *(scipys(name, probability) for name in ["erfcinv", "ndtri"]),
    *(scipys(name, unit) for name in ["erfinv", "erfi"]),
    *(scipys(name, positive, positive) for name in ["beta", "betaln", "poch", "rel_entr"]),
    *(scipys(name, positive, positive) for name in ["kl_div", "xlogy", "xlog1py"]),
    *(scipys(name, positive, positive) for name in ["gammainc", "gammaincc"]),
    *(scipys(name, positive, probability) for name in ["gammaincinv", "gammainccinv"]),
    *(scipys(x, positive, positive, probability) for x in ["betainc", "betaincc", "betaincinv"]),
    *(scipys(name, positive, first=[1.0]) for name in ["jv", "yv", "iv", "ive", "kv", "kve"]),
    scipys("polygamma", positive, first=[1]),
    scipys("rgamma", real),
    scipys("erfcx", between(-1, 4)),
    scipys("ndtri_exp", between(-3, -0.2)),
    scipys("binom", between(3, 5), positive),
    scipys("huber", between(0.74, 0.76), apart),
    scipys("pseudo_huber", positive, real),
    each(
        "polygamma_step",
        positive,
        between(0.01, 0.2),
        formula=either(
            lambda x, step: special.polygamma_step(x, step, n=0),
            lambda x, step: scipy.special.psi(x + step) - scipy.special.psi(x),
        ),
    ),
]

FLOATS = [
    numpys("cbrt", apart),
    numpys("copysign", apart, apart),
    numpys("nextafter", real, between(3, 4)),
    numpys("fmod", between(-2.9, -2.3), between(1, 1.1)),
    case(
        "frexp",
        either(lambda x: floats.ldexp(x, -floats.exponent(x)), lambda x: np.frexp(x)[0]),
        "ab",
        apart,
    ),
]

SEQUENCES = [
    case("correlate", either(signals.correlate_p, np.correlate), "7,b"),
    case("cross-axes", lambda m, x, y: m.cross(x, y, 0, -1, 0), "3a,a3"),
    case("convolve-2d", either(signals.convolve, scipy.signal.convolve), "ac,b2"),
    case("correlate-3d", either(signals.correlate, scipy.signal.correlate), "a23,21b"),
    case("correlate-long", either(signals.correlate_p, np.correlate), "5,4"),
    case(
        "searchsorted",
        either(
            lambda a, v: (
                a.sum() * v * order.searchsorted_p(np.sort(a), v, side="left").astype(v.dtype)
            ),
            lambda a, v: a.sum() * v * np.searchsorted(np.sort(a), v),
        ),
        "c,b",
        apart,
        lambda rng, shape: apart(rng, shape) + 0.1,
    ),
]

DECOMPOSITIONS = [
    *(
        decomposition(f"qr-{s}", lambda la, a: np.concatenate(la.qr(a), None), s, invertible)
        for s in ["a42", "24"]
    ),
    decomposition("qr-complete", lambda la, a: la.qr(a, "complete").Q, "42", invertible),
    decomposition("svd-full", lambda la, a: la.svd(a).Vh[2:], "24", invertible),
    *(decomposition(f"pinv-{s}", lambda la, a: la.pinv(a), s, invertible) for s in ["a42", "24"]),
    decomposition(
        "pinv-cut", lambda la, a: la.pinv(a * np.array([1, 1, 0.1], a.dtype), 0.3), "43", invertible
    ),
    decomposition("lstsq", lambda la, a, b: la.lstsq(a, b)[0], "42,4b", invertible, real),
    decomposition("expm", lambda la, a: la.expm(a), "abb", unit, theirs=scipy.linalg),
    decomposition(
        "solve_triangular",
        lambda la, a, b: la.solve_triangular(a, b),
        "bb,bc",
        invertible,
        real,
        theirs=scipy.linalg,
    ),
    decomposition(
        "cho_solve",
        lambda la, a, b: la.cho_solve((a, True), b),
        "bb,b",
        dominant,
        real,
        theirs=scipy.linalg,
    ),
]

CASES = [*SPECIAL, *FLOATS, *SEQUENCES, *DECOMPOSITIONS]

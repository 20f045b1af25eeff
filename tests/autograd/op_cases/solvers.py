"""The cases of the sparse and banded ops, matrix equations, tails and `fixed_point`."""

import numpy as np
import scipy.linalg
import scipy.stats

import autograd
from autograd.ops import sparse
from autograd.scipy import linalg, stats
from tests.autograd.op_cases.science import either, probability
from tests.autograd.op_cases.table import between, case, dominant, positive, real

ROWS, COLUMNS = np.array([0, 1, 2, 0, 2, 0]), np.array([0, 1, 2, 1, 1, 1])  # one place comes twice
wide = between(0.5, 6)


def dense(entries):
    matrix = np.zeros((3, 3), entries.dtype)
    np.add.at(matrix, (ROWS, COLUMNS), entries)
    return matrix


def regular(rng, shape):
    return rng.uniform(-0.5, 0.5, shape) + 2 * (np.arange(6) < 3)


def solving(name, bands):
    formula = either(
        lambda entries, b: sparse.sparse_solve_p(entries, ROWS, COLUMNS, b, bands=bands),
        lambda entries, b: np.linalg.solve(dense(entries), b),
    )
    return case(name, formula, "6,3a", regular, real)


def twins(ours, theirs, name):
    return either(getattr(ours, name), getattr(theirs, name))


CASES = [
    case(
        "sparse_matmul",
        either(
            lambda entries, x: sparse.sparse_matmul_p(entries, ROWS, COLUMNS, x, height=3),
            lambda entries, x: dense(entries) @ x,
        ),
        "6,3a",
    ),
    solving("sparse_solve", None),
    solving("banded_solve", (1, 1)),
    case("sqrtm", twins(linalg, scipy.linalg, "sqrtm"), "bb", dominant),
    case(
        "solve_sylvester",
        twins(linalg, scipy.linalg, "solve_sylvester"),
        "aa,bb,ab",
        dominant,
        dominant,
        real,
    ),
    case("gamma_tail", twins(stats.gamma, scipy.stats.gamma, "logsf"), "ab,b", wide, positive),
    case(
        "beta_tail",
        twins(stats.beta, scipy.stats.beta, "logcdf"),
        "ab,b,a1",
        probability,
        positive,
        positive,
    ),
    case(
        "fixed_point",
        either(lambda a: autograd.fixed_point(lambda x: (x + a / x) / 2, a), np.sqrt),
        "ab",
        positive,
    ),
]

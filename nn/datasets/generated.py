"""Truth tables and curves in the plane. Inputs are float64, and labels count from 0."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from autograd.extend import generator

Data = tuple[NDArray[np.float64], NDArray[np.int64]]

# Each gate, from the number of inputs that are on and the number of inputs.
GATES: dict[str, Callable[[NDArray[np.float64], int], NDArray[np.bool_]]] = {
    "and": lambda on, n: on == n,
    "or": lambda on, n: on > 0,
    "nand": lambda on, n: on < n,
    "nor": lambda on, n: on == 0,
    "xor": lambda on, n: on % 2 == 1,
    "xnor": lambda on, n: on % 2 == 0,
    "majority": lambda on, n: 2 * on > n,
}


def gate(name: str, n_inputs: int = 2) -> Data:
    """The truth table of "and", "or", "nand", "nor", "xor", "xnor" or "majority".

    Args:
        name: the gate.
        n_inputs: the number of inputs, from 1 to 20. The table has 2 ** n_inputs rows.

    Returns:
        `X, y`: an array with the examples, and one with the label of each.

    >>> X, y = gate("and")
    >>> X.tolist(), y.tolist()
    ([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [0, 0, 0, 1])
    """
    if str(name).lower() not in GATES:
        raise ValueError(f"there is no gate {name!r}: choose from {', '.join(GATES)}")
    if not 1 <= n_inputs <= 20:
        raise ValueError(f"n_inputs must be from 1 to 20 (2**n_inputs rows), got {n_inputs}")
    X = np.array(list(itertools.product((0.0, 1.0), repeat=n_inputs)))
    return X, GATES[name.lower()](X.sum(axis=1), n_inputs).astype(np.int64)


def xor() -> Data:
    """The four rows of exclusive or, which no line separates.

    Returns:
        `X, y`: an array with the examples, and one with the label of each.
    """
    return gate("xor")


def moons(n_samples: int = 200, *, noise: float = 0.1, random_state: int | None = None) -> Data:
    """Two interlocking half circles, as points in random order.

    Args:
        n_samples: the number of points, in all classes together.
        noise: the standard deviation of the normal noise that is added to each coordinate.
        random_state: a seed or a generator. With None, draws follow `autograd.seed`.

    Returns:
        `X, y`: an array with the examples, and one with the label of each.

    >>> X, y = moons()
    >>> X.shape, y.shape
    ((200, 2), (200,))
    """
    along, y = _places(n_samples, 2)
    arc = np.column_stack([np.cos(np.pi * along), np.sin(np.pi * along)])
    return _scattered(np.where(y[:, None] == 0, arc, [1.0, 0.5] - arc), y, noise, random_state)


def spirals(
    n_samples: int = 300,
    n_classes: int = 2,
    *,
    turns: float = 1.0,
    noise: float = 0.03,
    random_state: int | None = None,
) -> Data:
    """An arm for each class that winds out to radius 1, shuffled and blurred as in `moons`.

    Args:
        n_samples: the number of points, in all classes together.
        n_classes: the number of arms.
        turns: how often each arm winds round the centre.
        noise: the standard deviation of the normal noise that is added to each coordinate.
        random_state: a seed or a generator. With None, draws follow `autograd.seed`.

    Returns:
        `X, y`: an array with the examples, and one with the label of each.
    """
    along, y = _places(n_samples, n_classes)
    radius, angle = 0.1 + 0.9 * along, 2 * np.pi * (turns * along + y / n_classes)
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return _scattered(X, y, noise, random_state)


def _places(n_samples: int, n_classes: int) -> Data:
    """How far along its curve each point lies, from 0 to 1, and its class."""
    if not 1 <= n_classes <= n_samples:
        raise ValueError(f"cannot make {n_classes} class(es) from {n_samples} sample(s)")
    sizes = np.bincount(np.arange(n_samples) % n_classes)
    along = np.concatenate([np.linspace(0, 1, size) for size in sizes])
    return along, np.repeat(np.arange(n_classes), sizes)


def _scattered(
    X: NDArray[np.float64], y: NDArray[np.int64], noise: float, random_state: int | None
) -> Data:
    if not noise >= 0:
        raise ValueError(f"noise is a standard deviation, so it must be 0 or more, got {noise}")
    rng = generator() if random_state is None else np.random.default_rng(random_state)
    order = rng.permutation(len(X))
    return X[order] + rng.normal(0, noise, X.shape), y[order]

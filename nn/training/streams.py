"""Batches that come ready-made, from a DataLoader, a list or a generator."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import Any, TypeGuard

import numpy as np

from autograd import Tensor, extend
from nn.optim import Optimizer
from nn.training.batches import NAMES, Array, Batch, Chunk, Source, as_numbers, find_in
from nn.utils.data import DataLoader


def is_stream(data: object) -> TypeGuard[Iterable[object]]:
    """Whether `data` gives batches, and not rows."""
    if hasattr(data, "__array__") or hasattr(data, "shape") or isinstance(data, Mapping):
        return False
    if not isinstance(data, Sequence):
        return isinstance(data, Iterable)
    if not (len(data) and all(isinstance(x, tuple | list) for x in data)):
        return False
    first: Sequence[Any] = data[0]
    if len(first) not in (1, 2) or getattr(first[0], "ndim", 0) == 0:
        return False
    # Vectors of one length are rows of X, and a list of equal matrices the channels of an image.
    shapes = {getattr(part, "shape", None) for part in first}
    paired = isinstance(first, tuple) or isinstance(first[0], Tensor)
    return len(shapes) > 1 or (paired and first[0].ndim > 1)


def note_loader_state(X: object, optimizer: Optimizer) -> None:
    """Leave the state of a loader's generators with the optimiser, so a checkpoint holds it."""
    optimizer._loader_state = X.state_dict() if isinstance(X, DataLoader) else None


def restore_loader_state(X: object, optimizer: Optimizer) -> None:
    """In the first fit after a checkpoint was loaded, let the loader go on where it was."""
    state, optimizer._loader_state_to_restore = optimizer._loader_state_to_restore, None
    if state and isinstance(X, DataLoader) and state.keys() == X.state_dict().keys():
        X.load_state_dict(state)


class Stream(Source):
    """An iterable of `(X, y)` or of X alone, read anew in each epoch. Floats in X get `dtype`."""

    def __init__(self, batches: Iterable[object], dtype: np.dtype[np.generic] | None) -> None:
        self.batches, self.dtype = batches, dtype
        self.repeatable = not isinstance(batches, Iterator)
        self._usual_shape: tuple[int, ...] | None = None
        try:
            self.steps = len(batches) if isinstance(batches, Sized) else None
        except TypeError:  # a loader over a data set that has no length
            self.steps = None

    def steps_like(self, shape: tuple[int, ...]) -> int:
        self._usual_shape = self._usual_shape or shape
        return (self.steps or 0) if shape == self._usual_shape else 0

    def find(self, is_bad: Callable[[Array], Array]) -> str | None:
        with self.extra_pass():
            return find_in(self._numbered(), is_bad) if self.repeatable else None

    @contextmanager
    def extra_pass(self) -> Iterator[None]:
        """A shuffle draws from the global generator or from the loader's own. Both are put back, or
        a run that is resumed from a checkpoint would differ from an unbroken one."""
        loader = self.batches if isinstance(self.batches, DataLoader) else None
        state = {} if loader is None else loader.state_dict()
        try:
            with extend.private_generator(0):
                yield
        finally:
            if loader is not None:
                loader.load_state_dict(state)

    def _numbered(self) -> Iterator[tuple[Array, Batch]]:
        start = 0
        for batch in self.batches:
            parts = batch if isinstance(batch, tuple | list) else [batch]
            if isinstance(batch, Mapping) or len(parts) not in (1, 2):
                raise TypeError(
                    f"each batch must be (X, y), or X alone, but one is a {type(batch).__name__} "
                    f"of {len(batch if isinstance(batch, Mapping) else parts)} items"
                )
            arrays = [as_numbers(f"a batch's {n}", x) for n, x in zip(NAMES, parts, strict=False)]
            yield np.arange(start, start := start + len(arrays[0])), tuple(arrays)
        if not start:
            raise ValueError("there are no batches: the iterable is empty, or has been used up")

    def chunks(self) -> Iterator[Chunk]:
        for rows, (X, *y) in self._numbered():
            dtype = self.dtype if X.dtype.kind == "f" else None
            # Copies, since a loader may fill the same arrays again.
            yield rows[None], [(np.array(X, dtype, order="C"), *(t.copy() for t in y))]

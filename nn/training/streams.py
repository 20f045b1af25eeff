"""Batches that come ready-made, from a DataLoader, a list or a generator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from autograd import Tensor
from nn.training.batches import NAMES, Array, Source, as_numbers


def is_stream(data: Any) -> bool:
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


class Stream(Source):
    """An iterable of `(X, y)` or of X alone, read anew in each epoch. Floats in X get `dtype`."""

    def __init__(self, batches: Iterable[Any], dtype: np.dtype[Any] | None) -> None:
        self.batches, self.dtype = batches, dtype
        self.repeatable = not isinstance(batches, Iterator)
        self._usual_shape: tuple[int, ...] | None = None
        try:
            self.steps = len(batches) if isinstance(batches, Sized) else None
        except TypeError:  # a loader over a data set that has no length
            self.steps = None

    def steps_like(self, batch: Sequence[Array]) -> int:
        self._usual_shape = self._usual_shape or batch[0].shape
        return (self.steps or 0) if batch[0].shape == self._usual_shape else 0

    def stored(self) -> Iterator[tuple[Array, Sequence[Array]]]:
        return self._numbered() if self.repeatable else iter(())

    def _numbered(self) -> Iterator[tuple[Array, list[Array]]]:
        start = 0
        for batch in self.batches:
            parts = batch if isinstance(batch, tuple | list) else [batch]
            if isinstance(batch, Mapping) or len(parts) not in (1, 2):
                raise TypeError(
                    f"each batch must be (X, y), or X alone, but one is a {type(batch).__name__} "
                    f"of {len(batch)} items"
                )
            arrays = [as_numbers(f"a batch's {n}", x) for n, x in zip(NAMES, parts, strict=False)]
            yield np.arange(start, start := start + len(arrays[0])), arrays
        if not start:
            raise ValueError("there are no batches: the iterable is empty, or has been used up")

    def chunks(self) -> Iterator[tuple[Array, Sequence[Any]]]:
        for rows, (X, *y) in self._numbered():
            dtype = self.dtype if X.dtype.kind == "f" else None
            # Copies, since a loader may fill the same arrays again.
            yield rows[None], [(np.array(X, dtype, order="C"), *(t.copy() for t in y))]

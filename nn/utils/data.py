"""Data sets, and loaders that shuffle their examples and join them into batches."""

# mypy: no-warn-return-any

from __future__ import annotations

import bisect
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import accumulate, islice, pairwise
from types import GenericAlias
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, extend, stack
from nn.functional.common import positive
from nn.utils import generators

__all__ = [
    "ConcatDataset", "DataLoader", "Dataset", "IterableDataset", "RandomSampler",
    "SequentialSampler", "Subset", "SubsetRandomSampler", "TensorDataset",
    "WeightedRandomSampler", "default_collate", "random_split",
]  # fmt: skip


class Indexable(Protocol):
    """Examples of any kind, by number: a `Dataset`, a list or an array."""

    def __getitem__(self, index: Any, /) -> Any: ...
    def __len__(self) -> int: ...


class HasStream(Protocol):
    """`glassgrad.torch.Generator`, which wraps one of NumPy's."""

    stream: np.random.Generator


Seed: TypeAlias = "int | np.random.Generator | HasStream | None"


class Dataset:
    """Examples by number. A subclass defines `__getitem__` and `__len__`."""

    __class_getitem__: Any = classmethod(GenericAlias)

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a __getitem__ method")

    def __add__(self, other: Dataset) -> ConcatDataset:
        return ConcatDataset([self, other])  # type: ignore[list-item]  # subclasses have a length


class IterableDataset(Dataset):
    """Examples that come one after the other. A subclass defines `__iter__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} needs an __iter__ method")


class TensorDataset(Dataset):
    """Example i is the tuple of row i of each of `tensors`, which may also be arrays or tables."""

    def __init__(self, *tensors: ArrayLike) -> None:
        self.tensors = tuple(map(extend.as_tensor, tensors))
        if len({x.shape[:1] for x in self.tensors}) != 1 or not self.tensors[0].ndim:
            shapes = [x.shape for x in self.tensors]
            raise ValueError(f"the tensors need a row for each example, but have shapes {shapes}")

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset):
    """The examples of `dataset` at `indices`."""

    def __init__(self, dataset: Indexable, indices: Iterable[int]) -> None:
        self.dataset, self.indices = dataset, [*map(operator.index, indices)]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset):
    """The examples of all `datasets`, one set after the other."""

    def __init__(self, datasets: Iterable[Indexable]) -> None:
        self.datasets = list(datasets)
        self._starts = [0, *accumulate(map(len, self.datasets))]

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[index]
        part = bisect.bisect_right(self._starts, index) - 1
        return self.datasets[part][index - self._starts[part]]

    def __len__(self) -> int:
        return self._starts[-1]


def random_split(
    dataset: Indexable, lengths: Sequence[float], generator: Seed = None
) -> list[Subset]:
    """Deal the examples of `dataset` out at random, by `generator` if one is given.

    `lengths` are numbers of examples, or shares that add up to 1.

    >>> [len(part) for part in random_split(range(10), [0.75, 0.25])]
    [8, 2]
    """
    n, counts = len(dataset), [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(n * share) for share in lengths]
        for i in range(n - sum(counts)):
            counts[i % len(counts)] += 1
    if sum(counts) != n or min(counts) < 0:
        raise ValueError(f"lengths must add up to the {n} examples, or to 1, but are {lengths}")
    order = _stream(generator).permutation(n).tolist()
    return [Subset(dataset, order[a:b]) for a, b in pairwise([0, *accumulate(counts)])]


def _stream(generator: Seed) -> np.random.Generator:
    """NumPy's generator, from itself, a seed or `torch.Generator`; for None, the global one."""
    if generator is None:
        return extend.generator()
    seed: Any = getattr(generator, "stream", generator)
    return np.random.default_rng(seed)


class SequentialSampler:
    """The indices of `data_source`, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler:
    """`num_samples` indices of `data_source`, by default as many as it has, in random order.

    Without `replacement`, none comes again before all have come.

    Args:
        data_source: the examples: anything with a length and an index, such as a `Dataset`.
        replacement: whether an index may be drawn again.
        num_samples: the number of indices in each pass. None is one for each example.
        generator: a seed or a NumPy generator. With None, draws follow `autograd.seed`.
    """

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Seed = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        # A seed starts one stream, or else every pass would have the same order.
        self.generator = (
            _stream(generator) if isinstance(generator, int | np.integer) else generator
        )
        self.num_samples = None if num_samples is None else positive("num_samples", num_samples)

    def __iter__(self) -> Iterator[int]:
        # A block at a time, since a huge `num_samples` is the usual way to get an endless stream.
        n, stream, total = len(self.data_source), _stream(self.generator), len(self)
        if self.replacement:
            blocks = (stream.integers(0, n, min(2**16, total - i)) for i in range(0, total, 2**16))
        else:
            blocks = (stream.permutation(n) for _ in range(0, total, n or 1))
        return islice((i for block in blocks for i in block.tolist()), total)

    def __len__(self) -> int:
        return self.num_samples or len(self.data_source)


class SubsetRandomSampler(RandomSampler):
    """The given `indices` in random order, by `generator` if one is given."""

    def __init__(self, indices: Iterable[int], generator: Seed = None) -> None:
        super().__init__([*map(operator.index, indices)], generator=generator)

    def __iter__(self) -> Iterator[int]:
        return (self.data_source[i] for i in super().__iter__())


class WeightedRandomSampler(RandomSampler):
    """`num_samples` indices, drawn in proportion to `weights`.

    Args:
        weights: a number for each example. They need not add up to 1.
        num_samples: the number of indices in each pass.
        replacement: whether an index may be drawn again.
        generator: a seed or a NumPy generator. With None, draws follow `autograd.seed`.
    """

    def __init__(
        self, weights: ArrayLike, num_samples: int, replacement: bool = True, generator: Seed = None
    ) -> None:
        self.weights = extend.as_tensor(weights).numpy().astype(np.float64)
        if self.weights.ndim != 1 or not ((self.weights >= 0).all() and self.weights.any()):
            raise ValueError("weights is a list of numbers that are not negative, and not all 0")
        super().__init__(self.weights, replacement, num_samples, generator)

    def __iter__(self) -> Iterator[int]:
        p = self.weights / self.weights.sum()
        return iter(_stream(self.generator).choice(len(p), len(self), self.replacement, p).tolist())


def default_collate(batch: Sequence[Any]) -> Any:
    """Join the examples in `batch`: numbers and arrays into a Tensor, containers part by part.

    >>> default_collate([(1.0, "a"), (2.0, "b")])
    [Tensor([1., 2.]), ('a', 'b')]
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    nested = isinstance(first, tuple | list)
    if len(sizes := {len(x) if nested else np.shape(x) for x in batch}) > 1:
        raise ValueError(
            f"the examples of a batch must have one size, but have {', '.join(map(str, sizes))}. "
            "Pass a collate_fn that pads them, for instance with nn.utils.rnn.pad_sequence."
        )
    if nested:
        parts = [default_collate(part) for part in zip(*batch, strict=True)]
        return type(first)(*parts) if hasattr(first, "_fields") else parts
    return stack(batch) if isinstance(first, Tensor) else Tensor(batch)


class DataLoader:
    """The examples of `dataset` in batches of `batch_size`, anew for each loop over it.

    Args:
        dataset: the examples: a `Dataset`, an `IterableDataset`, or anything with a length and an
            index.
        batch_size: the examples in a batch. None gives single examples.
        shuffle: whether each loop draws a new order.
        sampler: an iterable of the indices, in place of `shuffle`.
        batch_sampler: an iterable of lists of indices, one for each batch.
        num_workers: changes nothing, since examples are read in this process.
        collate_fn: joins a list of examples into a batch. None is `default_collate`.
        pin_memory: changes nothing, since examples are read in this process.
        drop_last: whether a short last batch is left out.
        generator: a seed or a NumPy generator. With None, draws follow `autograd.seed`.
        persistent_workers: changes nothing, since examples are read in this process.

    >>> [x.tolist() for x, y in DataLoader(TensorDataset([1, 2, 3], [0, 1, 0]), batch_size=2)]
    [[1, 2], [3]]
    """

    __class_getitem__: Any = classmethod(GenericAlias)

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        *,
        generator: Seed = None,
        persistent_workers: bool = False,
    ) -> None:
        if not isinstance(dataset, Dataset) and _is_table(dataset):
            raise TypeError("a table is indexed by column: pass TensorDataset(table) for its rows")
        orders = bool(shuffle) + (sampler is not None) + (batch_sampler is not None)
        if orders > 1 or (batch_sampler is not None and (batch_size != 1 or drop_last)):
            raise ValueError(
                "give only one of shuffle, sampler and batch_sampler; the last also takes the "
                "place of batch_size and drop_last"
            )
        if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__"):
            if orders:
                raise ValueError("an iterable data set has no indices to shuffle or to sample")
        elif sampler is None:
            shuffled = RandomSampler(dataset, generator=generator)
            sampler = shuffled if shuffle else SequentialSampler(dataset)
        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.batch_size = None if batch_size is None else positive("batch_size", batch_size)
        self.collate_fn, self.drop_last = collate_fn, drop_last

    def __iter__(self) -> Iterator[Any]:
        dataset = getattr(self.dataset, "iloc", self.dataset)  # a Series is indexed by label
        if self.batch_size is None:
            examples = dataset if self.sampler is None else (dataset[i] for i in self.sampler)
            return map(self.collate_fn or _converted, examples)
        if self.sampler is None:
            return map(self.collate_fn or default_collate, self._groups(dataset))
        groups = self._groups(self.sampler) if self.batch_sampler is None else self.batch_sampler
        if self.collate_fn is None and _takes_many(dataset):
            return (list(dataset[list(group)]) for group in groups)
        return ((self.collate_fn or default_collate)([dataset[i] for i in g]) for g in groups)

    def _groups(self, items: Iterable[Any]) -> Iterator[list[Any]]:
        rest = iter(items)
        while group := list(islice(rest, self.batch_size)):
            if len(group) == self.batch_size or not self.drop_last:
                yield group
            if len(group) != self.batch_size:  # asked again, some iterators would start again
                return

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        batches = len(self.dataset if self.sampler is None else self.sampler) / (
            self.batch_size or 1
        )
        return math.floor(batches) if self.drop_last else math.ceil(batches)

    def state_dict(self) -> dict[str, Any]:
        """The state of each random generator that the samplers and the data set hold.

        Between two passes, that decides the order of all later ones.
        """
        return {
            name: generators.get_state(source) for name, source in generators.find(self).items()
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Put the generators back where they were.

        Args:
            state_dict: what `state_dict()` returned.
        """
        sources = generators.find(self)
        if sources.keys() != state_dict.keys():
            raise ValueError(
                f"the state is of a loader with the generators {sorted(state_dict)}, but this one "
                f"has {sorted(sources)}"
            )
        for name, source in sources.items():
            generators.set_state(source, state_dict[name])


def _is_table(dataset: object) -> bool:
    """Whether it is a DataFrame or an Arrow table, by the protocols that all of those have."""
    tabular = hasattr(type(dataset), "__dataframe__") or hasattr(
        type(dataset), "__arrow_c_stream__"
    )
    return tabular and hasattr(dataset, "columns")


def _takes_many(dataset: Any) -> bool:
    """Whether one look-up by a list of indices gives the batch. A subclass may not allow that."""
    return (
        _takes_many(dataset.dataset) if type(dataset) is Subset else type(dataset) is TensorDataset
    )


def _converted(example: Any) -> Any:
    def convert(x: Any) -> Any:
        return Tensor(x) if isinstance(x, np.ndarray | np.number) else x

    return extend.trees.mapped(convert, example)

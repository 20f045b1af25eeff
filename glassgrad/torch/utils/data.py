"""`torch.utils.data`: the data sets and loaders of `nn.utils.data`, with PyTorch's tensors."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from types import GenericAlias
from typing import Any

import numpy as np

from glassgrad.torch._adapters import add_aliases, converted
from glassgrad.torch._missing import lacks, refuse
from glassgrad.torch.random import Generator, get_rng_state, set_rng_state
from nn.functional.common import positive
from nn.utils import data
from nn.utils.data import (
    ConcatDataset,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    random_split,
)

__all__ = [
    "BatchSampler", "ChainDataset", "ConcatDataset", "DataLoader", "Dataset", "DistributedSampler",
    "IterableDataset", "RandomSampler", "Sampler", "SequentialSampler", "Subset",
    "SubsetRandomSampler", "TensorDataset", "WeightedRandomSampler", "default_collate",
    "get_worker_info", "random_split",
]  # fmt: skip
__getattr__ = lacks(__name__)


class ChainDataset(IterableDataset):
    """The examples of several iterable data sets, one set after the other."""

    def __init__(self, datasets: Iterable[IterableDataset]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.datasets)


class Sampler:
    """The base of the samplers. A subclass defines `__iter__`, which gives indices."""

    __class_getitem__: Any = classmethod(GenericAlias)

    def __init__(self, data_source: object = None) -> None:
        """`data_source` is not used."""


class SequentialSampler(data.SequentialSampler, Sampler):
    """`nn.utils.data.SequentialSampler`."""


class RandomSampler(data.RandomSampler, Sampler):
    """`nn.utils.data.RandomSampler`."""


class SubsetRandomSampler(data.SubsetRandomSampler, Sampler):
    """`nn.utils.data.SubsetRandomSampler`."""

    @property
    def indices(self) -> list[int]:
        """The indices that are shuffled."""
        return list(self.data_source)


class WeightedRandomSampler(data.WeightedRandomSampler, Sampler):
    """`nn.utils.data.WeightedRandomSampler`."""


class BatchSampler(Sampler):
    """The indices of `sampler`, in lists of `batch_size`."""

    def __init__(self, sampler: Sequence[int], batch_size: int, drop_last: bool) -> None:
        self.sampler, self.drop_last = sampler, drop_last
        self.batch_size = positive("batch_size", batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while batch := list(islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)


class DistributedSampler(Sampler):
    """Can be imported, and used with `isinstance`. Making one raises."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        refuse("DistributedSampler", "a group of processes")


def get_worker_info() -> None:
    """None, since examples are always read in the main process."""


def default_collate(batch: Sequence[Any]) -> Any:
    """Join examples: numbers, arrays and tensors into a tensor, containers part by part."""
    return converted(data.default_collate(batch))


class DataLoader(data.DataLoader):
    """`nn.utils.data.DataLoader`. It reads in this process, as PyTorch's does with no workers."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: object = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        order = shuffle, sampler, batch_sampler
        super().__init__(
            dataset, batch_size, *order, 0, collate_fn, False, drop_last, generator=generator
        )
        self.num_workers, self.pin_memory, self.generator = num_workers, pin_memory, generator
        self.worker_init_fn = worker_init_fn

    def __iter__(self) -> Iterator[Any]:
        if self.num_workers and self.worker_init_fn is not None:
            _init_worker(self.worker_init_fn)
        batches = super().__iter__()
        return batches if self.collate_fn else map(converted, batches)


def _init_worker(worker_init_fn: Callable[[int], None]) -> None:
    """Call it as worker 0. A worker's seeds do not reach the main process, so they are undone."""
    python, numpy, own = random.getstate(), np.random.get_state(), get_rng_state()
    try:
        worker_init_fn(0)
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        set_rng_state(own)


add_aliases(__name__, ["dataloader", "dataset", "distributed", "sampler"])

"""Sequences of unequal length: padded to a block, or packed so that no step is padding."""

# mypy: no-warn-return-any

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, concatenate, extend, pad, stack
from nn.functional.common import exact_fill

__all__ = [
    "PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence",
]  # fmt: skip


class PackedSequence(NamedTuple):
    """Sequences of unequal length, packed for a recurrent layer.

    It holds all first steps, longest sequence first, then all second steps, and so on.

    Args:
        data: the steps of all sequences.
        batch_sizes: how many sequences reach each step.
        sorted_indices: the order of the sequences here, unless they came sorted.
        unsorted_indices: the order that undoes `sorted_indices`.
    """

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None


def pad_sequence(
    sequences: Iterable[ArrayLike],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """`sequences` as one block of shape (steps, batch, ...), or if `batch_first` (batch, ...).

    Args:
        sequences: a list of tensors, each with its steps along the first axis.
        batch_first: whether the block has the shape (batch, steps, ...), not (steps, batch, ...).
        padding_value: what fills the gaps.
        padding_side: where the gaps are: "right" or "left".

    >>> pad_sequence([[1, 2, 3], [4]], batch_first=True).tolist()
    [[1, 2, 3], [4, 0, 0]]
    """
    if padding_side not in ("right", "left"):
        raise ValueError(f"padding_side must be 'right' or 'left', got {padding_side!r}")
    tensors = [extend.as_tensor(x) for x in sequences]
    if len({x.shape[1:] for x in tensors}) != 1 or not all(x.ndim for x in tensors):
        raise ValueError(
            "pad_sequence needs sequences whose shapes differ only in the first axis, "
            f"but got {sorted({x.shape for x in tensors})[:8]}"
        )
    longest, dtype = max(map(len, tensors)), np.result_type(*{x.dtype for x in tensors})
    fill = exact_fill(padding_value, dtype)

    def padded(x: Tensor) -> Tensor:
        widths = (0, longest - len(x)) if padding_side == "right" else (longest - len(x), 0)
        return pad(
            x,
            [widths, *[(0, 0)] * (x.ndim - 1)],
            constant_values=fill,
        )

    return stack([padded(x.astype(dtype, copy=False)) for x in tensors], 0 if batch_first else 1)


def pack_padded_sequence(
    input: ArrayLike, lengths: ArrayLike, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """The first `lengths` steps of each sequence in `input`, for a recurrent layer to read.

    Args:
        input: the padded sequences.
        lengths: the number of real steps in each sequence.
        batch_first: whether the block has the shape (batch, steps, ...), not (steps, batch, ...).
        enforce_sorted: whether the longest sequence must come first. If not, they are sorted here.
    """
    x, lengths = extend.as_tensor(input), extend.as_tensor(lengths).numpy()
    x = x.swapaxes(0, 1) if batch_first else x
    if x.ndim < 2 or lengths.shape != x.shape[1:2]:
        raise ValueError(
            f"there are {lengths.size} lengths, for an input whose (steps, batch) are "
            f"{x.shape[:2]}. If the two are mixed up, see `batch_first`."
        )
    if (wrong := lengths[~np.isin(lengths, np.arange(1, len(x) + 1))]).size:
        raise ValueError(f"lengths are whole numbers from 1 to {len(x)}, but got {wrong[0]}")
    order = np.argsort(-lengths.astype(np.int64), kind="stable")
    if enforce_sorted and (lengths[order] != lengths).any():
        raise ValueError("the lengths must not rise: sort them, or pass enforce_sorted=False")
    steps, rows = np.nonzero(np.arange(len(x))[:, None] < lengths[order])
    indices = () if enforce_sorted else (Tensor(order), Tensor(np.argsort(order)))
    return PackedSequence(x[steps, order[rows]], Tensor(np.bincount(steps)), *indices)


def pack_sequence(sequences: Iterable[ArrayLike], enforce_sorted: bool = True) -> PackedSequence:
    """`pack_padded_sequence`, with its `enforce_sorted`, for a list of `sequences`."""
    tensors = [extend.as_tensor(x) for x in sequences]
    return pack_padded_sequence(
        pad_sequence(tensors), [*map(len, tensors)], enforce_sorted=enforce_sorted
    )


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: the block with `padding_value` in its gaps, and the lengths.

    Args:
        sequence: a `PackedSequence`.
        batch_first: whether the block has the shape (batch, steps, ...), not (steps, batch, ...).
        padding_value: what fills the gaps.
        total_length: the number of steps in the block. With None, those of the longest sequence.
    """
    if not isinstance(sequence, PackedSequence):
        raise TypeError(f"expected a PackedSequence, got a {type(sequence).__name__}")
    data, sizes = sequence.data, sequence.batch_sizes.numpy()
    steps = len(sizes) if total_length is None else total_length
    if steps < len(sizes):
        raise ValueError(
            f"total_length is {steps}, but the longest sequence has {len(sizes)} steps"
        )
    present = np.arange(sizes[0]) < np.pad(sizes, (0, steps - len(sizes)))[:, None]
    sources = np.where(present, present.cumsum().reshape(present.shape) - 1, len(data))
    if sequence.unsorted_indices is not None:
        sources = sources[:, sequence.unsorted_indices.numpy()]
    filler = np.full((1, *data.shape[1:]), exact_fill(padding_value, data.dtype), data.dtype)
    block = concatenate([data, filler])[sources.T if batch_first else sources]
    return block, Tensor((sources < len(data)).sum(0))

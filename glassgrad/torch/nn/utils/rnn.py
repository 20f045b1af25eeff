"""`torch.nn.utils.rnn`: the padded and packed sequences of `nn.utils.rnn`."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import Tensor, as_torch
from nn.utils import rnn

__all__ = [
    "PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip
__getattr__ = lacks(__name__)

pad_sequence = rnn.pad_sequence


class PackedSequence(rnn.PackedSequence):
    """Sequences of unequal length, packed for a recurrent layer."""

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """The same, with `data.to(...)` as its data."""
        return self._replace(data=self.data.to(*args, **kwargs))


def _converted(packed: rnn.PackedSequence) -> PackedSequence:
    return PackedSequence._make(None if x is None else as_torch(x) for x in packed)


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """The first `lengths` steps of each sequence in `input`."""
    return _converted(rnn.pack_padded_sequence(input, lengths, batch_first, enforce_sorted))


def pack_sequence(sequences: Iterable[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """`pack_padded_sequence` for a list of sequences."""
    return _converted(rnn.pack_sequence(sequences, enforce_sorted))


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: the padded block, and the lengths."""
    block, lengths = rnn.pad_packed_sequence(sequence, batch_first, padding_value, total_length)
    return as_torch(block), as_torch(lengths)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`."""
    rows = padded_sequences if batch_first else padded_sequences.transpose(0, 1)
    return [row[: int(length)] for row, length in zip(rows, lengths, strict=True)]


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))

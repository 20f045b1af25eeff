"""Reading and writing entries by index.

Index arrays are inputs of these ops. The rest of a NumPy key is the option `key`, in which
`ARRAY` stands for the next of those inputs.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Op, Primitive, ViewPrimitive
from autograd.modes import local
from autograd.ops.batching import Mapped, align_batch_axes, broadcast_batch
from autograd.ops.elementwise import gate, where
from autograd.ops.operands import Index, Numeric, Operand, Shape, dtype_of, shape_of
from autograd.ops.persistent import PersistentArray, lazy_view, with_entries
from autograd.ops.shape import astype, broadcast_to, moveaxis, operand, reshape, shape_only

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

ARRAY = "array"
Key = tuple[Any, ...]


def split_key(key: Index) -> tuple[Key, list[Numeric]]:
    """Separate a NumPy key into its fixed part and its index arrays."""
    fixed: list[Any] = []
    arrays = []
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, slice):
            bounds = (part.start, part.stop, part.step)
            fixed.append(slice(*[n if n is None else operator.index(n) for n in bounds]))
        elif part is None or part is Ellipsis:
            fixed.append(part)
        elif type(part) is int or isinstance(part, np.integer):
            fixed.append(int(part))
        else:
            fixed.append(ARRAY)
            empty_list = isinstance(part, list | tuple) and not part
            array = np.zeros(0, np.intp) if empty_list else part
            arrays.append(array if isinstance(array, Operand) else np.asarray(array))
    return tuple(fixed), arrays


def join_key(key: Key, arrays: Iterator[Numeric]) -> Key:
    """The opposite of `split_key`."""
    return tuple([next(arrays) if part is ARRAY else part for part in key])


def are_integers(arrays: Sequence[Numeric]) -> bool:
    """Whether these index arrays are nodes that stand for integers, as `t.argmax()` does."""
    return all(
        isinstance(x, Operand) and not shape_of(x) and dtype_of(x).kind in "iu" for x in arrays
    )


class IndexedSlice(NamedTuple):
    values: Any
    key: Key
    arrays: Sequence[Any]


class SparseGradient:
    """A gradient that is zero outside some slices, plus any dense gradient added to it.

    Adding two of them only joins their lists of slices, which are scattered into one array at the
    end. So a loop over the rows of a tensor costs one pass over it, not one for each row.
    """

    __slots__ = ("base", "pieces", "shape")
    __array_ufunc__ = None  # so that `array + sparse` comes here

    def __init__(self, piece: IndexedSlice, shape: Shape) -> None:
        self.pieces, self.shape = [piece], shape
        self.base: Any = None

    def __add__(self, other: Numeric) -> SparseGradient:
        if type(other) is SparseGradient:  # which is fresh from a rule, and so has no base
            self.pieces += other.pieces
        else:
            self.base = other if self.base is None else self.base + other
        return self

    __radd__ = __add__

    def whole(self) -> Numeric:
        """The sum as an array."""
        base, pieces = self.base, self.pieces
        if type(getattr(base, "_data", base)) is PersistentArray and not any(
            x.arrays for x in pieces
        ):
            for values, key, _ in pieces:
                base = put(base, gather(base, key=key) + values, key=key)
            return base
        inputs = [x for piece in pieces for x in (piece.values, *piece.arrays)]
        dense = scatter(*inputs, keys=tuple(piece.key for piece in pieces), shape=self.shape)
        return dense if base is None else base + dense


def _scatter(*inputs: Numeric, keys: Sequence[Key], shape: Shape) -> Numeric:
    out = np.zeros_like(inputs[0], shape=shape, order="C")
    rest = iter(inputs)
    for key in keys:
        values = next(rest)
        if ARRAY in key:
            np.add.at(out, join_key(key, rest), values)  # += would count a repeated index once
        else:
            out[key] += values
    return out


def _scatter_vjp(
    g: Numeric,
    out: Numeric,
    inputs: Sequence[Numeric],
    needed: Sequence[bool],
    keys: Sequence[Key],
    shape: Shape,
) -> list[Numeric]:
    gradients: list[Any] = []
    rest = iter(inputs)
    for key in keys:
        _, *arrays = islice(rest, 1 + key.count(ARRAY))
        gradients.append(gather(g, *arrays, key=key) if needed[len(gradients)] else None)
        gradients.extend(None for _ in arrays)
    return gradients


def _gather_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool], key: Key
) -> list[Numeric]:
    x, *arrays = inputs
    return [SparseGradient(IndexedSlice(g, key, arrays), shape_of(x)), *[None] * len(arrays)]


def _put(x: Numeric, values: Numeric, *arrays: Numeric, key: Key) -> Numeric:
    return with_entries(x, join_key(key, iter(arrays)), values)


def _last_writes(*arrays: Numeric, key: Key, shape: Shape) -> Numeric:
    """For each entry of `x[key]`, whether no later one has the same place in `x`."""
    place, winners = join_key(key, iter(arrays)), np.empty(shape, np.intp)  # only `place` is used
    picked = winners[place]
    winners[place] = turns = np.arange(picked.size).reshape(picked.shape)
    return winners[place] == turns


def _put_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool], key: Key
) -> list[Numeric]:
    arrays = inputs[2:]
    for_values = gather(g, *arrays, key=key) if needed[1] else None
    if for_values is not None and arrays:  # of several writes to one slot, only the last one counts
        for_values = gate(for_values, last_writes(*arrays, key=key, shape=shape_of(g)))
    for_x = put(g, 0.0, *arrays, key=key) if needed[0] else None
    return [for_x, for_values, *(None for _ in arrays)]


def _gather(x: Numeric, *arrays: Numeric, key: Key) -> Numeric:
    if type(x) is not PersistentArray:
        return np.asarray(x)[join_key(key, iter(arrays)) if arrays else key]
    return x[join_key(key, iter(arrays))] if arrays else lazy_view(x, operator.itemgetter(key))


class _BatchedKey(NamedTuple):
    """A key for one example, turned into one for the batch."""

    key: Key
    arrays: list[Any]
    picked: range = range(0)  # where its result has the axes of the index arrays
    wanted: range = range(0)  # and where the result for one example has them, after the batch

    def for_examples(self, x: Numeric) -> Numeric:
        return x if self.picked == self.wanted else moveaxis(x, self.picked, self.wanted)

    def for_batch(self, x: Numeric) -> Numeric:
        return x if self.picked == self.wanted else moveaxis(x, self.wanted, self.picked)


def _batched_key(
    key: Key, arrays: Sequence[Numeric], mapped: Mapped, ndim: int, rows: Numeric
) -> _BatchedKey:
    """`key` for `ndim` axes behind a batch axis, of which each example uses the given row."""
    if not arrays:
        return _BatchedKey((slice(None), *key), [])
    masks = [dtype_of(x).kind == "b" for x in arrays]
    if any(mask and has for mask, has in zip(masks, mapped, strict=True)):
        raise TypeError(
            "inside vmap, a mask that differs between the examples would give each a shape of its "
            "own. Use np.where(mask, a, b), or `where=mask` in a reduction."
        )
    ranks = [len(shape_of(x)) - has for x, has in zip(arrays, mapped, strict=True)]
    rank = max(1 if mask else n for n, mask in zip(ranks, masks, strict=True))
    arrays = [align_batch_axes([x], [has], rank)[0] for x, has in zip(arrays, mapped, strict=True)]
    # With the rows as one more index array, NumPy puts the arrays' axes first. For one example
    # they stay where the arrays are, if those and the integers stand together.
    spots = [i for i, part in enumerate(key) if part is ARRAY or type(part) is int]
    used = sum(part is not None and part is not Ellipsis for part in key)
    used += sum(n - 1 for n, mask in zip(ranks, masks, strict=True) if mask)
    before = key[: spots[0]] if spots[-1] - spots[0] < len(spots) else ()
    start = 1 + sum(ndim - used if part is Ellipsis else 1 for part in before)
    rows = rows.reshape(-1, *[1] * rank)
    return _BatchedKey(
        (ARRAY, *key), [rows, *arrays], range(1, 1 + rank), range(start, start + rank)
    )


def _gather_batch(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, key: Key
) -> Numeric:
    x, rows = (inputs[0], np.arange(size)) if mapped[0] else (inputs[0][None], np.zeros(1, int))
    place = _batched_key(key, inputs[1:], mapped[1:], x.ndim - 1, rows)
    return place.for_examples(op(x, *place.arrays, key=place.key))


def _scatter_batch(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, keys: Sequence[Key], shape: Shape
) -> Numeric:
    parts, new_keys, end = [], [], 0
    for key in keys:
        start, end = end, end + 1 + key.count(ARRAY)
        arrays = inputs[start + 1 : end], mapped[start + 1 : end]
        place = _batched_key(key, *arrays, len(shape), np.arange(size))
        parts += [
            place.for_batch(*broadcast_batch([inputs[start]], [mapped[start]], size)),
            *place.arrays,
        ]
        new_keys.append(place.key)
    return op(*parts, keys=tuple(new_keys), shape=(size, *shape))


def _put_batch(op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, key: Key) -> Numeric:
    x, values = broadcast_batch(inputs[:2], mapped[:2], size)
    place = _batched_key(key, inputs[2:], mapped[2:], x.ndim - 1, np.arange(size))
    values = inputs[1] if type(inputs[1]) is float else place.for_batch(values)
    return op(x, values, *place.arrays, key=place.key)


def _last_writes_batch(
    op: Op, arrays: Sequence[Numeric], mapped: Mapped, size: int, key: Key, shape: Shape
) -> Numeric:
    place = _batched_key(key, arrays, mapped, len(shape), np.arange(size))
    return place.for_examples(op(*place.arrays, key=place.key, shape=(size, *shape)))


gather: Op = ViewPrimitive("index", _gather, vjp=_gather_vjp, batch=_gather_batch)
scatter: Op = Primitive("scatter", _scatter, vjp=_scatter_vjp, batch=_scatter_batch)
put: Op = Primitive("set", _put, vjp=_put_vjp, batch=_put_batch)
last_writes = Primitive(
    "last_writes", _last_writes, vjp=lambda *_, **options: (), batch=_last_writes_batch
)


def getitem(x: ArrayLike, key: Index) -> Tensor:
    """`x[key]`, for every kind of NumPy key."""
    fixed, arrays = split_key(key)
    return gather(x, *arrays, key=fixed)


class At:
    """`t.at[key]`: a place in a tensor, to `set` or `add` to in a copy."""

    def __init__(self, x: ArrayLike, key: Index = ..., has_key: bool = False) -> None:
        self._x, self._has_key = cast("Tensor", x), has_key
        self._key, self._arrays = split_key(key)

    def __getitem__(self, key: Index) -> At:
        if self._has_key:
            raise TypeError("give the whole index at once: t.at[i, j], not t.at[i][j]")
        return At(self._x, key, has_key=True)

    def set(self, values: ArrayLike) -> Tensor:
        """A copy with `values` in this place. Where an index repeats, the last value stays."""
        if (mask := self._traced_mask()) is not None and not shape_of(values):
            return where(mask, At(self._x)._broadcast_values(values), self._x)
        return put(self._x, self._broadcast_values(values), *self._arrays, key=self._key)

    def add(self, values: ArrayLike) -> Tensor:
        """A copy with `values` added in this place, once for each time an index occurs."""
        x, key, values = self._x, self._key, self._broadcast_values(values)
        if not self._arrays:  # nothing repeats, and this way costs only as much as the place
            return put(x, gather(x, key=key) + values, key=key)
        return x + scatter(values, *self._arrays, keys=(key,), shape=shape_of(x))

    def _traced_mask(self) -> Numeric:
        """The place as a mask that broadcasts, if it is one that `vmap` or `compile` traces."""
        mask, shape = self._arrays[0] if self._key == (ARRAY,) else None, shape_of(self._x)
        observer = local.modes.observer
        is_traced = observer and observer.records and isinstance(mask, Operand)
        if mask is None or not is_traced or dtype_of(mask).kind != "b":
            return None
        if (given := shape_of(mask)) != shape[: len(given)]:
            raise IndexError(f"a mask of shape {given} does not fit shape {shape}")
        return reshape(mask, given + (1,) * (len(shape) - len(given)))

    def _broadcast_values(self, values: ArrayLike) -> Tensor:
        dtype, values = dtype_of(self._x), operand(values)
        if (
            dtype.kind not in "fc"
            and getattr(values, "requires_grad", False)
            and local.modes.tracking
        ):
            raise TypeError(
                f"a tracked value would lose its gradient in a tensor of {dtype}; "
                "convert the tensor with .astype(float) first"
            )
        shape = shape_of(gather(shape_only(self._x), *self._arrays, key=self._key))
        return broadcast_for_assignment(astype(values, dtype), shape)


def broadcast_for_assignment(values: Numeric, shape: Shape) -> Tensor:
    """`values` in `shape`. Unlike an operator, an assignment drops leading axes of length 1."""
    given = shape_of(values)
    while len(given) > len(shape) and given[0] == 1:
        given = given[1:]
    return broadcast_to(reshape(values, given), shape)

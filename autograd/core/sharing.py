"""Noticing a write that NumPy would have shared.

A slice of a Tensor is no view, and a tracked `+=` makes a new node. So where NumPy has several
names for one block of memory, Tensors part at the first write. Each of them has an `Alias`, which
tells where in that `Memory` it would lie. The memory knows the last write to each entry, so a
tensor that is used can tell whether it has missed one.
"""

from __future__ import annotations

import copy
import math
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.modes import escape, local
from autograd.ops.op import Op
from autograd.ops.operands import NO_OPTIONS, Shape
from autograd.support.site import GraphWarning, Site, user_line, warn

SLICE = (
    "A slice, a reshape, a transpose or a detach() of a Tensor is a Tensor of its own. Write to "
    "the tensor itself, as in t[i, j] = v or t[i] += v, or take a .copy() to leave it alone."
)
NEW_NODE = (
    "That update made a new node, which other names for the tensor do not follow. Return the "
    "result and use that, or write t[...] += u; if the old value is meant, write t = t + u."
)
SORT = "A Tensor is not sorted in place: write t = np.sort(t)."
AS_ARRAY = (
    "The array that NumPy makes of a Tensor is a copy, and that copy was written to. Write to the "
    "tensor or to its .data, or take np.array(t) or t.numpy() to leave it alone."
)
LARGEST_LOAN = 1 << 20  # bytes; a loan keeps two copies alive


class Write(NamedTuple):
    site: Site
    writer: weakref.ref[Alias] | None  # whose data has it
    cure: str


class Loan(NamedTuple):
    """An array that was handed out where NumPy would have given a view of a memory."""

    array: NDArray[Any]
    before: bytes
    views: list[tuple[Op | None, Mapping[str, Any]]]  # not an alias, which would make a cycle
    write: Write


class Memory:
    """The block that NumPy would share. Writes are numbered from 1."""

    count = 0
    whole = 0  # the last write to all entries at once
    partial: NDArray[np.int64] | None = None  # for each entry, the last write since then
    writes: dict[int, Write]
    loan: Loan | None = None  # since the last use of any tensor in this memory

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def note(self, write: Write, alias: Alias, key: Any) -> None:
        """Number a write to `key` of the entries that `alias` covers."""
        self.count += 1
        if self.count == 1:
            self.writes = {}
        if alias.parent is None and key is Ellipsis:
            self.whole, self.partial, self.writes = self.count, None, {}
        else:
            if self.partial is None:
                self.partial = np.zeros(math.prod(self.shape), np.int64)
            if alias.parent is None:
                self.partial.reshape(self.shape)[key] = self.count
            else:
                self.partial[alias.addresses()[key]] = self.count
            if len(self.writes) > 2 * self.partial.size + 16:  # most have been overwritten
                last = {self.whole, *self.partial.tolist()}
                self.writes = {n: x for n, x in self.writes.items() if n in last}
        self.writes[self.count] = write

    def settle(self) -> None:
        """Number what was written to the array on loan, and forget that array."""
        loan, self.loan = self.loan, None
        if loan is not None and (now := loan.array.tobytes()) != loan.before:
            entry = f"V{loan.array.itemsize}"  # bytes, since a NaN differs from itself
            changed = np.frombuffer(now, entry) != np.frombuffer(loan.before, entry)
            alias = Alias(self)
            for op, options in reversed(loan.views):
                alias = Alias(self, alias, op, options)
            self.note(loan.write, alias, changed.reshape(alias.addresses().shape))

    def writes_to(self, alias: Alias) -> list[int]:
        """The writes that `alias` may lack, and that nothing has overwritten."""
        numbers = np.zeros(1, np.int64) if self.partial is None else self.partial
        if self.partial is not None and alias.parent is not None:
            numbers = numbers[alias.addresses()]
        numbers = np.maximum(numbers, self.whole)
        found: list[int] = np.unique(numbers[numbers > alias.current]).tolist()
        return found


class Alias:
    """A tensor's place in a memory: all of it, or what `op` shows of the place `parent`."""

    __slots__ = (
        "__weakref__", "_addresses", "born", "current", "memory", "op", "options", "parent",
    )  # fmt: skip

    def __init__(
        self,
        memory: Memory,
        parent: Alias | None = None,
        op: Op | None = None,
        options: Mapping[str, Any] = NO_OPTIONS,
    ) -> None:
        self.memory, self.parent, self.op, self.options = memory, parent, op, options
        self.born = memory.count
        self.current: int = parent.current if parent else 0  # it has all writes up to this one
        self._addresses: Any = None

    def addresses(self) -> Any:
        """For each entry, where in the memory it lies."""
        alias, path = self, []
        while alias._addresses is None and alias.parent is not None:
            path.append(alias)
            alias = alias.parent
        if alias._addresses is None:
            size = math.prod(self.memory.shape)
            numbers = np.arange(size, dtype=np.min_scalar_type(size))
            alias._addresses = numbers.reshape(self.memory.shape)
        for child in reversed(path):
            above, op = alias._addresses, child.op
            child._addresses = above if op is None else op.forward(above, **child.options)
            alias = child
        return self._addresses

    def missed(self, strict: bool) -> Write | None:
        """A write that NumPy's array would have here, and that the tensor lacks.

        An update of what it was cut from counts only if `strict`, since PyTorch's users keep a
        slice or a detach() to remember old values.
        """
        if self.current == self.memory.count:
            return None
        for number in self.memory.writes_to(self):
            write = self.memory.writes[number]
            writer, alias, cut = write.writer and write.writer(), self, number
            while alias is not writer and alias.parent is not None:
                alias, cut = alias.parent, alias.born
            if alias is not writer or (strict and number > cut):
                return write
        return None

    def use(self, viewing: bool = False) -> None:
        """Warn if the tensor has missed a write. Taking a view of it reads no entry yet."""
        if self.memory.loan is not None:
            self.memory.settle()
        if self.current == self.memory.count or viewing:
            return
        modes = local.modes
        if modes.sweeping:  # rules are given what the op saw
            return
        write = self.missed(
            modes.differentiating or bool(modes.observer and modes.observer.records)
        )
        self.current = self.memory.count
        if write is not None:
            escape("a write is lost that NumPy would have shared")
            warn(
                f"this tensor lacks a write that a NumPy array would have got.\n"
                f"  written: {write.site}\n  used:    {user_line()}\n{write.cure}",
                GraphWarning,
            )


class Unclaimed(Alias):
    """The alias of a result that NumPy would have written in place. Dropped unused, it is lost."""

    __slots__ = ("_lost",)

    def __init__(self, result: Any, source: Any) -> None:
        super().__init__(Memory(result.shape))
        self._lost: Any = alias_of(source), Write(user_line(), None, SORT)

    def use(self, viewing: bool = False) -> None:
        self._lost = None
        super().use(viewing)

    def __del__(self) -> None:
        if self._lost:
            alias, write = self._lost
            alias.memory.note(write, alias, ...)


def alias_of(tensor: Any) -> Alias:
    """A tensor gets its alias when it first shares anything."""
    if tensor._alias is None:
        tensor._alias = Alias(Memory(tensor._data.shape))
    alias: Alias = tensor._alias
    return alias


def share(result: Any, source: Any, op: Op | None, options: Mapping[str, Any]) -> None:
    """Note that `result` would be the view that `op` gives of `source`, or all of it."""
    parent = source._alias
    if result._data.ndim and source._data.ndim:
        parent = parent or alias_of(source)
        result._alias = Alias(parent.memory, parent, op, options)
    elif parent and parent.current != parent.memory.count:  # one entry is a number, and is read now
        Alias(parent.memory, parent, op, options).use()


def wrote(tensor: Any, key: Any = ..., values: Any = None, cure: str = SLICE) -> None:
    """Note that `tensor[key]` has been given `values`, and that no other tensor has."""
    alias = tensor._alias
    if alias is None or not tensor._data.size:
        return
    memory, source = alias.memory, getattr(values, "_alias", None)
    memory.settle()
    complete = alias.current == memory.count
    memory.note(Write(user_line(), weakref.ref(alias), cure), alias, key)
    if complete:
        alias.current = memory.count
    if (
        source
        and source.memory is memory
        and np.array_equal(source.addresses(), alias.addresses()[key])
    ):
        source.current = memory.count  # the end of `t[i] += v`, which puts a slice back


def lend(tensor: Any, array: NDArray[Any], is_own: bool) -> None:
    """Note that a write to `array` would reach the memory of `tensor`, whose data it is or copies.

    Arrays report no writes, so this one is compared at the next use of the memory.
    """
    if array.ndim and array.nbytes <= LARGEST_LOAN and local.modes.observer is None:
        alias, views = alias_of(tensor), []
        write = Write(user_line(), *((weakref.ref(alias), SLICE) if is_own else (None, AS_ARRAY)))
        while alias.parent is not None:
            views.append((alias.op, alias.options))
            alias = alias.parent
        alias.memory.loan = Loan(array, array.tobytes(), views, write)


def replace(old: Any, new: Any, cure: str = NEW_NODE) -> None:
    """Note that `new` is what NumPy would have made of `old` in place."""
    new._alias = alias_of(old)
    old._alias = copy.copy(new._alias)
    wrote(new, cure=cure)


def missed_write(tensor: Any) -> bool:
    """Whether NumPy would have changed this tensor through another name."""
    return tensor._alias is not None and tensor._alias.missed(strict=True) is not None

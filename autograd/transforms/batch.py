"""The batching behind `vmap`.

Inside a vmap, a tensor's data is a `BatchedArray`: it has the shape of one example, and wraps an
ordinary tensor that holds all examples along its first axis. An op on it runs its batching rule on
the wrapped tensors. So there are two graphs. A `grad` inside the vmap differentiates the graph of
one example, which gives per-example gradients. A `grad` outside it, and `compile`, see only the
graph of the wrapped tensors.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from autograd.core.node import Node, next_serial, raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor, as_tensor
from autograd.modes import Escape, Observer, Scope, local, switch
from autograd.ops import random
from autograd.ops.batching import BatchedArray
from autograd.ops.elementwise import identity
from autograd.ops.operands import shape_of
from autograd.ops.shape import broadcast_to, stack
from autograd.support import trees

T = TypeVar("T")
_REFUSED = {
    Escape.OBSERVER: "detect_anomaly and gradcheck go around a vmap, not inside it",
    Escape.GENERATOR: (
        "inside vmap, this would give all examples the same random numbers. Draw with rand, "
        "randn, randint or randperm, or draw outside and pass the numbers in."
    ),
}


def is_mapped(x: Any) -> bool:
    """Whether `x` stands for each example of some vmap."""
    return type(raw(x)) is BatchedArray


def _unwrapped(x: Any) -> Any:
    """The node behind `x` that has the examples of every vmap. Raw data stays raw."""
    while is_mapped(x):
        x = raw(x).whole if isinstance(x, Node) else x.whole._data
    return x


class BatchTrace(Observer):
    """One running `vmap`. It replaces the thread's observer, and forwards every event to it."""

    records = maps = True

    def __init__(self, size: int) -> None:
        self.size, self.start, self.generator = size, next_serial(), random.generator()
        self.outer = local.modes.observer
        # The vmaps that are running, innermost first, and the observer around all of them.
        self.levels: list[BatchTrace] = [self]
        self.watcher: Observer = self.outer or _NO_OBSERVER
        if isinstance(self.outer, BatchTrace):
            self.levels, self.watcher = [self, *self.outer.levels], self.outer.watcher

    def call(self, function: Callable[[], T]) -> T:
        """Call `function` inside this vmap."""
        try:
            with switch("observer", self):
                return function()
        finally:
            self.levels = []  # the list holds this object, which would be a reference cycle

    def resume(self, function: Callable[[], T]) -> T:
        """Call `function` inside this vmap again, from under another observer than it began in."""
        before, observer = (self.outer, self.watcher), local.modes.observer
        watcher = observer.watcher if isinstance(observer, BatchTrace) else observer
        try:
            self.outer, self.watcher = observer, watcher or _NO_OBSERVER
            with switch("observer", self):
                return function()
        finally:
            self.outer, self.watcher = before

    def any_example(self, mask: Tensor) -> Tensor:
        """Whether `mask` is true for any example of any running vmap."""
        with switch("observer", self.levels[-1].outer):
            return as_tensor(_unwrapped(mask).any())

    def is_batched(self, x: Any) -> bool:
        """Whether `x` stands for each example of this vmap."""
        data = raw(x)
        return type(data) is BatchedArray and data.level is self

    def wrap(self, whole: Tensor) -> Tensor:
        """A tensor that stands for each example along the first axis of `whole`."""
        one = whole._result_type._leaf(BatchedArray(whole, self))
        one._tracked = whole.requires_grad
        return one

    def unwrap(self, x: Any) -> Tensor:
        """All examples of `x`, along a new first axis."""
        with switch("observer", self.outer):
            if self.is_batched(x):
                return identity(self._batched(x))
            return identity(broadcast_to(as_tensor(x), (self.size, *shape_of(x))))

    def _batched(self, x: Tensor) -> Tensor:
        whole: Tensor = x._data.whole
        return Tensor.detach(whole) if whole._tracked and not x._tracked else whole

    def _examples(self, inputs: Sequence[Any]) -> Iterator[list[Any]]:
        """The inputs of each example. An empty batch gets one of zeros, to tell the shapes."""
        for i in range(self.size):
            yield [self._batched(x)[i] if self.is_batched(x) else x for x in inputs]
        if not self.size:
            yield [self._batched(x).sum(0, x.dtype) if self.is_batched(x) else x for x in inputs]

    def _stacked(self, results: Sequence[Any]) -> Tensor:
        whole = as_tensor(stack(results))
        return whole if self.size else whole[:0]

    # The engine's hooks

    def level_of(self, op: Op, inputs: Sequence[Any]) -> "BatchTrace | None":
        """The innermost vmap over which `op` must be mapped, if there is one."""
        for level in self.levels:
            if any(map(level.is_batched, inputs)):
                return level
            # After `seed(n)` in the mapped function, each example would draw the same numbers.
            if isinstance(op, random.Draw) and level.generator is random.generator():
                return level
        return None

    def run(self, op: Op, inputs: Sequence[Any], options: Mapping[str, Any]) -> BatchedArray:
        """Apply `op` to each example: by its batching rule, or else in a loop."""

        def apply(*inputs: Any, **options: Any) -> Any:
            tensors = (type(x) for x in inputs if isinstance(x, Tensor))
            lead = max(tensors, key=lambda kind: kind._rank, default=Tensor)
            return (lead if lead._rank > Tensor._rank else Tensor)._apply(op, inputs, options)

        mapped = [self.is_batched(x) for x in inputs]
        with switch("observer", self.outer):
            if op.batch is None:
                results = [apply(*one, **options) for one in self._examples(inputs)]
                return BatchedArray(self._stacked(results), self)
            batches = [
                self._batched(x) if has else x for x, has in zip(inputs, mapped, strict=True)
            ]
            whole = as_tensor(op.batch(apply, batches, mapped, self.size, **options))
        if whole.shape[:1] != (self.size,):
            raise ValueError(
                f"the batching rule of op {op.name!r} must return {self.size} examples along the "
                f"first axis, but it returned shape {whole.shape}"
            )
        return BatchedArray(whole, self)

    def for_each(self, rules: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        """`rules(*arguments)`, one example at a time: a user's rules may need plain arrays."""
        level = next((x for x in self.levels if any(map(x.is_batched, arguments))), None)
        if level is None:
            if not (local.modes.tracking or self.watcher.records):
                g, out, *inputs = map(raw, arguments)
                arguments = [float(g) if type(out) is float else g, out, *inputs]
            return rules(*arguments)
        with switch("observer", level.outer):
            columns = zip(
                *(self.for_each(rules, x) for x in level._examples(arguments)), strict=True
            )
            return [None if x[0] is None else level.wrap(level._stacked(x)) for x in columns]

    # The observer's hooks

    def forward(
        self,
        op: Any,
        inputs: Sequence[Any],
        saved: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        if not is_mapped(result):
            self.watcher.forward(op, inputs, saved, options, result)
        elif site := getattr(_unwrapped(result), "site", None):
            result.site = site

    def backward(self, node: Any, position: int, upstream: Any, contribution: Any) -> None:
        if self.watcher is not _NO_OBSERVER:
            self.watcher.backward(
                _unwrapped_record(node), position, _unwrapped(upstream), _unwrapped(contribution)
            )

    def summed(self, node: Any, gradient: Any) -> None:
        if self.watcher is not _NO_OBSERVER:
            self.watcher.summed(_unwrapped_record(node), _unwrapped(gradient))

    def returned(self, scope: Scope, result: Any) -> None:
        self.watcher.returned(scope, trees.mapped(_unwrapped, result))

    def reads(self, tensor: Any, field: str) -> None:
        if not is_mapped(tensor):
            self.watcher.reads(tensor, field)

    def writes(self, tensor: Any, field: str) -> None:
        if tensor.serial < self.start and field != "requires_grad":
            raise RuntimeError(
                f"a function under vmap changes the {field} of a tensor from outside it, which "
                "each example would overwrite. Return the new value instead. For gradients, use "
                "vmap(grad(f)); for a model with batch norm, call eval() first."
            )
        if not is_mapped(tensor):
            self.watcher.writes(tensor, field)

    def escape(self, how: str, node: Any = None) -> None:
        if isinstance(how, Escape) and how in _REFUSED:
            raise RuntimeError(_REFUSED[how])
        if is_mapped(node) and how is not Escape.PRINTING:
            raise TypeError(
                f"{how} needs the value of a tensor, but inside vmap this one has a value for each "
                "example. Use np.where for `if`, np.stack for np.array([a, b]), Tensor(a)[i] for "
                "a[i], and functions that have a gradient."
            )
        self.watcher.escape(how, _unwrapped(node))

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        return self.watcher.setting(holder, key)


_NO_OBSERVER = Observer()


def _unwrapped_record(node: Any) -> Any:
    """A copy of `node` that holds all examples, for an observer such as `detect_anomaly`."""
    if not is_mapped(node):
        return node
    inputs, saved = tuple(map(_unwrapped, node.inputs)), tuple(map(_unwrapped, node.saved))
    record = object.__new__(Tensor)._start(
        _unwrapped(node._data), node.op, inputs, node.needed, saved
    )
    record.label = node.label
    if hasattr(node, "site"):
        record.site = node.site
    return record

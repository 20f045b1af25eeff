"""Working out what to check, and what to call it, from the arguments of `gradcheck`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from autograd.check.adapters.function import OnArrays, OnNodes
from autograd.check.adapters.graph import graph_of
from autograd.check.adapters.sandbox import Sandbox
from autograd.check.naming import (
    argument_names,
    distinct,
    is_module,
    known_names,
    named_leaves,
    visible,
)
from autograd.check.program import Variable, held_fixed
from autograd.core.node import Node, next_serial
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.memory.arrays import as_array
from autograd.modes import switch
from autograd.ops.operands import dtype_of
from autograd.support import trees


def as_leaf(x: Any) -> Node:
    """Plain data as a new float64 leaf: a Value for a number, else a Tensor."""
    if isinstance(x, float | int | np.generic):
        return Value(float(x))
    with switch("tracking", False):
        return Tensor(x, requires_grad=True, dtype=np.float64)


def is_numbers(x: Any) -> bool:
    """Whether `x` is a nested list of plain numbers, which stands for an array."""
    if not isinstance(x, list) or not x:
        return False
    return all(isinstance(part, int | float | np.number) for part in trees.leaves(x))


def _packed(x: Any, integers: bool) -> Any:
    """An argument with its lists of numbers as arrays."""
    if is_numbers(x) and (
        integers or any(isinstance(n, float | np.floating) for n in trees.leaves(x))
    ):
        with suppress(ValueError):  # a ragged list stays a list of numbers
            return as_array(x)
    return trees.remade(x, lambda _, part: _packed(part, integers)) if trees.is_container(x) else x


def _kind(x: Any) -> str:
    """NumPy's letter for the numbers in `x`, or "" if it is not data."""
    if isinstance(x, Node):
        return dtype_of(x).kind
    if isinstance(x, int | float | complex) or hasattr(x, "__array__"):
        try:
            return as_array(x).dtype.kind
        except TypeError:
            if np.iscomplexobj(x):
                raise
    return ""


def _taken_apart(
    f: Callable[..., Any], inputs: Sequence[Any], integers: bool
) -> tuple[list[Any], dict[Node, Variable], list[str]]:
    """The arguments to call `f` with, the variables among them, and a note on the other data.

    Integers are labels, indices or sizes, unless `integers` says that they are all there is.
    """
    packed = [_packed(x, integers) for x in inputs]
    named = enumerate(zip(argument_names(f, len(inputs)), packed, strict=True))
    parts = [(k, *part) for k, (name, x) in named for part in named_leaves(name, x)]
    chosen = any(isinstance(x, Tensor) and x.requires_grad for *_, x in parts)
    arguments, fixed = [], []
    variables: dict[Node, Variable] = {}
    for k, name, x in parts:
        kind, label = _kind(x), x.label if isinstance(x, Node) else ""
        left_out = chosen and isinstance(x, Tensor) and not x.requires_grad
        if (kind == "f" and not left_out) or (integers and kind in ("i", "u")):
            if not isinstance(x, Node) or kind != "f":
                x = as_leaf(x)
                x.label = label or name
            variables.setdefault(x, Variable(label or name, k))
        elif kind:
            # A list of labels is mentioned once, not entry by entry.
            fixed.append(re.sub(r"(\[\d+])+$", "", name) if isinstance(x, int) else label or name)
        arguments.append(x)
    return trees.rebuilt(packed, arguments), variables, held_fixed(fixed)


def listed(params: Any, kind: type, name: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays in `params=`, with their names. A module's frozen parameters are left out."""
    if is_module(params):
        for key, x in params.named_parameters():
            if x.requires_grad:
                yield f"{name}.{key}" if name else key, x
    elif isinstance(params, kind):
        yield name, params
    elif isinstance(params, dict):
        for key, part in params.items():
            yield from listed(part, kind, f"{name}.{key}" if name else str(key))
    elif trees.is_container(params) or isinstance(params, Iterator):
        for part in params:
            paired = isinstance(part, tuple) and len(part) == 2 and isinstance(part[0], str)
            yield from listed(part[1], kind, part[0]) if paired else listed(part, kind, name)
    else:
        raise TypeError(
            "params must be a module, or a list or dict of Values and Tensors, but it holds a "
            f"{type(params).__name__}. Pass plain numbers and arrays as inputs, or give the "
            "arrays' gradients by expected= or backward=."
        )


def _recorded(function: OnNodes, writes: bool = False) -> OnNodes:
    """Record a function, on copies of its arguments if it turns out to write to one."""
    function.writes = writes
    try:
        function.record()
    except RuntimeError as error:
        if writes or "leaf" not in str(error):
            raise
        return _recorded(function, writes=True)
    return function


def _with_parameters(trial: OnNodes, given: list[tuple[str, Node]] | None) -> OnNodes:
    """The function again, with the older nodes that it was seen to use among its variables."""
    f, sandbox = trial.f, trial.sandbox
    if given is None:
        given = list(listed(f, Node)) if is_module(f) else []
        # A leaf that is only ever read by `.data` has lost its whole gradient.
        lost = [cut.node for cut in trial.cuts if not cut.deliberate]
        used = graph_of([*trial.results, *lost], sandbox.start)
        given += [("", x) for x in used if x in sandbox.originals and _was_tracked(x, sandbox)]
    known = known_names(f, [module for module, _ in sandbox.modules.values()])
    variables = dict(zip(trial.leaves, trial.variables, strict=True))
    for name, node in given:
        number = len(variables) - len(trial.leaves)
        name = name or known.get(id(node)) or node.label or f"parameter {number}"
        variables.setdefault(node, Variable(name, None))
    names = distinct([variable.name for variable in variables.values()])
    for node, name in zip(variables, names, strict=True):
        variables[node] = variables[node]._replace(name=name)
    return _recorded(OnNodes(f, trial.arguments, variables, sandbox), trial.writes)


def _was_tracked(node: Node, sandbox: Sandbox) -> bool:
    state = sandbox.originals[node]
    return bool(state.get("_tracked", state["saved"] is not None))


def _protect(f: Callable[..., Any], others: Sequence[Any], sandbox: Sandbox) -> None:
    """Save what a first call may change before any op shows that it is used."""
    for x in (f, getattr(f, "__self__", None), *others, *visible(f).values()):
        sandbox.keep_module(x) if is_module(x) else sandbox.keep(x)


def on_nodes(
    f: Callable[..., Any], inputs: Sequence[Any], params: Any, sandbox: Sandbox
) -> OnNodes:
    """`f` on Values and Tensors, recorded."""
    given = None if params is None else list(listed(params, Node))
    for name, node in given or ():
        if dtype_of(node).kind != "f":
            raise TypeError(f"only floats have gradients, but {name or 'params'} holds integers")
    _protect(f, [params, *inputs, *(node for _, node in given or ())], sandbox)

    def attempt(integers: bool) -> OnNodes:
        arguments, variables, notes = _taken_apart(f, inputs, integers)
        sandbox.start = next_serial()  # the new leaves count as older nodes
        function = _with_parameters(_recorded(OnNodes(f, arguments, variables, sandbox)), given)
        function.notes = notes
        function.written_for_nodes = any(isinstance(x, Node) for x in trees.leaves(inputs))
        return function

    try:
        function = attempt(integers=False)
    except (AttributeError, TypeError, ValueError) as error:  # as in `lambda x: x.exp()` at 3
        if not any(_kind(x) in ("i", "u") for x in trees.leaves(inputs)):
            raise
        try:
            function = attempt(integers=True)
        except Exception:
            raise error from None  # so the integers were not to blame
    return function if function.variables else attempt(integers=True)


def holds_arrays(params: Any) -> bool:
    """Whether `params=` names NumPy's arrays."""
    return any(isinstance(x, np.ndarray) for x in trees.leaves(params))


def on_arrays(
    f: Callable[..., Any], inputs: Sequence[Any], params: Any, sandbox: Sandbox
) -> OnArrays:
    """`f` on plain arrays, and on those in `params` that it reads. It has not been called yet."""
    _protect(f, inputs, sandbox)
    arguments, variables, notes = _taken_apart(f, inputs, integers=False)
    if not variables and params is None:
        arguments, variables, notes = _taken_apart(f, inputs, integers=True)
    held = {}
    for number, (name, x) in enumerate(() if params is None else listed(params, np.ndarray)):
        name = name or known_names(f, []).get(id(x), f"parameter {number}")
        if x.dtype != np.float64 or not x.flags.writeable:
            raise TypeError(
                f"an array in params= is moved in place, so it must be a writable float64 array, "
                f"but {name} is {x.dtype if x.flags.writeable else 'read-only'}"
            )
        held[leaf := as_leaf(x)] = x
        variables[leaf] = Variable(name, None)
    sandbox.start = next_serial()
    function = OnArrays(f, arguments, variables, sandbox)
    function.notes, function.held = notes, held
    return function

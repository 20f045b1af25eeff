"""Working out what to check, and what to call it, from the arguments of `gradcheck`."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from autograd.check.engine.function import OnArrays, OnNodes
from autograd.check.engine.graph import graph_of
from autograd.check.engine.sandbox import Sandbox
from autograd.check.function import Variable, held_fixed
from autograd.check.naming import (
    FixedNames,
    argument_names,
    distinct,
    is_module,
    known_names,
    named_leaves,
    named_parameters,
    outer_variables,
)
from autograd.core.node import Node, next_serial
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.memory.arrays import as_array
from autograd.modes import switch
from autograd.ops.operands import dtype_of
from autograd.support import trees

_INEXACT = ("f", "c")  # the kinds of dtype that have gradients


def as_leaf(x: Any, kind: type[Tensor] = Tensor) -> Node:
    """Plain data as a new float64 leaf: a Value for a number, else a Tensor."""
    is_complex = _kind(x) == "c"
    if isinstance(x, float | int | np.generic) and not is_complex:
        return Value(float(x))
    with switch("tracking", False):
        data = Tensor(x, dtype=np.complex128 if is_complex else np.float64)._data
    leaf: Tensor = (x._result_type if isinstance(x, Tensor) else kind)._restore(data, True)
    return leaf


def is_numbers(x: Any) -> bool:
    """Whether `x` is a nested list of plain numbers, which stands for an array."""
    if not isinstance(x, list) or not x:
        return False
    return all(isinstance(part, int | float | complex | np.number) for part in trees.leaves(x))


def _packed(x: Any, integers: bool) -> Any:
    """An argument with its lists of numbers as arrays."""
    if is_numbers(x) and (
        integers or any(isinstance(n, float | complex | np.inexact) for n in trees.leaves(x))
    ):
        with suppress(ValueError):  # a ragged list stays a list of numbers
            return as_array(x)
    return trees.remade(x, lambda _, part: _packed(part, integers)) if trees.is_container(x) else x


def _kind(x: Any) -> str:
    """NumPy's letter for the numbers in `x`, or "" if it is not data."""
    if isinstance(x, Node):
        return dtype_of(x).kind
    if isinstance(x, int | float | complex) or hasattr(x, "__array__"):
        with suppress(TypeError):  # it holds text or objects
            return as_array(x).dtype.kind
    return ""


class _Arguments(NamedTuple):
    """What to call a function with."""

    values: list[Any]
    variables: dict[Node, Variable]
    constants: set[Node]  # those that `fixed=` names
    notes: list[str]


def _split(
    f: Callable[..., Any], inputs: Sequence[Any], integers: bool, fixed: FixedNames
) -> _Arguments:
    """Make a leaf of each array of floats. Integers are labels or sizes, unless `integers`."""
    packed = [_packed(x, integers) for x in inputs]
    named = enumerate(zip(argument_names(f, len(inputs)), packed, strict=True))
    parts = [(k, *part) for k, (name, x) in named for part in named_leaves(name, x)]
    tensors = [x for *_, x in parts if isinstance(x, Tensor)]
    chosen = any(x.requires_grad for x in tensors)
    # Code for a subclass, such as glassgrad.torch's, relies on the meanings of its methods.
    tensors += [x for _, x in f.named_parameters() if isinstance(x, Tensor)] if is_module(f) else []  # type: ignore[attr-defined]
    tensor_type = max((x._result_type for x in tensors), key=lambda t: t._rank, default=Tensor)
    values, left_out, constants = [], [], set()
    variables: dict[Node, Variable] = {}
    for k, name, x in parts:
        kind, label = _kind(x), x.label if isinstance(x, Node) else ""
        is_fixed = bool(kind) and (fixed.covers(name) or (bool(label) and fixed.covers(label)))
        untracked = chosen and isinstance(x, Tensor) and not x.requires_grad
        if (kind in _INEXACT and not untracked) or (integers and kind in ("i", "u")):
            if not isinstance(x, Node) or kind not in _INEXACT:
                x = as_leaf(x, tensor_type)
                x.label = label or name
            if is_fixed:
                constants.add(x)
            else:
                variables.setdefault(x, Variable(label or name, k, isinstance(x, Value)))
        elif kind and not is_fixed:
            # A list of labels is mentioned once, not entry by entry.
            left_out.append(
                re.sub(r"(\[\d+])+$", "", name) if isinstance(x, int) else label or name
            )
        values.append(x)
    return _Arguments(trees.rebuilt(packed, values), variables, constants, held_fixed(left_out))


def _recorded(function: OnNodes, writes: bool = False) -> OnNodes:
    """Record a function, on copies of its arguments if it turns out to write to one."""
    function.writes = writes
    try:
        function.record()
    except RuntimeError:  # which is how the engine refuses a write to a tracked leaf
        if writes:
            raise
        return _recorded(function, writes=True)
    return function


def _with_parameters(
    trial: OnNodes, given: list[tuple[str, Node]] | None, constants: set[Node], fixed: FixedNames
) -> OnNodes:
    """The function again, with the older nodes that it was seen to use among its variables."""
    f, sandbox = trial.f, trial.sandbox
    if given is None:
        given = list(named_parameters(f, Node)) if is_module(f) else []
        # A leaf that is only ever read by `.data` has lost its whole gradient.
        lost = [cut.node for cut in trial.cuts if not cut.deliberate]
        used = graph_of([*trial.results, *lost], sandbox.start)
        older = [x for x in used if x.serial < sandbox.start and x in sandbox.originals]
        given += [("", x) for x in older if _was_tracked(x, sandbox)]
    known = known_names(f, list(sandbox.modules.values()))
    variables = dict(zip(trial.leaves, trial.variables, strict=True))
    for name, node in given:
        number = len(variables) - len(trial.leaves)
        name = name or known.get(id(node)) or node.label or f"parameter {number}"
        if node not in variables and node not in constants and not fixed.covers(name):
            variables[node] = Variable(name, None)
    names = distinct([variable.name for variable in variables.values()])
    for node, name in zip(variables, names, strict=True):
        variables[node] = variables[node]._replace(name=name)
    return _recorded(OnNodes(f, trial.arguments, variables, sandbox), trial.writes)


def _was_tracked(node: Node, sandbox: Sandbox) -> bool:
    state = sandbox.originals[node]
    return bool(state.get("_tracked", state["saved"] is not None))


def _protect(f: Callable[..., Any], others: Sequence[Any], sandbox: Sandbox) -> None:
    """Save what a first call may change before any op shows that it is used."""
    for x in (f, getattr(f, "__self__", None), *others, *outer_variables(f).values()):
        sandbox.keep_module(x) if is_module(x) else sandbox.keep(x)


def on_nodes(
    f: Callable[..., Any],
    inputs: Sequence[Any],
    params: object,
    sandbox: Sandbox,
    fixed: FixedNames,
) -> OnNodes:
    """`f` on Values and Tensors, recorded."""
    given = None if params is None else list(named_parameters(params, Node))
    for name, node in given or ():
        if dtype_of(node).kind not in _INEXACT:
            raise TypeError(f"only floats have gradients, but {name or 'params'} holds integers")
    _protect(f, [params, *inputs, *(node for _, node in given or ())], sandbox)

    def attempt(integers: bool) -> OnNodes:
        arguments, variables, constants, notes = _split(f, inputs, integers, fixed)
        sandbox.start = next_serial()  # the new leaves count as older nodes
        trial = _recorded(OnNodes(f, arguments, variables, sandbox))
        function = _with_parameters(trial, given, constants, fixed)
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
    return function if function.variables or fixed.names else attempt(integers=True)


def holds_arrays(params: object) -> bool:
    """Whether `params=` names NumPy's arrays."""
    return any(isinstance(x, np.ndarray) for x in trees.leaves(params))


def on_arrays(
    f: Callable[..., Any], inputs: Sequence[Any], params: object, sandbox: Sandbox
) -> OnArrays:
    """`f` on plain arrays, and on those in `params` that it reads. It has not been called yet."""
    _protect(f, inputs, sandbox)
    arguments, variables, _, notes = _split(f, inputs, False, FixedNames())
    if not variables and params is None:
        arguments, variables, _, notes = _split(f, inputs, True, FixedNames())
    sandbox.state.add("params", params)
    held = {}
    for number, (name, x) in enumerate(
        () if params is None else named_parameters(params, np.ndarray)
    ):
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

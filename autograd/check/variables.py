"""Working out what to check, and what to call it, from the arguments of `gradcheck`."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from autograd.check.function import Function, Sandbox, Variable, as_leaf, graph_of, is_module
from autograd.core.arrays import as_array
from autograd.core.node import Node
from autograd.core.tensor import Tensor
from autograd.ops.op import dtype_of, shape_of
from autograd.support import trees


def _is_numbers(x: Any) -> bool:
    """Whether `x` is a nested list of plain numbers, which stands for an array."""
    if not isinstance(x, list) or not x:
        return False
    return all(isinstance(part, int | float | np.number) for part in trees.leaves(x))


def _parts(name: str, x: Any) -> Iterator[tuple[str, Any]]:
    """The leaves of an argument in the order of `trees.leaves`, each named as Python would."""
    if isinstance(x, dict | list | tuple):
        for key, part in x.items() if isinstance(x, dict) else enumerate(x):
            yield from _parts(f"{name}[{key!r}]", part)
    elif x is not None:
        yield name, x


def _packed(x: Any, integers: bool) -> Any:
    """An argument with its lists of numbers, and its tables, as arrays."""
    if _is_numbers(x) and (integers or any(isinstance(n, float) for n in trees.leaves(x))):
        with suppress(ValueError):  # a ragged list stays a list of numbers
            return as_array(x)
    if isinstance(x, dict):
        return {key: _packed(part, integers) for key, part in x.items()}
    if isinstance(x, list | tuple):
        return getattr(x, "_make", type(x))([_packed(part, integers) for part in x])
    return x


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


def _argument_names(f: Callable[..., Any], count: int) -> list[str]:
    names = [f"inputs[{i}]" for i in range(count)]
    with suppress(TypeError, ValueError):  # some built-in functions have no signature
        parameters = inspect.signature(f.forward if hasattr(f, "forward") else f).parameters
        for i, p in zip(range(count), parameters.values(), strict=False):
            if p.kind not in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
                break
            names[i] = p.name
    return names


def prepare_inputs(
    f: Callable[..., Any], inputs: Sequence[Any], integers: bool
) -> tuple[list[Any], list[Variable], list[str]]:
    """The arguments to call `f` with, the variables among them, and the names of the other data.

    Integers are labels, indices or sizes, unless `integers` says that they are all there is.
    """
    packed = [_packed(x, integers) for x in inputs]
    named = zip(_argument_names(f, len(inputs)), packed, strict=True)
    parts = [part for name, x in named for part in _parts(name, x)]
    chosen = any(isinstance(x, Tensor) and x.requires_grad for _, x in parts)
    arguments, fixed = [], []
    variables: dict[Node, Variable] = {}
    for name, x in parts:
        kind, label = _kind(x), x.label if isinstance(x, Node) else ""
        left_out = chosen and isinstance(x, Tensor) and not x.requires_grad
        if (kind == "f" and not left_out) or (integers and kind in ("i", "u")):
            if not isinstance(x, Node) or kind != "f":
                x = as_leaf(x)
                x.label = label or name
            variables.setdefault(x, Variable(label or name, x, "input"))
        elif kind:
            # A list of labels is mentioned once, not entry by entry.
            fixed.append(re.sub(r"(\[\d+])+$", "", name) if isinstance(x, int) else label or name)
        arguments.append(x)
    return trees.rebuilt(packed, arguments), list(variables.values()), [*dict.fromkeys(fixed)]


def _listed(params: Any, name: str = "") -> Iterator[tuple[str, Node]]:
    """The leaves in `params=`, with their names. A module's frozen parameters are left out."""
    if is_module(params):
        for key, node in params.named_parameters():
            if node.requires_grad:
                yield f"{name}.{key}" if name else key, node
    elif isinstance(params, Node):
        if dtype_of(params).kind != "f":
            raise TypeError(f"only floats have gradients, but {name or 'params'} holds integers")
        yield name, params
    elif isinstance(params, dict):
        for key, part in params.items():
            yield from _listed(part, f"{name}.{key}" if name else str(key))
    elif isinstance(params, list | tuple | Iterator):
        for part in params:
            paired = isinstance(part, tuple) and len(part) == 2 and isinstance(part[0], str)
            yield from _listed(part[1], part[0]) if paired else _listed(part, name)
    else:
        raise TypeError(
            "params must be a module, or a list or dict of Values and Tensors, but it holds a "
            f"{type(params).__name__}. Pass plain numbers and arrays as inputs."
        )


def _visible(f: Callable[..., Any]) -> dict[str, Any]:
    """The variables from outside that the function's code names."""
    try:
        closure = inspect.getclosurevars(f)
    except (TypeError, ValueError):  # only Python functions have a closure
        return {}
    return {**closure.globals, **closure.nonlocals}


def _known_names(f: Callable[..., Any], sandbox: Sandbox) -> dict[Node, str]:
    """What the function's code, and the modules that it calls, call each leaf."""
    scope = _visible(f)
    modules = [(f"{name}.", x) for name, x in scope.items() if is_module(x)]
    modules += [("", module) for module, _ in sandbox.modules.values()]
    names: dict[Node, str] = {}
    for prefix, module in modules:
        for key, node in module.named_parameters():
            names.setdefault(node, prefix + key)
    for name, x in scope.items():
        items = enumerate(x[:1000]) if isinstance(x, list | tuple) else ()
        named = [(f"{name}[{k!r}]", part) for k, part in (x.items() if type(x) is dict else items)]
        for key, part in [(name, x), *named]:
            if isinstance(part, Node):
                names.setdefault(part, part.label or key)
    return names


def _with_parameters(
    f: Callable[..., Any],
    arguments: Sequence[Any],
    inputs: list[Variable],
    given: list[tuple[str, Node]] | None,
    sandbox: Sandbox,
) -> Function:
    """Call `f` once to see which older nodes it uses, and add its parameters to the variables."""
    trial = Function(f, arguments, inputs, sandbox)
    trial.record()
    if given is None:
        given = list(_listed(f)) if is_module(f) else []
        # A leaf that is only ever read by `.data` has lost its whole gradient.
        lost = [cut.node for cut in trial.cuts if not cut.deliberate]
        used = graph_of([*trial.outputs, *lost], sandbox.start)
        given += [("", x) for x in used if x in sandbox.originals and _was_tracked(x, sandbox)]
    known = _known_names(f, sandbox)
    variables = {variable.node: variable for variable in inputs}
    for name, node in given:
        name = name or known.get(node) or node.label or f"parameter {len(variables) - len(inputs)}"
        variables.setdefault(node, Variable(name, node, "parameter"))
    uses: Counter[str] = Counter()
    for variable in variables.values():
        uses[name := variable.name] += 1
        variable.name += f" ({uses[name]})" if uses[name] > 1 else ""
    return Function(f, arguments, list(variables.values()), sandbox)


def _was_tracked(node: Node, sandbox: Sandbox) -> bool:
    state = sandbox.originals[node]
    return bool(state.get("_tracked", state["seen"] is not None))


def prepare(
    f: Callable[..., Any], inputs: Sequence[Any], params: Any, sandbox: Sandbox
) -> tuple[Function, list[str]]:
    """The recorded function, and the names of the inputs that are held fixed."""
    given = None if params is None else list(_listed(params))
    # Saved before the first call, which may change them before any op shows that they are used.
    for x in (f, getattr(f, "__self__", None), params, *inputs, *_visible(f).values()):
        sandbox.keep_module(x) if is_module(x) else sandbox.keep(x)
    for _, node in given or ():
        sandbox.keep(node)

    def attempt(integers: bool) -> tuple[Function, list[str]]:
        arguments, variables, fixed = prepare_inputs(f, inputs, integers)
        sandbox.start = Tensor._leaf(np.zeros(0)).serial  # the new leaves count as older nodes
        return _with_parameters(f, arguments, variables, given, sandbox), fixed

    try:
        function, fixed = attempt(integers=False)
    except (AttributeError, TypeError, ValueError) as error:  # as in `lambda x: x.exp()` at 3
        if not any(_kind(x) in ("i", "u") for x in trees.leaves(inputs)):
            raise
        try:
            function, fixed = attempt(integers=True)
        except Exception:
            raise error from None  # so the integers were not to blame
    if not function.variables:
        function, fixed = attempt(integers=True)

    if not any(x.size for x in function.point):
        raise ValueError(
            "gradcheck has nothing to check: no input holds numbers, and the function uses no "
            "tracked Value or Tensor. Pass the point, as in gradcheck(f, x), or give params=."
        )
    function.record()
    if not any(np.prod(shape_of(y)) for y in function.shapes):
        raise ValueError(
            "gradcheck has nothing to check: the function returned no floating-point number"
        )
    return function, fixed

"""Checks on an op's arguments, result and gradients, with messages that name the op."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autograd.core.node import Node, raw
from autograd.core.op import Op
from autograd.memory.arrays import as_array
from autograd.memory.views import snapshot_link
from autograd.modes import is_mapping, local
from autograd.ops.batching import BatchedArray
from autograd.ops.complex_numbers import for_complex, real_part
from autograd.ops.elementwise import identity
from autograd.ops.operands import dtype_of, is_complex, like_numpy, shape_of, without_domain_errors
from autograd.ops.persistent import PersistentArray
from autograd.ops.shape import astype, sum_to
from autograd.support.site import warn

RULE_ARGUMENT = snapshot_link("an argument of a gradient rule")


def check_call(op: Op, inputs: Sequence[Any], options: Mapping[str, Any]) -> None:
    """Refuse a call whose gradient would silently miss an argument."""
    if op.vjp is None and len(inputs) != len(op.rules):
        raise TypeError(
            f"op {op.name!r} has {len(op.rules)} rule(s) but was given {len(inputs)} "
            "input(s). Each input needs a rule or None, and options go by keyword."
        )
    for key, option in options.items():
        if isinstance(option, Node):
            raise TypeError(
                f"op {op.name!r} was given a {type(option).__name__} as the option "
                f"{key!r}. Options get no gradient: pass it as an input, by position."
            )


def checked_output(op: Op, data: Sequence[Any], options: Mapping[str, Any], tracked: bool) -> Any:
    """The result of a forward function that is not the library's."""
    try:
        out = op.forward(*map(_locked, data), **options)
    except Exception as error:
        error.add_note(f"This was in the forward function of op {op.name!r}.{_hint(error)}")
        raise
    out = np.array(as_output(op, out))  # the function may use its buffer again
    if tracked and out.dtype.kind not in "fc" and (op.vjp or any(op.rules)):
        raise TypeError(
            f"op {op.name!r} has a gradient rule, but its forward function returned {out.dtype} "
            "data, which cannot carry a gradient. Return floats: .astype(x.dtype)."
        )
    return out


def op_and_output(op: Op, out: Any, data: Sequence[Any]) -> tuple[Op, Any]:
    """The op that the node of a result records, and that result as an array."""
    out = as_output(op, out)
    on_complex = out.dtype.kind == "c" or (not op.builtin and any(map(is_complex, data)))
    return for_complex(op) if on_complex else op, out


def as_output(op: Op, out: Any) -> Any:
    """What a forward function returned, as an array."""
    if isinstance(out, np.floating):
        return np.asarray(out)
    if type(out) in (PersistentArray, BatchedArray):
        return out
    if isinstance(out, Node | tuple):
        raise TypeError(
            f"the forward function of op {op.name!r} must return one plain number or array, not a "
            f"{type(out).__name__}. Pass every Value or Tensor that it uses as an input."
        )
    try:
        return as_array(out)
    except TypeError as error:
        raise TypeError(f"the result of op {op.name!r}: {error}") from None


def users_parts(
    op: Op, g: Any, arguments: Sequence[Any], needed: Sequence[bool], options: Mapping[str, Any]
) -> Sequence[Any]:
    """The gradients of the inputs of a user's op. Without a `batch` rule, `vmap` loops here."""
    vmap: Any = local.modes.observer
    if op.batch is not None or not is_mapping():
        return checked_parts(op, g, arguments, needed, options)
    parts: Sequence[Any] = vmap.for_each(
        lambda g, *rest: checked_parts(op, g, rest, needed, options), (g, *arguments)
    )
    return parts


def checked_parts(
    op: Op, g: Any, arguments: Sequence[Any], needed: Sequence[bool], options: Mapping[str, Any]
) -> Sequence[Any]:
    """Run a user's rules on read-only arguments, and check the gradients that they return."""
    arguments = [*map(_locked, (g, *arguments))]

    def all_at_once(g: Any, out: Any, *inputs: Any) -> Any:
        assert op.vjp is not None
        return op.vjp(g, out, inputs, needed, **options)

    try:
        if op.vjp is not None:
            parts = like_numpy(all_at_once, arguments, {})
        else:
            parts = [
                without_domain_errors(rule, *arguments, **options) if rule and need else None
                for rule, need in zip(op.rules, needed, strict=True)
            ]
    except Exception as error:
        form = "vjp(g, out, inputs, needed)" if op.vjp else "rule(g, out, *inputs)"
        error.add_note(f"This was in the gradient {form} of op {op.name!r}.{_hint(error)}")
        raise
    if not isinstance(parts, tuple | list) or len(parts) != len(needed):
        raise TypeError(
            f"the vjp of op {op.name!r} must return a list or tuple with a gradient or None "
            f"for each of its {len(needed)} input(s)"
        )
    for i, part in enumerate(parts):
        if isinstance(part, tuple) or (part is None and op.rules and op.rules[i] and needed[i]):
            raise TypeError(
                f"the rule of op {op.name!r} for input {i} must return that input's gradient, "
                f"not {'None' if part is None else 'a tuple'}"
            )
    # A rule may use its buffer again. What it only passes on is locked, and needs no copy.
    return [x.copy() if type(x) is np.ndarray and x.flags.writeable else x for x in parts]


def match_input(part: Any, op: Op, saved: Sequence[Any], position: int, on_nodes: bool) -> Any:
    """What a rule returned, in the shape and dtype of its input. This undoes broadcasting."""
    like = saved[position + 1]
    if isinstance(part, np.floating) and type(like) is np.ndarray and not like.ndim:
        return np.asarray(part, like.dtype)  # the common case: the gradient of a loss
    part = part if on_nodes else raw(part)
    shape, have = shape_of(like), shape_of(part)
    if have != shape:
        if not _is_joint_shape(have, saved[1:]):
            raise ValueError(
                f"the rule of op {op.name!r} for input {position} returned shape {have}, "
                f"but that input has shape {shape}"
            )
        part = sum_to(part, shape)
    dtype = dtype_of(part)
    if dtype.kind == "c" and any(map(is_complex, saved)):
        part = part if is_complex(like) else real_part(part)
    elif dtype.kind not in "fiub":
        raise TypeError(f"the rule of op {op.name!r} for input {position} returned {dtype} data")
    if type(like) is float:
        return part if isinstance(part, Node) else float(part)
    return astype(np.asarray(part) if isinstance(part, np.generic) else part, like.dtype)


def _is_joint_shape(shape: tuple[int, ...], inputs: Sequence[Any]) -> bool:
    """Whether the inputs broadcast to `shape`: only then can a larger gradient be meant."""
    shapes = [shape_of(x) for x in inputs]
    try:
        return shape == np.broadcast_shapes(*shapes)
    except ValueError:
        return False


def _locked(x: Any) -> Any:
    """An array or a tensor that is read-only, since graphs and gradients share arrays."""
    if type(x) is np.ndarray or isinstance(x, PersistentArray):
        x = np.asarray(x).view()
        x.flags.writeable = False
    elif hasattr(x, "_view"):
        x = identity(x)
        x._view = RULE_ARGUMENT
    return x


def _hint(error: Exception) -> str:
    return " Copy an argument before you change it." if "read-only" in str(error) else ""


def warn_of_widening(op: Op, data: Sequence[Any], needed: Sequence[bool]) -> None:
    """Warn if, inside a module, `op` joins tracked float32 to constants of a wider dtype."""
    narrow = False
    for x, need in zip(data, needed, strict=True):
        if need:
            if type(x) is float or x.dtype != np.float32:
                return
            narrow = True
    scope = local.modes.scope
    while scope is not None and scope.owner is None:
        scope = scope.parent
    wide = [x for x in data if hasattr(x, "dtype") and np.result_type(x.dtype, "f4") == np.float64]
    if narrow and wide and scope is not None and not local.modes.sweeping:
        warn(
            f"{wide[0].dtype} data of shape {wide[0].shape} meets float32 in {op.name!r} inside "
            f"{scope.name}, so from here on the model computes in float64, which is slower. "
            "Convert the data with .astype(np.float32) or .float(), or the model with .double()."
        )

"""The few hooks that `nn` needs beyond the public names. They may change in any release."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from autograd.composites.dispatch import name_operands, on_kernels
from autograd.composites.recurrence import recurrence
from autograd.composites.schedule import restart_kernel_counts
from autograd.composites.updates import may_update_on_kernel, update_on_kernel
from autograd.core.hooks import RemovableHandle
from autograd.core.node import raw
from autograd.core.tensor import Tensor, as_tensor
from autograd.memory.arrays import as_real_array as as_array
from autograd.memory.ownership import data_to_save
from autograd.memory.views import alias
from autograd.memory.writes import bind, refuse_tracked
from autograd.methods.torch_conversions import destination, require_cpu
from autograd.migrations import forward_old_modules
from autograd.modes import Escape, Observer, Scope, escape, local, observing, switch
from autograd.ops import random
from autograd.ops.elementwise import identity, logistic_loss
from autograd.ops.logic import require_within
from autograd.ops.operands import NO_OPTIONS, quiet
from autograd.ops.products import linear
from autograd.ops.shape import astype
from autograd.ops.windows import conv2d, conv2d_input, max_pool2d
from autograd.special import densities
from autograd.support import trees
from autograd.support.console import console_safe
from autograd.support.exports import lazy_names, public_names
from autograd.support.files import write_whole
from autograd.support.site import is_library, user_line, warn

if TYPE_CHECKING:
    from autograd.jit.static import StaticStep

__all__ = [
    "Observer",
    "RemovableHandle",
    "Scope",
    "alias",
    "as_array",
    "as_tensor",
    "assign",
    "call_in_scope",
    "console_safe",
    "constant",
    "conv2d",
    "conv2d_input",
    "convert",
    "densities",
    "destination",
    "escape",
    "flushing_subnormals",
    "forward_old_modules",
    "from_array",
    "generator",
    "in_class_of",
    "is_library",
    "lazy_names",
    "linear",
    "logistic_loss",
    "losses",
    "max_pool2d",
    "may_update_on_kernel",
    "name_operands",
    "observing",
    "on_kernels",
    "peek",
    "private_generator",
    "public_names",
    "quiet",
    "raw",
    "recurrence",
    "refuse_tracked",
    "require_within",
    "restart_kernel_counts",
    "setting",
    "static_step",
    "switch",
    "trees",
    "update_on_kernel",
    "user_line",
    "warn",
    "write_whole",
]

T = TypeVar("T", bound=Tensor)


def call_in_scope(
    name: str,
    owner: Any,
    folded: bool,
    function: Callable[..., Any],
    /,
    *arguments: Any,
    **options: Any,
) -> Any:
    """Call `function` in a scope. Drawings name it after `owner`, and `compile` guards `owner`."""
    modes = local.modes
    outer = modes.scope
    try:
        modes.scope = inner = Scope(name, outer, owner, folded)
        result = function(*arguments, **options)
    finally:
        modes.scope = outer
    if modes.observer is not None:
        modes.observer.returned(inner, result)
    return result


def constant(data: Any, label: str = "") -> Tensor:
    """An untracked Tensor around an array, without the copy that `Tensor(data)` makes."""
    tensor = Tensor._leaf(as_array(data))
    tensor.label = label
    return tensor


def in_class_of(like: Tensor, x: Tensor) -> Tensor:
    """`x` in the class of the results of ops on `like`, such as the Tensor of `glassgrad.torch`."""
    kind = like._result_type
    return x if isinstance(x, kind) else kind._apply(identity, (x,), NO_OPTIONS)


def peek(tensor: Tensor) -> Any:
    """A tensor's data for an update formula, which must not write to it.

    It is the bare array, or an untracked Tensor while a step is being recorded, so one formula
    written with operators and ops is both fast and compilable.
    """
    if local.modes.observer is not None:
        with switch("tracking", False):
            return identity(tensor)
    if tensor._view is not None:
        tensor._refresh()
    return tensor._data if tensor._copy_on_write else data_to_save(tensor)


def assign(tensor: Tensor, new: Any) -> None:
    """Bind the result of an update formula to `tensor`, with no copy, in the dtype it has now."""
    bind(tensor, new if new.dtype == tensor._data.dtype else new.astype(tensor.dtype))


def convert(tensor: Tensor, dtype: Any, device: Any = None) -> None:
    """Change the dtype of a leaf, and of its gradient, in place. None keeps it."""
    require_cpu(device)
    if dtype is not None and np.dtype(dtype) != tensor.dtype:
        gradient = tensor.grad
        with switch("tracking", False):
            tensor._replace(astype(tensor, dtype))
        tensor.grad = gradient


def from_array(array: NDArray[Any], kind: type[T]) -> T:
    """An untracked tensor that shares the memory of `array`, so that a write shows in both."""
    tensor = kind._leaf(as_array(array))
    tensor._copy_on_write = False
    return tensor


def setting(holder: Mapping[str, Any], key: str) -> Any:
    """`holder[key]`, a number or a tuple of them, which a compiled step reads anew on each call.

    While a step is being recorded, each number is a Tensor: compute with it, never branch on it.
    """
    observer = local.modes.observer
    return holder[key] if observer is None else observer.setting(holder, key)


def losses(step: Callable[..., Tensor], batches: Iterable[tuple[Any, ...]]) -> Iterator[float]:
    """`step(*batch).item()` for each batch. A compiled step then tests its guards only once.

    Until the last loss is taken, the caller must leave the step and all that it uses alone.
    """
    faster: Callable[[Any], Iterator[float]] | None = getattr(step, "_losses", None)
    return faster(batches) if faster else (step(*batch).item() for batch in batches)


def static_step(
    function: Callable[..., Sequence[Tensor]],
    structure: Hashable,
    tensors: Sequence[Tensor],
    settings: Sequence[Mapping[str, Any]],
) -> "StaticStep":
    """A step whose program the process shares. `StaticStep` says what the caller must promise."""
    from autograd.jit.static import StaticStep  # the compiler loads on first use

    return StaticStep(function, structure, tensors, settings)


def flushing_subnormals() -> switch:
    """Let the steps compiled in a `with` block take subnormal numbers, which are slow, as zero."""
    return switch("flush_subnormals", True)


def private_generator(n: int) -> switch:
    """Let this thread draw from a new generator in a `with` block. Other threads notice nothing."""
    return switch("generator", quiet(np.random.default_rng)(n))


def generator() -> "np.random.Generator":
    """The current generator, for shuffling, initial weights and checkpoints. Not compilable."""
    escape(Escape.GENERATOR)
    return random.generator()

"""Seeing the calls that PyTorch code makes, with nothing patched.

The sandbox's `TorchFunctionMode` passes on the calls of PyTorch's own functions. It is not told of
`torch.autograd.Function.apply`, and the node that this adds to the graph does not keep the
arguments. But PyTorch hands that node to the user's `forward` or `setup_context`, as `ctx`. So
Python's profile hook, which belongs to one thread, looks for a call that gets a new node. That
finds a Function however `apply` was reached, and wherever its class was defined.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from autograd.check.isolation import UndoLog
from autograd.check.pytorch.graph import is_transformed

Function = type[torch.autograd.Function]


def has_setup_context(op: Function) -> bool:
    """Whether a Function's `forward` takes no `ctx`."""
    return op.setup_context is not torch.autograd.Function.setup_context


def in_forward() -> bool:
    """Whether the code runs in a Function's `forward`, where PyTorch turns off both AD modes."""
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def cut_kind(f: Callable[..., Any], result: object) -> str:
    """How a call of `f` on a tracked tensor took a value out of the graph, or "" if it did not."""
    name = getattr(f, "__name__", "")
    name = getattr(f.__self__, "__name__", "") if name == "__get__" else name  # type: ignore[attr-defined]
    is_float = isinstance(result, torch.Tensor) and (
        result.is_floating_point() or result.is_complex()
    )
    return _CUTS.get(name) or "no_grad()" * (is_float and not torch.is_grad_enabled())


_CUTS = {
    "item": ".item()", "tolist": ".tolist()", "__float__": "float()", "tensor": "torch.tensor()",
    "numpy": ".numpy()", "data": ".data", "detach": ".detach()",
}  # fmt: skip


def op_name(f: Callable[..., Any]) -> str:
    """What a report calls one of PyTorch's functions, or an operator of `torch.ops`."""
    if isinstance(f, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return str(f).removesuffix(".default").replace(".", "::", 1)
    return getattr(f, "__name__", "")


class Interceptor:
    """What is told of the calls in one run of a function. This one lets them all pass."""

    def call(self, f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call one of PyTorch's functions."""
        return f(*args, **kwargs)

    def function_starts(
        self, node: BackwardCFunction, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Callable[[Sequence[Any]], None] | None:
        """A Function is applied. What this returns is called with the outputs of its `forward`."""
        return None

    def install(self, undo: UndoLog) -> None:
        """Set the profile hook, until `undo` is rolled back."""
        self._nodes: set[BackwardCFunction] = set()
        self._frame: FrameType | None = None  # of the `forward` or `setup_context` that runs
        self._on_return: Callable[[Any], None] | None = None
        previous = sys.getprofile()
        # Up to Python 3.11, cProfile puts an object there that only it can put back.
        undo.add(getattr(previous, "enable", None) or (lambda: sys.setprofile(previous)))
        sys.setprofile(self._profile)

    def _profile(self, frame: FrameType, event: str, result: object) -> None:
        if event == "return" and frame is self._frame:
            self._frame = None
            if self._on_return is not None:
                self._on_return(result)
        elif event == "call" and self._frame is None and in_forward():
            self._look_for_node(frame)

    def _look_for_node(self, frame: FrameType) -> None:
        names, star, double_star, values = inspect.getargvalues(frame)
        count = frame.f_code.co_argcount
        args: list[Any] = [values.get(name) for name in names[:count]]
        args += more if isinstance(more := values.get(star or ""), tuple) else ()
        # A classmethod has its class before `ctx`.
        at = next(
            (i for i, x in enumerate(args[:2]) if issubclass(type(x), BackwardCFunction)), None
        )
        if at is None or args[at] in self._nodes:
            return
        node, *args = args[at:]
        op, kwargs, outputs = node._forward_cls, {}, None
        self._nodes.add(node)
        if has_setup_context(op):
            args, outputs = args
        else:
            args = args[: len(node.needs_input_grad)]  # the others are defaults
            defaults = getattr(op.forward, "__kwdefaults__", None) or {}
            kwargs = {k: values[k] for k in names[count:] if values[k] is not defaults.get(k)}
            kwargs |= values.get(double_star or "", {})
        finish = (
            None if any(map(is_transformed, args)) else self.function_starts(node, args, kwargs)
        )

        def on_return(result: object) -> None:
            result = result if outputs is None else outputs
            if finish is not None:
                finish(result if isinstance(result, tuple) else [result])

        self._frame, self._on_return = frame, on_return

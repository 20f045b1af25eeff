"""Running PyTorch code in float64, with the same random draws each time, and undoing its effects.

The tensors that the code uses stay the same objects, so it may reach them in any way. For the
length of one call, their `.data` is swapped for a float64 copy. A `TorchFunctionMode` sees every
tensor that is used, and converts those that were not known beforehand.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import get_ident
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from autograd.check.isolation import undo_log
from autograd.check.pytorch.graph import is_differentiable, is_transformed, leaves_behind
from autograd.check.pytorch.interception import Interceptor
from autograd.check.snapshot import Snapshot
from autograd.support import trees

_CASTS = {"float": "double", "half": "double", "bfloat16": "double", "cfloat": "cdouble"}
_FROM_NUMBERS = {"tensor", "as_tensor", "asarray", "full", "scalar_tensor"}


class _Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, sandbox: "TorchSandbox") -> None:
        super().__init__()
        self.sandbox = sandbox

    def __torch_function__(
        self, f: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return self.sandbox.dispatch(f, args, kwargs or {})


class TorchSandbox:
    """The tensors and modules that a function uses, and the settings for one call of it."""

    def __init__(self, state: Snapshot, double: bool) -> None:
        self.state, self.double, self.undo = state, double, undo_log()
        # What is older than the check, by id. A result is kept with a constant to use in its place.
        self.leaves: dict[int, torch.Tensor] = {}
        self.results: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self.modules: dict[int, torch.nn.Module] = {}
        self._new: dict[int, torch.Tensor] | None = None  # what the call made, during `discover`
        self._swapped: set[int] = set()
        self._interceptor: Interceptor | None = None  # None between calls

    def dtype(self, dtype: torch.dtype) -> torch.dtype:
        """The dtype in which data of this one is computed."""
        if self.double and (dtype.is_floating_point or dtype.is_complex):
            return torch.complex128 if dtype.is_complex else torch.float64
        return dtype

    def add_module(self, module: torch.nn.Module) -> None:
        """Restore a module after each call from now on."""
        self.state.add("module", module)
        for part in module.modules():
            self.modules.setdefault(id(part), part)
        for x in (*module.parameters(), *module.buffers()):
            if torch.nn.parameter.is_lazy(x):
                raise ValueError("a lazy module has no parameters yet: call it once first")
            self._add_older(x)

    def _add_older(self, x: torch.Tensor) -> None:
        if x.grad_fn is None and x.layout == torch.strided and not x.is_inference():
            self.leaves.setdefault(id(x), x)
        else:  # a result from before the call does not follow its inputs when they are moved
            self.results.setdefault(id(x), (x, x.detach().to(self.dtype(x.dtype), copy=True)))

    def _swap(self, x: torch.Tensor, data: torch.Tensor | None = None) -> None:
        """Give a leaf other data, or a copy of its own, and no `.grad`, until the call is over."""
        if id(x) not in self._swapped:
            self._swapped.add(id(x))
            with torch._C._DisableFuncTorch():  # a transform forbids `.data` even of other tensors
                self.undo.add(_put_back, x, x.data, x.grad, x.requires_grad)
                x.grad = None
                x.data = x.data.to(self.dtype(x.dtype), copy=True) if data is None else data

    @contextmanager
    def running(
        self,
        variables: Sequence[tuple[torch.Tensor, torch.Tensor]] = (),
        interceptor: Interceptor | None = None,
        parameters: bool = True,
    ) -> Iterator[None]:
        """One call, in which each of `variables` is tracked and holds the data beside it.

        An op that runs alone does not need the `parameters` of the model to be copied.
        """
        assert self._interceptor is None, "the outer call's mode would convert what is put back"
        undo = self.undo
        with undo.scope():
            undo.add(torch.set_rng_state, torch.get_rng_state())
            tensors = [*self.leaves.values(), *(x for x, _ in variables)]
            for gpu in {x.device for x in tensors if x.is_cuda}:
                undo.add(torch.cuda.set_rng_state, torch.cuda.get_rng_state(gpu), gpu)
            undo.add(torch.set_grad_enabled, torch.is_grad_enabled())
            undo.add((contexts := ExitStack()).close)
            if torch.is_inference_mode_enabled():
                contexts.enter_context(torch.inference_mode(False))
            if "torch._dynamo" in sys.modules:  # what torch.compile made is for the old dtypes
                contexts.enter_context(torch.compiler.set_stance("force_eager"))
            torch.set_grad_enabled(True)

            self._swapped = set()
            for x, data in variables:
                self._swap(x, data)
                x.requires_grad = True
            for x in self.leaves.values():
                if parameters or not x.requires_grad:
                    self._swap(x)

            undo.add(setattr, self, "_interceptor", None)
            self._interceptor = interceptor or Interceptor()
            undo.add(_pop_modes, torch._C._len_torch_function_stack())
            _Mode(self).__enter__()
            if interceptor is not None:
                interceptor.install(undo)
            yield

    def discover(self, call: Callable[[], object]) -> None:
        """Make a first call, only to find the modules and the older tensors that it uses."""
        thread = get_ident()

        def before_forward(module: torch.nn.Module, _: object) -> None:
            if self._new is not None and get_ident() == thread and id(module) not in self.modules:
                with torch._C.DisableTorchFunction():
                    self.add_module(module)

        with self.undo.scope():
            self.undo.add(setattr, self, "_new", None)
            self._new = {}
            self.undo.add(
                torch.nn.modules.module.register_module_forward_pre_hook(before_forward).remove
            )
            call()

    def notice_leaves(self, outputs: Sequence[torch.Tensor]) -> None:
        """During `discover`: find the leaves that only a Function uses, unseen by the mode."""
        for leaf in leaves_behind(outputs).values() if self._new is not None else ():
            leaf.detach()  # which the mode does see

    def dispatch(self, f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Run one function of PyTorch's, on converted arguments."""
        if self._interceptor is None:  # an interrupt has left the mode on PyTorch's stack
            return f(*args, **kwargs)
        name = getattr(f, "__name__", "")
        if self.double and name in _CASTS:
            f = getattr(torch.Tensor, _CASTS[name])
        if kwargs or self._new is not None or not all(map(self._needs_no_conversion, args)):
            args, kwargs = trees.mapped(self._converted, (args, kwargs))
        result = self._interceptor.call(f, args, kwargs)
        if isinstance(result, torch.Tensor) and (dtype := self.dtype(result.dtype)) != result.dtype:
            # The default dtype is left alone, since all threads share it.
            if name in _FROM_NUMBERS and "dtype" not in kwargs:  # float32 has lost digits already
                result = f(*args, **kwargs, dtype=dtype)
            elif not result.requires_grad and name != "__get__":
                result = result.to(dtype)
        if self._new is not None:
            self._new |= {id(x): x for x in trees.leaves(result) if isinstance(x, torch.Tensor)}
        return result

    def _needs_no_conversion(self, x: object) -> bool:
        """A quick test that most arguments pass."""
        if isinstance(x, torch.Tensor):
            return x.dtype is torch.float64 and id(x) not in self.results
        return type(x) in (int, float, bool)

    def _converted(self, x: Any) -> Any:
        """What to use in place of an argument."""
        if isinstance(x, torch.dtype):
            return self.dtype(x)
        if not isinstance(x, torch.Tensor) or is_transformed(x):
            return x
        if self._new is not None and id(x) not in self._new and id(x) not in self._swapped:
            self._add_older(x)
            if isinstance(x.grad_fn, BackwardCFunction):
                self._new[id(x)] = x  # it may be new after all: the mode does not see `apply`
            elif id(x) in self.leaves:
                self._swap(x)
        if id(x) in self.results and id(x) not in (self._new or ()):
            return self.results[id(x)][1].clone()
        if is_differentiable(x) and x.dtype != self.dtype(x.dtype):
            if x.grad_fn is not None or x.layout != torch.strided:
                return x.to(self.dtype(x.dtype))
            self._swap(x)
        return x


def _put_back(
    x: torch.Tensor, data: torch.Tensor, grad: torch.Tensor | None, tracked: bool
) -> None:
    with torch._C.DisableTorchFunction():  # the mode would convert `data` again
        if x.grad_fn is not None:  # a tracked value was written into it
            if x._is_view():
                return
            x.detach_()
        x.grad = None
        x.data = data
        x.grad, x.requires_grad = grad, tracked


def _pop_modes(length: int) -> None:
    while torch._C._len_torch_function_stack() > length:
        torch._C._pop_torch_function_stack()

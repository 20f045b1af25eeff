"""Running PyTorch code in float64, with the same random draws each time, and leaving no trace."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from autograd.check.adapters.foreign import Borrowed
from autograd.support import trees

torch = Borrowed("torch")

Listener = Callable[[Any, Sequence[Any], dict[str, Any]], Any]  # makes a call, and takes note


def is_tensor(x: Any) -> bool:
    return bool(torch) and isinstance(x, torch.Tensor)


def is_float(x: Any) -> bool:
    return is_tensor(x) and x.is_floating_point()


def is_transformed(x: Any) -> bool:
    """Whether `x` is a stand-in of `torch.func`'s, which means nothing outside its transform."""
    return is_tensor(x) and torch.func.debug_unwrap(x, recurse=False) is not x


@cache
def _mode() -> Any:
    """The class of a mode that hands each call of a PyTorch function to a sandbox."""

    def __torch_function__(
        mode: Any, f: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return mode.sandbox.dispatch(f, args, kwargs or {})

    base = torch.overrides.TorchFunctionMode
    return type("Mode", (base,), {"__torch_function__": __torch_function__})


class TorchSandbox:
    """Lends other data to the tensors that a function uses, for the length of one call.

    The tensors stay the same objects, so the function may reach them in any way it likes.
    """

    def __init__(self, wide: bool) -> None:
        self.wide = wide
        self.leaves: dict[int, Any] = {}  # older than the call, by id
        self.results: dict[int, tuple[Any, Any]] = {}  # older too, each with its value as a leaf
        self.modules: dict[int, Any] = {}
        self.listener: Listener | None = None
        self._made: dict[int, Any] | None = None  # all that is newer, while exploring
        self._lent: set[int] = set()
        self._undo = ExitStack()
        self._running = False

    def widened(self, x: Any) -> Any:
        return x.double() if self.wide and x.is_floating_point() else x

    def include(self, module: Any) -> None:
        """Protect a module from now on."""
        for part in module.modules():
            self.modules.setdefault(id(part), part)
        for x in (*module.parameters(), *module.buffers()):
            if torch.nn.parameter.is_lazy(x):
                raise ValueError("a lazy module has no parameters yet: call it once first")
            self.leaves.setdefault(id(x), x)

    def lend(self, x: Any, data: Any = None) -> None:
        """Give a leaf other data, or a copy of its own, and no `.grad`, until the call is over."""
        if id(x) not in self._lent:
            self._lent.add(id(x))
            with torch._C._DisableFuncTorch():  # a transform forbids `.data` even of other tensors
                self._undo.callback(_put_back, x, x.data, x.grad, x.requires_grad)
                x.grad = None
                x.data = self.widened(x.data).clone() if data is None else data

    def _save(self, module: Any) -> None:
        # Buffers, parameters and children are entries of dicts among the module's attributes.
        for space in (vars(module), *(x for x in vars(module).values() if isinstance(x, dict))):
            self._undo.callback(_refill, space, copy.copy(space))

    @contextmanager
    def running(self, lent: Sequence[tuple[Any, Any]] = (), weights: bool = True) -> Iterator[None]:
        """One call. The leaves in `lent` hold the data beside them, and are tracked."""
        assert not self._running, "the outer call's mode would widen what an inner one puts back"
        with ExitStack() as self._undo:
            self._running = True
            self._undo.callback(setattr, self, "_running", False)
            self._lent = set()
            tensors = [*self.leaves.values(), *(x for x, _ in lent)]
            gpus = {x.device for x in tensors if x.is_cuda}
            self._undo.enter_context(torch.random.fork_rng(gpus))
            self._undo.enter_context(torch.inference_mode(False))
            self._undo.enter_context(torch.enable_grad())
            if self.wide:
                self._undo.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(torch.float64)
            if Borrowed("torch._dynamo"):  # what torch.compile made is for the old dtypes
                self._undo.enter_context(torch.compiler.set_stance("force_eager"))
            for module in self.modules.values():
                self._save(module)
            for x, data in lent:
                self.lend(x, data)
                x.requires_grad = True
            for x in self.leaves.values():
                if weights or not x.requires_grad:
                    self.lend(x)
            mode = _mode()()
            mode.sandbox = self
            with mode:
                yield

    def explore(self, call: Callable[[], Any]) -> None:
        """Make a first call, only to find the modules and the older tensors that it uses."""

        def met(module: Any, _: Any) -> None:
            if id(module) not in self.modules:
                known = set(self.modules)
                self.include(module)
                for key in self.modules.keys() - known:
                    self._save(self.modules[key])
                for x in (*module.parameters(), *module.buffers()):
                    self.made(x)

        self._made = {}
        try:
            with torch.nn.modules.module.register_module_forward_pre_hook(met):
                call()
        finally:
            self._made = None

    def made(self, result: Any) -> None:
        """Tell of tensors that are newer than the call."""
        if self._made is not None:
            self._made |= {id(x): x for x in trees.leaves(result) if is_tensor(x)}

    def dispatch(self, f: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Run one function of PyTorch's on what stands in for its arguments."""
        if self.wide and getattr(f, "__name__", "") in ("float", "half", "bfloat16"):
            f = torch.Tensor.double
        if kwargs or self._made is not None or not all(map(self._is_ready, args)):
            args, kwargs = trees.mapped(self.stand_in, (args, kwargs))
        result = f(*args, **kwargs) if self.listener is None else self.listener(f, args, kwargs)
        self.made(result)
        return result

    def _is_ready(self, x: Any) -> bool:
        """Whether `x` is plainly its own stand-in, as most arguments are."""
        if isinstance(x, torch.Tensor):
            return x.dtype is torch.float64 and id(x) not in self.results
        return type(x) in (int, float, bool)

    def stand_in(self, x: Any) -> Any:
        if isinstance(x, torch.dtype):
            return torch.float64 if self.wide and x.is_floating_point else x
        if not isinstance(x, torch.Tensor) or is_transformed(x):
            return x
        if self._made is not None and id(x) not in self._made and id(x) not in self._lent:
            if x.grad_fn is None:
                self.leaves[id(x)] = x
                self.lend(x)
            else:  # a result from before the call does not follow its inputs when they are moved
                self.results[id(x)] = x, self.widened(x.detach())
        if id(x) in self.results:
            return self.results[id(x)][1].clone()
        if self.wide and x.is_floating_point() and x.dtype != torch.float64:
            if x.grad_fn is not None:
                return x.double()
            self.lend(x)
        return x


def _put_back(x: Any, data: Any, grad: Any, tracked: bool) -> None:
    if x.grad_fn is None:  # else it was a new tensor, which has joined a graph by a write
        x.grad = None
        x.data = data
        x.grad, x.requires_grad = grad, tracked


def _refill(space: dict[Any, Any], saved: dict[Any, Any]) -> None:
    space.clear()
    space.update(saved)

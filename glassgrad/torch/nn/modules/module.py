"""`Module`: `nn.Module` with PyTorch's rules for what is registered, and its signatures."""

# mypy: disable-error-code="override"

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import autograd
import nn
from autograd import extend
from autograd.extend import RemovableHandle
from glassgrad.torch._adapters import refuse_options, zero_in_place
from glassgrad.torch._dtypes import get_default_dtype
from glassgrad.torch._tensor import Tensor, as_torch
from glassgrad.torch.nn.parameter import Parameter
from nn.module import ListIterator
from nn.state import IncompatibleKeys

__all__ = ["Module"]

T = TypeVar("T")

# This package's classes by name, which is also the name of the class in `nn` that each extends.
_CLASSES: dict[str, Any] = {"Parameter": Parameter}
_STATE_PROTOCOL = "_save_to_state_dict", "_load_from_state_dict", "get_extra_state"


class Module(nn.Module):
    """The base of all layers and models. Set parameters and submodules, and write `forward`.

    Only attributes are registered: modules in a plain list are not, so use `ModuleList`.
    """

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("glassgrad."):
            _CLASSES[cls.__name__] = cls

    @classmethod
    def _class_for(cls, kind: type[T]) -> type[T]:
        found: type[T] = _CLASSES[kind.__name__]
        return found

    @classmethod
    def _default_dtype(cls) -> np.dtype[Any]:
        return np.dtype(get_default_dtype())

    def _members(self) -> tuple[list[tuple[str, nn.Parameter]], list[tuple[str, nn.Module]]]:
        attributes = vars(self).items()
        return (
            [(name, x) for name, x in attributes if isinstance(x, nn.Parameter)],
            [(name, x) for name, x in attributes if isinstance(x, nn.Module)],
        )

    def _is_parametrized(self, name: str) -> bool:
        """Whether `utils.parametrize` computes the attribute `name` each time that it is read."""
        parametrizations = vars(self).get("parametrizations")
        return isinstance(parametrizations, nn.ModuleDict) and name in parametrizations

    def __getattr__(self, name: str) -> Any:
        if self._is_parametrized(name):
            return self.parametrizations[name]()
        return object.__getattribute__(self, name)  # it raises again, also from inside a property

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, Parameter) and name in self._buffer_names:
            delattr(self, name)
        if isinstance(value, nn.Module) and vars(self).get(name, value) is None:
            delattr(self, name)  # a placeholder holds no place in the order of the children
        if isinstance(value, Tensor) and self._is_parametrized(name):
            raise NotImplementedError(f"glassgrad.torch cannot assign to the parametrized {name!r}")
        super().__setattr__(name, value)

    def register_buffer(self, name: str, tensor: ArrayLike | None, persistent: bool = True) -> None:
        """Set an attribute that is state but is not trained, such as a running mean."""
        if tensor is not None:
            tensor = as_torch(tensor.detach() if isinstance(tensor, Parameter) else tensor)
        if name in vars(self):
            delattr(self, name)
        super().register_buffer(name, tensor, persistent)

    def register_module(self, name: str, module: nn.Module) -> None:
        """`add_module`."""
        self.add_module(name, module)

    def register_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """The deprecated form of `register_full_backward_hook`.

        PyTorch's `grad_input` is here that of the module's last kernel. That is the module's own
        only for an activation, so in any other module it raises when it is read.
        """
        if type(self).__module__.endswith(".modules.activation"):
            return self.register_full_backward_hook(hook)
        return self.register_full_backward_hook(lambda m, _, g: hook(m, _NoGradInput(), g))

    # Finding things

    @property
    def _modules(self) -> _Registry[nn.Module]:
        return _Registry(self, lambda: self._members()[1], self.add_module)

    @_modules.setter
    def _modules(self, modules: Mapping[str, nn.Module]) -> None:
        modules = dict(modules)
        self._modules.clear()
        self._modules.update(modules)

    @property
    def _parameters(self) -> _Registry[nn.Parameter]:
        return _Registry(self, lambda: self._members()[0], self.register_parameter)

    @property
    def _buffers(self) -> _Registry[autograd.Tensor]:
        return _Registry(self, self._own_buffers, self.register_buffer)

    def named_modules(
        self, memo: set[nn.Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> ListIterator[tuple[str, nn.Module]]:
        """This module and all inside it, with their dotted names."""
        refuse_options("named_modules", memo=memo is not None)
        walk = self._walk(repeats=not remove_duplicate)
        return ListIterator((f"{prefix}.{path}".strip("."), module) for path, module, _ in walk)

    def _named(
        self,
        own: Callable[[nn.Module], list[tuple[str, T]]],
        prefix: str,
        recurse: bool,
        remove_duplicate: bool,
    ) -> ListIterator[tuple[str, T]]:
        modules = Module.named_modules(self, None, prefix, remove_duplicate)
        found: dict[object, tuple[str, T]] = {}
        for path, module in modules if recurse else modules[:1]:
            for name, x in own(module):
                name = f"{path}.{name}" if path else name
                found.setdefault(id(x) if remove_duplicate else name, (name, x))
        return ListIterator(found.values())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> ListIterator[tuple[str, nn.Parameter]]:
        """The parameters with their dotted names."""
        return self._named(lambda m: m._members()[0], prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> ListIterator[tuple[str, autograd.Tensor]]:
        """The buffers with their dotted names."""
        return self._named(nn.Module._own_buffers, prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> ListIterator[autograd.Tensor]:
        """The buffers."""
        return ListIterator(buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_parameter(self, target: str) -> nn.Parameter:
        """The parameter with the dotted name `target`."""
        return self._lookup("parameter", self.named_parameters(remove_duplicate=False), target)

    def get_buffer(self, target: str) -> autograd.Tensor:
        """The buffer with the dotted name `target`."""
        return self._lookup("buffer", self.named_buffers(remove_duplicate=False), target)

    def _lookup(self, kind: str, named: Iterable[tuple[str, T]], target: str) -> T:
        for name, x in named:
            if name == target:
                return x
        raise AttributeError(f"{type(self).__name__} has no {kind} named {target!r}")

    def set_submodule(self, target: str, module: nn.Module, strict: bool = False) -> None:
        """Put `module` under the dotted name `target`, which must exist already if `strict`."""
        if strict:
            self.get_submodule(target)
        parent, _, name = target.rpartition(".")
        setattr(self.get_submodule(parent), name, module)

    def _get_name(self) -> str:
        return type(self).__name__

    # Changing all of them

    def apply(self, fn: Callable[[nn.Module], object]) -> Self:
        """Call `fn` on each child's modules, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch statistics on, here and through each child's `train`."""
        if not isinstance(mode, bool):
            raise ValueError("train() only sets the mode, True or False. To train, use nn.fit.")
        self.training = mode
        for child in nn.Module.children(self):
            child.train(mode)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set each parameter's `.grad` to None, or else fill it with zeros."""
        if set_to_none:
            super().zero_grad()
        else:
            zero_in_place(self.parameters())

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert the parameters and float buffers in place. It takes `Tensor.to`'s arguments."""
        probe = Tensor._leaf(np.zeros((0,) * 4, np.int8))
        dtype = probe.to(*args, **kwargs).dtype
        return self if dtype == probe.dtype else super().to(np.dtype(dtype))

    def _refuse_overflow(self, dtype: DTypeLike) -> None:
        """In PyTorch, a number that is too large for `dtype` becomes infinite."""

    def type(self, dst_type: DTypeLike) -> Self:
        """Convert all parameters and buffers to a dtype, or a type such as `DoubleTensor`."""
        dtype = Tensor._leaf(np.zeros(0)).type(dst_type).dtype
        for tensor in (*self.parameters(), *self.buffers()):
            extend.convert(tensor, dtype)
        return self

    def cuda(self, device: object = None) -> Self:
        """Raises, since there is no GPU."""
        return self.to("cuda")

    def compile(self, *args: object, **kwargs: object) -> None:
        """Leave the module as it is. `autograd.compile` compiles a whole training step."""

    # State

    def state_dict(
        self,
        destination: dict[str, autograd.Tensor] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, autograd.Tensor]:
        """The parameters and buffers by name. They share the module's memory."""
        self._refuse_custom_state()
        state = OrderedDict() if destination is None else destination
        parameters, children = self._members()
        for name, tensor in (*parameters, *self._own_buffers()):
            if name not in self._transient_names:
                state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in children:
            if isinstance(child, Module):
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
            else:
                state |= {f"{prefix}{name}.{key}": x for key, x in child.state_dict().items()}
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, ArrayLike], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy a state into the parameters and buffers. If it does not fit, nothing changes.

        With `assign`, the state's tensors take their place, in their own dtype and memory.
        """
        given = state_dict
        for module in nn.Module.modules(self):
            Module._refuse_custom_state(module)
        if isinstance(state_dict, Mapping):  # old files of batch norms have no counter
            counters = {k: x for k, x in self._state().items() if k.endswith("num_batches_tracked")}
            state_dict = {k: autograd.Tensor.detach(x) for k, x in counters.items()} | {
                **state_dict
            }
        try:
            keys = super().load_state_dict(state_dict, strict)
        except ValueError as error:
            raise RuntimeError(f"Error(s) in loading state_dict: {error}") from None
        for key, old in self._state().items() if assign else ():
            if key in given:
                new, (path, _, name) = as_torch(given[key]), key.rpartition(".")
                if isinstance(old, nn.Parameter):
                    new = new if isinstance(new, Parameter) else Parameter(new, False)
                    new.requires_grad = old.requires_grad
                setattr(self.get_submodule(path), name, new)
        return keys

    def _refuse_custom_state(self: nn.Module) -> None:
        for name in _STATE_PROTOCOL:
            if hasattr(type(self), name):
                raise NotImplementedError(
                    f"{type(self).__name__} defines {name}(), which glassgrad.torch does not call"
                )


class FunctionModule(Module):
    """A module without parameters, which calls `_function` with its inputs and its settings."""

    _function: ClassVar[Callable[..., Any]]
    _settings: tuple[str, ...] = ()

    def _keep(self, **settings: object) -> None:
        self._settings = tuple(settings)
        vars(self).update(settings)

    def forward(self, *inputs: Tensor, **options: object) -> Any:
        """The function's result for `inputs`."""
        settings = {name: getattr(self, name) for name in self._settings}
        return type(self)._function(*inputs, **settings, **options)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        shown = [name for name in self._settings if name != "inplace" or vars(self)[name]]
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)


class _Registry(MutableMapping[str, T], Generic[T]):
    """A live view of a module's submodules, parameters or buffers: PyTorch's `_modules` and kin."""

    def __init__(
        self,
        owner: Module,
        entries: Callable[[], list[tuple[str, T]]],
        register: Callable[[str, T], None],
    ) -> None:
        self._owner, self._entries, self._register = owner, entries, register

    def __getitem__(self, name: str) -> T:
        return dict(self._entries())[name]

    def __setitem__(self, name: str, value: T) -> None:
        self._register(name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self._owner, name)

    def __iter__(self) -> Iterator[str]:
        return iter(dict(self._entries()))

    def __len__(self) -> int:
        return len(self._entries())

    def __repr__(self) -> str:
        return repr(dict(self._entries()))


class _NoGradInput:
    def __getitem__(self, index: int) -> NoReturn:
        raise NotImplementedError(
            "glassgrad.torch has no grad_input for the deprecated register_backward_hook: "
            "use register_full_backward_hook"
        )

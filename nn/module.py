"""Module: an object that holds parameters and computes with them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd import Tensor, extend
from nn import migrations
from nn.errors import add_module_path
from nn.hooks import Hookable
from nn.parameter import Parameter
from nn.state import IncompatibleKeys, changed_by_cast, load_state
from nn.summary import Summary, summarize

__all__ = ["Module", "Parameter"]

T = TypeVar("T")


class ListIterator(list[T]):
    """A list that also answers `next()`, because PyTorch's users expect an iterator."""

    def __next__(self) -> T:
        if not self:
            raise StopIteration
        return self.pop(0)


class Module(Hookable):
    """A function with parameters. Subclass it, set attributes and write `forward`.

    Nothing is registered: parameters and inner modules are found among the attributes, also
    inside lists, tuples and dicts.

    `super().__init__()` is allowed and not needed. A parameter that two layers share is listed, and
    so stepped, once.

    In the library's layers, a setting such as `negative_slope` or `margin` may be a tracked tensor,
    and gets its gradient. A setting that has no gradient, such as dropout's `p`, refuses one.
    `inplace=True` writes the result into the input Tensor, and saves no memory.

    >>> class Scale(Module):
    ...     def __init__(self):
    ...         self.factor = Parameter([2.0])
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> model = Scale()
    >>> model(3.0).item(), list(model.state_dict())
    (6.0, ['factor'])
    """

    # These are class attributes, so that a subclass works without calling `super().__init__()`.
    training: bool = True
    _buffer_names: tuple[str, ...] = ()
    _transient_names: tuple[str, ...] = ()  # the buffers that are not persistent
    _computed_names: tuple[str, ...] = ()  # weights that a hook computes before each call
    _folded: ClassVar[bool] = False  # whether drawings show a call as a single box
    _is_lazy: ClassVar[bool] = False  # whether its parameters still lack their shapes

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        name, forward = type(self).__name__, self._hooked if self._hooks else self.forward
        try:
            return extend.call_in_scope(name, self, self._folded, forward, *inputs, **options)
        except (ValueError, IndexError) as error:
            add_module_path(error, self)
            raise

    def __setattr__(self, name: str, value: object) -> None:
        if value is not None:
            if isinstance(vars(self).get(name), Parameter) and not isinstance(value, Parameter):
                raise TypeError(
                    f"{name!r} is a Parameter, and a {type(value).__name__} in its place would be "
                    f"neither trained nor saved. Assign to `.{name}.data`, or assign a Parameter."
                )
            if name in self._buffer_names:
                value = extend.as_tensor(value)
            if name in _RELIED_ON and not callable(value):
                extend.warn(
                    f"the attribute {name!r} hides the method Module.{name}(), which training, "
                    "saving and drawing call. Give it another name."
                )
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if name in self._buffer_names:
            self._buffer_names = tuple(x for x in self._buffer_names if x != name)
            self._transient_names = tuple(x for x in self._transient_names if x != name)

    __setstate__ = migrations.set_state

    def __getstate__(self) -> dict[str, object]:
        """What is pickled or copied. Only leaves can be, so computed weights are detached."""
        return vars(self) | {name: Tensor.detach(vars(self)[name]) for name in self._computed_names}

    @classmethod
    def _class_for(cls, kind: type[T]) -> type[T]:
        """The class of the parts that a layer makes: `glassgrad.torch` gives its own for `kind`."""
        return kind

    @classmethod
    def _default_dtype(cls) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def _new_parameter(
        self, label: str, shape: Sequence[int], dtype: DTypeLike | None
    ) -> Parameter:
        """A parameter of zeros."""
        if dtype is not None and np.dtype(dtype).kind != "f":
            raise TypeError(f"parameters must be floats, got the dtype {np.dtype(dtype)}")
        zeros = np.zeros(shape, self._default_dtype() if dtype is None else dtype)
        return self._class_for(Parameter)(zeros, label=label)

    def register_buffer(self, name: str, tensor: ArrayLike | None, persistent: bool = True) -> None:
        """Set an attribute that is state but is not trained, such as a running mean.

        It follows dtype conversions, and is in `state_dict()` if it is `persistent`.

        Args:
            name: the name of the attribute.
            tensor: what the attribute holds.
            persistent: whether it is saved with the parameters.
        """
        if isinstance(tensor, Parameter):
            raise TypeError(f"the buffer {name!r} cannot be a Parameter: assign it as an attribute")
        setattr(self, name, None if tensor is None else extend.as_tensor(tensor))
        self._buffer_names = (*self._buffer_names, name)
        if not persistent:
            self._transient_names = (*self._transient_names, name)

    def add_module(self, name: str, module: Module) -> None:
        """Set an inner module under a computed name.

        Args:
            name: the name of the attribute.
            module: what the attribute holds.
        """
        setattr(self, name, module)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Set the parameter `param` under a computed `name`."""
        if not isinstance(param, Parameter | None):
            raise TypeError(f"{name!r} must be a Parameter or None, got a {type(param).__name__}")
        setattr(self, name, param)

    # Finding things

    def get_submodule(self, target: str) -> Module:
        """The module with the dotted name `target`."""
        for prefix, module, _ in self._walk(repeats=True):
            if prefix[:-1] == target:
                return module
        raise AttributeError(f"{type(self).__name__} has no module named {target!r}")

    def _members(self) -> tuple[list[tuple[str, Parameter]], list[tuple[str, Module]]]:
        """This module's own parameters and children, in the order in which they were set."""
        parameters: list[tuple[str, Parameter]] = []
        children: list[tuple[str, Module]] = []
        _collect(vars(self).items(), "", parameters, children, ())
        return parameters, children

    def _own_buffers(self) -> list[tuple[str, Tensor]]:
        attributes = vars(self)
        names = dict.fromkeys(self._buffer_names)
        return [(name, attributes[name]) for name in names if attributes.get(name) is not None]

    def _walk(self, repeats: bool = False) -> list[tuple[str, Module, list[tuple[str, Parameter]]]]:
        """Each module with its prefix and own parameters; with `repeats`, once for each name."""
        found = []
        entered = set()

        def visit(prefix: str, module: Module) -> None:
            entered.add(id(module))
            parameters, children = module._members()
            found.append((prefix, module, parameters))
            for name, child in children:
                if id(child) not in entered:
                    visit(f"{prefix}{name}.", child)
            if repeats:
                entered.remove(id(module))

        visit("", self)
        return found

    def named_parameters(self, *, recurse: bool = True) -> ListIterator[tuple[str, Parameter]]:
        """`parameters(recurse)`, each with its dotted name."""
        if not recurse:
            return _unique(self._members()[0])
        return _unique((prefix + name, p) for prefix, _, own in self._walk() for name, p in own)

    def parameters(self, recurse: bool = True) -> ListIterator[Parameter]:
        """Every parameter once, frozen ones included; without `recurse`, not the inner modules'."""
        if not recurse:
            return ListIterator(p for _, p in _unique(self._members()[0]))
        return ListIterator({id(p): p for _, _, own in self._walk() for _, p in own}.values())

    def named_buffers(self) -> ListIterator[tuple[str, Tensor]]:
        """Every buffer with its dotted name."""
        return _unique(
            (prefix + name, buffer)
            for prefix, module, _ in self._walk()
            for name, buffer in module._own_buffers()
        )

    def buffers(self) -> ListIterator[Tensor]:
        """Every buffer."""
        return ListIterator(buffer for _, buffer in self.named_buffers())

    def named_children(self) -> ListIterator[tuple[str, Module]]:
        """The modules directly inside this one, with their names."""
        return _unique(self._members()[1])

    def children(self) -> ListIterator[Module]:
        """The modules directly inside this one."""
        return ListIterator(child for _, child in self.named_children())

    def named_modules(self) -> ListIterator[tuple[str, Module]]:
        """This module, named "", and all that are inside it, with their dotted names."""
        return ListIterator((prefix[:-1], module) for prefix, module, _ in self._walk())

    def modules(self) -> ListIterator[Module]:
        """This module and all that are inside it."""
        return ListIterator(module for _, module, _ in self._walk())

    # Changing all of them

    def apply(self, function: Callable[[Module], object]) -> Self:
        """Call `function` on every module, inner ones first, for instance to initialise them.

        Returns:
            The module itself.
        """
        waiting: list[tuple[str, Module]] = []  # the modules whose insides are not done yet
        for prefix, module, _ in self._walk():
            while waiting and not prefix.startswith(waiting[-1][0]):
                function(waiting.pop()[1])
            waiting.append((prefix, module))
        for _, module in reversed(waiting):
            function(module)
        return self

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch statistics on, here and in every inner module.

        Args:
            mode: False does what `eval()` does.

        Returns:
            The module itself.
        """
        if not isinstance(mode, bool):
            raise TypeError("train() only sets the mode, True or False. To train, use nn.fit.")
        for _, module, _ in self._walk():
            module.training = mode
        for child in Module.children(self):  # it may override train(), say to freeze its statistics
            if not _leads_to(child, self):
                child.train(mode)
        return self

    def eval(self) -> Self:
        """Switch dropout off, and normalise with the running statistics.

        Returns:
            The module itself.
        """
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the gradient of every parameter to None, or those that there are to zeros.

        Args:
            set_to_none: whether each `.grad` becomes None, or else zeros.
        """
        for _, _, own in self._walk():
            for _, p in own:
                p.grad = None if set_to_none or p.grad is None else np.zeros(p.shape, p.dtype)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Track every parameter, or with False freeze it: optimisers then pass it over.

        Args:
            requires_grad: whether gradients are computed, so that training changes the value.

        Returns:
            The module itself.
        """
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def freeze(self) -> Self:
        """Keep the parameters out of training. Running statistics follow `eval()`, not this.

        Returns:
            The module itself.
        """
        return self.requires_grad_(False)

    def unfreeze(self) -> Self:
        """Undo `freeze()`.

        Returns:
            The module itself.
        """
        return self.requires_grad_(True)

    def to(
        self,
        dtype: DTypeLike | Tensor | None = None,
        *more: DTypeLike,
        device: str | None = None,
        non_blocking: bool = False,
    ) -> Self:
        """Convert parameters and buffers in place, so optimisers keep hold of them.

        It takes a float `dtype`, a `device`, or both in any order. `non_blocking` has no effect.

        Args:
            dtype: a type of float, or a device. None changes nothing.
            *more: the other of the two.
            device: "cpu", which is the only one.
            non_blocking: taken for PyTorch's sake. It changes nothing.

        Returns:
            The module itself.
        """
        dtype, device = extend.destination((dtype, *more), None, device)
        if dtype is not None and np.dtype(dtype).kind != "f":
            raise TypeError(f"parameters must be floats, got the dtype {np.dtype(dtype)}")
        if dtype is not None:
            self._refuse_overflow(dtype)
        if dtype is not None or device is not None:
            for tensor in (*Module.parameters(self), *Module.buffers(self)):
                extend.convert(tensor, dtype if tensor.dtype.kind == "f" else None, device)
        return self

    def _refuse_overflow(self, dtype: DTypeLike) -> None:
        for name, tensor in (*Module.named_parameters(self), *Module.named_buffers(self)):
            if tensor.dtype.kind == "f" and tensor.dtype.itemsize > np.dtype(dtype).itemsize:
                lost = changed_by_cast(Tensor.numpy(tensor), np.dtype(dtype))
                if lost.size:
                    raise ValueError(
                        f"{name!r} holds {lost[0]}, which {np.dtype(dtype)} cannot hold"
                    )

    def cpu(self) -> Self:
        """`to("cpu")`."""
        return self.to("cpu")

    def cuda(self) -> Self:
        """Raises, since the only device is the CPU."""
        return self.to("cuda")

    def half(self) -> Self:
        """`to(np.float16)`."""
        return self.to(np.float16)

    def float(self) -> Self:
        """`to(np.float32)`."""
        return self.to(np.float32)

    def double(self) -> Self:
        """`to(np.float64)`."""
        return self.to(np.float64)

    # State

    def _state(self) -> dict[str, Tensor]:
        state: dict[str, Tensor] = {}
        for prefix, module, parameters in self._walk(repeats=True):
            for name, tensor in (*parameters, *module._own_buffers()):
                if name in module._transient_names:
                    continue
                if state.setdefault(prefix + name, tensor) is not tensor:
                    raise ValueError(f"two tensors are both named {prefix + name!r}: rename one")
        return state

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters and buffers by name, as a read-only snapshot that training leaves alone.

        >>> import nn
        >>> list(nn.Linear(2, 1).state_dict())
        ['weight', 'bias']
        """
        return {name: Tensor.detach(tensor) for name, tensor in self._state().items()}

    def load_state_dict(
        self, state_dict: Mapping[str, ArrayLike], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy tensors or arrays into the parameters and buffers, which keep their dtypes.

        If anything does not fit, nothing is changed. Without `strict`, names that only one side
        has are skipped and returned.

        Values are rounded to the module's precision. A number that the dtype cannot hold is
        refused, and so are two different values for a tied parameter.

        Args:
            state_dict: tensors or arrays by name, as `state_dict()` gives them.
            strict: whether the names must be exactly the module's.
        """
        return load_state(self, state_dict, strict)

    def _sized_for(self, state: Mapping[str, NDArray[Any]], prefix: str) -> Module | None:
        """For a lazy layer, the plain one that fits the entries of `state` under `prefix`."""
        return None

    def _materialize(self, layer: Module) -> None:
        """For a lazy layer, turn into the plain `layer`."""

    # Printing

    def summary(self, *inputs: object, depth: int | None = None) -> Summary:
        """A table of the layers with their parameter counts and, for an input, their shapes.

        Args:
            *inputs: an example of what the module is called with.
            depth: how many levels of inner modules to list.
        """
        return summarize(self, inputs, depth)

    def extra_repr(self) -> str:
        """The settings that `repr` and drawings show between the brackets."""
        return ""

    def __repr__(self) -> str:
        name, settings, parts = type(self).__name__, self.extra_repr(), self._parts()
        if not parts:
            return f"{name}({settings})"
        lines = [settings] if settings else []
        for key, part in parts:
            loops = isinstance(part, Module) and _leads_to(part, self)
            text = f"{type(part).__name__}(...)" if loops else describe(part)
            lines.append(f"({key}): {text}")
        body = "\n".join(lines).replace("\n", "\n  ")
        return f"{name}(\n  {body}\n)"

    def _parts(self) -> list[tuple[str, Any]]:
        """What `repr` lists, one to a line."""
        return list(self._members()[1])


def describe(part: object) -> str:
    """A module's repr, or a function's name."""
    return repr(part) if isinstance(part, Module) else getattr(part, "__name__", repr(part))


_RELIED_ON = frozenset(
    {"train", "eval", "state_dict"}
    | {f"{x}{y}" for x in ("", "named_") for y in ("parameters", "buffers", "children", "modules")}
)
_PLAIN = frozenset({int, float, bool, str, type(None)})


def _collect(
    items: Iterable[tuple[object, object]],
    prefix: str,
    parameters: list[tuple[str, Parameter]],
    children: list[tuple[str, Module]],
    inside: tuple[int, ...],
) -> None:
    """Sort the values of `items` into the two lists, and look into containers not yet `inside`."""
    for key, value in items:
        if type(value) in _PLAIN:
            continue
        if isinstance(value, Parameter):
            parameters.append((f"{prefix}{key}", value))
        elif isinstance(value, Module):
            children.append((f"{prefix}{key}", value))
        elif isinstance(value, (list, tuple, dict)) and id(value) not in inside:
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            _collect(inner, f"{prefix}{key}.", parameters, children, (*inside, id(value)))
        elif isinstance(value, (set, frozenset)) and any(
            isinstance(member, Parameter | Module) for member in value
        ):
            raise TypeError(f"the members of the set {key!r} have no stable names: use a list")


def _unique(pairs: Iterable[tuple[str, T]]) -> ListIterator[tuple[str, T]]:
    """Each object under the first of its names."""
    first: dict[int, tuple[str, T]] = {}
    for name, member in pairs:
        first.setdefault(id(member), (name, member))
    return ListIterator(first.values())


def _leads_to(module: Module, target: Module) -> bool:
    """Whether `target` is inside `module`, as when a layer keeps a reference to its owner."""
    return any(inner is target for _, inner, _ in module._walk())

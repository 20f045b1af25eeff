"""Modules that hold other modules."""

# mypy: no-warn-return-any

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, overload

from numpy.typing import ArrayLike

from autograd import Tensor, extend
from nn.functional.common import cast_like
from nn.module import Module, Parameter

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Residual", "Sequential"]

Layer = Callable[..., Any]


def _checked(layer: object) -> Layer:
    if isinstance(layer, type):
        raise TypeError(f"expected a layer, got the class {layer.__name__}: add the brackets")
    if not callable(layer):
        hint = ": unpack it with *" if isinstance(layer, list | tuple) else ""
        raise TypeError(f"expected a module or a function, got a {type(layer).__name__}{hint}")
    checked: Layer = layer
    return checked


class _Container(Module):
    """Its layers are attributes, so they are found and named like any others."""

    _names: tuple[str, ...] = ()  # tells a function that is a layer from any other attribute

    def _parts(self) -> list[tuple[str, Layer]]:
        return [
            (name, layer)
            for name, layer in vars(self).items()
            if isinstance(layer, Module) or name in self._names
        ]

    def _set(self, name: str, layer: Layer) -> None:
        if hasattr(type(self), name):
            raise ValueError(f"a layer cannot be named {name!r}, which {type(self).__name__} uses")
        setattr(self, name, _checked(layer))
        self._names = (*self._names, name)

    def __len__(self) -> int:
        return len(self._parts())


class ModuleList(_Container):
    """A list of modules. A plain list works as well; this one has the methods of a Module.

    Args:
        modules: the modules, in order.
    """

    def __init__(self, modules: Iterable[Layer] = ()) -> None:
        self.extend(modules)

    def append(self, module: Layer) -> Self:
        """Add a layer at the end.

        Args:
            module: a module or a function.
        """
        return self.extend([module])

    def extend(self, modules: Iterable[Layer]) -> Self:
        """Add layers at the end.

        Args:
            modules: the modules, in order.
        """
        number = len(self)
        for module in list(modules):
            while str(number) in vars(self):  # a slice keeps the numbers that its layers had
                number += 1
            self._set(str(number), module)
        return self

    def __iter__(self) -> Iterator[Layer]:
        return (layer for _, layer in self._parts())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._class_for(ModuleList)(list(self)[index])
        return list(self)[index]

    def __setitem__(self, index: int, layer: Layer) -> None:
        self._set(self._parts()[index][0], layer)


class Sequential(ModuleList):
    """Layers that run one after the other: modules or functions, or one dict that names them.

    A slice is a Sequential that shares the layers.

    Args:
        *layers: modules or functions, in order; or one dict that names them.

    >>> import nn
    >>> Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))[:2]
    Sequential(
      (0): Linear(in_features=2, out_features=8, bias=True)
      (1): Tanh()
    )
    """

    def __init__(self, *layers: Layer | Mapping[str, Layer]) -> None:
        named = layers[0] if len(layers) == 1 and isinstance(layers[0], Mapping) else None
        for name, layer in enumerate(layers) if named is None else named.items():
            self._set(str(name), _checked(layer))

    def forward(self, x: Any) -> Any:
        """Pass `x` through the layers in turn."""
        for _, layer in self._parts():
            x = layer(x)
        return x

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = self._class_for(Sequential)(dict(self._parts()[index]))
        part.training = self.training
        return part


class ModuleDict(_Container):
    """Modules by name. A plain dict works as well; this one has the methods of a Module.

    Args:
        modules: a dict of modules, or pairs of a name and a module.
    """

    def __init__(self, modules: Mapping[str, Layer] | Iterable[tuple[str, Layer]] = ()) -> None:
        for name, module in dict(modules).items():
            self[name] = module

    def __getitem__(self, name: str) -> Layer:
        return dict(self._parts())[name]

    def __setitem__(self, name: str, module: Layer) -> None:
        self._set(name, module)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def update(self, modules: Mapping[str, Layer]) -> None:
        """Set each of `modules` under its name."""
        for name, module in dict(modules).items():
            self[name] = module

    def keys(self) -> list[str]:
        """The names."""
        return [name for name, _ in self._parts()]

    def values(self) -> list[Layer]:
        """The modules."""
        return [module for _, module in self._parts()]

    def items(self) -> list[tuple[str, Layer]]:
        """The names with their modules."""
        return self._parts()


class _Parameters(Module):
    """Its parameters are attributes, so they are found and named like any others."""

    def _set(self, name: str, value: ArrayLike) -> None:
        if hasattr(type(self), name):
            raise ValueError(
                f"a parameter cannot be named {name!r}, which {type(self).__name__} uses"
            )
        setattr(
            self, name, value if isinstance(value, Parameter) else self._class_for(Parameter)(value)
        )

    def _held(self) -> dict[str, Parameter]:
        return {name: x for name, x in vars(self).items() if isinstance(x, Parameter)}

    def __len__(self) -> int:
        return len(self._held())

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return ", ".join(f"{name}: {x.shape}" for name, x in self._held().items())


class ParameterList(_Parameters):
    """A list of parameters, made of `values`. A plain list of Parameters works as well."""

    def __init__(self, values: Iterable[ArrayLike] | None = None) -> None:
        self.extend(() if values is None else values)

    def append(self, value: ArrayLike) -> Self:
        """Add `value` at the end."""
        return self.extend([value])

    def extend(self, values: Iterable[ArrayLike]) -> Self:
        """Add `values` at the end."""
        for number, value in enumerate(list(values), len(self)):
            self._set(str(number), value)
        return self

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._held().values())

    @overload
    def __getitem__(self, index: int) -> Parameter: ...
    @overload
    def __getitem__(self, index: slice) -> "ParameterList": ...
    def __getitem__(self, index: int | slice) -> "Parameter | ParameterList":
        if isinstance(index, slice):
            return self._class_for(ParameterList)(list(self)[index])
        return list(self)[index]

    def __setitem__(self, index: int, value: ArrayLike) -> None:
        self._set(str(range(len(self))[index]), value)


class ParameterDict(_Parameters):
    """Parameters by name, made of `parameters`. A plain dict of Parameters works as well."""

    def __init__(
        self, parameters: Mapping[str, ArrayLike] | Iterable[tuple[str, ArrayLike]] = ()
    ) -> None:
        for name, value in dict(parameters).items():
            self[name] = value

    def __getitem__(self, name: str) -> Parameter:
        return self._held()[name]

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self._set(name, value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._held())

    def keys(self) -> list[str]:
        """The names."""
        return list(self)

    def values(self) -> list[Parameter]:
        """The parameters."""
        return list(self._held().values())

    def items(self) -> list[tuple[str, Parameter]]:
        """The names with their parameters."""
        return list(self._held().items())


class Residual(Module):
    """x + body(x): the gradient reaches x along the skip, however little the body passes on.

    Several layers are run in sequence. Where the body changes the shape, `shortcut` takes x to
    the new one.

    Args:
        *body: the layers that the skip goes round.
        shortcut: a layer for the skip to go through. With None, x is added as it is.

    >>> import nn
    >>> block = Residual(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4))
    >>> block([[1.0, 2.0, 3.0, 4.0]]).shape
    (1, 4)
    """

    def __init__(self, *body: Layer, shortcut: Layer | None = None) -> None:
        if not body:
            raise TypeError("Residual needs at least one layer")
        self.body = _checked(body[0]) if len(body) == 1 else Sequential(*body)
        self.shortcut = None if shortcut is None else _checked(shortcut)

    def forward(self, x: ArrayLike) -> Tensor:
        """The body's output, added to that of the shortcut."""
        x = extend.as_tensor(x)
        change = self.body(x)
        skip = x if self.shortcut is None else self.shortcut(x)
        if change.shape != skip.shape:
            raise ValueError(
                f"Residual cannot add its body's output of shape {change.shape} to the skip of "
                f"shape {skip.shape}. Give it a `shortcut` that leads to the body's shape."
            )
        return cast_like(skip, change) + change

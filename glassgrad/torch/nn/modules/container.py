"""Modules that hold other modules or parameters."""

# mypy: disable-error-code="misc, override"

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Self

import nn
from glassgrad.torch._tensor import Tensor
from glassgrad.torch.nn.modules.module import Module
from nn.layers.containers import Layer

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Editable(nn.ModuleList, Module):
    """The operations of a list. Each numbers the layers anew."""

    def _edited(self, layers: list[Layer]) -> Self:
        for name, _ in self._parts():
            delattr(self, name)
        self._names = ()
        return self.extend(layers)

    def insert(self, index: int, module: Module) -> Self:
        """Put `module` before the position `index`."""
        layers = list(self)
        layers.insert(index, module)
        return self._edited(layers)

    def pop(self, key: int | slice) -> Module:
        """Remove the module at `key`, and return it."""
        module: Module = self[key]
        del self[key]
        return module

    def __delitem__(self, key: int | slice) -> None:
        layers = list(self)
        del layers[key]
        self._edited(layers)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)


class Sequential(nn.Sequential, _Editable):
    """`nn.Sequential`."""

    def __add__(self, other: Iterable[Module]) -> "Sequential":
        return Sequential(*self, *other)

    def __mul__(self, times: int) -> "Sequential":
        return Sequential(*list(self) * times)


class ModuleList(_Editable):
    """A list of modules, which registers them. An entry may also be None."""

    def __init__(self, modules: Iterable[Module | None] | None = None) -> None:
        super().__init__(() if modules is None else modules)  # type: ignore[arg-type]

    def _set(self, name: str, layer: Module | None) -> None:
        super()._set(name, Module() if layer is None else layer)
        setattr(self, name, layer)

    def __add__(self, other: Iterable[Module]) -> "ModuleList":
        return ModuleList([*self, *other])

    def __repr__(self) -> str:
        lines, start = [], 0
        for text, run in groupby(map(repr, self)):
            n = len(list(run))
            lines.append(
                f"({start}): {text}" if n == 1 else f"({start}-{start + n - 1}): {n} x {text}"
            )
            start += n
        body = "".join(f"\n{line}" for line in lines).replace("\n", "\n  ")
        return f"{type(self).__name__}({body}\n)" if lines else f"{type(self).__name__}()"


class ModuleDict(nn.ModuleDict, Module):
    """A dict of modules, which registers them."""

    def __init__(self, modules: Mapping[str, Module] | None = None) -> None:
        super().__init__(() if modules is None else modules)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def pop(self, key: str) -> Layer:
        """Remove the module `key`, and return it."""
        module = self[key]
        delattr(self, key)
        return module


class ParameterList(nn.ParameterList, Module):
    """A list of parameters, which registers them."""

    def __iadd__(self, values: Iterable[Tensor]) -> Self:
        return self.extend(values)


class ParameterDict(nn.ParameterDict, Module):
    """A dict of parameters, which registers them."""

    def __init__(self, parameters: Mapping[str, Tensor] | None = None) -> None:
        self.update(() if parameters is None else parameters)

    def update(self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]]) -> None:
        """Set each of `parameters`. Those of a plain dict are sorted by name, as in PyTorch."""
        entries, is_ordered = dict(parameters), isinstance(parameters, OrderedDict | ParameterDict)
        for name in (
            sorted(entries) if isinstance(parameters, Mapping) and not is_ordered else entries
        ):
            self[name] = entries[name]

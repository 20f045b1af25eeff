"""A package's public names. Each is listed once, in the `__all__` of the module that defines it."""

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def public_names(package: dict[str, Any], modules: Sequence[str] = ()) -> list[str]:
    """All that a package's `globals()` have imported, of its modules only those in `modules`."""
    names = [k for k, x in package.items() if k[0] != "_" and not isinstance(x, ModuleType)]
    return sorted([*names, *modules])


def lazy_names(
    package: dict[str, Any], parts: Sequence[str], modules: Sequence[str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package whose `parts` and `modules` load on first use."""

    def load(part: str) -> ModuleType:
        return importlib.import_module(f"{package['__name__']}.{part}")

    def everything() -> list[str]:
        late = [name for part in parts for name in load(part).__all__]
        return sorted({*public_names(package, modules), *late})

    def attribute(name: str) -> Any:
        if name == "__all__":
            return everything()
        if name in modules or name in parts:
            return load(name)
        for part in map(load, parts if name[:1] != "_" else ()):
            if name in getattr(part, "__all__", ()):  # one that is still loading has none yet
                return package.setdefault(name, getattr(part, name))
        raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")

    return attribute, everything

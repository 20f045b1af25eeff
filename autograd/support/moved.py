"""Old names of modules. A pickle finds a class by the module that it was in when it was saved."""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any


class _Moved(ModuleType):
    _successor: str

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # tools ask every loaded module for its `__file__` and the like
            raise AttributeError(name)
        return getattr(importlib.import_module(self._successor), name)


def forward_old_modules(table: Mapping[str, str]) -> None:
    """Let each old name lead to its successor, which is imported only if the old one is used."""
    for old, new in table.items():
        sys.modules[old] = module = _Moved(old)
        module._successor = new

"""What can be told about a function from its code: whose it is, and which names it uses."""

from __future__ import annotations

import dis
import sys
import sysconfig
from functools import cache, lru_cache
from itertools import pairwise
from types import CodeType, ModuleType
from typing import Any, NamedTuple

_SUBSCRIPTS = ("BINARY_SUBSCR", "BINARY_OP")
_BLIND = ("append", "shape", "ndim", "size", "dtype")  # these tell nothing of the entries


class Vocabulary(NamedTuple):
    """The names in some code, and in the functions that are defined inside it."""

    globals: frozenset[str]
    words: frozenset[str]  # every word by which it could reach an attribute
    read: frozenset[str]  # the names and keys whose contents it may look at
    imports: frozenset[str]


@lru_cache(maxsize=4096)
def vocabulary(code: CodeType) -> Vocabulary:
    """The names that `code` uses."""
    steps = [i for i in dis.get_instructions(code) if i.opname not in _SUBSCRIPTS]
    used = {i.argval for i in steps if i.opname.endswith("_GLOBAL")}
    imports = {i.argval for i in steps if i.opname == "IMPORT_NAME"}
    texts = [x for c in code.co_consts for x in (c if isinstance(c, tuple | frozenset) else [c])]
    words = {*code.co_names, *(x for x in texts if isinstance(x, str) and len(x) < 80)}
    used |= words if "globals" in used else set()
    loads = [i.argval for i, j in pairwise(steps) if "LOAD" in i.opname and j.argval not in _BLIND]
    read = {x for x in loads if isinstance(x, str)}
    inner = [vocabulary(x) for x in code.co_consts if isinstance(x, CodeType)]
    parts = zip((used, words, read, imports), *inner, strict=True)
    return Vocabulary(*(frozenset().union(*part) for part in parts))


@cache
def is_installed(package: str) -> bool:
    """Whether a package came with Python or through pip, and so is not the user's own."""
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    folders = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    return package in sys.stdlib_module_names or file.startswith(folders)


def package_of(x: Any) -> str:
    """The top-level package of a module, a class or a function."""
    name = x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", None)
    return str(name).partition(".")[0]

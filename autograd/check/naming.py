"""What a report calls things: the user's lines, arguments and parameters."""

import inspect
import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

from autograd.check.report import listing
from autograd.core.node import Node
from autograd.support import trees
from autograd.support.site import Site, is_library, package_of

LIBRARIES = {"torch", "jax", "jaxlib", "flax", "equinox", "numpy", "scipy", "contextlib"}


def is_users(frame: FrameType) -> bool:
    """Whether a frame is in none of the libraries whose gradients can be checked."""
    return not is_library(frame) and package_of(frame) not in LIBRARIES


def caller(start: FrameType | None = None) -> Site:
    """The user's innermost line on the call stack, or on the part of it from `start` outwards."""
    frame = start or sys._getframe(1)
    while frame.f_back and not is_users(frame):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)


def place(site: Site | None) -> str:
    """`file:line: code`, with the file relative to the working folder if it is inside it."""
    return "" if site is None else str(site).removeprefix(os.getcwd() + os.sep)


def definition(function: Any) -> str:
    """The line on which a function is defined, below its decorators."""
    function = inspect.unwrap(function)
    function = getattr(function, "func", function)  # a functools.partial
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return ""
    site = Site(code.co_filename, code.co_firstlineno)
    while site.code.startswith("@"):
        site = site._replace(line=site.line + 1)
    return place(site)


def raised_at(error: BaseException) -> str:
    """The user's line that raised an error."""
    steps = list(traceback.walk_tb(error.__traceback__))
    frame, line = [steps[-1], *(step for step in steps if is_users(step[0]))][-1]
    return place(Site(frame.f_code.co_filename, line))


def parameter_names(f: Any, count: int) -> list[str]:
    """What `f` calls its first arguments, or "" where it does not say."""
    names = [""] * count
    with suppress(TypeError, ValueError):  # some built-in functions have no signature
        for i, p in zip(range(count), inspect.signature(f).parameters.values(), strict=False):
            if p.kind not in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
                break
            names[i] = p.name
    return names


def argument_names(f: Any, count: int) -> list[str]:
    """What a report calls the arguments of a function or a module."""
    names = parameter_names(getattr(f, "forward", f), count)
    return [name or f"inputs[{i}]" for i, name in enumerate(names)]


def named_leaves(name: str, tree: object, records: bool = False) -> Iterator[tuple[str, Any]]:
    """The leaves of a tree in the order of `trees.leaves`, each named as Python would."""
    if trees.is_container(tree, records):
        for key, branch in trees.branches(tree):
            step = f"[{key!r}]" if trees.is_container(tree) else f".{key}"
            yield from named_leaves(name + step, branch, records)
    elif tree is not None:
        yield name, tree


def outer_variables(f: Callable[..., Any]) -> dict[str, Any]:
    """The globals and the closure's variables that a function's code names."""
    found: dict[str, Any] = {}
    for function in (getattr(f, "__wrapped__", f), f):
        with suppress(TypeError, ValueError):  # only Python functions have a closure
            closure = inspect.getclosurevars(function)
            found |= {**closure.globals, **closure.nonlocals}
    return found


def is_module(x: object) -> bool:
    """Whether `x` is a module of `nn`'s, or of PyTorch's."""
    return callable(getattr(type(x), "named_parameters", None))


def known_names(f: Callable[..., Any], modules: Sequence[Any]) -> dict[int, str]:
    """What a function's code, and the modules that it calls, call each object, by its `id`."""
    scope, names = outer_variables(f), dict[int, str]()
    prefixed = [(f"{name}.", x) for name, x in scope.items() if is_module(x)]
    for prefix, module in [*prefixed, *(("", module) for module in modules)]:
        for key, parameter in module.named_parameters():
            names.setdefault(id(parameter), prefix + key)
    for name, x in scope.items():
        branches = zip(
            range(1000), trees.branches(x) if trees.is_container(x) else (), strict=False
        )
        for key, part in [(name, x), *((f"{name}[{k!r}]", part) for _, (k, part) in branches)]:
            names.setdefault(id(part), (isinstance(part, Node) and part.label) or key)
    return names


def named_parameters(params: Any, kind: type, name: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays of one `kind` in `params=`, by name. A module's frozen parameters are left out."""
    if is_module(params):
        for key, x in params.named_parameters():
            if x.requires_grad:
                yield f"{name}.{key}" if name else key, x
    elif isinstance(params, kind):
        yield name, params
    elif isinstance(params, dict):
        for key, part in params.items():
            yield from named_parameters(part, kind, f"{name}.{key}" if name else str(key))
    elif trees.is_container(params) or isinstance(params, Iterator):
        for part in params:
            paired = isinstance(part, tuple) and len(part) == 2 and isinstance(part[0], str)
            key, part = part if paired else (name, part)
            yield from named_parameters(part, kind, key)
    else:
        raise TypeError(
            "params must be a module, or a list or dict of Values and Tensors, but it holds a "
            f"{type(params).__name__}. Pass plain numbers and arrays as inputs, or give the "
            "arrays' gradients by expected= or backward=."
        )


class FixedNames:
    """The names in `fixed=`. A name covers its parts too: "p" covers `p['w']` and `p.bias`."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = names
        self._unmatched = list(names)
        self._others: dict[str, None] = {}

    def covers(self, name: str) -> bool:
        """Whether the input or parameter of this name is to be held fixed."""
        matching = [n for n in self.names if name == n or name.startswith((f"{n}[", f"{n}."))]
        self._unmatched = [n for n in self._unmatched if n not in matching]
        self._others[name] = None
        return bool(matching)

    def require_all_matched(self) -> None:
        """Raise if a name covered nothing that `covers` was asked about."""
        if self._unmatched:
            raise ValueError(
                f"fixed= names {self._unmatched[0]!r}, but the inputs and parameters are "
                f"{listing(list(self._others))}"
            )


def distinct(names: Sequence[str]) -> list[str]:
    """Names, with a number after each repetition."""
    uses: Counter[str] = Counter()
    numbered = []
    for name in names:
        uses[name] += 1
        numbered.append(f"{name} ({uses[name]})" if uses[name] > 1 else name)
    return numbered

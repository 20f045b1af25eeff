"""What nodes and scopes are called. A module is anything with `named_parameters`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from autograd.core.node import Node, raw
from autograd.modes import Scope
from autograd.ops.operands import quiet
from autograd.support import trees
from autograd.viz.data import Array
from autograd.viz.text import counted, printable

UserNames = Mapping[Any, object]  # names to nodes, arrays and modules; or nodes to names
_LONGEST_SETTINGS = 36
_OBVIOUS = re.compile(r"\b(in|out)_features=|, bias=True")


class Names:
    """Names from labels first, then from the modules that ran, then from the user's mapping.

    Everything is looked up by identity: `==` on nodes and arrays compares their numbers.
    """

    def __init__(
        self, scopes: Sequence[Scope], given: UserNames | None, foreign: Mapping[int, Node]
    ) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(
                f"names must map names to nodes, as locals() does; got a {type(given).__name__}"
            )
        self.given: dict[int, str] = {}
        self._paths: dict[int, str] = {}  # of modules, parameters and buffers
        self._prefixes: dict[int, str] = {}  # the variable with which a module's path starts
        self._held: dict[int, dict[int, str]] = {}
        self._labels = Counter[str]()
        self._counts: dict[int, int] = {}
        self._arrays: dict[tuple[int, ...], list[tuple[str, Any]]] = {}
        # The user's variables hold PyTorch's or micrograd's objects, and the graph their adapters.
        owners = [x.owner for x in scopes if hasattr(type(x.owner), "captured_module")]
        adapters = {**foreign, **{id(owner.captured_module): owner for owner in owners}}
        variables = [(name, adapters.get(id(x), x)) for name, x in _variables(given or {}, foreign)]
        for name, thing in variables:
            self.given.setdefault(id(thing), printable(name))
            is_data = isinstance(thing, Node) and not thing.requires_grad
            if (is_data or isinstance(thing, np.ndarray)) and thing.ndim and "[" not in name:
                self._arrays.setdefault(thing.shape, []).append((printable(name), raw(thing)))
        for scope in scopes:  # outer ones come first, so paths start at the outermost module
            if scope.owner is not None and id(scope.owner) not in self._paths:
                self._walk(scope.owner, self.given.get(id(scope.owner), ""))
        for name, thing in variables:
            if hasattr(type(thing), "named_parameters") and id(thing) not in self._paths:
                self._walk(thing, printable(name))

    def _walk(self, top: Any, prefix: str) -> None:
        self._paths[id(top)] = prefix
        self._labels.update(x.label for _, x in _listed(top, "named_parameters"))
        for key, name in self.held_by(top).items():
            self._paths.setdefault(key, _joined(prefix, name))
        modules = [top]
        for module in modules:  # the list grows as it is read
            for name, child in _listed(module, "named_children"):
                if id(child) not in self._paths:
                    self._paths[id(child)] = _joined(self._paths[id(module)], printable(name))
                    modules.append(child)
        self._prefixes.update(dict.fromkeys(map(id, modules), prefix))

    def held_by(self, module: Any) -> dict[int, str]:
        """The name within `module` of each of its parameters and buffers, by `id`."""
        if id(module) not in self._held:
            parameters = _listed(module, "named_parameters")
            state = [*parameters, *_listed(module, "named_buffers")]
            self._held[id(module)] = {id(x): printable(name) for name, x in state}
            self._counts[id(module)] = sum({id(x): x.size for _, x in parameters}.values())
        return self._held[id(module)]

    def is_state(self, node: Node) -> bool:
        """Whether `node` is a parameter or a buffer of some module."""
        return id(node) in self._paths

    def of(self, node: Node, within: Scope | None = None) -> str:
        """The name of a node, or "". A parameter's is short within its module's scope."""
        key, label = id(node), printable(node.label) if node.label else ""
        path = self._paths.get(key)
        if path is not None:
            # Every layer calls its weight "weight", which is enough only inside that layer.
            inner = self.held_by(within and within.owner).get(key)
            if inner and (not label or inner.count(".") > 1 or inner.endswith(f".{label}")):
                return inner
            if not inner and (not label or self._labels[label] > 1 or path.endswith(f".{label}")):
                return path
        if label.strip():
            return label
        if key in self.given or node.requires_grad:
            return self.given.get(key, "")
        if node.scope is not None and id(raw(node)) not in self.given:
            self.given[key] = self._original_of(np.asarray(raw(node)))
        return self.given.get(key) or self.given.get(id(raw(node)), "")

    @quiet
    def _original_of(self, data: Array) -> str:
        """The name of the array from which a layer made this copy, perhaps in another dtype."""
        for name, array in self._arrays.get(np.shape(data), ()):
            if array.dtype.kind in "fiub" and data.dtype.kind != "b":
                copied = array.astype(data.dtype) if data.dtype.kind == "f" else array
                if data.any() and np.array_equal(copied, data, equal_nan=True):
                    return name
        return ""

    def path(self, scope: Scope) -> str:
        """Where the module of a scope sits in the model, as in "layer1.0.conv1"."""
        return self._paths.get(id(scope.owner), "")

    def as_index(self, scope: Scope) -> str:
        """As in "model[3]", for a layer of a Sequential that is the whole model; else ""."""
        prefix = self._prefixes.get(id(scope.owner), "")
        index = self.path(scope).removeprefix(prefix).removeprefix(".")
        return f"{prefix or 'model'}[{index}]" if index.isdigit() else ""

    def paths(self, scope: Scope) -> set[str]:
        """The path with and without the name of the model's variable."""
        path, prefix = self.path(scope), self._prefixes.get(id(scope.owner), "")
        return {path, path.removeprefix(prefix).removeprefix(".")} - {""}

    def kind(self, scope: Scope) -> str:
        """As in "Linear(2, 3)"."""
        settings = printable(_OBVIOUS.sub("", getattr(scope.owner, "extra_repr", str)()))
        if len(settings) > _LONGEST_SETTINGS:
            cuts = [m.start() for m in re.finditer(r", \w+=", settings)]
            cut = max((i for i in cuts if i <= _LONGEST_SETTINGS), default=0)
            settings = f"{settings[:cut]}, …" if cut else f"{settings[:_LONGEST_SETTINGS]}…"
        return printable(scope.name) + (f"({settings})" if settings else "")

    def heading(self, scope: Scope) -> str:
        """As in "hidden: Linear(2, 3)"."""
        return ": ".join(filter(None, [self.path(scope), self.kind(scope)]))

    def size(self, scope: Scope) -> str:
        """As in "9 parameters"; "" for a scope without any."""
        self.held_by(scope.owner)
        count = self._counts[id(scope.owner)]
        return counted(count, "parameter") if count else ""


def module_call(scope: Scope | None) -> Scope | None:
    """The innermost call of a module that is `scope` or lies around it."""
    while scope is not None and scope.owner is None:
        scope = scope.parent
    return scope


def _listed(module: Any, method: str) -> list[tuple[str, Any]]:
    """What a module lists. A PyTorch module among the user's variables lists no nodes."""
    found: list[tuple[str, object]] = getattr(module, method, list)()
    return [(name, x) for name, x in found if isinstance(x, Node) or method == "named_children"]


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _variables(given: UserNames, foreign: Mapping[int, Node]) -> Iterator[tuple[str, Any]]:
    """The named things, then the entries of lists and dicts among them, two levels down."""
    yield from (
        (str(name), x) for x, name in given.items() if isinstance(x, Node) or id(x) in foreign
    )
    # IPython keeps every result under `_3` and in `Out`, and those are no names for a picture.
    level = [
        (name, thing)
        for name, thing in given.items()
        if isinstance(name, str) and not name.startswith("_") and name != "Out"
    ]
    for _ in range(3):
        yield from level
        level = [
            (f"{name}[{key}]", entry)
            for name, thing in level
            if trees.is_container(thing)
            for key, entry in trees.branches(thing)
            if isinstance(entry, Node | np.ndarray)
            or id(entry) in foreign
            or trees.is_container(entry)
        ]

"""Finding the Python state that a step could depend on, so that guards can watch it.

The search starts at the step and follows its globals, its closure and the functions that those
name. Of an object it follows the attributes that any of this code names; of a module, all.
"""

from __future__ import annotations

import inspect
import io
import keyword
import operator
import random
import re
import sys
from collections import ChainMap, OrderedDict, UserDict, UserList, deque
from collections.abc import Collection, Mapping
from functools import partial
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.core.tensor import Tensor
from autograd.jit.guards import Guard, Names, is_plain
from autograd.jit.program import frozen
from autograd.jit.reading import is_installed, package_of, vocabulary
from autograd.ops.op import Op

MOST_GUARDS = 20_000
SMALL_ARRAY = 1 << 16  # bytes; the entries of an array up to this size are always watched
# The methods that run without being named: of any object, and of a class that the step can call.
_PROTOCOLS = "call getattr getitem setitem iter len contains enter exit bool float array neg abs"
_OPERATORS = "add sub mul matmul truediv floordiv mod pow and or xor rshift lshift"
_IMPLICIT = {f"__{name}__" for name in _PROTOCOLS.split()} | {
    f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")
}
_CONSTRUCTORS = {"__new__", "__init__", "__post_init__"}
_DICT_VIEWS: Any = type({}.keys()), type({}.values()), type({}.items())
_BY_ANY_NAME = {"getattr", "vars", "__dict__", "asdict", "astuple"}
_NAMESPACES = "types", "argparse"  # the homes of SimpleNamespace and Namespace
_MISSING = object()


class Watch:
    """Guards on all that can be reached from `roots`, as it is now."""

    def __init__(
        self,
        names: Names,
        roots: Mapping[str, Any],
        settings: Collection[tuple[int, str]] = (),
        ignored: Collection[int] = (),
        largest_array: int = SMALL_ARRAY,
    ) -> None:
        self.names = names
        self.guards: list[Guard] = []
        self.tensors: dict[int, tuple[str, Tensor]] = {}
        self.refusal: str | None = None
        self._arrays: list[tuple[str, Any]] = []
        self._own_packages = {package_of(x) for x in roots.values()} - {"numpy", "functools"}
        self._words, self._users_words = set(_IMPLICIT), set[str]()
        self._users_reads: set[str] = set()
        self._objects: list[tuple[str, Any, set[str]]] = []
        self._lists: list[tuple[str, Any, list[Any], set[Guard]]] = []
        self._streams: list[tuple[str, Any]] = [("random", random.getstate)]
        self._iterators: list[str] = []
        self._settings = settings
        self._setting_guards: list[tuple[str, Guard]] = []
        if "numpy.random" in sys.modules:
            self._streams.append(("np.random", np.random.get_state))

        self._seen: dict[int, Any] = dict.fromkeys(ignored)
        self._queue = deque(roots.items())
        while self._queue and len(self.guards) < MOST_GUARDS:
            while self._queue:
                self._visit(*self._queue.popleft())
            for entry in self._objects:  # new code may have named more of their attributes
                self._attributes(*entry)
        for label, x in self._arrays:
            if x.nbytes <= largest_array or self._is_read(label):
                test = f"{names.of(x)}.tobytes() == {names.of(x.tobytes())}"
                self._guard(test, f"the entries of {label}")
        for label, x, _ in self._objects:
            self._absences(label, x)
        classes = dict.fromkeys(c for _, x, _ in self._objects for c in self._users_classes(x))
        for kind in classes:  # a new method would hide the one that is inherited
            self._lacks(vars(kind), self._words, kind.__name__)
        # A setting is an input of the program, unless the user's own code may have read it too.
        self.guards += [guard for key, guard in self._setting_guards if key in self._users_words]
        if len(self.guards) >= MOST_GUARDS:
            self.refusal = f"it can reach more than {MOST_GUARDS} Python values, too many to watch"
        if self._iterators:
            self.refusal = f"it may take items from the iterator {self._iterators[0]}"
        self._states = [frozen(state()) for _, state in self._streams]

    def grown(self) -> list[int]:
        """The ids of the lists that are mere logs: never read, and grown by plain values."""
        return [
            id(items)
            for label, items, before, _ in self._lists
            if len(items) > len(before)
            and all(map(operator.is_, items, before))
            and all(map(is_plain, list(items)[len(before) :]))
            and not self._is_read(label)
        ]

    def change(self) -> str | None:
        """What has changed since the watch began, apart from such lists."""
        grown = self.grown()
        excused = {g for _, items, _, guards in self._lists if id(items) in grown for g in guards}
        return self.names.first_broken([g for g in self.guards if g not in excused])((), {})

    def drawn_from(self) -> str | None:
        """A generator other than the library's that has been used since the watch began."""
        for (label, state), before in zip(self._streams, self._states, strict=True):
            if frozen(state()) != before:
                return label
        return None

    def _is_read(self, label: str) -> bool:
        """Whether the user's code names the list or array with this label, to look inside it."""
        return re.findall(r"\w+", f"_ {label}")[-1] in self._users_reads

    def _is_users(self, x: Any) -> bool:
        package = package_of(x)
        if package in ("autograd", "nn", "builtins"):
            return False
        return package in self._own_packages or not is_installed(package)

    def _users_classes(self, x: Any) -> list[type]:
        """The user's own among the classes that an object or a class takes attributes from."""
        kind = x if isinstance(x, type) else type(x)
        return [base for base in kind.__mro__ if self._is_users(base)]

    def _guard(self, test: str, label: str) -> Guard:
        self.guards.append(Guard(test, f"{label} changed"))
        return self.guards[-1]

    def _follow(self, expression: str, label: str, x: Any) -> None:
        self._guard(self.names.same(expression, x), label)
        self._queue.append((label, x))

    def _visit(self, label: str, x: Any) -> None:
        if id(x) in self._seen or is_plain(x):
            return
        self._seen[id(x)] = x
        inner: Any = ()
        if isinstance(x, Tensor):
            self.tensors[id(x)] = label, x
            self._guard(f"{self.names.of(x)}._tracked is {x._tracked}", f"{label}.requires_grad")
        elif isinstance(x, np.ndarray):
            self._arrays.append((label, x))
        elif isinstance(x, FunctionType):
            self._function(x)
        elif isinstance(x, MethodType):
            inner = x.__func__, x.__self__
        elif isinstance(x, partial):
            inner = x.func, x.args, x.keywords
        elif isinstance(x, property):
            inner = (x.fget,)
        elif isinstance(x, Op):
            inner = () if x.builtin else (*x.rules, x.vjp)  # the forward function is run anew
        elif isinstance(x, random.Random):
            self._streams.append((label, x.getstate))
        elif type(x).__module__.startswith("numpy.random"):
            bits = getattr(x, "bit_generator", None) or getattr(x, "_bit_generator", x)
            self._streams.append((label, lambda: getattr(bits, "state", None)))
        elif isinstance(x, dict | MappingProxyType | list | deque | tuple | set | frozenset):
            self._container(label, x)
        elif isinstance(x, UserDict | UserList | ChainMap):
            inner = (vars(x),)
            self._object(label, x)
        elif isinstance(x, _DICT_VIEWS):
            inner = (x.mapping,)
        elif hasattr(type(x), "__next__"):
            self._iterators += [] if isinstance(x, io.IOBase) else [label]
        elif not isinstance(x, Node):
            self._object(label, x)
        self._queue.extend((label, item) for item in inner)

    def _function(self, function: FunctionType) -> None:
        users = self._is_users(function)
        used, words, read, imports = vocabulary(function.__code__)
        if users or package_of(function) == "nn":
            self._words |= words
            for word in sorted(used & function.__globals__.keys()):
                value = function.__globals__[word]
                if users:
                    self._follow(f"{self.names.of(function.__globals__)}[{word!r}]", word, value)
                elif isinstance(value, FunctionType):
                    self._queue.append((word, value))
        if users:
            self._users_words |= words
            self._users_reads |= read
            # IPython's autoreload gives a function new code in place.
            name = self.names.of(function)
            self._guard(f"{name}.__code__ is {self.names.of(function.__code__)}", function.__name__)
            for field in ("__defaults__", "__kwdefaults__"):
                if value := getattr(function, field):
                    self._follow(f"{name}.{field}", f"{function.__name__}.{field}", value)
            if vars(function):
                self._objects.append((function.__name__, function, set()))
            package = function.__globals__.get("__package__")
            for word in sorted(imports):
                for path in (word, word.partition(".")[0], f"{package}.{word}".rstrip(".")):
                    self._queue.append((path, sys.modules.get(path)))
        # A decorator or a transform from anywhere may hold the user's function in its closure.
        for word, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            try:
                value = cell.cell_contents
            except ValueError:  # not assigned yet
                continue
            if users or package_of(function) in ("autograd", "nn") or callable(value):
                self._follow(f"{self.names.of(cell)}.cell_contents", word, value)

    def _container(self, label: str, x: Any) -> None:
        name, start = self.names.of(x), len(self.guards)
        if isinstance(x, set):
            self._guard(f"{name} == {self.names.of(set(x))}", label)
        elif isinstance(x, OrderedDict):
            self._guard(f"list({name}) == {self.names.of(list(x))}", label)
        elif not isinstance(x, tuple | frozenset):
            self._guard(f"len({name}) == {len(x)}", label)
        if isinstance(x, dict | MappingProxyType):
            for key, item in list(x.items()):
                place = f"{name}[{self.names.literal(key)}]"
                where = f"{label}[{key!r}]" if is_plain(key) else f"{label}[...]"
                if isinstance(key, str) and (id(x), key) in self._settings:
                    guard = Guard(self.names.same(place, item), f"{where} changed")
                    self._setting_guards.append((key, guard))
                else:
                    self._follow(place, where, item)
        else:
            if isinstance(x, list | deque):
                if len(x) > 16:  # one pass in C beats a test for each item
                    same, before = self.names.of(operator.is_), self.names.of(list(x))
                    self._guard(f"all(map({same}, {name}, {before}))", label)
                else:
                    for i, item in enumerate(x):
                        self._guard(self.names.same(f"{name}[{i}]", item), f"{label}[{i}]")
                self._lists.append((label, x, list(x), set(self.guards[start:])))
            self._queue.extend((f"{label}[{i}]", y) for i, y in enumerate(x) if not is_plain(y))
        if self._is_users(type(x)):
            self._object(label, x)

    def _object(self, label: str, x: Any) -> None:
        kind = x if isinstance(x, type | ModuleType) else type(x)
        wrapped = inspect.getattr_static(x, "__wrapped__", None)
        package = package_of(kind)
        if package in ("autograd", "functools") or isinstance(x, staticmethod | classmethod):
            self._queue.append((label, getattr(x, "__func__", wrapped)))
        elif self._is_users(kind) or package in ("nn", *_NAMESPACES):
            self._objects.append((label, x, set()))
            if x is not kind and self._is_users(kind):
                self._guard(f"type({self.names.of(x)}) is {self.names.of(kind)}", label)

    def _attributes(self, label: str, x: Any, done: set[str]) -> None:
        name = self.names.of(x)
        own = {} if isinstance(x, type) else getattr(x, "__dict__", {})
        kind = x if isinstance(x, type) else type(x)
        constructs = x is kind and self._is_users(kind)
        words = (self._words | _CONSTRUCTORS if constructs else self._words - _CONSTRUCTORS) - done
        is_module = hasattr(type(x), "named_parameters")
        if is_module and not done:
            held = self.names.of(own)
            test = f"len({held}) == {len(own)}"
            if "training" not in own:  # `train()` sets it, though to what the class already says
                same = self.names.same(f"{held}['training']", getattr(x, "training", None))
                test += f" or len({held}) == {len(own) + 1} and {same}"
            self._guard(test, f"the mode or the attributes of {label}")
            words |= own.keys()
        elif self._users_words & _BY_ANY_NAME and not isinstance(x, ModuleType):
            fields = {
                key
                for base in self._users_classes(x)
                for key, value in vars(base).items()
                if isinstance(value, MemberDescriptorType) or not hasattr(type(value), "__get__")
            }
            words |= (own.keys() | fields) - done
        done |= words
        if not words:
            return
        inherited = {key for base in kind.__mro__[:-1] for key in vars(base)}
        users = {key for base in self._users_classes(x) for key in vars(base)}
        library = isinstance(x, type | ModuleType) and not self._is_users(x)
        for word in sorted(words & (own.keys() | inherited)):
            value = inspect.getattr_static(x, word, _MISSING)
            if isinstance(value, MemberDescriptorType) and not isinstance(x, type):
                value = getattr(x, word, _MISSING)
            elif word not in own and hasattr(type(value), "__get__"):  # a method or a property
                for base in kind.__mro__[:-1]:  # super() reaches the overridden ones too
                    method = vars(base).get(word)
                    self._queue.append((f"{label}.{word}", method))
                    if method is not None and self._is_users(base):
                        place = f"{self.names.of(vars(base))}[{word!r}]"
                        self._guard(f"{place} is {self.names.of(method)}", word)
                continue
            if value is _MISSING or word.startswith("__"):
                continue
            # The count of a module's attributes tells if a default of its class is overridden.
            counted = is_module and word in inherited - users - own.keys()
            if library or counted:
                self._queue.append((f"{label}.{word}", value if callable(value) else None))
            else:
                plain = word.isidentifier() and not keyword.iskeyword(word)
                place = f"{name}.{word}" if plain else f"{self.names.of(own)}[{word!r}]"
                self._follow(place, f"{label}.{word}", value)

    def _absences(self, label: str, x: Any) -> None:
        """Code may ask for an attribute that is not there yet, as with `hasattr`."""
        own = getattr(x, "__dict__", None)
        kind = x if isinstance(x, ModuleType) else type(x)
        is_open = self._is_users(kind) or package_of(kind) in _NAMESPACES
        if type(own) is dict and is_open and not hasattr(type(x), "named_parameters"):
            self._lacks(own, self._users_words, label)

    def _lacks(self, own: Mapping[str, Any], words: set[str], label: str) -> None:
        keys, absent = self.names.of(own.keys()), self.names.of(words - own.keys())
        self._guard(f"{keys}.isdisjoint({absent})", f"{label}'s attributes")

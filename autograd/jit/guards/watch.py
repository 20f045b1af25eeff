"""Finding the Python state that a call depends on, while it runs.

As a function is first entered, each global and closure variable that it uses is watched: the whole
object and all that it leads to, or just `cfg.lr` if the code can do nothing else with `cfg`.
"""

import builtins
import gc
import importlib
import inspect
import logging
import pickle
import random
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np

from autograd.core.tensor import Tensor
from autograd.jit.errors import Reason, Refusal
from autograd.jit.guards import bytecode
from autograd.jit.guards.bytecode import IDENTITY, ITEM, LENGTH, WHOLE, Use, uses_in
from autograd.jit.guards.names import Guard, Names, is_plain
from autograd.jit.guards.profiler import is_compiler, profiled, reseeds, unseen_effect
from autograd.jit.guards.state import FIELDS, State, is_decimal
from autograd.support import trees
from autograd.support.origins import Origin
from autograd.support.site import Site, is_library, package_of

T = TypeVar("T")
_OUTLINE = {(word,) for word in ("shape", "ndim", "size", "dtype", LENGTH, IDENTITY)}
# Through these, code can reach any variable of the program.
_BACK_DOORS = sys.modules, sys._getframe, inspect.currentframe, importlib.import_module, __import__
_FRAME_FIELDS = {"f_globals", "f_locals"}
_BACK_DOOR_FIELDS = {*_FRAME_FIELDS, "__globals__", "__subclasses__"}
# These serve the library too, and never look through the attributes of users' objects.
_KNOWN = {"contextlib", "functools", "numpy", "threading", "weakref"}
_ENGINE = "autograd.core.", "autograd.memory.", "autograd.ops."  # they look only at nodes and ops
_TYPE_TESTS = {"isinstance", "type", "hasattr", "getattr", "__class__"}
_DECORATORS = {"contextlib", "autograd.modes"}
_MISSING = object()


class Watch(State):
    """Guards on all that a call of `step` can read, as it was when the call first came to it."""

    def __init__(self, names: Names, step: Callable[..., Any], objects: Mapping[str, Any]) -> None:
        super().__init__(names, package_of(_unwrapped(getattr(step, "__func__", step))))
        self.effect: Refusal | None = None  # the first that the call has had
        self.users_code: list[CodeType] = []  # all that has run
        self.may_dispatch = False  # which code runs may depend on the type of an object
        self.identities: set[object] = set()  # see `Uses`
        self.takes_ids = False  # the user's own code calls `id`
        self.words: set[str] = set()  # the names and strings in the user's code
        self._inner_code: set[int] = set()
        self._opened: set[int] = set()
        self._done: set[tuple[int, frozenset[Use], str | None]] = set()
        self.stream("random", random.getstate)
        if "numpy.random" in sys.modules:
            self.stream("np.random", partial(np.random.get_state, legacy=False))

        label = getattr(step, "__name__", "model")
        if type(step) is MethodType:
            self._method("self", step.__self__, step.__func__, None)
        else:
            self.whole(label, step)
        for path, x in objects.items():
            self.reach(path, x, {WHOLE})
        self.settle()

    def run(self, call: Callable[[], T]) -> T:
        """`call()`, with guards on all that the code which runs can read."""
        return profiled(call, self)

    def objection(self) -> Refusal | None:
        """Why a replay, which runs no Python, would not do what the calls so far have done."""
        for label, state, before in self.streams:
            if pickle.dumps(state()) != before:
                return Refusal(Reason.DRAWS, (label,))
        if self.refusal:
            return self.effect or self.refusal
        change = self.change()
        if self.effect:
            return replace(self.effect, may_be_setup=True) if change else self.effect
        return Refusal(Reason.CHANGES_STATE, (change,), may_be_setup=True) if change else None

    def lasting(self, settings: Collection[tuple[Any, str]]) -> list[Guard]:
        """The guards for later calls. `settings` are entries of dicts that are program inputs.

        Neither they nor the order of the keys matter in a dict that only this library looks into.
        """
        unread = {name for name, routes in self.routes.items() if self.words.isdisjoint(routes)}
        inner = {name for name in unread if None not in self.routes[name]}
        free: set[str | None] = {f"[*{name}]" for name in inner}
        for holder, key in settings:
            if self.names.of(holder) in inner and key not in self.words:
                free.add(self.entries.get((self.names.of(holder), key)))
        return [guard for place, guard in self.guards.items() if place not in free]

    # What the profile hook reports

    def acts(self, refusal: Refusal) -> None:
        """Something happens that a replay would leave out."""
        self.effect = self.effect or refusal

    def logs(self, logger: logging.Logger, level: int) -> None:
        """Watch whether a logger takes messages. One that it does take is a side effect."""
        place = f"{self.names.of(logger)}.isEnabledFor({int(level)})"
        self.equals(place, logger.isEnabledFor(level), f"the level of the logger {logger.name!r}")

    def enter(self, frame: FrameType) -> None:
        """Watch what the function of `frame` can read, before it runs for the first time."""
        code, space, origin = frame.f_code, frame.f_globals, self.origin(frame)
        self.ran[id(code)] = code
        if is_compiler(frame):
            return
        if not str(space.get("__name__")).startswith(_ENGINE):
            self.deferred.entering(code, origin is Origin.LIBRARY or package_of(frame) in _KNOWN)
        if origin is Origin.USER:
            self.words |= uses_in(code).words
        self.may_dispatch |= code.co_qualname.startswith("singledispatch")
        for action in self.waiting.pop(id(code), ()):
            action()
        if origin is Origin.LIBRARY:
            self._enter_library(frame)
        elif origin is Origin.INSTALLED:
            for word, uses in uses_in(code).globals.items():
                if _is_data(value := space.get(word, _MISSING)):
                    self._global(space, word, uses)
                elif type(value) in (list, deque):  # it may keep a record of each call
                    self.sized(value, word)
            if not _FRAME_FIELDS.isdisjoint(code.co_names):  # as `table.query("age > @limit")` does
                self.refuse(code.co_qualname, "which reads the variables of its callers")
        elif origin is Origin.USER:
            self._enter_users(frame)
        self.settle()

    def _enter_library(self, frame: FrameType) -> None:
        """Watch the library's own variables, such as the default dtype."""
        code, space = frame.f_code, frame.f_globals
        for word in space.keys() & code.co_names:
            if type(value := space[word]) is ContextVar:
                self.pin(f"{self.names.of(value)}.get(None)", value.get(None), word)
            elif word in bytecode.assigned_globals(space["__name__"]):
                self.pin(f"{self.names.of(space)}[{word!r}]", value, word)
        # A function such as get_last_lr() hands an optimiser's setting to the user's code.
        if frame.f_back and not is_library(frame.f_back) and "setting" not in code.co_names:
            self.words.update(bytecode.texts_in(code))

    def _enter_users(self, frame: FrameType) -> None:
        code, space, uses = frame.f_code, frame.f_globals, uses_in(frame.f_code)
        self.users_code.append(code)
        self.may_dispatch |= uses.branches or not _TYPE_TESTS.isdisjoint(code.co_names)
        self.identities |= uses.identities
        self.takes_ids |= "id" in uses.globals and self.origin(frame) is Origin.USER
        if name := unseen_effect(uses.words):
            site = Site(code.co_filename, code.co_firstlineno)
            self.acts(Refusal(Reason.SIDE_EFFECT, (name,), site))
        for word in sorted(uses.words):
            if word in _BACK_DOOR_FIELDS:
                self.refuse(word, "which leads to every variable of the program")
            elif type(method := inspect.getattr_static(Tensor, word, None)) is FunctionType:
                self.pin(f"{self.names.of(Tensor)}.{word}", method, f"Tensor.{word}")
        self._inner_code.update(id(x) for x in code.co_consts if isinstance(x, CodeType))
        for word, ways in uses.globals.items():
            self._global(space, word, ways)
        if "globals" in uses.globals:
            self.namespace("", space)
        for word in uses.imports:
            for path in (word, word.partition(".")[0], f"{space.get('__package__')}.{word}"):
                self.whole(path, sys.modules.get(path.rstrip(".")))
        self.settle()
        is_function = code.co_flags & inspect.CO_NEWLOCALS
        if is_function and id(code) not in self._opened and id(code) not in self._inner_code:
            # It was called from some registry, and a frame does not tell which function it runs.
            for holder in gc.get_referrers(code):
                self.whole(code.co_name, holder if type(holder) is FunctionType else None)

    def _global(self, space: dict[str, Any], word: str, uses: Collection[Use]) -> None:
        name, value = self.names.of(space), space.get(word, _MISSING)
        if value is _MISSING:
            self.lacks(name, word, word)
            value = getattr(builtins, word, None)
            if package_of(value) == "builtins" and value is not __import__:
                return
            name = self.names.of(vars(builtins))
            self.pin(f"{name}.get({word!r})", value, word)
        else:
            self.pin(f"{name}[{word!r}]", value, word)
        self.reach(word, value, uses)

    def function(self, function: FunctionType) -> None:
        if self.origin(function) is Origin.USER:
            self.whole(function.__name__, vars(function))
        self.when_run(function.__code__, partial(self._open, function))

    def _open(self, function: FunctionType) -> None:
        code, origin, name = function.__code__, self.origin(function), self.names.of(function)
        self._opened.add(id(code))
        if origin is Origin.USER:
            # IPython's autoreload gives a function new code in place.
            self.pin(f"{name}.__code__", code, function.__name__)
            for field in ("__defaults__", "__kwdefaults__"):
                if value := getattr(function, field):
                    self.follow(f"{name}.{field}", f"{function.__name__}.{field}", value)
        for word, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if origin in (Origin.USER, Origin.LIBRARY):
                uses = uses_in(code).variables.get(word, ())
                self.reach(word, self.contents(word, cell), uses)
                continue
            # A decorator from anywhere may hold the user's function, or the settings given to it.
            value = next(iter(gc.get_referents(cell)), None)
            if callable(value) or (origin is Origin.INSTALLED and _is_data(value)):
                self.whole(word, self.contents(word, cell))

    # Uses

    def reach(self, label: str, x: Any, uses: Collection[Use], via: str | None = None) -> None:
        """Watch as much of `x` as these uses can see."""
        kind, key = type(x), (id(x), frozenset(uses), via)
        if is_plain(x) or not uses or key in self._done:
            return
        self._done.add(key)
        if reseeds(x, {use[0] for use in uses if use}):
            self.acts(Refusal(Reason.SIDE_EFFECT, (f"{label}.seed",)))
        if any(x is door for door in _BACK_DOORS):
            self.refuse(label, "which leads to every variable of the program")
        elif is_decimal(x):
            self.whole(label, x)
        elif key[1] == {(IDENTITY,)}:
            pass
        elif kind is np.ndarray and all(use[:1] in _OUTLINE for use in uses):
            self.outline(label, x)
        elif kind in (list, tuple, dict, deque) and key[1] == {(LENGTH,)}:
            self.sized(x, label)
        elif kind is dict and all(use and use[0].startswith(ITEM) for use in uses):
            for word in sorted({use[0] for use in uses}):
                self._entry(label, x, word[1:], {use[1:] for use in uses if use[0] == word}, via)
        elif issubclass(kind, ModuleType | type) or self._has_attributes(kind):
            by_word: dict[str, set[Use]] = defaultdict(set)
            for use in uses:
                if use in (WHOLE, (LENGTH,)) or use[0].startswith(("__", ITEM)):
                    self.whole(label, x, via)
                elif use != (IDENTITY,):
                    by_word[use[0]].add(use[1:])
            for word, rest in by_word.items():
                if issubclass(kind, ModuleType):
                    self._of_module(label, x, word, rest)
                else:
                    self._attribute(label, x, word, rest, via)
        else:
            self.whole(label, x, via)
            for word in {use[0] for use in uses if use} | (self.words & {"label"}):
                self._field(f"{label}.{word}", x, word)

    def _entry(self, label: str, x: Any, key: str, uses: set[Use], via: str | None) -> None:
        name, where = self.names.of(x), f"{label}[{key!r}]"
        if key in x:
            self.pin(f"{name}[{key!r}]", x[key], where)
            self.reach(where, x[key], uses, via)
        else:
            self.lacks(name, key, where)

    def _field(self, label: str, x: Any, word: str) -> None:
        """Watch an attribute that is no part of an object's state, such as a function's name."""
        found = inspect.getattr_static(x, word, _MISSING)
        if type(found) in FIELDS or is_plain(found):
            value = getattr(x, word, _MISSING)
            if is_plain(value) or word == "base":
                self.follow(f"{self.names.of(x)}.{word}", label, value)

    def _has_attributes(self, kind: type) -> bool:
        """Whether `x.a` is all that code sees of an `x` when it says so."""
        special = package_of(kind) == "autograd" or issubclass(kind, Tensor | dict | list | tuple)
        intercepts = type(inspect.getattr_static(kind, "__getattribute__")) is FunctionType
        return self.is_open(kind) and not (special or intercepts or hasattr(kind, "__next__"))

    def _of_module(self, label: str, module: ModuleType, word: str, uses: set[Use]) -> None:
        origin, where = self.origin(module), f"{label}.{word}"
        if word not in vars(module) and origin is Origin.USER:
            self.whole(label, module)
            return
        value = getattr(module, word, _MISSING)  # a library may load it on first use
        if origin is Origin.PYTHON and not isinstance(value, ModuleType):
            if word in vars(module):
                self.pin(f"{self.names.of(module)}.{word}", value, where)
            if _is_data(value) or any(value is door for door in _BACK_DOORS):
                self.reach(where, value, uses)
        elif value is not _MISSING:
            if word in vars(module):
                self.pin(f"{self.names.of(module)}.{word}", value, where)
            self.reach(where, value, uses)

    def _attribute(self, label: str, x: Any, word: str, uses: set[Use], via: str | None) -> None:
        is_class, where = isinstance(x, type), f"{label}.{word}"
        kind: type = x if is_class else type(x)
        if is_class and self.origin(kind) is Origin.PYTHON:
            return
        own = vars(x) if not is_class and kind.__dictoffset__ else None
        bases = [base for base in kind.__mro__ if word in vars(base)]
        shared = vars(bases[0])[word] if bases else _MISSING
        if not is_class:
            self.kind_of(label, x)
        if own is not None and word in own and not hasattr(type(shared), "__set__"):
            self.pin(self.place_of(x, word), own[word], where)
            self.reach(where, own[word], uses, self.route(x, word, via))
            return
        if own is not None and word not in own:
            self.lacks(self.names.of(own), word, where)
        is_method = type(shared) is FunctionType or _unwrapped(shared) is not shared
        if type(shared) is MemberDescriptorType and not is_class:
            self.reach(where, self.slot(where, x, shared), uses, via)
        elif bases and not hasattr(type(shared), "__get__"):
            self.pin(f"{self.names.of(kind)}.{word}", shared, where)
            self.reach(where, shared, uses, via)
        elif not is_class and (type(shared) is property or (is_method and uses == {WHOLE})):
            if self.origin(kind) is not Origin.LIBRARY or not word.startswith("_"):
                self.pin(f"{self.names.of(kind)}.{word}", shared, where)
            self._method(label, x, shared.fget if type(shared) is property else shared, via)
        else:
            self.whole(label, (x, shared if bases else None), via)

    def _method(self, label: str, x: Any, method: Any, via: str | None) -> None:
        """Watch as much of `x` as a method can see of its `self`."""
        self.whole(label, method)
        function = _unwrapped(method)
        if type(function) is FunctionType and function.__code__.co_argcount:
            code = function.__code__
            self.when_run(code, lambda: self.reach(label, x, bytecode.uses_of_self(code), via))
        else:
            self.whole(label, x, via)


def _unwrapped(function: Any) -> Any:
    """A function without `no_grad()`, `scope()` and `compile`, which only hand arguments on."""
    while type(function) is FunctionType and function.__globals__.get("__name__") in _DECORATORS:
        function = vars(function).get("__wrapped__")
    if type(function).__module__ == "autograd.jit.compiled":
        return _unwrapped(function.__wrapped__)
    return function


def _is_data(x: Any, depth: int = 4) -> bool:
    """Whether `x` looks like a package's setting, as opposed to its machinery or its caches."""
    if type(x) in (dict, list, tuple):
        is_small = depth > 0 and len(x) <= 64
        return is_small and all(_is_data(y, depth - 1) for _, y in trees.branches(x))
    return is_plain(x) or type(x) is np.ndarray

"""Guards on an object, and on all that it leads to, as it is now."""

import abc
import builtins
import functools
import gc
import io
import keyword
import logging
import pickle
import random
import threading
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection
from contextlib import suppress
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.jit.constants import LARGE, kept, matches
from autograd.jit.errors import Reason, Refusal
from autograd.jit.guards.deferred import BY_NAME, REFLECTION, WALKED, DeferredGuards, is_plain_data
from autograd.jit.guards.names import GONE, Guard, Names, is_plain, same_items
from autograd.jit.guards.opaque import Pickled
from autograd.jit.guards.profiler import is_effect, module_of
from autograd.jit.snapshot import Snapshot
from autograd.modes import switch
from autograd.support.origins import Origin, origin_of
from autograd.support.site import package_of

MOST_OBJECTS = 20_000
_FEW = 16  # items; for more, one pass in C beats a test for each
_SEQUENCES = list, deque, tuple, set, frozenset
_VIEWS: Any = type({}.keys()), type({}.values()), type({}.items()), types.MappingProxyType
_HOLDERS = types.MethodType, staticmethod, classmethod, property, *_VIEWS  # they never let go
_LAYOUTS = {object, types.SimpleNamespace, dict, defaultdict, OrderedDict, *_SEQUENCES}
FIELDS = types.GetSetDescriptorType, types.MemberDescriptorType
_STATELESS = Node, switch, np.ufunc, type(np.sum), CodeType, *FIELDS
_LOCKS = type(threading.Lock()), type(threading.RLock())
_CACHE = type(functools.cache(abs))


class State:
    """Collects guards. `refusal` names the first object that cannot be watched.

    `tensors` and `values` are the nodes that it has come to. A `label` names an object in messages.
    `via` is the attribute of one of this library's objects that led to it, if there was one.
    """

    def __init__(self, names: Names, own_package: str) -> None:
        self.names = names
        self.guards: dict[str, Guard] = {}  # by the expression that they test
        self.tensors: dict[int, tuple[str, Tensor]] = {}
        self.values = Snapshot()
        self.reached_values: list[Value] = []  # without those that are only arguments
        self.refusal: Refusal | None = None
        self.streams: list[tuple[str, Callable[[], Any], Any]] = []
        # For each dict, the attributes of this library's objects that led to it, or None.
        self.routes: dict[str, set[str | None]] = defaultdict(set)
        self.entries: dict[tuple[str, str], str] = {}  # the expression for a small dict's entry
        self.ran: dict[int, CodeType] = {}
        self.waiting: dict[int, list[Callable[[], None]]] = defaultdict(list)
        self.deferred = DeferredGuards()
        self._own_package = own_package
        self._seen: dict[tuple[int, str | None], Any] = {}
        self._queue: deque[tuple[str, Any, str | None]] = deque()
        self._contents: dict[int, tuple[Any, list[Any]]] = {}  # of containers, for `restore`

    def origin(self, x: Any) -> Origin:
        """Whose a frame, function, class or module is. The step's own package is the user's."""
        package = package_of(x)
        origin = origin_of(package)
        is_own = origin is Origin.INSTALLED and package == self._own_package
        return Origin.USER if is_own else origin

    def guard(self, place: str, test: str, label: str, repair: str = "") -> None:
        """Watch the expression `place`. The first test counts, since the call may change it."""
        self.guards.setdefault(place, Guard(test, f"{label} changed", repair))

    def change(self) -> str | None:
        """What is no longer as it was when it was first watched."""
        return self.names.first_broken(list(self.guards.values()))((), {})

    def restore(self) -> str | None:
        """Put variables, attributes, containers and arrays back, and say what had changed."""
        if not (change := self.change()):
            return None
        for x, before in self._contents.values():
            if not same_items(_contents(x), before):
                _refill(x, before)
        for guard in self.guards.values():
            with suppress(*GONE):
                if not guard.repair or eval(guard.test, self.names.space):
                    continue
            with suppress(SyntaxError, *GONE):  # not every expression can be assigned to
                exec(guard.repair, self.names.space)
        return change

    def _keep_contents(self, x: Any) -> None:
        if id(x) not in self._contents and not isinstance(x, tuple | frozenset):
            self._contents[id(x)] = x, _contents(x)

    def equals(self, place: str, x: Any, label: str) -> None:
        """Watch that `place` gives something that is equal to `x`."""
        self.guard(place, f"{place} == {self.names.literal(x)}", label)

    def pin(self, place: str, x: Any, label: str) -> None:
        """Watch that `place` gives `x` itself, or a plain value just like it."""
        self.guard(place, self.names.same(place, x), label, f"{place} = {self.names.literal(x)}")

    def sized(self, x: Any, label: str) -> None:
        """Watch the length of a container."""
        name = self.names.of(x)
        self._keep_contents(x)
        self.guard(f"len({name})", f"len({name}) == {len(x)}" if x else f"not {name}", label)

    def lacks(self, space: str, word: str, label: str) -> None:
        """Watch that a name stays out of a dict."""
        test, repair = f"{word!r} not in {space}", f"del {space}[{word!r}]"
        self.guard(f"{word!r} in {space}", test, label, repair)

    def refuse(self, label: str, why: str) -> None:
        """Note that something cannot be watched."""
        self.refusal = self.refusal or Refusal(Reason.UNGUARDABLE, (label, why))

    def when_run(self, code: CodeType, action: Callable[[], None]) -> None:
        """Put off what matters only if `code` runs."""
        if id(code) in self.ran:
            action()
        else:
            self.waiting[id(code)].append(action)

    def stream(self, label: str, state: Callable[[], Any]) -> None:
        """Note a random generator. It is no matter if it moves between calls, but only in one."""
        self.streams.append((label, state, pickle.dumps(state())))

    def whole(self, label: str, x: Any, via: str | None = None) -> None:
        """Watch all of `x`, once `settle` is called."""
        if not is_plain(x):
            self._queue.append((label, x, via))

    def follow(self, place: str, label: str, x: Any, via: str | None = None) -> None:
        """Watch that the expression `place` gives `x`, and all of `x`."""
        self.pin(place, x, label)
        self.whole(label, x, via)

    def settle(self) -> None:
        """Visit all that is due."""
        while self._queue and not self.refusal:
            label, x, via = self._queue.popleft()
            key = id(x), via if issubclass(type(x), dict | list | tuple) else None
            if key not in self._seen:
                self._seen[key] = x
                self._visit(label, x, via)
            if len(self._seen) > MOST_OBJECTS:
                root = label.partition(".")[0].partition("[")[0]
                self.refuse(root, f"and more than {MOST_OBJECTS} objects are too many to watch")

    def _visit(self, label: str, x: Any, via: str | None) -> None:
        kind, name, is_op = type(x), self.names.of(x), issubclass(type(x), Op)
        if (x if kind in (type, BuiltinFunctionType) else kind).__name__ in REFLECTION | BY_NAME:
            self.deferred.add_all()
        if is_decimal(x):
            self.refuse(label, "whose arithmetic depends on a context outside the step")
        elif issubclass(kind, Tensor):
            self.tensors[id(x)] = label, x
            self.pin(f"{name}._tracked", x._tracked, f"{label}.requires_grad")
            if hasattr(x, "__dict__"):
                self._attributes(label, x, via)
        elif issubclass(kind, Value):
            self.values.add(x)
            self.reached_values.append(x)
        elif issubclass(kind, _STATELESS) or (is_op and x.builtin) or x is vars(builtins):
            pass  # extension modules keep things of their own among the builtins
        elif kind in (np.ndarray, np.memmap) and x.dtype.kind != "T":
            self._array(label, x)
        elif kind is FunctionType:
            self.function(x)
        elif issubclass(kind, type):
            self._class(x)
        elif issubclass(kind, ModuleType):
            if self.origin(x) is Origin.USER:
                self.namespace(f"{label}.", vars(x))
        elif kind in _HOLDERS:
            for part in gc.get_referents(x):
                self.whole(label, part, via)
        elif kind in (BuiltinFunctionType, types.MethodWrapperType):
            self.whole(label, x.__self__, via)
        elif kind is functools.partial:
            function = x.func  # the profile hook does not see one function in C call another
            is_builtin = isinstance(function, BuiltinFunctionType)
            if is_builtin and is_effect(module_of(function), function.__name__, Origin.USER):
                self.refuse(label, f"which calls {function.__name__}")
            self.whole(label, (x.func, x.args, x.keywords), via)
        elif kind is _CACHE:
            self._items(label, f"{self.names.of(_cached)}({name})", _cached(x), via)
        elif kind is weakref.ref:
            self.follow(f"{name}()", label, x(), via)
        elif issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
            self.stream(label, x.getstate)
        elif kind.__module__.startswith("numpy.random"):
            self.stream(label, lambda: _state_of_generator(x))
        elif issubclass(kind, logging.Logger):
            self.equals(f"{name}.getEffectiveLevel()", x.getEffectiveLevel(), label)
        elif kind in _LOCKS and via is not None:  # the library's own
            pass
        elif issubclass(kind, io.IOBase) and kind not in (io.StringIO, io.BytesIO):
            self.refuse(label, "which is an open file")
        elif issubclass(kind, (dict, *_SEQUENCES)):
            self._container(label, x, via)
        elif hasattr(kind, "__next__"):
            self.refuse(f"the iterator {label}", "and may take items from it")
        elif self.is_open(kind):
            self._attributes(label, x, via)
        else:
            self._opaque(label, x)

    def is_open(self, kind: type) -> bool:
        """Whether the state of an instance is its attributes, and their meaning is public."""
        makers = [b for b in kind.__mro__ if type(vars(b).get("__new__")) is BuiltinFunctionType]
        ours = self.origin(kind) in (Origin.USER, Origin.LIBRARY)
        is_namespace = kind is types.SimpleNamespace or kind.__module__ == "argparse"
        return (ours or is_namespace) and _LAYOUTS.issuperset(makers)

    def _opaque(self, label: str, x: Any) -> None:
        try:
            state = Pickled(x)
        except Exception:  # its own pickling code may raise anything
            self.refuse(label, f"a {type(x).__name__} whose state cannot be watched")
            return
        self.guard(self.names.of(x), f"{self.names.of(state)}.holds()", label)
        for part in state.met:
            self.whole(label, part)

    def _array(self, label: str, x: Any) -> None:
        name, of = self.names.of(x), self.names.of
        if x.nbytes > LARGE and not x.dtype.hasobject:
            copy = of(kept(x))
            test, repair = f"{of(matches)}({name}, {copy})", f"{name}[...] = {copy}"
            self.guard(name, test, f"the entries of {label}", repair)
            return
        self.outline(label, x)
        test, repair = f"{name}.tobytes() == {of(x.tobytes())}", f"{name}[...] = {of(x.copy())}"
        self.guard(name, test, f"the entries of {label}", repair)
        if x.dtype.hasobject:  # the bytes are addresses, which the list keeps from being reused
            self.whole(label, tuple(self.names.space[of(x.ravel().tolist())]))

    def outline(self, label: str, x: Any) -> None:
        """Watch the shape and the dtype of an array."""
        self.equals(f"{self.names.of(x)}.shape", x.shape, label)
        self.pin(f"{self.names.of(x)}.dtype", x.dtype, label)

    # Containers

    def _container(self, label: str, x: Any, via: str | None) -> None:
        kind, name = type(x), self.names.of(x)
        self._keep_contents(x)
        if issubclass(kind, dict):
            self._dict(label, x, via)
        elif kind is list and len(x) <= _FEW:
            self.sized(x, label)
            for i, item in enumerate(x):
                self.follow(f"{name}[{i}]", f"{label}[{i}]", item, via)
        else:
            base = _base_of(x)
            place = f"{self.names.of(base)}.__iter__({name})"
            fixed = base in (tuple, frozenset)
            self._items(label, None if fixed else place, list(base.__iter__(x)), via)
        if kind not in _LAYOUTS and self.origin(kind) is not Origin.LIBRARY:
            self._attributes(label, x, via)

    def _items(self, label: str, place: str | None, items: list[Any], via: str | None) -> None:
        if place is not None:
            self.guard(place, f"same_items({place}, {self.names.of(items)})", label)
        for i, item in enumerate(items):
            if not is_plain(item):
                self.whole(f"{label}[{i}]", item, via)

    def _dict(self, label: str, x: Any, via: str | None) -> None:
        name, keys = self.names.of(x), list(x)
        self.routes[name].add(via)
        self.sized(x, label)
        if any(type(key) is not str for key in keys):  # 1, 1.0 and True are equal
            self.guard(f"[*{name}]", f"same_items({name}, {self.names.of(keys)})", label)
        elif len(x) > 1 or (x and type(x) not in _LAYOUTS):
            self.equals(f"[*{name}]", keys, label)
        self._items(f"the keys of {label}", None, keys, via)
        if isinstance(x, defaultdict):
            self.follow(f"{name}.default_factory", label, x.default_factory)
        if len(x) > _FEW or type(x) not in _LAYOUTS:
            self.routes[name].add(None)  # nothing but their list watches the keys
            self._items(label, f"dict.values({name})", list(dict.values(x)), via)
            return
        for key, item in list(x.items()):
            place = f"{name}[{self.names.literal(key)}]"
            self.follow(place, f"{label}[{key!r}]" if is_plain(key) else f"{label}[...]", item, via)
            if type(key) is str:
                self.entries[name, key] = place

    def namespace(self, prefix: str, space: dict[str, Any]) -> None:
        """Watch every variable of a module."""
        name, words = self.names.of(space), _variables(space)
        label = f"the variables of {space.get('__name__')}"
        self.equals(f"{self.names.of(_variables)}({name})", words, label)
        for word in words:
            self.follow(f"{name}[{word!r}]", f"{prefix}{word}", space[word])

    # Objects, classes and functions

    def place_of(self, x: Any, word: str) -> str:
        """An expression for an entry of `vars(x)`, which runs no code of the user's."""
        kind, name = type(x), self.names.of(x)
        direct = word.isidentifier() and not keyword.iskeyword(word)
        hidden = any(
            hasattr(type(vars(base).get(word)), "__set__")
            or type(vars(base).get("__getattribute__")) is FunctionType
            for base in kind.__mro__[:-1]
        )
        return f"{name}.{word}" if direct and not hidden else f"{self.names.of(vars(x))}[{word!r}]"

    def route(self, x: Any, word: str, via: str | None) -> str | None:
        """The route to an attribute of `x`, given that to `x`."""
        return word if any(self.origin(b) is Origin.LIBRARY for b in type(x).__mro__) else via

    def kind_of(self, label: str, x: Any) -> None:
        """Watch that `x` keeps its class, and the dict of its attributes."""
        if self.origin(type(x)) is not Origin.LIBRARY and type(x).__dictoffset__:
            self.pin(f"{self.names.of(x)}.__dict__", vars(x), label)
        if self.origin(type(x)) is Origin.USER or callable(x):
            self.pin(f"type({self.names.of(x)})", type(x), label)

    def _attributes(self, label: str, x: Any, via: str | None) -> None:
        kind = type(x)
        own = vars(x) if kind.__dictoffset__ else {}
        if package_of(kind) == "autograd" and "__wrapped__" in own:  # a compiled function
            self.whole(label, own["__wrapped__"])
            return
        self.kind_of(label, x)
        self._keep_contents(own)
        self.whole(kind.__name__, kind)
        if kind.__dictoffset__ and (len(own) < 2 or self.origin(kind) is Origin.LIBRARY):
            self.sized(own, f"the attributes of {label}")
        elif kind.__dictoffset__:
            self.equals(f"[*{self.names.of(own)}]", [*own], f"the attributes of {label}")
        origins = {self.origin(base) for base in kind.__mro__[:-1] if base is not abc.ABC}
        is_users = self.origin(kind) is Origin.USER and origins <= {Origin.USER, Origin.LIBRARY}
        bases = [f"class {base.__name__}" for base in kind.__mro__]
        for word in [word for word in own if word != "__compiled__"]:
            watch = functools.partial(self._own, f"{label}.{word}", x, word, via)
            # The library's private counters, such as of a schedule's changes, move between calls.
            is_counter = origins == {Origin.LIBRARY} and word[0] == "_" and type(own[word]) is int
            if not (is_users or is_counter) or issubclass(kind, Node | Op):
                watch()
                continue
            self.deferred.until([word, *bases], watch)
            if Origin.LIBRARY in origins:
                self.deferred.until([WALKED], functools.partial(watch, walked=True))
        for base in () if issubclass(kind, Node) else kind.__mro__:
            for word, slot in vars(base).items() if "__slots__" in vars(base) else ():
                if type(slot) is types.MemberDescriptorType:
                    self.whole(f"{label}.{word}", self.slot(f"{label}.{word}", x, slot), via)

    def _own(self, label: str, x: Any, word: str, via: str | None, walked: bool = False) -> None:
        place, value = self.place_of(x, word), vars(x).get(word)
        if walked and is_plain_data(value):
            test = f"{self.names.of(is_plain_data)}({place})"
            test = f"({place} is {self.names.of(value)} or {test})" if is_plain(value) else test
            self.guard(f"walk of {place}", test, label)
        else:
            self.follow(place, label, value, self.route(x, word, via))

    def slot(self, label: str, x: Any, slot: Any) -> Any:
        """Watch which object a slot of `x` holds, if any, and give it."""
        value, of = _content(slot, x), self.names.of
        place = f"{of(_content)}({of(slot)}, {of(x)})"
        repair = f"{of(slot)}.__set__({of(x)}, {of(value)})"
        self.guard(place, self.names.same(place, value), label, repair)
        return value

    def _class(self, kind: type) -> None:
        origin = self.origin(kind)
        if origin not in (Origin.USER, Origin.LIBRARY) or package_of(kind) == "autograd":
            return
        for base in (*kind.__bases__, type(kind)):
            self.whole(base.__name__, base)
        space = self.names.of(vars(kind))
        if origin is Origin.USER:  # a new method would hide the one that is inherited
            self.equals(f"len({space})", len(vars(kind)), kind.__name__)
        for word, value in list(vars(kind).items()):
            label = f"{kind.__name__}.{word}"
            if type(value) is FunctionType and origin is Origin.LIBRARY and word.startswith("_"):
                self.whole(label, value if value.__closure__ else None)
            elif type(value) is FunctionType:
                place = f"{self.names.of(kind)}.{word}"
                place = place if word.isidentifier() else f"{space}[{word!r}]"
                action = functools.partial(self.follow, place, label, value)
                self.when_run(value.__code__, action)
            elif origin is Origin.LIBRARY or type(value) in _STATELESS or word == "_abc_impl":
                pass
            elif not word.startswith("__") or type(value) in _HOLDERS:
                place, of = f"{space}[{word!r}]", self.names.of
                repair = f"setattr({of(kind)}, {word!r}, {of(value)})"
                self.guard(place, self.names.same(place, value), label, repair)
                self.whole(label, value)

    def function(self, function: FunctionType) -> None:
        """Watch what a function holds. Its code decides how much of that can matter."""
        raise NotImplementedError

    def contents(self, label: str, cell: CellType) -> Any:
        """Watch which object a closure variable holds, if any, and give it."""
        name, empty = self.names.of(cell), CellType()
        if cell == empty:
            self.equals(name, empty, label)
            return None
        self.pin(f"{name}.cell_contents", cell.cell_contents, label)
        return cell.cell_contents


def is_decimal(x: object) -> bool:
    """Whether `x` is the module `decimal`, or one of its classes or numbers."""
    return package_of(x if type(x) in (type, ModuleType) else type(x)) == "decimal"


def _variables(space: Collection[str]) -> list[str]:
    return [word for word in space if not word.startswith("__")]


def _base_of(container: object) -> Any:
    """The built-in class of a container, whose methods run no code of the user's."""
    return next(base for base in (OrderedDict, dict, *_SEQUENCES) if isinstance(container, base))


def _contents(container: Any) -> list[Any]:
    """The items of a container, or the keys of a dict and then its values."""
    base = _base_of(container)
    return [*base.__iter__(container), *(base.values(container) if issubclass(base, dict) else ())]


def _refill(container: Any, contents: list[Any]) -> None:
    base, half = _base_of(container), len(contents) // 2
    base.clear(container)
    if issubclass(base, dict):
        for key, value in zip(contents[:half], contents[half:], strict=True):
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, contents)


def _content(slot: Any, x: Any) -> Any:
    try:
        return slot.__get__(x)
    except AttributeError:
        return slot


def _cached(function: Any) -> list[Any]:
    """The results that a `functools.cache` holds, with the function itself."""
    parts = [x for x in gc.get_referents(function) if x is not vars(function)]
    held = [y for x in parts for y in (x.values() if type(x) is dict else [x])]
    return [x for x in held if type(x) is not object and not type(x).__name__.startswith("_lru")]


def _state_of_generator(x: Any) -> Any:
    if isinstance(x, np.random.RandomState):
        return x.get_state(legacy=False)
    bits = getattr(x, "bit_generator", x)
    return bits.state, getattr(getattr(bits, "seed_seq", None), "n_children_spawned", None)

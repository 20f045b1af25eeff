"""Guards as Python expressions: the objects that they name, and how they become a function."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from types import CodeType, MethodType
from typing import Any

import numpy as np

from autograd.jit.program import frozen
from autograd.memory.ownership import holders
from autograd.modes import local

# What a guard raises when the thing that it looks at has gone.
GONE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_PLAIN = {type(None), type(...), bool, int, float, complex, str, bytes, range, slice}


@dataclass(frozen=True)
class Guard:
    """`test` is an expression in `args`, `kwargs` and the names; `reason` says what False means.

    `repair` is a statement that makes the test true again, if there is one.
    """

    test: str
    reason: str
    repair: str = ""


def is_plain(x: Any) -> bool:
    """Whether `x` can never change, so that an equal value will do in its place."""
    kind = type(x)
    if kind is tuple:
        return all(map(is_plain, x))
    return kind in _PLAIN or (issubclass(kind, np.generic | np.dtype) and kind is not np.void)


def equal(a: Any, b: Any) -> bool:
    """Whether `a` can stand in for the plain value or bound method `b`."""
    return type(a) is type(b) and (a == b if type(b) is MethodType else frozen(a) == frozen(b))


def same_items(now: Iterable[Any], before: Sequence[Any]) -> bool:
    """Whether `now` gives the very objects of `before`, in order."""
    now = list(now)
    return len(now) == len(before) and all(map(operator.is_, now, before))


@lru_cache(maxsize=16)  # recordings of one step have much the same guards
def _compiled(source: str) -> CodeType:
    return compile(source, "<compiled step>", "exec")


class Names:
    """The objects that generated code refers to, and the place where that code is run."""

    def __init__(self) -> None:
        self.space: dict[str, Any] = {"__name__": __name__, "GONE": GONE, "local": local}
        self.space |= {"equal": equal, "same_items": same_items, "holders": holders}
        self._by_id: dict[int, str] = {}

    def of(self, x: Any) -> str:
        """A name for `x`."""
        if id(x) not in self._by_id:
            self._by_id[id(x)] = self.variable(x)
        return self._by_id[id(x)]

    def identities(self) -> set[int]:
        """The id of each object that has a name so far."""
        return set(self._by_id)

    def variable(self, x: Any) -> str:
        """A new name, which starts out as `x`."""
        name = f"k{len(self.space)}"
        self.space[name] = x
        return name

    def literal(self, x: Any) -> str:
        """An expression for `x`."""
        return repr(x) if type(x) in (int, str, bool) or x is None else self.of(x)

    def same(self, expression: str, x: Any) -> str:
        """A test that `expression` still gives `x`, or something that can stand in for it."""
        if x is None or type(x) is bool:
            return f"{expression} is {x}"
        if is_plain(x) or type(x) is MethodType:
            return f"({expression} is {self.of(x)} or equal({expression}, {self.of(x)}))"
        return f"{expression} is {self.of(x)}"

    def laid_out(self, expression: str, like: Any) -> str:
        """A test that `expression` has the shape and the dtype of `like`."""
        mine, dtype = f"{expression}.dtype", self.of(like.dtype)
        shape = f"{expression}.shape == {tuple(like.shape)}"
        return f"{shape} and ({mine} is {dtype} or {mine} == {dtype})"

    def same_aliasing(self, objects: Mapping[str, object], known: set[int]) -> list[Guard]:
        """Guards on which of some expressions give one object, or one whose id is `known`."""
        tests: list[str] = []
        firsts: dict[int, str] = {}
        for place, x in objects.items():
            if id(x) in known or id(x) in firsts:
                tests.append(f"{place} is {self.of(x) if id(x) in known else firsts[id(x)]}")
            else:
                firsts[id(x)] = place
                tests.append(f"id({place}) not in {self.of(known)}")
        if len(firsts) > 3:
            identities = ", ".join(f"id({x})" for x in firsts.values())
            tests.append(f"len({{{identities}}}) == {len(firsts)}")
        else:
            tests += [f"{a} is not {b}" for a, b in combinations(firsts.values(), 2)]
        return [Guard(test, "an argument is another object than was expected") for test in tests]

    def function(
        self, body: Iterable[str], parameters: Iterable[str] = ("args", "kwargs")
    ) -> Callable[..., Any]:
        """A function with the given lines, which can use these names."""
        lines = [f"def step({', '.join(parameters)}):", *(f"    {line}" for line in body)]
        made: dict[str, Callable[..., Any]] = {}
        exec(_compiled("\n".join(lines)), self.space, made)
        return made["step"]

    def first_broken(self, guards: Sequence[Guard]) -> Callable[[Any, Any], str | None]:
        """A function of `args` and `kwargs` that gives the reason of the first false guard."""
        lines = ["try:", "    pass"]
        for x in guards:
            lines += [f"    reason = {x.reason!r}", f"    if not ({x.test}): return reason"]
        return self.function([*lines, "except GONE: return reason"])

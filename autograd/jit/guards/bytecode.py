"""What a function's instructions can do with each of its variables.

Code that only ever says `cfg.lr` cannot depend on the rest of `cfg`. That is the one conclusion
drawn here: an instruction that is not understood counts as a use of the whole object.
"""

import dis
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

# A use is the chain of attributes that is taken from a variable, such as ("opt", "step").
# An item with a constant text for its key is a link too: `cfg["lr"]` is ("[lr",).
Use = tuple[str, ...]
WHOLE: Use = ()
LENGTH, IDENTITY = "len()", "is"  # these may end a chain
ITEM = "["
VARIABLE = "variable"  # the right side of an `is` that is no constant

_SUBSCRIPTS = {("BINARY_SUBSCR", ""), ("BINARY_OP", "[]")}
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD"}
_GLOBALS = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}
_ONE_VARIABLE = {"LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_DEREF", "LOAD_GLOBAL"}
_PADDING = {"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL"}
# These reach variables that no instruction names. `super()` does so with the first argument.
_SEE_LOCALS = {"locals", "vars", "eval", "exec", "super"}


class Uses(NamedTuple):
    """How some code uses its globals, and its arguments and closure variables."""

    globals: dict[str, set[Use]]
    variables: dict[str, set[Use]]
    imports: set[str]
    words: set[str]  # its attribute names and its text constants
    identities: set[object]  # the right sides of its `is` tests: True, False or VARIABLE
    branches: bool  # it has a conditional jump or an exception handler


@lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname not in _PADDING]


@lru_cache(maxsize=4096)
def uses_in(code: CodeType) -> Uses:
    """The uses in `code`, with those that inner functions make of its variables."""
    steps = _instructions(code)
    texts = [x for c in code.co_consts for x in (c if isinstance(c, tuple | frozenset) else [c])]
    uses = Uses(
        defaultdict(set),
        defaultdict(set),
        {i.argval for i in steps if i.opname == "IMPORT_NAME"},
        {*code.co_names, *(x for x in texts if isinstance(x, str))},
        {_right_side(a) for a, b in pairwise(steps) if b.opname == "IS_OP"} - {None},
        _branches(steps),
    )
    if "id" in code.co_names and any(i.opname in _GLOBALS and i.argval == "id" for i in steps):
        uses.identities.add(VARIABLE)
    cells = {*code.co_cellvars, *code.co_freevars}
    for at, step in enumerate(steps):
        if step.opname in _GLOBALS:
            uses.globals[step.argval].add(_use(steps, at))
        elif "DEREF" in step.opname and (step.argval in code.co_freevars or "LOAD" in step.opname):
            uses.variables[step.argval].add(_use(steps, at))
        elif "LOAD_FAST" in step.opname:
            for name, use in _fast_loads(steps, at):
                if name not in cells:  # a cell is loaded only to be handed to an inner function
                    uses.variables[name].add(use)
    for inner in code.co_consts:
        for name in inner.co_freevars if isinstance(inner, CodeType) else ():
            uses.variables[name] |= uses_in(inner).variables.get(name, set())
    if not _SEE_LOCALS.isdisjoint(uses.globals):
        for name in (*code.co_varnames, *cells):
            uses.variables[name].add(WHOLE)
    return uses


def uses_of_self(method: CodeType) -> set[Use]:
    """The uses that a method makes of its first argument."""
    return uses_in(method).variables.get(method.co_varnames[0], set())


def _branches(steps: Sequence[dis.Instruction]) -> bool:
    """The jump that decides whether a `with` block swallows an exception does not count."""
    in_with = False
    for step, following in pairwise(steps):
        if step.opname == "PUSH_EXC_INFO":
            in_with = following.opname == "WITH_EXCEPT_START"
            if not in_with:
                return True
        elif "_IF_" in step.opname:
            if not in_with:
                return True
            in_with = False
    return False


def _right_side(step: dis.Instruction) -> object:
    if "CONST" not in step.opname:
        return VARIABLE
    return step.argval if type(step.argval) is bool else None


def _fast_loads(steps: Sequence[dis.Instruction], at: int) -> Iterator[tuple[str, Use]]:
    """Since Python 3.13, one instruction may handle two variables."""
    *first, last = steps[at].argval if isinstance(steps[at].argval, tuple) else [steps[at].argval]
    if first and steps[at].opname.startswith("LOAD"):
        yield first[0], WHOLE
    yield last, _use(steps, at)


def _use(steps: Sequence[dis.Instruction], at: int) -> Use:
    if "LOAD" not in steps[at].opname:
        return WHOLE
    chain, end = _chain(steps, at + 1)
    before, after = steps[at - 1], steps[end]
    if (before.opname, before.argval, after.opname, after.arg) == ("LOAD_GLOBAL", "len", "CALL", 1):
        return (*chain, LENGTH)
    if after.opname in _ONE_VARIABLE:
        after = steps[end + 1]
    return (*chain, IDENTITY) if after.opname == "IS_OP" else chain


def _chain(steps: Sequence[dis.Instruction], at: int) -> tuple[Use, int]:
    """The attributes and items that are taken from `at` on, and the position after them."""
    chain: list[str] = []
    while True:
        step = steps[at]
        if step.opname in _ATTRIBUTES:
            if step.argval == "get" and _ends_call(steps, at + 1, 1):
                chain.append(ITEM + steps[at + 1].argval)
                return tuple(chain), at  # nothing more is concluded about the result
            chain.append(step.argval)
            at += 1
        elif _is_text(step) and (steps[at + 1].opname, steps[at + 1].argrepr) in _SUBSCRIPTS:
            chain.append(ITEM + step.argval)
            at += 2
        else:
            return tuple(chain), at


def _is_text(step: dis.Instruction) -> bool:
    return step.opname == "LOAD_CONST" and type(step.argval) is str


def _ends_call(steps: Sequence[dis.Instruction], at: int, position: int) -> int | None:
    """Where a call ends whose argument at `position` is a text, with at most a default after it."""
    if _is_text(steps[at]):
        has_default = steps[at + 1].opname in _CONSTANTS | _ONE_VARIABLE
        call = steps[at + 1 + has_default]
        if (call.opname, call.arg) == ("CALL", position + has_default):
            return at + 2 + has_default
    return None


def computes_names(code: CodeType) -> bool:
    """Whether `code` may ask for an attribute whose name it does not spell."""
    steps = _instructions(code)
    for at, step in enumerate(steps):
        if step.opname == "MATCH_CLASS":
            return True
        if "CONST" not in step.opname and step.argval in ("getattr", "setattr"):
            simple = step.opname == "LOAD_GLOBAL" and steps[at + 1].opname in _ONE_VARIABLE
            if not (simple and _ends_call(steps, _chain(steps, at + 2)[1], 2)):
                return True
    return False


def texts_in(code: CodeType) -> Iterator[str]:
    """The text constants of `code` and of its inner functions."""
    for x in code.co_consts:
        yield from texts_in(x) if isinstance(x, CodeType) else [x] if type(x) is str else ()


@cache
def assigned_globals(module: str) -> set[str]:
    """The variables of a module that its functions and methods assign to."""
    members = list(vars(sys.modules[module]).values()) if module in sys.modules else []
    members += [x for kind in members if isinstance(kind, type) for x in vars(kind).values()]
    codes = [x.__code__ for x in members if type(x) is FunctionType]
    codes = [code for code in codes if dis.opmap["STORE_GLOBAL"] in code.co_code[::2]]  # for speed
    return {i.argval for code in codes for i in _instructions(code) if i.opname == "STORE_GLOBAL"}


def is_updating_data(frame: FrameType) -> bool:
    """Whether `frame` is in a statement that ends by assigning to some `.data`."""
    for step in _instructions(frame.f_code):
        ends = any(word in step.opname for word in ("STORE", "POP", "RETURN", "JUMP", "YIELD"))
        if step.offset > frame.f_lasti and ends:
            return (step.opname, step.argval) == ("STORE_ATTR", "data")
    return False

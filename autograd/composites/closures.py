"""What a user's formula takes from outside its arguments. A kernel holds for those values only."""

from __future__ import annotations

import builtins
import dis
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import numpy as np

from autograd.core.op import Op
from autograd.support.site import LIBRARY, package_of

_PACKAGES = LIBRARY | {"numpy", "math", "scipy"}
_BUILTINS = """abs all any bool dict divmod enumerate float int isinstance len list map max min pow
range reversed round slice sorted str sum tuple zip TypeError ValueError"""
_PURE_BUILTINS = {id(getattr(builtins, name)) for name in _BUILTINS.split()}
_EFFECTS = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME"}
# Attributes that lead from NumPy or from a function to state, or to files.
_STATEFUL = {"random", "load", "loadtxt", "genfromtxt", "fromfile", "save", "savez", "savetxt"}
_EXACT = frozenset({bool, int, str, type(None), type(...)})


class MutableError(Exception):
    """The formula may depend on something that can change unseen, so it can have no kernel."""


def fingerprint(x: object, seen: tuple[object, ...] = ()) -> object:
    """A hashable value that is equal only where `x` has the same effect on a formula."""
    kind = type(x)
    if kind in _EXACT:
        return kind, x
    if kind is float or isinstance(x, np.number | np.bool_ | np.dtype):
        return kind, repr(x)  # which tells 0.0 from -0.0, and finds NaN equal
    if type(x) is tuple:
        return tuple([fingerprint(item, seen) for item in x])
    if isinstance(x, Op):
        if x.pure:
            return x
    elif isinstance(x, FunctionType):
        if (formula := vars(x).get("_formula")) is not None:  # another composite
            return fingerprint(formula, seen)
        if package_of(x) not in _PACKAGES:
            return x.__code__ if x in seen else _of_function(x, (*seen, x))
        if not x.__closure__ or package_of(getattr(x, "__wrapped__", None)) in _PACKAGES:
            return x
    elif kind is np.ufunc or kind is type(np.sum) or id(x) in _PURE_BUILTINS:
        return x
    elif isinstance(x, ModuleType | type | BuiltinFunctionType):
        name = x.__name__ if isinstance(x, ModuleType) else str(x.__module__)
        if package_of(x) in _PACKAGES and "random" not in name:
            return x
    raise MutableError


def _of_function(f: FunctionType, seen: tuple[object, ...]) -> object:
    names = _global_names(f.__code__)
    if names is None or vars(f).keys() - {"__wrapped__"}:
        raise MutableError
    try:
        values = [f.__globals__[x] if x in f.__globals__ else vars(builtins)[x] for x in names]
        values += [cell.cell_contents for cell in f.__closure__ or ()]
    except (KeyError, ValueError):  # a name that is not bound yet
        raise MutableError from None
    defaults = f.__defaults__, tuple((f.__kwdefaults__ or {}).items())
    return f.__code__, fingerprint((*values, defaults), seen)


@lru_cache(maxsize=1024)
def _global_names(code: CodeType) -> tuple[str, ...] | None:
    """The globals that `code` and the functions inside it read; None if it may have an effect."""
    names = []
    for step in dis.get_instructions(code):
        is_nonlocal = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        if step.opname in _EFFECTS or is_nonlocal:
            return None
        if step.opname == "LOAD_GLOBAL":
            names.append(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if (more := _global_names(inner)) is None:
                return None
            names += more
    return tuple(dict.fromkeys(names)) if _STATEFUL.isdisjoint(code.co_names) else None

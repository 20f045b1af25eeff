"""The API: every public name, with its signature, so that a change to it shows in a diff.

A line that goes, or changes by more than optional arguments, needs an upgrade step in CHANGELOG.md.
To write the file anew: python -m tests.test_public_names
"""

import inspect
from pathlib import Path
from types import ModuleType

import autograd
import nn

LIST = Path(__file__).with_name("public_names.txt")
BASES = autograd.Tensor, nn.Module, nn.scalar.Module, nn.optim.Optimizer, nn.optim.LRScheduler
RECORD = {"needed", "options", "scope", "saved", "serial", "site"}  # a node's, for the engine alone


class Shown(str):
    __repr__ = str.__str__


def signature(function):
    """Without annotations, whose text depends on the versions of Python and NumPy."""
    parameters = []
    for p in inspect.signature(function).parameters.values():
        named = p.default is not p.empty and hasattr(p.default, "__name__")
        default = Shown(p.default.__name__) if named else p.default
        parameters.append(p.replace(annotation=p.empty, default=default))
    return str(inspect.Signature(parameters))


def is_ours(x):
    return x.__module__.partition(".")[0] in ("autograd", "nn", "glassgrad")


def members(kind, name):
    """Without those that a class has, with the same signature, from one of `BASES`."""

    def described(kind):
        keys = {key for base in filter(is_ours, kind.__mro__) for key in vars(base)} - RECORD
        values = {key: getattr(kind, key) for key in keys if key[0] != "_"}
        return {key + (signature(x) if inspect.isroutine(x) else "") for key, x in values.items()}

    bases = [base for base in BASES if base in kind.__mro__[1:]]
    return [f"{name}.{member}" for member in described(kind).difference(*map(described, bases))]


def lines(module):
    for key in module.__all__:
        name, x = f"{module.__name__}.{key}", getattr(module, key)
        if isinstance(x, ModuleType):
            yield from lines(x)
        elif isinstance(x, type) and issubclass(x, Exception | dict):
            yield f"{name} < {', '.join(base.__name__ for base in x.__bases__)}"
            yield from members(x, name)
        elif isinstance(x, autograd.Op):
            yield f"{name} = {x!r}"
        else:
            yield f"{name}{signature(x) if callable(x) else ''}"
            yield from members(x, name) if isinstance(x, type) else ()


def public_names():
    return sorted({line for package in (autograd, nn) for line in lines(package)})


def test_the_public_names_are_those_on_the_list():
    assert public_names() == LIST.read_text("utf-8").splitlines()


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in public_names()), "utf-8")

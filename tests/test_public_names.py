"""What programs may rely on for good: every public name, with its signature.

A line of public_names.txt may be added, or extended by optional arguments, and never taken away.
To write the file anew: python -m tests.test_public_names
"""

import inspect
from pathlib import Path
from types import ModuleType

import autograd
import nn

LIST = Path(__file__).with_name("public_names.txt")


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
    return x.__module__.partition(".")[0] in ("autograd", "nn")


def members(kind, name, described):
    """A member is listed under the first public class that has it."""
    for base in filter(is_ours, kind.__mro__):
        if base is not kind and base in described:
            continue
        for key, member in vars(base).items():
            if key[0] != "_" and inspect.getattr_static(kind, key) is member:
                value = getattr(kind, key)
                yield f"{name}.{key}{signature(value) if inspect.isroutine(value) else ''}"


def lines(module, described):
    for key in module.__all__:
        name, x = f"{module.__name__}.{key}", getattr(module, key)
        if isinstance(x, ModuleType):
            yield from lines(x, described)
        elif isinstance(x, type) and issubclass(x, Exception):
            yield f"{name} < {', '.join(base.__name__ for base in x.__bases__)}"
        elif isinstance(x, autograd.Op):
            yield f"{name} = {x!r}"
        else:
            yield f"{name}{signature(x) if callable(x) else ''}"
            yield from members(x, name, described) if isinstance(x, type) else ()


def public_names():
    described = {nn.Module, nn.optim.Optimizer, autograd.Tensor}
    return sorted({line for package in (autograd, nn) for line in lines(package, described)})


def test_the_public_names_are_those_on_the_list():
    assert public_names() == LIST.read_text("utf-8").splitlines()


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in public_names()), "utf-8")

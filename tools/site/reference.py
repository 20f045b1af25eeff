"""Write docs/reference/ from the docstrings, with a page for each family of names."""

import ast
import builtins
import doctest
import functools
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType

import autograd
import nn

# A name goes to the page with the longest prefix of its `home`.
FAMILIES = {
    "Tensor": ["autograd.core.tensor"],
    "Value": ["autograd.core.value", "nn.scalar"],
    "Ops, modes and the graph": ["autograd"],
    "New tensors": ["autograd.creation", "autograd.ops.random"],
    "Entry by entry": ["autograd.ops.elementwise", "autograd.ops.logic"],
    "Reductions": ["autograd.ops.reduce", "autograd.ops.statistics"],
    "Shapes and indexing": ["autograd.ops.shape", "autograd.ops.arrange"],
    "Linear algebra": ["autograd.linalg", "autograd.ops.products", "autograd.ops.contractions"],
    "Complex numbers and the FFT": ["autograd.fft", "autograd.ops.complex_numbers"],
    "Special functions": ["autograd.special"],
    "SciPy": ["autograd.scipy"],
    "Transforms": ["autograd.transforms", "nn.stateless"],
    "Drawing and plots": ["autograd.viz", "nn.plot"],
    "Gradient checks": ["autograd.check"],
    "Speed": ["autograd.jit", "autograd.composites"],
    "Modules": ["nn", "nn.layers.containers", "nn.init"],
    "Layers": ["nn.layers"],
    "Activations": ["nn.layers.activations"],
    "Losses": ["nn.layers.losses"],
    "Layers and losses as functions": ["nn.functional"],
    "Ready-made models": ["nn.models"],
    "Training and saving": ["nn.training", "nn.storage"],
    "Optimisers and schedules": ["nn.optim"],
    "Data": ["nn.datasets", "nn.utils"],
    "Distributions": ["nn.distributions"],
    "Estimators": ["nn.estimators"],
}
PAGE_OF = {prefix: title for title, prefixes in FAMILIES.items() for prefix in prefixes}
HEADINGS = {"Args": "Parameters", "Attributes": "Attributes", "Returns": "Returns"}

PACKAGES = {"np": "import numpy as np", "autograd": "import autograd", "nn": "import nn"}


class Shown(str):
    __repr__ = str.__str__


def exported(module):
    """A module's own names, and then those of its public submodules."""
    found = {f"{module.__name__}.{key}": getattr(module, key) for key in module.__all__}
    yield from (row for row in found.items() if not isinstance(row[1], ModuleType))
    for x in found.values():
        yield from exported(x) if isinstance(x, ModuleType) else ()


@functools.cache
def public():
    return {name: x for package in (autograd, nn) for name, x in exported(package) if callable(x)}


def main_name(x):
    """Of an object's public names, the first that ends in its own; None if it is not public."""
    names = [name for name, other in public().items() if other is x]
    own = x.name if isinstance(x, autograd.Op) else getattr(x, "__name__", "")
    return max(names, key=lambda name: name.endswith(f".{own}"), default=None)


def home(name, x):
    """The public submodule that offers it, or else the module that defines it."""
    module = name.rpartition(".")[0]
    if "." in module:
        return module
    if isinstance(x, autograd.Op):
        return "autograd.ops.elementwise" if x.elementwise else "autograd.ops.products"
    return inspect.unwrap(x).__module__


def family(name, x):
    place = home(name, x)
    while place and place not in PAGE_OF:
        place = place.rpartition(".")[0]
    return PAGE_OF[place or name.partition(".")[0]]


def signature(x):
    """Without `self` and the annotations: the docstring says what each parameter takes."""
    if isinstance(x, property) or (isinstance(x, type) and issubclass(x, Exception | dict)):
        return ""
    parameters = [
        p.replace(annotation=p.empty, default=Shown(p.default.__name__))
        if p.default is not p.empty and hasattr(p.default, "__name__")
        else p.replace(annotation=p.empty)
        for p in inspect.signature(x).parameters.values()
        if p.name != "self"
    ]
    return str(inspect.Signature(parameters))


def section(found):
    """A section of a Google-style docstring, as an item of a definition list."""
    text = inspect.cleandoc("\n" + found[2])
    if found[1] != "Returns":
        text = re.sub(r"^([^\s:][^:]*):", r"- `\1`:", text.replace("\n    ", " "), flags=re.M)
    return f"\n{HEADINGS[found[1]]}\n: " + text.replace("\n", "\n  ") + "\n"


def imports(text, owner):
    """The imports that the examples of the public name `owner` take for granted."""
    module, _, own = owner.rpartition(".")
    examples = doctest.DocTestParser().get_examples(text)
    tree = list(ast.walk(ast.parse("".join(example.source for example in examples))))
    names = {node.id for node in tree if isinstance(node, ast.Name)}
    names -= vars(builtins).keys() - {own}
    names -= {node.asname or node.name for node in tree if isinstance(node, ast.alias)}
    names -= {node.arg for node in tree if isinstance(node, ast.arg)}
    names -= {x.id for x in tree if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    lines = [line for name, line in PACKAGES.items() if name in names]
    for home in (module, "autograd"):
        if found := names & set(sys.modules[home].__all__):
            lines.append(f"from {home} import {', '.join(sorted(found))}")
            names -= found
    return "".join(f">>> {line}\n" for line in lines)


def markdown(x, owner):
    text = (inspect.getdoc(x) or "") + "\n"
    text = re.sub(r"^(?=>>> )", imports(text, owner), text, count=1, flags=re.M)
    text = re.sub(rf"^({'|'.join(HEADINGS)}):\n((?:    .*\n)+)", section, text, flags=re.M)
    formulas = r"(?<=\n\n)(?:\S.*\n)*d/d\w+ = .*\n(?:.+\n)*"  # a paragraph with a derivative
    text = re.sub(formulas, r"```text\n\g<0>```\n", text)
    return re.sub(r"^>>> (?:.+\n)+", r"```pycon\n\g<0>```\n", text, flags=re.M)


def summary(x):
    return " ".join((inspect.getdoc(x) or "").partition("\n\n")[0].split())


def link(name):
    return f"{{py:obj}}`~{name}`"


def entry(kind, name, x, owner, more=""):
    fence = "::::" if kind in ("class", "exception") else ":::"
    return f"{fence}{{py:{kind}}} {name}{signature(x)}\n\n{markdown(x, owner)}\n{more}\n{fence}\n"


def members(kind, name):
    """A class's methods and properties. Those that are described elsewhere are only links."""
    bases = [base for base in kind.__mro__[1:] if main_name(base)]
    ours = [
        base for base in kind.__mro__ if base.__module__.partition(".")[0] in ("autograd", "nn")
    ]
    entries, functions = [], []
    for key in sorted({key for base in ours for key in vars(base) if key[0] != "_"}):
        x, function = getattr(kind, key), public().get(f"autograd.{key}")
        if not (inspect.isfunction(x) or inspect.ismethod(x) or isinstance(x, property)):
            continue
        if any(hasattr(b, key) and summary(getattr(b, key)) == summary(x) for b in bases):
            continue
        if function and summary(function) == summary(x):
            functions.append(link(f"autograd.{key}"))
        else:
            role = "property" if isinstance(x, property) else "method"
            entries.append(entry(role, key, x, name))
    if functions:
        entries.insert(0, f"These functions are also its methods: {', '.join(functions)}.\n")
    if bases:
        entries.insert(0, f"A subclass of {link(main_name(bases[0]))}.\n")
    return "\n".join(entries)


def describe(name, x):
    if name != main_name(x):
        return f":::{{py:function}} {name}\n\nThe same as {{py:obj}}`{main_name(x)}`.\n:::\n"
    if isinstance(x, type):
        role = "exception" if issubclass(x, Exception) else "class"
        return entry(role, name, x, name, members(x, name))
    return entry("function", name, x, name)


def pages():
    families = {title: [] for title in FAMILIES}
    for name, x in public().items():
        families[family(name, x)].append(name)
    rows = []
    for title, names in families.items():
        names.sort(key=lambda name: (name.count("."), name.lower()))
        file = re.sub(r"\W+", "-", title.lower().replace("'", "")) + ".md"
        entries = [describe(name, public()[name]) for name in names]
        yield file, "\n".join([f"# {title}\n", *entries])
        rows.append(f"| [{title}]({file}) | {' '.join(map(link, names))} |")
    opening = "Every public name, with the text that `name?` or `help(name)` shows at a prompt."
    yield (
        "index.md",
        "\n".join([f"# Reference\n\n{opening}\n", "| family | names |", "|-|-|", *rows]),
    )


def write(app):
    folder, texts = Path(app.srcdir, "docs", "reference"), dict(pages())
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        if path.read_text("utf-8") == texts.get(path.name):
            del texts[path.name]  # Sphinx reads again whatever has been written
        else:
            path.unlink()
    for file, text in texts.items():
        (folder / file).write_text(text, "utf-8")


def setup(app):
    app.connect("builder-inited", write)
    return {"parallel_read_safe": True}

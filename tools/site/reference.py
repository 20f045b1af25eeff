"""Write docs/reference/ from the docstrings, with a page for each family of names."""

import functools
import inspect
import re
from pathlib import Path
from types import ModuleType

from docutils import nodes
from sphinx import addnodes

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


def markdown(x):
    text = (inspect.getdoc(x) or "") + "\n"
    text = re.sub(rf"^({'|'.join(HEADINGS)}):\n((?:    .*\n)+)", section, text, flags=re.M)
    formulas = r"(?<=\n\n)(?:\S.*\n)*d/d\w+ = .*\n(?:.+\n)*"  # a paragraph with a derivative
    text = re.sub(formulas, r"```text\n\g<0>```\n", text)
    return re.sub(r"^>>> (?:.+\n)+", r"```pycon\n\g<0>```\n", text, flags=re.M)


def summary(x):
    return " ".join((inspect.getdoc(x) or "").partition("\n\n")[0].split())


def link(name):
    return f"{{py:obj}}`~{name}`"


def entry(kind, name, x, more=""):
    fence = "::::" if kind in ("class", "exception") else ":::"
    return f"{fence}{{py:{kind}}} {name}{signature(x)}\n\n{markdown(x)}\n{more}\n{fence}\n"


def members(kind):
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
            entries.append(entry("property" if isinstance(x, property) else "method", key, x))
    if functions:
        entries.insert(0, f"These functions are also its methods: {', '.join(functions)}.\n")
    if bases:
        entries.insert(0, f"A subclass of {link(main_name(bases[0]))}.\n")
    return "\n".join(entries)


def describe(name, x):
    if name != main_name(x):
        return f":::{{py:function}} {name}\n\nThe same as {{py:obj}}`{main_name(x)}`.\n:::\n"
    if isinstance(x, type):
        return entry("exception" if issubclass(x, Exception) else "class", name, x, members(x))
    return entry("function", name, x)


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
        path.unlink()
    for file, text in texts.items():
        (folder / file).write_text(text, "utf-8")


def link_names(app, doctree):
    """Code in prose that is a full public name, such as `nn.fit`, leads to its entry."""
    for code in list(doctree.findall(nodes.literal)):
        name = code.astext().partition("(")[0]
        if name in public() and isinstance(code.parent, nodes.paragraph):
            target = {"refdomain": "py", "reftype": "obj", "reftarget": name}
            code.replace_self(addnodes.pending_xref("", code.deepcopy(), **target))


def setup(app):
    app.connect("builder-inited", write)
    app.connect("doctree-read", link_names)
    return {"parallel_read_safe": True}

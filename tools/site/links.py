"""Code in prose that is a public name, such as `nn.fit` or `gradcheck`, leads to its entry."""

import collections
import functools
import re

from docutils import nodes
from reference import main_name, public
from sphinx import addnodes

# On their own, these mostly mean something else here, as `dot` means Graphviz's program.
AMBIGUOUS = {"dot", "full", "gate", "linear", "weights"}


@functools.cache
def spellings():
    """The entries that each spelling may mean: `Adam` and `optim.Adam` are `nn.optim.Adam`."""
    found = collections.defaultdict(set)
    for name, x in public().items():
        parts = name.split(".")
        for start in range(len(parts)):
            found[".".join(parts[start:])].add(main_name(x))
    # On its own, `fit` may as well be an estimator's method.
    for name, x in public().items():
        if name.startswith("nn.") and isinstance(x, type) and hasattr(x, "get_params"):
            for member in dir(x):
                found.pop(member, None)
    return dict(found)


def module_of(name):
    return name.rpartition(".")[0]


def entry_for(spelling, neighbours):
    """Of several meanings, the one whose module the neighbours share, or else the top-level one."""
    if spelling in public():
        return spelling
    if spelling not in spellings():
        owner, _, member = spelling.rpartition(".")
        kind = owner and entry_for(owner, neighbours)
        return f"{kind}.{member}" if kind else None
    modules = collections.Counter(
        module_of(name) for x in neighbours if x != spelling for name in spellings().get(x, ())
    )
    ranks = {x: (modules[module_of(x)], -x.count(".")) for x in spellings()[spelling]}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    return best[0] if len(best) == 1 else None


def own_names(code):
    """What the entry around this code calls its parameters, and itself."""
    node = code
    while node := node.parent:
        if isinstance(node, addnodes.desc):
            yield from re.findall(r"\w+", node[0].astext())


def link_names(app, doctree):
    is_format = app.env.docname == "docs/format"  # its bare words are the keys of a file
    examples = "\n".join(block.astext() for block in doctree.findall(nodes.literal_block))
    variables = set(re.findall(r"(?:\bdef|\bclass) (\w+)", examples))
    for targets in re.findall(r"^ *(?:for )?([\w, ]+) (?:=|in) ", examples, re.MULTILINE):
        variables.update(re.findall(r"\w+", targets))

    for paragraph in list(doctree.findall(nodes.paragraph)):
        codes = [x for x in paragraph.children if isinstance(x, nodes.literal)]
        names = [code.astext().removeprefix("@").partition("(")[0] for code in codes]
        for code, name in zip(codes, names, strict=True):
            if len(name) < 2 or name in variables | AMBIGUOUS or name in own_names(code):
                continue
            if (entry := entry_for(name, names)) and not (is_format and name.isidentifier()):
                target = {"refdomain": "py", "reftype": "obj", "reftarget": entry}
                code.replace_self(addnodes.pending_xref("", code.deepcopy(), **target))


def setup(app):
    app.connect("doctree-read", link_names)
    return {"parallel_read_safe": True}

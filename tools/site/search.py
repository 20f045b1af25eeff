"""Write what search.js looks through: a record for each section and each entry of the reference.

Sphinx's own search ranks whole pages, and finds nothing unless every word of a question is there.
"""

import json
from pathlib import Path

from docutils import nodes
from sphinx import addnodes

PARTS = (nodes.section, addnodes.desc)
UNREAD = (*PARTS, nodes.title, nodes.raw, nodes.math, nodes.math_block, addnodes.desc_signature)


def own_text(node):
    """Without the sections and entries inside it, which have records of their own."""
    if isinstance(node, nodes.TextElement):
        return node.astext()
    children = [x for x in node.children if not isinstance(x, UNREAD)]
    return " ".join(own_text(x) for x in children if "cell_output" not in x.get("classes", ()))


def records(name, doctree):
    page = doctree.next_node(nodes.title).astext()
    for part in doctree.findall(lambda node: isinstance(node, PARTS)):
        is_entry, is_top = isinstance(part, addnodes.desc), part.parent is doctree
        anchor = part[0]["ids"][0] if is_entry else part["ids"][0]
        yield {
            "url": f"{name}.html" if is_top else f"{name}.html#{anchor}",
            "page": page,
            "name" if is_entry else "heading": anchor if is_entry else part[0].astext(),
            "text": " ".join(own_text(part).split()),
        }


def write(app, error):
    if error is None:
        names = sorted(app.env.found_docs - {"docs/reference/index"})  # it lists every name
        found = [record for name in names for record in records(name, app.env.get_doctree(name))]
        text = json.dumps(found, ensure_ascii=False, separators=(",", ":"))
        Path(app.outdir, "_static/records.json").write_text(text, "utf-8")


def setup(app):
    app.connect("build-finished", write)
    return {"parallel_read_safe": True}

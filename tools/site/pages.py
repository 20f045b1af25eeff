"""What some pages get beyond their text: a notebook its download, the playground its program."""

from pathlib import Path

from docutils import nodes
from sphinx import addnodes


def offer_notebook(app, doctree):
    source = Path(doctree["source"])
    if source.suffix == ".ipynb":
        words = nodes.inline(text="Download this notebook")
        link = addnodes.download_reference("", "", words, reftarget=source.name)
        title = doctree.next_node(nodes.title)
        title.parent.insert(1, nodes.paragraph("", "", link, classes=["notebook-download"]))


def add_playground(app, name, template, context, doctree):
    if name == "docs/playground":
        app.add_css_file("playground/page.css")
        app.add_js_file("playground/page.js", type="module")


def setup(app):
    app.connect("doctree-read", offer_notebook, priority=400)  # before downloads are collected
    app.connect("html-page-context", add_playground)
    return {"parallel_read_safe": True}

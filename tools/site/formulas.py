"""Formulas become MathML in the build, so a page needs no script from the network to show them."""

from docutils import nodes
from latex2mathml.converter import convert


def inline(writer, node):
    writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def block(writer, node):
    latex = node.astext().replace("{aligned}", "{align*}")  # the converter knows only the latter
    writer.body.append(f'<div class="formula">{convert(latex, display="block")}</div>')
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (inline, None), (block, None))
    return {"parallel_read_safe": True}

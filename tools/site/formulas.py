"""Formulas become MathML in the build, so a page needs no script from the network to show them."""

import re

from docutils import nodes
from latex2mathml.converter import convert


def mathml(latex, display):
    # The converter knows neither `aligned` nor extra space between rows, such as \\[3pt].
    latex = re.sub(r"(?<=\\\\)\[\d+pt\]", "", latex.replace("{aligned}", "{align*}"))
    # Nor does it leave a space after a function's name, so that sin h would read as sinh.
    name = r"<mi>[a-z]{2,}</mi>(?=<m[ins])"
    return re.sub(name, r'\g<0><mspace width="0.2em"/>', convert(latex, display=display))


def inline(writer, node):
    writer.body.append(mathml(node.astext(), "inline"))
    raise nodes.SkipNode


def block(writer, node):
    writer.body.append(f'<div class="formula">{mathml(node.astext(), "block")}</div>')
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (inline, None), (block, None))
    return {"parallel_read_safe": True}

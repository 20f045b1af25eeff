"""A gradient as a sum over paths, written as text and as LaTeX."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from autograd.core.node import Node
from autograd.ops.operands import quiet
from autograd.support.console import console_safe
from autograd.viz import text
from autograd.viz.data import Data
from autograd.viz.notebook import release_on_rerun

_ENDS = 4  # factors that are written at each end of a long path


class Path(NamedTuple):
    """The `nodes` from the result back, the local derivatives between them, and their product.

    A factor is None where it is a Jacobian, between tensors.
    """

    nodes: list[Node]
    factors: list[float | None]
    contribution: Data


class Equation(NamedTuple):
    """The `line` that defines a node, and those for the nodes that it `mentions`."""

    line: str
    mentions: Mapping[Node, str]


class Explanation:
    """What `explain` returns: `gradient` is the sum of the `paths`' contributions and the `rest`.

    `path_count` includes the paths in `rest`. It is a float, since a deep graph can have 1e300.
    """

    def __init__(
        self,
        derivative: tuple[str, str],
        gradient: Data,
        paths: list[Path],
        path_count: float,
        symbols: Mapping[Node, str],
        equations: Mapping[Node, Equation],
        notes: Sequence[str],
    ) -> None:
        self.gradient, self.paths, self.path_count = gradient, paths, float(path_count)
        self._others = path_count - len(paths)
        parts = [path.contribution for path in paths]
        self.rest = quiet(lambda: gradient - sum(parts))() if self._others else 0.0
        self._derivative, self._symbols, self._notes = derivative, symbols, list(notes)
        if not paths:
            self._notes.append(
                "The result was not computed from it, or the graph is cut on the way."
            )
        used = {x for path in paths for pair in _ends(path) if pair for x in pair}
        lines: dict[Node, str] = {}
        for x, equation in equations.items():
            if x in used:
                lines = {**lines, **equation.mentions, **lines, x: equation.line}
        self._equations = list(lines.values())
        release_on_rerun(self)

    def _release_graph(self) -> None:
        """Replace the nodes of the paths by copies without inputs."""
        copies = {x: type(x)._leaf(x._data) for path in self.paths for x in path.nodes}
        self._symbols = {copy: self._symbols.get(x, "") for x, copy in copies.items()}
        for node, copy in copies.items():
            copy.label = node.label
        self.paths = [
            path._replace(nodes=[*map(copies.__getitem__, path.nodes)]) for path in self.paths
        ]

    def _symbolic(self, path: Path, fraction: Callable[[str, str], str], gap: str) -> Iterator[str]:
        for pair in _ends(path) or [(path.nodes[0], path.nodes[0])]:
            yield gap if pair is None else fraction(*(self._symbols[x] for x in pair))

    def _numeric(self, path: Path) -> str:
        """As in "= 2 × 3 = 6". One factor in square brackets is the product of those left out."""
        result = f"= {text.brief(path.contribution)}"
        factors = [factor for factor in path.factors if factor is not None]
        if len(factors) < max(len(path.factors), 2):
            return result
        written = [text.number(factors[0]), *map(text.factor, factors[1:_ENDS])]
        middle = factors[_ENDS:-_ENDS]
        if len(middle) > 1:
            written.append(f"[{len(middle):,} factors: {text.number(math.prod(middle))}]")
            written += map(text.factor, factors[-_ENDS:])
        else:
            written += map(text.factor, factors[_ENDS:])
        return f"= {' × '.join(written)} {result}"

    def _summary(self) -> Iterator[tuple[str, str]]:
        parts = [path.contribution for path in self.paths]
        if self._others:
            parts.append(self.rest)
            yield f"{counted_paths(self._others, 'more path')} together", text.brief(self.rest)
        if len(parts) > 1:
            terms = " + ".join([text.brief(parts[0]), *map(text.factor, parts[1:])])
            total = text.brief(self.gradient)
            yield "total", f"{terms} = {total}" if isinstance(self.gradient, float) else total

    def _headline(self) -> str:
        if self.path_count <= 1:
            return "along one path:" if self.paths else "since no path leads there."
        return f"the sum over {counted_paths(self.path_count, 'path')}:"

    @console_safe
    def __repr__(self) -> str:
        def fraction(top: str, bottom: str) -> str:
            return f"∂{top}/∂{bottom}"

        lines = [f"{fraction(*self._derivative)} = {text.brief(self.gradient)}, {self._headline()}"]
        for i, path in enumerate(self.paths, 1):
            lines.append(f"{i:3}. {' · '.join(self._symbolic(path, fraction, '…'))}")
            lines.append(f"     {self._numeric(path)}")
        lines += [f"  {what}: {amount}" for what, amount in self._summary()]
        if self._equations:
            lines += ["where", *(f"  {equation}" for equation in self._equations)]
        return "\n".join([*lines, *self._notes])

    def _repr_latex_(self) -> str:
        def fraction(top: str, bottom: str) -> str:
            return rf"\frac{{\partial {latex(top)}}}{{\partial {latex(bottom)}}}"

        headline = rf"= {latex(text.brief(self.gradient))},\ \text{{{self._headline()}}}"
        rows = [f"{fraction(*self._derivative)} &{headline}"]
        for i, path in enumerate(self.paths, 1):
            product = r"\,".join(self._symbolic(path, fraction, r"\cdots"))
            # A long line would be cut off at the edge of the page.
            space = r"\\ &\quad" if len(path.factors) > _ENDS else ""
            rows.append(
                rf"\text{{path {i}:}} &\quad {product} {space} {latex(self._numeric(path))}"
            )
        rows += [rf"\text{{{what}:}} &\quad {latex(amount)}" for what, amount in self._summary()]
        for i, equation in enumerate(self._equations):
            rows.append(("" if i else r"\text{where} ") + rf"&\quad {latex(equation)}")
        rows += [rf"&\quad {latex(note)}" for note in self._notes]
        return "$$\\begin{aligned}\n" + " \\\\[3pt]\n".join(rows) + "\n\\end{aligned}$$"


def _ends(path: Path) -> list[tuple[Node, Node] | None]:
    """The links of a path, with None for the middle of a long one."""
    if len(path.factors) <= 2 * _ENDS + 1:
        return [*pairwise(path.nodes)]
    return [*pairwise(path.nodes[: _ENDS + 1]), None, *pairwise(path.nodes[-_ENDS - 1 :])]


def counted_paths(count: float, word: str) -> str:
    """As in "12 paths" and "3.4e51 paths"."""
    if count < 1e12:
        return text.counted(int(count), word)
    return f"{'more than 1e308' if count == math.inf else text.number(count)} {word}s"


_SIGNS = {
    "\\": r"\backslash", "^": r"\wedge", "~": r"\sim", "<": r"\lt", ">": r"\gt", "`": r"\grave{}",
    "×": r"\times", "−": "-", "∞": r"\infty", "…": r"\ldots", "⟨": r"\langle", "⟩": r"\rangle",
    "²": "{}^2", "³": "{}^3", "=": "=", "+": "+", "(": "(", ")": ")",
    **{sign: "\\" + sign for sign in "{}$%&#_"},
}  # fmt: skip
_ANY_SIGN = re.escape("".join(_SIGNS))
_LETTER = r"(?<![^\W_])[A-Za-z](?![^\W_₀-₉²³])"  # on its own, so a symbol, and set in italics
_ENTRY = r"−?(?:[0-9][0-9.e-]*|NaN|∞)"
_ROW = rf"\[{_ENTRY}(?:, {_ENTRY})*\]"
_TOKEN = re.compile(
    rf"(?P<matrix>\[{_ROW}(?:, {_ROW})*\]|(?<![^ ]){_ROW})|"
    rf" ?(?P<operator>[=+×−]) ?|(?P<sign>[{_ANY_SIGN}])|(?P<lowered>[₀-₉]+)|(?P<letter>{_LETTER})"
    rf"|(?P<words>(?:(?! [=+×−]|{_LETTER})[^{_ANY_SIGN}₀-₉])+)"
)


def latex(words: str) -> str:
    r"""Any text as LaTeX mathematics that reads the same.

    Special signs are set outside \text, where MathJax and KaTeX agree on how to escape them.

    >>> print(latex("v₁ = w_a × 2"))
    v {}_{1} = w \_ a \times 2
    """
    parts = []
    for match in _TOKEN.finditer(words):
        if matrix := match["matrix"]:
            rows = (map(latex, row.split(", ")) for row in matrix.strip("[]").split("], ["))
            entries = r" \\ ".join(" & ".join(row) for row in rows)
            parts.append(rf"\begin{{bmatrix}} {entries} \end{{bmatrix}}")
        elif sign := match["operator"] or match["sign"]:
            parts.append(_SIGNS[sign])
        elif lowered := match["lowered"]:
            parts.append("{}_{" + "".join(str(ord(c) - ord("₀")) for c in lowered) + "}")
        elif match["letter"] or re.fullmatch(r"[0-9.]+", match["words"]):
            parts.append(match[0])
        else:
            parts.append(rf"\text{{{match['words']}}}")
    return " ".join(parts)

"""The inside of a box, in Graphviz's HTML-like labels."""

from __future__ import annotations

import cmath
import html
import math
from collections.abc import Container, Iterable

import numpy as np

from autograd.viz import text
from autograd.viz.data import Array, Data, is_finite, magnitudes
from autograd.viz.summary import summary

INK, MUTED, GRADIENT, ALARM, MARK = "#0f172a", "#566479", "#b93d0b", "#dc2626", "#a21caf"
CAUTION = "#a16207"
_VALUE_TINT, _GRADIENT_TINT = (147, 181, 240), (253, 186, 128)
_MOST_ROWS, _MOST_COLUMNS = 10, 6
_BINS, _BAR_HEIGHT = 11, 14
_Part = tuple[Array, str, tuple[int, int, int], str | None]  # the data, ink, tint and link


def span(words: str, colour: str = INK, size: int = 0, bold: bool = False) -> str:
    """Any text, to be drawn as typed."""
    # Graphviz expands \N and its kin even here, and version 2.43 misreads a bare "]".
    escaped = html.escape(words, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
    escaped = escaped if words.strip() else "&#160;"
    sized = f' POINT-SIZE="{size}"' if size else ""
    return f'<FONT COLOR="{colour}"{sized}>{f"<B>{escaped}</B>" if bold else escaped}</FONT>'


def cell(content: str, **attributes: object) -> str:
    """A cell of a table."""
    return f"<TD{_attributes(attributes)}>{content}</TD>"


def table(rows: Iterable[Iterable[str]], **attributes: object) -> str:
    """A table of cells, without borders or gaps unless they are asked for."""
    attributes = {"border": 0, "cellspacing": 0, "cellpadding": 0, **attributes}
    body = "".join(f"<TR>{''.join(row)}</TR>" for row in rows)
    return f"<TABLE{_attributes(attributes)}>{body}</TABLE>"


def _attributes(attributes: dict[str, object]) -> str:
    return "".join(f' {key.upper()}="{x}"' for key, x in attributes.items() if x is not None)


def banner(words: str, colour: str) -> str:
    """A cell that must catch the eye."""
    # A browser may set bold text wider than Graphviz measured it, and white on white is lost.
    return cell(span(words, "#ffffff", 11, bold=True), bgcolor=colour, cellpadding=6)


def shows_entries(shape: tuple[int, ...]) -> bool:
    """Whether a tensor is small enough to be written out."""
    if len(shape) < 2:
        return math.prod(shape) <= _MOST_ROWS
    return math.prod(shape[:-1]) <= _MOST_ROWS and shape[-1] <= _MOST_COLUMNS


def blank_field(prefix: str, colour: str) -> str:
    """A cell with an empty frame to write a number in."""
    field = cell("", border=1, color=colour, bgcolor="#ffffff", width=44, height=20)
    return cell(table([[*([cell(span(f"{prefix} ", colour))] if prefix else []), field]]))


def numbers(
    value: Data, gradient: Data | None, tagged: bool, masked: bool, blank: Container[str] = ()
) -> list[str]:
    """The cells, one below the other, that show a value and its gradient.

    With `tagged`, each part is a link to "value" or "gradient", by which it can be found in SVG.
    If the value is `masked`, its −∞ are no cause for alarm. Parts in `blank` get an empty field.
    """
    parts: list[_Part] = []
    if "value" not in blank:
        parts.append((np.asarray(value), INK, _VALUE_TINT, "value" if tagged else None))
    if gradient is not None and "gradient" not in blank:
        tag = "gradient" if tagged else None
        parts.append((np.asarray(gradient), GRADIENT, _GRADIENT_TINT, tag))
    return [
        *[blank_field("", INK)] * ("value" in blank),
        *(_entries(parts, masked) if parts else ()),
        *[blank_field("∇", GRADIENT)] * ("gradient" in blank),
    ]


def _entries(parts: list[_Part], masked: bool) -> list[str]:
    shape = parts[0][0].shape
    if 0 in shape:
        return [cell(span("empty", MUTED))]
    if math.prod(shape) == 1:
        return [cell(_scalar(data, colour), href=tag) for data, colour, _, tag in parts]
    if not shows_entries(shape):
        return [cell(_statistics(parts, masked))]
    if len(shape) == 1 and shape[0] > _MOST_COLUMNS:
        shape = (*shape, 1)
    grids = [
        cell(_grid(data.reshape(shape), colour, tint, masked and colour == INK), href=tag)
        for data, colour, tint, tag in parts
    ]
    nabla = cell(span("∇", GRADIENT), href=parts[-1][3], width=18)
    if len(parts) == 1:
        return [cell(table([[nabla] * (parts[0][1] == GRADIENT) + grids], align="center"))]
    if shape[-1] > 3 and shape[-1] > math.prod(shape[:-1]):  # too wide to stand side by side
        return [cell(table([[cell(""), grids[0]], [nabla, grids[1]]], cellspacing=1))]
    return [cell(table([[grids[0], nabla, grids[1]]]))]


def _scalar(data: Data, colour: str) -> str:
    words = ("∇ " if colour == GRADIENT else "") + text.number(data)
    return span(words, colour) if is_finite(data) else span(words, ALARM, bold=True)


def _grid(data: Array, colour: str, tint: tuple[int, int, int], masked: bool) -> str:
    """Every entry, shaded by its size. The matrices of a stack are set apart by a gap."""
    sizes = magnitudes(data)
    peak = float(sizes[np.isfinite(sizes)].max(initial=0)) or 1.0
    width = 20 if data.dtype.kind not in "fc" else 36
    rows = []
    for i, entries in enumerate(data.reshape(-1, data.shape[-1]).tolist()):
        if i and data.ndim > 2 and i % data.shape[-2] == 0:
            rows.append([cell("", height=4, colspan=len(entries))])
        row = []
        for x in entries:
            words = text.number(int(x) if isinstance(x, bool) else x, 3)
            if cmath.isfinite(x):
                ink = "#7c2d12" if colour == GRADIENT else colour
                content, fill = span(words, ink, 11), _shade(tint, abs(x) / peak)
            elif masked:
                content, fill = span(words, MUTED, 11), "#e2e8f0"
            else:
                content, fill = span(words, "#ffffff", 11, bold=True), ALARM
            row.append(cell(content, bgcolor=fill, width=width))
        rows.append(row)
    return table(rows, cellspacing=1, cellpadding=2, bgcolor="#ffffff")


def _shade(tint: tuple[int, int, int], strength: float) -> str:
    share = 0.12 + 0.88 * float(strength) if strength else 0.0
    return "#" + "".join(f"{round(255 + (channel - 255) * share):02x}" for channel in tint)


def _statistics(parts: list[_Part], masked: bool) -> str:
    """A row for the value and one for the gradient."""
    rows = []
    for data, colour, tint, tag in parts:
        figures, counts, flaws = summary(data, _BINS)
        headings = [cell(span(word, MUTED, 11) if word else "") for word in ("", *figures, "")]
        words = ["∇" if colour == GRADIENT else "", *figures.values()]
        row = [cell(span(f" {word} ", colour, 11) if word else "", href=tag) for word in words]
        rows.append([*row, cell(_histogram(counts, tint), href=tag)])
        if flaws:
            calm = masked and colour == INK
            flaws = flaws.replace("infinite", "masked") if calm else flaws
            content = span(flaws, MUTED if calm else ALARM, 11, bold=not calm)
            rows.append([cell(content, colspan=len(headings), href=tag)])
    return table([headings, *rows], cellpadding=2)


def _histogram(counts: list[int], tint: tuple[int, int, int]) -> str:
    """Bars from the smallest entry to the largest."""
    if not counts:
        return ""
    bars = []
    for count in counts:
        height = math.ceil(_BAR_HEIGHT * count / max(counts))
        size = {"fixedsize": "true", "width": 4, "height": height}
        bar = (
            table([[cell("")]], bgcolor=_shade(tint, 1.25), valign="bottom", **size)
            if count
            else ""
        )
        bars.append(cell(bar, width=4, height=_BAR_HEIGHT, valign="bottom"))
    return table([bars])

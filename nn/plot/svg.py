"""Two small charts as SVG text, for outputs that must be quick and need no matplotlib.

Text and axes are drawn in `currentColor`, so that they follow a notebook's light or dark theme.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from html import escape

COLOURS = ("#3b8ede", "#e07b28")  # each has a contrast of 3 or more on white and on black
MOST_POINTS = 300


def _svg(width: int, height: int, title: str, parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'role="img" aria-label="{title}" style="max-width:100%;height:auto" font-size="11" '
        f'font-family="sans-serif" fill="currentColor">{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "") -> str:
    fill = colour or "currentColor"
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{fill}">{escape(words)}</text>'
    )


def _line(points: Sequence[tuple[float, float]], colour: str = "") -> str:
    pen = f'"{colour}" stroke-width="1.8"' if colour else '"currentColor" opacity=".2"'
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke={pen}/>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>'


def curves(by_name: Mapping[str, Sequence[float]], epochs: int) -> str:
    """Curves against the epoch, on an axis that has room for so many `epochs`."""
    left, right, top, bottom = 56, 440, 22, 150
    finite = [y for curve in by_name.values() for y in curve if math.isfinite(y)] or [0.0]
    low, high = min(0.0, *finite), max(0.0, *finite)
    span = high - low or 1.0
    parts = [_text((left + right) / 2, bottom + 16, "epoch")]
    parts += [_text(left, bottom + 16, "1"), _text(right, bottom + 16, str(epochs))]
    for share in (0, 0.5, 1):
        y = bottom - share * (bottom - top)
        parts += [_line([(left, y), (right, y)])]
        parts += [_text(left - 6, y + 4, f"{low + share * span:.3g}", "end")]
    legend = left
    for i, (name, curve) in enumerate(by_name.items()):
        shown = [*range(0, len(curve) - 1, len(curve) // MOST_POINTS + 1), len(curve) - 1]
        points = [
            (
                left + (right - left) * epoch / max(epochs - 1, 1),
                bottom - (bottom - top) * (curve[epoch] - low) / span,
            )
            for epoch in shown
            if curve and math.isfinite(curve[epoch])
        ]
        colour = COLOURS[i % len(COLOURS)]
        parts += [_line(points, colour), *(_dot(x, y, colour) for x, y in points[-1:])]
        parts += [_text(legend, 12, name, "start", colour)]
        legend += 7 * len(name) + 24
    return _svg(right + 24, bottom + 22, "the loss by epoch", parts)


def profiles(
    rows: Sequence[str], panels: Mapping[str, Sequence[float]], marked: Collection[int]
) -> str:
    """A panel for each quantity, with a dot for each row on a logarithmic axis."""
    names = [name if len(name) <= 28 else f"…{name[-27:]}" for name in rows]
    margin, width, gap, top = 24 + 6 * max(5, *map(len, names)), 150, 44, 32
    ys = [top + 16 * i for i in range(len(rows))]
    bottom, right = ys[-1] + 10, margin + len(panels) * (width + gap) - gap // 2
    parts = [
        f'<rect y="{ys[i] - 8}" width="{right}" height="16" fill="{COLOURS[1]}" opacity=".22"/>'
        for i in marked
    ]
    parts += [_text(margin - 16, y + 4, x, "end") for x, y in zip(names, ys, strict=True)]
    parts += [_text(margin - 16, 12, "layer", "end")]
    for i, (title, sizes) in enumerate(panels.items()):
        left = margin + i * (width + gap)
        logs = {y: math.log10(x) for y, x in zip(ys, sizes, strict=True) if 0 < x < math.inf}
        low = math.floor(min(logs.values(), default=-1))
        half = max(1, math.ceil((max(logs.values(), default=0) - low) / 2))
        parts += [_text(left + width / 2, 12, title)]
        for tick in range(3):
            x, power = left + tick * width / 2, low + tick * half
            label = f"{10.0**power:g}" if abs(power) < 4 else f"1e{power}"
            parts += [_line([(x, top - 10), (x, bottom)]), _text(x, bottom + 14, label)]
        points = [(left + width * (log - low) / (2 * half), y) for y, log in logs.items()]
        parts += [_line(points, COLOURS[0]), *(_dot(x, y, COLOURS[0]) for x, y in points)]
        for y, size in zip(ys, sizes, strict=True):
            if y not in logs:  # 0, infinity and NaN have no place on the axis
                parts += [_text(left + 4, y + 4, f"{size:g}".replace("nan", "–"), "start")]
    return _svg(right, bottom + 20, "sizes by layer", parts)

"""Where the boxes and arrows of a view go. Graphviz sees only their sizes, never their text."""

from __future__ import annotations

import math
import shlex
from typing import Any

from autograd.viz.picture import lay_out

Record = dict[str, Any]
_LETTER, _LINE, _PADDING = 7.6, 17, 10  # pixels, for the style sheet's 13 px in a wide font
_STEP, _WIDEST, _SCALAR = 20, 360, 22  # widths come in steps, so that views can share a layout
_BOLD, _CELL = 1.1, 820


def sizes(boxes: list[Record]) -> list[tuple[int, int]]:
    """The width and the height of each box."""
    found = []
    for box in boxes:
        lines = [box["title"], *(words for words, _ in box.get("marks", ()))]
        lines += [box["note"]] if box.get("note") else []
        numbers = f"{box['value']}  ∇ {box['gradient']}" if box["gradient"] else box["value"]
        title = _BOLD * len(box["title"]) + 2 * ("group" in box)
        figures = _SCALAR if box["scalar"] and box["gradient"] else len(numbers)
        letters = max(title, figures, *map(len, lines))
        width = min(_STEP * math.ceil((letters * _LETTER + 14) / _STEP), _WIDEST)
        found.append((max(width, 80), _LINE * (len(lines) + 1) + _PADDING))
    return found


def source(boxes: list[Record], arrows: list[list[Any]], rankdir: str) -> str:
    """DOT text, which is the same for views that differ only in their numbers."""
    measures = sizes(boxes)
    packed = len(arrows) <= len(boxes) - 4  # in separate pieces, which go on a grid
    gap, beside = 0.3, 0.17
    if any(label for _, _, label, _ in arrows):
        # Graphviz keeps no room for labels in pieces that it packs, so there the ranks stand back.
        gap = 0.2 if not packed else 0.5 if rankdir == "TB" else 1.4
        beside = 0.45 if packed and rankdir == "TB" else beside
    lines = [f"rankdir={rankdir} nodesep={beside} ranksep={gap}"]
    if packed:
        if not arrows:
            measures = [max(measures)[:1] + size[1:] for size in measures]
        pieces = len(boxes) - len(arrows)
        width = max(measures)[0] * (1 if not arrows else 2) + 40
        columns = min(max(_CELL // width, 1), math.ceil(math.sqrt(pieces)))
        lines.append(f'pack=16 packmode="array_u{columns}"')
    lines.append('node [shape=box fixedsize=true label=""] edge [dir=none fontsize=13]')
    for i, (width, height) in enumerate(measures):
        lines.append(f"{i} [width={width / 72:.3f} height={height / 72:.3f} sortv={i + 1}]")
    for tail, head, label, _ in arrows:
        room = "0" * (10 * math.ceil(len(label) / 10))
        lines.append(f"{tail} -> {head}" + (f" [label={room}]" if room and not packed else ""))
    return "digraph {\n" + "\n".join(lines) + "\n}"


def laid_out(source: str, arrows: list[list[Any]], timeout: float | None) -> Record:
    """Each box's middle and size, and each arrow's Bézier points and label, in pixels."""
    first, *rows = map(shlex.split, lay_out(source, "dot", "plain", timeout).decode().splitlines())
    top = float(first[3])

    def points(words: list[str]) -> list[list[int]]:
        pairs = zip(words[::2], words[1::2], strict=True)
        return [[round(72 * float(x)), round(72 * (top - float(y)))] for x, y in pairs]

    boxes, curves = {}, dict[tuple[int, int], Record]()
    for kind, *words in rows:
        if kind == "node":
            boxes[int(words[0])] = points(words[1:3])[0] + [
                round(72 * float(x)) for x in words[3:5]
            ]
        elif kind == "edge":
            end = 3 + 2 * int(words[2])
            label = points(words[end + 1 : end + 3])[0] if len(words) > end + 2 else None
            curves[int(words[0]), int(words[1])] = {"points": points(words[3:end]), "label": label}
    for tail, head, words, _ in arrows:
        if words and (curve := curves[tail, head])["label"] is None:
            (x0, y0), *_, (x1, y1) = curve["points"]
            # Going down, arrows into one box converge, and have more room near their start.
            share = 0.5 if "rankdir=LR" in source else 0.35
            curve["label"] = [round(x0 + share * (x1 - x0)), round(y0 + share * (y1 - y0))]
    return {
        "boxes": [boxes[i] for i in range(len(boxes))],
        "arrows": [curves[tail, head] for tail, head, *_ in arrows],
    }

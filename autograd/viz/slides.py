"""Each step of an animation as a picture of its own. It mirrors `show` in animation.js.

All steps have the same layout: what is not known yet is drawn in a transparent colour.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from autograd.viz.dot import attributes
from autograd.viz.labels import cell, span, table
from autograd.viz.picture import Picture, write
from autograd.viz.steps import Step

_ACCENTS = {"forward": "#2563eb", "backward": "#c2410c"}
_FAINT, _CLEAR = "#cbd5e1", "transparent"
_ID = re.compile(r'.*[ \[]id="([ne]\d+)"')
_LABEL = re.compile(r"(?<=label=<)<TABLE.*</TABLE>(?=>)")
# Graphviz 2 writes transparent text into SVG as nearly white.
_CLEAR_TEXT = re.compile(rb'<text [^>]*fill="(#fffffe|transparent|none)"[^>]*>[^<]*</text>')
_LETTER, _LINE = 9, 19  # points, for the caption and the gradients


def slides(picture: Picture, steps: Sequence[Step]) -> Iterator[Picture]:
    """The steps in order. In `picture`, each number is a link to "value", "gradient" or "local"."""
    keys = [match and match[1] for match in map(_ID.match, picture.body)]
    widths: dict[str, int] = {}
    for step in steps:
        if isinstance(words := step.get("gradient"), str):
            widths[step["boxes"][0]] = max(widths.get(step["boxes"][0], 0), _LETTER * len(words))
    caption_width = _LETTER * max(len(line) for step in steps for line in step["lines"])
    caption_lines = max(len(step["lines"]) for step in steps)
    reached = {"forward": set[str](), "backward": set[str]()}
    gradients: dict[str, str | bool] = {}
    for number, step in enumerate(steps, 1):
        current, accent = {*step["boxes"], *step["arrows"]}, _ACCENTS[step["phase"]]
        reached[step["phase"]] |= current
        if "gradient" in step:
            gradients[step["boxes"][0]] = step["gradient"]
        body = []
        for line, key in zip(picture.body, keys, strict=True):
            if key is not None:
                known = {
                    "value": key in reached["forward"],
                    "gradient": gradients.get(key, False),
                    "local": key in reached["backward"],
                }
                line = _with_known_numbers(line, known, widths.get(key, 0))
                line = line.rstrip() + _style(key, key in current, known["value"], accent) + "\n"
            body.append(line)
        rows = [span(f"{step['phase']} · {number} / {len(steps)}", accent, 14, bold=True)]
        rows += [span(words, size=14) for words in step["lines"]]
        rows += [span("")] * (caption_lines + 1 - len(rows))
        size = {"width": caption_width, "height": _LINE, "fixedsize": "true"}
        caption = table([[cell(row, **size)] for row in rows])
        body.append(f"\tgraph{attributes(label=f'<{caption}>', labelloc='t')}\n")
        yield Picture(body=body, timeout=picture.timeout)


def _style(key: str, is_current: bool, is_reached: object, accent: str) -> str:
    """A second attribute list, which overrides the first. A box's line width would move others."""
    if is_current:
        return attributes(color=accent, fillcolor="#fff7d6" if key[0] == "n" else None)
    return "" if is_reached else attributes(color=_FAINT)


def _with_known_numbers(line: str, known: dict[str, str | bool], gradient_width: int) -> str:
    def rewritten(label: re.Match[str]) -> str:
        root = ElementTree.fromstring(label[0])
        for part in root.iter("TD"):
            if (kind := part.attrib.pop("HREF", None)) is None:
                continue
            if kind == "gradient" and gradient_width:
                words = known[kind]
                *_, innermost = part.iter()
                innermost.text = words if isinstance(words, str) else "∇"
                part.set("WIDTH", str(gradient_width))
            for element in () if known[kind] else part.iter():
                element.attrib.update({k: _CLEAR for k in element.attrib if k.endswith("COLOR")})
        text = ElementTree.tostring(root, encoding="unicode", short_empty_elements=False)
        return text.replace("]", "&#93;")  # as in labels.span

    return _LABEL.sub(rewritten, line)


def save_slides(pictures: Sequence[Picture], path: Path) -> list[str]:
    """Write one PDF with a page for each picture, or numbered files such as step-01.svg."""
    if (format := path.suffix[1:].lower()) == "pdf":
        return [write(path, _pdf(pictures))]
    images, digits = [picture.pipe(format) for picture in pictures], len(str(len(pictures)))
    if format == "svg":
        images = [_CLEAR_TEXT.sub(b"", image) for image in images]
    return [
        write(path.with_stem(f"{path.stem}-{number:0{digits}}"), image)
        for number, image in enumerate(images, 1)
    ]


def _pdf(pictures: Sequence[Picture]) -> bytes:
    """Graphviz writes only single pages, so Pillow joins images of them."""
    try:
        from PIL import Image
    except ImportError as error:
        raise ImportError("a PDF of the steps needs Pillow: pip install pillow") from error
    dpi, file = 288, io.BytesIO()
    for picture in pictures:
        picture.graph_attr["dpi"] = str(dpi)
    first, *rest = (Image.open(io.BytesIO(x.pipe("png"))).convert("RGB") for x in pictures)
    first.save(file, "PDF", save_all=True, append_images=rest, resolution=dpi, quality=95)
    return file.getvalue()

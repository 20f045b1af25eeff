"""Regenerate docs/pictures/ by running the code of docs/drawing.md.

The film of the widget needs playwright, and chromium on PATH.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parents[1] / "docs"
RENAMED = {"graph.png": "readme.png"}
OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


def run_examples(folder: Path) -> None:
    """Run the page's blocks in order; they write their files into `folder`."""
    page = (DOCS / "drawing.md").read_text(encoding="utf-8")
    namespace: dict[str, object] = {}
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        for block in re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
            exec(block, namespace)


def with_palette(image: Image.Image) -> Image.Image:
    """The image in 256 colours, which takes far fewer bytes."""
    return image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)


def frames(widget: Path) -> Iterator[Image.Image]:
    """A screenshot of each step of a saved animation."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or sys.exit("steps.gif needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1100, "height": 700})
        page.goto(widget.as_uri())
        for _ in range(int(page.get_attribute("input", "max") or 0) + 1):
            shot = page.locator(".glassgrad-steps").screenshot()
            yield Image.open(io.BytesIO(shot)).convert("RGB")
            page.keyboard.press("ArrowRight")


def save_film(shots: list[Image.Image], path: Path) -> None:
    """One palette serves all frames, so that each stores only what has changed."""
    width, height = shots[0].size
    ends = Image.new("RGB", (width, 2 * height))
    ends.paste(shots[0], (0, 0))
    ends.paste(shots[-1], (0, height))
    palette = ends.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (shot.quantize(palette=palette, dither=Image.Dither.NONE) for shot in shots)
    pauses = [1500] * len(rest) + [4000]
    first.save(path, save_all=True, append_images=rest, duration=pauses, loop=0)


def main() -> None:
    target = DOCS / "pictures"
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_examples(folder)
        for path in folder.glob("*.png"):
            with Image.open(path) as image:
                with_palette(image).save(target / RENAMED.get(path.name, path.name), optimize=True)
        save_film(list(frames(folder / "steps.html")), target / "steps.gif")
    for path in sorted(target.iterdir()):
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()

"""Make the pictures of the manual from its examples: python tools/pictures.py [PAGE...]

A page that shows pictures/NAME.png has an example that writes NAME.png, or one that ends in a bare
name, whose figure a notebook would show. Such figures and the films of the widgets need
playwright, and chromium on PATH.
"""

import io
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.explore import box
from benchmarks.lab import ROOT, chromium
from tools.examples import programs, run

Frame = tuple[Image.Image, int]  # and for how many milliseconds it stands
DOCS = ROOT / "docs"
PICTURES = DOCS / "pictures"
RENAMED = {"graph.png": "readme.png"}
LAST_LINE = re.compile(r"^(\w+)(\n```\n\n!\[.*\]\(pictures/(.+)\.png\))", re.M)
TO_HTML = r'open("\3.figure.html", "w").write(\1._repr_html_())\2'
TOUR = ["Block × 6", "h.3", "attn", "c_attn", "weight"]
POINTER = """(box) => {
    const ring = document.body.appendChild(document.createElement("div"));
    const { right, top, height } = box.getBoundingClientRect();
    ring.id = "pointer";
    ring.style = `position: fixed; left: ${right - 34}px; top: ${top + height / 2 - 15}px;
        width: 24px; height: 24px; border: 3px solid #dc2626; border-radius: 50%`;
}"""


def with_palette(image: Image.Image) -> Image.Image:
    """The image in 256 colours, which takes far fewer bytes."""
    return image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)


def screenshot(target) -> Image.Image:
    return Image.open(io.BytesIO(target.screenshot())).convert("RGB")


def steps(browser, widget: Path) -> Iterator[Frame]:
    """Each step of a saved animation."""
    page = browser.new_page(viewport={"width": 1100, "height": 700})
    page.goto(widget.as_uri())
    for _ in range(int(page.get_attribute("input", "max") or 0) + 1):
        yield screenshot(page.locator(".glassgrad-steps")), 1500
        page.keyboard.press("ArrowRight")


def tour(browser, explorer: Path) -> Iterator[Frame]:
    """A saved explorer, with a ring on each thing before it is clicked."""
    page = browser.new_page(viewport={"width": 900, "height": 560})
    page.goto(explorer.as_uri())
    page.click(".gx-remark")  # takes the focus, and its outline, off the first box
    colours = page.get_by_text("Colour by gradient")
    for target in [*(box(page, x) for x in TOUR[:3]), colours, *(box(page, x) for x in TOUR[3:])]:
        yield screenshot(page), 1400
        target.evaluate(POINTER)
        yield screenshot(page), 700
        page.locator("#pointer").evaluate("ring => ring.remove()")
        target.click()
    yield screenshot(page), 3000
    page.locator(".gx-panel").evaluate("panel => panel.scrollBy(0, 400)")
    yield screenshot(page), 0


def save_film(frames: list[Frame], path: Path) -> None:
    """One palette serves all frames, so that each stores only what has changed."""
    shots, pauses = zip(*frames, strict=True)
    width, height = shots[0].size
    samples = shots[::2]
    strip = Image.new("RGB", (width, len(samples) * height))
    for i, shot in enumerate(samples):
        strip.paste(shot, (0, i * height))
    palette = strip.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (shot.quantize(palette=palette, dither=Image.Dither.NONE) for shot in shots)
    first.save(path, save_all=True, append_images=rest, duration=[*pauses[:-1], 4000], loop=0)


def make_pictures(page: Path, folder: Path) -> None:
    text = page.read_text("utf-8")
    if "(pictures/" not in text:
        return
    for program in programs(LAST_LINE.sub(TO_HTML, text)):
        run(program, folder)
    for path in folder.glob("*.figure.html"):
        with chromium() as browser:
            tab = browser.new_page()
            tab.set_content(path.read_text("utf-8"))
            figure = tab.locator("svg")
            figure.evaluate("svg => svg.style = 'zoom: 1.2; padding: 8px'")
            figure.screenshot(path=folder / path.name.replace(".figure.html", ".png"))
    for path in folder.glob("*.png"):
        name = RENAMED.get(path.name, path.name)
        if f"(pictures/{name})" in text:
            with Image.open(path) as image:
                with_palette(image).save(PICTURES / name, optimize=True)
    for source, film, name in [("steps.html", steps, "steps"), ("gpt.html", tour, "explore")]:
        if (folder / source).exists():
            with chromium() as browser:
                save_film(list(film(browser, folder / source)), PICTURES / f"{name}.gif")


def main(pages: list[Path]) -> None:
    for page in pages or sorted(DOCS.glob("*.md")):
        with tempfile.TemporaryDirectory() as folder:
            make_pictures(page, Path(folder))
    for path in sorted(PICTURES.iterdir()):
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])

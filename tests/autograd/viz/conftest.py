"""Reading a rendered picture back, random graphs, and the choice of a renderer."""

import importlib.util
import random
import shutil
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from autograd import Value, scope
from benchmarks.lab import chromium

SVG = "{http://www.w3.org/2000/svg}"


def _lines(group):
    """The pieces of text in a group, joined where they share a baseline."""
    lines, last = [], None
    for text in group.iter(f"{SVG}text"):
        y = float(text.get("y"))
        if last is None or abs(y - last) > 4:
            lines.append([])
        lines[-1].append((text.text or "").replace("\xa0", " "))
        last = y
    return lines


class Shape:
    """A box, a frame or an arrow of a rendered picture."""

    def __init__(self, group):
        self.cells = _lines(group)
        self.lines = ["".join(line).strip() for line in self.cells]
        self.title = self.lines[0] if self.lines else ""
        self.name = self.cells[0][0] if self.lines else ""
        self.key = group.find(f"{SVG}title").text
        self.outline = group.find(f"{SVG}path").attrib

    def numbers(self, line):
        """The numbers on one line."""
        words = [cell.strip(" ∇×%").replace("−", "-") for cell in self.cells[line]]
        return [float(word.replace("∞", "inf")) for word in words if word]


class Reading:
    """What a reader sees in the SVG of a picture."""

    def __init__(self, picture):
        self.root = ElementTree.fromstring(picture.pipe("svg"))
        self.boxes, self.arrows, self.frames = (
            [Shape(g) for g in self.root.iter(f"{SVG}g") if kind in g.get("class", "").split()]
            for kind in ("node", "edge", "cluster")
        )
        self.titles = [box.title for box in self.boxes]
        self.text = " ".join(text.text or "" for text in self.root.iter(f"{SVG}text"))

    def __getitem__(self, name):
        (box,) = (box for box in self.boxes if box.name == name)
        return box

    def between(self, source, target):
        return [a for a in self.arrows if a.key == f"{self[source].key}->{self[target].key}"]


@pytest.fixture
def read():
    return Reading


@pytest.fixture(params=["dot", "pygraphviz"])
def renderer(request, monkeypatch, tmp_path):
    """Run a test with the `dot` program, then with only pygraphviz."""
    if request.param == "pygraphviz":
        monkeypatch.setenv("PATH", str(tmp_path))
    elif not shutil.which("dot"):
        pytest.skip("the dot program is not installed")
    return request.param


@pytest.fixture
def no_renderer(monkeypatch, tmp_path):
    find = importlib.util.find_spec
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *a: None if name == "pygraphviz" else find(name, *a),
    )


@pytest.fixture
def tangle():
    """A maker of random scalar graphs with fan-outs and nested scopes: (result, all nodes)."""

    def make(seed, size, scopes=True):
        rng = random.Random(seed)
        nodes = [Value(rng.uniform(-1, 1)) for _ in range(3)]
        ops = [
            lambda a, b: a + b,
            lambda a, b: a * b,
            lambda a, b: a - b,
            lambda a, b: a.tanh(),
            lambda a, b: a.sin(),
            lambda a, b: 0.7 * a,
        ]
        stack = []
        for i in range(size):
            if scopes and rng.random() < 0.25:
                stack.append(ExitStack())
                stack[-1].enter_context(scope(f"s{i}", folded=rng.random() < 0.3))
            nodes.append(rng.choice(ops)(nodes[-1], rng.choice(nodes)))
            if stack and rng.random() < 0.35:
                stack.pop().close()
        while stack:
            stack.pop().close()
        return nodes[-1], nodes

    return make


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 800, "height": 600}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith("file:") or faults.append(r.url))
    yield page
    page.close()
    assert not faults

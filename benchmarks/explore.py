"""How long each view of `explore` takes to open in JupyterLab, on the way to one weight."""

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.lab import Lab, chromium, jupyterlab

SETUP = """
import numpy as np, autograd, nn, nn.functional as F
from autograd import explore
autograd.seed(0)
rng = np.random.default_rng(0)
"""
# On the screen, a text is as large as its font times the zoom of the sheet that it lies on.
_SMALLEST_TEXT = """(explorer) => Math.min(...[...explorer.querySelectorAll("*")]
    .filter((x) => [...x.childNodes].some((child) => child.data?.trim()) && x.checkVisibility())
    .map((x) => parseFloat(getComputedStyle(x).fontSize)
        * new DOMMatrix(getComputedStyle(x.closest(".gx-sheet") ?? explorer).transform).a))"""


class Walk(NamedTuple):
    """Code that makes `loss` and `weight`, and the boxes to click, of which that is the last."""

    code: str
    clicks: list[str]


WALKS = {
    "resnet18": Walk(
        """model = nn.resnet18(num_classes=10)
loss = F.cross_entropy(model(rng.normal(size=(2, 3, 64, 64))), [1, 2])
weight = model.layer3[0].conv1.weight""",
        ["layer3", "layer3.0", "conv1", "weight"],
    ),
    "transformer": Walk(
        """model = nn.GPT(65, block_size=64, n_layer=12, n_head=4, n_embd=128)
text = rng.integers(65, size=(4, 65))
loss = F.cross_entropy(model(text[:, :-1]).reshape(-1, 65), text[:, 1:].ravel())
weight = model.h[7].attn.c_attn.weight""",
        ["Block × 12", "h.7", "attn", "c_attn", "weight"],
    ),
    "scalar MLP": Walk(
        """model = nn.scalar.MLP(2, [16, 16, 1], activation="tanh")
X, y = nn.datasets.moons(100)
loss = sum((model(x) - t) ** 2 for x, t in zip(X.tolist(), y.tolist())) / 100
weight = model.layers[1].neurons[2].w[3]""",
        [
            "(MLP, subtract, power) × 100",
            *("#40 … #49", "#42", "layers.1", "neurons.2", "multiply × 16", "w3"),
        ],
    ),
}


def box(within, title: str):
    """The box of an explorer that has a title."""
    pattern = re.compile(f"^(⊞ )?{re.escape(title)}$")
    return within.locator(".gx-title", has_text=pattern).locator("..")


def smallest_text(within) -> float:
    """The size in pixels of the smallest text that an explorer shows."""
    return within.locator(".glassgrad-explorer").evaluate(_SMALLEST_TEXT)


def views(lab: Lab, walk: Walk) -> Iterator[tuple[str, float]]:
    """Each view as it has opened, with the seconds since the cell was run or the box clicked."""
    lab.run(f"{SETUP}{walk.code}\nloss.backward()")
    start = time.perf_counter()
    lab.run("explore(loss)")
    box(lab.output, walk.clicks[0]).wait_for()
    yield "overview", time.perf_counter() - start
    for title in walk.clicks:
        start = time.perf_counter()
        box(lab.output, title).click()
        opened = (
            ".gx-panel h2" if title == walk.clicks[-1] else f'[aria-current]:text-is("{title}")'
        )
        lab.output.locator(opened).wait_for()
        yield title, time.perf_counter() - start


def main() -> None:
    print("| graph | overview | slowest view after it | the weight's panel | smallest text |")
    print("|---|---|---|---|---|")
    with chromium() as browser, jupyterlab(browser) as lab:
        for name, walk in WALKS.items():
            found = [(seconds, smallest_text(lab.output)) for _, seconds in views(lab, walk)]
            (first, *middle, last), sizes = zip(*found, strict=True)
            times = " | ".join(f"{seconds:.2f} s" for seconds in (first, max(middle), last))
            print(f"| {name} | {times} | {min(sizes):.1f} px |", flush=True)

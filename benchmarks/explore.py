"""How long the views of `explore` take to open in JupyterLab, and what `capture` costs."""

import re
import time
import timeit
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


class Entry(NamedTuple):
    """Code that makes `loss`; code that prints one entry and its gradient; the way to it."""

    code: str
    truth: str
    clicks: list[str]
    index: dict[str, int]


_TORCH = "import torch\ntorch.manual_seed(0)\n"
# timm imports torchvision for its image transforms. Its ResNet uses none of it, and PyPI's
# torchvision does not load beside a CPU build of PyTorch.
_TIMM = f"""{_TORCH}import sys, unittest.mock
for part in " .ops .ops.misc .transforms .transforms.functional .datasets .models".split(" "):
    sys.modules["torchvision" + part] = unittest.mock.MagicMock()
sys.modules["torchvision.models.feature_extraction"] = unittest.mock.MagicMock()
import timm
"""
ENTRIES = {
    "GPT, 12 blocks, batch 32": Entry(
        """model = nn.GPT(65, block_size=64, n_layer=12, n_head=4, n_embd=128)
text = rng.integers(65, size=(32, 65))
model.h[7].attn.c_attn.register_forward_hook(lambda _, x, y: globals().update(qkv=y.numpy()))
model.h[7].attn.c_proj.register_forward_hook(lambda _, x, y: globals().update(mixed=x[0]))
loss = F.cross_entropy(model(text[:, :-1]).reshape(-1, 65), text[:, 1:].ravel())
loss.backward()""",
        """q, k, v = qkv[17].reshape(64, 3, 4, 32)[:, :, 2].transpose(1, 0, 2)
row = np.exp(k[:41] @ q[40] / 32**0.5)
print(row[9] / row.sum(), mixed.grad.numpy()[17, 40, 64:96] @ v[9])""",
        ["Block × 12", "h.7", "attn", "scaled_dot_product_attention", "~softmax"],
        {"example": 17, "head": 2, "query": 40, "key": 9},
    ),
    "torch.nn.TransformerEncoder": Entry(
        _TORCH
        + """layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True)
model, x = torch.nn.TransformerEncoder(layer, 6), torch.randn(32, 48, 64)
loss = autograd.capture(lambda x: model(x).sin().mean(), x)""",
        """block, h = model.layers[1], model.layers[0](x)
mixed, weights = block.self_attn(h, h, h, average_attn_weights=False)
h = block.norm1(h + mixed)
h = block.norm2(h + block.linear2(block.linear1(h).relu()))
for block in model.layers[2:]:
    h = block(h)
grad_fn = weights.grad_fn.next_functions[0]  # what is returned is a view of what was used
edge = torch.autograd.graph.GradientEdge(*grad_fn)
gradient = torch.autograd.grad(h.sin().mean(), edge)[0].view_as(weights)
print(weights[17, 2, 40, 9].item(), gradient[17, 2, 40, 9].item())""",
        ["~× 6", "layers.1", "self_attn", "attention", "~softmax"],
        {"example": 17, "head": 2, "query": 40, "key": 9},
    ),
    "timm's resnet18": Entry(
        _TIMM
        + """model, x = timm.create_model("resnet18", num_classes=10), torch.randn(2, 3, 64, 64)
loss = autograd.capture(lambda x: model(x).logsumexp(1).mean(), x)""",
        """model(x).logsumexp(1).mean().backward()
weight = model.conv1.weight
print(*weight[41, :, 2, 5].tolist(), *weight.grad[41, :, 2, 5].tolist())""",
        ["conv1", "weight"],
        {"filter": 41, "row": 2, "column": 5},
    ),
}


def box(within, title: str):
    """The box of an explorer that has a title, or has the words after a ~ in its title."""
    pattern = re.compile(re.escape(title[1:]) if title[0] == "~" else f"^(⊞ )?{re.escape(title)}$")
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


def way_to_entry(lab: Lab, entry: Entry) -> Iterator[float]:
    """The seconds for the overview, for each click, and for the slowest change of an index."""
    lab.run(SETUP + entry.code)
    start = time.perf_counter()
    lab.run("explore(loss)")
    for title in entry.clicks:
        box(lab.output, title).wait_for()
        yield time.perf_counter() - start
        start, breadcrumbs = time.perf_counter(), lab.output.locator(".gx-breadcrumbs button")
        depth = breadcrumbs.count()
        box(lab.output, title).click()
        if title != entry.clicks[-1]:
            breadcrumbs.nth(depth).wait_for()
    lab.output.locator(".gx-entry").wait_for()
    yield time.perf_counter() - start
    slowest = 0.0
    for axis, position in entry.index.items():
        start = time.perf_counter()
        lab.output.get_by_label(axis, exact=True).fill(str(position))
        lab.output.locator(".gx-index", has_text=re.compile(rf"\b{position}\b")).wait_for()
        slowest = max(slowest, time.perf_counter() - start)
    yield slowest


def capture_cost(batch: int, side: int, repeats: int = 5) -> tuple[float, float]:
    """The least seconds for a forward and backward pass of resnet18, plainly and by `capture`."""
    exec(_TIMM, {})
    import timm
    import torch

    from autograd import capture

    model, x = timm.create_model("resnet18"), torch.randn(batch, 3, side, side)

    def loss(x):
        return model(x).logsumexp(1).mean()

    def plain():
        model.zero_grad()
        loss(x).backward()

    runs = plain, lambda: capture(loss, x)
    times = [[timeit.timeit(run, number=1) for run in runs] for _ in range(repeats)]
    return min(plain for plain, _ in times), min(captured for _, captured in times)


def main() -> None:
    print("| graph | overview | slowest view after it | the weight's panel | smallest text |")
    print("|---|---|---|---|---|")
    with chromium() as browser, jupyterlab(browser) as lab:
        for name, walk in WALKS.items():
            found = [(seconds, smallest_text(lab.output)) for _, seconds in views(lab, walk)]
            (first, *middle, last), sizes = zip(*found, strict=True)
            times = " | ".join(f"{seconds:.2f} s" for seconds in (first, max(middle), last))
            print(f"| {name} | {times} | {min(sizes):.1f} px |", flush=True)
        print("\n| graph | overview | slowest view after it | the viewer | another slice |")
        print("|---|---|---|---|---|")
        for name, entry in ENTRIES.items():
            first, *middle, viewer, last = way_to_entry(lab, entry)
            times = " | ".join(f"{x:.2f} s" for x in (first, max(middle), viewer, last))
            print(f"| {name} | {times} |", flush=True)
    print("\n| resnet18 under PyTorch | forward and backward | `capture` | ratio |")
    print("|---|---|---|---|")
    for batch, side in [(2, 64), (8, 224)]:
        plain, captured = capture_cost(batch, side)
        times = f"{plain:.2f} s | {captured:.2f} s | {captured / plain:.1f}"
        print(f"| {batch} images of {side} × {side} | {times} |")

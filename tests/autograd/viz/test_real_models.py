"""Still pictures of the models that people really draw."""

import errno
import html
import json
import os
import re

import numpy as np
import pytest

import nn
from autograd import Tensor, Value, animate, draw, explain, explore
from autograd.viz.picture import lay_out
from nn import functional as F


def labels(picture):
    """The text of each box, from the DOT source, which spares the layout."""
    lines = re.findall(r"^\tn\d+ \[label=<(.*)> id=", picture.source, re.MULTILINE)
    return [html.unescape(re.sub(r"<[^>]*>", "", x.replace("</TR>", "\n"))) for x in lines]


def layout(picture):
    """Graphviz's account of the picture as it is finally rendered."""
    source, engine = picture._adjusted(picture.source)
    return json.loads(lay_out(source, engine, "json0", None), strict=False)


def scalar_loss(sizes, examples):
    model = nn.scalar.MLP(3, sizes, activation="tanh")
    rows = np.random.default_rng(0).normal(size=(examples, 3)).tolist()
    (loss := sum((model(row) - 1) ** 2 for row in rows)).backward()
    return loss


def gpt_loss(blocks):
    (loss := nn.GPT(11, 8, blocks, 2, 16)(np.arange(16).reshape(2, 8) % 11).mean()).backward()
    return loss


@pytest.fixture(scope="module")
def resnet():
    model, X = nn.resnet18(num_classes=3).eval(), np.ones((1, 3, 32, 32))
    return {"model": model, "X": X, "loss": F.cross_entropy(model(X), [1])}


@pytest.mark.full
def test_neurons_are_in_order_and_each_factor_is_nearest_to_its_own_arrow():
    found = layout(draw(scalar_loss([8, 8, 1], 1), expand="layers.0.neurons.2"))

    def point(words):
        return np.array(words.split(",")[-2:], float)

    heights = [
        (match[1], int(match[2]), point(x["pos"])[1])
        for x in found["objects"]
        if "pos" in x and (match := re.search(r"layers\.(\d)\.neurons\.(\d)", x["label"]))
    ]
    for layer, count in (("0", 7), ("1", 8)):
        ys = [y for name, _, y in sorted(heights) if name == layer]
        assert len(ys) == count and ys == sorted(ys, reverse=True)
    weights = {x["_gvid"] for x in found["objects"] if re.search(r"<B>w\d<", x.get("label", ""))}
    lines = [np.linspace(*map(point, x["pos"].split()[:2]), 50) for x in found["edges"]]
    own = [i for i, x in enumerate(found["edges"]) if x["tail"] in weights]
    assert len(own) == 3
    for i in own:
        spot = point(found["edges"][i]["xlp"])
        assert np.argmin([np.linalg.norm(line - spot, axis=1).min() for line in lines]) == i


def test_a_neuron_that_ran_on_four_examples_is_shown_whole():
    shown = labels(draw(scalar_loss([4, 4, 1], 4), expand="layers.1.neurons.2"))
    assert all(any(f"= w{i} × " in label for label in shown) for i in range(4))
    assert not any("ops …" in label for label in shown)


@pytest.mark.full
def test_a_wide_picture_scrolls_and_keeps_its_text_legible(page):
    picture = draw(scalar_loss([4, 4, 1], 4), expand="layers.1.neurons.2")
    page.set_content(picture._repr_mimebundle_()["text/html"])
    zoom = page.locator("img").evaluate("i => i.width / i.naturalWidth")
    assert zoom * 11 * 96 / 72 >= 10  # the smallest font has 11 pt


@pytest.mark.full
@pytest.mark.parametrize("options", [{"depth": 3}, {"expand": True}, {"expand": "layer3"}])
def test_resnet18_opens_and_loses_no_block(resnet, options):
    picture = draw(resnet["loss"], **options)
    assert len(labels(picture)) > len(labels(draw(resnet["loss"])))
    assert all(f"layer{i}.{j}" in picture.source for i in (1, 2, 3, 4) for j in (0, 1))
    assert "ops …" not in picture.source


@pytest.mark.full
def test_a_path_needs_no_variable_in_front_and_running_statistics_stay_inside(resnet):
    assert "layer2.0.conv1" in draw(resnet["loss"], names=resnet, expand="layer2.0").source
    assert sum(label.startswith("data") for label in labels(draw(resnet["loss"]))) == 1


def test_a_gpt_is_a_short_picture_and_its_mask_is_no_alarm():
    loss = gpt_loss(6)
    shown = labels(draw(loss))
    assert len(shown) < 25 and sum("= Block(" in label for label in shown) == 6
    opened = draw(loss, expand=["h.0.attn", "scaled_dot_product_attention"])
    assert "softmax" in opened.source and "first infinity" not in opened.source
    assert not any(re.search("= (reshape|transpose)", label) for label in labels(opened))


def test_an_infinity_that_is_no_mask_is_still_an_alarm():
    x = Tensor([0.0, 1.0], requires_grad=True)
    with np.errstate(divide="ignore"):
        assert "first infinity" in draw(x.log().exp().sum()).source


def test_expanding_a_recurrent_model_shows_more():
    class Reader(nn.Module):
        def __init__(self):
            self.embed, self.lstm, self.out = nn.Embedding(5, 3), nn.LSTM(3, 4), nn.Linear(4, 2)

        def forward(self, tokens):
            return self.out(self.lstm(self.embed(tokens))[0][-1])

    loss = Reader()(np.zeros((20, 2), int)).sum()
    assert len(labels(draw(loss, expand=True))) > len(labels(draw(loss)))


def test_a_gradient_from_two_passes_is_marked_on_its_box():
    x = Value(3.0, label="x")
    for _ in range(2):
        (y := x * x).backward()
    assert "∇ 12\nthis pass gave ∇ 6" in labels(draw(y))[0]


def test_explain_defines_each_symbol_that_it_uses():
    x, w, u = Value(2.0), Value(0.8), Value(0.3)
    story = str(explain(((w * x) * (u * x).sin() + u**2).tanh(), w, names=locals()))
    assert set(re.findall("v[₀-₉]+", story)) == set(re.findall(r"(?m)^  (v[₀-₉]+) =", story))


@pytest.mark.full
def test_no_arrow_crosses_a_title():
    (loss := nn.MLP([2, 3, 3, 2])(np.ones((4, 2))).sum()).backward()
    found = layout(draw(loss))
    t = np.linspace(0, 1, 50)[:, None]
    frames = [x for x in found["objects"] if "lp" in x]
    assert len(frames) == 4
    for edge in found["edges"]:
        p = np.array([x.split(",") for x in edge["pos"].split()[1:]], float)
        for a, b, c, d in (p[i : i + 4] for i in range(0, len(p) - 3, 3)):
            curve = (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
            for frame in frames:
                half = 36 * np.array([frame["lwidth"], frame["lheight"]], float)
                distance = np.abs(curve - np.array(frame["lp"].split(","), float))
                assert not (distance < half).all(axis=1).any()


def test_several_results_share_one_picture():
    x = Value(2.0, label="x")
    shown = labels(draw({"square": x * x, "wave": x.sin()}))
    assert [label.split("\n")[0] for label in shown] == ["x", "square = x × x", "wave = sin(x)"]


def test_a_shape_error_names_the_module():
    with pytest.raises(ValueError, match=r"'1' \(Linear\)"):
        nn.Sequential(nn.Linear(2, 3), nn.Linear(4, 1))(np.ones((1, 2)))


@pytest.mark.parametrize("name", ["graph.svg", "graph.dot", "steps.html", "graph.html"])
def test_a_full_disk_leaves_the_old_picture_whole(name, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / name).write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        {"steps.html": animate, "graph.html": explore}.get(name, draw)(Value(2.0) * 3, path)
    assert path.read_text() == "old" and os.listdir(tmp_path) == [name]

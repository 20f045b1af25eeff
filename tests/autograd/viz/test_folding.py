"""Frames for modules and scopes, and what a large graph folds into."""

import re

import numpy as np
import pytest
from pytest import approx

import nn
from autograd import Tensor, Value, draw, scope
from nn import functional as F


class Net(nn.Module):
    def __init__(self):
        self.hidden, self.output = nn.Linear(2, 3), nn.Linear(3, 2)

    def forward(self, x):
        return self.output(self.hidden(x).relu())


@pytest.fixture
def loss():
    loss = F.cross_entropy(Net()(np.eye(2)), [0, 1])
    loss.backward()
    return loss


def words(shapes):
    return {" ".join(shape.title.split()) for shape in shapes}


def unrolled(steps):
    w, h = Value(0.9, label="w"), Value(1.0, label="h")
    for _ in range(steps):
        h = (h * w + 0.1).tanh()
    h.backward()
    return h, w


def test_modules_are_frames_with_parameter_counts(read, loss):
    seen = read(draw(loss))
    assert words(seen.frames) == {
        "Net 17 parameters",
        "hidden: Linear(2, 3) 9 parameters",
        "output: Linear(3, 2) 8 parameters",
    }
    assert {"weight 3×2", "bias (3,)", "out = cross_entropy(v₃, target)"} <= words(seen.boxes)


def test_depth_folds_and_expand_opens(read, loss):
    shut = read(draw(loss, depth=0))
    assert words(shut.boxes) >= {"data 2×2", "v₁ = Net(data) 2×2"} and not shut.frames
    assert "17 parameters" in shut["v₁"].lines
    assert words(read(draw(loss, depth=1)).frames) == {"Net 17 parameters"}
    assert len(read(draw(loss, depth=0, expand="output")).frames) == 2
    assert "log_softmax" not in draw(loss).source
    for expand in (True, ["cross_entropy"]):
        assert "log_softmax" in draw(loss, expand=expand).source


def test_a_folded_scope_has_the_derivative_of_all_of_it(read):
    x = Value(0.5, label="x")
    with scope("cube", folded=True):
        y = x * x * x
    (out := y * 2).backward()
    seen = read(draw(out))
    assert seen["v₁"].title == "v₁ = cube(x)"
    assert seen.between("x", "v₁")[0].numbers(0) == [0.75]


def test_no_derivative_is_made_up_from_a_gradient_that_underflows(read):
    x = Value(1.0, label="x")
    with scope("block", folded=True):
        y = x * 0.9
    (out := y * 1.5e-323).backward()
    assert not read(draw(out)).between("x", "v₁")[0].lines


def test_a_parameter_outside_its_layer_has_its_full_name(read):
    model = Net()
    out = model(np.eye(2)).sum() + (model.hidden.weight**2).sum()
    assert "hidden.weight 3×2" in words(read(draw(out)).boxes)


def test_a_long_graph_says_what_it_folded_and_keeps_its_numbers(read):
    out, w = unrolled(300)
    seen = read(draw(out))
    assert len(seen.boxes) <= 60
    hidden = int(re.search(r"902 nodes\. Folded: (\d+) ops in the middle", seen.text)[1])
    assert hidden + len(seen.boxes) - 1 == 902
    assert seen["w"].numbers(2) == approx([w.grad], rel=1e-3)


def test_the_first_nan_stays_in_view_in_the_middle_of_a_long_graph(read):
    h = Value(1.0)
    for step in range(400):
        h = (-h).log() if step == 200 else h.tanh()
    (box,) = (box for box in read(draw(h)).boxes if "first NaN" in box.lines)
    assert " = log(" in box.title


def test_a_long_sum_names_only_what_is_shown(read):
    seen = read(draw(sum(Value(float(i)) for i in range(500))))
    assert seen["out"].lines == ["out = v₁ + …", "sum of 500 terms", "124750"]


def test_arrows_from_a_shared_weight_go_around_the_steps():
    h = w = Value(0.9)
    for i in range(20):
        with scope(f"step {i}", folded=True):
            h = (h * w).tanh() + 0.5
    h.backward()
    assert 'splines="line"' not in draw(h).source


def test_a_recurrent_layer_is_one_box_until_it_is_opened(read):
    outputs, _ = nn.RNN(3, 4)(np.ones((200, 2, 3)))
    (out := outputs.sum()).backward()
    assert "v₁ = RNN(data) 200×2×4" in words(read(draw(out)).boxes)
    opened = read(draw(out, expand=True))
    assert 10 < len(opened.boxes) <= 60 and "ops in the middle" in opened.text


def test_a_loop_over_a_shared_weight_is_laid_out_unfolded(read, renderer):
    out, _ = unrolled(50)
    assert len(read(draw(out, max_nodes=None)).boxes) == 152


@pytest.mark.parametrize("seed", range(60))
def test_folding_keeps_to_its_limit_and_loses_no_gradient(tangle, seed):
    out, _ = tangle(seed, 80)
    out.backward()
    limit = [10, 25, 60][seed % 3]
    source = draw(out, max_nodes=limit, depth=[None, None, 0, 1][seed % 4]).source
    boxes = set(re.findall(r"^\t(n\d+) \[", source, re.MULTILINE))
    assert 0 < len(boxes) <= limit
    assert set(re.findall(r"^\t(n\d+) ->", source, re.MULTILINE)) == boxes - {f"n{len(boxes) - 1}"}
    assert "not from this pass" not in source


@pytest.mark.full
def test_graphviz_takes_random_nestings(read, renderer, tangle, capsys):
    for seed in range(15):
        out, _ = tangle(seed, 45)
        out.backward()
        seen = read(draw(out, rankdir=["LR", "TB"][seed % 2]))
        assert seen["out"].lines[-1] == "∇ 1"
    assert not capsys.readouterr().err


@pytest.mark.full
def test_a_hundred_thousand_nodes(read):
    out, w = unrolled(33_333)
    seen = read(draw(out))
    assert len(seen.boxes) <= 60 and "100,001 nodes" in seen.text
    assert seen["w"].numbers(2) == approx([w.grad], rel=1e-3)


@pytest.mark.full
def test_a_resnet_folds_to_its_blocks(read):
    out = F.cross_entropy(nn.resnet18()(np.ones((2, 3, 32, 32))), [1, 2])
    seen = read(draw(out))
    assert "ResNet 11,689,512 parameters" in words(seen.frames)
    assert sum("BasicBlock(" in title for title in seen.titles) == 8


def test_scopes_may_nest_deeper_than_pythons_recursion_limit():
    x = Tensor(1.0, requires_grad=True)
    entered = [scope("inner") for _ in range(1500)]
    for block in entered:
        block.__enter__()
        x = x.sin()
    for block in reversed(entered):
        block.__exit__(None, None, None)
    assert "Folded: modules and scopes to depth=" in draw(x).source

"""What `draw` shows, read back from the rendered SVG."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import autograd
from autograd import Op, Tensor, Value, draw, no_grad, topological_order, where

AWKWARD = [
    "w\\", "fc:w", "a|b", "{", "θ₁", "<b>x</b>", "a & b; &amp;", '"', "\\N\\n\\l", "x[0]", "]]>",
    "$x$", "-->", "}", "<", "日本",
]  # fmt: skip


def neuron():
    w, x, b = Value(0.5, label="w"), Tensor(2.0, label="x"), Value(-0.4, label="b")
    y = (w * x + b).tanh()
    loss = (y - 1) ** 2
    y.label, loss.label = "y", "loss"
    return loss


def test_a_neuron_shows_the_numbers_of_the_chain_rule(read, renderer):
    loss = neuron()
    loss.backward()
    seen, y = read(draw(loss)), math.tanh(0.6)
    dz = 2 * (y - 1) * (1 - y * y)
    expected = {
        "w": (0.5, 2 * dz),
        "b": (-0.4, dz),
        "v₁ = w × x": (1, dz),
        "v₂ = v₁ + b": (0.6, dz),
        "y = tanh(v₂)": (y, 2 * (y - 1)),
        "v₃ = y − 1": (y - 1, 2 * (y - 1)),
        "loss = v₃²": ((y - 1) ** 2, 1),
        "x": (2,),
    }
    assert sorted(seen.titles) == sorted(expected)
    for box in seen.boxes:
        shown = [box.numbers(i)[0] for i in range(1, len(box.lines))]
        assert shown == approx(expected[box.title], rel=1e-3)
    assert seen.between("v₂", "y")[0].numbers(0) == approx([1 - y * y], rel=1e-3)
    assert seen.between("w", "v₁")[0].numbers(0) == [2]
    assert "stroke-dasharray" in seen.between("x", "v₁")[0].outline
    assert len({seen[name].outline["fill"] for name in ("w", "x", "y", "loss")}) == 4


@pytest.mark.parametrize("seed", range(3))
def test_every_number_of_a_random_graph_is_the_graphs_own(read, tangle, seed):
    out, _ = tangle(seed, 20, scopes=False)
    out.backward()
    nodes = {f"n{i}": node for i, node in enumerate(topological_order(out))}
    seen = read(draw(out, names=nodes))
    assert len(seen.boxes) == len(nodes)
    arrived = dict.fromkeys(nodes, 0.0)
    scale = dict.fromkeys(nodes, 0.0)
    names = {box.key: box.name for box in seen.boxes}
    for arrow in seen.arrows:
        source, target = (names[key] for key in arrow.key.split("->"))
        assert any(x is nodes[source] for x in nodes[target].inputs)
        part = arrow.numbers(0)[0] * seen[target].numbers(2)[0]
        arrived[source] += part
        scale[source] += abs(part)
    for name, node in nodes.items():
        assert seen[name].numbers(1) + seen[name].numbers(2) == approx([node.data, node.grad], 1e-3)
        assert node is out or arrived[name] == approx(node.grad, abs=2e-3 * scale[name])


def test_before_backward_there_are_slopes_but_no_gradients(read):
    seen = read(draw(neuron()))
    assert "∇" not in seen.text and "call backward()" in seen.text
    assert seen.between("w", "v₁")[0].numbers(0) == [2]


def test_drawing_changes_nothing():
    loss = neuron()
    draw(loss, names={"result": loss})
    assert all(not x.grad for x in topological_order(loss))


def test_arrows_widen_with_their_gradient(read):
    a, b, c = (Value(1.0, label=name) for name in "abc")
    out = a * 100 + b * 10 + c * 0.01
    out.backward()
    seen = read(draw(out))
    widths = [
        float(seen.between(x, v)[0].outline.get("stroke-width", 1))
        for x, v in zip("abc", ["v₁", "v₂", "v₃"], strict=True)
    ]
    assert widths[0] > widths[1] > widths[2]
    assert seen["out"].title == "out = v₁ + v₂ + v₃"


def test_operands_keep_their_order_and_their_own_arrows(read):
    a, b = Value(3.0, label="a"), Value(1e-9, label="b")
    out = (b - a) / (a * a) * 0 + 3e-9 * b - 2 / a
    out.backward()
    seen = read(draw(out))
    assert {"v₁ = b − a", "v₂ = a × a", "v₃ = v₁ / v₂", "v₇ = 2 / a"} <= set(seen.titles)
    assert [arrow.numbers(0) for arrow in seen.between("a", "v₂")] == [[3], [3]]
    assert seen["b"].lines[1:] == ["1e-9", "∇ 3e-9"]


def test_a_partial_sum_stays_if_it_is_named_or_shared(read):
    a, b = Value(1.0, label="a"), Value(2.0, label="b")
    named, shared = a + b, b + b
    titles = read(draw(named + shared + shared * 2 + -3, names={"named": named})).titles
    assert {"named = a + b", "v₁ = b + b", "out = named + v₁ + v₂ − 3"} <= set(titles)


def test_users_text_is_drawn_as_typed(read, renderer):
    out = Value(1.0)
    for words in AWKWARD:
        with autograd.scope(words):
            out = Op(words, lambda a, b: a * b, None, None)(out, Value(2.0, label=words))
    seen = read(draw(out, marked={out: "<i>\\G"}))
    assert set(AWKWARD) <= set(seen.titles)
    assert sorted(frame.title for frame in seen.frames) == sorted(AWKWARD)
    for words in AWKWARD:
        assert any(f" = {words}(" in title for title in seen.titles)
    assert seen["out"].lines[-1] == "<i>\\G" and "backward()" not in seen.text


def test_text_that_cannot_be_shown_is_escaped_or_cut(read):
    out = Value(1.0, label="a\nb\0\ud800") * Value(2.0, label="x" * 50_000) * Value(1.0, label=" ")
    assert {"a\\nb\\x00\\ud800", "x" * 119 + "…"} <= set(read(draw(out)).titles)


def test_names_come_from_labels_then_from_the_mapping(read):
    labelled, ws, data = Value(1.0, label="θ"), [Value(2.0), Value(3.0)], np.array([1.0, 2.0])
    table = {"k": Value(4.0)}
    out = (labelled * ws[0] * ws[1] * table["k"] * data).sum()
    names = {box.name for box in read(draw(out, names=locals())).boxes}
    assert {"θ", "ws[0]", "ws[1]", "table[k]", "data", "out"} <= names


def test_a_small_tensor_shows_every_entry(read, renderer):
    rng = np.random.default_rng(0)
    a, x = rng.normal(size=(3, 2)), rng.normal(size=(4, 3))
    w = Tensor(a, requires_grad=True, label="w")
    (out := (x @ w).relu().sum()).backward()
    seen = read(draw(out, names={"x": x}))
    assert seen["w"].title.split() == ["w", "3×2"]
    shown = [x for i in range(1, len(seen["w"].lines)) for x in seen["w"].numbers(i)]
    assert shown == approx([*a.ravel(), *(x.T @ (x @ a > 0)).ravel()], rel=6e-3)
    assert [seen["x"].numbers(i + 1) for i in range(4)] == approx(x, rel=6e-3)


def test_a_large_tensor_shows_statistics(read):
    a = np.random.default_rng(0).normal(1, 2, size=(40, 50))
    w = Tensor(a, requires_grad=True, label="w")
    (out := (w.relu() ** 2).sum()).backward()
    box = read(draw(out))["w"]
    assert box.cells[1] == ["mean", "std", "min", "max", "zeros"]
    for line, data in ((2, a), (3, 2 * a * (a > 0))):
        figures = [data.mean(), data.std(), data.min(), data.max(), round(100 * (data == 0).mean())]
        assert box.numbers(line) == approx(figures, rel=6e-3)


@pytest.mark.parametrize("shape", [(), (1, 1), (0,), (3, 0), (9,), (2, 2, 2), (1, 6), (2, 3, 4, 5)])
def test_any_shape_and_dtype_can_be_drawn(read, shape):
    w = Tensor(np.full(shape, 1e30), requires_grad=True, dtype=np.float32, label="w")
    (out := where(w > 0, w * np.ones(shape, int), 0).sum()).backward()
    seen = read(draw(out))
    assert ("empty" if 0 in shape else "1e30") in " ".join(seen["w"].lines)


def test_the_first_nan_is_marked_and_later_ones_are_red(read):
    x = Value(-1.0, label="x")
    (out := (x * 2).log().exp() + 1).backward()
    seen = read(draw(out))
    assert [box.title for box in seen.boxes if "first NaN" in box.lines] == ["v₂ = log(v₁)"]
    assert seen["v₃"].outline["stroke"] == seen["v₂"].outline["stroke"] == "#dc2626"


def test_trouble_that_starts_on_the_way_back_is_marked(read):
    x = Tensor(np.arange(100.0), requires_grad=True, label="x")
    (out := (x * 2).sqrt().sum()).backward()
    seen = read(draw(out))
    assert seen["v₁"].lines[-2:] == ["1 infinite of 100", "first infinite gradient"]
    assert "first" not in " ".join(seen["x"].lines)


def test_a_gradient_is_drawn_like_any_graph(read):
    x = Value(0.5, label="x")
    x.sin().backward(create_graph=True)
    slope, x.grad = x.grad, 0.0
    slope.backward()
    seen = read(draw(slope))
    assert seen["out"].numbers(1) == approx([math.cos(0.5)], rel=1e-3)
    assert seen["x"].numbers(2) == approx([-math.sin(0.5)], rel=1e-3)


def test_the_picture_shows_the_data_that_the_ops_saw(read):
    w = Tensor([3.0], requires_grad=True, label="w")
    (out := (w * w).sum()).backward()
    w.data -= 1
    assert read(draw(out))["w"].lines[1:] == ["3", "∇ 6"]


def test_a_gradient_left_over_from_another_pass_is_pointed_out():
    x = Value(3.0, label="x")
    (out := x * x).backward()
    assert "not from this pass" not in draw(out).source
    out.backward()
    assert "∇ of x is not from this pass alone" in draw(out).source


def test_a_lone_leaf_and_a_broken_rule_can_be_drawn(read):
    assert read(draw(Value(2.0, label="x"))).boxes[0].lines == ["x", "2"]
    broken = Op("broken", lambda x: x, lambda g, out, x: {}["missing"])
    assert "out = broken(x)" in read(draw(broken(Value(1.0, label="x")))).titles


def test_the_dot_text_is_the_same_in_every_process():
    code = (
        "import numpy as np, autograd, nn; autograd.seed(0); m = nn.scalar.MLP(2, [3, 1]);"
        "a = sum(m([i, 1.0]) for i in range(9)) + nn.MLP([2, 3, 1])(np.eye(2)).sum();"
        "a.backward(); print(ascii([autograd.draw(a, max_nodes=n).source for n in (20, 60, None)]))"
    )
    texts = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }
    assert len(texts) == 1


def test_what_has_no_graph_says_how_to_get_one():
    w = Tensor([1.0], requires_grad=True)
    with no_grad():
        quiet = w * 2
    for untracked in (quiet, Tensor([1.0]) * 2):
        with pytest.raises(RuntimeError, match="requires_grad=True"):
            draw(untracked)
    with pytest.raises(TypeError, match="create_graph=True"):
        draw(Value(1.0).grad)
    with pytest.raises(TypeError, match="ndarray"):
        draw(np.ones(2))
    (freed := (w * 2).sum()).backward(retain_graph=False)
    with pytest.raises(RuntimeError, match="forward pass again"):
        draw(freed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": -1}, "depth"),
        ({"depth": 1.5}, "depth"),
        ({"max_nodes": 3}, "max_nodes"),
        ({"rankdir": "up"}, "rankdir"),
        ({"expand": "nothing"}, "cannot expand 'nothing'"),
        ({"names": ["w"]}, "names must map"),
        ({"marked": {"w": "here"}}, "marked must map"),
        ({"marked": {Value(0.0): "here"}}, "not part of the graph"),
        ({"path": "graph.jpg"}, r"\.svg, \.png"),
        ({"timeout": 0}, "timeout"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(neuron(), **options)


@pytest.mark.parametrize("make", [Value, lambda x, label: Tensor([x], True, label=label)])
def test_a_leaf_that_changed_between_two_uses_is_mentioned(make):
    x = make(3.0, "x")
    square = x * x
    x.data = x.data * 1
    assert "changed between uses" not in draw(square * x).source
    x.data = x.data + 7
    assert "changed between uses" not in draw(square).source
    assert "The data of x changed between uses" in draw(square * x).source

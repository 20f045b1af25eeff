"""`explore`: what it tells the browser, checked against the graph and the mathematics."""

import importlib.util
import math

import numpy as np
import pytest

import nn
from autograd import Tensor, Value, explore, record_lines, scope, topological_order
from autograd.viz.explorer.liveness import Liveness
from autograd.viz.explorer.loops import find_loops


def number(words):
    return float(words.strip("‖").replace("−", "-"))


def panel(explorer, node):
    """The record of a node, and all records that come with it."""
    key = explorer._backend.key(node)
    records = explorer._backend.answer(key)
    return records[key], records


def titles(explorer, group="p0"):
    return [box["title"] for box in explorer._backend.answer(group)[group]["boxes"]]


def test_a_panel_has_the_chain_rule_and_the_paths():
    x = Value(0.5, label="x")
    found, records = panel(explore(x.sin() * 3 + x**2), x)
    assert number(found["numbers"][1]) == pytest.approx(3 * math.cos(0.5) + 1, rel=1e-3)
    rows = np.array([[*map(number, row[1:])] for row in found["uses"]])
    assert np.allclose(rows, [[3, math.cos(0.5), 3 * math.cos(0.5)], [1, 1, 1]], rtol=1e-3)
    assert found["count"] == "2 paths"
    assert [number(records[path][3]) for path in found["paths"]] == rows[:, 2].tolist()
    assert not x.grad


def test_a_tensor_has_figures_a_histogram_and_a_map_that_keeps_an_outlier():
    data = np.random.default_rng(0).normal(size=(300, 200))
    data[299, 0] = -90
    w = Tensor(data, requires_grad=True)
    value, gradient = panel(explore((w**2).sum()), w)[0]["arrays"]
    assert number(gradient["figures"]["std"]) == pytest.approx(2 * data.std(), rel=5e-3)
    assert value["bins"] == np.histogram(data, 24)[0].tolist()
    assert value["heat"][-1][0] == "a" and "".join(value["heat"]).count("a") == 1


def test_it_shows_the_gradients_of_when_it_was_made():
    layer = nn.Linear(2, 1)
    (loss := layer(np.array([[1.0, 2.0]])).sum()).backward()
    explorer, before = explore(loss), layer.weight.numpy().copy()
    nn.optim.SGD(layer.parameters(), lr=1).step()
    layer.weight.grad.zero_()
    value, gradient = panel(explorer, layer.weight)[0]["arrays"]
    assert gradient["entries"] == [["1", "2"]]
    assert np.allclose([*map(number, value["entries"][0])], before, rtol=5e-3)


@pytest.mark.parametrize("seed", [0, *(pytest.param(i, marks=pytest.mark.full) for i in (1, 2, 3))])
def test_every_node_can_be_reached_and_its_uses_add_up_to_its_gradient(tangle, seed):
    out, _ = tangle(seed, 25 if seed == 0 else 90)
    out.backward()
    backend = explore(out)._backend
    records = backend.everything()
    for node in set(topological_order(out)) - {out} - set(backend.hierarchy.sums):
        key = backend.key(node)
        boxes = records[records[f"m{key[1:]}"][2]]["boxes"]
        assert any(key in [x.get("node"), *(m[0] for m in x.get("members", ()))] for x in boxes)
        parts = [number(row[3]) for row in records[key]["uses"]]
        assert abs(sum(parts) - node.grad) <= 1e-3 * sum(map(abs, parts))


def test_a_loop_folds_into_one_box_whose_colours_show_a_vanishing_gradient():
    h = Value(1.0)
    for _ in range(20):
        h = (0.1 * h).sin()
    (loop,) = (box for box in explore(h)._backend.overview["p0"]["boxes"] if "group" in box)
    assert loop["title"] == "(multiply, sin) × 20"
    assert loop["sizes"] == pytest.approx(range(-19, 1), abs=0.05)


def test_loops_are_found_between_other_things():
    assert find_loops("xaaaybcbcbcbcz", 3) == [(1, 1, 3), (5, 2, 4)]
    assert find_loops("abcabd", 3) == []


def test_several_results_go_by_their_keys():
    x = Value(2.0, label="x")
    assert titles(explore({"square": x * x, "wave": x.sin()})) == [
        "x",
        "square = x × x",
        "wave = sin(x)",
    ]
    assert titles(explore([x * x, x.sin()]))[1:] == ["out[0] = x × x", "out[1] = sin(x)"]


def test_the_line_that_made_a_node():
    with record_lines():
        y = Value(3.0).exp()
    line = panel(explore(y), y)[0]["line"][1]
    assert "y = Value(3.0).exp()" in line and "test_explore.py" in line and "/" not in line


def test_a_tensor_that_was_filled_row_by_row():
    x, out = Tensor([1.0, 2.0, 3.0], requires_grad=True), Tensor(np.zeros((3, 5000)))
    for i in range(3):
        out[i] = x[i] ** 2
    (loss := out.mean(axis=1).sum()).backward()
    backend = explore(loss)._backend
    found = backend.everything()[backend.key(x)]
    assert found["arrays"][1]["entries"] == [["2", "4", "6"]] and "notes" not in found


def test_a_still_comes_with_the_widget_and_stands_in_without_anywidget(monkeypatch):
    pytest.importorskip("anywidget")
    out = Value(3.0, label="<x>") * 2
    bundle, _ = explore(out)._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle
    assert "&lt;x&gt;" in bundle["image/svg+xml"]
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: x != "anywidget" and find(x))
    assert "anywidget" in explore(out)._repr_mimebundle_()["image/svg+xml"]


def test_without_a_renderer_it_says_what_to_install(no_renderer):
    with pytest.raises(RuntimeError, match="pygraphviz"):
        explore(Value(3.0) * 2)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"\.html"):
        explore(Value(3.0) * 2, "graph.png")
    with pytest.raises(ValueError, match="nothing to explore"):
        explore([])
    with pytest.raises(RuntimeError, match="not tracked"):
        explore(Tensor([1.0]) * 2)


def test_the_shortcut_into_a_group_misses_no_arrow(monkeypatch):
    model, x = nn.scalar.MLP(2, [3, 1], activation="tanh"), Value(0.3, label="x")
    loss = sum((model([x, float(i)]) - i) ** 2 for i in range(5))
    with scope("penalty"):
        loss = loss + sum(w * w for w in model.parameters())
    quick = explore(loss)._backend.everything()
    monkeypatch.setattr(
        Liveness, "entry_ops", lambda self, group: self.ops[group.start : group.end]
    )
    assert explore(loss)._backend.everything() == quick

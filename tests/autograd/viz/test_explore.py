"""`explore`: what it tells the browser, checked against the graph and the mathematics."""

import base64
import gc
import gzip
import importlib.util
import math
import re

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


def entries(block):
    """The value and the gradient in a block, as the viewer decodes them."""
    return [
        np.frombuffer(base64.b64decode(x["parts"][0]), f"<f{x['bytes']}").reshape(block["shape"])
        for x in block["arrays"]
    ]


def test_any_block_of_a_tensor_comes_exactly():
    data = np.random.default_rng(0).normal(size=(40, 3, 16, 16))
    t = Tensor(data, requires_grad=True)
    backend = explore((t**2).sum())._backend
    key = f"{backend.key(t, 'b')}:39-40,1-3,0-16,5-9"
    value, gradient = entries(backend.answer(key)[key])
    assert np.array_equal(value, data[39:, 1:, :, 5:9]) and np.array_equal(gradient, 2 * value)


def test_the_weights_have_their_gradients_after_a_step_and_zero_grad():
    layer = nn.Linear(2, 1)
    (loss := layer(np.array([[1.0, 2.0]])).sum()).backward()
    (optimizer := nn.optim.SGD(layer.parameters(), lr=1)).step()
    for set_to_none in (False, True):
        optimizer.zero_grad(set_to_none)
        found, _ = panel(explorer := explore(loss), layer.weight)
        assert found["arrays"][1]["entries"] == [["1", "2"]] and "notes" not in found
        assert "was reset" in explorer._backend.caption


class Logarithmic(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 1)

    def forward(self, x):
        return self.layer(2 * x.log())


def test_an_op_on_the_data_is_blamed_for_its_nan_and_a_cast_keeps_the_label():
    with np.errstate(invalid="ignore"):
        backend = explore(Logarithmic()(Tensor([[1.0, -1.0]])).sum())._backend
    ((words, _, (key,)),) = backend.overview["start"]["jumps"]
    assert words == "first NaN, from log" and "x.log()" in backend.answer(key)[key]["line"][1]
    assert "X" in titles(explore(nn.Linear(2, 1)(Tensor([[1.0, 2.0]], label="X")).sum()))


def test_layers_go_by_their_index_and_rows_by_their_example():
    layers = [layer for _ in range(15) for layer in (nn.Linear(2, 2), nn.ReLU())]
    explorer = explore(nn.Sequential(*layers)(np.ones((1, 2))).sum())
    (loop,) = (box for box in explorer._backend.overview["p0"]["boxes"] if box.get("stack"))
    assert titles(explorer, loop["group"])[-2:] == ["model[26]", "model[28]"]

    neuron = nn.scalar.Neuron(2)
    for loss in (
        sum((neuron([i, 1.0]) - i) ** 2 for i in range(20)),
        sum([neuron([i, 1.0]) for i in range(20)]),
    ):
        found, records = panel(explore(loss), neuron.w[0])
        places = [records[row[0]][1] for row in found["uses"] if row[0]]
        assert len(set(places)) == len(places) == 8


def test_a_page_holds_only_the_shapes_of_inputs_unless_asked(tmp_path):
    def records(**options):
        explore(((w + secret).sin() * level).sin().sum(), tmp_path / "a.html", **options)
        packed = re.search(r'atob\("([^"]+)"', (tmp_path / "a.html").read_text("utf-8"))[1]
        return gzip.decompress(base64.b64decode(packed)).decode()

    w = Tensor([2.0, 3.0], requires_grad=True)
    secret, level = Tensor([731.0, 947.0], label="secret"), Tensor([569.0], label="level")
    assert not re.search("731|947|569", hidden := records()) and "secret" in hidden
    assert len(set(re.findall("731|947|569", records(inputs=True)))) == 3


@pytest.mark.parametrize(
    "call", ["explore(loss)", "explain(loss, w)", "explore(loss).close()", "gradcheck(f, w)"]
)
def test_a_cell_that_runs_again_lets_go_of_its_old_graph(call):
    shell = pytest.importorskip("IPython").InteractiveShell.instance()
    cell = f"w = Tensor([1.0], requires_grad=True); loss = f(w)\n{call}"
    shell.user_ns["made"] = made = []
    shell.run_cell(
        "from autograd import *; import weakref\n"
        "def f(w):\n    h = w.sin(); made.append(weakref.ref(h)); return (h * h).sum()"
    ).raise_error()
    try:
        shell.run_cell(cell, store_history=True).raise_error()
        first_run = made[:]
        shell.run_cell(cell, store_history=True).raise_error()
        gc.collect()
        assert first_run and not any(reference() is not None for reference in first_run)
        assert all(map(repr, shell.user_ns["Out"].values()))
    finally:
        shell.reset()
        shell.clear_instance()

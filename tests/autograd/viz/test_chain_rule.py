"""`explain`, against paths that are enumerated one by one."""

import math
import re
import tracemalloc

import numpy as np
import pytest
from pytest import approx

import nn
from autograd import Tensor, Value, draw, explain, explore, scope, topological_order
from autograd.viz.explanation import latex

SLOPES = {
    "add": lambda a, b: (1, 1),
    "subtract": lambda a, b: (1, -1),
    "multiply": lambda a, b: (b, a),
    "tanh": lambda a: (1 - math.tanh(a) ** 2,),
    "sin": lambda a: (math.cos(a),),
}


def products(node, wrt):
    if node is wrt:
        return [1.0]
    if node.op is None:
        return []
    slopes = SLOPES[node.op.name](*(getattr(x, "data", x) for x in node.inputs))
    pairs = zip(slopes, node.inputs, strict=True)
    return [slope * p for slope, x in pairs if isinstance(x, Value) for p in products(x, wrt)]


@pytest.mark.parametrize("seed", range(20))
def test_the_paths_shown_are_the_largest_of_all(tangle, seed):
    out, nodes = tangle(seed, 14, scopes=False)
    every = sorted(products(out, nodes[2]), key=abs, reverse=True)
    story = explain(out, nodes[2], max_paths=3)
    assert story.path_count == len(every)
    assert [abs(path.contribution) for path in story.paths] == approx(np.abs(every[:3]))
    assert story.gradient == approx(sum(every))


@pytest.mark.parametrize("seed", range(30))
def test_the_paths_add_up_to_grad_for_any_node_and_any_scopes(tangle, seed):
    out, _ = tangle(seed, 10)
    out.backward()
    for node in topological_order(out):
        story = explain(out, node, max_paths=1000)
        assert story.rest == 0
        assert sum(path.contribution for path in story.paths) == approx(node.grad)


def test_the_text_and_the_latex_hold_the_same_sum():
    w, x = Value(0.5), Value(-2.0)
    y = (w * x).tanh()
    loss = y + 0.1 * w**2
    story = explain(loss, w, names=locals())
    assert repr(story).splitlines()[:6] == [
        "∂loss/∂w = −0.7399, the sum over 2 paths:",
        "  1. ∂loss/∂y · ∂y/∂v₁ · ∂v₁/∂w",
        "     = 1 × 0.42 × (−2) = −0.8399",
        "  2. ∂loss/∂v₃ · ∂v₃/∂v₂ · ∂v₂/∂w",
        "     = 1 × 0.1 × 1 = 0.1",
        "  total: −0.8399 + 0.1 = −0.7399",
    ]
    assert r"\frac{\partial \text{loss}}{\partial w} &= - 0.7399" in story._repr_latex_()
    assert r"1 \times 0.42 \times ( - 2 ) = - 0.8399" in story._repr_latex_()
    assert w.grad == 0


def test_astronomically_many_paths_are_summarised():
    h = x = Value(1.0, label="x")
    for _ in range(2000):
        h = h * 0.25 + h * 0.75
    story = explain(h, x)
    assert story.gradient == approx(1) and story.rest == approx(1)
    assert "over more than 1e308 paths" in repr(story) and len(repr(story)) < 3000


def test_a_parameter_of_a_network_with_weight_decay():
    model, X = nn.MLP([2, 3, 2], "tanh").double(), np.array([[1.0, -2.0], [0.5, 3.0]])
    w = model[0].weight
    (loss := nn.functional.cross_entropy(model(X), [0, 1]) + 0.1 * (w**2).sum()).backward()
    story = explain(loss, w)
    fit, decay = sorted(story.paths, key=lambda path: -len(path.nodes))
    assert decay.contribution == approx(0.2 * w.numpy())
    assert fit.contribution + decay.contribution == approx(w.grad.numpy())
    assert "linear(data, 0.weight, 0.bias)" in repr(story)
    assert explain(loss, w, index=(2, 1)).gradient == approx(w.grad.numpy()[2, 1])


def test_of_a_large_tensor_the_largest_entry_is_explained():
    w = Tensor(np.arange(20.0).reshape(4, 5), requires_grad=True, label="w")
    story = explain((w * w).sum() + w[3].sum(), w)
    assert repr(story).startswith("∂out/∂w[3, 4] = 39, the sum over 3 paths")
    assert [path.contribution for path in story.paths] == [19, 19, 1]


def test_a_node_inside_a_folded_scope():
    x = Value(2.0)
    with scope("block", folded=True):
        inner = x * 3
        out = inner * inner
    assert [path.contribution for path in explain(out, inner).paths] == [6, 6]


def test_no_path_and_a_stale_gradient_are_said():
    x, other = Value(3.0, label="x"), Value(1.0, label="other")
    out = x * x
    assert "∂out/∂other = 0, since no path" in repr(explain(out, other))
    out.backward()
    out.backward()
    assert "Its .grad is 12" in repr(explain(out, x))


def test_a_nan_path_comes_first():
    x = Value(-1.0)
    story = explain(x * 100 + x.sqrt(), x, max_paths=1)
    assert math.isnan(story.paths[0].contribution)


@pytest.mark.parametrize("words", ["w\\", "\\input{x}", "}{", "$$", "a_b^c", "50%", "#&~", "<b>"])
def test_users_text_is_no_latex(words):
    written = re.sub(
        r"\\(backslash|wedge|sim|lt|gt|[{}$%&#_])|\\text\{[^{}\\]*\}", "", latex(words)
    )
    assert not re.search(r"[\\{}$%&#_^~<>]", written)


def test_latex_sets_arrays_as_matrices():
    matrix = r"\begin{bmatrix} 1 & - 2 \\ \text{3e-9} & 0.5 \end{bmatrix}"
    assert latex("v = [[1, −2], [3e-9, 0.5]]") == f"v = {matrix}"
    assert "bmatrix" in latex("v = [1, 2]") and "bmatrix" not in latex("w[1, 2]")


def test_bad_arguments_are_named():
    w = Tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(ValueError, match=r"shape \(2,\).*\.sum\(\)"):
        explain(w * 2, w)
    with pytest.raises(IndexError, match=r"shape \(2,\)"):
        explain(w.sum(), w, index=2)
    with pytest.raises(RuntimeError, match="requires_grad=True"):
        explain(w.sum(), Tensor(1.0))
    for count in (0, None):
        with pytest.raises(ValueError, match="max_paths"):
            explain(w.sum(), w, max_paths=count)


def test_a_tensor_in_a_chain_of_additions():
    w = Tensor([1.0, 2.0], requires_grad=True)
    story = explain((w + 2 * w + w * w).sum(), w)
    assert [path.contribution.tolist() for path in story.paths] == [[2, 2], [1, 2], [1, 2], [1, 1]]


def test_only_what_hides_the_paths_is_opened():
    layer = nn.RNN(2, 2).double()
    outputs, last = layer(np.ones((3, 1, 2)))
    (loss := nn.functional.mse_loss(outputs[0] + last[0], np.zeros((1, 2)))).backward()
    for w in layer.parameters():
        story = explain(loss, w, max_paths=100)
        assert sum(path.contribution for path in story.paths) == approx(w.grad.numpy())
        assert "out = mse_loss(" in repr(story)


def test_a_loop_over_rows_is_explained_without_an_array_for_each():
    data = np.linspace(1, 2, 200 * 200).reshape(200, 200)
    x = Tensor(data, requires_grad=True)
    loss = sum((row**2).sum() for row in x)
    tracemalloc.start()
    try:
        story = explain(loss, x, index=(199, 7))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30 * data.nbytes
    assert story.path_count == 200
    assert story.paths[0].contribution == approx(2 * data[199, 7])


@pytest.mark.parametrize("shape", [(), (3,), (20, 20)])
def test_complex_tensors_are_drawn_explored_and_explained(shape, tmp_path):
    z = Tensor(np.full(shape, 1 - 2j), requires_grad=True, label="z")
    (loss := (z * z * 1j).real.sum() + (abs(z) ** 2).sum()).backward()  # −2xy + x² + y²
    story = explain(loss, z)
    assert np.allclose(story.gradient, 6 - 6j) and "6−6j" in str(story)
    assert np.allclose(sum(path.contribution for path in story.paths), 6 - 6j)
    source = draw(loss).source
    assert "this pass" not in source and (len(shape) == 2 or "1−2j" in source)
    explore(loss, tmp_path / "page.html")

"""A composite op whose graph keeps only inputs and result opens like the plain formula."""

import numpy as np
import pytest

import nn
from autograd import Tensor, checkpoint, composite, draw, explore, topological_order
from autograd.viz.explorer import backend as backend_module
from autograd.viz.explorer.blocks import is_attention_map


@composite
def gate(signal, switch):
    return signal * switch.sigmoid()


def two_gates():
    x = Tensor([1.0, 2.0], requires_grad=True, label="x")
    (loss := gate(gate(x * 2, x.sin()), x.cos()).sum()).backward()
    return loss


def test_draw_opens_it_as_it_draws_the_plain_formula(request, read):
    plain = read(draw(two_gates(), expand="gate"))
    request.getfixturevalue("kernels_at_once")
    loss = two_gates()
    assert len(topological_order(loss)) == 7
    opened = read(draw(loss, expand="gate"))
    assert [box.lines for box in opened.boxes] == [box.lines for box in plain.boxes]
    assert "v₁ = sigmoid(switch)   (2,)" in opened.titles


@pytest.mark.parametrize("at_once", [0, 10**6])
def test_a_click_opens_it_with_its_operands_names(kernels_at_once, monkeypatch, at_once):
    monkeypatch.setattr(backend_module, "_OPENED_AT_ONCE", at_once)
    backend = explore(two_gates())._backend
    assert len(backend.graph.nodes) == (9 if at_once else 7)
    *_, key = (box["group"] for box in backend.overview["p0"]["boxes"] if "group" in box)
    boxes = {box["title"]: box for box in backend.answer(key)[key]["boxes"]}
    assert {"signal", "switch"} < boxes.keys()
    key = boxes["v₁ = sigmoid(switch)"]["node"]
    details, x = backend.answer(key)[key], np.array([1.0, 2.0])
    value, gradient = ([*map(float, array["entries"][0])] for array in details["arrays"])
    assert np.allclose(value, 1 / (1 + np.exp(-np.cos(x))), rtol=5e-3)
    assert np.allclose(gradient, 2 * x / (1 + np.exp(-np.sin(x))), rtol=5e-3)
    assert details["count"] == "1 path"


def test_the_first_nan_is_found_inside():
    x = Tensor([-1.0, 2.0], requires_grad=True)
    with np.errstate(invalid="ignore"):
        source = draw(checkpoint(lambda x: x.log().exp())(x).sum()).source
    assert "log: first NaN" in source


def test_an_attention_kernel_opens_to_its_map(kernels_at_once):
    q, k, v = (Tensor(x, True) for x in np.random.default_rng(0).normal(size=(3, 2, 2, 8, 4)))
    loss = nn.functional.scaled_dot_product_attention(q, k, v).sum()
    assert len(topological_order(loss)) == 5
    backend = explore(loss)._backend
    (weights,) = (x for x in backend.graph.nodes if is_attention_map(x))
    scores = np.exp(q.numpy() @ k.numpy().swapaxes(2, 3) / 2)
    assert np.allclose(backend.graph.values[weights], scores / scores.sum(-1, keepdims=True))
    assert "q" in draw(loss, expand="scaled_dot_product_attention").source.replace("<", ">").split(
        ">"
    )

"""Pictures of micrograd's graphs, and of a student's engine with a mistake in it."""

import math

import pytest

from autograd import animate, draw, explain, explore


class Student:
    """An engine after micrograd's. Its tanh lacks a square, and its product overwrites."""

    def __init__(self, data, _children=(), _op="", label=""):
        self.data, self.grad, self.label = data, 0.0, label
        self._prev, self._op, self._backward = set(_children), _op, lambda: None

    def __mul__(self, other):
        out = Student(self.data * other.data, (self, other), "*")

        def _backward():
            self.grad, other.grad = other.data * out.grad, self.data * out.grad

        out._backward = _backward
        return out

    def tanh(self):
        out = Student(math.tanh(self.data), (self,), "tanh")

        def _backward():
            self.grad += (1 - out.data) * out.grad

        out._backward = _backward
        return out


def backward(*order):
    order[0].grad = 1.0
    for node in order:
        node._backward()


def test_micrograds_own_values_names_and_gradients(read, tmp_path):
    engine = pytest.importorskip("micrograd.engine")
    a, b = engine.Value(2.0), engine.Value(-3.0)
    loss = (a * a + b**2).relu() * b
    assert "No gradients yet" in read(draw(loss)).text
    loss.backward()
    picture = read(draw(loss, names=locals(), marked={a: "here"}))
    assert picture["a"].lines == ["a", "2", "∇ −12", "here"]
    assert {"a × a", "b²"} <= {title.partition(" = ")[2] for title in picture.titles}
    assert [arrow.title for arrow in picture.between("a", "v₁")] == ["× 2", "× 2"]
    assert explain(loss, b).gradient == b.grad == 31
    assert "sum: ∂loss/∂b = 13 + 18 = 31" in str(animate(loss, names=locals()))
    explore(loss, tmp_path / "page.html")
    assert (a.grad, b.grad, loss.grad) == (-12, 31, 1)


def test_a_wrong_rule_shows_as_the_engine_has_it(read):
    x = Student(0.5, label="x")
    backward(y := x.tanh())
    picture = read(draw(y))
    assert picture["x"].numbers(2) == picture.between("x", "out")[0].numbers(0) == [0.5379]


def test_an_overwritten_gradient_is_shown_and_noticed(read):
    x, w = Student(3.0, label="x"), Student(2.0, label="w")
    backward(y := (h := w * x) * x, h)
    assert read(draw(y))["x"].lines[2:] == ["∇ 6", "this pass gave ∇ 12"]
    assert "but the engine's .grad is 6" in str(animate(y))


def test_a_long_chain_needs_no_recursion():
    y, one = Student(1.0), Student(1.0)
    for _ in range(1500):
        y = y * one
    assert "in the middle" in draw(y).source

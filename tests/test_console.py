"""Reports print on a console that is not UTF-8, whatever the user has called things."""

import io
import sys

import numpy as np
import pytest

import autograd
import nn


@pytest.fixture(scope="module")
def reports():
    x = autograd.Value(-3.0, label="θ重")
    out = (x * x).tanh()
    cube = autograd.Op("立方", lambda x: x**3, lambda g, out, x: g * x)
    with pytest.raises(autograd.GradcheckError) as failure:
        autograd.gradcheck(lambda x: cube(x).sum(), np.full((2, 2), 0.5))
    step = autograd.compile(lambda x: cube(x).sum(), backend="numpy")
    step(np.ones((2, 2)))
    perceptron = nn.Perceptron(trace=True).fit([[0, 0], [1, 1]], ["无", "有"])
    return [
        autograd.explain(out, x),
        autograd.animate(out),
        failure.value,
        failure.value.report,
        step.report(),
        nn.MLP([2, 3, 2]).summary(np.ones((1, 2))),
        perceptron.trace_,
    ]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp932", "utf-8"])
def test_reports_keep_their_lines_and_what_the_console_can_show(reports, encoding, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding, newline="\n", write_through=True)
    lines = sum(str(report).count("\n") + 1 for report in reports)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", console)
        print(*reports, sep="\n")
    shown = console.buffer.getvalue().decode(encoding)
    assert shown.count("\n") == lines
    assert shown.startswith(
        r"dout/d\u03b8\u91cd = -" if encoding in ("ascii", "cp1252") else "∂out/∂θ重"
    )

"""What a failure says: as data, as text, in pytest, in a notebook and in a drawing."""

import base64
import functools
import gzip
import pickle
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import autograd
from autograd import GradcheckError, Op, Value, gradcheck

A, B = np.random.default_rng(0).normal(size=(2, 3, 3))


def rule_for_b(g, out, a, b):
    return -g * a


times = Op("times", lambda a, b: a * b, lambda g, out, a, b: g * b, rule_for_b)


def model(w, x, bias):
    return times(w, x.exp()) + bias


def failed(f, *inputs):
    return gradcheck(f, *inputs, raise_on_failure=False)


def test_a_failure_names_the_op_the_input_both_places_the_entry_and_what_is_affected():
    with pytest.raises(AssertionError) as caught:
        gradcheck(model, [2.0, 5.0], [0.0, 0.0], 1.0)
    report = caught.value.report
    (fault,) = report.faults
    assert (fault.op, fault.position, fault.affected) == ("times", 1, ["x"])
    assert fault.title == "the rule of op 'times' for input 1 (b) is wrong"
    assert f"test_report.py:{rule_for_b.__code__.co_firstlineno}: def rule_for_b" in fault.defined
    assert f"test_report.py:{model.__code__.co_firstlineno + 1}: return times(" in fault.called
    assert fault.entry.endswith("b[1] = 1, the rule gives -5, finite differences give 5")
    assert [row.verdict for row in report.rows] == ["pass", "fail", "pass"]
    assert all(text in str(caught.value) for _, text in fault.details())


@pytest.mark.parametrize("size", [3, 30])
@pytest.mark.parametrize(
    ("rule", "pattern"),
    [
        (lambda g, out, a, b: -g @ b.T, "the sign is flipped"),
        (lambda g, out, a, b: g @ b.T / 3, "the gradient is 0.333333 times what it should be"),
        (lambda g, out, a, b: b @ g.T, "the gradient is transposed"),
        (lambda g, out, a, b: np.ones_like(out) @ b.T, "ignores the upstream gradient g"),
        (lambda g, out, a, b: abs(g) @ b.T, "not linear in the upstream gradient g"),
        (lambda g, out, a, b: 0 * a, "zero everywhere"),
        (lambda g, out, a, b: np.nan * g, "not finite, though the slope is"),
        (None, "the rule is None, but the output depends on this input"),
    ],
)
def test_the_pattern_is_recognised(rule, pattern, size):
    op = Op("product", np.matmul, rule, lambda g, out, a, b: a.T @ g)
    (fault,) = failed(op, *np.random.default_rng(0).normal(size=(2, size, size))).faults
    assert fault.position == 0 and fault.pattern.endswith(pattern)


def test_a_transpose_that_changes_the_shape_and_swapped_rules_are_recognised():
    op = Op("product", np.matmul, lambda g, out, a, b: b @ g.T, lambda g, out, a, b: a.T @ g)
    assert failed(op, A[:2], B).faults[0].pattern == "the gradient is transposed"
    op = Op("times", np.multiply, lambda g, out, a, b: g * a, lambda g, out, a, b: g * b)
    assert "swapped" in failed(op, A, B).faults[0].pattern


def test_no_pattern_is_claimed_that_holds_for_some_entries_only():
    op = Op("square", np.square, lambda g, out, x: g * x * np.where(x > 0, -2, 7))
    assert failed(op, [5.0, 4.0, 3.0, 2.0, -0.1]).faults[0].pattern == ""


def test_the_notebook_table_is_well_formed_and_keeps_text_as_text():
    name = "<b>&$x$"
    report = failed(Op(name, np.sin, lambda g, out, x: g), Value(1.0, label="<i>"))
    root = ElementTree.fromstring(report._repr_html_())
    assert name in "".join(root.itertext())
    last = ["".join(cell.itertext()) for cell in root.findall(".//tr")[-1]]
    assert last[:2] == ["<i>", "scalar"] and last[-1] == "fail"


def test_a_long_table_is_cut_and_shows_the_failures():
    report = failed(lambda xs: sum(xs) + times(2.0, xs[-1]), [Value(1.0) for _ in range(50)])
    assert len(report.rows) == 50 and len(str(report).splitlines()) < 35
    assert "xs[49]" in str(report).splitlines()[-21]


def test_the_drawing_marks_the_op():
    source = failed(model, 2.0, 0.5, 1.0).draw().source
    assert source.count("the sign is flipped") >= 1
    assert "flipped" not in gradcheck(lambda x: x.exp(), 1.0).draw().source
    several = failed(lambda w, x: (times(w, x), w.sin()), A, B)
    assert "the sign is flipped" in several.draw().source


def test_the_drawing_marks_a_cut_even_if_the_output_does_not_lead_there():
    for f in (lambda a, x: a * (2 * x).item(), lambda a, x: (a * x).item()):
        report = gradcheck(f, 2.0, 3.0, raise_on_failure=False)
        assert "the graph is cut" in report.draw().source


def test_the_drawing_marks_every_call_and_gives_a_write_its_title():
    def rule(g, out, x):
        g *= 2
        return g

    double = Op("double", lambda x: 2 * x, rule)
    report = failed(lambda x: functools.reduce(lambda y, _: double(y), range(8), x), A)
    assert len(report.faults[0].nodes) == 8
    assert "writes to" in report.draw().source and "numbers are right" not in report.draw().source


def test_explore_opens_the_report_of_an_error(tmp_path):
    error = GradcheckError(failed(model, 2.0, 0.5, 1.0))
    autograd.explore(error, tmp_path / "page.html")
    records = max(re.findall(r"H4sI[\w+/=]+", (tmp_path / "page.html").read_text("utf-8")), key=len)
    assert b"the sign is flipped" in gzip.decompress(base64.b64decode(records))


def test_the_error_can_cross_to_another_process():
    error = GradcheckError(failed(model, 2.0, 0.5, 1.0))
    twin = pickle.loads(pickle.dumps(error))
    assert str(twin) == str(error) and twin.report.culprits == ["times"]


@pytest.mark.full
def test_pytest_shows_the_users_line_and_the_report_without_our_frames(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "from autograd import Op, gradcheck\n"
        "def test_cube():\n"
        "    gradcheck(Op('cube', lambda x: x**3, lambda g, out, x: g * x**2), 2.0)\n"
    )
    root = Path(autograd.__file__).parents[1]
    command = [sys.executable, "-m", "pytest", "-o", f"pythonpath={root}", "test_mine.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "the rule of op 'cube' for input 0 (x) is wrong" in output
    assert "test_mine.py:3: GradcheckError" in output and "checker.py" not in output

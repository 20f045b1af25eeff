"""Each kind of code: a seeded share of what `python -m benchmarks gradcheck` counts."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from autograd import GradcheckError
from tests.autograd.check.layers import KINDS, right_chain
from tests.autograd.check.scenarios import SCENARIOS, is_judged_rightly

PAGE = (Path(__file__).parents[3] / "docs" / "gradcheck.md").read_text("utf-8")
BLOCKS = re.findall(r"^```py\w*\n(.*?)^```", PAGE, re.S | re.M)
SHARES = [
    ("expected=", 1),
    ("backward=", 1),
    pytest.param("expected=", 10, marks=pytest.mark.full),
    pytest.param("backward=", 10, marks=pytest.mark.full),
    pytest.param("PyTorch", 5, marks=pytest.mark.full),
    pytest.param("JAX", 1, marks=pytest.mark.full),
]


def kind_of(name):
    if name in ("PyTorch", "JAX"):
        pytest.importorskip({"PyTorch": "torch", "JAX": "jax"}[name])
    return KINDS[name]


@pytest.mark.parametrize(("name", "count"), SHARES)
def test_a_planted_fault_is_blamed_on_the_right_place(name, count):
    kind = kind_of(name)
    for chain in kind.faulty(count):
        report = kind.check(chain)
        if report and chain.sort == "casts to float32":  # a pass must own up to what it may miss
            assert chain.size < 0.01 and "below about 1%" in str(report)
        else:
            assert kind.blames(report, chain), report


@pytest.mark.parametrize(("name", "count"), SHARES)
def test_right_functions_pass(name, count):
    kind = kind_of(name)
    for chain in map(right_chain, range(count)):
        assert kind.check(chain)


@pytest.mark.parametrize(
    ("name", "library"),
    [
        pytest.param(name, library, marks=[pytest.mark.full] * (library in ("PyTorch", "JAX")))
        for name, (_, libraries) in SCENARIOS.items()
        for library in libraries
    ],
)
def test_a_hard_situation_with_and_without_its_fault(name, library):
    pytest.importorskip({"PyTorch": "torch", "JAX": "jax"}.get(library, "numpy"))
    for seed in range(1 if library == "JAX" else 2):
        assert is_judged_rightly(name, library, seed, faulty=False)
        assert is_judged_rightly(name, library, seed, faulty=True)


@pytest.mark.parametrize("mistake", [None, "no bias", "no gradient", "an extra axis"])
def test_the_manuals_grader_gives_marks_only_for_a_right_layer(mistake, monkeypatch):
    def forward(x, w, b):
        return x @ w + b * (mistake != "no bias"), (x, w)

    def backward(dout, cache):
        db = dout.sum(axis=0, keepdims=mistake == "an extra axis") * (mistake != "no bias")
        return dout @ cache[1].T, None if mistake == "no gradient" else cache[0].T @ dout, db

    homework = SimpleNamespace(affine_forward=forward, affine_backward=backward)
    monkeypatch.setitem(sys.modules, "homework", homework)
    (grader,), names = (block for block in BLOCKS if "homework" in block), {}
    exec(grader, names)
    assert len([line for line in grader.splitlines() if line]) <= 10
    if mistake is None:
        names["test_layer"]("affine")
    else:
        with pytest.raises(GradcheckError):
            names["test_layer"]("affine")

"""Faults planted in every op are blamed on that op alone, and right functions raise no alarm."""

from collections import Counter

import pytest

from autograd import gradcheck
from tests.autograd.check.mutation import cases_by_op, mutants, planted, random_function
from tests.autograd.op_cases import all_ops

OPS = {op.name: op for op in all_ops() if op.vjp or any(op.rules)}
del OPS["last_writes"]  # only rules use it, so no first-order graph holds it
FLAT = ("ceil", "floor", "floor_divide", "round", "sign", "signdet")  # their slope is 0
SLOPED = [OPS[name] for name in sorted(OPS) if name not in (*FLAT, "eig")]
QUICK = ("subtract", "matmul", "softmax")


@pytest.mark.parametrize(
    "op",
    [op if op.name in QUICK else pytest.param(op, marks=pytest.mark.full) for op in SLOPED],
    ids=lambda op: op.name,
)
@pytest.mark.thinned(6)
def test_a_planted_fault_is_blamed_on_its_op_alone(op):
    assert op in cases_by_op()
    blamed = {}
    for name, fault, function in mutants(op):
        with planted(op, fault):
            blamed[name] = gradcheck(function, *function.inputs, raise_on_failure=False).culprits
    assert {"sign", "factor 1.001"} <= blamed.keys()
    assert blamed == {name: [op.name] for name in blamed}


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:gradcheck. inconclusive")
def test_a_fault_in_eig_shows_in_the_whole_function():
    """Alone, its rule would get a random gradient, which depends on phases and is refused."""
    for name, fault, function in mutants(OPS["eig"]):
        with planted(OPS["eig"], fault):
            report = gradcheck(function, *function.inputs, raise_on_failure=False)
        assert not report and not report.culprits and "cannot run alone" in str(report), name


@pytest.mark.parametrize("name", FLAT)
def test_a_slope_planted_in_a_step_function_is_blamed_on_it(name):
    op = OPS[name]
    function = random_function(0, cases_by_op()[op][0])
    with planted(op, lambda right, *arguments: right(*arguments) + 1e-3):
        assert gradcheck(function, *function.inputs, raise_on_failure=False).culprits == [name]


@pytest.mark.filterwarnings("ignore:gradcheck. inconclusive")
@pytest.mark.parametrize("count", [10, pytest.param(100, marks=pytest.mark.full)])
def test_right_functions_raise_no_alarm(count):
    functions = map(random_function, range(count))
    verdicts = Counter(gradcheck(f, *f.inputs).verdict for f in functions)  # a "fail" raises
    assert verdicts["pass"] >= 0.99 * count

"""Every public name explains itself at the prompt, and what it says there is true."""

import doctest
import inspect
import itertools
import pydoc
import re
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest
import scipy.special

import autograd
import nn
from tests.test_public_names import is_ours

SHARES = 12
USUAL = {"x", "a", "b", "n", "input", "other", "device", "arguments", "options"}


def members(kind, name):
    keys = {key for base in filter(is_ours, kind.__mro__) for key in vars(base) if key[0] != "_"}
    for key in sorted(keys):
        x = getattr(kind, key)
        if inspect.isfunction(x) or inspect.ismethod(x) or isinstance(x, property):
            yield f"{name}.{key}", x


def public(*modules):
    """Each public module, function, op, class, method and property, under each of its names."""
    for module in modules or (autograd, nn):
        yield module.__name__, module
        for key in module.__all__:
            name, x = f"{module.__name__}.{key}", getattr(module, key)
            if isinstance(x, ModuleType):
                yield from public(x)
            elif callable(x):
                yield name, x
                yield from members(x, name) if isinstance(x, type) else ()


@pytest.fixture(scope="module")
def names():
    unique = {}
    for name, x in public():
        unique.setdefault(id(getattr(x, "__func__", x)), (name, x))
    return dict(unique.values())


def section(doc, heading):
    found = re.search(rf"^{heading}:\n((?:    .*\n?)+)", doc, re.MULTILINE)
    lines = found[1].replace("\n        ", " ").splitlines() if found else []
    return {name: text for name, _, text in (line.strip().partition(": ") for line in lines)}


def parameters(x):
    if isinstance(x, property | ModuleType):
        return {}
    if isinstance(x, type) and not any(map(inspect.isfunction, (x.__init__, x.__new__))):
        return {}
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    found = inspect.signature(x).parameters.values()
    return {stars.get(p.kind, "") + p.name: p for p in found if p.name != "self"}


def faults(name, x):
    doc = inspect.getdoc(x) or ""
    if not doc.strip() or (isinstance(x, autograd.Op) and "__doc__" not in vars(x)):
        yield f"{name} has no docstring"
        return
    texts, wanted = section(doc, "Args"), parameters(x)
    unexplained = [key for key in wanted if key not in texts and key.lstrip("*") not in USUAL]
    if missing := [key for key in unexplained if not re.search(rf"\b{key.lstrip('*')}\b", doc)]:
        is_thin = inspect.unwrap(x).__module__.startswith(
            ("autograd.methods", "autograd.dispatch")
        )  # see its function
        yield from [] if is_thin else [f"{name} does not explain {', '.join(missing)}"]
    if stale := [key for key in texts if key not in wanted]:
        yield f"{name} has no parameter {', '.join(stale)}"
    if bare := [key for key, text in section(doc, "Attributes").items() if not text]:
        yield f"{name} does not explain the attribute {', '.join(bare)}"


def test_every_public_name_explains_its_parameters_and_no_others(names):
    found = [fault for row in names.items() for fault in faults(*row)]
    assert not found, "\n".join(found)
    assert len(names) > 700


@pytest.mark.full
@pytest.mark.thinned(SHARES)
@pytest.mark.parametrize("share", range(SHARES))
def test_an_editor_finds_the_definition_and_the_docstring_of_every_public_name(share, pytestconfig):
    """Jedi reads the source without running it, as editors do."""
    jedi = pytest.importorskip("jedi")
    from glassgrad import torch

    unique = {id(getattr(x, "__func__", x)): (name, x) for name, x in public()}.values()
    functions = {f"glassgrad.torch.{key}": getattr(torch, key) for key in dir(torch)}
    everything = [*unique, *members(torch.Tensor, "glassgrad.torch.Tensor"), *functions.items()]
    wanted = [name for name, x in everything if callable(x) or isinstance(x, property)]
    wanted = [name for name in wanted if "._" not in name]
    settings = {
        "project": jedi.Project(pytestconfig.rootpath),
        "environment": jedi.InterpreterEnvironment(),
    }
    lost = []
    for name in wanted[share::SHARES]:
        package = "glassgrad.torch" if name.startswith("glassgrad") else name.partition(".")[0]
        script = jedi.Script(f"import {package}\n{name}", **settings)
        found = script.goto(follow_imports=True)
        if not any(x.docstring(raw=True) for x in found):  # a second name, as in `pow = power`
            found = script.infer()
        if not any(x.docstring(raw=True) and x.module_path for x in found):
            lost.append(name)
    assert not lost and len(wanted) > 1000


@pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")
def test_an_estimator_learns_the_attributes_that_it_lists(names):
    kinds = [x for x in names.values() if isinstance(x, type) and hasattr(x, "get_params")]
    for kind in kinds:
        wishes = {"max_iter": 2, "trace": True, "compile": False}
        model = kind(**{key: x for key, x in wishes.items() if key in parameters(kind)})
        model.fit([[0.0], [1.0], [2.0], [3.5]], [0, 0, 1, 1])
        listed = section(inspect.getdoc(kind), "Attributes")
        assert listed and [key for key in listed if not hasattr(model, key)] == [], kind
    assert len(kinds) >= 7


MATHEMATICS = {
    **vars(scipy.special),
    **{name: x for name, x in vars(np).items() if isinstance(x, np.ufunc | float)},
    "clip": np.clip,
    "sigmoid": scipy.special.expit,
    "softplus": lambda x: np.logaddexp(x, 0),
    "relu": lambda x: np.maximum(x, 0),
}


@np.errstate(all="ignore")
def test_the_formula_and_the_derivatives_that_an_op_shows_are_its_own(names):
    ops = [x for x in names.values() if isinstance(x, autograd.Op) and x.elementwise]
    for op in ops:
        arguments = list(parameters(op))
        lines, call = inspect.getdoc(op).splitlines(), f"{op.name}({', '.join(arguments)})"
        formula = next((line for line in lines if line.startswith(call)), call)
        slopes = [line for line in lines if line.startswith("d/d")]
        points = itertools.permutations((0.3, 0.8, 1.7, -0.6), len(arguments))
        points = [point for point in points if np.isfinite(op(*point))]
        assert points, op
        for point in points:
            at = MATHEMATICS | dict(zip(arguments, map(np.float64, point), strict=True))
            for side in formula.split(" = "):
                assert float(eval(side.strip(), at)) == pytest.approx(float(op(*point))), op
            for i, slope in enumerate(slopes):
                if "no closed form" in slope:  # the op's case compares it with finite differences
                    continue
                if " = " not in slope:
                    with pytest.raises(NotImplementedError):
                        autograd.grad(op, i)(*point)
                    continue
                shown = eval(slope.partition(" = ")[2], at)
                assert autograd.grad(op, i)(*point) == pytest.approx(shown, nan_ok=True), slope
        assert len(slopes) == len(arguments) * any(op.rules), op
    assert len(ops) > 70


def test_help_shows_an_ops_own_text():
    text = pydoc.render_doc(autograd.tanh, renderer=pydoc.plaintext)
    assert "d/dx = 1 - tanh(x)**2" in text and "cube" not in text
    assert list(inspect.signature(autograd.arctan2).parameters) == ["y", "x"]


def run_examples(rows):
    """As at a prompt that has the name itself, its neighbours, and the usual imports."""
    runner, report = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), []
    for name, x in rows:
        module = next(m for m in map(sys.modules.get, prefixes(name)) if hasattr(m, "__all__"))
        known = {key: getattr(module, key) for key in module.__all__ if key not in __builtins__}
        known |= {name.rpartition(".")[2]: x, "np": np, "autograd": autograd, "nn": nn}
        known |= {"Tensor": autograd.Tensor, "Value": autograd.Value}
        autograd.seed(0)
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(x), known, name, None, None)
        runner.run(test, out=report.append)
    assert not runner.failures, "".join(report)
    assert runner.tries > 15


def prefixes(name):
    while name:
        yield name
        name = name.rpartition(".")[0]


def test_the_examples_of_the_ops_run(names):
    """Those of functions and classes are collected from their modules."""
    run_examples(row for row in names.items() if isinstance(row[1], autograd.Op))


@pytest.mark.full
def test_every_example_runs_without_the_private_names_of_its_module(names):
    run_examples(row for row in names.items() if ">>>" in (row[1].__doc__ or ""))


@pytest.mark.full
def test_the_packages_work_without_docstrings():
    program = (
        "from autograd import *; from nn import *\n"
        "print(grad(tanh)(0.0), Linear(2, 3)([1.0, 2.0]).shape, MLPClassifier.__doc__)"
    )
    done = subprocess.run([sys.executable, "-OOB", "-c", program], capture_output=True, text=True)
    assert done.stdout == "1.0 (3,) None\n", done.stderr

"""The rules of the layout that import-linter cannot state."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd
import nn
from autograd import extend

ROOT = Path(__file__).parents[1]


def sources(*packages):
    for path in sorted(path for name in packages for path in (ROOT / name).rglob("*.py")):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        tree = ast.parse(path.read_text("utf-8"))
        for block in tree.body:  # what only a type checker imports is never run
            if isinstance(block, ast.If) and ast.unparse(block.test) == "TYPE_CHECKING":
                block.body = []
        yield name, list(ast.walk(tree))


def imported(nodes):
    """The full dotted name of everything that is imported, inside functions too."""
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (start + alias.name for alias in node.names)


def test_nn_uses_only_the_public_names_of_autograd_and_extend():
    allowed = {"autograd", "autograd.extend", "autograd.__version__"}
    homes = autograd, autograd.fft, autograd.linalg, autograd.special, extend
    allowed |= {f"{m.__name__}.{name}" for m in homes for name in m.__all__}
    private = {slot for kind in autograd.Tensor.__mro__ for slot in getattr(kind, "__slots__", ())}
    private = {slot for slot in private if slot[0] == "_" and slot[1] != "_"}
    for module, nodes in sources("nn"):
        assert {x for x in imported(nodes) if x.startswith("autograd")} <= allowed, module
        assert not {x.attr for x in nodes if isinstance(x, ast.Attribute)} & private, module


def test_nn_declares_no_op_and_so_holds_no_derivative():
    for module, nodes in sources("nn"):
        called = {ast.unparse(x.func).split(".")[-1] for x in nodes if isinstance(x, ast.Call)}
        bases = {ast.unparse(b) for x in nodes if isinstance(x, ast.ClassDef) for b in x.bases}
        defined = {x.name for x in nodes if isinstance(x, ast.FunctionDef)}
        assert not (called | bases) & {"Op", "autograd.Op"} and "backward" not in defined, module


def test_without_the_backward_sweep_no_model_learns(monkeypatch):
    def broken(*args, **kwargs):
        raise NotImplementedError

    monkeypatch.setattr(autograd.Tensor, "backward", broken)
    kinds = [nn.Perceptron, nn.LeastSquaresClassifier, nn.LogisticRegression]
    for kind in [*kinds, nn.SoftmaxRegression, nn.MLPClassifier, nn.MLPRegressor]:
        with pytest.raises(NotImplementedError):
            kind().fit(np.eye(4), [0, 1, 0, 1])


def test_no_imports_form_a_cycle():
    modules = {name: list(imported(nodes)) for name, nodes in sources("autograd", "nn")}
    graph = {
        module: {x if x in modules else x.rpartition(".")[0] for x in names} - {module}
        for module, names in modules.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= modules.keys()


def test_importing_loads_nothing_heavy():
    program = "import sys, autograd, nn; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    heavy = {"llvmlite", "matplotlib", "pandas", "safetensors", "scipy", "sklearn", "torch", "tqdm"}
    assert not heavy & set(loaded)

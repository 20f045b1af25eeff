"""Statements from PyTorch's tutorials and from courses, run on both libraries.

statements.txt has one to a line, and an indented line continues it. The last expression is its
result. `~` before it compares only shapes, for random draws. `!` marks one that raises here.
"""

import ast
import re
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pytest

LINES = Path(__file__).with_name("statements.txt").read_text("utf-8").strip()
STATEMENTS = [x.strip() for x in re.split(r"\n(?=\S)", LINES) if x[0] != "#"]

IMPORTS = """
import {0} as torch, {0}.nn as nn, {0}.nn.functional as F, {0}.optim as optim
from {0}.utils.data import DataLoader, Dataset, TensorDataset, random_split
"""
SETTING = """
import copy, math, pickle, warnings, numpy as np
from collections import OrderedDict

def data(*shape):
    numbers = np.random.default_rng(shape).normal(size=shape)
    return torch.tensor(numbers, dtype=torch.float32)

def fails(call, kind=RuntimeError):
    try:
        call()
    except kind:
        return True
    return False

def fixed(module):
    module.load_state_dict({k: data(*v.shape) / 2 for k, v in module.named_parameters()}, False)
    return module

def trained(make, steps=3):
    net = fixed(nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 4)))
    optimizer = make(net.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        F.cross_entropy(net(x), y).backward()
        optimizer.step()
    return net.state_dict()

def rates(make):
    optimizer = optim.SGD([w], lr=0.1)
    scheduler, seen = make(optimizer), []
    for _ in range(6):
        optimizer.step()
        scheduler.step()
        seen.append(scheduler.get_last_lr()[0])
    return seen

x, m, v, b, img = data(3, 4), data(4, 4), data(4), data(2, 3, 4), data(2, 3, 6, 6)
y, ids = torch.tensor([2, 0, 3]), torch.tensor([[1, 4, 2], [0, 3, 3]])
w = data(4, 2).requires_grad_()
"""


def plain(x, library):
    """A result as nested lists of arrays and of Python's own objects."""
    if hasattr(x, "detach"):
        assert isinstance(x, library.Tensor)
        return ["tensor", x.requires_grad, x.detach().numpy().copy()]
    if isinstance(x, library.dtype):
        return str(x)
    if isinstance(x, dict):
        return [[*x], plain([*x.values()], library)]
    return [plain(part, library) for part in x] if isinstance(x, list | tuple) else x


def run(statement, library, folder):
    first, _, rest = statement.lstrip("~! ").partition("\n")
    *body, last = ast.parse(f"{first}\n{textwrap.dedent(' ' + rest[1:])}").body
    names = {"path": str(folder / library), "__name__": "course"}
    exec(IMPORTS.format(library) + SETTING, names)
    exec(compile(ast.Module(body, []), "statement", "exec"), names)
    result = eval(compile(ast.Expression(last.value), "statement", "eval"), names)
    return plain(result, names["torch"])


def compare(ours, theirs, values, place="the result"):
    """Types, shapes and dtypes must be the same, and if `values` the numbers close."""
    assert type(ours) is type(theirs), place
    if isinstance(theirs, list):
        assert len(ours) == len(theirs), place
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            compare(*pair, values, f"{place}[{i}]")
    elif isinstance(theirs, np.ndarray | float):
        a, b = np.asarray(ours), np.asarray(theirs)
        assert (a.shape, a.dtype) == (b.shape, b.dtype), place
        if values:
            np.testing.assert_allclose(a, b, 1e-4, 1e-5, err_msg=place)
    else:
        assert ours == theirs, place


def test_97_in_100_are_expected_to_agree():
    assert len(STATEMENTS) >= 439
    assert sum(x[0] == "!" for x in STATEMENTS) <= 0.03 * len(STATEMENTS)


@pytest.mark.full
@pytest.mark.parametrize("statement", STATEMENTS, ids=lambda x: x.split("\n")[0][:70])
def test_statement(statement, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        theirs = run(statement, "torch", tmp_path)
    if statement[0] == "!":
        with pytest.raises((AttributeError, TypeError, ValueError, NotImplementedError)):
            run(statement, "glassgrad.torch", tmp_path)
    else:
        compare(run(statement, "glassgrad.torch", tmp_path), theirs, statement[0] != "~")

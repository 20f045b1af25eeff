"""Statements from PyTorch's tutorials and from courses, run on both libraries.

statements.txt has one to a line, and an indented line continues it. The last expression is its
result. `~` before it compares only shapes, for random draws. `!` marks one that fails here with an
error or a warning, and `=` one in the manual's table of names that keep NumPy's meaning.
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

IMPORTS = {
    "torch": "import torch, torch.nn as nn, torch.nn.functional as F, torch.optim as optim\n"
    "from torch.utils.data import DataLoader, Dataset, TensorDataset, random_split",
    "ours": "import autograd as torch, nn, nn.functional as F, nn.optim as optim\n"
    "from nn.utils.data import DataLoader, Dataset, TensorDataset, random_split",
}
SETTING = """
import copy, math, numpy as np
from collections import OrderedDict

def data(*shape):
    numbers = np.random.default_rng(shape).normal(size=shape)
    return torch.tensor(numbers, dtype=torch.float32)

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


def plain(x):
    if hasattr(x, "detach"):
        return x.detach().numpy()
    if isinstance(x, dict):
        return [[*x], plain([*x.values()])]
    return [*map(plain, x)] if isinstance(x, list | tuple) else x


def run(statement, library, folder):
    first, _, rest = statement.lstrip("~!= ").partition("\n")
    *body, last = ast.parse(f"{first}\n{textwrap.dedent(' ' + rest[1:])}").body
    names = {"path": str(folder / library), "__name__": "course"}
    exec(IMPORTS[library] + SETTING, names)
    exec(compile(ast.Module(body, []), "statement", "exec"), names)
    return plain(eval(compile(ast.Expression(last.value), "statement", "eval"), names))


def agree(ours, theirs, values=True):
    if isinstance(theirs, list):
        alike = isinstance(ours, list) and len(ours) == len(theirs)
        return alike and all(agree(a, b, values) for a, b in zip(ours, theirs, strict=True))
    if theirs is None or isinstance(theirs, str):
        return ours == theirs
    if isinstance(ours, list):
        return False
    a, b = np.asarray(ours), np.asarray(theirs)
    alike = a.shape == b.shape and a.dtype.kind == b.dtype.kind
    return alike and (not values or np.allclose(a, b, 1e-4, 1e-5, equal_nan=True))


def test_nine_in_ten_are_expected_to_agree():
    assert len(STATEMENTS) >= 200
    assert sum(x[0] in "!=" for x in STATEMENTS) <= len(STATEMENTS) / 10


@pytest.mark.full
@pytest.mark.parametrize("statement", STATEMENTS, ids=lambda x: x.split("\n")[0][:70])
def test_statement(statement, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        theirs = run(statement, "torch", tmp_path)
    if statement[0] == "!":
        with pytest.raises((AttributeError, TypeError, ValueError, Warning)):
            run(statement, "ours", tmp_path)
    else:
        ours = run(statement, "ours", tmp_path)
        assert agree(ours, theirs, statement[0] != "~") == (statement[0] != "="), (ours, theirs)

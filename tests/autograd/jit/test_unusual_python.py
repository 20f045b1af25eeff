"""Ordinary but unusual Python: each step is run plainly and compiled, and compared call by call."""

import textwrap
import warnings

import numpy as np
import pytest

import autograd

PRELUDE = """
import copy, dataclasses, functools, inspect, operator, sys
import numpy as np
import autograd, nn
from autograd import Tensor

class Settings:
    __match_args__ = ("k",)
    def __init__(self):
        self.k, self.steps = 2, 0

cfg = Settings()
def change(): cfg.k = 3
def arguments(i): return [np.array([1.0, i, -2.0])]
"""
FLOATS = "def arguments(i): return [(1.5, 2.0, 3.0, 1.0, 2.0, 0.0, -1.5, 4.0)[i]]\n"


def run(source, wrap):
    space = {"__name__": "unusual"}
    exec(PRELUDE + textwrap.dedent(source), space)
    step, seen = wrap(space["step"]), []
    for i in range(8):
        if i == 6:
            space["change"]()
        arguments = space["arguments"](i)
        try:
            result = np.asarray(step(*arguments))
            seen.append((np.round(result + 0.0, 5).tolist(), result.dtype == "f4"))
        except ArithmeticError as error:
            seen.append(type(error))
        seen.append([x.tolist() for x in arguments if isinstance(x, np.ndarray)])
    return seen, step


def words(source):
    """The warnings of the compiled step, which has to agree with the plain one."""
    expected, _ = run(source, lambda step: step)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        actual, step = run(source, lambda step: autograd.compile(step, "numpy"))
    assert actual == expected
    assert caught or "program 1" in step.report()
    return [str(w.message) for w in caught]


@pytest.mark.parametrize(
    "expression",
    [
        "1 / t",
        "abs(t**0.5)",
        "1 // t + 1 % t",
        "(t > 1) ** -1",
        "10.0 ** (t * 99) / 1e300",
        "np.ones(2, 'f4') * np.sqrt(abs(t))",
        "np.greater(t, 0) + np.greater(t, 1)",
        "autograd.grad(lambda s: s * s * s)(t)",
    ],
)
def test_a_float_behaves_as_pythons_and_compiles(expression):
    assert not words(f"{FLOATS}step = lambda t: {expression}")


@pytest.mark.parametrize(
    "source",
    [
        FLOATS + "step = lambda t: t * ((t > 3) is True)",
        FLOATS + "step = lambda t: t * getattr(t, 'ndim', 7)",
        "step = lambda x: x == None",
        "step = lambda x: x * isinstance(np.zeros_like(x), np.ndarray)",
        "step = lambda x: np.asarray(x).__iadd__(1)",
        "a = np.ones(3)\narguments = lambda i: [a]\nstep = lambda x: x * {id(a): 2}.get(id(x), 3)",
        "a = np.ones(3)\narguments = lambda i: [a, a if i > 5 else +a]\n"
        "step = lambda x, y: x * (x is y)",
        "d = {'x': np.ones(3)}\narguments = lambda i: [d]\n"
        "def step(batch):\n  batch['x'] = batch['x'] * 2\n  return d['x'] + 0",
        "K = 1\ndef change(): globals()['K'] = 2\nstep = lambda x: x * step.__globals__['K']",
    ],
)
def test_what_a_tracer_or_a_guard_cannot_do_runs_plainly(source):
    assert "runs eagerly" in words(source)[0]


@pytest.mark.parametrize(
    "reader",
    [
        "read = lambda o: getattr(o, 'k', 1)",
        "read = lambda o: getattr(o, chr(107))",
        "look, K = getattr, 'k'\nread = lambda o: look(o, K)",
        "read = operator.attrgetter('k')",
        "text = '{0.k}'.format\nread = lambda o: int(text(o))",
        "read = lambda o: sum(vars(o).values())",
        "K = 'k'\nread = lambda o: inspect.getattr_static(o, K)",
        "def read(o):\n  match o:\n    case Settings(k): return k",
        "d = {}\nread = lambda o: d.get('a', cfg).k",
        "d = {'a': [1]}\nread = lambda o: len(d['a'])\nchange = lambda: d['a'].append(1)",
        "def read(o): return len(read.__name__)\ndef change(): read.__name__ = 'f'",
        "@functools.wraps(abs)\ndef read(o): return read.k\nread.k = 1\ndef change(): read.k = 2",
        "a = np.ones(9)[:3]\nread = lambda o: a.base.sum()\ndef change(): a.base[5] = 4",
        "import pandas\nK, df = 1, pandas.DataFrame({'a': [2, 3]})\n"
        "read = lambda o: len(df.query('a > @K'))\ndef change(): globals()['K'] = 2",
        "net = type('Net', (nn.Module,), {})()\nnet.parts = [1.0]\n"
        "read = lambda o: len(list(net.parameters()))\n"
        "change = lambda: net.parts.append(nn.Linear(1, 1))",
    ],
)
def test_state_is_followed_however_it_is_read(reader):
    words(f"{reader}\nstep = lambda x: x * read(cfg)")


def test_a_patched_method_of_tensors_is_followed(monkeypatch):
    step = autograd.compile(lambda x: x.tanh(), "numpy", strict=True)
    assert [step(np.zeros(())).item() for _ in range(4)] == [0] * 4
    monkeypatch.setattr(autograd.Tensor, "tanh", autograd.Tensor.exp)
    assert step(np.zeros(())).item() == 1


def test_books_that_the_step_cannot_read_raise_no_alarm():
    assert not words("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.gain, self.history = nn.Parameter(np.ones(3)), []
            def forward(self, x, cfg):
                return (x * self.gain * cfg.k * getattr(cfg, "scale", 1)).sum()

        net, books = Net(), {"rate": 0.1, "steps": 0}
        def arguments(i):
            net.history.append({"loss": i})
            cfg.steps = books["steps"] = i
            return [np.ones(3) * i]

        def step(x):
            net.zero_grad()
            (loss := net(x, cfg)).backward()
            net.gain.data -= books["rate"] * books.get("boost", 1) * net.gain.grad
            return loss.detach()
    """)


@pytest.mark.parametrize(
    "step",
    [
        "autograd.vmap(lambda x: np.tanh(x) * cfg.k)",
        "autograd.vmap(autograd.grad(lambda x: x**cfg.k))",
        "lambda x: autograd.grad(lambda t: t**cfg.k)(x[1].sum() + 1)",
        "lambda x: autograd.scan(lambda c, x: (c * x + cfg.k, c), x[0], x)[1]",
    ],
)
def test_vmap_and_scan_compile(step):
    assert not words(f"step = {step}")

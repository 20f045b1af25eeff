"""Steps put together from a kind of state, a route to it, an argument, an effect and a change.

Each is run plainly and compiled, and the two must agree call by call, in their results, their
tensors, their arguments and their effects. `python tests/autograd/jit/test_generated_steps.py 2000`
prints the share that compiled.
"""

import collections
import contextlib
import decimal
import io
import logging
import os
import pathlib
import random
import sys
import tempfile
import textwrap
import time
import types
import warnings
from unittest import mock

import numpy as np
import pytest

import autograd
from glassgrad import torch

PRELUDE = """
import argparse, array, collections, contextvars, dataclasses, enum, fractions, functools, io
import datetime, decimal, itertools, logging, operator, os, pathlib, queue, sys, threading, time
import types, warnings, weakref
import numpy as np
import autograd, nn
from autograd import Tensor, no_grad
from glassgrad import torch

class Box:
    def __init__(self, **parts):
        vars(self).update(parts)

@dataclasses.dataclass(slots=True)
class Slotted:
    k: object

class Bag(dict):
    __getattr__ = dict.__getitem__

w = Tensor([0.5, -1.0, 2.0], requires_grad=True)
optimizer = nn.optim.SGD([w], lr=0.01, momentum=0.5)
memory = Tensor(np.arange(6.0).reshape(2, 3))
top, column, transposed = memory[0], memory[:, 1], memory.T
log, books, lock = [], Box(calls=0, last=None, mode=0), threading.Lock()
logger, SAME, ROWS = logging.getLogger("generated"), np.ones(3), Tensor(np.arange(40.0) / 9)

def set_dtype(v):
    torch.set_default_dtype(torch.float64 if v % 4 else torch.float32)

def scaled_rows(X):
    for row in X:
        row *= 3
    return X.ravel()

def through_views(h, x):
    h = h * 0.5
    h[1:][0] += x
    h.reshape(3, 1).T[0, 2] = h[0]
    return h, None
"""

# How `state` is made, how a number is read from it as `S`, and how it is made to give `v`.
STATES = {
    "list": ("[1, 2]", "S[-1]", "state[-1] = v"),
    "length": ("[0]", "len(S)", "state.extend([0] * v)"),
    "long list": ("[0] * 99 + [2]", "sum(S)", "state[50] = v"),
    "nested": ("{'a': ([{'b-c': 2}],)}", "S['a'][0][0]['b-c']", "state['a'][0][0]['b-c'] = v"),
    "new key": ("{}", "S.get('k', 2)", "state['k'] = v"),
    "order": (
        "{'a': 2, 'b': 3, 'c': 4}",
        "next(iter(S.values()))",
        "key = next(iter(state)); state[key] = state.pop(key)",
    ),
    "keys": ("{2: 0}", "max(S)", "state.clear(); state[v] = 0"),
    "large dict": ("dict.fromkeys(range(40), 2)", "S[33]", "state[33] = v"),
    "counter": ("collections.Counter('aa')", "S['a']", "state['a'] = v"),
    "chain": ("collections.ChainMap({}, {'k': 2})", "S['k']", "state.maps[0]['k'] = v"),
    "bag": ("Bag(k=2)", "S.k", "state['k'] = v"),
    "set": ("{2}", "sum(S)", "state.clear(); state.add(v)"),
    "deque": ("collections.deque([2], 1)", "S[0]", "state.append(v)"),
    "bytes": ("bytearray([2])", "S[0]", "state[0] = v"),
    "array.array": ("array.array('d', [2])", "S[0]", "state[0] = v"),
    "text file": ("io.StringIO('ab')", "len(S.getvalue())", "state.write('x' * v)"),
    "array": ("np.full(3, 2.0)", "S.mean()", "state[1] = v"),
    "large array": ("np.zeros(20_000)", "(S[12_345] + 2)", "state[12_345] = v"),
    "strided": ("np.ones((300, 300)).T[::2]", "S.max()", "state[77, 5] = v"),
    "reshaped": ("np.zeros(24)", "S.shape[0]", "state.resize((v, 24 // v), refcheck=False)"),
    "objects": ("np.array([Box(k=2)])", "S[0].k", "state[0].k = v"),
    "records": ("np.ones(2, [('k', 'f8')])", "S['k'][1]", "state['k'] = v"),
    "masked": ("np.ma.array([1.0, 2, 3, 4, 9])", "S.mean()", "state[v % 5] = np.ma.masked"),
    "table": ("__import__('pandas').DataFrame({'a': [2.0]})", "S['a'].sum()", "state['a'] *= v"),
    "series": ("__import__('pandas').Series([2.0])", "S.iloc[0]", "state.iloc[0] = v"),
    "object": ("Box(k=2)", "S.k", "state.k = v"),
    "late attribute": ("Box()", "getattr(S, 'k', 2)", "state.k = v"),
    "computed name": ("Box(k1=2)", "getattr(S, 'k' + str(1))", "state.k1 = v"),
    "format": ("Box(k=2)", "int('{0.k}'.format(S))", "state.k = v"),
    "attrgetter": ("Box(a=Box(k=2))", "operator.attrgetter('a.k')(S)", "state.a.k = v"),
    "unspelled": ("Box(k=2, n=0)", "sum(vars(S).values())", "state.k = v"),
    "optional key": ("{'k': 2}", "S.get('n', 1) * S['k']", "state['n'] = v"),
    "slots": ("Slotted(2)", "S.k", "state.k = v"),
    "namespace": ("types.SimpleNamespace(k=2)", "S.k", "state.k = v"),
    "options": ("argparse.Namespace(k=2)", "vars(S)['k']", "state.k = v"),
    "class": ("type('C', (), {'k': 2})", "S().k", "state.k = v"),
    "base class": ("type('C', (type('B', (), {'k': 2}),), {})", "S.k", "state.__base__.k = v"),
    "shadowed": ("type('C', (), {'k': 2})()", "S.k", "state.k = v"),
    "module": ("types.ModuleType('mine')", "getattr(S, 'k', 2)", "state.k = v"),
    "function": ("lambda k=2: k", "S()", "state.__defaults__ = (v,)"),
    "partial": ("functools.partial(dict, k=2)", "S()['k']", "state.keywords['k'] = v"),
    "cached": ("functools.cache(lambda: [2])", "S()[0]", "state()[0] = v"),
    "layer": ("nn.LeakyReLU(2.0)", "S.negative_slope", "state.negative_slope = v"),
    "rate": ("optimizer", "S.param_groups[0]['lr']", "state.param_groups[0]['lr'] = v / 99"),
    "tensor": ("Tensor(2.0)", "S", "state.data = v"),
    "value": ("autograd.Value(2.0)", "S.data", "state.data = v"),
    "thread's": ("threading.local()", "getattr(S, 'k', 2)", "state.k = v"),
    "context": ("contextvars.ContextVar('k', default=2)", "S.get()", "state.set(v)"),
    "event": ("threading.Event()", "(2 + S.is_set())", "state.set()"),
    "iterator": ("itertools.cycle([2] * 6 + [3])", "next(S)", "next(state)"),
    "queue": ("queue.Queue()", "(S.get() if S.qsize() else 2)", "state.put(2); state.put(v)"),
    "stack": ("[3] * 40 + [2] * 6", "S.pop()", "state.append(v)"),
    "log": ("[]", "(S.append(0) or 2 + (len(S) > 6))", "state.append(v)"),
    "generator": ("np.random.default_rng(0)", "(2 + (S.random() < 0.2))", "state.random()"),
    "view": ("memory[1]", "S[0]", "memory[1, 0] = v"),
    "base": ("memory", "S.sum()", "column[...] = v"),
    "array from .data": ("memory.data", "S[1, 1]", "memory[1, 1] = v"),
    "environment": ("os.environ", "int(S.get('GAIN', 2))", "state['GAIN'] = str(v)"),
    "getenv": ("os", "int(S.getenv('GAIN', 2))", "os.environ['GAIN'] = str(v)"),
    "file": ("FILE", "len(pathlib.Path(S).read_text())", "pathlib.Path(FILE).write_text('x' * v)"),
    "file's size": ("FILE", "os.path.getsize(S)", "os.truncate(FILE, v)"),
    "file's time": ("FILE", "(os.stat(S).st_mtime < 9)", "os.utime(FILE, (v, v))"),
    "NumPy's file": ("FILE", "np.fromfile(S, 'u1').size", "os.truncate(FILE, v)"),
    "clock": ("time", "(S.localtime(0).tm_hour + 2)", "os.environ['TZ'] = f'X-{v}'; time.tzset()"),
    "default dtype": ("torch", "S.ones(1).element_size()", "set_dtype(v)"),
    "NumPy's errors": ("np", "len(S.geterr()['under'])", "np.seterr(under='warn')"),
    "decimal": ("decimal.Decimal(1)", "len(str(S / 3))", "decimal.getcontext().prec = v"),
    "recursion limit": ("sys", "(S.getrecursionlimit() % 9)", "sys.setrecursionlimit(3000 + v)"),
    "level": ("logger", "(2 + S.isEnabledFor(10))", "logger.setLevel(v)"),
}

# What is set up, and the expression by which the step then gets at the state. `{0}` reads it.
ROUTES = {
    "global": ("", "state"),
    "second name": ("other = Box(saved=state)", "other.saved"),
    "item": ("items = {'class-weights': [state]}", "items['class-weights'][0]"),
    "helper": ("def get(): return state", "get()"),
    "closure": ("get = (lambda s: lambda: s)(state)", "get()"),
    "default": ("def get(s=state): return s", "get()"),
    "keyword default": ("def get(*, s=state): return s", "get()"),
    "function attribute": ("def get(): return get.s\nget.s = state", "get()"),
    "property": ("class C:\n  s = property(lambda self: state)\nc = C()", "c.s"),
    "method": ("class C(Box):\n  def get(self): return self.s\nc = C(s=state)", "c.get()"),
    "bound": (
        "class C(Box):\n  def get(self): return self.s\nget = C(s=state).get",
        "get()",
    ),
    "super": (
        "class B(Box):\n  def find(self): return self.s\n"
        "class C(B):\n  def get(self): return super().find()\nc = C(s=state)",
        "c.get()",
    ),
    "comprehension": (
        "class C(Box):\n  def get(self): return [self.s for _ in 'a'][0]\nc = C(s=state)",
        "c.get()",
    ),
    "class method": ("class C:\n  s = [state]\n  get = classmethod(lambda c: c.s[0])", "C.get()"),
    "operator": ("class C(Box):\n  def __invert__(self): return self.s\nc = C(s=state)", "(~c)"),
    "getattr hook": ("class C:\n  def __getattr__(self, _): return state\nc = C()", "c.any"),
    "inner module": ("net = nn.Sequential(nn.ReLU())\nnet[0].s = [state]", "net[0].s[0]"),
    "builtin method": ("get = {0: state}.get", "get(0)"),
    "view": ("view = {0: state}.values()", "[*view][0]"),
    "proxy": ("view = types.MappingProxyType({0: state})", "view[0]"),
    "weak": ("box = Box(s=state)\nweak = weakref.ref(box)", "weak().s"),
    "enum": ("class E(enum.Enum):\n  A = Box(s=state)", "E.A.value.s"),
    "dispatch": (
        "get = functools.singledispatch(abs)\nget.register(int, lambda _, s=state: s)",
        "get(0)",
    ),
    "globals()": (
        "space = {'s': state}\nexec('get = lambda: globals()[\"s\"]', space)",
        "space['get']()",
    ),
    "eval": ("", "eval('sta' + 'te')"),
    "import": ("", "__import__('generated').state"),
    "import statement": ("def get():\n  from generated import state\n  return state", "get()"),
    "argument": ("", "extra"),
}

# The argument of call `i`, and an expression in it that gives something to multiply by.
VECTOR, LABELS, TIME = "np.array([1.0, i, -2.0])", "np.array([0, i % 2, 1])", "20.0 * i"
ARGUMENTS = {
    "array": (VECTOR, "x / 2"),
    "float32": (f"{VECTOR}.astype('f4')", "x - x.mean()"),
    "tensor": (f"Tensor({VECTOR})", "x.tanh()"),
    "float": (TIME, "0.99**x"),
    "NumPy's float": (f"np.float64({TIME})", "np.exp(-x / 99)"),
    "int": ("i % 2", "(x + 1)"),
    "dict": (f"{{'a': {VECTOR}, 'b': 0.5 * i}}", "x['a'] * x['b']"),
    "list": ("[1.0, 2.0, i // 9]", "np.array(x)"),
    "two shapes": ("np.ones((1 + i % 2, 3)) * i", "x.sum(axis=0)"),
    "compared": (TIME, "0.5 ** ((x > 30) + (x > 90))"),
    "negated": (TIME, "(2 + ~(x > 90) - (x > 150))"),
    "type test": (VECTOR, "(x if isinstance(x, np.ndarray) else -x)"),
    "test for Tensor": (VECTOR, "(-x if isinstance(x, Tensor) else x)"),
    "exact type": (TIME, "(x if type(x + 1) is float else -x)"),
    "attribute test": (VECTOR, "(-x if hasattr(x[:2], 'grad') else x)"),
    "hashed": (LABELS, "sum({0: 1.0, 1: 9.0}.get(k, 1.0) for k in x)"),
    "hashed float": (TIME, "(1 + (x in {40.0, 140.0}))"),
    "divided": (TIME, "x / (x + 1) ** 0.5"),
    "widened": (TIME, "(np.ones(3, 'f4') * np.sqrt(x) + np.greater(x, 9) + np.greater(x, 50))"),
    "default": (VECTOR, "x * getattr(x, 'requires_grad', 2)"),
    "branch": (TIME, "(1 if x < 130 else 2)"),
    "text": (TIME, "len(str(x))"),
    "shifted": (LABELS, "(x << 1)"),
    "slices": (VECTOR, "scaled_rows(x.reshape(3, 1).copy())"),
    "written": (VECTOR, "(x[1:].__imul__(2).sum() + x)"),
    "same array": ("SAME", "(x if x is SAME else -x)"),
    "same array later": ("SAME if i > 6 else SAME + 0", "(x if x is SAME else -x)"),
    "view of a table": ("ROWS[i : i + 3]", "x * 2"),
    "view of the state": ("memory[i % 2]", "x / 9"),
    "the state later": ("top if i > 6 else top.copy()", "x / 9"),
    "view that is written": ("ROWS[i : i + 3]", "x.__imul__(0.9)"),
    "overlapping views": ("(ROWS[:3], ROWS[i % 3 :][:3])", "(x[0].__imul__(0.9) + x[1])"),
    "one tensor twice": ("[ROWS, ROWS if i > 6 else +ROWS]", "(x[0].__imul__(0.9) + x[1])[:3]"),
    "parameter's array": ("w.data if i > 6 else w.numpy()", "x"),
    "state's array": ("memory.data[0] if i > 6 else np.ones(3)", "x / 9"),
    "views of a copy": (f"Tensor({VECTOR})", "scaled_rows(x.reshape(3, 1) + 0)"),
    "views in a scan": (f"Tensor({VECTOR})", "autograd.scan(through_views, x, ROWS[:18])[0]"),
    "arrays in a scan": (VECTOR, "autograd.scan(through_views, x, np.ones(18))[0]"),
}
# Those that no step should fall back for are drawn more often.
ORDINARY = list(ARGUMENTS)[:9]
# A statement at the start of the step. Those that no step should fall back for come first.
EFFECTS = {
    "none": "pass",
    "write": "memory[0] *= 0.9",
    "write through a view": "memory.T[1][...] += 0.1",
    "write through an older view": "transposed[0, 0] = column.sum() / 9",
    "quiet logger": "logger.debug('step')",
    "change that is put back": "books.mode += 1; memory[1, 2] = books.mode; books.mode -= 1",
    "append": "log.append('step')",
    "counter": "books.calls += 1",
    "kept argument": "books.last = x",
    "print": "print('step')",
    "stream": "sys.stdout.write('step')",
    "logger": "logger.error('step')",
    "warning": "warnings.warn('step')",
    "file": "with open(FILE + '.log', 'a') as file: file.write('step')",
    "environment": "os.environ['CALLS'] = os.environ.get('CALLS', '') + 'x'",
    "lock": "with lock: pass",
    "later": "if books.mode: print('step')",
}
HARMLESS = list(EFFECTS)[:6]
BODIES = {
    "forward": "with no_grad():\n  return (w * {0}).sum()",
    "optimiser": "optimizer.zero_grad()\nloss = (w * {0}).tanh().sum()\nloss.backward()\n"
    "optimizer.step()\nreturn loss",
    "by hand": "w.grad = None\nloss = (w * {0}).tanh().sum()\nloss.backward()\n"
    "w.data -= 0.01 * w.grad\nreturn loss",
}
CHANGES = {"never": (), "early": (1,), "once": (6,), "twice": (5, 9), "always": range(12)}
CALLS = 12  # too few for an audit, so the guards have to do it alone


def case(number):
    """The source of a step, with `change(v)` and `arguments(i)`, and the calls to change before."""
    draw = random.Random(number)
    # Going round in steps of their own, the states and the routes meet in every pair.
    make, read, change = list(STATES.values())[number % len(STATES)]
    setup, route = list(ROUTES.values())[(number + number // len(STATES)) % len(ROUTES)]
    argument, use = ARGUMENTS[draw.choice(draw.choice([ORDINARY, list(ARGUMENTS)]))]
    factor = f"({use}) * {read.replace('S', route)} / 99"
    body = textwrap.indent(draw.choice(list(BODIES.values())).format(factor), "  ")
    effect = EFFECTS[draw.choice(draw.choice([["none"], HARMLESS, HARMLESS, list(EFFECTS)]))]
    source = (
        f"state = {make}\n{setup}\n"
        f"def step(x, extra):\n  {effect}\n{body}\n"
        f"def change(v): books.mode = v // 6; {change}\n"
        f"def arguments(i): return {argument}, {'state' if route == 'extra' else None}\n"
    )
    return source, draw.choice(list(CHANGES.values()))


@contextlib.contextmanager
def sandbox():
    """A module for a case, and a file. What the case does to the process is undone afterwards."""
    module, logger = types.ModuleType("generated"), logging.getLogger("generated")
    with contextlib.ExitStack() as stack:
        stack.callback(getattr(time, "tzset", list))
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        stack.callback(torch.set_default_dtype, torch.float32)
        stack.callback(logger.setLevel, logging.WARNING)
        module.FILE = stack.enter_context(tempfile.TemporaryDirectory()) + "/file"
        module.printed = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(
            mock.patch.object(logger, "handlers", [logging.StreamHandler(sys.stdout)])
        )
        stack.enter_context(mock.patch.dict(os.environ))
        stack.enter_context(decimal.localcontext())
        stack.enter_context(np.errstate(under="ignore"))
        stack.callback(sys.modules.pop, "generated")
        sys.modules["generated"] = module
        for name in (module.FILE, module.FILE + ".log"):
            pathlib.Path(name).write_text("xx")
        yield module


def run(source, changes, wrap):
    """The numbers after each call, the effects of all calls, compile's warnings, and the step."""
    with sandbox() as module, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DeprecationWarning)  # of `~True`
        exec(PRELUDE + source, vars(module))
        step, numbers, kept = wrap(module.step), [], []
        for i in range(CALLS):
            if i in changes:
                module.change((3, 4, 6, 8)[i % 4])
            x, extra = module.arguments(i)
            numbers += [step(x, extra).item(), *(x.ravel() if isinstance(x, np.ndarray) else ())]
            tensors = module.w, module.memory, module.column, module.ROWS
            numbers += [number for tensor in tensors for number in tensor.numpy().ravel()]
            kept.append((type(module.books.last), module.books.last is x, module.books.mode))
        ours = [w for w in caught if w.category is autograd.CompileWarning]
        effects = [kept, module.log, module.books.calls, module.printed.getvalue()]
        effects += [os.path.getsize(module.FILE + ".log"), os.environ.get("CALLS")]
        return numbers, [*effects, len(caught) - len(ours)], ours, step


def outcome(number, backend):
    """What became of a case. It raises if anything differs from the plain function's."""
    source, changes = case(number)
    expected, effects, _, _ = run(source, changes, lambda step: step)
    actual, same, warned, step = run(source, changes, autograd.compile(backend=backend))
    np.testing.assert_allclose(actual, expected, rtol=1e-6, err_msg=f"case {number}:\n{source}")
    assert same == effects, f"case {number}:\n{source}"
    if warned:
        return "ran eagerly"
    assert "program 1" in step.report() or len(changes) > 1, f"{step.report()}\n{source}"
    return "compiled" if "program 1" in step.report() else "still recording"


@pytest.mark.full
def test_some_generated_steps():
    shares = collections.Counter(outcome(number, "numpy") for number in range(len(STATES)))
    assert shares["compiled"] > len(STATES) / 4


@pytest.mark.full
def test_more_generated_steps(backend):
    first = 1000 * (backend == "native") + len(STATES)
    shares = collections.Counter(outcome(first + number, backend) for number in range(100))
    assert shares["compiled"] > 25


if __name__ == "__main__":
    for name in sys.argv[2:] or ("numpy", "native"):
        print(name, dict(collections.Counter(outcome(n, name) for n in range(int(sys.argv[1])))))

"""A story is a function of `wrap`. It is told with plain functions, then with compiled ones."""

import sys
import types
import warnings

import autograd
from autograd import CompileWarning


def told_twice(story, backend, numbers, eager):
    """The `numbers` of both tellings, and the compiled steps. Only `eager` may be warned of."""
    steps = []

    def wrap(function):
        steps.append(autograd.compile(function, backend=backend))
        return steps[-1]

    autograd.seed(0)
    expected = numbers(story(lambda function: function))
    autograd.seed(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        actual = numbers(story(wrap))
    if eager is None:
        assert not caught, caught[0].message
    else:
        assert [w.category for w in caught] == [CompileWarning]
        assert eager in str(caught[0].message)
        assert caught[0].filename == story.__code__.co_filename
    return actual, expected, steps


def hidden_number(monkeypatch):
    """An installed package whose `get()` gives 2.0 until `set(x)`, from where no guard looks."""
    package = types.ModuleType("hidden")
    package.__file__ = "/lib/site-packages/hidden.py"
    source = "class S: x = 2.0\ndef get(): return S.x\ndef set(x): S.x = x"
    exec(source, vars(package))
    monkeypatch.setitem(sys.modules, "hidden", package)
    return package

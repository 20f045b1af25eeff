"""A check leaves the process as it found it: under threads, forks and interrupts."""

import os
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nn
from autograd import Op, gradcheck
from autograd.modes import local

X = np.random.default_rng(0).normal(size=(3, 2))


def test_checks_of_one_model_in_four_threads():
    model = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.3))

    def verdict(factor):
        op = Op("scale", lambda x: x, lambda g, out, x: factor * g)
        return gradcheck(lambda x: op(model(x)), X, raise_on_failure=False).verdict

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(verdict, [1, 2] * 4)) == ["pass", "fail"] * 4
    assert model[0].weight.dtype == np.float32


def test_a_function_warns_once_and_other_threads_are_not_silenced():
    threads = []

    def f(x):
        warnings.warn("own", stacklevel=1)
        if not threads:
            threads.append(threading.Thread(target=warnings.warn, args=["other"]))
            threads[0].start(), threads[0].join()
        return x.sin()

    with pytest.warns(UserWarning) as caught:
        gradcheck(f, 1.0)
    assert [str(warning.message) for warning in caught] == ["other", "own"]


@pytest.mark.full
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_during_another_threads_check_can_check():
    inside, done = threading.Event(), threading.Event()

    def waiting(x):
        inside.set()
        done.wait()
        return x.sin()

    with ThreadPoolExecutor(1) as pool:
        check = pool.submit(gradcheck, waiting, 1.0)
        inside.wait()
        if not (child := os.fork()):
            threading.Timer(20, os._exit, [2]).start()
            os._exit(not gradcheck(np.sin, 1.0))
        done.set()
    assert check.result() and os.waitpid(child, 0)[1] == 0


def interrupted(check, count):
    """Run `check` with a Ctrl-C as the `count`th Python function starts. Return the calls made."""
    calls = 0

    def trace(frame, event, arg):
        nonlocal calls
        calls += 1
        # Python ignores an interrupt in a finaliser, and so pytest would complain of it.
        if (
            0 < count <= calls
            and not frame.f_code.co_flags & 0x20
            and frame.f_code.co_name != "__del__"
        ):
            raise KeyboardInterrupt  # which also removes this function

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        check()
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(previous)
    return calls


def engine():
    model = nn.Sequential(nn.Linear(2, 1), nn.BatchNorm1d(1))

    def state():
        return [(x.dtype, x.tolist()) for x in model.state_dict().values()]

    return lambda: gradcheck(model, X[:2]), state


def pytorch():
    torch = pytest.importorskip("torch")
    model, x = torch.nn.Sequential(torch.nn.BatchNorm1d(1), torch.nn.Dropout()), torch.randn(2, 1)

    def state():
        return (
            [(x.dtype, x.tolist(), x.grad) for x in model.state_dict(keep_vars=True).values()],
            torch.is_grad_enabled(),
            torch.overrides.has_torch_function([x]),
            torch.get_rng_state().tolist(),
        )

    return lambda: gradcheck(model, x), state


def jax():
    jax = pytest.importorskip("jax")
    x = jax.numpy.ones(1)

    def state():
        return jax.config.jax_enable_x64, jax.lax.stop_gradient, jax.custom_vjp.__call__

    return lambda: gradcheck(lambda x: x * x, x), state


@pytest.mark.parametrize(
    "library", [engine, *(pytest.param(f, marks=pytest.mark.full) for f in (pytorch, jax))]
)
def test_an_interrupt_at_any_moment_changes_nothing(library, moments=8):
    check, library_state = library()

    def state():
        settings = vars(local.modes), np.geterr(), list(warnings.filters), sys.getprofile()
        return repr(settings), library_state()

    check()
    before, total = state(), interrupted(check, 0)
    # The last calls are those that undo the changes.
    for count in [*np.linspace(1, total, moments), *np.linspace(total - 150, total, moments)]:
        interrupted(check, int(count))
        assert state() == before

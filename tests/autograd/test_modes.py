"""Modes and generators, in generator functions, under interrupts and across forks."""

import inspect
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import autograd as ag
from autograd import Tensor, no_grad
from autograd.modes import local

W = Tensor([1.0, 2.0], requires_grad=True)


def test_no_grad_reaches_the_body_of_a_generator_and_not_its_caller():
    @no_grad()
    def scaled():
        try:
            factor = yield W * 1
            yield W * factor
        except KeyError:
            yield W * 5
        return W * 7

    items = scaled()
    assert inspect.isgeneratorfunction(scaled)
    for resume, factor in ((next, 1), (lambda g: g.send(3), 3), (lambda g: g.throw(KeyError), 5)):
        item = resume(items)
        assert (item[0].item(), item.requires_grad, (W * 1).requires_grad) == (factor, False, True)
    with pytest.raises(StopIteration) as end:
        next(items)
    assert not end.value.value.requires_grad


def test_a_decorated_function_may_call_itself():
    @no_grad()
    @ag.scope("level")
    def depth(n):
        return depth(n - 1) if n else W * 1

    assert depth(2).scope.parent.parent.name == "level"
    assert (W * 1).requires_grad and local.modes.scope is None


def test_an_async_function_is_refused():
    async def f():
        pass

    with pytest.raises(TypeError, match="async"):
        no_grad()(f)


def eager_round(w):
    with ag.scope("loss"), ag.seed(1):
        loss = np.exp(w * ag.randn(2)).sum()
    loss.backward()
    ag.vmap(ag.grad(np.log))(np.ones(2))
    with no_grad():
        w -= 1e-9 * w.grad


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no interval timer")
@pytest.mark.parametrize("count", [500, pytest.param(20_000, marks=pytest.mark.full)])
def test_an_interrupt_leaves_every_mode_as_it_was(count):
    before = dict(vars(local.modes)), np.geterr()
    handler, hook = signal.signal(signal.SIGALRM, signal.default_int_handler), sys.unraisablehook
    sys.unraisablehook = lambda error: None  # Python drops an interrupt that strikes a finalizer
    try:
        for delay in np.random.default_rng(0).uniform(1e-5, 4e-4, count):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    eager_round(Tensor([0.1, 0.2], requires_grad=True))
            except KeyboardInterrupt:
                pass
            assert (vars(local.modes), np.geterr()) == before
    finally:
        signal.signal(signal.SIGALRM, handler)
        sys.unraisablehook = hook


FORKS = """
import os, sys, autograd
if sys.argv[1] == "seeded":
    autograd.seed(0)
autograd.rand()
for _ in range(2):
    if os.fork() == 0:
        print(autograd.rand().item(), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows does not fork")
@pytest.mark.parametrize(("start", "different"), [("unseeded", 2), ("seeded", 1)])
def test_forked_workers_draw_their_own_numbers_unless_seeded(start, different, pytestconfig):
    command = [sys.executable, "-c", FORKS, start]
    draws = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True).split()
    assert (len(draws), len(set(draws))) == (2, different)

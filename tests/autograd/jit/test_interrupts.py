"""Ctrl-C at any moment of a recording leaves the step done or not done, and no mode on."""

import gc
import sys

import numpy as np
import pytest

import autograd
from autograd import Tensor, no_grad
from autograd.modes import local

X = np.array([1.0, 2.0])


def switches():
    return dict(vars(local.modes)), sys.getprofile(), gc.isenabled(), np.geterr()


@pytest.mark.parametrize("every", [97, pytest.param(11, marks=pytest.mark.full)])
def test_an_interrupt_as_any_function_is_entered(every):
    usual, outer = switches(), sys.gettrace()
    for moment in range(0, 10**6, every):
        w, countdown = Tensor([0.0, 0.0]), iter(range(moment))

        @autograd.compile(backend="numpy", strict=True)
        @no_grad()
        def step(x, w=w):
            w += x
            return w.sum()

        def interrupt(frame, event, argument, countdown=countdown):
            if next(countdown, None) is None:
                raise KeyboardInterrupt

        sys.settrace(interrupt)
        try:
            step(X)
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(outer)
        assert switches() == usual and w.tolist() in ([0, 0], [1, 2])
        before = w.sum().item()
        assert [step(X).item() - before for _ in range(3)] == [3, 6, 9]
    assert moment > 3 * every

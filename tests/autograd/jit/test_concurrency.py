"""Threads, forks and interrupts around native builds and calls, each in a process of its own."""

import importlib.util
import os
import signal
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.full

PRELUDE = """
import faulthandler, os, random, signal, sys, threading, time
import numpy as np
import autograd, nn
from autograd import Tensor
faulthandler.dump_traceback_later(200, exit=True)

def with_workers():
    '''Share even small kernels among three threads, however many cores there are.'''
    from autograd.jit.native import executable, host
    host.HOST.threads, executable._WORTH_THREADS = 3, 50

def check(step, n=1000):
    x = np.linspace(-1, 1, n)
    for _ in range(4):
        np.testing.assert_allclose(step(x).data, np.tanh(x))
    assert "program" in step.report()

def new_step():
    return autograd.compile(autograd.tanh, "native", strict=True)

def in_child(work):
    if (pid := os.fork()) == 0:
        signal.alarm(100)
        try:
            work()
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
"""
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
timers = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs setitimer")


def run(program):
    source = PRELUDE + textwrap.dedent(program)
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("attempt", range(2))
def test_first_fits_in_four_threads(attempt):
    run("""
        from concurrent.futures import ThreadPoolExecutor
        X, y = nn.datasets.moons(300)
        def fit(seed):
            how = dict(max_iter=120, batch_size=16, tol=None, compile=True, random_state=seed)
            return nn.MLPClassifier((8,), **how).fit(X, y).score(X, y)
        with ThreadPoolExecutor(4) as pool:
            assert min(pool.map(fit, range(4))) > 0.7
    """)


@forks
def test_a_child_that_is_forked_during_a_call_has_workers_of_its_own():
    run("""
        with_workers()
        check(step := new_step())
        def keep_calling():
            while True:
                step(np.zeros(1000))
        threading.Thread(target=keep_calling, daemon=True).start()
        def child():
            from autograd.jit.native.runtime import runtime
            check(step)
            while len(sys._current_frames()) < 3:
                time.sleep(0.001)
            assert not runtime()._pool[[24, 33]].any()  # nobody holds it, or waits on it
        for _ in range(10):
            time.sleep(0.002)
            in_child(child)
    """)


@forks
@pytest.mark.parametrize("moment", ["llvmlite.binding", "autograd.jit.native.llvm", "emit_object"])
def test_a_child_that_is_forked_during_the_first_build_can_build(moment):
    run(f"""
        step, reached = new_step(), threading.Event()
        def pause(name):
            if name == {moment!r} and not reached.is_set():
                reached.set()
                time.sleep(0.1)
        sys.addaudithook(lambda event, args: event == "import" and pause(args[0]))
        if {moment!r} == "emit_object":
            from llvmlite.binding import TargetMachine, ffi
            def emit_object(*args, emit=TargetMachine.emit_object):
                with ffi.lib._lock:
                    pause("emit_object")
                    return emit(*args)
            TargetMachine.emit_object = emit_object
        threading.Thread(target=check, args=[step]).start()
        reached.wait()
        in_child(lambda: (check(new_step(), 7), check(step)))
    """)


INTERRUPTS = """
        def interrupt(*_):
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        random.seed(0)
        def interrupted(work, within):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, within))
                try:
                    work()
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                pass
"""


@timers
def test_interrupts_during_builds():
    run(f"""{INTERRUPTS}
        from autograd.jit import native
        from autograd.jit.program import Program, Slot, Step
        def build(n):
            x, y = (Slot(i, (n,), np.dtype(float)) for i in range(2))
            native.build_program(Program([x], {{}}, [Step(autograd.tanh, (x,), {{}}, y)], [y]), ())
        for n in range(1, 60):
            interrupted(lambda: build(n), 0.02)
        other = threading.Thread(target=check, args=[new_step()])
        other.start(), other.join()
        check(new_step(), 30)
        interrupted(lambda: build(999), 0.005)  # and the process ends during that build
    """)


@timers
def test_interrupts_during_calls():
    run(f"""{INTERRUPTS}
        with_workers()
        from autograd.jit.native.runtime import runtime
        check(step := new_step())
        flushing = runtime().flushing(lambda arrays: sum(range(100)) < 0)
        x, tiny = np.zeros(1000), np.float32(1e-40)
        for _ in range(1000):
            interrupted(lambda: [(step(x), flushing(())) for _ in range(5)], 2e-4)
            assert tiny * np.float32(2) > tiny
        check(step)
    """)


def test_threadpoolctl_limits_the_workers():
    pytest.importorskip("threadpoolctl")
    run("""
        from threadpoolctl import threadpool_info, threadpool_limits
        from autograd.jit.native.runtime import runtime
        with_workers()
        step = new_step()
        for limit in (1, 2, 1):
            with threadpool_limits(limit):
                check(step)
                blas = [x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"]
            assert "threaded" in step.report() and runtime()._threads == min([3, *blas])
    """)


@pytest.mark.parametrize("order", ["ours, numbas, ours", "numbas, ours, numbas"])
def test_numba_works_in_the_same_process(order):
    if importlib.util.find_spec("numba") is None:
        pytest.skip("needs numba")
    run(f"""
        def ours(n):
            check(new_step(), n)
        def numbas(n):
            import numba
            assert numba.njit(lambda x: np.cos(x).sum())(np.zeros(n)) == n
        for n, user in enumerate([{order}], 5):
            user(n)
    """)

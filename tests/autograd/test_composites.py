"""`composite` and `checkpoint` give what the plain function gives."""

import functools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from autograd import Op, Tensor, Value, checkpoint, composite, topological_order
from autograd.composites import schedule
from autograd.jit.derived import Kernel
from autograd.transforms.recompute import Composite

SLOPE = 2.0


def tracked(*shape, seed=0):
    return Tensor(np.random.default_rng(seed).normal(size=shape), requires_grad=True)


def gated(x, w, power=2):
    return np.tanh(SLOPE * x) ** power * w / (1 + x.detach().square().sum(0))


def results(f, *inputs):
    for x in inputs:
        x.grad = None
    out = f(*inputs)
    out.sin().sum().backward()
    return out, [out.numpy(), *(x.grad.numpy() for x in inputs)]


def agree(f, g, *inputs):
    """The result of `f`, once its value and gradients are found to be those of `g`."""
    with autograd.seed(1):
        out, ours = results(f, *inputs)
    with autograd.seed(1):
        _, theirs = results(g, *inputs)
    for a, b in zip(ours, theirs, strict=True):
        assert_allclose(a, b, 1e-11, 1e-13)
    return out


def test_a_kernel_keeps_only_its_inputs_and_follows_globals(kernels_at_once, monkeypatch):
    x, w = tracked(5, 7), tracked(7, seed=1)
    out = agree(composite(gated), gated, x, w)
    assert isinstance(out.op, Kernel) and out.op.operands == ("x", "w")
    assert len(topological_order(out)) == 3
    before = autograd.grad(lambda x: gated(x, w).sum())(x).numpy()
    monkeypatch.setitem(globals(), "SLOPE", 3.0)
    assert isinstance(agree(composite(gated), gated, x, w).op, Kernel)
    x.grad = None
    out.sum().backward()  # of the call with the old slope
    assert_allclose(x.grad.numpy(), before)


def test_tools_that_watch_the_ops_get_the_formula(kernels_at_once):
    f, x, w = composite(gated), tracked(5, 7), tracked(7)
    with autograd.detect_anomaly():
        assert "tanh" in {node.op.name for node in topological_order(f(x, w)) if node.op}
    autograd.gradcheck(composite(lambda x: x.sin() * x), x.numpy(), order=2)
    assert_allclose(autograd.vmap(lambda r: f(r, w))(x)[2].numpy(), gated(x[2], w).numpy())
    compiled = autograd.compile(f, backend="numpy", strict=True)
    for _ in range(4):
        assert_allclose(compiled(x.detach(), w.detach()).numpy(), gated(x, w).numpy())
    assert not schedule._cache


def test_what_ops_do_not_describe_runs_op_by_op(kernels_at_once):
    w, factors, log = tracked(4, seed=2), [1.0], []

    def writes(x):
        x[0] = 0.0
        return x * 2

    formulas = [
        lambda x: x * w,
        lambda x: x * factors[0],
        lambda x: x * autograd.rand(4),
        lambda x: x * 2 if x.sum() > 0 else -x,
        lambda x: log.append(1) or x * 2,
        lambda x: x[1:],
        writes,
    ]
    for f in formulas:
        for seed in range(2):
            factors[0] += 1
            g = composite(f)
            out = agree(lambda x, g=g: g(x + 0), lambda x, f=f: f(x + 0), tracked(4, seed=seed))
            assert not isinstance(out.op, Kernel)
    assert len(log) == 4
    noisy = composite(lambda x: x * np.random.default_rng().random())
    assert noisy(w)[0] != noisy(w)[0]
    assert composite(lambda x: x * x)(Value(3.0)).data == 9.0


@pytest.mark.parametrize(
    "view", [lambda x: x.T, lambda x: x[1:, ::2], lambda x: autograd.broadcast_to(x[0], (3, 7))]
)
def test_a_kernel_reads_views_in_place_also_for_ops_on_numpy(kernels_at_once, view):
    def f(x):
        return x.cumsum(0).sin() * x

    out = agree(lambda x: composite(f)(view(x)), lambda x: f(view(x)), tracked(5, 7))
    assert isinstance(out.op, Kernel)


def test_a_later_write_does_not_change_the_gradient(kernels_at_once):
    x = tracked(6)
    array, expected = x.data, 2 * x.numpy()
    out = composite(lambda x: x * x)(x)
    array[...] = 0
    out.sum().backward()
    assert_allclose(x.grad.numpy(), expected)


def test_threads_share_a_kernel(kernels_at_once):
    f = composite(gated)

    def work(seed):
        for _ in range(20):
            agree(f, gated, tracked(5, 7, seed=seed), tracked(7, seed=seed))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))


def test_a_seeded_run_repeats_although_its_kernels_are_built_by_then(monkeypatch):
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(schedule, "LEAST_AGE", 4)
    monkeypatch.setattr(schedule, "PRICE", 0)

    def run():
        autograd.seed(0)
        return [nn.functional.gelu(autograd.randn(200, 100).requires_grad_()) for _ in range(7)]

    first, second = run(), run()
    assert [isinstance(y.op, Kernel) for y in second] == [False] * 4 + [True] * 3
    assert_array_equal([y.numpy() for y in first], [y.numpy() for y in second])


@pytest.mark.parametrize(("lengths", "most"), [(1, 10), (4, 40), (100, 70), (10**9, 0)])
def test_shapes_that_keep_changing_cause_few_builds(lengths, most, monkeypatch):
    monkeypatch.setattr(schedule, "_cache", {})
    builds = []
    for step, n in enumerate(np.random.default_rng(0).integers(lengths, size=1000).tolist()):
        for call in range(60):
            schedule.kernel_for((n, call % 10), 200_000, functools.partial(builds.append, step))
    assert (most if lengths <= 4 else 0) <= len(builds) <= most
    assert min(builds, default=1) > 0


def block():
    return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.5), nn.GELU()).double()


def test_a_checkpointed_module_draws_and_updates_once():
    def run(wrap):
        autograd.seed(0)
        model, x = block(), tracked(9, 4)
        out = wrap(model)(x)
        out.square().sum().backward()
        grads = [p.grad for p in (x, *model.parameters())]
        return out, [out, *grads, *model.state_dict().values(), autograd.rand(2)]

    (out, ours), (_, theirs) = run(checkpoint), run(lambda f: f)
    assert [node.op for node in topological_order(out) if node.op] == [out.op]
    for a, b in zip(ours, theirs, strict=True):
        assert_allclose(a.numpy(), b.numpy(), 1e-12, 1e-14)


def test_a_checkpoint_keeps_writes_views_hooks_and_users_ops_right():
    noise = Op("noise", lambda x: x * autograd.rand(()).item(), lambda g, out, x: g * out / x)

    def writes(x, w):
        y = (x * w).exp()
        row = y[0]
        y[:, 1] = w[0] * row[2]
        y += x
        return y * row

    def writes_its_input(x, w):
        x *= w
        return x.sin()

    def hooked(x, w):
        y = x * w
        y.register_hook(lambda g: 2 * g)
        return y.sin()

    def several(x, w):
        y = (x @ w).tanh()
        return {"a": y * 2, "b": [y.exp(), x, 3]}

    def joined(parts):
        return parts["a"] * parts["b"][0] + parts["b"][1].sum(1) * parts["b"][2]

    inputs = tracked(3, 4), tracked(4, seed=1)
    nested = checkpoint(lambda x, w: checkpoint(gated)(x * x, w).cos())
    agree(nested, lambda x, w: gated(x * x, w).cos(), *inputs)
    agree(lambda *xs: joined(checkpoint(several)(*xs)), lambda *xs: joined(several(*xs)), *inputs)
    for f in (writes, writes_its_input, hooked, lambda x, w: noise(x * w).exp() * Value(2.0).exp()):

        def outer(wrap, x, w, f=f):
            y = x + 1
            return wrap(f)(y, w) + y

        agree(functools.partial(outer, checkpoint), functools.partial(outer, lambda f: f), *inputs)
    for f in (lambda x, w: noise(x * w).exp(), lambda x, w: (x * w).exp()[1:].T):
        assert isinstance(agree(checkpoint(f), f, *inputs).op, Composite)


def test_a_checkpoint_has_every_derivative_and_compiles():
    def f(x):
        return (x.sin() * x[::-1]).exp().sum()

    x = np.linspace(0, 1, 4)
    assert_allclose(autograd.hessian(checkpoint(f))(x), autograd.hessian(f)(x))
    step = autograd.compile(autograd.grad(checkpoint(f)), backend="numpy", strict=True)
    for i in range(4):
        assert_allclose(step(x + i), autograd.grad(f)(x + i))


def test_checkpoints_lower_the_peak_of_memory():
    def layer(x):
        return functools.reduce(lambda y, _: y.sin(), range(10), x)

    def peak(f):
        x = tracked(20_000)
        tracemalloc.start()
        try:
            functools.reduce(lambda y, _: f(y), range(10), x).sum().backward()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # 10 results, their gradients and the 10 values of one layer, against 100 values
    assert peak(checkpoint(layer)) < 35 * 8 * 20_000 and peak(layer) > 100 * 8 * 20_000

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from autograd import Tensor, grad, vmap


class Odd(nn.Module):
    """Weights in containers, tied, and reached through a closure and through `parameters()`."""

    def __init__(self):
        self.first, self.second = nn.Linear(3, 3), nn.Linear(3, 3)
        self.second.weight = self.first.weight
        self.more = {"pair": (nn.Parameter([1.0, 2.0, 3.0]), [nn.Parameter(0.5)])}
        self.last = lambda x: self.second(x)

    def forward(self, x, power=2):
        scale, (shift,) = self.more["pair"]
        penalty = sum((p**power).sum() for p in self.parameters())
        return self.last(self.first(x).tanh() * scale + shift) + penalty


MODELS = {
    "odd": (Odd, (3,)),
    "convolutional": (
        lambda: nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1, groups=2), nn.BatchNorm2d(4), nn.MaxPool2d(2)
        ),
        (2, 4, 4),
    ),
    "recurrent": (lambda: nn.LSTM(2, 3, batch_first=True), (3, 2)),
    "transformer": (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), (3, 4)),
    "language": (lambda: nn.Sequential(nn.Embedding(5, 4), nn.LayerNorm(4), nn.GELU()), (3,)),
}


def loss_of(out):
    return np.sin(out[0] if isinstance(out, tuple) else out).sum()


def weights_of(model):
    return {name: p.numpy() for name, p in model.named_parameters()}


@pytest.mark.parametrize("name", MODELS)
def test_per_example_gradients_equal_a_backward_for_each(name):
    make, shape = MODELS[name]
    model, other = make().double().eval(), make().double().eval()
    before, rng = model.parameters(), np.random.default_rng(0)
    xs = rng.integers(5, size=(3, *shape)) if name == "language" else rng.normal(size=(3, *shape))

    def loss(weights, x):
        return loss_of(nn.functional_call(model, weights, x[None]))

    slopes = vmap(grad(loss), (None, 0))(weights_of(other), xs)
    for i, x in enumerate(xs):
        other.zero_grad()
        loss_of(other(x[None])).backward()
        for key, p in other.named_parameters():
            assert_allclose(slopes[key][i], p.grad.numpy(), atol=1e-12)
    assert all(a is b and a.grad is None for a, b in zip(before, model.parameters(), strict=True))


def test_an_ensemble_runs_at_once():
    models, x = [Odd().double() for _ in range(3)], Tensor([[0.1, 0.2, 0.3]])
    stacked = {k: np.stack([weights_of(m)[k] for m in models]) for k in weights_of(models[0])}
    out = vmap(lambda w: nn.functional_call(models[0], w, (x,), {"power": 4}))(stacked)
    assert_allclose(out, [m(x, power=4).numpy() for m in models])


def test_each_example_has_its_own_dropout():
    out = vmap(nn.Dropout(0.5))(np.ones((4, 64)))
    assert len(np.unique(out, axis=0)) == 4


def test_given_buffers_are_updated_in_place_of_the_modules():
    norm, mean = nn.BatchNorm1d(2, momentum=1.0), ag.zeros(2)
    nn.functional_call(norm, ({}, {"running_mean": mean}), Tensor([[1.0, 2.0], [3.0, 6.0]]))
    assert (mean.tolist(), norm.running_mean.tolist()) == ([2, 4], [0, 0])


def test_it_compiles():
    model, x = nn.Linear(2, 1), Tensor([3.0, 4.0])
    slope = grad(lambda weights: nn.functional_call(model, weights, x).sum() ** 2)
    fast = ag.compile(slope, "numpy", strict=True)
    for scale in range(4):
        weights = {"weight": Tensor([[scale, 0.0]]), "bias": Tensor([1.0])}
        assert_array_equal(fast(weights)["bias"], [2 * (3 * scale + 1)])


@pytest.mark.parametrize(
    ("weights", "x", "cause"),
    [
        ({"first.wieght": 0}, np.ones(3), "'first.wieght'.*first.weight"),
        ({"first.bias": np.ones(2)}, np.ones(3), r"\(3,\).*\(2,\)"),
        ({"first.weight": np.eye(3), "second.weight": np.eye(3)}, np.ones(3), "one tensor"),
        ([np.ones(3)], np.ones(3), "by name"),
        ({"first.bias": np.ones(3), "more.pair.0": np.ones(3)}, np.ones(2), "Linear"),
    ],
)
def test_mistakes_are_named_and_the_module_stays_whole(weights, x, cause):
    model = Odd().double()
    before = model.parameters()
    with pytest.raises((TypeError, ValueError), match=cause):
        nn.functional_call(model, weights, x)
    assert list(map(id, model.parameters())) == list(map(id, before))


@pytest.mark.parametrize("kind", [np.asarray, Tensor])
@pytest.mark.parametrize(
    "put",
    [
        lambda layer, w: setattr(layer, "weight", nn.Parameter(w)),
        lambda layer, w: layer.load_state_dict({"weight": w}),
    ],
)
def test_weights_that_are_put_into_a_module_inside_a_transform_are_refused(put, kind):
    layer = nn.Linear(2, 1, bias=False)

    def loss(w):
        put(layer, w)
        return layer(np.ones(2, "f4")).sum()

    with pytest.raises(TypeError, match="functional_call"):
        grad(loss)(kind(np.ones((1, 2), "f4")))


def test_a_direct_call_in_another_thread_keeps_the_modules_weights():
    inside, done = threading.Event(), threading.Event()

    class Waits(nn.Linear):
        def forward(self, x, wait=False):
            if wait:
                inside.set()
                assert done.wait(10)
            return super().forward(x)

    layer = Waits(1, 1, bias=False)
    nn.init.ones_(layer.weight)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(nn.functional_call, layer, {"weight": [[5.0]]}, ([1.0], True))
        assert inside.wait(10)
        direct = layer([1.0]).item(), layer.weight.item()
        done.set()
    assert (direct, other.result().item()) == ((1, 1), 5)


def test_closures_and_methods_get_the_weights_and_kept_attributes_stay():
    class Net(nn.Module):
        def __init__(self):
            self.w, self.log = nn.Parameter(1.0), []
            self.steps = [lambda x: x * self.w, self.scale, partial(Net.scale, self)]

        def scale(self, x):
            return x * self.w

        def forward(self, x):
            for step in self.steps:
                x = step(x)
            self.log.append(1)
            self.last = x.item()
            return x

    net = Net()
    assert grad(lambda w: nn.functional_call(net, {"w": w}, 1.0))(np.array(2.0)) == 12
    assert (net.last, net.log, net.w.item()) == (8, [1], 1)


def test_a_weight_that_cannot_be_replaced_is_refused():
    model = nn.Linear(1, 1).double()
    holder = SimpleNamespace(model=model)
    model.register_forward_hook(lambda module, args, out: out + holder.model.bias)
    with pytest.raises(RuntimeError, match="own bias"):
        nn.functional_call(model, {"bias": [1.0]}, [1.0])


def test_a_compiled_call_follows_the_mode_of_the_module():
    model = nn.Sequential(nn.Linear(1, 64), nn.Dropout())
    weights = model.state_dict()
    fast = ag.compile(lambda w, x: nn.functional_call(model, w, x), "numpy", strict=True)
    assert all((fast(weights, Tensor([1.0])) == 0).any() for _ in range(4))
    model.eval()
    assert (fast(weights, Tensor([1.0])) != 0).all()

"""Functions and losses of several tensors, against PyTorch, finite differences and `compile`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor
from nn import functional as F

rng = np.random.default_rng(0)
A, B, C = rng.normal(size=(3, 4, 3))
IMAGES, SHARES = rng.normal(size=(1, 2, 3, 4)), rng.dirichlet([1] * 3, 4)
SIGNS = np.array([1.0, -1, -1, 1])

# The name of a function or a loss module, its tracked inputs, any others, and its settings.
CASES = [
    *(("pad", [IMAGES], [], {"pad": (1, 2, 2, -1), "mode": m}) for m in ["reflect", "replicate"]),
    ("pad", [IMAGES], [], {"pad": (3, -1, 0, 1), "mode": "circular"}),
    ("pad", [A], [], {"pad": (-1, 2), "value": 1.5}),
    ("interpolate", [IMAGES], [], {"size": (2, 3), "mode": "area"}),
    ("interpolate", [IMAGES[0]], [], {"size": 7, "mode": "linear", "align_corners": True}),
    ("interpolate", [IMAGES[None]], [], {"scale_factor": 1.5, "mode": "trilinear"}),
    ("normalize", [A], [], {}),
    ("normalize", [A], [], {"p": 1, "dim": 0}),
    ("cosine_similarity", [A, B[0]], [], {}),
    ("pairwise_distance", [A, B], [], {"p": 3, "keepdim": True}),
    ("SmoothL1Loss", [A, B], [], {"beta": 0.7}),
    ("SmoothL1Loss", [A, B], [], {"beta": 0, "reduction": "sum"}),
    ("KLDivLoss", [A, SHARES], [], {"reduction": "batchmean"}),
    ("KLDivLoss", [A], [np.eye(4, 3)], {"reduction": "none"}),
    ("KLDivLoss", [A, B], [], {"reduction": "sum", "log_target": True}),
    ("PoissonNLLLoss", [A], [SHARES], {}),
    ("PoissonNLLLoss", [SHARES], [abs(A)], {"log_input": False}),
    ("GaussianNLLLoss", [A, B, SHARES], [], {"full": True}),
    ("GaussianNLLLoss", [A, B, SHARES[:, 0]], [], {"reduction": "none"}),
    ("MarginRankingLoss", [A[:, 0], B[:, 0]], [SIGNS], {"margin": 0.5}),
    ("CosineEmbeddingLoss", [A, B], [SIGNS], {"margin": -0.3, "reduction": "none"}),
    ("TripletMarginLoss", [A, B, C], [], {}),
    ("TripletMarginLoss", [A, B, C], [], {"margin": 2.0, "p": 1, "swap": True}),
]
each_case = pytest.mark.parametrize(
    ("name", "tracked", "others", "options"), CASES, ids=[case[0] for case in CASES]
)


def call(library, name, tensors, options):
    if name.endswith("Loss"):
        return getattr(library, name)(**options)(*tensors)
    return getattr(library.functional, name)(*tensors, **options)


@pytest.mark.full
@each_case
def test_values_and_gradients_are_pytorchs(name, tracked, others, options):
    import torch

    ours = [Tensor(x, True) for x in tracked]
    theirs = [torch.tensor(x, requires_grad=True) for x in tracked]
    result = call(nn, name, [*ours, *others], options)
    expected = call(torch.nn, name, [*theirs, *map(torch.tensor, others)], options)
    assert_allclose(result.numpy(), expected.detach().numpy(), atol=1e-10, strict=True)
    result.sin().sum().backward()
    expected.sin().sum().backward()
    for a, b in zip(ours, theirs, strict=True):
        assert_allclose(a.grad.numpy(), b.grad.numpy(), atol=1e-10)


@each_case
@pytest.mark.sampled(5)
def test_gradcheck_float32_and_compile(name, tracked, others, options):
    def function(*xs):
        return call(nn, name, [*xs, *others], options)

    assert autograd.gradcheck(function, *tracked, order=2).verdict == "pass"
    assert function(*map(np.float32, tracked)).dtype == np.float32
    gradient = autograd.grad(lambda *xs: function(*xs).sin().sum())
    compiled = autograd.compile(gradient, backend="numpy", strict=True)
    for i in range(1, 5):
        inputs = [x * i for x in tracked]
        assert_allclose(compiled(*inputs).numpy(), gradient(*inputs), atol=1e-12)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_interpolation_is_pytorchs_at_every_size(mode):
    import torch

    targets = [{"size": (n, 2 * n + 1)} for n in range(1, 30)]
    targets += [{"scale_factor": f} for f in (0.6, 1.0, 1.3, 2, 2.1, (1.5, 3))]
    for n in (2, 3, 7, 14):
        x = rng.normal(size=(1, 2, n, n + 1)).astype(np.float32)
        for target in targets:
            for corners in [None] if "nearest" in mode else [False, True]:
                options = {**target, "mode": mode, "align_corners": corners}
                expected = torch.nn.functional.interpolate(torch.tensor(x), **options).numpy()
                result = F.interpolate(x, **options).numpy()
                assert_allclose(result, expected, atol=1e-5, strict=True, err_msg=f"{n} {options}")


def test_dropout2d_drops_whole_channels_and_keeps_the_mean():
    layer = nn.Dropout2d(0.25, inplace=True)
    out = layer(np.ones((100, 40, 2, 3))).numpy()
    assert (out == out[:, :, :1, :1]).all() and set(out.flat) == {0, 4 / 3}
    assert out.mean() == pytest.approx(1, abs=0.03)
    assert (layer.eval()(np.ones((1, 2, 2, 2))) == 1).all()


def test_a_truncated_normal_has_its_bounds_and_its_mean():
    draws = nn.init.trunc_normal_(Tensor(np.zeros(5000)), 1.0, 2.0, 1.0, 50.0).numpy()
    assert draws.min() >= 1 and draws.mean() == pytest.approx(1 + 2 * (2 / np.pi) ** 0.5, abs=0.05)


def test_parameter_containers_are_found_under_pytorchs_names():
    model = nn.Module()
    model.scales = nn.ParameterList([np.ones(2)]).append(nn.Parameter([3.0]))
    model.named = nn.ParameterDict({"shift": [1.0]})
    (sum(x.sum() for x in model.scales) * model.named["shift"]).backward()
    assert list(model.state_dict()) == ["scales.0", "scales.1", "named.shift"]
    assert model.named["shift"].grad.item() == 5 and len(model.scales[1:]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.pad(A, (3, 0), "reflect"), "too small"),
        (lambda: F.pad(A, (1,)), "two widths"),
        (lambda: F.interpolate(IMAGES, 2, 2.0), "either size or scale_factor"),
        (lambda: F.interpolate(A, 2, mode="bilinear"), "2 more axes"),
        (lambda: F.kl_div(A, B), "log_target"),
        (lambda: nn.GroupNorm(2, 4)(IMAGES), r"\(batch, 4, ...\)"),
        (lambda: nn.GRUCell(3, 2)(A, B), r"state of shape \(4, 2\)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import autograd
import nn
from autograd import Tensor
from nn import distributions as D

A, B = np.random.default_rng(0).normal(size=(2, 2, 3)) / 2


def covariance(b):
    return (b[..., :, None] * b[..., None, :]) + (b[..., None] == b[..., None, :])


MAKE = {
    "Normal": lambda D, a, b: D.Normal(a, b.exp()),
    "Laplace": lambda D, a, b: D.Laplace(a, b.exp()),
    "LogNormal": lambda D, a, b: D.LogNormal(a, b.exp() / 4),
    "Uniform": lambda D, a, b: D.Uniform(a, a + b.exp()),
    "Exponential": lambda D, a, b: D.Exponential((a + b).exp()),
    "MultivariateNormal": lambda D, a, b: D.MultivariateNormal(a, covariance(b)),
    "precision": lambda D, a, b: D.MultivariateNormal(a, precision_matrix=covariance(b[0])),
    "Independent": lambda D, a, b: D.Independent(D.Normal(a, b.exp()), 1),
    "Bernoulli": lambda D, a, b: D.Bernoulli(logits=a + b),
    "probs": lambda D, a, b: D.Bernoulli((a + b).sigmoid()),
    "Categorical": lambda D, a, b: D.Categorical((a + b).exp()),
    "OneHotCategorical": lambda D, a, b: D.OneHotCategorical(logits=a + b),
    "Multinomial": lambda D, a, b: D.Multinomial(5, logits=a + b),
    "Gamma": lambda D, a, b: D.Gamma(3 * a.exp(), b.exp()),
    "Beta": lambda D, a, b: D.Beta(a.exp(), 2 * b.exp()),
    "Dirichlet": lambda D, a, b: D.Dirichlet(2 * (a + b).exp()),
    "Poisson": lambda D, a, b: D.Poisson(3 * (a + b).exp()),
}
each = pytest.mark.parametrize("name", MAKE)


@each
def test_draws_have_the_stated_moments_and_entropy_and_follow_the_seed(name):
    d = MAKE[name](D, Tensor(A, requires_grad=True), Tensor(B))
    with autograd.seed(0):
        x = d.sample((10_000,))
    with autograd.seed(0):
        assert (x == d.sample((10_000,))).all()
    assert x.shape == (10_000, *d.batch_shape, *d.event_shape) and not x.requires_grad
    if name != "Categorical":
        assert abs((x.mean(0) - d.mean) / d.stddev).max() < 0.04
        assert_allclose(x.std(0), d.stddev.numpy(), 0.06)
    if name not in ("Multinomial", "Poisson"):
        assert_allclose(-d.log_prob(x).mean(0).numpy(), d.entropy().numpy(), atol=0.05)


@pytest.mark.full
@each
def test_gradcheck_and_compile(name):
    def f(a, b):
        d = MAKE[name](D, a, b)
        x = d.rsample((2,)) if d.has_rsample else d.sample((2,))
        return d.log_prob(x).sum() + x.sum()

    with autograd.seed(0):
        assert autograd.gradcheck(f, A, B)
    compiled = autograd.compile(f, backend="numpy", strict=True)
    for i in range(3):
        with autograd.seed(i):
            result = compiled(Tensor(A * i), Tensor(B))
        with autograd.seed(i):
            assert_allclose(result, f(Tensor(A * i), Tensor(B)))


@pytest.mark.full
@each
def test_values_and_gradients_are_pytorchs(name):
    import torch

    with autograd.seed(0):
        x = MAKE[name](D, Tensor(A), Tensor(B)).sample((4,)).numpy()

    def results(tensor, D):
        a, b = (tensor(z, requires_grad=True) for z in (A, B))
        p, q = MAKE[name](D, a, b), MAKE[name](D, a - 0.1, b + 1)
        found = [p.log_prob(tensor(x))]
        found += [] if name == "Multinomial" else [D.kl_divergence(p, q)]
        found += [] if name in ("Multinomial", "Poisson") else [p.entropy()]
        found += [] if name == "Categorical" else [p.mean, p.variance]
        sum((y * y).sum() for y in found).backward()
        return [y.detach().numpy() for y in (*found, a.grad, b.grad)]

    both = results(Tensor, D), results(torch.tensor, torch.distributions)
    for ours, theirs in zip(*both, strict=True):
        assert_allclose(ours, theirs, atol=1e-9, strict=True)


def single(x):
    return Tensor(np.float32(x), requires_grad=True)


@pytest.mark.parametrize(
    ("ours", "true"),
    [
        (lambda: D.kl_divergence(D.Bernoulli(0.5), D.Bernoulli(logits=17)), 8.5 - np.log(2)),
        (
            lambda: D.kl_divergence(D.Categorical([1, 1]), D.Categorical(logits=single([0, -200]))),
            100 - np.log(2),
        ),
        (lambda: D.kl_divergence(D.Bernoulli(logits=-200), D.Bernoulli(0)), np.inf),
        (lambda: D.kl_divergence(D.Normal(0, 1e-30), D.Normal(0, 1e20)), 50 * np.log(10) - 0.5),
        (lambda: D.Normal(0, 1).cdf(-6), stats.norm.cdf(-6)),
        (lambda: D.Bernoulli(logits=30).entropy(), 31 * np.exp(-30)),
        (lambda: D.Bernoulli(logits=30).variance, np.exp(-30)),
        (lambda: D.Categorical(logits=[0, -30]).entropy(), 31 * np.exp(-30)),
        (lambda: D.Bernoulli(2e-9).log_prob(0), -2e-9),
        (lambda: D.Bernoulli(0).log_prob(1), -np.inf),
        (lambda: D.Poisson(1e6).log_prob(1_001_000), stats.poisson(1e6).logpmf(1_001_000)),
        (lambda: D.Gamma(1e6, 1).log_prob(1e6), stats.gamma(1e6).logpdf(1e6)),
        (lambda: D.Beta(1e6, 1e6).entropy(), stats.beta(1e6, 1e6).entropy()),
        (
            lambda: D.Multinomial(400_000, [1, 3]).log_prob([100_000, 300_000]),
            stats.binom(400_000, 0.25).logpmf(100_000),
        ),
    ],
)
def test_the_tails_in_float32(ours, true):
    assert ours().dtype == np.float32
    assert_allclose(ours().item(), true, 1e-5)


def test_the_normal_cdf_and_its_slope_keep_their_digits_far_out():
    z = Tensor(np.linspace(-37, 8, 451), requires_grad=True)
    cdf = D.Normal(0, 1).cdf(z)
    cdf.sum().backward()
    assert_allclose(cdf.numpy(), special.ndtr(z.numpy()), 1e-11)
    assert_allclose(z.grad.numpy(), stats.norm.pdf(z.numpy()), 1e-11)


@pytest.mark.parametrize("make", [D.Bernoulli, lambda p: D.Categorical(autograd.stack([1 - p, p]))])
@pytest.mark.parametrize(("p", "value", "log", "slope"), [(2e-9, 1, -20.03, 5e8), (0, 0, 0, -1)])
def test_a_tiny_probability_keeps_its_logarithm_and_its_gradient(make, p, value, log, slope):
    p = single(p)
    result = make(p).log_prob(value)
    result.backward()
    assert_allclose([result.item(), p.grad.item()], [log, slope], 1e-4)


@pytest.mark.parametrize("rate", [0, 1e-3, 0.7, 12, 4000])
def test_a_poisson_draw_is_the_quantile_of_a_uniform_one(rate, monkeypatch):
    u = special.ndtr(np.linspace(-8, 7, 300))
    monkeypatch.setattr(D.discrete, "open_uniform", lambda shape: Tensor(u))
    drawn = D.Poisson(Tensor(float(rate))).sample((300,)).numpy()
    assert (special.pdtr(drawn, rate) >= u).all()
    assert ((drawn == 0) | (special.pdtr(drawn - 1, rate) < u)).all()


@pytest.mark.parametrize("a", [0.05, 1, 300])
def test_gamma_draws_have_scipys_distribution_and_the_gradient_of_the_mean(a):
    concentration = Tensor(np.full(4000, float(a)), requires_grad=True)
    with autograd.seed(0):
        x = D.Gamma(concentration, 2).rsample()
    x.sum().backward()
    assert stats.kstest(x.numpy(), stats.gamma(a, scale=0.5).cdf).pvalue > 0.01
    slopes = concentration.grad.numpy()
    assert abs(slopes.mean() - 0.5) < 4 * stats.sem(slopes)


def test_draws_with_a_tiny_concentration_stay_inside_the_support():
    with autograd.seed(0):
        for d in (D.Gamma(1e-4, 1), D.Beta(1e-4, 1e-4), D.Dirichlet(single([1e-4] * 3))):
            assert np.isfinite(d.log_prob(d.sample((100,))).numpy()).all()
        assert 0.4 < D.Beta(1e-4, 1e-4).sample((1000,)).mean() < 0.6


def test_a_class_that_is_masked_out_gives_no_nan():
    scores = Tensor([0.0, -np.inf, 1.0], requires_grad=True)
    d = D.Categorical(logits=scores)
    (d.entropy() + d.log_prob(2) + D.kl_divergence(d, D.Categorical([1, 1, 1]))).backward()
    assert np.isfinite(scores.grad.numpy()).all() and 1 not in d.sample((200,))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: D.Normal(0, 0), "scale must be above 0"),
        (lambda: D.Bernoulli(1.5), "between 0 and 1"),
        (lambda: D.Categorical([1, 1], [1, 1]), "either"),
        (lambda: D.Categorical([1, 1]).log_prob(-1), "2 classes"),
        (lambda: D.Categorical([1, 1]).rsample(), "log_prob"),
        (lambda: D.MultivariateNormal([0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: D.kl_divergence(D.Normal(0, 1), D.Laplace(0, 1)), "no formula"),
        (lambda: D.Normal(np.nan, 1), "loc cannot be nan"),
        (lambda: D.Normal(0, 1).log_prob(np.nan), "nan is outside the support"),
        (lambda: D.Normal(np.zeros(3), 1).log_prob(np.zeros(2)), r"shape \(2,\) does not fit"),
        (lambda: D.MultivariateNormal(np.zeros(3), np.eye(3)).log_prob(np.ones((3, 1))), "not fit"),
        (lambda: D.MultivariateNormal(np.zeros(3), np.eye(3)).log_prob(1.0), "not fit"),
        (lambda: D.Independent(D.Normal(np.zeros(3), 1), 1).log_prob(np.ones((3, 1))), "not fit"),
        (lambda: D.Categorical(np.ones((3, 2))).log_prob([0, 1]), "not fit"),
        (lambda: D.Categorical([1, 1]).log_prob(0.5), "whole number, got 0.5"),
        (lambda: D.Categorical(logits=[-np.inf, -np.inf]), "must be finite"),
        (lambda: D.Categorical(logits=[0, np.inf]), "must be finite"),
        (lambda: D.kl_divergence(D.Categorical([1, 1]), D.Categorical([1])), "2 classes"),
        (lambda: D.OneHotCategorical([1, 1]).log_prob([1, 1]), "add up to 1"),
        (lambda: D.OneHotCategorical([1, 1]).log_prob([0.3, 0.7]), "whole"),
        (lambda: D.OneHotCategorical([1, 1, 1]).log_prob([0, 1]), "not fit"),
        (lambda: D.Multinomial(5, [1, 1]).log_prob([1, 1]), "add up to 5"),
        (lambda: D.Bernoulli(0.5).log_prob(0.3), "0 or 1, got 0.3"),
        (lambda: D.Uniform(0, 1).log_prob(3), "2.0 outside the support"),
        (lambda: D.Exponential(1).log_prob(-1), "outside the support"),
        (lambda: D.Gamma(1, 1).log_prob(-1), "outside the support"),
        (lambda: D.Beta(1, 1).log_prob(1.5), "outside the support"),
        (lambda: D.Dirichlet([1, 1]).log_prob([0.5, 0.6]), "add up to 1"),
        (lambda: D.Poisson(1).log_prob(1.5), "whole"),
    ],
)
def test_refusals(make, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        make()


def test_reinforce_finds_the_best_arm_and_a_variational_fit_the_posterior():
    scores, mean, log_std = (nn.Parameter(np.zeros(n)) for n in (3, (), ()))
    optimizer = nn.optim.Adam([scores, mean, log_std], lr=0.05)

    @autograd.compile(backend="numpy", strict=True)
    def step():
        policy, q = D.Categorical(logits=scores), D.Normal(mean, log_std.exp())
        arms = policy.sample((64,))
        loss = -(policy.log_prob(arms) * Tensor([-1.0, 1.0, 0.0])[arms]).mean()
        # With the prior N(0, 1) and one observation 2 of unit noise, the posterior is N(1, 1/2).
        fit = D.Normal(q.rsample((256,)), 1).log_prob(2.0).mean()
        optimizer.zero_grad()
        (loss + D.kl_divergence(q, D.Normal(0, 1)) - fit).backward()
        optimizer.step()

    with autograd.seed(0):
        for _ in range(150):
            step()
    assert scores.softmax()[1] > 0.9
    assert_allclose([mean.item(), log_std.exp().item() ** 2], [1, 0.5], atol=0.1)

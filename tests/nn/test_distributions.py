import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor
from nn import distributions as D

A, B = np.random.default_rng(0).normal(size=(2, 2, 3)) / 2


def covariance(b):
    return (b[..., :, None] * b[..., None, :]) + b.new_tensor(np.eye(3))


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
}
each = pytest.mark.parametrize("name", MAKE)


@each
def test_draws_have_the_stated_moments_and_entropy_and_follow_the_seed(name):
    d = MAKE[name](D, Tensor(A, requires_grad=True), Tensor(B))
    with autograd.seed(0):
        x = d.sample((10_000,))
    with autograd.seed(0):
        assert x.equal(d.sample((10_000,)))
    assert x.shape == (10_000, *d.batch_shape, *d.event_shape) and not x.requires_grad
    if name != "Categorical":
        assert abs((x.mean(0) - d.mean) / d.stddev).max() < 0.04
        assert_allclose(x.std(0), d.stddev.numpy(), 0.06)
    if name != "Multinomial":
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

    def results(library):
        a, b = (library.tensor(z, requires_grad=True) for z in (A, B))
        D = library.distributions
        p, q = MAKE[name](D, a, b), MAKE[name](D, a - 0.1, b + 1)
        found = [p.log_prob(library.tensor(x))]
        found += [] if name == "Multinomial" else [p.entropy(), D.kl_divergence(p, q)]
        found += [] if name == "Categorical" else [p.mean, p.variance]
        sum((y * y).sum() for y in found).backward()
        return [y.detach().numpy() for y in (*found, a.grad, b.grad)]

    for ours, theirs in zip(results(autograd), results(torch), strict=True):
        assert_allclose(ours, theirs, atol=1e-9, strict=True)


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

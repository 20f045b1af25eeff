import numpy as np
import pytest

import autograd
import nn


def squared_error(a, b):
    return np.mean((a - b) ** 2)


def pca(train, test, width):
    """`test`, projected on the first principal components of `train`."""
    mean = train.mean(0)
    axes = np.linalg.svd(train - mean, full_matrices=False)[2][:width]
    return (test - mean) @ axes.T @ axes + mean


@pytest.fixture(scope="module")
def digits():
    from sklearn.datasets import load_digits

    X = np.random.default_rng(0).permutation(load_digits().data / 16)
    return X[:1472], X[1472:]


def train(model, X, epochs):
    return model.fit(X, epochs=epochs, optimizer=nn.optim.Adam(model.parameters(), lr=0.005))


@pytest.mark.full
def test_it_beats_pca_of_the_same_width_on_unseen_digits(digits):
    seen, unseen = digits
    model = nn.Autoencoder([64, 64, 4])
    train(model, seen, 60)
    assert model.encode(unseen).shape == (len(unseen), 4)
    best_linear = squared_error(pca(seen, unseen, 4), unseen)
    assert squared_error(model.reconstruct(unseen), unseen) < 0.75 * best_linear


@pytest.mark.full
@pytest.mark.parametrize("spoiling", ["noise", "masking"])
def test_a_denoising_one_restores_what_a_plain_one_cannot(digits, spoiling):
    seen, unseen = digits
    rng = np.random.default_rng(1)
    spoilt = {
        "noise": unseen + 0.4 * rng.normal(size=unseen.shape),
        "masking": unseen * (rng.random(unseen.shape) >= 0.4),
    }[spoiling]
    errors = []
    for options in ({spoiling: 0.4}, {}):
        model = nn.Autoencoder([64, 64, 32], **options)
        train(model, seen, 30)
        errors.append(squared_error(model.reconstruct(spoilt), unseen))
    assert errors[0] < 0.7 * errors[1]


def test_a_linear_one_finds_the_principal_plane():
    X = np.random.default_rng(0).normal(size=(80, 4)) * [3, 2, 0.5, 0.2] + 1
    model = nn.Autoencoder([4, 2], dtype=np.float64)
    optimizer = nn.optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")
    model.fit(X, epochs=10, optimizer=optimizer)
    np.testing.assert_allclose(model.reconstruct(X), pca(X, X, 2), atol=0.01)


def test_the_input_is_spoilt_in_training_only():
    X = np.ones((100, 100), np.float32)
    noisy = nn.Autoencoder(nn.Identity(), nn.Identity(), noise=0.3)
    masked = nn.Autoencoder(nn.Identity(), nn.Identity(), masking=0.25)
    assert noisy(X).dtype == masked(X).dtype == np.float32
    assert noisy(X).numpy().std() == pytest.approx(0.3, rel=0.03)
    assert np.mean(masked(X).numpy() == 0) == pytest.approx(0.25, abs=0.02)
    for model in (noisy, masked):
        np.testing.assert_array_equal(model.reconstruct(X), X)
        assert model.training


def test_gradcheck_at_order_two():
    model = nn.Autoencoder([3, 4, 2], activation="tanh", noise=0.1, masking=0.2)
    assert autograd.gradcheck(model, autograd.randn(4, 3), order=2).verdict == "pass"


def test_data_as_users_bring_it():
    import pandas as pd

    X, results = np.random.default_rng(0).integers(0, 2, (20, 3)), []
    for given in (X.astype(np.float32), X, X.astype(bool), X.tolist(), pd.DataFrame(X)):
        autograd.seed(0)
        model = nn.Autoencoder([3, 2], masking=0.1)
        history = model.fit(given, epochs=2, validation=given)
        results.append([*history.val_loss, *model.reconstruct(given).ravel()])
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Autoencoder(nn.Linear(3, 2)), "two modules"),
        (lambda: nn.Autoencoder(nn.Linear(3, 2), nn.Linear(2, 3), activation="tanh"), "own"),
        (lambda: nn.Autoencoder([3, 2], noise=-1), "noise"),
        (lambda: nn.Autoencoder([3, 2], masking=2), "masking"),
        (lambda: nn.Autoencoder([3]), "sizes"),
    ],
)
def test_refusals(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()

"""The advice of `fit` when the loss has hardly fallen. Any other warning is an error here."""

import numpy as np
import pytest

import autograd
import nn
from nn import functional as F

X, Y = nn.datasets.moons(128, random_state=0)


def fit(model, *data, epochs=20, lr=0.03, **options):
    adam = nn.optim.Adam(model.parameters(), lr=lr)
    options |= {"loss": F.cross_entropy, "optimizer": adam, "epochs": epochs, "compile": False}
    return nn.fit(model, *(data or (X, Y)), **options)


def network(zeros=False):
    autograd.seed(0)
    model = nn.MLP([2, 16, 2])
    for p in model.parameters() if zeros else ():
        nn.init.zeros_(p)
    return model


@pytest.mark.parametrize("data", [(X, Y), ([(X[i::4], Y[i::4]) for i in range(4)],)])
def test_a_model_that_cannot_learn_is_pointed_to_diagnose(data):
    with pytest.warns(nn.StalledWarning, match=r"hardly fallen.*nn\.diagnose") as caught:
        fit(network(zeros=True), *data)
    assert caught[0].filename == __file__


def test_no_advice_for_a_short_run_or_on_request():
    assert fit(network(zeros=True), epochs=1, batch_size=1).loss[-1] > 0.69
    assert fit(network(zeros=True), advice=False).loss[-1] > 0.69


def test_no_advice_for_a_model_that_has_learnt_even_on_sorted_rows():
    fit(model := network())
    order = np.argsort(Y)
    losses = fit(model, X[order], Y[order], lr=1e-7, shuffle=False).loss
    assert losses[-1] > 0.99 * losses[0]

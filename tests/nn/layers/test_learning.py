import numpy as np
import pytest

import nn


def recall_task(rows, gap, rng):
    """One of four symbols, then `gap` steps of random bits. The label is the symbol."""
    labels, x = rng.integers(0, 4, rows), np.zeros((rows, 1 + gap, 5))
    x[np.arange(rows), 0, labels] = 1
    x[:, 1:, 4] = rng.integers(0, 2, (rows, gap))
    return x, labels


@pytest.mark.full
def test_an_lstm_recalls_across_a_gap_of_forty_steps():
    rng = np.random.default_rng(0)
    lstm = nn.LSTM(5, 32, batch_first=True)
    lstm.bias_hh_l0.data[:64] = [-3] * 32 + [5] * 32  # the cells start by letting little in or out
    model = nn.Sequential(lstm, lambda result: result[0][:, -1], nn.Linear(32, 4))
    optimizer = nn.optim.Adam(model.parameters(), lr=0.01)
    X, y = recall_task(1600, 40, rng)
    options = {"optimizer": optimizer, "max_grad_norm": 1.0, "compile": True}
    nn.fit(model, X, y, loss=nn.CrossEntropyLoss(), epochs=4, **options)
    X, y = recall_task(500, 40, rng)
    assert np.mean(model(X).numpy().argmax(1) == y) > 0.99
    X[:, 0] = 0  # without the symbol, nothing in the gap gives the label away
    assert np.mean(model(X).numpy().argmax(1) == y) < 0.35

"""The window ops against their definitions, written as plain loops, on random geometries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from autograd.ops import windows


def pair(rng, low, high):
    return tuple(rng.integers(low, np.add(high, 1), 2).tolist())


def each_window(x, kernel, stride, padding, dilation=(1, 1), fill=0.0):
    """An array with the axes (batch, channel, row, column, kernel row, kernel column)."""
    x = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    h, w = (d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True))
    rows = [
        [
            x[:, :, i : i + h : dilation[0], j : j + w : dilation[1]]
            for j in range(0, x.shape[3] - w + 1, stride[1])
        ]
        for i in range(0, x.shape[2] - h + 1, stride[0])
    ]
    return np.array(rows).transpose(2, 3, 0, 1, 4, 5)


@pytest.mark.parametrize("band_bytes", [1, 2000, windows.BAND_BYTES])
@pytest.mark.parametrize("seed", range(25))
def test_convolution_and_its_two_adjoints(seed, band_bytes, monkeypatch):
    monkeypatch.setattr(windows, "BAND_BYTES", band_bytes)
    rng = np.random.default_rng(seed)
    groups, batch, inputs, outputs = rng.integers(1, 4, 4).tolist()
    kernel, size = pair(rng, 1, 3), pair(rng, 5, 9)
    how = {"stride": pair(rng, 1, 3), "padding": pair(rng, 0, 3), "dilation": pair(rng, 1, 2)}
    x = rng.normal(size=(batch, groups * inputs, *size))
    w = rng.normal(size=(groups * outputs, inputs, *kernel))
    parts = zip(
        np.split(each_window(x, kernel, **how), groups, 1), np.split(w, groups), strict=True
    )
    expected = np.concatenate([np.einsum("ncyxij,ocij->noyx", *part) for part in parts], 1)
    assert_allclose(windows.conv2d(x, w, groups=groups, **how), expected, atol=1e-12, strict=True)

    # <g, conv(x, w)> is linear in x and in w, so each gradient must give it back.
    g = rng.normal(size=expected.shape)
    for_x = windows.conv2d_input(g, w, size=size, groups=groups, **how)
    for_w = windows.conv2d_weight(g, x, kernel=kernel, groups=groups, **how)
    assert_allclose([(for_x * x).sum(), (for_w * w).sum()], (g * expected).sum())


@pytest.mark.parametrize("seed", range(40))
def test_pooling_picks_the_first_maximum(seed):
    rng = np.random.default_rng(seed)
    kernel = pair(rng, 1, 4)
    padding = pair(rng, 0, np.floor_divide(kernel, 2))
    how = {"kernel": kernel, "stride": pair(rng, 1, 3), "padding": padding}
    size = pair(rng, np.maximum(1, np.subtract(kernel, np.multiply(2, padding))), 7)
    x = rng.choice([-2.0, -1.0, np.nan], (2, 3, *size), p=[0.6, 0.35, 0.05])  # full of ties
    numbered = np.arange(x.size, dtype=float).reshape(x.shape)
    values, places = (each_window(a, **how, fill=-np.inf) for a in (x, numbered))
    values, places = (a.reshape(*a.shape[:4], -1) for a in (values, places))
    first = np.take_along_axis(places, values.argmax(-1, keepdims=True), -1)[..., 0]

    assert_array_equal(windows.max_pool2d(x, **how), values.max(-1), strict=True)
    assert_array_equal(windows.max_pick2d(numbered, x, **how), first, strict=True)
    g = rng.normal(size=first.shape)
    expected = np.bincount(first.astype(int).ravel(), g.ravel(), x.size).reshape(x.shape)
    assert_allclose(windows.max_unpool2d(g, x, **how), expected, strict=True)


def test_the_padding_never_wins():
    x, how = np.full((1, 1, 2, 2), -np.inf), {"kernel": (2, 2), "stride": (2, 2), "padding": (1, 1)}
    assert_array_equal(windows.max_unpool2d(np.ones(x.shape), x, **how), np.ones(x.shape))

import numpy as np
import pytest

import autograd
import nn


def test_the_table_of_a_convolutional_network():
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 100))
    model[0].freeze()
    lines = repr(model.summary(np.zeros((5, 1, 8, 8)))).splitlines()
    assert [" ".join(line.split()) for line in lines if "─" not in line] == [
        "layer type output shape parameters",
        "(model) Sequential (5, 100) 3,740",
        "0 Conv2d (5, 4, 6, 6) 40",
        "1 MaxPool2d (5, 4, 3, 3) 0",
        "2 Flatten (5, 36) 0",
        "3 Linear (5, 100) 3,700",
        "3,740 parameters (14,960 bytes): 3,700 trainable, 40 frozen",
    ]


def test_a_shared_layer_counts_once_and_several_outputs_are_listed():
    layer = nn.Linear(2, 2)
    summary = nn.Sequential(layer, layer, nn.LSTM(2, 3)).summary(np.zeros((7, 2)))
    assert summary.total == 6 + 4 * 3 * (2 + 3 + 2)
    assert "(7, 2), 2 calls" in repr(summary) and "(7, 3), (1, 3), (1, 3)" in repr(summary)


def test_depth_and_no_input():
    model = nn.Sequential(nn.MLP([2, 3, 1]))
    assert [(row.name, row.shape) for row in model.summary(depth=1).rows] == [
        ("", None),
        ("0", None),
    ]


def test_it_leaves_no_trace_even_if_the_model_raises():
    model = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout().eval(), nn.Linear(2, 1))
    autograd.seed(1)
    model.summary(np.ones((3, 2)))
    with pytest.raises(ValueError):
        model.summary(np.ones((3, 5)))
    drawn = autograd.rand(1).item()
    autograd.seed(1)
    assert drawn == autograd.rand(1).item()
    assert [module.training for module in model] == [True, False, True]
    assert not model[0].running_mean.numpy().any()


def test_names_stay_text_in_html():
    model = nn.Sequential()
    model.add_module("<b>", nn.ReLU())
    assert "&lt;b&gt;" in model.summary()._repr_html_()


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="not its shape"):
        nn.Linear(2, 1).summary((1, 2))
    with pytest.raises(ValueError, match="depth"):
        nn.Linear(2, 1).summary(depth=-1)

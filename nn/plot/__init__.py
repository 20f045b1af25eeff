"""Plots for teaching and diagnosis. Each takes matplotlib axes as `ax`, and returns them."""

from nn.plot.curves import activations, learning_curves, losses
from nn.plot.network import network
from nn.plot.parameters import gradient_sizes, weights
from nn.plot.plane import decision_regions, hidden_features, hidden_units, perceptron_updates

__all__ = [
    "activations",
    "decision_regions",
    "gradient_sizes",
    "hidden_features",
    "hidden_units",
    "learning_curves",
    "losses",
    "network",
    "perceptron_updates",
    "weights",
]

"""Data loading, sequences of unequal length, clipping and normalised weights."""

from nn.optim.clipping import clip_grad_norm_, clip_grad_value_
from nn.utils import data, rnn
from nn.utils.reparametrization import (
    parameters_to_vector,
    remove_spectral_norm,
    remove_weight_norm,
    spectral_norm,
    vector_to_parameters,
    weight_norm,
)

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "data", "parameters_to_vector", "remove_spectral_norm",
    "remove_weight_norm", "rnn", "spectral_norm", "vector_to_parameters", "weight_norm",
]  # fmt: skip

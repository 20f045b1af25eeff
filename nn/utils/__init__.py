"""Data loading, sequences of unequal length and clipping, where PyTorch's users look for them."""

from nn.optim.clipping import clip_grad_norm_, clip_grad_value_
from nn.utils import data, rnn

__all__ = ["clip_grad_norm_", "clip_grad_value_", "data", "rnn"]

"""`torch.nn.utils`: clipping, normalised weights, parametrizations and packed sequences."""

from collections.abc import Iterable

import autograd
import nn
from autograd import extend
from glassgrad.torch._adapters import add_aliases
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import Tensor, as_torch
from glassgrad.torch.nn.utils import parametrizations, parametrize, rnn
from nn.utils import (
    parameters_to_vector,
    remove_spectral_norm,
    remove_weight_norm,
    spectral_norm,
    vector_to_parameters,
    weight_norm,
)

__all__ = [
    "clip_grad_norm", "clip_grad_norm_", "clip_grad_value_", "parameters_to_vector",
    "parametrizations", "parametrize", "remove_spectral_norm", "remove_weight_norm", "rnn",
    "spectral_norm", "vector_to_parameters", "weight_norm",
]  # fmt: skip
__getattr__ = lacks(__name__)

Tensors = autograd.Tensor | Iterable[autograd.Tensor]


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients, taken as one vector, down to `max_norm`. Returns the norm they had."""
    gradients = _gradients(parameters)
    if error_if_nonfinite and not all(g is None or g.isfinite().all() for g in gradients.values()):
        raise RuntimeError("the norm of the gradients is not finite, so it cannot be clipped")
    norm = nn.utils.clip_grad_norm_(iter(gradients), max_norm, norm_type)
    _write_back(gradients)
    return as_torch(norm)


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Limit each entry of the gradients to ±`clip_value`."""
    gradients = _gradients(parameters)
    nn.utils.clip_grad_value_(iter(gradients), clip_value)
    _write_back(gradients)


def _gradients(parameters: Tensors) -> dict[autograd.Tensor, autograd.Tensor | None]:
    tensors = [parameters] if isinstance(parameters, autograd.Tensor) else parameters
    return {p: p.grad for p in tensors}


@autograd.no_grad()
def _write_back(gradients: dict[autograd.Tensor, autograd.Tensor | None]) -> None:
    """`nn` sets a new `.grad`, but a program may hold the old one, which PyTorch changes."""
    for p, old in gradients.items():
        if old is not None:
            extend.assign(old, p.grad)
            p.grad = old


clip_grad_norm = clip_grad_norm_

add_aliases(__name__, ["clip_grad", "convert_parameters", "spectral_norm", "weight_norm"])

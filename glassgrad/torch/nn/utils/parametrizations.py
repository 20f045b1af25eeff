"""`torch.nn.utils.parametrizations`: weight norm and spectral norm as parametrizations."""

from typing import TypeVar

import autograd
from autograd import Tensor
from glassgrad.torch._missing import lacks
from glassgrad.torch.nn.modules.module import Module
from glassgrad.torch.nn.utils.parametrize import register_parametrization
from nn import init
from nn.functional import normalize
from nn.utils.reparametrization import as_matrix, norm_except, output_axis

__all__ = ["spectral_norm", "weight_norm"]
__getattr__ = lacks(__name__)

M = TypeVar("M", bound=Module)


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        self.dim = dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return weight_v * (weight_g / norm_except(weight_v, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norm_except(weight, self.dim), weight


class _SpectralNorm(Module):
    _u: Tensor
    _v: Tensor

    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            for name, length in zip(("_u", "_v"), as_matrix(weight, dim).shape, strict=True):
                start = init.normal_(weight.new_empty(length))
                self.register_buffer(name, normalize(start, dim=0, eps=eps))
            self._iterate(as_matrix(weight, dim), 15)

    @autograd.no_grad()
    def _iterate(self, matrix: Tensor, times: int) -> None:
        for _ in range(times):
            self._u[...] = normalize(matrix @ self._v, dim=0, eps=self.eps)
            self._v[...] = normalize(self._u @ matrix, dim=0, eps=self.eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return normalize(weight, dim=0, eps=self.eps)
        matrix = as_matrix(weight, self.dim)
        self._iterate(matrix, self.n_power_iterations if self.training else 0)
        return weight / (self._u @ matrix @ self._v)


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Train a weight as g · v / ‖v‖, with a length g for each slice along `dim`."""
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Divide a weight by its largest singular value, which power iteration estimates."""
    dim = output_axis(module) if dim is None else dim
    norm = _SpectralNorm(getattr(module, name), n_power_iterations, dim, eps)
    return register_parametrization(module, name, norm)

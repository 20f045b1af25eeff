"""Weights in another form: normalised before each call, or all in one vector."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import autograd
from autograd import Tensor, extend, no_grad
from nn import init
from nn.functional import normalize
from nn.module import Module, Parameter

__all__ = [
    "parameters_to_vector", "remove_spectral_norm", "remove_weight_norm", "spectral_norm",
    "vector_to_parameters", "weight_norm",
]  # fmt: skip

M = TypeVar("M", bound=Module)


def norm_except(weight: Tensor, dim: int | None) -> Tensor:
    """The Euclidean norm of each slice along `dim`. For None or -1, that of all entries."""
    if dim is None or dim == -1:
        return weight.square().sum().sqrt()
    axes = tuple(axis for axis in range(weight.ndim) if axis != dim % weight.ndim)
    return autograd.sum(weight.square(), axes, keepdims=True).sqrt()


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    """`weight` with a row for each slice along `dim`."""
    return weight.moveaxis(dim, 0).reshape(weight.shape[dim], -1)


def output_axis(module: Module) -> int:
    """The axis of a layer's weight that counts its outputs."""
    return 1 if getattr(module, "_transposed", False) else 0


@dataclass(frozen=True)
class _ComputedWeight:
    """A forward pre-hook that sets the attribute `name` from the tensors that replace it."""

    name: str

    def compute(self, module: Module) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Module, args: object) -> None:
        setattr(module, self.name, self.compute(module))


@dataclass(frozen=True)
class _WeightNorm(_ComputedWeight):
    dim: int | None

    def compute(self, module: Module) -> Tensor:
        length, direction = (getattr(module, self.name + suffix) for suffix in ("_g", "_v"))
        weight: Tensor = direction * (length / norm_except(direction, self.dim))
        return weight


@dataclass(frozen=True)
class _SpectralNorm(_ComputedWeight):
    iterations: int
    eps: float
    dim: int

    def compute(self, module: Module) -> Tensor:
        weight, u, v = (getattr(module, self.name + suffix) for suffix in ("_orig", "_u", "_v"))
        matrix = as_matrix(weight, self.dim)
        normalized: Tensor = weight / (u @ matrix @ v)
        return normalized

    def __call__(self, module: Module, args: object) -> None:
        weight, u, v = (getattr(module, self.name + suffix) for suffix in ("_orig", "_u", "_v"))
        with no_grad():
            matrix = as_matrix(weight, self.dim)
            for _ in range(self.iterations if module.training else 0):
                v[...] = normalize(u @ matrix, dim=0, eps=self.eps)
                u[...] = normalize(matrix @ v, dim=0, eps=self.eps)
        super().__call__(module, args)


def _parameter(module: Module, name: str) -> Parameter:
    weight = getattr(module, name, None)
    if not isinstance(weight, Parameter) or module._is_lazy:
        raise ValueError(
            f"{type(module).__name__} has no parameter {name!r} to normalise. It may be "
            "normalised already, or be lazy and not called yet."
        )
    return weight


def _install(module: Module, hook: _ComputedWeight, first_value: Tensor) -> None:
    delattr(module, hook.name)
    setattr(module, hook.name, first_value)
    module._computed_names = (*module._computed_names, hook.name)
    module.register_forward_pre_hook(hook)


def _remove(module: Module, name: str, kind: type[_ComputedWeight], *suffixes: str) -> None:
    for entry in module._hooks:
        if isinstance(hook := entry.function, kind) and hook.name == name:
            weight = module._class_for(Parameter)(hook.compute(module), label=name)
            for suffix in ("", *suffixes):
                delattr(module, name + suffix)
            setattr(module, name, weight)
            module._computed_names = tuple(x for x in module._computed_names if x != name)
            module._unregister(entry)
            return
    raise ValueError(f"{name!r} of {type(module).__name__} is not normalised in this way")


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Train a weight as g · v / ‖v‖, with the parameters `weight_g` and `weight_v`.

    Args:
        module: the layer, which is changed and returned.
        name: the parameter to replace.
        dim: the axis whose slices each get a length g. None gives one for the whole weight.
    """
    weight, hook = _parameter(module, name), _WeightNorm(name, dim)
    for label, value in {f"{name}_g": norm_except(weight, dim), f"{name}_v": weight}.items():
        setattr(module, label, module._class_for(Parameter)(Tensor.detach(value), label=label))
    _install(module, hook, hook.compute(module))
    return module


def remove_weight_norm(module: M, name: str = "weight") -> M:
    """Undo `weight_norm`: the weight becomes one parameter again, with the value that it has.

    Args:
        module: the layer, which is changed and returned.
        name: the name of the weight.
    """
    _remove(module, name, _WeightNorm, "_g", "_v")
    return module


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Divide a weight by its largest singular value, which steadies a GAN's discriminator.

    The parameter becomes `weight_orig`. The buffers `weight_u` and `weight_v` follow its singular
    vectors by power iteration.

    Args:
        module: the layer, which is changed and returned.
        name: the parameter to replace.
        n_power_iterations: the iterations in each call in training mode.
        eps: the least length that is divided by.
        dim: the axis of the outputs. None is 0, or 1 for a transposed convolution.
    """
    if n_power_iterations < 1:
        raise ValueError(f"n_power_iterations must be at least 1, got {n_power_iterations}")
    weight, dim = _parameter(module, name), output_axis(module) if dim is None else dim
    _install(module, _SpectralNorm(name, n_power_iterations, eps, dim), weight.detach())
    setattr(module, f"{name}_orig", weight)
    for suffix, length in zip(("_u", "_v"), as_matrix(weight, dim).shape, strict=True):
        start = init.normal_(autograd.zeros(length, dtype=weight.dtype))
        module.register_buffer(name + suffix, normalize(start, dim=0, eps=eps))
    return module


def remove_spectral_norm(module: M, name: str = "weight") -> M:
    """Undo `spectral_norm`: the weight becomes a parameter again, with its normalised value.

    Args:
        module: the layer, which is changed and returned.
        name: the name of the weight.
    """
    _remove(module, name, _SpectralNorm, "_orig", "_u", "_v")
    return module


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All entries of some tensors in one vector, through which their gradients flow.

    Args:
        parameters: the tensors, such as `model.parameters()`.
    """
    return autograd.concatenate([p.reshape(-1) for p in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Undo `parameters_to_vector`: copy a vector's entries into the tensors.

    Args:
        vec: a vector with as many entries as the tensors have together.
        parameters: the tensors, such as `model.parameters()`.
    """
    extend.refuse_tracked(vec, "copying a tracked vector into parameters")
    vector, tensors, end = extend.as_tensor(vec), list(parameters), 0
    if vector.shape != (total := sum(math.prod(p.shape) for p in tensors),):
        raise ValueError(f"the parameters have {total} entries, but the vector {vector.shape}")
    with no_grad():
        for p in tensors:
            start, end = end, end + math.prod(p.shape)
            p[...] = vector[start:end].reshape(p.shape)

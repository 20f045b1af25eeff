"""Activation functions as modules."""

# mypy: disable-error-code="misc, override"

import nn
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.modules.module import FunctionModule, Module

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "SELU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh",
    "LeakyReLU", "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "ReLU", "ReLU6", "SiLU", "Sigmoid",
    "Softmax", "Softmin", "Softplus", "Softshrink", "Softsign", "Tanh", "Tanhshrink", "Threshold",
]  # fmt: skip


class LogSigmoid(nn.LogSigmoid, Module):
    """`nn.LogSigmoid`."""


class PReLU(nn.PReLU, Module):
    """`nn.PReLU`."""


class Sigmoid(nn.Sigmoid, Module):
    """`nn.Sigmoid`."""


class Tanh(nn.Tanh, Module):
    """`nn.Tanh`."""


class ReLU(FunctionModule, nn.ReLU):
    """`functional.relu` as a module."""

    _function = F.relu

    def __init__(self, inplace: bool = False) -> None:
        self._keep(inplace=inplace)


class ReLU6(FunctionModule, nn.ReLU6):
    """`functional.relu6` as a module."""

    _function = F.relu6

    def __init__(self, inplace: bool = False) -> None:
        self._keep(inplace=inplace)


class SELU(FunctionModule, nn.SELU):
    """`functional.selu` as a module."""

    _function = F.selu

    def __init__(self, inplace: bool = False) -> None:
        self._keep(inplace=inplace)


class SiLU(FunctionModule, nn.SiLU):
    """`functional.silu` as a module."""

    _function = F.silu

    def __init__(self, inplace: bool = False) -> None:
        self._keep(inplace=inplace)


class Mish(FunctionModule, nn.Mish):
    """`functional.mish` as a module."""

    _function = F.mish

    def __init__(self, inplace: bool = False) -> None:
        self._keep(inplace=inplace)


class ELU(FunctionModule, nn.ELU):
    """`functional.elu` as a module."""

    _function = F.elu

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self._keep(alpha=alpha, inplace=inplace)


class LeakyReLU(FunctionModule, nn.LeakyReLU):
    """`functional.leaky_relu` as a module."""

    _function = F.leaky_relu

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self._keep(negative_slope=negative_slope, inplace=inplace)


class GELU(nn.GELU, Module):
    """`nn.GELU`."""


class Softplus(FunctionModule, nn.Softplus):
    """`functional.softplus` as a module."""

    _function = F.softplus

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self._keep(beta=beta, threshold=threshold)


class Softmax(FunctionModule, nn.Softmax):
    """`functional.softmax` as a module."""

    _function = F.softmax

    def __init__(self, dim: int | None = None) -> None:
        self._keep(dim=dim)


class LogSoftmax(FunctionModule, nn.LogSoftmax):
    """`functional.log_softmax` as a module."""

    _function = F.log_softmax

    def __init__(self, dim: int | None = None) -> None:
        self._keep(dim=dim)


class Softmin(FunctionModule):
    """`functional.softmin` as a module."""

    _function = F.softmin

    def __init__(self, dim: int | None = None) -> None:
        self._keep(dim=dim)


class Hardtanh(FunctionModule):
    """`functional.hardtanh` as a module."""

    _function = F.hardtanh

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        self._keep(min_val=min_val, max_val=max_val, inplace=inplace)


class Hardsigmoid(FunctionModule):
    """`functional.hardsigmoid` as a module."""

    _function = F.hardsigmoid

    def __init__(self, inplace: bool = False) -> None:
        self._keep(inplace=inplace)


class Hardswish(FunctionModule):
    """`functional.hardswish` as a module."""

    _function = F.hardswish

    def __init__(self, inplace: bool = False) -> None:
        self._keep(inplace=inplace)


class CELU(FunctionModule):
    """`functional.celu` as a module."""

    _function = F.celu

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self._keep(alpha=alpha, inplace=inplace)


class Threshold(FunctionModule):
    """`functional.threshold` as a module."""

    _function = F.threshold

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        self._keep(threshold=threshold, value=value, inplace=inplace)


class Hardshrink(FunctionModule):
    """`functional.hardshrink` as a module."""

    _function = F.hardshrink

    def __init__(self, lambd: float = 0.5) -> None:
        self._keep(lambd=lambd)


class Softshrink(FunctionModule):
    """`functional.softshrink` as a module."""

    _function = F.softshrink

    def __init__(self, lambd: float = 0.5) -> None:
        self._keep(lambd=lambd)


class Softsign(FunctionModule):
    """`functional.softsign` as a module."""

    _function = F.softsign


class Tanhshrink(FunctionModule):
    """`functional.tanhshrink` as a module."""

    _function = F.tanhshrink


class GLU(FunctionModule):
    """`functional.glu` as a module."""

    _function = F.glu

    def __init__(self, dim: int = -1) -> None:
        self._keep(dim=dim)

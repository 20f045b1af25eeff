"""Normalisation layers."""

# mypy: no-warn-return-any

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, extend
from nn import functional as F
from nn import init
from nn.functional.common import positive, probability, shape_error
from nn.module import Module, Parameter

__all__ = ["BatchNorm1d", "BatchNorm2d", "GroupNorm", "InstanceNorm2d", "LayerNorm", "RMSNorm"]


class _Normalization(Module):
    weight: Parameter | None
    bias: Parameter | None

    def reset_parameters(self) -> None:
        """Go back to a plain normalisation: weight 1, bias 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class _PerChannel(_Normalization):
    """The settings, parameters and running statistics of batch and instance norms.

    Args:
        num_features: the number of channels, which is the length of axis 1.
        eps: added to the variance, so that the divisor is never 0.
        momentum: the share of the way that the running statistics move towards each batch's.
        affine: whether each channel gets a learned weight and bias.
        track_running_stats: whether to keep a running mean and variance, for use after `eval()`.
        dtype: the parameters' type of float. None is float32.
    """

    _layouts: ClassVar[dict[int, str]]  # the shapes that are taken, by their number of axes
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.num_features = positive("num_features", num_features)
        self.eps = eps
        self.momentum = None if momentum is None else probability("momentum", momentum)
        self.affine, self.track_running_stats = affine, track_running_stats
        self.weight = self._new_parameter("weight", (num_features,), dtype) if affine else None
        self.bias = self._new_parameter("bias", (num_features,), dtype) if affine else None
        vector = np.zeros(num_features, self._default_dtype() if dtype is None else dtype)
        buffers = {"running_mean": vector, "running_var": vector, "num_batches_tracked": 0}
        for name, start in buffers.items():
            self.register_buffer(name, Tensor(start, label=name) if track_running_stats else None)
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Go back to weight 1 and bias 0, and forget the running statistics."""
        super().reset_parameters()
        for name, buffer in self.named_buffers():
            init.constant_(buffer, 1 if name == "running_var" else 0)

    def _checked(self, x: ArrayLike) -> Tensor:
        x = extend.as_tensor(x)
        if x.ndim not in self._layouts or x.shape[1] != self.num_features:
            expected = " or ".join(self._layouts.values()).format(c=self.num_features)
            raise shape_error(f"{type(self).__name__}({self.num_features})", expected, x)
        return x

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"affine={self.affine}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_PerChannel):
    def forward(self, x: ArrayLike) -> Tensor:
        """Normalise `x`."""
        x = self._checked(x)
        counter, momentum = self.num_batches_tracked, self.momentum
        if counter is None or (self.training and not self.track_running_stats):
            return F.batch_norm(x, None, None, self.weight, self.bias, True, eps=self.eps)
        state = self.running_mean, self.running_var, self.weight, self.bias
        if not self.training:
            return F.batch_norm(x, *state, False, eps=self.eps)
        count = extend.peek(counter) + 1
        out = F.batch_norm(x, *state, True, 1 / count if momentum is None else momentum, self.eps)
        extend.assign(counter, count)
        return out


class BatchNorm1d(_BatchNorm):
    """Normalises each feature over the batch, and after `eval()` by its running statistics.

    The input has the shape (batch, features) or (batch, features, length).

    Args:
        num_features: the number of channels, which is the length of axis 1.
        eps: added to the variance, so that the divisor is never 0.
        momentum: the share of the way that the running statistics move towards each batch's. None
            gives all batches equal weight.
        affine: whether each channel gets a learned weight and bias.
        track_running_stats: whether to keep a running mean and variance, for use after `eval()`.
        dtype: the parameters' type of float. None is float32.

    >>> BatchNorm1d(1)([[10.0], [30.0]]).numpy().round(3).tolist()
    [[-1.0], [1.0]]
    """

    _layouts: ClassVar = {2: "(batch, {c})", 3: "(batch, {c}, length)"}


class BatchNorm2d(_BatchNorm):
    """`BatchNorm1d` for images: normalises each channel over the batch and all pixels.

    Args:
        num_features: the number of channels, which is the length of axis 1.
        eps: added to the variance, so that the divisor is never 0.
        momentum: the share of the way that the running statistics move towards each batch's. None
            gives all batches equal weight.
        affine: whether each channel gets a learned weight and bias.
        track_running_stats: whether to keep a running mean and variance, for use after `eval()`.
        dtype: the parameters' type of float. None is float32.
    """

    _layouts: ClassVar = {4: "(batch, {c}, height, width)"}


class InstanceNorm2d(_PerChannel):
    """Normalises each of the `num_features` channels of each image by itself.

    Args:
        num_features: the number of channels, which is the length of axis 1.
        eps: added to the variance, so that the divisor is never 0.
        momentum: the share of the way that the running statistics move towards each batch's.
        affine: whether each channel gets a learned weight and bias.
        track_running_stats: whether to keep a running mean and variance, for use after `eval()`.
        dtype: the parameters' type of float. None is float32.
    """

    _layouts: ClassVar = {4: "(batch, {c}, height, width)"}

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        settings = eps, momentum, affine, track_running_stats
        super().__init__(num_features, *settings, device=device, dtype=dtype)

    def forward(self, x: ArrayLike) -> Tensor:
        """Normalise `x`."""
        x = extend.as_tensor(x)
        images = self._checked(x[None] if x.ndim + 1 in self._layouts else x)
        state = self.running_mean, self.running_var, self.weight, self.bias
        own = self.training or not self.track_running_stats
        return F.instance_norm(images, *state, own, self.momentum or 0, self.eps).reshape(x.shape)


class GroupNorm(_Normalization):
    """Normalises each example within `num_groups` equal groups of its `num_channels` channels.

    Args:
        num_groups: the number of equal groups that the channels fall into.
        num_channels: the number of channels, which is the length of axis 1.
        eps: added to the variance, so that the divisor is never 0.
        affine: whether each channel gets a learned weight and bias.
        dtype: the parameters' type of float. None is float32.
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if positive("num_channels", num_channels) % positive("num_groups", num_groups):
            raise ValueError(f"{num_groups} groups must divide the {num_channels} channels")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self.weight = self._new_parameter("weight", (num_channels,), dtype) if affine else None
        self.bias = self._new_parameter("bias", (num_channels,), dtype) if affine else None
        self.reset_parameters()
        self.to(device=device)

    def forward(self, x: ArrayLike) -> Tensor:
        """Normalise `x`."""
        return F.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, affine={self.affine}"


class LayerNorm(_Normalization):
    """Normalises each example over its last axes, alike in training and after `eval()`.

    Args:
        normalized_shape: the shape of the last axes, which are normalised together; or one length.
        eps: added to the variance, so that the divisor is never 0.
        elementwise_affine: whether each entry gets a learned weight.
        bias: whether each entry gets a learned bias beside its weight.
        dtype: the parameters' type of float. None is float32.

    >>> LayerNorm(2)([[10.0, 30.0]]).numpy().round(3).tolist()
    [[-1.0, 1.0]]
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        shape = tuple(positive("normalized_shape", n) for n in np.atleast_1d(normalized_shape))
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.weight = self._new_parameter("weight", shape, dtype) if elementwise_affine else None
        self.bias = (
            self._new_parameter("bias", shape, dtype) if elementwise_affine and bias else None
        )
        self.reset_parameters()
        self.to(device=device)

    def forward(self, x: ArrayLike) -> Tensor:
        """Normalise `x`."""
        return F.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        affine = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class RMSNorm(_Normalization):
    """Divides each example by its root mean square over the last axes, its `normalized_shape`.

    Args:
        normalized_shape: the shape of the last axes, which are normalised together; or one length.
        eps: added to the mean square. None is the precision of the floats.
        elementwise_affine: whether each entry gets a learned weight.
        dtype: the parameters' type of float. None is float32.
    """

    bias = None

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        shape = tuple(positive("normalized_shape", n) for n in np.atleast_1d(normalized_shape))
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.weight = self._new_parameter("weight", shape, dtype) if elementwise_affine else None
        self.reset_parameters()
        self.to(device=device)

    def forward(self, x: ArrayLike) -> Tensor:
        """Normalise `x`."""
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    extra_repr = LayerNorm.extra_repr

"""Residual networks for images (He, Zhang, Ren and Sun, 2015), with torchvision's state keys."""

# mypy: no-warn-return-any

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, extend
from nn import init
from nn.functional.common import positive, shape_error
from nn.layers import (
    AdaptiveAvgPool2d,
    BatchNorm2d,
    Conv2d,
    Flatten,
    Identity,
    Linear,
    MaxPool2d,
    ReLU,
    Sequential,
)
from nn.module import Module

__all__ = ["ResNet", "resnet18"]


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Conv2d:
    # The normalisation that follows would cancel a bias.
    layer = Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


class BasicBlock(Module):
    """Two normalised 3×3 convolutions, whose result is added to the block's input."""

    def __init__(self, inputs: int, outputs: int, stride: int, residual: bool) -> None:
        self.residual = residual
        self.conv1 = _convolution(inputs, outputs, 3, stride)
        self.bn1 = BatchNorm2d(outputs)
        self.relu = ReLU()
        self.conv2 = _convolution(outputs, outputs, 3)
        self.bn2 = BatchNorm2d(outputs)
        self.downsample: Module | None = None
        if residual and (stride != 1 or inputs != outputs):
            projection = _convolution(inputs, outputs, 1, stride)
            self.downsample = Sequential(projection, BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        """The output for `x`."""
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        if self.residual:
            out = out + (x if self.downsample is None else self.downsample(x))
        return self.relu(out)


class ResNet(Module):
    """A residual network: class scores for images (batch, in_channels, height, width) of any size.

    Args:
        layers: the number of blocks in each stage.
        num_classes: the number of scores for each image.
        in_channels: the channels of an image: 3 for colour, 1 for grey.
        width: the channels of the first stage. Each further one doubles them and halves the image.
        stem: "small", or "large" to shrink the image to a quarter of its side first, which suits
            photographs.
        residual: False leaves the skips out, to show what they are for.
        zero_init_residual: whether each block starts as its skip alone, which gets a very deep
            network going sooner.

    >>> model = ResNet([1, 1], num_classes=10, in_channels=1)
    >>> model(np.zeros((4, 1, 8, 8))).shape
    (4, 10)
    """

    flatten = Flatten()  # no child, so that the children are torchvision's

    def __init__(
        self,
        layers: Sequence[int] = (1, 1, 1),
        num_classes: int = 10,
        *,
        in_channels: int = 3,
        width: int = 16,
        stem: str = "small",
        residual: bool = True,
        zero_init_residual: bool = False,
    ) -> None:
        if zero_init_residual and not residual:
            raise ValueError("zero_init_residual needs the skips: nothing would get through")
        if np.ndim(layers) != 1 or not len(layers):
            raise ValueError(
                f"layers lists the blocks of each stage, such as [2, 2], but got {layers!r}. "
                "For the 18-layer network, use nn.resnet18()."
            )
        if stem not in ("small", "large"):
            raise ValueError(f"stem must be 'small' or 'large', got {stem!r}")
        self.layers = tuple(positive("each entry of layers", blocks) for blocks in layers)
        large, channels = stem == "large", positive("width", width)
        self.conv1 = _convolution(in_channels, width, *((7, 2) if large else (3, 1)))
        self.bn1 = BatchNorm2d(width)
        self.relu = ReLU()
        self.maxpool = MaxPool2d(3, stride=2, padding=1) if large else Identity()
        for stage, count in enumerate(self.layers):
            factor = 2 if stage else 1
            first = BasicBlock(channels, channels * factor, factor, residual)
            channels *= factor
            others = [BasicBlock(channels, channels, 1, residual) for _ in range(count - 1)]
            if zero_init_residual:
                for block in (first, *others):
                    assert block.bn2.weight is not None
                    init.zeros_(block.bn2.weight)
            self.add_module(f"layer{stage + 1}", Sequential(first, *others))
        self.avgpool = AdaptiveAvgPool2d(1)
        self.fc = Linear(channels, positive("num_classes", num_classes))

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        x, channels = extend.as_tensor(x), self.conv1.in_channels
        if x.ndim != 4 or x.shape[1] != channels:
            name = f"ResNet(in_channels={channels})"
            raise shape_error(name, f"(batch, {channels}, height, width)", x)
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        for stage in range(len(self.layers)):
            x = getattr(self, f"layer{stage + 1}")(x)
        return self.fc(self.flatten(self.avgpool(x)))


def resnet18(num_classes: int = 1000, *, in_channels: int = 3) -> ResNet:
    """The 18-layer network, untrained. It loads torchvision's and timm's weights for it.

    Weights that were trained on ImageNet expect RGB images of shape (batch, 3, 224, 224) from 0 to
    1, less the means (0.485, 0.456, 0.406) and divided by (0.229, 0.224, 0.225).

    Args:
        num_classes: the number of scores for each image.
        in_channels: the channels of an image: 3 for colour, 1 for grey.
    """
    return ResNet([2, 2, 2, 2], num_classes, in_channels=in_channels, width=64, stem="large")

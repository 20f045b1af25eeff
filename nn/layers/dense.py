"""Dense layers, embeddings, dropout and reshaping."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, extend, no_grad
from nn import functional as F
from nn import init
from nn.functional.common import positive, probability, shape_error
from nn.layers.activations import Activation, make_activation
from nn.layers.containers import Sequential
from nn.module import Module, Parameter

__all__ = ["MLP", "Dropout", "Dropout2d", "Embedding", "Flatten", "Linear", "Unflatten"]


def draw_parameters(layer: Module, fan_in: int) -> None:
    """Draw all of a layer's parameters uniformly from ±1 / √fan_in, as PyTorch does."""
    bound = 1 / math.sqrt(fan_in)
    for parameter in layer.parameters():
        init.uniform_(parameter, -bound, bound)


class Linear(Module):
    """A dense layer: x @ weight.T + bias, over the last axis of x.

    Args:
        in_features: the length of the input's last axis.
        out_features: the length of the output's last axis.
        bias: whether a learned number is added to each output.
        dtype: the parameters' type of float. None is float32.

    Attributes:
        weight: the learned matrix, of shape (out_features, in_features).
        bias: the learned vector, of shape (out_features,), or None.

    >>> Linear(3, 2)([[1.0, 2.0, 3.0]]).shape
    (1, 2)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.in_features = positive("in_features", in_features)
        self.out_features = positive("out_features", out_features)
        self.weight = self._new_parameter("weight", (out_features, in_features), dtype)
        self.bias = self._new_parameter("bias", (out_features,), dtype) if bias else None
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        draw_parameters(self, self.in_features)

    def forward(self, x: ArrayLike) -> Tensor:
        """Map `x` of shape (..., in_features) to shape (..., out_features)."""
        return F.linear(x, self.weight, self.bias)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Embedding(Module):
    """A table with a trainable row for each index. The row `padding_idx` starts and stays at 0.

    Args:
        num_embeddings: the number of rows, such as the size of a vocabulary.
        embedding_dim: the length of each row.
        padding_idx: the index of a row that gets no gradient, for the padding of short sequences.
        dtype: the parameters' type of float. None is float32.

    Attributes:
        weight: the learned table, of shape (num_embeddings, embedding_dim).

    >>> Embedding(10, 3)([[1, 2], [9, 0]]).shape
    (2, 2, 3)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.num_embeddings = positive("num_embeddings", num_embeddings)
        self.embedding_dim = positive("embedding_dim", embedding_dim)
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"padding_idx is {padding_idx}, but there are {num_embeddings} rows")
        self.padding_idx = padding_idx
        self.weight = self._new_parameter("weight", (num_embeddings, embedding_dim), dtype)
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx] = 0

    @classmethod
    def from_pretrained(
        cls, embeddings: ArrayLike, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """A table of `embeddings`, trained unless `freeze`, except for the row `padding_idx`."""
        weight = cls._class_for(Parameter)(embeddings, not freeze, label="weight")
        if weight.ndim != 2:
            raise ValueError(f"embeddings must be a matrix, but has shape {weight.shape}")
        layer = cls(weight.shape[0], weight.shape[1], padding_idx)
        layer.weight = weight
        return layer

    def forward(self, indices: ArrayLike) -> Tensor:
        """The rows at `indices`, along a new last axis."""
        return F.embedding(indices, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"


class Dropout(Module):
    """In training, sets each entry to 0 with probability `p` and scales up the rest.

    After `eval()` it passes its input on as it is.

    Args:
        p: the probability of being set to 0.
        inplace: whether the result is written into the input, if that is a Tensor.

    >>> Dropout(0.5).eval()([1.0, 2.0]).tolist()
    [1.0, 2.0]
    """

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.inplace = inplace
        self.p = probability("the dropout probability", p)

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        return F.dropout(x, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"p={self.p}"


class Dropout2d(Dropout):
    """`Dropout` of whole channels (axis 1), for images.

    Args:
        p: the probability of being set to 0.
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        return F.dropout2d(x, self.p, self.training, self.inplace)


class Flatten(Module):
    """Joins a range of axes into one; by default, all but the batch axis.

    Args:
        start_dim: the first of the axes that are joined.
        end_dim: the last of the axes that are joined.
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        x = extend.as_tensor(x)
        first, last = (n + x.ndim if n < 0 else n for n in (self.start_dim, self.end_dim))
        if not 0 <= first <= last < x.ndim:
            raise ValueError(f"{self!r} finds no such axes in an input of shape {x.shape}")
        shape = x.shape
        return x.reshape((*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Splits one axis into several, of which one may be -1.

    Args:
        dim: the axis to split.
        unflattened_size: the lengths of the new axes.
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, tuple(unflattened_size)

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        x = extend.as_tensor(x)
        sizes, known = self.unflattened_size, abs(math.prod(self.unflattened_size))
        length = x.shape[self.dim] if -x.ndim <= self.dim < x.ndim else None
        if length is None or (length % known if -1 in sizes else length != known):
            raise shape_error(repr(self), f"with {sizes} joined on axis {self.dim}", x)
        axis = self.dim % x.ndim
        sizes = tuple(length // known if n == -1 else n for n in sizes)
        return x.reshape((*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"


class MLP(Sequential):
    """A multilayer perceptron: dense layers of the given sizes, with activations between them.

    Args:
        sizes: the number of inputs, of the units in each hidden layer, and of outputs.
        activation: what follows each hidden layer: a name such as "tanh", a module or a function.
        dropout: the share of each hidden layer's units that is dropped in training.
        output_activation: what follows the last layer. With None, it gives raw scores.
        bias: whether the layers have biases.
        dtype: the parameters' type of float. None is float32.

    >>> MLP([2, 16, 1], "tanh")
    MLP(
      (0): Linear(in_features=2, out_features=16, bias=True)
      (1): Tanh()
      (2): Linear(in_features=16, out_features=1, bias=True)
    )
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation = "relu",
        dropout: float = 0.0,
        *,
        output_activation: Activation | None = None,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(f"sizes lists the inputs, any hidden layers and the outputs: {sizes}")
        self.sizes = tuple(positive("each size", size) for size in sizes)
        make_activation(activation)  # a wrong setting is an error also without hidden layers
        probability("dropout", dropout)
        for inputs, outputs in pairwise(self.sizes[:-1]):
            self.extend([Linear(inputs, outputs, bias, dtype=dtype), make_activation(activation)])
            if dropout:
                self.append(Dropout(dropout))
        self.append(Linear(self.sizes[-2], self.sizes[-1], bias, dtype=dtype))
        if output_activation is not None:
            self.append(make_activation(output_activation))
        self.to(device=device)

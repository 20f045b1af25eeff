"""Dense layers, embeddings, dropout, distances and reshaping."""

# mypy: disable-error-code="misc, override"

from collections.abc import Callable
from typing import ClassVar, Self

from numpy.typing import DTypeLike

import nn
from autograd import Tensor
from glassgrad.torch._adapters import refuse_options
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.modules.module import FunctionModule, Module
from glassgrad.torch.nn.parameter import Parameter
from nn.functional.common import probability
from nn.layers.dense import draw_parameters

__all__ = [
    "Bilinear", "CosineSimilarity", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "Embedding",
    "EmbeddingBag", "Flatten", "Identity", "LazyLinear", "Linear", "PairwiseDistance", "Unflatten",
]  # fmt: skip


class Identity(nn.Identity, Module):
    """`nn.Identity`."""


class Linear(nn.Linear, Module):
    """`nn.Linear`."""


class Flatten(nn.Flatten, Module):
    """`nn.Flatten`."""


class Unflatten(nn.Unflatten, Module):
    """`nn.Unflatten`."""


class LazyLinear(nn.LazyLinear, Linear):
    """`nn.LazyLinear`."""


class Bilinear(Module):
    """x₁ @ W @ x₂ + b, with a matrix W and a number b for each output."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.in1_features, self.in2_features = in1_features, in2_features
        self.out_features, shape = out_features, (out_features, in1_features, in2_features)
        self.weight = self._new_parameter("weight", shape, dtype)
        self.bias = self._new_parameter("bias", (out_features,), dtype) if bias else None
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        draw_parameters(self, self.in1_features)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        """The output for `input1` and `input2`."""
        return F.bilinear(input1, input2, self.weight, self.bias)


class Embedding(nn.Embedding, Module):
    """`nn.Embedding`, with the settings of `functional.embedding`."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        refuse_options("Embedding", scale_grad_by_freq=scale_grad_by_freq)
        super().__init__(num_embeddings, embedding_dim, padding_idx, device, dtype)
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.max_norm, self.norm_type, self.sparse = max_norm, norm_type, sparse
        self.scale_grad_by_freq = False
        if _weight is not None:
            if _weight.shape != self.weight.shape:
                raise ValueError(f"_weight has shape {_weight.shape}, not {self.weight.shape}")
            self.weight = Parameter(_weight, not _freeze, label="weight")

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """A table of `embeddings`, which is trained unless `freeze`."""
        rows, columns = embeddings.shape
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        return cls(rows, columns, *settings, embeddings, freeze)

    def forward(self, input: Tensor) -> Tensor:
        """The output for `input`."""
        return F.embedding(input, self.weight, self.padding_idx, self.max_norm, self.norm_type)


class EmbeddingBag(Module):
    """A table of embeddings, of which `functional.embedding_bag` gives sums or means."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse, _weight, False
        vars(self).update(vars(Embedding(num_embeddings, embedding_dim, *settings, device, dtype)))
        self.mode, self.include_last_offset = mode, include_last_offset

    reset_parameters = Embedding.reset_parameters

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        """The output for `input`, `offsets` and `per_sample_weights`."""
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            mode=self.mode,
            per_sample_weights=per_sample_weights,
            include_last_offset=self.include_last_offset,
            padding_idx=self.padding_idx,
        )

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"{self.num_embeddings}, {self.embedding_dim}, mode={self.mode!r}"


class _DropoutNd(Module):
    _function: ClassVar[Callable[..., Tensor]]

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = probability("the dropout probability", p), inplace

    def forward(self, input: Tensor) -> Tensor:
        """The output for `input`."""
        return type(self)._function(input, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"p={self.p}, inplace={self.inplace}"


class Dropout(_DropoutNd, nn.Dropout):
    """`functional.dropout` as a module."""

    _function = F.dropout


class Dropout1d(_DropoutNd):
    """`functional.dropout1d` as a module."""

    _function = F.dropout1d


class Dropout2d(_DropoutNd, nn.Dropout2d):
    """`functional.dropout2d` as a module."""

    _function = F.dropout2d


class Dropout3d(_DropoutNd):
    """`functional.dropout3d` as a module."""

    _function = F.dropout3d


class CosineSimilarity(FunctionModule):
    """`functional.cosine_similarity` as a module."""

    _function = F.cosine_similarity

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        self._keep(dim=dim, eps=eps)


class PairwiseDistance(FunctionModule):
    """`functional.pairwise_distance` as a module."""

    _function = F.pairwise_distance

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        self._keep(p=p, eps=eps, keepdim=keepdim)

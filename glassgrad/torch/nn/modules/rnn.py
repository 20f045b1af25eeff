"""Recurrent layers and their cells."""

# mypy: disable-error-code="misc, override"

from numpy.typing import DTypeLike

import nn
from autograd import extend
from glassgrad.torch._adapters import refuse_options
from glassgrad.torch.nn.modules.module import Module
from glassgrad.torch.nn.parameter import Parameter
from nn.layers.cells import _Cell
from nn.layers.recurrent import _Recurrent

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]


class RNNBase(_Recurrent, Module):
    """The base of `RNN`, `GRU` and `LSTM`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        refuse_options(type(self).__name__, proj_size=proj_size)
        if dropout and num_layers == 1:
            extend.warn("dropout acts between stacked layers, so with num_layers=1 it does nothing")
        layout = bias, batch_first, dropout if num_layers != 1 else 0.0, bidirectional
        _Recurrent.__init__(self, input_size, hidden_size, num_layers, *layout, device, dtype)
        self.dropout, self.proj_size = float(dropout), 0

    @property
    def _flat_weights_names(self) -> list[str]:
        return list(self._parameters)

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The weights and biases of each layer and direction."""
        return [
            [p for p in self._parameters_of(layer, direction) if p is not None]
            for layer in range(self.num_layers)
            for direction in self._directions()
        ]


class RNN(nn.RNN, RNNBase):
    """`nn.RNN`."""


class GRU(nn.GRU, RNNBase):
    """`nn.GRU`."""


class LSTM(nn.LSTM, RNNBase):
    """`nn.LSTM`."""


class RNNCellBase(_Cell, Module):
    """The base of the cells."""


class RNNCell(nn.RNNCell, RNNCellBase):
    """`nn.RNNCell`."""


class GRUCell(nn.GRUCell, RNNCellBase):
    """`nn.GRUCell`."""


class LSTMCell(nn.LSTMCell, RNNCellBase):
    """`nn.LSTMCell`."""

"""One step of each recurrent layer, for loops of your own."""

# mypy: no-warn-return-any

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor
from nn.functional.common import cast_like, positive, shape_error
from nn.layers.dense import draw_parameters
from nn.layers.recurrent import GRU, LSTM, RNN, _Recurrent, check_nonlinearity
from nn.module import Module

__all__ = ["GRUCell", "LSTMCell", "RNNCell"]


class _Cell(Module):
    _folded = True
    _layer: ClassVar[type[_Recurrent]]  # the layer whose formula this is

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.input_size = positive("input_size", input_size)
        self.hidden_size = positive("hidden_size", hidden_size)
        rows = self._layer._gates * hidden_size
        self.weight_ih = self._new_parameter("weight_ih", (rows, input_size), dtype)
        self.weight_hh = self._new_parameter("weight_hh", (rows, hidden_size), dtype)
        self.bias_ih = self._new_parameter("bias_ih", (rows,), dtype) if bias else None
        self.bias_hh = self._new_parameter("bias_hh", (rows,), dtype) if bias else None
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        draw_parameters(self, self.hidden_size)

    def _step(self, input: ArrayLike, hx: Sequence[ArrayLike] | None) -> tuple[Tensor, ...]:
        x, name = cast_like(input, self.weight_ih), f"{type(self).__name__}({self.extra_repr()})"
        if x.ndim not in (1, 2) or x.shape[-1] != self.input_size:
            raise shape_error(name, f"(batch, {self.input_size})", x)
        shape, count = (*x.shape[:-1], self.hidden_size), len(self._layer._state_names)
        if hx is None:
            hx = [np.zeros(shape, x.dtype)] * count
        elif not isinstance(hx, tuple | list) or len(hx) != count:
            raise TypeError(f"{name} takes its state as a pair (h, c)")
        state = [cast_like(part, x) for part in hx]
        if wrong := [part.shape for part in state if part.shape != shape]:
            raise ValueError(f"{name} expects a state of shape {shape}, but got {wrong[0]}")
        steps = x.reshape(1, -1, self.input_size)
        before = tuple(part.reshape(steps.shape[1], self.hidden_size) for part in state)
        parameters = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        (after,) = self._layer._unroll(self, steps, before, *parameters)  # type: ignore[arg-type]
        return tuple(part.reshape(shape) for part in after)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"{self.input_size}, {self.hidden_size}"


class RNNCell(_Cell):
    """One step of `RNN`: `cell(x)` or `cell(x, h)` gives the next state h.

    Args:
        input_size: the features of each step of the input.
        hidden_size: the features of the state h.
        bias: whether the layer has biases.
        nonlinearity: "tanh" or "relu".
        dtype: the parameters' type of float. None is float32.
    """

    _layer = RNN

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.nonlinearity = check_nonlinearity(nonlinearity)
        super().__init__(input_size, hidden_size, bias, device=device, dtype=dtype)

    def forward(self, input: ArrayLike, hx: ArrayLike | None = None) -> Tensor:
        """The next state, from `input` and the state `hx` or zeros."""
        return self._step(input, None if hx is None else [hx])[0]


class GRUCell(_Cell):
    """One step of `GRU`: `cell(x)` or `cell(x, h)` gives the next state h.

    Args:
        input_size: the features of each step of the input.
        hidden_size: the features of the state h.
        bias: whether the layer has biases.
        dtype: the parameters' type of float. None is float32.
    """

    _layer = GRU

    def forward(self, input: ArrayLike, hx: ArrayLike | None = None) -> Tensor:
        """The next state, from `input` and the state `hx` or zeros."""
        return self._step(input, None if hx is None else [hx])[0]


class LSTMCell(_Cell):
    """One step of `LSTM`: `cell(x)` or `cell(x, (h, c))` gives the next state (h, c).

    Args:
        input_size: the features of each step of the input.
        hidden_size: the features of the state h.
        bias: whether the layer has biases.
        dtype: the parameters' type of float. None is float32.
    """

    _layer = LSTM

    def forward(
        self, input: ArrayLike, hx: Sequence[ArrayLike] | None = None
    ) -> tuple[Tensor, ...]:
        """The next state, from `input` and the state `hx` or zeros."""
        return self._step(input, hx)

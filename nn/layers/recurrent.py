"""Recurrent layers: one cell, unrolled over the steps of a sequence into an ordinary graph.

On large inputs, an eager GRU is one op for the whole sequence.
"""

# mypy: no-warn-return-any

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, concatenate, extend, relu, sigmoid, split, stack, tanh
from autograd.extend import linear
from nn import functional as F
from nn.functional.common import cast_like, positive, probability, shape_error
from nn.layers.dense import draw_parameters
from nn.module import Module
from nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN"]

State = tuple[Tensor, ...]  # (h,) or (h, c)
Weights = tuple[Tensor, Tensor, Tensor | None, Tensor | None]  # W and U, and their biases


class _Recurrent(Module):
    """Stacks, directions and shapes. A subclass has only to unroll its cell.

    Args:
        input_size: the features of each step of the input.
        hidden_size: the features of the state h.
        num_layers: the number of layers, each of which reads the outputs of the one below.
        bias: whether the layer has biases.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features). The state keeps its shape.
        dropout: the share of the outputs that is dropped between two layers, in training.
        bidirectional: whether each layer also reads from the end, which doubles its outputs.
        dtype: the parameters' type of float. None is float32.

    Returns:
        `outputs, state`: the top layer's h at every step, and the last state of each layer and
        direction.
    """

    _folded = True
    _gates: ClassVar[int] = 1
    _state_names: ClassVar[tuple[str, ...]] = ("h",)

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.input_size = positive("input_size", input_size)
        self.hidden_size = positive("hidden_size", hidden_size)
        self.num_layers = positive("num_layers", num_layers)
        self.bias, self.batch_first, self.bidirectional = bias, batch_first, bidirectional
        self.dropout = probability("dropout", dropout)
        if dropout and num_layers == 1:
            raise ValueError("dropout acts between stacked layers, so it needs num_layers above 1")
        rows = self._gates * hidden_size
        for layer in range(num_layers):
            inputs = hidden_size * len(self._directions()) if layer else input_size
            shapes = {"weight_ih": [rows, inputs], "weight_hh": [rows, hidden_size]}
            if bias:
                shapes |= {"bias_ih": [rows], "bias_hh": [rows]}
            for direction in self._directions():
                for kind, shape in shapes.items():
                    name = f"{kind}_l{layer}{direction}"
                    setattr(self, name, self._new_parameter(name, shape, dtype))
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Draw new initial values.

        Returns:
            `outputs, state`: the top layer's h at every step, and the last state of each layer and
            direction.
        """
        draw_parameters(self, self.hidden_size)

    def flatten_parameters(self) -> None:
        """Do nothing. PyTorch's programs call it to lay the weights out for cuDNN.

        Returns:
            `outputs, state`: the top layer's h at every step, and the last state of each layer and
            direction.
        """

    def _directions(self) -> tuple[str, ...]:
        return ("", "_reverse") if self.bidirectional else ("",)

    def _parameters_of(self, layer: int, direction: str) -> Weights:
        """The two weights and the two biases, which are None if there are none."""
        end = f"_l{layer}{direction}"
        w_ih, w_hh = getattr(self, f"weight_ih{end}"), getattr(self, f"weight_hh{end}")
        return (
            w_ih,
            w_hh,
            getattr(self, f"bias_ih{end}", None),
            getattr(self, f"bias_hh{end}", None),
        )

    def _unroll(
        self,
        x: Tensor,
        state: State,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None,
        b_hh: Tensor | None,
    ) -> Iterator[State]:
        """The state after each step of `x`, which has the shape (steps, batch, features)."""
        raise NotImplementedError

    def _run(
        self, x: Tensor, state: State, order: int, parameters: Weights
    ) -> tuple[Tensor, State]:
        """Each step's h, in reverse if `order` is -1, and the last state."""
        states = list(self._unroll(x, state, *parameters))
        return stack([h for h, *_ in states[::order]]), states[-1]

    def forward(
        self, input: ArrayLike | PackedSequence, hx: ArrayLike | State | None = None
    ) -> tuple[Tensor | PackedSequence, Tensor | State]:
        """The outputs at all steps and the last state, from the first state `hx` or zeros."""
        if isinstance(input, PackedSequence):
            return self._on_packed(input, hx)
        x = cast_like(input, self._parameters_of(0, "")[0])
        batched = x.ndim == 3
        swapped = batched and self.batch_first
        if x.ndim not in (2, 3) or x.shape[-1] != self.input_size or not x.shape[swapped]:
            axes = "batch, steps" if self.batch_first else "steps, batch"
            raise shape_error(self._name(), f"({axes}, {self.input_size})", x)
        if swapped:
            x = x.swapaxes(0, 1)
        starts = self._starts(hx, x.shape[1:-1], x)
        x = x.reshape(len(x), x.shape[1] if batched else 1, self.input_size)
        (x,), last = self._through([x], starts)
        if not batched:
            x, last = x[:, 0], [part[:, 0] for part in last]
        return x.swapaxes(0, 1) if swapped else x, last[0] if len(last) == 1 else tuple(last)

    def _on_packed(
        self, packed: PackedSequence, hx: ArrayLike | State | None
    ) -> tuple[PackedSequence, Tensor | State]:
        x, sizes = (
            cast_like(packed.data, self._parameters_of(0, "")[0]),
            packed.batch_sizes.tolist(),
        )
        if x.shape[1:] != (self.input_size,):
            raise shape_error(self._name(), f"(packed steps, {self.input_size})", x)
        starts = self._starts(hx, (sizes[0],), x)
        if packed.sorted_indices is not None:
            starts = [tuple(part[packed.sorted_indices] for part in state) for state in starts]
        blocks, row = [], 0
        for batch, steps in Counter(sizes).items():
            blocks.append(x[row : row + steps * batch].reshape(steps, batch, self.input_size))
            row += steps * batch
        blocks, last = self._through(blocks, starts)
        if packed.unsorted_indices is not None:
            last = [part[:, packed.unsorted_indices] for part in last]
        x = concatenate([block.reshape(-1, block.shape[-1]) for block in blocks])
        return packed._replace(data=x), last[0] if len(last) == 1 else tuple(last)

    def _through(
        self, blocks: list[Tensor], starts: list[State]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The top layer's outputs, and the last states of all layers and directions.

        The input comes in blocks of shape (steps, batch, features), one after the other in time.
        A new block starts, with a smaller batch, wherever some sequences have ended.
        """
        ends: list[State] = []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                blocks = [F.dropout(x, self.dropout, self.training) for x in blocks]
            outputs = []
            for direction in self._directions():
                output, end = self._along(blocks, starts[len(ends)], layer, direction)
                outputs.append(output)
                ends.append(end)
            both = zip(*outputs, strict=True)
            blocks = [concatenate(pair, -1) for pair in both] if self.bidirectional else outputs[0]
        return blocks, [stack(part) for part in zip(*ends, strict=True)]

    def _along(
        self, blocks: list[Tensor], state: State, layer: int, reverse: str
    ) -> tuple[list[Tensor], State]:
        """One layer's outputs in one direction, and its last state."""
        outputs, order = [], -1 if reverse else 1
        for x in blocks[::order]:
            n = x.shape[1]
            all_run = n == len(state[0])
            running = state if all_run else tuple(part[:n] for part in state)
            parameters = self._parameters_of(layer, reverse)
            output, last = self._run(x[::-1] if reverse else x, running, order, parameters)
            outputs.append(output)
            pairs = zip(last, state, strict=True)
            state = tuple(new if all_run else concatenate([new, old[n:]]) for new, old in pairs)
        return outputs[::order], state

    def _starts(self, hx: Any, batch: tuple[int, ...], x: Tensor) -> list[State]:
        """The initial state of each layer and direction, with a batch axis."""
        cells, names = self.num_layers * len(self._directions()), self._state_names
        matrix = (*(batch or (1,)), self.hidden_size)
        if hx is None:
            return [(extend.constant(np.zeros(matrix, x.dtype)),) * len(names)] * cells
        if len(names) > 1 and not (isinstance(hx, tuple | list) and len(hx) == len(names)):
            raise TypeError(f"{self._name()} takes its initial state as a pair (h, c)")
        parts = [cast_like(part, x) for part in (hx if len(names) > 1 else [hx])]
        for name, part in zip(names, parts, strict=True):
            if part.shape != (expected := (cells, *batch, self.hidden_size)):
                raise ValueError(
                    f"{self._name()} expects an initial {name} of shape {expected}, with a row "
                    f"for each layer and direction, but got {part.shape}"
                )
        return [tuple(part[i].reshape(matrix) for part in parts) for i in range(cells)]

    def _name(self) -> str:
        return f"{type(self).__name__}({self.input_size}, {self.hidden_size})"

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        usual = {
            "num_layers": 1,
            "nonlinearity": "tanh",
            "bias": True,
            "batch_first": False,
            "dropout": 0.0,
            "bidirectional": False,
        }
        changed = [f"{k}={v!r}" for k, v in vars(self).items() if k in usual and v != usual[k]]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


def check_nonlinearity(nonlinearity: str) -> str:
    """The name of a plain recurrent cell's activation, checked."""
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")
    return nonlinearity


def _joined(b_ih: Tensor | None, b_hh: Tensor | None) -> Tensor | None:
    return None if b_ih is None or b_hh is None else b_ih + b_hh


# The input's share of every gate is computed for all steps in one product, before the loop.


class RNN(_Recurrent):
    """The plain recurrent layer: h ← tanh(W x + U h + b) at each step of a sequence.

    The input has the shape (steps, batch, input_size), or with `batch_first` its first two axes
    swapped. `layer(x)` or `layer(x, h)` returns the top layer's h at every step, and the last h
    of each layer and direction. A `PackedSequence` gives a packed output, and each sequence's own
    last h.

    Args:
        input_size: the features of each step of the input.
        hidden_size: the features of the state h.
        num_layers: the number of layers, each of which reads the outputs of the one below.
        nonlinearity: "tanh" or "relu".
        bias: whether the layer has biases.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features). The state keeps its shape.
        dropout: the share of the outputs that is dropped between two layers, in training.
        bidirectional: whether each layer also reads from the end, which doubles its outputs.
        dtype: the parameters' type of float. None is float32.

    >>> import numpy as np
    >>> outputs, last = RNN(3, 8, batch_first=True)(np.zeros((5, 20, 3)))
    >>> outputs.shape, last.shape
    ((5, 20, 8), (1, 5, 8))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.nonlinearity = check_nonlinearity(nonlinearity)
        layout = bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, num_layers, *layout, device=device, dtype=dtype)

    def _unroll(
        self,
        x: Tensor,
        state: State,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None,
        b_hh: Tensor | None,
    ) -> Iterator[State]:
        (h,) = state
        activation = tanh if self.nonlinearity == "tanh" else relu
        for from_x in F.linear(x, w_ih, _joined(b_ih, b_hh)):
            h = activation(linear(h, w_hh, from_x))
            yield (h,)


class GRU(_Recurrent):
    """A gated recurrent unit, called like `RNN`. With a reset gate r and an update gate z:

    n = tanh(W x + b + r · (U h + c)),  h ← (1 - z) · n + z · h

    Args:
        input_size: the features of each step of the input.
        hidden_size: the features of the state h.
        num_layers: the number of layers, each of which reads the outputs of the one below.
        bias: whether the layer has biases.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features). The state keeps its shape.
        dropout: the share of the outputs that is dropped between two layers, in training.
        bidirectional: whether each layer also reads from the end, which doubles its outputs.
        dtype: the parameters' type of float. None is float32.

    >>> import numpy as np
    >>> outputs, h = GRU(3, 8, batch_first=True)(np.zeros((5, 20, 3)))
    >>> outputs.shape, h.shape
    ((5, 20, 8), (1, 5, 8))
    """

    _gates = 3

    def _run(
        self, x: Tensor, state: State, order: int, parameters: Weights
    ) -> tuple[Tensor, State]:
        (h,), (w_ih, w_hh, b_ih, b_hh) = state, parameters
        is_large = len(x) >= 8 and len(x) * h.size >= 2048
        if not is_large or isinstance(extend.peek(h), Tensor):  # `compile` fuses them by itself
            return super()._run(x, state, order, parameters)
        b_hh = extend.constant(np.zeros(len(w_hh), w_hh.dtype)) if b_hh is None else b_hh
        states = _gru_steps(F.linear(x, w_ih, b_ih), h, w_hh, b_hh)
        return states if order == 1 else states[::-1], (states[-1],)

    def _unroll(
        self,
        x: Tensor,
        state: State,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None,
        b_hh: Tensor | None,
    ) -> Iterator[State]:
        (h,) = state
        if b_ih is None or b_hh is None:
            b_ih = b_hh = extend.constant(np.zeros(len(w_hh), w_hh.dtype))
        w_r, w_z, w_n = split(w_ih, 3)
        b_r, b_z, b_n = split(b_ih, 3)
        c_r, c_z, c_n = split(b_hh, 3)
        inputs = linear(x, w_r, b_r + c_r), linear(x, w_z, b_z + c_z), linear(x, w_n, b_n)
        return ((new,) for new in _gru_states(inputs, h, w_hh, c_n))


def _gru_states(inputs: Sequence[Tensor], h: Tensor, w_hh: Tensor, c_n: Tensor) -> Iterator[Tensor]:
    """The state after each step, given the input's shares of r, z and n at all steps."""
    u_r, u_z, u_n = split(w_hh, 3)
    for x_r, x_z, x_n in zip(*inputs, strict=True):
        r = linear(h, u_r, x_r).sigmoid()
        z = linear(h, u_z, x_z).sigmoid()
        h = _gru_state(r, z, x_n, linear(h, u_n, c_n), h)
        yield h


def _gru_state(r: Tensor, z: Tensor, x_n: Tensor, h_n: Tensor, h: Tensor) -> Tensor:
    n = tanh(x_n + r * h_n)
    return n + z * (h - n)


def _gru_cell(from_x: Sequence[Tensor], from_h: Sequence[Tensor], h: Tensor) -> Tensor:
    r, z = sigmoid(from_x[0] + from_h[0]), sigmoid(from_x[1] + from_h[1])
    return _gru_state(r, z, from_x[2], from_h[2], h)


@extend.recurrence("gru", _gru_cell)
def _gru_steps(x: Tensor, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    (x_r, x_z, x_n), (c_r, c_z, c_n) = split(x, 3, -1), split(bias, 3)
    return stack(list(_gru_states((x_r + c_r, x_z + c_z, x_n), h, weight, c_n)))


class LSTM(_Recurrent):
    """Long short-term memory: a recurrent layer whose state is a pair (h, c).

    `layer(x)` or `layer(x, (h, c))` returns the top layer's h at every step, and the last state.
    With gates i, f, o for input, forgetting and output, and a candidate g:

    c ← f · c + i · g,  h ← o · tanh(c)

    Args:
        input_size: the features of each step of the input.
        hidden_size: the features of the state h.
        num_layers: the number of layers, each of which reads the outputs of the one below.
        bias: whether the layer has biases.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features). The state keeps its shape.
        dropout: the share of the outputs that is dropped between two layers, in training.
        bidirectional: whether each layer also reads from the end, which doubles its outputs.
        dtype: the parameters' type of float. None is float32.

    >>> import numpy as np
    >>> outputs, (h, c) = LSTM(3, 8, batch_first=True)(np.zeros((5, 20, 3)))
    >>> outputs.shape, h.shape
    ((5, 20, 8), (1, 5, 8))
    """

    _gates = 4
    _state_names = ("h", "c")

    def _unroll(
        self,
        x: Tensor,
        state: State,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None,
        b_hh: Tensor | None,
    ) -> Iterator[State]:
        h, c = state
        for from_x in F.linear(x, w_ih, _joined(b_ih, b_hh)):
            i, f, g, o = split(linear(h, w_hh, from_x), 4, axis=1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
            yield h, c

"""The autoencoder: a network that learns to rebuild its input from a narrow code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd import Tensor, extend, no_grad, rand, randn
from nn import functional as F
from nn.functional.common import floats, probability
from nn.layers import MLP
from nn.layers.activations import Activation
from nn.module import Module
from nn.training import History, fit
from nn.training.loop import mode
from nn.training.objective import Loss

__all__ = ["Autoencoder"]


class Autoencoder(Module):
    """A network that squeezes its input into a short code, and rebuilds it: decoder(encoder(x)).

    With `noise` or `masking` it is a denoising one, whose input is corrupted in training.

    Args:
        encoder: the sizes that lead from the input to the code, which has no activation; or a
            module.
        decoder: a module, if the encoder is one. With sizes, it mirrors the encoder.
        activation: with sizes, what follows each hidden layer: a name, a module or a function. None
            is "relu".
        output_activation: with sizes, what follows the last layer, such as "sigmoid" for pixels.
        noise: the standard deviation of the noise that is added to the input in training.
        masking: the share of the input's entries that are set to 0 in training.
        dtype: the parameters' type of float. None is float32.

    >>> import autograd
    >>> _ = autograd.seed(0)
    >>> t = np.linspace(-1, 1, 64)
    >>> X = np.column_stack([t, 2 * t, -t])
    >>> model = Autoencoder([3, 1])
    >>> history = model.fit(X, epochs=800)
    >>> model.encode(X).shape, bool(abs(model.reconstruct(X) - X).max() < 0.1)
    ((64, 1), True)
    """

    def __init__(
        self,
        encoder: Sequence[int] | Module,
        decoder: Module | None = None,
        *,
        activation: Activation | None = None,
        output_activation: Activation | None = None,
        noise: float = 0.0,
        masking: float = 0.0,
        dtype: DTypeLike | None = None,
    ) -> None:
        if not isinstance(encoder, Module) and decoder is None:
            hidden = "relu" if activation is None else activation
            sizes, encoder = encoder, MLP(encoder, hidden, dtype=dtype)
            decoder = MLP(sizes[::-1], hidden, output_activation=output_activation, dtype=dtype)
        elif not (isinstance(encoder, Module) and isinstance(decoder, Module)):
            raise TypeError("Autoencoder takes sizes, such as [64, 32, 8], or two modules")
        elif any(x is not None for x in (activation, output_activation, dtype)):
            raise TypeError("activations and dtype go with sizes; given modules have their own")
        if not noise >= 0:
            raise ValueError(f"noise is a standard deviation, so it must be 0 or more, got {noise}")
        self.encoder, self.decoder = encoder, decoder
        self.noise, self.masking = float(noise), probability("masking", masking)

    def encode(self, x: ArrayLike) -> Tensor:
        """The code of each row.

        Args:
            x: the inputs, a row for each example.
        """
        code: Tensor = self.encoder(x)
        return code

    def decode(self, code: ArrayLike) -> Tensor:
        """The row that each code stands for.

        Args:
            code: what `encode` gave, or other points of its space.
        """
        rows: Tensor = self.decoder(code)
        return rows

    def forward(self, x: Any) -> Tensor:
        """Each row of `x`, encoded and decoded. In training it is corrupted first."""
        if self.training and self.noise:
            x = floats(x)
            dtype = np.result_type(x.dtype, np.float32)
            x = x + self.noise * randn(x.shape, dtype=dtype)
        if self.training and self.masking:
            x = extend.as_tensor(x)
            x = x * (rand(x.shape, dtype=np.float32) >= self.masking)
        return self.decode(self.encode(x))

    @no_grad()
    def reconstruct(self, X: ArrayLike) -> NDArray[np.floating]:
        """The output as an array, in eval mode, so with no noise added.

        Args:
            X: the rows to encode and decode.
        """
        with mode(self, training=False):
            return np.asarray(self(X))

    def fit(self, X: ArrayLike, *, epochs: int, loss: Loss = F.mse_loss, **options: Any) -> History:
        """Train with X as its own target. The options are those of `nn.fit`.

        Args:
            X: the rows to learn from.
            epochs: the most passes over the data.
            loss: a function or a module `(output, X)`.
            **options: further arguments of `nn.fit`, such as `batch_size`.

        Returns:
            The `History`, with the losses of each epoch.
        """
        return fit(self, X, loss=loss, epochs=epochs, **options)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        settings = {"noise": self.noise, "masking": self.masking}
        return ", ".join(f"{name}={amount}" for name, amount in settings.items() if amount)

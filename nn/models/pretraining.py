"""Training a network in stages: one layer at a time, and then with some layers frozen."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd import no_grad
from nn import functional as F
from nn.layers import Linear, Sequential
from nn.models.autoencoder import Autoencoder
from nn.module import Module
from nn.optim import Adam, Optimizer
from nn.training import History, fit
from nn.training.batches import Batches, Dataset
from nn.training.loop import mode
from nn.training.objective import Loss

__all__ = ["fine_tune", "pretrain"]


def pretrain(
    model: Sequential,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    epochs: int,
    loss: Loss | None = None,
    lr: float = 1e-3,
    optimizer: Callable[..., Optimizer] = Adam,
    noise: float = 0.0,
    masking: float = 0.0,
    **options: Any,
) -> list[History]:
    """Train the hidden layers of an MLP one by one, each on the outputs of those before it.

    Without `y`, each layer learns as the encoder of an autoencoder, which `noise` or `masking`
    makes a denoising one, and the output layer is left as it is. With `y`, each learns to lower
    `loss` under an output layer of its own; the last does so under the model's.

    A layer's outputs for all of X are held in memory. `scheduler` is the one option of `nn.fit`
    that is not taken.

    Args:
        model: the network, which is changed in place.
        X: the rows to learn from.
        y: the target of each row.
        epochs: the passes over the data in each stage, which runs `nn.fit` with a new optimiser.
        loss: a function or a module `(output, y)`.
        lr: the learning rate.
        optimizer: a class, which is called as `optimizer(parameters, lr=lr)`.
        noise: the standard deviation of the noise that is added to the input in training.
        masking: the share of the input's entries that are set to 0 in training.
        **options: further arguments of `nn.fit`, such as `batch_size`.

    Returns:
        The `History` of each stage, in a list.

    >>> import nn
    >>> X, y = nn.datasets.moons()
    >>> model = nn.MLP([2, 8, 8, 2], "tanh")
    >>> len(pretrain(model, X, epochs=2))
    2
    """
    if y is not None and (loss is None or noise or masking):
        raise TypeError("pre-training with `y` needs a `loss`, and takes no noise or masking")
    first, *blocks, output = _blocks(model)
    validation, histories = options.pop("validation", None), []
    for before, block in pairwise([first, *blocks]):
        X = _outputs(before, X)
        if isinstance(validation, tuple) or (y is not None and isinstance(validation, list)):
            inputs, *rest = validation
            validation = (
                _outputs(before, inputs) if y is None else (_outputs(before, inputs), *rest)
            )
        elif validation is not None and not np.isscalar(validation):
            validation = _outputs(before, validation)

        dense, last = block[0], block is blocks[-1]
        width, dtype = dense.out_features, dense.weight.dtype
        stage: Module
        if y is None:
            decoder = Linear(width, dense.in_features, dtype=dtype)
            stage = Autoencoder(block, decoder, noise=noise, masking=masking)
        else:
            head = output[0] if last else Linear(width, output[0].out_features, dtype=dtype)
            stage = Sequential(block, head, output[1:])
        # The stage is new, but its layers have the model's mode, which `fit` has to give back.
        stage.training = model.training
        settings = {
            "loss": loss or F.mse_loss,
            "optimizer": _new_optimizer(optimizer, stage, lr),
            **options,
        }
        histories.append(fit(stage, X, y, epochs=epochs, validation=validation, **settings))
    return histories


def fine_tune(
    model: Module,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    epochs: int,
    freeze: int | str | Module | Iterable[str | Module] = -1,
    lr: float = 1e-3,
    optimizer: Callable[..., Optimizer] = Adam,
    **options: Any,
) -> History:
    """Train with some layers held fixed, running statistics included, for this call only.

    `scheduler` is the one option of `nn.fit` that is not taken.

    Args:
        model: the network, which is changed in place.
        X: the rows to learn from.
        y: the target of each row.
        loss: a function or a module `(output, y)`.
        epochs: the most passes over the data.
        freeze: a number of layers from the input on, counting those with parameters as a slice
            does: -1 is all but the last, and 0 is none. It may also list modules, or their names.
        lr: the learning rate.
        optimizer: a class, which is called as `optimizer(parameters, lr=lr)`.
        **options: further arguments of `nn.fit`, such as `batch_size`.

    Returns:
        The `History`, with the losses of each epoch.

    >>> import nn
    >>> model = nn.MLP([2, 8, 2])
    >>> before = model[0].weight.tolist()
    >>> history = fine_tune(model, *nn.datasets.moons(), loss=nn.CrossEntropyLoss(), epochs=2)
    >>> model[0].weight.tolist() == before
    True
    """
    frozen = _chosen(model, freeze)
    tracked = {p for layer in frozen for p in layer.parameters() if p.requires_grad}
    with mode(model, training=True):
        try:
            for layer in frozen:
                layer.freeze().eval()
            made = _new_optimizer(optimizer, model, lr)
            return fit(model, X, y, loss=loss, optimizer=made, epochs=epochs, **options)
        finally:
            for p in tracked:
                p.requires_grad = True


def _new_optimizer(optimizer: Callable[..., Optimizer], model: Module, lr: float) -> Optimizer:
    if not callable(optimizer):
        raise TypeError("`optimizer` is made anew here, so pass its class, such as nn.optim.SGD")
    return optimizer(model.parameters(), lr=lr)


def _blocks(model: Sequential) -> list[Sequential]:
    """What comes before the first Linear, and then each Linear with what follows it."""
    layers = model if isinstance(model, Sequential) else ()
    starts = [i for i, layer in enumerate(layers) if isinstance(layer, Linear)]
    if len(starts) < 2:
        raise ValueError("pretrain needs an MLP or a Sequential with at least two Linear layers")
    return [model[start:end] for start, end in pairwise([0, *starts, len(model)])]


@no_grad()
def _outputs(block: Sequential, X: ArrayLike) -> ArrayLike:
    if not len(block):
        return X
    data = Dataset.of([X], None)
    with mode(block, training=False):
        batches = Batches(data, data.rows_per_chunk(), shuffle=False)
        return np.concatenate([block(*batch).numpy() for batch in batches])


def _chosen(model: Module, freeze: Any) -> list[Module]:
    """The layers that `freeze` stands for."""
    named = dict(model.named_modules())
    if isinstance(freeze, int | np.integer) and not isinstance(freeze, bool):
        layers = [m for m in named.values() if m.parameters() and not m.children()]
        if not -len(layers) <= freeze < len(layers):
            raise ValueError(f"freeze={freeze}, but the model has {len(layers)} trainable layer(s)")
        return layers[:freeze]
    if isinstance(freeze, bool):
        raise TypeError("freeze is a number of layers, or a list of modules or their names")
    chosen = []
    for layer in [freeze] if isinstance(freeze, str | Module) else freeze:
        module = named.get(layer) if isinstance(layer, str) else layer
        parts = module.parameters() if isinstance(module, Module) else None
        if parts is None or not set(parts) <= set(model.parameters()):
            raise ValueError(f"{layer!r} is not in the model, which has {list(named)[1:]}")
        assert module is not None
        chosen.append(module)
    return chosen

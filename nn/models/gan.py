"""The generative adversarial network: a generator and a discriminator that train each other."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd import Tensor, no_grad, randn, stack
from nn.functional.common import positive
from nn.layers import MLP, LeakyReLU, Linear, Sequential, Sigmoid
from nn.module import Module
from nn.optim import LBFGS, Adam, LRScheduler, Optimizer
from nn.training import History
from nn.training.batches import Dataset
from nn.training.data import training_batches, working_dtype
from nn.training.fitting import asks_to_stop, optimizer_for, step_epoch, with_schedule
from nn.training.interrupts import Interrupts
from nn.training.loop import Auto, Loop, mode, require_count, training
from nn.training.steps import eager_or_compiled
from nn.training.watch import DivergenceWatch

__all__ = ["GAN"]

LOSSES = ("discriminator_loss", "generator_loss")


class GAN(Module):
    """A generator that turns noise into rows, and a discriminator that tells them from real ones.

    The discriminator has no final sigmoid. Real use takes hundreds of epochs. If the samples cover
    the modes of the data unevenly, let the rate fall with a `scheduler`.

    Args:
        generator: a module, or the sizes of an MLP.
        discriminator: a module or sizes, with one raw score a row, high for real. None mirrors the
            generator's sizes.
        latent_dim: the length or the shape of one row of noise. It may be left out if the generator
            starts with a Linear.

    >>> import autograd
    >>> gan = GAN([4, 16, 2])
    >>> history = gan.fit(autograd.randn(256, 2), epochs=2)
    >>> gan.sample(5).shape, list(history)
    ((5, 2), ['discriminator_loss', 'generator_loss'])
    """

    def __init__(
        self,
        generator: Module | Sequence[int],
        discriminator: Module | Sequence[int] | None = None,
        latent_dim: int | Sequence[int] | None = None,
    ) -> None:
        self.generator = _network(generator)
        if discriminator is None:
            if not isinstance(self.generator, MLP):
                raise TypeError("a generator that is not an MLP needs a discriminator to be given")
            discriminator = [*self.generator.sizes[:0:-1], 1]
        self.discriminator = _network(discriminator, working_dtype(self.generator))
        if isinstance(_end(self.discriminator, -1), Sigmoid):
            raise ValueError("the discriminator must give raw scores: leave out its last Sigmoid")
        if latent_dim is None:
            if not isinstance(first := _end(self.generator, 0), Linear):
                raise TypeError("give latent_dim, the length or the shape of one row of noise")
            latent_dim = first.in_features
        self.latent_shape = tuple(positive("latent_dim", n) for n in np.ravel(latent_dim))

    def forward(self, z: ArrayLike) -> Tensor:
        """The generator's row for each row of the noise `z`."""
        rows: Tensor = self.generator(z)
        return rows

    def _noise(self, n: int) -> Tensor:
        return randn(n, *self.latent_shape, dtype=working_dtype(self.generator) or np.float32)

    @no_grad()
    def sample(self, n: int = 1) -> NDArray[np.floating]:
        """`n` new rows, as an array."""
        require_count("n", n)
        with mode(self, training=False):
            return np.asarray(self(self._noise(n)))

    def _scores(self, x: Tensor) -> Tensor:
        scores: Tensor = self.discriminator(x)
        if scores.size != len(x):
            raise ValueError(
                f"the discriminator must give one score a row, but for {len(x)} rows it gave "
                f"shape {scores.shape}"
            )
        return scores

    def _fakes(self, real: Tensor) -> Tensor:
        fake: Tensor = self.generator(self._noise(len(real)))
        if fake.shape != real.shape:
            raise ValueError(
                f"the generator makes rows of shape {fake.shape[1:]}, "
                f"but those of X have shape {real.shape[1:]}"
            )
        return fake

    def _step(self, optimizer: Optimizer, real: Tensor) -> Tensor:
        """Train each network once. With D = σ(score), −log D is softplus(−score)."""
        fake = self._fakes(real)

        # The discriminator lowers −log D(real) − log(1 − D(fake)).
        self.zero_grad()
        row_losses = (-self._scores(real)).softplus() + self._scores(fake.detach()).softplus()
        discriminator_loss = row_losses.mean()
        discriminator_loss.backward(retain_graph=False)
        optimizer.step()

        # The generator lowers −log D(fake), which, unlike log(1 − D), has a slope when it loses.
        generator_loss = (-self._scores(fake)).softplus().mean()
        generator_loss.backward(retain_graph=False)
        self.discriminator.zero_grad()  # an optimiser passes over parameters with no gradient
        optimizer.step()
        return stack([discriminator_loss.detach(), generator_loss.detach()])

    def fit(
        self,
        X: ArrayLike,
        *,
        epochs: int,
        batch_size: int | None = 128,
        optimizer: Optimizer | None = None,
        scheduler: LRScheduler | None = None,
        callback: Callable[[History], object] | None = None,
        progress: Auto = "auto",
        compile: Auto = "auto",
    ) -> History:
        """Train the two networks in turn on each batch. Ctrl-C acts as in `nn.fit`.

        Args:
            X: the real rows.
            epochs: the most passes over the data.
            batch_size: the real rows in each step.
            optimizer: one for both networks; for a different rate in each, give it two parameter
                groups. None is Adam with lr=1e-3 and betas=(0.5, 0.999).
            scheduler: a schedule of the optimiser's rate, as in `nn.fit`.
            callback: called with the history after each epoch; a result of True stops the run.
            progress: show a bar: True, False, or "auto" once the run has taken two seconds.
            compile: compile the step: True, False, or "auto" when the work pays for it and all the
                code is this library's own.

        Returns:
            The `History`, with the losses of each epoch.
        """
        require_count("epochs", epochs, least=0)
        if optimizer is None and scheduler is None:
            optimizer = Adam(self.parameters(), betas=(0.5, 0.999))
        chosen = optimizer_for(self, optimizer, scheduler)
        held = set(chosen._parameters())
        if isinstance(chosen, LBFGS) or any(
            held.isdisjoint(m.parameters()) for m in self.children()
        ):
            raise ValueError("a GAN needs one first-order optimiser for all of gan.parameters()")
        if scheduler is not None and scheduler.needs_metric:
            raise ValueError(
                f"{type(scheduler).__name__} waits for a loss to fall, and a GAN's are not meant to"
            )
        history = History()
        with Interrupts(history) as interrupts:
            data = Dataset.of([X], working_dtype(self))
            batches = training_batches(self, data, batch_size, shuffle=True)
            step_for = eager_or_compiled(
                lambda real: self._step(chosen, real),
                compile,
                model=self,
                parts=[chosen],
                forward=lambda real: self._scores(self._fakes(real)) + self._scores(real),
                batches=batches,
                epochs=epochs,
                open_ended=callback is not None,
            )
            loop = Loop(
                step_for,
                batches,
                epochs,
                interrupts,
                losses=LOSSES,
                after_step=with_schedule(scheduler, None),
                progress=progress,
            )
            watch = DivergenceWatch(self, chosen, scheduler, data=batches)
            with loop, training(self, self.parameters()), watch.over(history):
                for epoch in loop:
                    losses, _ = loop.train_epoch()
                    watch.require_finite(epoch + 1, losses)
                    history._add(dict(zip(LOSSES, losses, strict=True)))
                    step_epoch(scheduler, losses.sum())
                    if asks_to_stop(callback, history, self):
                        history.stopped = "callback"
        return history


def _network(given: Module | Sequence[int], dtype: DTypeLike | None = None) -> Module:
    return given if isinstance(given, Module) else MLP(given, LeakyReLU(0.2), dtype=dtype)


def _end(module: object, position: int) -> object:
    """The first or the last layer of nested Sequentials."""
    while isinstance(module, Sequential) and len(module):
        module = module[position]
    return module

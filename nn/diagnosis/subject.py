"""A copy of the user's model, loss and optimiser, and the passes that are run on it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd import Tensor, no_grad
from autograd.extend import constant, in_class_of, observing, private_generator, trees, user_line
from nn.diagnosis.trace import Array, Trace, Tracer
from nn.module import Module
from nn.optim import Adam, Optimizer
from nn.training.batches import Dataset, text_classes
from nn.training.fitting import refuse_pytorchs
from nn.training.loop import training
from nn.training.objective import Objective


class Subject:
    """The copy, for this library's modules. PyTorch's have a subclass, so their types are `Any`.

    Attributes:
        originals: the user's own parameters, which a function's closure may still refer to.
    """

    tensor_type: Any = Tensor
    optimizer_type: Any = Optimizer
    default_optimizer: Any = Adam
    losses_broadcast = False  # whether mse_loss makes (n, n) of shapes (n, 1) and (n,)

    def __init__(self, model: Any, loss: Any, optimizer: Any) -> None:
        if isinstance(loss, type) or not callable(loss):
            raise TypeError(f"loss must be a function or a module (output, y), got {loss!r}")
        if not (optimizer is None or isinstance(optimizer, self.optimizer_type)):
            raise TypeError(
                f"optimizer must be an optimiser of the model's own library, got {optimizer!r:.60}"
            )
        self.original, self.originals = model, list(model.parameters())
        self.model: Any = model
        self.optimizer: Any = optimizer
        self.model, self.optimizer = self.copies()
        self.loss = copy.deepcopy(loss) if hasattr(loss, "parameters") else loss
        self.returns_one_tensor, self.y_is_tensor = True, False
        self.line = user_line()  # where `diagnose` was called
        if not self.model.training:  # one that trains already may hold a part in eval mode
            self.model.train()

    def copies(self) -> tuple[Any, Any]:
        """A copy of the model, and one of the optimiser that holds the copy's parameters."""
        # Only leaves can be copied, and a module may have kept a result of its last call.
        kept = trees.leaves([list(vars(module).values()) for module in self.model.modules()])
        memo = {id(x): x.detach() for x in kept if self.is_tensor(x) and not self.is_leaf(x)}
        try:
            return copy.deepcopy((self.model, self.optimizer), memo)
        except TypeError as error:
            raise TypeError(f"diagnose works on a copy, but copying failed: {error}") from error

    def is_tensor(self, x: object) -> bool:
        """Whether `x` is a tensor of the model's library."""
        return isinstance(x, self.tensor_type)

    def is_leaf(self, x: Any) -> bool:
        """Whether no op made the tensor."""
        return x.op is None

    def array(self, x: Any) -> Array:
        """A copy of a tensor's entries."""
        return np.array(x.detach().numpy())

    def tensor(self, data: Array) -> Any:
        """A new tensor, of the class that the model is written for."""
        like = next(iter(self.model.parameters()), None)
        return constant(data.copy()) if like is None else in_class_of(like, constant(data.copy()))

    def dataset(self, X: object, y: object) -> Dataset:
        """The rows, as `fit` would read them."""
        refuse_pytorchs(loss=self.loss)
        self.y_is_tensor = isinstance(y, Tensor)
        dtypes = {p.dtype for p in self.model.parameters()}
        classes = None if y is None else text_classes(y)
        dtype = dtypes.pop() if len(dtypes) == 1 else None
        return Dataset.of((X,) if y is None else (X, y), dtype, classes)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """A block after which the generator, and all that a closure can reach, are as before."""
        buffers = [(x, self.array(x)) for x in Module.buffers(self.original)]
        try:
            with training(self.original, self.originals), self.seeded():
                yield
        finally:
            for buffer, before in buffers:
                if not np.array_equal(self.array(buffer), before, equal_nan=True):
                    buffer.data = before

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """A block that draws the same random numbers each time."""
        with private_generator(0):
            yield

    def first_tensor(self, output: object) -> Any:
        """The model's output, or the first tensor in it."""
        self.returns_one_tensor &= self.is_tensor(output)
        for x in trees.leaves(output):
            if self.is_tensor(x):
                return x
        raise TypeError(f"the model must return a tensor, not a {type(output).__name__}")

    def loss_of(self, output: object, y: Array) -> Any:
        """The loss, as one number."""
        # The losses of `glassgrad.torch` broadcast a target only if it is one of its tensors.
        target = self.tensor(y) if self.y_is_tensor else constant(y)
        return Objective(self.model, self.loss).of_output(output, target)

    def predict(self, X: Array) -> Array:
        """The model's output, with no graph."""
        with self.seeded(), no_grad():
            return self.array(self.first_tensor(self.model(self.tensor(X))))

    def trace(self, X: Array, y: Array | None) -> Trace:
        """One pass, call by call. With `y`, it goes on to the loss and back."""
        tracer, x = Tracer(), self.tensor(X)
        x.label = "X"
        with self.seeded(), observing(tracer):
            tracer.call_of(x)
            result = self.model(x)
            output = tracer.call_of(self.first_tensor(result))
            loss = output if y is None else tracer.call_of(self.loss_of(result, y))
            tracer.is_recording = False
            if y is not None and loss.tracked:
                self.model.zero_grad()
                loss.node.backward(retain_graph=True)  # for the explorer
        return Trace(tracer.calls, output, loss)

"""The rows that a learner trains on, once they have been checked."""

from dataclasses import dataclass

import numpy as np

from nn.estimators.inputs import Array, Rows


@dataclass(frozen=True)
class Examples:
    """The inputs; the class indices, the 0 or 1 of each label, or the targets; and the weights."""

    X: Rows
    y: Array
    sample_weight: Array
    weights: Array  # with those of the classes
    origin: Array | None = None  # where these rows were in the user's X, if some were left out

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Array) -> "Examples":
        weights = self.sample_weight[rows], self.weights[rows]
        return Examples(self.X[rows], self.y[rows], *weights, self.row_numbers()[rows])

    def row_numbers(self) -> Array:
        """Where each row was in the user's X."""
        return np.arange(len(self)) if self.origin is None else self.origin

    def uneven_weights(self) -> Array | None:
        """The weights of the rows, or None if a plain mean does as well."""
        return None if (self.weights == self.weights[0]).all() else self.weights

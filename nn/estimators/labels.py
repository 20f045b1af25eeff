"""What a classifier's y holds, as a summary that can be taken on parts of the rows and added."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from nn.estimators import inputs
from nn.estimators.inputs import Array


@dataclass(frozen=True)
class Labels:
    """A y with one label for each row, or with a column of 0 and 1 for each label.

    Attributes:
        shape: that of y, with a single column counted as none.
        classes: the distinct labels in sorted order, or the numbers of the columns.
        counts: the rows of each label, if they are text.
        is_one_hot: whether y has columns, and exactly one 1 in each row.
    """

    shape: tuple[int, ...]
    classes: Array
    counts: Counter[str] = field(default_factory=Counter)
    is_one_hot: bool = False

    @classmethod
    def of(cls, y: object, rows: int, *, may_have_columns: bool = False) -> Self:
        if may_have_columns and (count := inputs.label_count(y, rows)):
            is_one_hot = bool((inputs.indicators(y, rows, count).sum(1) == 1).all())
            return cls((rows, count), np.arange(count), is_one_hot=is_one_hot)
        labels = inputs.labels(y, rows)
        if not (rows and isinstance(labels[0], str)):
            return cls((rows,), np.unique(labels))
        counts = Counter(labels.tolist())  # hashing text is far faster than sorting it
        return cls((rows,), np.array(sorted(counts), labels.dtype), counts)

    @property
    def has_columns(self) -> bool:
        return len(self.shape) == 2

    def __add__(self, other: Self) -> Self:
        # As objects, text and numbers stay what they are, so that a mixture is refused.
        dtype = object if bool(self.counts) != bool(other.counts) else None
        both = np.concatenate([self.classes, other.classes], dtype=dtype)
        return type(self)(
            (self.shape[0] + other.shape[0], *self.shape[1:]),
            np.unique(inputs.labels(both, len(both))),
            self.counts + other.counts,
            self.is_one_hot and other.is_one_hot,
        )

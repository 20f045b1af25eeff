"""The random generators that a DataLoader's samplers and data set hold, and their states."""

from __future__ import annotations

import random
from typing import Any, TypeAlias

import numpy as np

RandomSource: TypeAlias = "np.random.Generator | np.random.RandomState | random.Random"

# The attributes under which loaders, samplers and data sets hold one another.
_PARTS = ("sampler", "batch_sampler", "dataset", "transform", "collate_fn")


def find(holder: object, prefix: str = "") -> dict[str, RandomSource]:
    """The random generators among the attributes of a loader and of its parts, by their paths."""
    found: dict[str, RandomSource] = {}
    for name, value in getattr(holder, "__dict__", {}).items():
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            found[prefix + name] = value
        elif name == "datasets" and isinstance(value, list):
            for i, part in enumerate(value):
                found |= find(part, f"{prefix}{name}.{i}.")
        elif name in _PARTS or "stream" in getattr(value, "__dict__", ()):  # a torch.Generator
            found |= find(value, f"{prefix}{name}.")
    return found


def get_state(source: RandomSource) -> Any:
    if isinstance(source, np.random.Generator):
        return source.bit_generator.state
    return source.getstate() if isinstance(source, random.Random) else source.get_state(False)


def set_state(source: RandomSource, state: Any) -> None:
    if isinstance(source, np.random.Generator):
        source.bit_generator.state = state
    elif isinstance(source, random.Random):
        source.setstate(state)
    else:
        source.set_state(state)

"""Nested lists, tuples and dicts, with numbers, arrays or nodes as their leaves."""

from collections.abc import Iterable, Iterator
from typing import Any


def leaves(tree: Any) -> list[Any]:
    """The leaves of a tree, in order. `None` is a tree without any."""
    if isinstance(tree, dict | list | tuple):
        branches = tree.values() if isinstance(tree, dict) else tree
        return [leaf for branch in branches for leaf in leaves(branch)]
    return [] if tree is None else [tree]


def rebuilt(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """A tree like `tree`, with other leaves."""
    return _rebuilt(tree, iter(new_leaves))


def _rebuilt(tree: Any, rest: Iterator[Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _rebuilt(branch, rest) for key, branch in tree.items()}
    if isinstance(tree, list | tuple):
        return getattr(tree, "_make", type(tree))([_rebuilt(branch, rest) for branch in tree])
    return None if tree is None else next(rest)


def matching_leaves(tree: Any, other: Any, what: str) -> list[Any]:
    """For each leaf of `tree`, what `other` has in the same place. Dicts are matched by key."""
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise ValueError(f"the {what} must be a dict with the keys {list(tree)}")
        pairs = [(tree[key], other[key]) for key in tree]
    elif isinstance(tree, list | tuple):
        if isinstance(other, dict) or not hasattr(other, "__len__") or len(other) != len(tree):
            raise ValueError(f"the {what} must be a sequence of length {len(tree)}")
        pairs = list(zip(tree, other, strict=True))
    else:
        return [] if tree is None else [other]
    return [leaf for mine, theirs in pairs for leaf in matching_leaves(mine, theirs, what)]

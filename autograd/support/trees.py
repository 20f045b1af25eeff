"""Nested lists, tuples and dicts, with numbers, arrays or nodes as their leaves."""

from collections.abc import Callable, Iterable
from typing import Any


def is_container(x: Any) -> bool:
    """Whether `x` has branches."""
    return isinstance(x, dict | list | tuple)


def branches(container: Any) -> Iterable[tuple[Any, Any]]:
    """The key or the position of each branch, with the branch."""
    return container.items() if isinstance(container, dict) else enumerate(container)


def remade(container: Any, each: Callable[[Any, Any], Any]) -> Any:
    """A container of the same kind, with `each(key, branch)` in place of each branch."""
    if isinstance(container, dict):
        return {key: each(key, branch) for key, branch in container.items()}
    make = getattr(container, "_make", type(container))
    return make([each(i, branch) for i, branch in enumerate(container)])


def leaves(tree: Any) -> list[Any]:
    """The leaves of a tree, in order. `None` is a tree without any."""
    if is_container(tree):
        return [leaf for _, branch in branches(tree) for leaf in leaves(branch)]
    return [] if tree is None else [tree]


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """A tree like `tree`, with `function(leaf)` in place of each leaf."""
    if is_container(tree):
        return remade(tree, lambda key, branch: mapped(function, branch))
    return None if tree is None else function(tree)


def rebuilt(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """A tree like `tree`, with other leaves."""
    rest = iter(new_leaves)
    return mapped(lambda leaf: next(rest), tree)


def matching_leaves(tree: Any, other: Any, what: str) -> list[Any]:
    """For each leaf of `tree`, what `other` has in the same place. Dicts are matched by key."""
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise ValueError(f"the {what} must be a dict with the keys {list(tree)}")
        pairs = [(tree[key], other[key]) for key in tree]
    elif is_container(tree):
        if isinstance(other, dict) or not hasattr(other, "__len__") or len(other) != len(tree):
            raise ValueError(f"the {what} must be a sequence of length {len(tree)}")
        pairs = list(zip(tree, other, strict=True))
    else:
        return [] if tree is None else [other]
    return [leaf for mine, theirs in pairs for leaf in matching_leaves(mine, theirs, what)]

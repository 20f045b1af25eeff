"""Nested lists, tuples and dicts, with numbers, arrays or nodes as their leaves.

With `records`, a dataclass has branches too: its fields, without those that are settings.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

_CONTAINERS = dict, list, tuple


def _is_record(x: Any) -> bool:
    return hasattr(type(x), "__dataclass_fields__")


def _is_setting(field: dataclasses.Field[Any], value: Any) -> bool:
    if field.metadata.get("static") or (field.type in (int, "int") and type(value) is int):
        return True
    return isinstance(value, str | bool) or (callable(value) and not _is_record(value))


def is_container(x: Any, records: bool = False) -> bool:
    """Whether `x` has branches."""
    return isinstance(x, _CONTAINERS) or (records and _is_record(x))


def branches(container: Any) -> Iterable[tuple[Any, Any]]:
    """The key, the position or the name of each branch, with the branch."""
    if isinstance(container, dict | list | tuple):
        return container.items() if isinstance(container, dict) else enumerate(container)
    values = [(field, getattr(container, field.name)) for field in dataclasses.fields(container)]
    return [(field.name, value) for field, value in values if not _is_setting(field, value)]


def remade(container: Any, each: Callable[[Any, Any], Any]) -> Any:
    """A container of the same kind, with `each(key, branch)` in place of each branch."""
    if isinstance(container, list | tuple):
        make = getattr(container, "_make", type(container))
        return make([each(i, branch) for i, branch in enumerate(container)])
    new = {key: each(key, branch) for key, branch in branches(container)}
    if isinstance(container, dict):
        return new
    # No __post_init__ runs, since a gradient need not pass its checks. What that would derive from
    # the fields is left out: an old value would silently carry no gradient.
    record = object.__new__(type(container))
    for name in (field.name for field in dataclasses.fields(container)):
        object.__setattr__(record, name, new.get(name, getattr(container, name)))
    return record


def leaves(tree: Any, records: bool = False) -> list[Any]:
    """The leaves of a tree, in order. `None` is a tree without any."""
    if is_container(tree, records):
        return [leaf for _, branch in branches(tree) for leaf in leaves(branch, records)]
    return [] if tree is None else [tree]


def mapped(function: Callable[[Any], Any], tree: Any, records: bool = False) -> Any:
    """A tree like `tree`, with `function(leaf)` in place of each leaf."""
    if is_container(tree, records):
        return remade(tree, lambda key, branch: mapped(function, branch, records))
    return None if tree is None else function(tree)


def rebuilt(tree: Any, new_leaves: Iterable[Any], records: bool = False) -> Any:
    """A tree like `tree`, with other leaves."""
    rest = iter(new_leaves)
    if not is_container(tree, records):
        return None if tree is None else next(rest)
    return mapped(lambda leaf: next(rest), tree, records)


def matching_branches(tree: Any, other: Any, what: str) -> list[tuple[Any, Any]]:
    """Each branch of `tree`, with what `other` has in its place. Dicts are matched by key."""
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise ValueError(f"the {what} must be a dict with the keys {list(tree)}")
        return [(tree[key], other[key]) for key in tree]
    if isinstance(tree, list | tuple):
        if isinstance(other, dict) or not hasattr(other, "__len__") or len(other) != len(tree):
            raise ValueError(f"the {what} must be a sequence of length {len(tree)}")
        return list(zip(tree, other, strict=True))
    if not _is_record(tree) or type(other) is not type(tree):
        raise ValueError(f"the {what} has a {type(other).__name__} for a {type(tree).__name__}")
    return [(branch, getattr(other, name)) for name, branch in branches(tree)]


def matching_leaves(tree: Any, other: Any, what: str, records: bool = False) -> list[Any]:
    """For each leaf of `tree`, what `other` has in the same place."""
    if not is_container(tree, records):
        return [] if tree is None else [other]
    pairs = matching_branches(tree, other, what)
    return [x for mine, theirs in pairs for x in matching_leaves(mine, theirs, what, records)]

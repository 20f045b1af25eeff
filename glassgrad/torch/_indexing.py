"""Where PyTorch reads an index differently from NumPy."""

from typing import Any

import numpy as np

from autograd.ops.operands import dtype_of, shape_of

Key = tuple[Any, ...]
_BASIC = (int, slice, type(None), type(Ellipsis))


def _is_integer(part: object) -> bool:
    is_data = isinstance(part, np.integer) or hasattr(part, "shape")
    return type(part) is int or (is_data and not shape_of(part) and dtype_of(part).kind in "iu")


def _is_array(part: object) -> bool:
    return type(part) not in _BASIC and not _is_integer(part)


def _as_numpy_part(part: Any) -> Any:
    is_old_mask = hasattr(part, "shape") and shape_of(part) and dtype_of(part) == np.uint8
    return part != 0 if is_old_mask else part


def numpy_keys(key: Any) -> tuple[Key | None, Any]:
    """Two NumPy keys that give PyTorch's result one after the other. The first may be None.

    PyTorch applies integers before index arrays. To NumPy they are index arrays too, so that in
    `t[0, :, [1, 2]]` it would move the last axis to the front.
    """
    if type(key) in _BASIC:
        return None, key
    if type(key) is list and len(key) < 32 and any(map(_makes_a_tuple, key)):
        key = tuple(key)
    if not isinstance(key, tuple):
        return None, _as_numpy_part(key)
    if not any(map(_is_array, key)):
        return None, key
    key = tuple(map(_as_numpy_part, key))
    spots = [i for i, part in enumerate(key) if _is_array(part) or _is_integer(part)]
    if spots[-1] - spots[0] < len(spots) or not any(map(_is_integer, key)):
        return None, key  # they stand together, and then the libraries agree
    first: list[Any] = []
    for part in key:
        if _is_array(part):
            first += [slice(None)] * (len(shape_of(part)) if dtype_of(part).kind == "b" else 1)
        elif part is not None:
            first.append(part if part is Ellipsis or _is_integer(part) else slice(None))
    return tuple(first), tuple(part for part in key if not _is_integer(part))


def _makes_a_tuple(part: object) -> bool:
    """Whether a short list with this in it stands for a tuple, with a part for each axis."""
    if part is None or part is Ellipsis or isinstance(part, slice | list | tuple | np.ndarray):
        return True
    return hasattr(part, "requires_grad")

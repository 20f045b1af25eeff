"""Where a tensor's data lies."""

from typing import Any


def device_of(data: Any) -> str:
    """The device of a raw array."""
    return "cpu"


def placed(data: Any, device: str) -> Any:
    """A raw array on `device`."""
    if device != "cpu":
        raise ValueError(f"the only device is 'cpu', got {device!r}")
    return data


def moved(tensor: Any, device: Any) -> Any:
    """`tensor` on `device`, or itself if it is there or `device` is None. The gradient follows."""
    placed(tensor._data, "cpu" if device is None else device)
    return tensor

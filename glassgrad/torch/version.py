"""The release of PyTorch whose behaviour this package follows."""

import re

__all__ = ["cuda", "hip"]


def _numbers(version: object) -> tuple[int, ...]:
    if isinstance(version, tuple):
        version = ".".join(map(str, version))
    numbers = re.findall(r"\d+", str(version).partition("+")[0])
    return tuple(map(int, [*numbers, 0, 0, 0][:3]))


class TorchVersion(str):
    """Text that is ordered as versions are, so that "2.13" comes after "2.2"."""

    __slots__ = ()

    def __lt__(self, other: object) -> bool:
        return _numbers(self) < _numbers(other)

    def __le__(self, other: object) -> bool:
        return _numbers(self) <= _numbers(other)

    def __gt__(self, other: object) -> bool:
        return _numbers(self) > _numbers(other)

    def __ge__(self, other: object) -> bool:
        return _numbers(self) >= _numbers(other)


__version__ = TorchVersion("2.13.0+glassgrad")
cuda = hip = None

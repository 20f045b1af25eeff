"""CUDA, as on a machine with no GPU."""

from typing import NoReturn

from glassgrad.torch._missing import lacks, refuse
from glassgrad.torch.cuda import amp as amp

__getattr__ = lacks(__name__)


def is_available() -> bool:
    """False."""
    return False


def device_count() -> int:
    """0."""
    return 0


def is_initialized() -> bool:
    """False."""
    return False


def is_bf16_supported() -> bool:
    """False."""
    return False


def manual_seed(seed: int) -> None:
    """Do nothing, since there is no such device to seed."""


def manual_seed_all(seed: int) -> None:
    """Do nothing, since there is no such device to seed."""


def empty_cache() -> None:
    """Do nothing."""


def memory_allocated(device: object = None) -> int:
    """0."""
    return 0


def max_memory_allocated(device: object = None) -> int:
    """0."""
    return 0


def memory_reserved(device: object = None) -> int:
    """0."""
    return 0


def current_device(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.current_device()", "a GPU")


def get_device_name(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.get_device_name()", "a GPU")


def get_device_properties(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.get_device_properties()", "a GPU")


def get_device_capability(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.get_device_capability()", "a GPU")


def set_device(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.set_device()", "a GPU")


def synchronize(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.synchronize()", "a GPU")


def FloatTensor(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.FloatTensor()", "a GPU")


def LongTensor(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a GPU."""
    refuse("torch.cuda.LongTensor()", "a GPU")

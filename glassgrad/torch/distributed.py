"""Training in several processes. Programs can import it and ask; no group can be started."""

from enum import Enum
from typing import NoReturn

from glassgrad.torch._missing import lacks, refuse

__getattr__ = lacks(__name__)

ReduceOp = Enum("ReduceOp", "SUM AVG PRODUCT MIN MAX")


def is_available() -> bool:
    """False."""
    return False


def is_initialized() -> bool:
    """False."""
    return False


def init_process_group(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.init_process_group()", "a process group")


def destroy_process_group(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.destroy_process_group()", "a process group")


def get_rank(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.get_rank()", "a process group")


def get_world_size(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.get_world_size()", "a process group")


def all_reduce(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.all_reduce()", "a process group")


def all_gather(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.all_gather()", "a process group")


def barrier(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.barrier()", "a process group")


def broadcast(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.distributed.broadcast()", "a process group")

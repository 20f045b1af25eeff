"""PyTorch's profiler. Programs can import it and name their blocks; nothing can be measured."""

from contextlib import AbstractContextManager, nullcontext
from enum import Enum
from typing import NoReturn

from glassgrad.torch._missing import lacks, refuse

__getattr__ = lacks(__name__)

ProfilerActivity = Enum("ProfilerActivity", "CPU CUDA")


def record_function(name: str) -> AbstractContextManager[None]:
    """A `with` block that changes nothing."""
    return nullcontext()


def profile(*arguments: object, **options: object) -> NoReturn:
    """Raise. Python's `cProfile` sees every op here."""
    refuse("torch.profiler.profile()", "PyTorch's profiler")

"""Libraries that only some functions need."""

import importlib
from functools import cache
from typing import Any


@cache
def scipy(part: str) -> Any:
    """The module `scipy.<part>`."""
    try:
        return importlib.import_module(f"scipy.{part}")
    except ModuleNotFoundError as error:
        raise ImportError(f"this function needs scipy.{part}: pip install scipy") from error

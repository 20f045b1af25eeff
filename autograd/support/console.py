"""Reports that can be printed whatever the encoding of standard output is."""

import codecs
import functools
import sys
from collections.abc import Callable
from typing import TypeVar

Report = TypeVar("Report")

_ASCII = str.maketrans(
    dict(zip("∂×·−–─′µ⟨⟩₀₁₂₃₄₅₆₇₈₉", "d**---'u<>0123456789", strict=True))
    | {"∇": "grad", "∞": "inf", "…": "...", "²": "^2", "³": "^3"}
)


def encodable(text: str, encoding: str) -> str:
    r"""`text`, with an ASCII sign or a Python escape for each character that `encoding` lacks.

    >>> print(encodable("∂y/∂θ = −2 × x₁", "ascii"))
    dy/d\u03b8 = -2 * x1
    """
    return text.encode(encoding, "glassgrad.console").decode(encoding)


def _replace(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_ASCII)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error("glassgrad.console", _replace)


def console_safe(write: Callable[[Report], str]) -> Callable[[Report], str]:
    """Decorate a report's `__repr__` or `__str__`, so that `print(report)` cannot fail to encode.

    On Windows, output to a pipe or a file is in a code page such as cp1252, which has no ∂ or −.
    """

    @functools.wraps(write)
    def written(report: Report) -> str:
        return encodable(write(report), getattr(sys.stdout, "encoding", None) or "utf-8")

    return written

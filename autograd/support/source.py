"""What the source of a running line says about a call to `__float__`.

NumPy takes a number for `array[i] = x` exactly as `float(x)` does, so only the line tells a
mistake from the user's wish.
"""

import ast
import enum
import functools
import linecache
from itertools import islice
from types import CodeType, FrameType

from autograd.support.site import package_of


class Conversion(enum.Enum):
    OPEN = "float(x), math.exp(x) or '%f' % x, whose result is plainly a number"
    ASSIGNMENT = "array[i] = x"
    HIDDEN = "inside NumPy, or in a line that cannot be read"


def conversion_in(frame: FrameType) -> Conversion:
    """Why `frame` is asking for a float."""
    if package_of(frame) == "numpy":
        return Conversion.HIDDEN
    return _conversion(frame.f_code, frame.f_code.co_filename, frame.f_lasti)


@functools.lru_cache(maxsize=256)
def _conversion(code: CodeType, file: str, step: int) -> Conversion:
    first, last, start, end = next(islice(code.co_positions(), step // 2, None))
    if first is None or last is None or start is None:
        return Conversion.HIDDEN
    lines = [line.encode() for line in linecache.getlines(file)[first - 1 : last]]
    if not lines:  # as at the prompt. There, a call of `float` still shows in the positions.
        is_call = (
            "float" in code.co_names and (first, first, start, start + 5) in code.co_positions()
        )
        return Conversion.OPEN if is_call else Conversion.HIDDEN
    lines[-1] = lines[-1][:end]
    try:
        expression = ast.parse(b"(%s)" % b"".join(lines)[start:], mode="eval").body
    except (SyntaxError, ValueError):  # a whole statement, or a file that has been edited since
        return Conversion.OPEN if b"float" in b"".join(lines) else Conversion.HIDDEN
    if isinstance(expression, ast.Subscript):
        return Conversion.ASSIGNMENT
    if isinstance(expression, ast.Call):
        words = {getattr(expression.func, "attr", None), *(k.arg for k in expression.keywords)}
        return Conversion.HIDDEN if words & {"fill", "fromiter", "initial"} else Conversion.OPEN
    return Conversion.OPEN

"""Word of where in a model something went wrong."""

from __future__ import annotations

import traceback
from typing import Any

from autograd import extend


def name_the_place(error: Exception, model: Any) -> None:
    """Add to the library's error the name, within `model`, of the module that raised it.

    Every call on the way out does this in turn, so the outermost model has the last word. The
    name goes into the message and not into a note, which older IPythons do not show.
    """
    if not hasattr(error, "_origin"):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        callers = [f for f in frames if not f.f_globals.get("__name__", "").startswith("numpy")]
        if not extend.is_library(callers[-1]):
            return
        vars(error)["_origin"] = id(model), error.args  # an id, so that the error can be pickled
    culprit, arguments = vars(error)["_origin"]
    found = [(prefix[:-1], module) for prefix, module, _ in model._walk() if id(module) == culprit]
    if not found:
        return
    (path, module), owner = found[0], type(model).__name__
    if path:
        place = f"This was in the module {path!r} ({type(module).__name__}) of {owner}."
    elif owner in str(error):
        return
    else:
        place = f"This was in {owner}.forward."
    if type(error) in (ValueError, IndexError) and [*map(type, arguments)] == [str]:
        error.args = (f"{arguments[0].rstrip()}\n{place}",)
    else:  # such as NumPy's AxisError, which makes its own message
        notes = getattr(error, "__notes__", [])
        error.__notes__ = [*(x for x in notes if not x.startswith("This was in the module")), place]

"""Adds to an error the dotted name of the module in which it was raised."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING

from autograd import extend

if TYPE_CHECKING:
    from nn.module import Module


def add_module_path(error: Exception, model: Module) -> None:
    """Add to the library's error the name, within `model`, of the module that raised it.

    Each enclosing call does this in turn and replaces the previous name, so the final one is
    relative to the outermost model. It goes into the message, since older IPythons hide notes.
    """
    if not hasattr(error, "_origin"):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        callers = [f for f in frames if not f.f_globals.get("__name__", "").startswith("numpy")]
        if not extend.is_library(callers[-1]):
            return
        # An id and not the module, so that the error can be pickled.
        vars(error)["_origin"] = id(model), error.args, [*getattr(error, "__notes__", [])]
    source, arguments, notes = vars(error)["_origin"]
    found = [(prefix[:-1], module) for prefix, module, _ in model._walk() if id(module) == source]
    if not found:
        return
    (path, module), owner = found[0], type(model).__name__
    if path:
        place = f"This was in the module {path!r} ({type(module).__name__}) of {owner}."
    elif extend.is_library(type(model)):  # a layer's own messages name it already
        return
    else:
        place = f"This was in {owner}.forward."
    if type(error) in (ValueError, IndexError) and [*map(type, arguments)] == [str]:
        error.args = (f"{arguments[0].rstrip()}\n{place}",)
    else:  # such as NumPy's AxisError, which makes its own message
        error.__notes__ = [*notes, place]

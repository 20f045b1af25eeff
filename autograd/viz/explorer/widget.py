"""The explorer in a notebook, where the kernel answers as the user clicks."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import anywidget
import traitlets

from autograd.viz.explorer.backend import Backend
from autograd.viz.explorer.page import Explorer, asset, script
from autograd.viz.graph import gc_paused

_CAPTION = "A still of the overview. Run this cell to explore the graph."


class Widget(Explorer, anywidget.AnyWidget):  # type: ignore[misc]
    """An explorer that is an anywidget. `close()` lets go of the graph."""

    _esm = script() + asset("notebook.js")
    _css = asset("explorer.css")
    _ipython_display_ = None  # ipywidgets 7 has one, which IPython would prefer to the MIME bundle
    _overview = traitlets.Dict().tag(sync=True)  # so that it opens while the kernel is busy

    def __init__(self, backend: Backend) -> None:
        anywidget.AnyWidget.__init__(self, _overview=backend.overview)
        Explorer.__init__(self, backend, _CAPTION)
        self.on_msg(Widget._reply)

    @gc_paused()
    def _reply(self, question: dict[str, Any], buffers: Any) -> None:
        try:
            self.send(question | {"records": self._backend.answer(question["key"])})
        except Exception as error:  # no cell is running, in which a traceback could show
            self.send(question | {"error": f"{type(error).__name__}: {error}"})

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> Any:
        live, metadata = anywidget.AnyWidget._repr_mimebundle_(self)
        return self._still() | live, metadata

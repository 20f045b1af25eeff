"""The explorer in a notebook, where the kernel answers as the user clicks."""

from __future__ import annotations

from collections.abc import Collection
from string import Template
from typing import Any

import anywidget
import traitlets
from IPython.display import publish_display_data

from autograd.viz.explorer.backend import Backend
from autograd.viz.explorer.page import Explorer, asset, script
from autograd.viz.graph import gc_paused
from autograd.viz.notebook import release_on_rerun

_CAPTION = "A still of the overview. Run this cell to explore the graph."


class Widget(Explorer, anywidget.AnyWidget):  # type: ignore[misc]
    """An explorer that is an anywidget. `close()` lets go of the graph."""

    _esm = script() + asset("notebook.js")
    _css = asset("explorer.css")
    _overview = traitlets.Dict().tag(sync=True)  # so that it opens while the kernel is busy

    def __init__(self, backend: Backend, inputs: bool) -> None:
        anywidget.AnyWidget.__init__(self, _overview=backend.overview)
        Explorer.__init__(self, backend, _CAPTION, inputs)
        self.on_msg(Widget._reply)
        release_on_rerun(self, is_widget=True)

    def close(self) -> None:
        """Remove the widget, and let go of the graph."""
        Explorer.close(self)
        if self.comm is not None:
            self.layout.close()  # a widget of its own, which ipywidgets would keep
        anywidget.AnyWidget.close(self)

    @gc_paused()
    def _reply(self, question: dict[str, str], buffers: object) -> None:
        try:
            self.send(question | {"records": self._backend.answer(question["key"])})
        except Exception as error:  # no cell is running, in which a traceback could show
            self.send(question | {"error": f"{type(error).__name__}: {error}"})

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> Any:
        live, metadata = anywidget.AnyWidget._repr_mimebundle_(self)
        return self._still(self._backend) | live, metadata

    def _ipython_display_(self, **options: object) -> None:
        """Show the widget with its still, and then the still again for JupyterLab.

        Other viewers fall back to the still in the widget's own output. JupyterLab does not, and
        reports a missing model after the kernel has restarted.
        """
        bundle, metadata = self._repr_mimebundle_()
        publish_display_data(bundle, metadata)
        if "text/html" in bundle:
            fallback = Template(asset("fallback.html")).substitute(still=bundle["text/html"])
            publish_display_data({"text/html": fallback})

"""What `explore` returns, and the two forms of it that need no kernel: a page and a still."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Collection
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from autograd.viz.graph import gc_paused

if TYPE_CHECKING:
    from autograd.viz.explorer.backend import Backend
    from autograd.viz.picture import PathLike

_FOLDER = Path(__file__).parent
_SCRIPTS = ("dom.js", "wrap.js", "canvas.js", "viewer.js", "details.js", "search.js", "explorer.js")
_MOST_NODES = 200_000


class Explorer:
    """What `explore` returns. It shows itself in a notebook, and `save` writes it as a page."""

    def __init__(self, backend: Backend, caption: str, inputs: bool) -> None:
        self._live_backend: Backend | None = backend
        self._caption, self._inputs = caption, inputs

    @property
    def _backend(self) -> Backend:
        if self._live_backend is None:
            raise RuntimeError(
                "this explorer has let go of its graph, since it was closed or its cell ran again"
            )
        return self._live_backend

    def close(self) -> None:
        """Let go of the graph."""
        self._live_backend = None

    def _release_graph(self) -> None:
        self.close()

    @gc_paused()
    def save(self, path: PathLike, *, inputs: bool | None = None) -> str:
        """Write a page that needs nothing but a browser to `path`, and return that.

        Args:
            path: an .html file.
            inputs: whether the page holds the entries of untracked inputs, and not only their
                shapes. None keeps what `explore` was given.
        """
        from autograd.viz.picture import write

        check_suffix(path)
        if (count := len(self._backend.graph.nodes)) > _MOST_NODES:
            raise ValueError(
                f"a page holds at most {_MOST_NODES:,} nodes, and this graph has {count:,}. Use "
                "fewer examples or steps, or explore it in a notebook, where there is no limit."
            )
        backend = self._backend.for_page(self._inputs if inputs is None else inputs)
        records = json.dumps(backend.everything(), ensure_ascii=False, separators=(",", ":"))
        page = Template(asset("page.html")).substitute(
            style=asset("explorer.css"),
            script=script(),
            still=self._still(backend)["text/html"],
            records=base64.b64encode(
                gzip.compress(records.encode(errors="replace"), 6, mtime=0)
            ).decode(),
        )
        return write(Path(path), page.encode())

    def _still(self, backend: Backend) -> dict[str, Any]:
        from autograd.viz.explorer.still import still

        return still(backend, self._caption)._repr_mimebundle_()

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> Any:
        return self._still(self._backend)

    def __repr__(self) -> str:
        return "<explorer of a graph; .save('graph.html') writes it>"


def check_suffix(path: PathLike) -> None:
    """Refuse a file name that is not a page's."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"an explorer is saved as .html, got {str(path)!r}. For a still, use draw()."
        )


def asset(name: str) -> str:
    """The text of one of the browser's files."""
    return (_FOLDER / name).read_text(encoding="utf-8")


def script() -> str:
    """The browser's program. A widget takes one module, so its files are joined."""
    return "\n".join(map(asset, _SCRIPTS))

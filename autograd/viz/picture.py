"""A Digraph that renders with whatever Graphviz there is, within a time limit."""

from __future__ import annotations

import base64
import importlib.util
import json
import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, overload

import graphviz

from autograd.support.files import write_whole
from autograd.viz import cluster_titles, neuron_order

PathLike = str | os.PathLike[str]
_IMAGES, _SOURCES = (".svg", ".png", ".pdf"), (".dot", ".gv")
_INSTALL = (
    'Nothing here can render a graph. Run `pip install "pygraphviz>=2"` (part of the `viz` '
    "extra), or install Graphviz: `apt install graphviz`, `brew install graphviz`, "
    "`winget install graphviz`."
)
_NOT_LOADED = 3  # the exit status of the child process if it cannot import pygraphviz
_CELL = 820  # pixels: the width of a notebook's output at 1,280 px
# pygraphviz ignores signals during layout, so only a process of its own can be stopped.
_CHILD = f"""
import sys
try:
    import pygraphviz
except ImportError as error:
    print(error, file=sys.stderr)
    sys.exit({_NOT_LOADED})
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(prog=sys.argv[1], format=sys.argv[2]))
"""

# Where no process can be started, as in a browser, the host sets this to a Graphviz of its own: a
# function of the DOT text, the engine and the format. No time limit applies to it.
renderer: Callable[[str, str, str], bytes] | None = None


class NoRenderer(RuntimeError):
    """Neither the `dot` program nor pygraphviz is there."""


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """What `draw` returns. It shows itself in a notebook, and `save` writes it to a file."""

    filename: PathLike
    directory: PathLike

    def __init__(self, *arguments: Any, timeout: float | None = 30.0, **options: Any) -> None:
        check_timeout(timeout)
        super().__init__(*arguments, **options)
        self.timeout = timeout

    @overload
    def pipe(
        self, format: str | None = None, *, engine: str | None = None, quiet: bool = False
    ) -> bytes: ...

    @overload
    def pipe(
        self,
        format: str | None = None,
        *,
        engine: str | None = None,
        encoding: str,
        quiet: bool = False,
    ) -> str: ...

    def pipe(
        self,
        format: str | None = None,
        *,
        engine: str | None = None,
        encoding: str | None = None,
        quiet: bool = False,
    ) -> bytes | str:
        """The rendered picture, as bytes or, with an `encoding`, as text."""
        format, source = (format or self.format).lower(), self.source
        if format == "png":
            source = source.replace("{", "{ dpi=144;", 1)  # sharp on a slide
        engine = engine or self.engine
        if engine == "dot":
            source, engine = self._adjusted(source)
        image = lay_out(source, engine, format, self.timeout, quiet)
        if format == "svg":
            fitted = b'<svg style="max-width:100%;height:auto" '
            image = image.replace(b"<svg ", fitted, 1)
            # Graphviz 2 measures the spaces between words of two styles, then lets them collapse.
            image = re.sub(rb"<text (?!xml:space)", b'<text xml:space="preserve" ', image)
        return image if encoding is None else image.decode(encoding)

    def _adjusted(self, source: str) -> tuple[str, str]:
        """The DOT text and the engine to render with, after mending what `dot` would get wrong.

        A trial layout shows whether a layer's neurons come out of order, or whether an arrow
        crosses the title of a cluster.
        """

        def trial(text: str) -> Any:
            return json.loads(lay_out(text, "dot", "json0", self.timeout), strict=False)

        if neuron_order.MARK in source:
            return neuron_order.in_order(source, trial(source)), "nop"
        return cluster_titles.clear_of_edges(source, trial), "dot"

    def save(
        self,
        filename: PathLike | None = None,
        directory: PathLike | None = None,
        *,
        skip_existing: bool = False,
    ) -> str:
        """Write SVG, PNG, PDF or DOT, by the ending of the name. Return the path written.

        Without a renderer, only DOT can be written, and the others raise a RuntimeError.
        `directory` and `skip_existing` are those of `graphviz.Digraph.save`.
        """
        if filename is not None:
            check_suffix(filename)
        if filename is None or Path(filename).suffix.lower() in _SOURCES:
            self.filename, self.directory = filename or self.filename, directory or self.directory
            if not (skip_existing and os.path.exists(self.filepath)):
                write(Path(self.filepath), self.source.encode(self.encoding))
            return str(self.filepath)
        path = Path(directory or self.directory, filename)
        return write(path, self.pipe(path.suffix[1:]))

    def render(
        self,
        filename: PathLike | None = None,
        directory: PathLike | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: PathLike | None = None,
        engine: str | None = None,
        quiet: bool = False,
        quiet_view: bool = False,
    ) -> str:
        """As `graphviz.Digraph.render`: write the source and the picture beside it."""
        if outfile is not None:
            format = format or Path(outfile).suffix[1:]
            filename = filename or Path(outfile).with_suffix(".gv")
        format = format or self.format
        source = Path(directory or self.directory, filename or self.filename)
        path = Path(directory or "", outfile) if outfile else Path(f"{source}.{format}")
        write(path, self.pipe(format, engine=engine, quiet=quiet))
        if not cleanup:
            write(source, self.source.encode())
        if view or quiet_view:
            graphviz.view(path, quiet=quiet_view)
        return str(path)

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, Any]:
        try:
            bundle: dict[str, Any] = super()._repr_mimebundle_(include, exclude)
        except NoRenderer as error:
            return {"text/plain": f"{error}\n\n{self.source}"}
        except TimeoutError as error:
            return {"text/plain": str(error)}
        if svg := bundle.get("image/svg+xml"):
            # JupyterLab clips a wide SVG output, and hides it until the notebook is trusted.
            bundle["text/html"] = image_tag(svg.encode())
        return bundle

    def __repr__(self) -> str:
        return "<picture of a graph; .save('graph.svg') writes it>"


def image_tag(svg: bytes) -> str:
    """An HTML image that shrinks to the page, or scrolls if it is too wide to be read like that."""
    address = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    points = re.search(rb'<svg [^>]*?width="([\d.]+)pt"', svg)
    legible = math.ceil(float(points[1]) * 10 / 11) if points else 0  # pixels: 11 pt become 10 px
    style = "max-width:100%;height:auto" + (f";min-width:{legible}px" if legible > _CELL else "")
    image = f'<img alt="a computation graph" style="{style}" src="{address}">'
    return (
        image if legible <= _CELL else f'<div style="overflow:auto;max-height:720px">{image}</div>'
    )


def check_timeout(timeout: float | None) -> None:
    """Refuse a time limit that no layout could keep."""
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise ValueError(f"timeout must be None or seconds above 0, got {timeout!r}")


def check_suffix(path: PathLike) -> None:
    """Refuse a file name that does not say which format is meant."""
    if Path(path).suffix.lower() not in _IMAGES + _SOURCES:
        raise ValueError(f"the path must end in {', '.join(_IMAGES + _SOURCES)}; got {str(path)!r}")


def write(path: Path, content: bytes) -> str:
    """Write a file whole or not at all, in a folder that need not exist yet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)
    return str(path)


def lay_out(
    source: str, engine: str, format: str, timeout: float | None, quiet: bool = True
) -> bytes:
    """What Graphviz makes of DOT text."""
    if renderer is not None:
        return renderer(source, engine, format)
    if program := shutil.which("dot"):
        command = [program, f"-K{engine}", f"-T{format}"]
    elif importlib.util.find_spec("pygraphviz"):
        command = [sys.executable, "-P", "-c", _CHILD, engine, format]
    else:
        raise NoRenderer(_INSTALL)
    try:
        run = subprocess.run(command, input=source.encode(), capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"Graphviz did not lay the graph out within {timeout:g} s. Fold it with depth= or a "
            "smaller max_nodes=, group its ops with `with scope(name):`, or raise timeout=."
        ) from None
    complaint = run.stderr.decode(errors="replace").strip()
    if run.returncode == _NOT_LOADED and not program:
        raise NoRenderer(
            f"pygraphviz does not load ({complaint}). On Linux it needs the glib and X11 "
            "libraries; or install Graphviz: `apt install graphviz`."
        )
    if run.returncode:
        raise RuntimeError(f"Graphviz could not render the graph: {complaint}")
    for line in [] if quiet else complaint.splitlines():
        if not line.startswith("Fontconfig warning"):  # pygraphviz's copy, on the system's files
            print(line, file=sys.stderr)
    return run.stdout

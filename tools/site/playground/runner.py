"""Run a visitor's program inside Pyodide, and send what it prints and draws to the page."""

import ast
import builtins
import contextlib
import io
import json
import linecache
import sys
import tempfile
import traceback
import types
import warnings
from base64 import b64encode
from pathlib import Path

import graphviz
import numpy as np
import tqdm

FILE = "playground.py"
LIBRARY = ("autograd", "nn", "glassgrad")
# An endless loop that prints must not bury the page, or the Stop button would not answer.
MOST_LINES, MOST_LETTERS, MOST_PICTURES = 5_000, 500_000, 50


class Stream(io.TextIOBase):
    """Stands for stdout or stderr, and hands each text to a function."""

    encoding = "utf-8"

    def __init__(self, take):
        self.take = take

    def write(self, text):
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self.take(text)
        return len(text)


class Output:
    """What one run shows. `send(kind, text)` takes it to the page."""

    def __init__(self, send):
        self.send, self.writes, self.letters, self.pictures = send, 0, 0, 0

    def text(self, text, kind="stdout"):
        if self.letters > MOST_LETTERS or self.writes > 2 * MOST_LINES:  # print() writes twice
            return
        self.send(kind, text[: MOST_LETTERS - self.letters])
        self.writes, self.letters = self.writes + 1, self.letters + len(text)
        if self.letters > MOST_LETTERS or self.writes > 2 * MOST_LINES:
            self.send("note", "The program has printed too much. The rest is not shown.")

    def display(self, *things):
        """Show each thing as a notebook would."""
        for thing in things:
            if is_picture(thing):
                self.pictures += 1
                if self.pictures <= MOST_PICTURES:
                    self.send(*rendered(thing))
                elif self.pictures == MOST_PICTURES + 1:
                    self.send("note", f"Only the first {MOST_PICTURES} pictures are shown.")
            else:
                self.text(f"{thing!r}\n")


def is_picture(thing):
    """Whether a notebook would show more than its `repr`."""
    return any(hasattr(type(thing), f"_repr_{x}_") for x in ("mimebundle", "html", "latex"))


def rendered(thing):
    """The kind of output and its text."""
    from autograd.viz.explorer.page import Explorer

    if isinstance(thing, Explorer):
        with tempfile.TemporaryDirectory() as folder:
            page = thing.save(Path(folder, "graph.html"), inputs=True)
            return "page", Path(page).read_text("utf-8")
    if isinstance(thing, graphviz.Digraph):
        return "svg", thing.pipe("svg", encoding="utf-8")
    if html := getattr(thing, "_repr_html_", lambda: None)():
        return "html", html
    return "stdout", f"{thing!r}\n"


def execute(source, output):
    """Run a program. A line that gives a picture shows it, and the last line shows its value."""
    linecache.cache[FILE] = len(source), None, source.splitlines(keepends=True), FILE
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    builtins.display = output.display
    sys.displayhook = lambda value: is_picture(value) and output.display(value)

    lines = ast.parse(source, FILE).body
    last = lines.pop() if lines and isinstance(lines[-1], ast.Expr) else None
    # The mode of Python's prompt hands the value of each expression statement to the hook.
    exec(compile(ast.Interactive(lines), FILE, "single"), vars(main))
    if last:
        sys.displayhook = lambda value: value is None or output.display(value)
        exec(compile(ast.Interactive([last]), FILE, "single"), vars(main))


def report(error):
    """An exception as the page shows it: the visitor's own lines, and the last of their numbers."""
    summary = traceback.TracebackException.from_exception(error)
    chain = [summary]
    for link in chain:  # the list grows as it is read
        link.stack[:] = [frame for frame in link.stack if frame.filename == FILE]
        chain += filter(None, [link.__cause__, link.__context__, *(link.exceptions or ())])
    line = summary.stack[-1].lineno if summary.stack else None
    if isinstance(error, SyntaxError) and error.filename == FILE:
        line = error.lineno
    if isinstance(error, ModuleNotFoundError):
        summary.__notes__ = ["The playground has glassgrad and NumPy, and can install no more."]
    return json.dumps({"line": line, "traceback": "".join(summary.format())})


def free_in_a_loop(node_class):
    """Let go of a node's inputs in a loop, and not by recursion.

    CPython bounds that recursion by the C stack, but in a browser another stack runs out first.
    Dropping a chain of 1,500 nodes would end Pyodide.
    """
    waiting, is_looping = [], False

    def free(node):
        nonlocal is_looping
        waiting.append(getattr(node, "inputs", ()))
        node.inputs = ()
        if not is_looping:
            is_looping = True
            while waiting:
                waiting.pop()
            is_looping = False

    node_class.__del__ = free


class Runner:
    """Runs one program after another, each from a fresh start.

    Args:
        send: takes the kind and the text of an output to the page.
        graphviz: viz.js, as a function of the DOT text, the engine and the format.
    """

    def __init__(self, send, graphviz):
        self.send, self.graphviz = send, graphviz
        sys.dont_write_bytecode = False  # the library is imported again for each run
        sys.stdin = io.StringIO()
        tqdm.tqdm.monitor_interval = 0  # its monitor needs a thread
        self.finders = list(sys.meta_path)

    def render(self, source, engine, format):
        from autograd.viz.dot import FONT

        if format in ("png", "pdf"):
            raise ValueError(f"the playground cannot make a .{format} file: use .svg")
        # viz.js knows Arial's widths, but would measure a list of fonts as Times.
        image = self.graphviz(source.replace(FONT, "Arial"), engine, format)
        return image.replace('font-family="Arial"', f'font-family="{FONT}"').encode()

    def import_library(self):
        """Import it anew, so that no seed, mode or patch of the last program is left."""
        for name in [name for name in sys.modules if name.partition(".")[0] in LIBRARY]:
            del sys.modules[name]
        sys.meta_path[:] = self.finders
        from autograd.core.node import Node
        from autograd.viz import picture

        picture.renderer = self.render
        free_in_a_loop(Node)

    def run(self, source):
        output = Output(self.send)
        self.import_library()
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(Stream(output.text)),
            contextlib.redirect_stderr(Stream(lambda text: output.text(text, "stderr"))),
            warnings.catch_warnings(),
            np.printoptions(),
            np.errstate(),
        ):
            try:
                execute(source, output)
            except BaseException as error:
                if not (isinstance(error, SystemExit) and not error.code):
                    self.send("error", report(error))
            for path in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
                file = {"name": path.name, "base64": b64encode(path.read_bytes()).decode()}
                self.send("file", json.dumps(file))

"""A JupyterLab of its own on this computer, in Chromium at 1,280 px, and a hand to work it."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
_PATIENCE = 120  # seconds; only a failure waits that long
_NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
_KERNEL = {"name": "python3", "display_name": "Python 3"}


class Lab:
    """A notebook with one cell, in a playwright `page`."""

    def __init__(self, page, notebook: Path) -> None:
        self.page, self.notebook = page, notebook
        self.output = page.locator(".jp-Cell").first.locator(".jp-OutputArea")

    def run(self, source: str) -> None:
        """Put `source` in the cell, run it, and wait for its end."""
        self.page.evaluate(
            f"""async (source) => {{
                const {{ content }} = {_NOTEBOOK};
                content.activeCellIndex = 0;
                content.activeCell.model.sharedModel.setSource(source);
                await jupyterapp.commands.execute("notebook:run-cell");
            }}""",
            source,
        )
        for error in self.output.locator("[data-mime-type$='jupyter.stderr']").all():
            raise RuntimeError(error.inner_text())

    def command(self, name: str, **arguments: object) -> None:
        self.page.evaluate("([x, y]) => { jupyterapp.commands.execute(x, y); }", [name, arguments])


@contextmanager
def jupyterlab(browser) -> Iterator[Lab]:
    """A server that only this computer can reach, with no personal settings, and a page on it."""
    with tempfile.TemporaryDirectory() as name, socket.socket() as probe:
        folder, token = Path(name), secrets.token_hex()
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        notebook = {"cells": [], "metadata": {"kernelspec": _KERNEL}, "nbformat": 4}
        (folder / "a.ipynb").write_text(json.dumps(notebook | {"nbformat_minor": 5}))
        own = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
        environment = {key: str(folder / key) for key in own} | {"PYTHONPATH": str(ROOT)}
        command = [
            sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
            f"--port={port}", "--ServerApp.port_retries=0", "--log-level=ERROR",
            "--expose-app-in-browser", "--LabApp.extension_manager=readonly",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]  # fmt: skip
        environment = os.environ | environment | {"JUPYTER_TOKEN": token}
        server = subprocess.Popen(command, cwd=folder, env=environment)
        try:
            _wait_for(server, port)
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.set_default_timeout(1000 * _PATIENCE)
            page.goto(f"http://127.0.0.1:{port}/lab/tree/a.ipynb?token={token}")
            kernel = f"{_NOTEBOOK}?.sessionContext?.session?.kernel"
            page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'", polling=200)
            page.add_style_tag(content=".Toastify { display: none }")  # the question about news
            yield Lab(page, folder / "a.ipynb")
            page.close()
        finally:
            server.terminate()
            server.wait()


def _wait_for(server: subprocess.Popen, port: int) -> None:
    deadline = time.monotonic() + _PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise RuntimeError("JupyterLab did not start")


@contextmanager
def chromium() -> Iterator[object]:
    """The system's Chromium, under playwright."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or sys.exit("this needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)

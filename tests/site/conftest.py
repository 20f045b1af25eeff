"""The built site in Chromium, behind a plain file server and under a sub-path."""

import http.server
import threading
from pathlib import Path

import pytest

from benchmarks.lab import chromium

SITE = Path(__file__).parents[2] / "build/site"
FOLDER = "/courses/glassgrad/"
PATIENCE = 180_000  # milliseconds; only a failure waits that long


class Files(http.server.SimpleHTTPRequestHandler):
    def __init__(self, *arguments):
        super().__init__(*arguments, directory=SITE)

    def do_GET(self):
        if self.path.startswith(FOLDER):
            self.path = self.path.removeprefix(FOLDER[:-1])
            super().do_GET()
        else:
            self.send_error(404)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def built():
    assert SITE.is_dir(), "run `make docs` first"
    return SITE


@pytest.fixture(scope="session")
def site(built):
    """The address of the site."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{FOLDER}"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    """A first visit. A script's error, a missing file or a request beyond the site fails it."""
    context = browser.new_context(
        base_url=site,
        viewport={"width": 1280, "height": 900},
        permissions=["clipboard-read", "clipboard-write"],
    )
    context.set_default_timeout(PATIENCE)
    page, faults = context.new_page(), []
    own = (site, "blob:", "data:")
    context.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
    context.on("response", lambda r: r.status < 400 or faults.append(r.url))
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    context.close()
    assert not faults

"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.full] * (page.name == "dask.md")) for page in PAGES],
    ids=lambda page: page.name,
)
@pytest.mark.sampled(12)
def test_examples_run(page, tmp_path):
    """A page's `python` blocks are one program. Blocks marked `py` need more than is here."""
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    script = tmp_path / "page.py"
    script.write_text("\n".join([f"import sys; sys.path[0] = {str(ROOT)!r}", *blocks]), "utf-8")
    command = [sys.executable, "-X", "utf8", "-W", "error::UserWarning", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_readme_and_the_home_page_list_every_page():
    """The site's menu is made from the rows of the home page."""
    readme, home = PAGES[0].read_text("utf-8"), (ROOT / "docs/index.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    listed = re.findall(r"^\| \[.+?\]\((.+?)\)", home, re.M)
    assert [page.name for page in PAGES[1:] if page.name not in listed] == ["index.md"]

"""The examples in the README and the manual print what they show, and the links lead somewhere."""

import re
from pathlib import Path

import pytest

from tools.examples import line, programs, refresh, stale

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
HEAVY = re.compile(r"^(from|import) (torch|jax|dask|distributed)\b", re.M)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples():
    for page in PAGES:
        for program in programs(page.read_text("utf-8")):
            is_heavy = any(HEAVY.search(block["code"]) for block in program)
            marks = [pytest.mark.full] * is_heavy
            yield pytest.param(program, marks=marks, id=f"{page.name}:{line(program[0])}")


@pytest.mark.parametrize("program", list(examples()))
@pytest.mark.sampled(24)
def test_an_example_prints_what_its_page_shows(program, tmp_path):
    for block, printed in stale(program, tmp_path):
        assert printed == block["output"], "`python tools/examples.py PAGE` refreshes the outputs"


def test_refreshing_replaces_only_the_stale_outputs(tmp_path):
    template = (
        "```python\nx = 1\nprint('a', x, 'b', sep='\\n')\n```\n\n```text\na\n...\nb\n```\n\n"
        "This continues it.\n\n```python\nprint(x + 1)\n```\n\n```text\n{}```\n\n"
        "```python\nprint('x' in globals())\n```\n\n```text\n{}```\n"
    )
    page = tmp_path / "page.md"
    page.write_text(template.format("3\n", ""), "utf-8")
    refresh(page)
    assert page.read_text("utf-8") == template.format("2\n", "False\n")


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

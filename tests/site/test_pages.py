"""The manual, the reference and the notebooks, as a reader uses them."""

import doctest
import html
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import autograd

ROOT = Path(__file__).parents[2]
FIRST_RESULTS = {
    "install": "docs/install.html",
    "how do I install it on Colab": "docs/install.html#on-colab",
    "instalation": "docs/install.html",
    "conv2d arguments": "#nn.functional.conv2d",
    "Conv2d arguments": "#nn.Conv2d",
    "adam parameters": "#nn.optim.Adam",
    "mlp classifier": "#nn.MLPClassifier",
    "nn.fit": "#nn.fit",
    "gradcheck": "#autograd.gradcheck",
    "loss is nan": "docs/debugging.html",
    "save a model": "docs/files.html",
    "optimizers": "docs/optimisers.html",
    "playground": "docs/playground.html",
}
FAULTS_OF_LAYOUT = """() => {
    const all = selector => [...document.querySelectorAll(selector)].filter(x => x.offsetWidth);
    const code = all("article div:not(.highlight-text, .output) > .highlight > pre");
    const root = document.documentElement;
    const faults = {
        "too wide": code.filter(x => x.scrollWidth > x.clientWidth),
        "no button": code.filter(x => !x.parentNode.querySelector(".copybtn")),
        "output with a button": all(":is(.highlight-text, .output) .copybtn"),
        "no padding": all("article td").filter(x => parseInt(getComputedStyle(x).paddingLeft) < 4),
        "the page scrolls sideways": root.scrollWidth > root.clientWidth ? [root] : [],
    };
    return Object.entries(faults).flatMap(
        ([fault, found]) => found.map(x => `${fault}: ${x.textContent.trim().slice(0, 60)}`));
}"""


def copied(page, block):
    block.locator(".copybtn").click()
    expect(block.locator(".copybtn.success")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def run(program, folder):
    command = [sys.executable, "-X", "utf8", "-c", program]
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.check_output(command, cwd=folder, env=variables, encoding="utf-8")


def test_a_search_finds_the_right_page_first(page):
    page.goto("")
    wrong = {}
    for query, wanted in FIRST_RESULTS.items():
        page.get_by_placeholder("Search").fill(query)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(f"“{query}”")
        first = page.locator("#search-results a").first.get_attribute("href")
        wrong |= {} if wanted in first else {query: first}
    assert not wrong
    page.locator("#search-results a").first.click()
    expect(page.locator("h1")).to_contain_text("Playground")


@pytest.mark.parametrize(
    ("spelling", "entry"),
    [
        ("nn.fit", "nn.fit"),
        ("gradcheck", "autograd.gradcheck"),
        ("fit", None),  # an estimator's method, and not nn.fit
    ],
)
def test_a_name_leads_to_its_entry(page, spelling, entry):
    page.goto("docs/index.html")
    link = page.locator("article").get_by_role("link", name=spelling, exact=True)
    if entry is None:
        assert page.locator("article code").get_by_text(spelling, exact=True).count()
        assert not link.count()
    else:
        link.first.click()
        expect(page.locator("dt:target")).to_have_id(entry)


def test_a_copied_example_prints_the_output_below_it(page, tmp_path):
    page.goto("docs/engine.html")
    code = page.locator(".highlight-python:has(+ .highlight-text)").first
    output = page.locator(".highlight-python + .highlight-text").first
    printed, shown = run(copied(page, code), tmp_path), output.text_content()
    assert doctest.OutputChecker().check_output(shown.strip(), printed.strip(), doctest.ELLIPSIS)
    label = "x => getComputedStyle(x, '::before').content"
    assert output.locator("pre").evaluate(label) == '"Output"'


def test_a_session_is_copied_with_its_imports_and_without_prompts_or_output(page, tmp_path):
    page.goto("docs/reference/training-and-saving.html")
    entry = page.locator("dt[id='nn.fit'] + dd")
    program = copied(page, entry.locator(".highlight-pycon"))
    assert ">>>" not in program and "True" not in program.splitlines()
    assert run(f"{program}\nprint(type(history).__name__)", tmp_path) == "History\n"
    listed = entry.locator("li > p > code:first-child").all_inner_texts()
    assert listed.count("epochs") == 1 and len(listed) == len(set(listed))


def test_every_example_of_the_reference_runs_as_it_is_shown(built, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner, report = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), []
    for path in sorted(built.glob("docs/reference/*.html")):
        for entry in path.read_text("utf-8").split('<dt class="sig'):
            blocks = re.findall(r'"highlight-pycon.*?<pre>(.*?)</pre>', entry, re.S)
            session = html.unescape(re.sub("<.*?>", "", "\n".join(blocks)))
            test = doctest.DocTestParser().get_doctest(session, {}, entry[:80], None, None)
            autograd.seed(0)
            runner.run(test, out=report.append)
    assert not runner.failures, "".join(report)
    assert runner.tries > 200


def test_a_notebook_can_be_downloaded(page):
    notebook = min(ROOT.glob("notebooks/*.ipynb"))
    page.goto(f"notebooks/{notebook.stem}.html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download this notebook").click()
    assert download.value.suggested_filename == notebook.name
    assert download.value.path().read_bytes() == notebook.read_bytes()


def test_every_page_fits_and_asks_no_other_host(page, built):
    names = [path.relative_to(built).as_posix() for path in sorted(built.rglob("*.html"))]
    faults = []
    for name in names:
        if name != "index.html":  # it only leads to docs/index.html
            page.goto(name)
            for width in (390, 1280):
                page.set_viewport_size({"width": width, "height": 900})
                faults += [f"{name} at {width} px, {x}" for x in page.evaluate(FAULTS_OF_LAYOUT)]
    assert len(names) > 50 and not faults, "\n".join(faults)

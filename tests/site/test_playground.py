"""The playground, as a visitor uses it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docs/playground.md").read_text("utf-8")
LESSONS = dict(re.findall(r"^### (.*?)\n.*?^```python\n(.*?)^```", TEXT, re.S | re.M))
WIDTH_TO_SPARE = """box => {
    const outline = box.querySelector("path").getBBox();
    const ends = [...box.querySelectorAll("text")].map(x => x.getBBox().x + x.getBBox().width);
    return outline.x + outline.width - Math.max(...ends);
}"""


class Playground:
    def __init__(self, page):
        self.page, self.outputs = page, page.get_by_role("region", name="Output")
        self.editor, self.status = page.get_by_label("Python program"), page.get_by_role("status")
        page.goto("docs/playground.html")
        self.wait()

    def press(self, name):
        self.page.locator(".controls").get_by_role("button", name=name).click()

    def wait(self, status="Done"):
        expect(self.status).to_have_text(re.compile("Done|Ended"))
        assert self.status.inner_text() == status, self.outputs.inner_text()

    def type(self, program):
        self.editor.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(program)

    def run(self, program, status="Done"):
        self.type(program)
        self.press("Run")
        self.wait(status)
        return self.outputs.inner_text().strip()

    def choose(self, title):
        self.page.get_by_role("link", name=title).click()
        expect(self.page.locator(".lessons [aria-current=true]")).to_have_text(title)

    def gradient(self, name):
        """As the picture has it."""
        title = self.page.locator("text", has_text=re.compile(f"^{name}$"))
        box = self.outputs.locator("svg .node", has=title)
        return float(re.search(r"∇\s*(\S+)", box.text_content())[1])


@pytest.fixture
def playground(page):
    return Playground(page)


def test_editing_the_first_lesson_changes_the_gradient_in_the_picture(page):
    requested = []
    page.context.on("request", lambda request: requested.append(request.url.rpartition("/")[2]))
    playground = Playground(page)
    assert "pyodide.asm.wasm" in requested  # so the fixture sees the worker's requests too

    # The loss is (w x + b)², so the gradient of w is 2 (w x + b) x.
    assert playground.gradient("w") == 2 * (0.5 * 2 + 1) * 2
    playground.editor.get_by_text("2.0").click()
    for key in ["Home", *["ArrowRight"] * len("x, w, b = Value("), "Delete", "3"]:
        page.keyboard.press(key)
    playground.press("Run")
    playground.wait()
    assert playground.gradient("w") == 2 * (0.5 * 3 + 1) * 3
    assert all(box.evaluate(WIDTH_TO_SPARE) > 0 for box in page.locator(".outputs .node").all())


def test_every_lesson_runs_and_prints_what_python_prints_here(playground):
    assert playground.page.locator(".lessons a").all_inner_texts() == list(LESSONS)
    for title, program in LESSONS.items():
        playground.choose(title)
        playground.wait()
        command = [sys.executable, "-X", "utf8", "-c", program]
        here = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
        assert "".join(playground.outputs.locator(".stdout").all_text_contents()) == here
        ends_in_picture = re.search(r"^\S*(draw|animate|explore|gradcheck)\(", program, re.M)
        pictures = playground.outputs.locator("> :is(.picture, .rich, iframe)")
        assert pictures.count() == bool(ends_in_picture), title


def test_the_animation_steps_the_report_names_the_op_and_the_explorer_opens(playground):
    playground.choose("2. Step by step")
    playground.outputs.get_by_role("button", name="Next").click()
    expect(playground.outputs.locator(".gg-caption")).to_contain_text("0.5 × 2 = 1")

    playground.choose("6. A wrong gradient")
    expect(playground.outputs).to_contain_text("the rule of op 'cube'")
    expect(playground.outputs).to_contain_text("playground.py:4: cube = Op(")
    assert "pass" in playground.run(LESSONS["6. A wrong gradient"].replace("g * 2", "g * 3"))

    playground.choose("7. Train a network")
    explorer = playground.outputs.frame_locator("iframe")
    explorer.get_by_text("MLP").first.click()
    expect(explorer.get_by_text("Linear").first).to_be_visible()


def test_an_error_shows_the_visitors_own_line(playground):
    first = "from autograd import Tensor\nprint('<b>before</b>')\n"
    for faulty, message in [
        ("Tensor([1.0, 2.0]) @ Tensor([1.0, 2.0, 3.0])", "ValueError"),
        ("x = = 1", "SyntaxError"),
        ("import matplotlib", "has glassgrad and NumPy"),
        ("(f := lambda: f())()", "RecursionError"),
    ]:
        shown = playground.run(f"{first}{faulty}\nprint('after')", "Ended with an error")
        assert message in shown and "after" not in shown
        assert set(re.findall(r'File "(.*)", line (\d+)', shown)) == {("playground.py", "3")}
        assert ("<b>before</b>" in shown) == (message != "SyntaxError")
        assert playground.page.locator(".error-line").inner_text() == faulty


def test_an_endless_loop_can_be_stopped_even_if_it_prints(playground):
    playground.type("while True: print('again')")
    playground.press("Run")
    expect(playground.outputs).to_contain_text("printed too much")
    playground.press("Stop")
    expect(playground.status).to_have_text("Stopped")
    assert playground.run("6 * 7") == "42"


def test_a_long_graph_is_freed_without_ending_python(playground):
    program = "from autograd import Value\nx = Value(1.0)\nsum([x] * 20_000).backward()\nx.grad"
    assert playground.run(program) == "20000.0"


def test_a_run_leaves_nothing_to_the_next_and_offers_its_files(playground):
    start = "from autograd import Value, draw\n"
    playground.run(f"{start}Value.extra = kept = 1\ndraw(Value(5.0, label='a'), 'a.svg')\npass")
    assert playground.outputs.locator("svg").count() == 1
    with playground.page.expect_download() as download:
        playground.outputs.get_by_role("link", name="Download a.svg").click()
    assert ">a</text>" in download.value.path().read_text("utf-8")
    program = f"{start}import os\nhasattr(Value, 'extra'), 'kept' in globals(), os.listdir()"
    assert playground.run(program) == "(False, False, [])"


def test_an_edit_is_kept_until_it_is_reset(playground):
    playground.type("print('mine')")
    playground.page.reload()
    expect(playground.editor).to_have_text("print('mine')")
    playground.press("Reset")
    playground.wait()
    assert playground.gradient("w") == 8

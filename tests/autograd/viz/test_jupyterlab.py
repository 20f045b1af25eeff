"""The widgets in a real JupyterLab, at 1,280 px."""

import importlib.util

import pytest

from benchmarks.explore import ENTRIES, SETUP, WALKS, box, smallest_text, views, way_to_entry
from benchmarks.lab import jupyterlab

pytestmark = pytest.mark.full
NEURON = SETUP + "x = autograd.Value(3.0, label='x')\nloss = (2 * x).tanh() * x\n"


@pytest.fixture(scope="module")
def lab(browser):
    with jupyterlab(browser) as lab:
        yield lab


def number(words):
    return float(words.split()[-1].replace("−", "-"))


@pytest.mark.parametrize("name", WALKS)
def test_clicks_lead_from_the_overview_to_the_gradient_of_a_weight(lab, name):
    walk, canvas = WALKS[name], lab.output.locator(".gx-canvas")
    for title, _ in views(lab, walk):
        assert smallest_text(lab.output) >= 11
        if title == "overview":
            assert canvas.evaluate("x => x.scrollWidth <= x.clientWidth")
            assert canvas.evaluate("x => x.scrollHeight <= x.clientHeight")
    breadcrumbs = lab.output.locator(".gx-breadcrumbs button").all_inner_texts()
    assert breadcrumbs == ["overview", *walk.clicks[:-1]]
    # A large graph computes its chain rule once that is scrolled to.
    lab.output.locator(".gx-panel h3:has-text('Chain rule')").evaluate("x => x.scrollIntoView()")
    lab.output.locator(".gx-panel h3:has-text('It came by')").wait_for()
    if name == "scalar MLP":
        shown, truth = lab.output.locator(".gx-numbers .gx-nabla"), "weight.grad"
    else:
        assert lab.output.locator(".gx-pair canvas, .gx-histogram").count() == 4
        shown = lab.output.locator(".gx-figures tr:has-text('norm') td").last
        truth = "np.linalg.norm(weight.grad.numpy())"
    shown = number(shown.inner_text())
    lab.run(f"print({truth})")
    assert shown == pytest.approx(number(lab.output.inner_text()), rel=5e-3)


@pytest.mark.parametrize("name", ENTRIES)
def test_one_entry_in_the_viewer_is_what_python_computes(lab, name):
    entry = ENTRIES[name]
    for module in ("torch", "timm"):
        if f"import {module}" in entry.code and not importlib.util.find_spec(module):
            pytest.skip(f"{module} is not installed")
    list(way_to_entry(lab, entry))
    shown = ", ".join(lab.output.locator(".gx-readout b").all_inner_texts())
    lab.run(entry.truth)
    truth = [*map(number, lab.output.inner_text().split())]
    assert [*map(number, shown.split(", "))] == pytest.approx(truth, rel=2e-3, abs=0)


@pytest.mark.parametrize(
    ("call", "target"), [("explore", ".gx-box"), ("autograd.animate", "[data-action=next]")]
)
def test_the_notebook_keeps_its_shortcuts(lab, call, target):
    page = lab.page
    lab.run(f"{NEURON}{call}(loss)")
    page.evaluate(
        """() => {
            window.heard = [];
            jupyterapp.commands.commandExecuted.connect((_, { id }) => heard.push(id));
        }"""
    )
    arrow = "ArrowDown" if call == "explore" else "ArrowRight"
    for key, effect in [
        ("Control+s", "heard.includes('docmanager:save')"),
        ("Escape", "document.activeElement.matches('.jp-Cell')"),
        ("Shift+Enter", "heard.includes('notebook:run-cell-and-select-next')"),
    ]:
        lab.output.locator(target).first.click()
        page.keyboard.press(arrow)
        assert not page.evaluate("heard.some((id) => id.includes('move-cursor'))")
        page.keyboard.press(key)
        page.wait_for_function(effect)


def test_the_explorer_follows_the_theme(lab):
    lab.run(f"{NEURON}explore(loss)")
    box(lab.output, "x").click()
    explorer = lab.output.locator(".glassgrad-explorer")
    for theme, paper in [("Dark", "rgb(21, 24, 30)"), ("Light", "rgb(255, 255, 255)")]:
        lab.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        lab.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached"
        )
        assert explorer.evaluate("x => getComputedStyle(x).backgroundColor") == paper


def test_a_cell_that_runs_again_frees_its_old_graph(lab):
    lab.run(f"{SETUP}import gc, weakref; graphs = []")
    for n in range(3):
        lab.run(
            f"h = autograd.Tensor([{n}.0], requires_grad=True).sin()\n"
            "graphs.append(weakref.ref(h)); explore(h.sum())"
        )
    lab.run("gc.collect(); print([graph() is None for graph in graphs])")
    assert lab.output.inner_text().strip() == "[True, True, False]"


def test_after_a_restart_it_says_to_run_the_cell_and_a_reload_shows_the_still(lab):
    lab.run(f"{NEURON}explore(loss)")
    box(lab.output, "x").wait_for()
    assert not lab.output.locator("img").is_visible()
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    lab.output.get_by_role("combobox").fill("x")
    lab.output.get_by_text("Run the cell again").wait_for()
    assert "Nothing has that name" not in lab.output.inner_text()
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    lab.page.reload()
    lab.output.get_by_text("model not found").wait_for(state="attached")
    assert lab.output.locator("img").is_visible() and "not found" not in lab.output.inner_text()

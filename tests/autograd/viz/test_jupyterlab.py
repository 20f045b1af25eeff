"""The widgets in a real JupyterLab, at 1,280 px."""

import pytest

from benchmarks.explore import SETUP, WALKS, box, smallest_text, views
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
    assert "It came by" in lab.output.locator(".gx-panel").inner_text()
    if name == "scalar MLP":
        shown, truth = lab.output.locator(".gx-numbers .gx-nabla"), "weight.grad"
    else:
        assert lab.output.locator(".gx-panel canvas, .gx-histogram").count() == 4
        shown = lab.output.locator(".gx-figures tr:has-text('norm') td").last
        truth = "np.linalg.norm(weight.grad.numpy())"
    shown = number(shown.inner_text())
    lab.run(f"print({truth})")
    assert shown == pytest.approx(number(lab.output.inner_text()), rel=5e-3)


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

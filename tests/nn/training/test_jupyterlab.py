"""The Stop button and the progress bar in a real JupyterLab."""

import json
import re
import shutil

import pytest

from benchmarks.lab import chromium, jupyterlab

pytestmark = pytest.mark.full
NOTEBOOK = "jupyterapp.shell.currentWidget"
SETUP = """
import sys, nn
from sklearn.model_selection import GridSearchCV
X, y = nn.datasets.moons(200, random_state=0)
started, saved = [], []
def train():
    started.append(model := nn.MLP([2, 8, 2]))
    options = {"validation": 0.2, "metrics": "accuracy", "progress": True}
    nn.fit(model, X, y, loss=nn.CrossEntropyLoss(), epochs=10**6, **options)
class Classifier(nn.MLPClassifier):
    def fit(self, X, y):
        started.append(self)
        return super().fit(X, y)
def classifier():
    return Classifier((8,), max_iter=10**6, tol=None, verbose=True)
"""
LOOP = "for _ in range(3):\n    classifier().fit(X, y)"
PROGRAMS = {
    "a lone fit": "train()",
    "a loop": LOOP,
    "a loop under %%time": f"%%time\n{LOOP}",
    "a loop under %time": "%time [train() for _ in range(3)]",
    "a search": "GridSearchCV(classifier(), {'alpha': [0.1, 0.01]}, cv=2).fit(X, y)",
}


@pytest.fixture(scope="module")
def lab():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with chromium() as browser, jupyterlab(browser) as lab:
        lab.page.evaluate(
            f"""() => {NOTEBOOK}.model.sharedModel.insertCells(1, [
                {{ cell_type: "code", source: "saved.append(started[-1])" }},
                {{ cell_type: "code", source: "train()" }},
            ])"""
        )
        yield lab


def run_all_and_stop(lab, source):
    """Queue `source` and the two cells below it, and press Stop once the bar shows some epochs."""
    lab.run(SETUP)
    lab.page.evaluate(f"(x) => {NOTEBOOK}.model.cells.get(0).sharedModel.setSource(x)", source)
    lab.page.evaluate(
        "() => { window.ran = jupyterapp.commands.execute('notebook:run-all-cells') }"
    )
    lab.output.get_by_text(re.compile(r"epoch \d\d+/1000000")).wait_for()
    lab.page.locator("[data-command='notebook:interrupt-kernel']").first.click()
    lab.output.get_by_text("training was interrupted").first.wait_for()
    lab.page.evaluate("ran.catch(() => null)")


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_stop_ends_the_cell_and_the_queue_and_leaves_a_usable_model(lab, name):
    run_all_and_stop(lab, PROGRAMS[name])
    assert "KeyboardInterrupt" in lab.output.inner_text()
    lab.run(
        "model = started[-1]\n"
        "answers = model(X).argmax(1) if isinstance(model, nn.Module) else model.predict(X)\n"
        "print(len(started), len(saved), len(answers), sys.last_value.history.stopped)"
    )
    assert lab.output.inner_text().split() == ["1", "0", "200", "interrupted"]


def test_the_bar_shows_the_true_share_and_is_there_when_the_notebook_is_opened_again(lab):
    run_all_and_stop(lab, "train()")
    line = re.compile(r"epoch \d+/1000000 \(interrupted\): +0%\|.{10}\|.*val_accuracy=")
    shown = lab.output.get_by_text(line).inner_text()
    lab.page.evaluate(f"{NOTEBOOK}.context.save()")
    bar = json.loads(lab.notebook.read_text("utf-8"))["cells"][0]["outputs"][0]
    assert bar["data"]["text/plain"] == [shown]
    lab.page.reload()
    lab.output.get_by_text(line).wait_for()
    lab.output.get_by_label("the loss by epoch").wait_for()

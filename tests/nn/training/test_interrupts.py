"""One Ctrl-C ends a loop over fits, and the bar suits the place where it is shown."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import nn
from nn import functional as F

X, Y = nn.datasets.moons(30, random_state=0)


@pytest.fixture
def train(ctrl_c):
    """A fit that counts its calls. The first one is interrupted in its second epoch."""

    def callback(history):
        train.epochs += 1
        if len(train.models) == 1 and history.epochs == 2:
            ctrl_c()

    def train():
        model = nn.Linear(2, 2)
        train.models.append(model)
        return nn.fit(model, X, Y, loss=F.cross_entropy, epochs=3, callback=callback)

    train.models, train.epochs = [], 0
    return train


def with_for(train):
    for _ in range(3):
        train()


def with_while(train):
    while len(train.models) < 3:
        train()


def with_comprehension(train):
    return [train() for _ in range(3)]


@pytest.mark.parametrize("loop", [with_for, with_while, with_comprehension])
def test_a_loop_over_fits_ends_at_once(loop, train):
    with pytest.raises(KeyboardInterrupt, match="after 2 epoch"):
        loop(train)
    assert len(train.models) == 1 and train.models[0].weight.grad is None
    assert train().stopped == "epochs"


def test_a_lone_fit_returns_its_history_and_the_next_one_runs(train):
    with pytest.warns(UserWarning, match="interrupted after 2 epoch"):
        assert train().epochs == 2
    assert train().epochs == 3


@pytest.mark.filterwarnings("ignore:training was interrupted")
@pytest.mark.parametrize("program", ["for _ in 'abc':\n    train()", "train()\ntrain()\nstop()"])
def test_code_without_source_is_stopped_only_if_it_comes_round_again(program, train):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        exec(program, {"train": train, "stop": stop})
    assert train.epochs == (2 if "for" in program else 2 + 3)


@pytest.fixture
def interrupted(ctrl_c):
    def schedule(epoch):
        if epoch == 3:
            ctrl_c()
        return 0.1

    return nn.LogisticRegression(solver="sgd", learning_rate=schedule)


@pytest.mark.parametrize("search", [False, True])
def test_a_search_ends_and_scores_no_half_trained_fold(interrupted, search):
    scored = []
    options = {"scoring": lambda *arguments: scored.append(1) or 0.0, "cv": 2}
    with pytest.raises(KeyboardInterrupt):
        if search:
            GridSearchCV(interrupted, {"C": [1, 2]}, **options).fit(X, Y)
        else:
            cross_val_score(interrupted, X, Y, **options)
    assert not scored


def test_a_lone_pipeline_keeps_its_model(interrupted):
    with pytest.warns(UserWarning, match="interrupted"):
        pipeline = make_pipeline(interrupted).fit(X, Y)
    assert np.mean(pipeline.predict(X) == Y) > 0.6


CELLS = [
    """
import signal, nn
X, y = nn.datasets.moons(30)
def fit(callback, **options):
    options |= {"loss": nn.CrossEntropyLoss(), "epochs": 5}
    return nn.fit(nn.Linear(2, 2), X, y, callback=callback, **options)
def stop(history):
    started.append(1)
    signal.raise_signal(signal.SIGINT)
started = []
""",
    "history = fit(lambda history: history.epochs == 2, progress=True)",
    "for _ in range(3):\n    fit(stop)",
    "%%time\nfor _ in range(3):\n    fit(stop)",
    "print(fit(stop).stopped, len(started))",
]


@pytest.mark.full
def test_the_bar_and_stop_in_a_notebook():
    import nbclient
    import nbformat

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbclient.NotebookClient(notebook, allow_errors=True).execute()
    _, bar, loop, timed, lone = (cell.outputs for cell in notebook.cells)
    assert bar and not any(output.get("name") == "stderr" for output in bar)
    assert "danger" not in str(notebook.metadata.get("widgets"))
    assert "KeyboardInterrupt" in str(loop) and "KeyboardInterrupt" in str(timed)
    assert "interrupted 3" in str(lone)

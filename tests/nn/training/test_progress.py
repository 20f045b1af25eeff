"""The progress bar, in a terminal and in a notebook."""

import io
import re
from types import SimpleNamespace

import pytest

import nn
from nn import functional as F

X, Y = nn.datasets.moons(40, random_state=0)
MEASURED = {"validation": (X, Y), "metrics": "accuracy"}


def fit(**options):
    options = {"epochs": 5, "batch_size": 10, "progress": True} | options
    return nn.fit(nn.Linear(2, 2), X, Y, loss=F.cross_entropy, **options)


def test_a_narrow_terminal_has_a_bar_beside_many_scores(capsys, monkeypatch):
    monkeypatch.setattr("tqdm.std._screen_shape_wrapper", lambda: lambda file: (60, 20))
    monkeypatch.setattr(nn.training.progress, "REFRESH_SECONDS", 0)
    fit(**MEASURED)
    *lines, last = capsys.readouterr().err.strip().split("\r")
    assert all(re.search(r"%\|.{10}\|", line) and len(line) <= 60 for line in lines)
    assert "100%" in last and "val_accuracy=" in last


def test_a_run_that_ends_early_shows_its_true_share_and_why(capsys, ctrl_c):
    steps = iter(range(1, 99))
    with pytest.raises(KeyboardInterrupt):
        fit(after_step=lambda *_: next(steps) == 7 and ctrl_c())
    assert re.search(r"epoch 2/5 \(interrupted\): +35%.* 7/20 [^\r]*$", capsys.readouterr().err)
    fit(callback=lambda history: history.epochs == 2)
    assert re.search(r"epoch 2/5 \(callback\): +40%[^\r]*$", capsys.readouterr().err)


def test_a_console_that_is_not_utf_8_gets_a_bar_of_ascii(monkeypatch):
    monkeypatch.setattr("sys.stderr", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    fit()
    console.flush()
    assert b"100%|##########|" in console.buffer.getvalue()


def test_a_notebook_gets_the_line_and_the_curves_in_one_output(capsys, monkeypatch):
    shown = []
    handle = SimpleNamespace(
        display=lambda data, raw: shown.append(data),
        update=lambda data, raw: shown[-1].update(data),
    )
    monkeypatch.setattr("IPython.get_ipython", lambda: SimpleNamespace(kernel=None))
    monkeypatch.setattr("IPython.display.DisplayHandle", lambda: handle)
    fit(**MEASURED)
    (output,) = shown
    assert output["text/plain"].startswith("epoch 5/5: 100%|██████████| 20/20")
    curves = re.findall(r'points="([^"]*)" fill="none" stroke="#', output["text/html"])
    assert [len(points.split()) for points in curves] == [5, 5]
    assert ">val_loss<" in output["text/html"]
    assert capsys.readouterr() == ("", "")

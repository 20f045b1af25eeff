"""`nn.diagnose` on planted faults and on sound networks, and what it leaves behind."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import autograd
import nn
from benchmarks import diagnose as planted
from nn import functional as F

X, Y = nn.datasets.moons(100, random_state=0)
SEED = planted.TUNING[0]


def diagnose(model, X=X, y=Y, loss=F.cross_entropy, **options):
    return nn.diagnose(model, X, y, loss=loss, **options)


def kinds(report):
    return [finding.kind for finding in report.findings]


def around(function):
    autograd.seed(0)
    return nn.Sequential(nn.Linear(2, 16), function, nn.Linear(16, 2))


@pytest.mark.parametrize("fault", planted.FAULTS)
def test_a_planted_fault_comes_first_with_its_place(fault):
    case, expected = planted.make(planted.mlp, fault, SEED)
    assert planted.is_first(planted.diagnosed(case), *expected)


@pytest.mark.parametrize("family", planted.FAMILIES[1:])
@pytest.mark.parametrize("fault", [planted.wrong_axis, planted.dead])
def test_faults_in_the_other_families(family, fault):
    case, expected = planted.make(family, fault, SEED)
    assert planted.is_first(planted.diagnosed(case), *expected)


@pytest.mark.parametrize("choice", planted.SOUND)
def test_a_sound_network_gets_no_finding(choice):
    assert not planted.diagnosed(planted.make(planted.mlp, choice, SEED)[0]).findings


def test_a_trained_network_gets_no_finding():
    model = around(nn.Tanh())
    adam = nn.optim.Adam(model.parameters(), lr=0.05)
    nn.fit(model, X, Y, loss=F.cross_entropy, optimizer=adam, epochs=60, compile=False)
    assert not diagnose(model, optimizer=adam).findings


def test_the_model_the_optimiser_and_the_seed_stay_as_they_were():
    norm = nn.BatchNorm1d(16)
    model = around(nn.Sequential(norm, nn.Dropout(0.5), nn.ReLU(), lambda h: norm(h)))
    adam = nn.optim.Adam(model.parameters())
    F.cross_entropy(model(X), Y).backward()
    adam.step()
    model.eval()

    def state():
        tensors = [*model.state_dict().values(), *(p.grad for p in model.parameters())]
        tensors += [x for entry in adam.state.values() for x in entry.values()]
        return [x.tolist() for x in tensors], [m.training for m in model.modules()]

    before = state()
    autograd.seed(1)
    expected = autograd.rand(3).tolist()
    autograd.seed(1)
    diagnose(model, optimizer=adam)
    assert autograd.rand(3).tolist() == expected
    assert state() == before


@pytest.mark.parametrize("cut", [lambda h: autograd.Tensor(h.numpy()), lambda h: h.detach()])
def test_a_cut_graph_is_named_with_its_line(cut):
    finding = diagnose(around(cut)).findings[0]
    assert (finding.kind, finding.layer) == ("no gradient", "0")
    assert f"test_diagnose.py:{cut.__code__.co_firstlineno}" in finding.where


def test_writes_in_place_are_followed():
    def residual(h):
        h += F.relu(h * 1, inplace=True)
        h[:, 0] = 0
        return F.relu(h, inplace=True)

    assert not diagnose(around(residual)).findings


def test_a_slope_that_is_not_finite():
    finding = diagnose(around(lambda h: np.where(h > 0, h.sqrt(), 0))).findings[0]
    assert finding.kind == "NaN or infinity" and finding.where.startswith("sqrt")


def test_a_nan_in_the_data():
    spoilt = X.copy()
    spoilt[77, 1] = np.nan
    (finding,) = diagnose(around(nn.ReLU()), spoilt).findings
    assert finding.where == "X" and "row 77, column 1" in finding.evidence


def test_a_loss_that_broadcasts():
    report = diagnose(nn.MLP([2, 8, 1]), y=1.0 * Y, loss=lambda out, y: ((out - y) ** 2).mean())
    assert kinds(report) == ["output does not suit the loss"]


def test_a_softmax_inside_the_loss():
    report = diagnose(around(nn.ReLU()), loss=lambda out, y: F.cross_entropy(out.softmax(1), y))
    assert kinds(report) == ["output does not suit the loss"]


def test_consequences_stand_under_their_cause():
    root, *others = diagnose(around(nn.ReLU()), 1000 * X).findings
    assert root.kind == "input scale" and others and all(x.cause is root for x in others)


def test_the_sizes_are_those_of_a_plain_pass():
    model = around(nn.Tanh())
    hidden = model[0](X)
    F.cross_entropy(model[1:](hidden), Y).backward()
    first = diagnose(model, batch_size=None).layers[0]
    assert first.activation == pytest.approx(np.sqrt(np.mean(hidden.numpy() ** 2)), rel=1e-5)
    assert first.gradient == pytest.approx(np.linalg.norm(hidden.grad.numpy()), rel=1e-5)


def test_the_report_in_a_notebook_the_explorer_and_a_pickle(tmp_path):
    model = nn.Sequential({"<a>": nn.Linear(2, 8), "b": nn.Linear(8, 2), "c": nn.Softmax()})
    report = diagnose(model)
    html = report._repr_html_()
    figure = ElementTree.fromstring(html[html.index("<svg") : html.index("</svg>") + 6])
    assert "<a>" not in html and "<a>" in figure.itertext()
    autograd.explore(report, tmp_path / "page.html")
    assert report._marks[model_output := next(iter(report._marks))] == kinds(report)[0]
    assert model_output.op.name == "softmax"
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_bad_arguments():
    with pytest.raises(TypeError, match="takes a module"):
        diagnose(lambda x: x)
    with pytest.raises(TypeError, match="rows, not batches"):
        diagnose(around(nn.ReLU()), iter([(X, Y)]), None)
    with pytest.raises(TypeError, match="optimizer must be"):
        diagnose(around(nn.ReLU()), optimizer="adam")
    with pytest.raises(ValueError, match="X has 100 rows"):
        diagnose(around(nn.ReLU()), y=Y[1:])

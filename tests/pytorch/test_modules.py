"""`glassgrad.torch`'s modules, optimisers and files, beside PyTorch and inside this library."""

# ruff: noqa: E501

import argparse
import ast
import copy
import io
import pickle
import warnings
import zipfile
from textwrap import dedent

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from glassgrad import torch as ours

# Each piece of code ends in an expression, whose repr must be PyTorch's.
SNIPPETS = {
    "plain lists are not registered": """
        m = nn.Module(); m.layers = [nn.Linear(1, 1)]; m.t = torch.ones(1); m.a = nn.Linear(1, 1)
        list(m.state_dict()), len(list(m.parameters())), list(m._modules)""",
    "names": """
        a = nn.BatchNorm1d(1); m = nn.Sequential(a, a)
        [[k for k, _ in f] for f in (m.named_parameters("x"), m.named_buffers(recurse=False),
            m.named_parameters(remove_duplicate=False), m.named_modules(prefix="p"))]""",
    "registries": """
        m = nn.Linear(1, 1); m._modules["z"] = nn.ReLU(); del m._parameters["bias"]
        m.register_buffer("b", torch.ones(1)); m.register_parameter("c", None)
        list(m.state_dict()), m.z, m.get_buffer("b"), hasattr(m, "bias"), m.c""",
    "a state shares memory": """
        m = nn.Linear(1, 1, False); nn.init.ones_(m.weight); state = m.state_dict()
        state["weight"].mul_(3); m(torch.ones(1)).backward()
        torch.optim.SGD(m.parameters(), 1).step()
        state, m.weight""",
    "a parameter shares memory": """
        t = torch.zeros(2); p = nn.Parameter(t); t.add_(1); p.data.mul_(2); p.note = "kept"
        t, p, copy.deepcopy(p), p.is_leaf, type(p + 1).__name__, type(p.data).__name__""",
    "init fills views": """
        p = nn.Parameter(torch.zeros(2, 2)); nn.init.ones_(p[0]); nn.init.constant_(p.data[1, :1], 2)
        p""",
    "loading": """
        m = nn.BatchNorm1d(1)
        m.load_state_dict(m.state_dict()), m.load_state_dict({"x": m.bias}, False).unexpected_keys""",
    "conversion": """
        m = nn.BatchNorm1d(1)
        [m.to(x).weight.dtype for x in (torch.float64, "cpu", torch.ones(1))], \\
        m.type(torch.DoubleTensor).running_var.dtype, m.half().num_batches_tracked.dtype""",
    "lists": """
        m = nn.ModuleList([nn.ReLU(), None]); m += [nn.Tanh()] * 2; m.insert(0, nn.GELU())
        s = nn.Sequential(nn.ReLU(), nn.Dropout(), nn.Tanh()); del s[0]
        m, m.pop(1), len(m), m[1:], s, s[1:], list(nn.ParameterDict(dict.fromkeys("ba", torch.ones(1))))""",
    "printing": """
        nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.MaxPool2d(2), nn.AvgPool2d(2), nn.Flatten(),
            nn.LeakyReLU(0.1, True), nn.Softmax(1), nn.Embedding(3, 2), nn.LSTM(2, 3, 2),
            nn.Upsample(scale_factor=2), nn.CrossEntropyLoss(), nn.MSELoss(), nn.GELU())""",
    "the old backward hook": """
        m, seen = nn.ReLU(), []; m.register_backward_hook(lambda m, i, o: seen.append((i, o)))
        (m(torch.tensor([-1.0, 2.0], requires_grad=True)) * 3).sum().backward()
        seen""",
    "a gradient set by hand": """
        x = torch.zeros(2); x.grad = torch.ones(2); o = torch.optim.Adam([x], 0.5); o.step()
        x, o.state[x]["exp_avg"], o.state_dict()["state"][0]["exp_avg_sq"]""",
    "a gradient is changed in place": """
        m = nn.Linear(2, 1, False); m(torch.tensor([3.0, 4.0])).backward(); g = m.weight.grad
        nn.utils.clip_grad_norm_(m.parameters(), 1); nn.utils.clip_grad_value_(m.weight, 0.7)
        before = g.clone(); m.zero_grad(False)
        before, g""",
    "a child that stays in eval mode": """
        m = nn.Sequential(nn.Dropout().eval()); m[0].train = lambda mode: None
        m.train().training, m[0].training""",
    "one row of an embedding is no view": """
        m = nn.Embedding.from_pretrained(torch.ones(2, 1)); m(torch.tensor(1)).zero_()
        m.weight""",
    "schedules": """
        L = torch.optim.lr_scheduler; o = torch.optim.SGD([torch.ones(1)], 1.0); rates = []
        warm, step = L.LambdaLR(o, lambda t: 0.25 * t), L.StepLR(o, 2, 0.5, -1)
        plateau = L.ReduceLROnPlateau(o, factor=0.5, patience=0)
        for call in [warm.step, step.step, step.step, warm.step, lambda: step.step(5),
                     lambda: plateau.step(-2.0), lambda: plateau.step(-2.0), lambda: plateau.step(0)]:
            call(); rates.append(o.param_groups[0]["lr"])
        rates""",
}


def evaluate(torch, code):

    *statements, last = ast.parse(dedent(code)).body
    known = {"torch": torch, "nn": torch.nn, "copy": copy, "__name__": "case"}
    with warnings.catch_warnings(action="ignore"):
        exec(compile(ast.Module(statements, []), "<case>", "exec"), known)
        return repr(eval(compile(ast.Expression(last.value), "<case>", "eval"), known))


@pytest.mark.full
@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_gives_what_it_does_on_pytorch(name):
    import torch

    assert evaluate(ours, SNIPPETS[name]) == evaluate(torch, SNIPPETS[name])


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("nn.CTCLoss", "has no 'CTCLoss'"),
        ("torch.optim.ASGD", "has no 'ASGD'"),
        ("nn.LSTM(1, 2, proj_size=1)", "does not support `proj_size`"),
        ("torch.optim.SGD([torch.ones(1)] * 2)", "listed twice"),
        ("nn.Linear(1, 1).cuda()", "cpu"),
        ("nn.Linear(1, 1).to(torch.bfloat16)", "bfloat16"),
        ("nn.parallel.DistributedDataParallel(nn.ReLU())", "group of processes"),
        ("nn.BCELoss()(torch.ones(2, 1), torch.ones(2))", "shape"),
        ("class M(nn.Module): get_extra_state = 0\nM().state_dict()", "get_extra_state"),
    ],
)
def test_what_is_lacking_raises_and_says_so(code, cause):
    with pytest.raises(Exception, match=cause):
        evaluate(ours, code)


def network():
    layers = ours.nn.Linear(3, 8), ours.nn.BatchNorm1d(8), ours.nn.ReLU(True), ours.nn.Linear(8, 2)
    return ours.nn.Sequential(*layers)


def examples():
    X = ours.randn(64, 3)
    return X, (X[:, 0] > 0).long()


@pytest.mark.parametrize("data", ["tensors", "arrays", "loader"])
def test_fit_takes_its_modules(data):
    model, (X, y), utils = network(), examples(), ours.utils.data
    given = {
        "tensors": (X, y),
        "arrays": (X.double().numpy(), y.numpy()),
        "loader": (utils.DataLoader(utils.TensorDataset(X, y), 32, True),),
    }[data]
    optimizer, loss = ours.optim.Adam(model.parameters(), 0.05), ours.nn.CrossEntropyLoss()
    nn.fit(model, *given, loss=loss, optimizer=optimizer, epochs=15)
    assert (model.eval()(X).max(1).indices == y).float().mean() > 0.9


def test_a_compiled_step_equals_the_eager_one_and_reaches_a_state_taken_before():
    def train(model, wrap):
        state, optimizer = model.state_dict(), ours.optim.AdamW(model.parameters(), 0.01, eps=0.1)

        @wrap
        def step(X, y):
            optimizer.zero_grad()
            loss = ours.nn.functional.cross_entropy(model(X), y)
            loss.backward()
            ours.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
            return loss

        return [step(X, y) for _ in range(6)] + list(state.values())

    model, (X, y) = network(), examples()
    eager = train(copy.deepcopy(model), lambda step: step)
    compiled = train(model, lambda step: autograd.compile(step, "numpy", strict=True))
    for a, b in zip(compiled, eager, strict=True):
        assert isinstance(a, ours.Tensor)
        assert_allclose(a.detach().numpy(), b.detach().numpy(), atol=1e-5)


def test_the_tools_take_its_modules(tmp_path):
    model, (X, _) = network(), examples()
    assert "BatchNorm1d" in autograd.draw(model(X).sum()).source
    assert autograd.gradcheck(model, X[:4]).verdict == "pass"
    assert model.summary(X).total == 66
    nn.save(model, tmp_path / "model")
    assert ours.equal(nn.load(tmp_path / "model", into=network())[0].weight, model[0].weight)
    assert ours.equal(ours.load(tmp_path / "model")["0.weight"], model[0].weight)
    weights = {name: p.detach() for name, p in model.eval().named_parameters()}
    slopes = ours.func.grad(lambda w: ours.func.functional_call(model, w, (X,)).sum())(weights)
    assert slopes["3.bias"].tolist() == [64, 64]


def test_the_layers_of_nn_take_its_tensors():
    from tests.nn.layers.test_every_layer import CASES, leaves

    for case in CASES:
        layer, x = case.build().double().eval(), case.input()
        for a, b in zip(
            leaves(layer(ours.tensor(x))), leaves(layer(autograd.Tensor(x))), strict=True
        ):
            assert isinstance(a, ours.Tensor), case
            assert_allclose(a.detach().numpy(), b.numpy(), strict=True)


def content(torch):
    x = torch.arange(6.0).reshape(2, 3)
    return {
        "views": (x.t(), x[1, 1:], x.long()[0, 0], x > 2, x.half(), torch.zeros(0, 2)),
        "parameter": torch.nn.Parameter(x),
        "state": torch.nn.BatchNorm1d(1).state_dict(),
        "plain": [x.shape, x.dtype, x.device, {1}, b"\xff", None, 1e300],
    }


@pytest.mark.full
@pytest.mark.parametrize("direction", [1, -1])
def test_each_library_reads_the_others_files(direction, tmp_path):
    import torch

    writer, reader = [ours, torch][::direction]
    writer.save(content(writer), tmp_path / "file.pt")
    assert repr(reader.load(tmp_path / "file.pt", "cpu")) == repr(content(reader))


@pytest.mark.full
def test_a_run_from_pytorch_goes_on_here(tmp_path):
    import torch

    def step(library, model, optimizer):
        optimizer.zero_grad()
        model(library.ones(2)).square().sum().backward()
        optimizer.step()
        return model.weight.tolist()

    runs = [(m := t.nn.Linear(2, 1), t.optim.Adam(m.parameters(), 0.1)) for t in (torch, ours)]
    step(torch, *runs[0])
    torch.save([x.state_dict() for x in runs[0]], tmp_path / "run.pt")
    for part, state in zip(runs[1], ours.load(tmp_path / "run.pt"), strict=True):
        part.load_state_dict(state)
    assert_allclose(step(ours, *runs[1]), step(torch, *runs[0]), atol=1e-6)
    torch.save(runs[0][0], tmp_path / "module.pt")
    with pytest.raises(pickle.UnpicklingError, match="state_dict"):
        ours.load(tmp_path / "module.pt", weights_only=False)


def test_an_object_is_read_only_on_request_and_a_damaged_file_is_refused():
    settings, file = argparse.Namespace(lr=ours.ones(1)), io.BytesIO()
    ours.save(settings, file)
    with pytest.raises(pickle.UnpicklingError, match=r"argparse\.Namespace.*weights_only=False"):
        ours.load(file)
    assert ours.load(file, weights_only=False) == settings
    with ours.serialization.safe_globals([argparse.Namespace]):
        assert ours.load(file) == settings
    assert zipfile.is_zipfile(file)
    for damaged in (
        file.getvalue()[:-30],
        file.getvalue().replace(np.float32(1).tobytes(), b"abcd"),
    ):
        with pytest.raises(RuntimeError, match="damaged"):
            ours.load(io.BytesIO(damaged), weights_only=False)


def test_a_file_from_the_last_release_is_read(tmp_path):
    nn.save({}, tmp_path / "old.pt", extra={"saved object": {"epoch": 3, "w": autograd.ones(1)}})
    loaded = ours.load(tmp_path / "old.pt")
    assert loaded["epoch"] == 3 and type(loaded["w"]) is ours.Tensor


def test_worker_init_fn_runs_for_each_pass_and_its_seed_stays_in_the_worker():
    calls = []

    def init(worker):
        calls.append(worker)
        ours.manual_seed(0)

    loader = ours.utils.data.DataLoader(range(20), 20, True, num_workers=2, worker_init_fn=init)
    ours.manual_seed(1)
    assert next(iter(loader)).tolist() != next(iter(loader)).tolist()
    assert calls == [0, 0]


def test_a_write_through_view_reaches_data_that_is_not_contiguous():
    x, expected = ours.zeros(2, 3), np.zeros((2, 3))
    x.T.view(-1)[1] = expected.T.flat[1] = 7
    assert_allclose(x.numpy(), expected)

import json
import pickle
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy

import autograd
import nn
from nn import storage

FILES = Path(__file__).parent / "files"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def net(width=3):
    return nn.Sequential(nn.Linear(2, width), nn.BatchNorm1d(width), nn.Linear(width, 1))


def state(model):
    return {name: tensor.tolist() for name, tensor in model.state_dict().items()}


def rewrite(path, **changes):
    with safetensors.safe_open(path, "np") as file:
        metadata = {**file.metadata(), **changes}
    del metadata["checksum"]
    path.write_bytes(safetensors.numpy.save(safetensors.numpy.load_file(path), metadata))


def test_a_module_comes_back_with_its_buffers(path):
    model, twin = net(), net()
    model(autograd.randn(8, 2))
    nn.save(model, str(path))
    assert nn.load(path, into=twin) is twin
    assert state(twin) == state(model)
    assert safetensors.numpy.load_file(path).keys() == model.state_dict().keys()
    assert list(path.parent.iterdir()) == [path]


def test_arrays_in_any_layout_come_back(path):
    grid = np.arange(12.0).reshape(3, 4)
    arrays = {"T": grid.T, "strided": grid[::2, ::-1], "0-d": np.array(3), "none": grid[:0] > 0}
    nn.save(arrays, path)
    for name, tensor in nn.load(path).items():
        np.testing.assert_array_equal(tensor.numpy(), arrays[name], strict=True)


@pytest.mark.parametrize("kind", [nn.optim.Adam, nn.optim.RMSprop, nn.optim.LBFGS])
def test_a_resumed_run_equals_an_unbroken_one(path, kind):
    X, y = nn.datasets.moons(60)

    def start(seed):
        autograd.seed(seed)
        model = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 2))
        if kind is not nn.optim.LBFGS:
            model.append(nn.Dropout(0.2))
        optimizer = kind(model.parameters(), lr=0.02)
        return model, {
            "optimizer": optimizer,
            "scheduler": nn.optim.CosineAnnealingLR(optimizer, 6),
        }

    def run(model, parts, epochs):
        return nn.fit(
            model, X, y, loss=nn.CrossEntropyLoss(), epochs=epochs, validation=0.2, **parts
        )

    unbroken, parts = start(0)
    whole = run(unbroken, parts, 6)
    model, parts = start(0)
    nn.save(model, path, **parts, extra={"history": run(model, parts, 2)})
    (model, parts), extra = start(1), {}
    nn.load(path, into=model, **parts, extra=extra)
    assert extra["history"]["val_loss"] + run(model, parts, 4)["val_loss"] == whole["val_loss"]
    assert state(model) == state(unbroken)


@pytest.mark.parametrize("kind", [nn.optim.Adam, nn.optim.RMSprop])
def test_a_compiled_run_resumes_up_to_rounding(path, kind):
    X, y = nn.datasets.moons(64)

    def start(seed):
        autograd.seed(seed)
        model = nn.MLP([2, 6, 2], "tanh", dropout=0.2).append(nn.BatchNorm1d(2)).double()
        optimizer = kind(model.parameters(), lr=0.02, eps=1e-3)
        return model, {"optimizer": optimizer, "scheduler": nn.optim.StepLR(optimizer, 3)}

    def run(model, parts, epochs, **options):
        options |= {"loss": nn.CrossEntropyLoss(), "batch_size": 8, "compile": True}
        return nn.fit(model, X, y, epochs=epochs, **parts, **options)["loss"]

    unbroken, parts = start(0)
    whole = run(
        unbroken, parts, 5, callback=lambda h: h.epochs == 2 and nn.save(unbroken, path, **parts)
    )
    model, others = start(1)
    nn.load(path, into=model, **others)
    np.testing.assert_allclose(run(model, others, 3), whole[2:], rtol=1e-10)
    for name, values in state(unbroken).items():
        np.testing.assert_allclose(state(model)[name], values, rtol=0, atol=1e-10)


def test_a_write_protected_file_is_not_replaced(path, monkeypatch):
    path.write_text("precious")
    monkeypatch.setattr("os.access", lambda *_: False)  # no mode would stop root
    with pytest.raises(PermissionError, match="write-protected"):
        nn.save(net(), path)
    assert path.read_text() == "precious"


def test_an_encoder_goes_with_its_model_as_extra(path):
    encoder, extra = nn.TableEncoder().fit({"a": [1, 3]}), {}
    with pytest.raises(TypeError, match=r"'encoder' is no tensor.*`extra`"):
        nn.save({"encoder": encoder}, path)
    nn.save(net(), path, extra={"encoder": encoder})
    nn.load(path, into=net(), extra=extra)
    assert extra["encoder"].transform({"a": [4]}).tolist() == [[2]]


def test_weights_alone_can_be_taken_from_a_checkpoint(path):
    model = net()
    nn.save(model, path, optimizer=nn.optim.SGD(model.parameters()))
    twin = net()
    autograd.seed(3)
    assert state(nn.load(path, twin)) == state(model)
    assert autograd.rand().item() == np.random.default_rng(3).random()


def test_part_of_a_file_can_be_loaded(path):
    model, twin = net(), net()
    nn.save(model[:2], path)
    nn.load(path, twin, strict=False)
    assert state(twin[:2]) == state(model[:2]) and state(twin) != state(model)
    with pytest.raises(ValueError, match="none of its names"):
        nn.load(path, nn.Linear(2, 3), strict=False)


def test_files_of_format_1_open():
    """These files stand for those that users have. Never write them again: add new ones."""
    assert nn.load(FILES / "tensors-1.safetensors")["b"].tolist() == [[1, 0], [0, 1]]
    model = nn.load(FILES / "module-1.safetensors", into=net())
    assert model[0].weight.tolist() == [[0.25, 0.5], [0.75, 1.0], [1.25, 1.5]]
    assert model[1].running_var.tolist() == [0.25, 0.5, 0.75]

    twin, extra = net(), {}
    optimizer = nn.optim.Adam(twin.parameters())
    scheduler = nn.optim.StepLR(optimizer, 9)
    parts = {"optimizer": optimizer, "scheduler": scheduler, "extra": extra}
    nn.load(FILES / "checkpoint-1.safetensors", into=twin, **parts)
    assert state(twin) == state(model)
    assert extra.pop("labels").tolist() == ["é", "b"] and extra.pop("curve").tolist() == [2.0, 1.0]
    assert extra == {"epoch": 1, "best": np.inf, "notes": {(1, "a"): [None, True, b"\xff"]}}
    assert optimizer.state[twin[2].bias]["exp_avg"].item() == pytest.approx(0.2)
    scheduler.step()
    assert scheduler.get_last_lr() == [0.125]
    assert autograd.rand().item() == np.random.default_rng(7).random()


def test_a_registered_class_comes_back_with_any_plain_state(path, monkeypatch):
    monkeypatch.setitem(storage.content.REGISTERED, "Box", None)  # so that it is removed again

    @storage.register
    class Box(dict):
        def _to_file(self):
            return dict(self)

        @classmethod
        def _from_file(cls, state):
            return cls(state)

    labels = [np.array(["é", "b"]), np.array([["a", None, 1]], object), np.array([b"x"])]
    content = {1: np.ones(2), "1": np.zeros(1), (2, "a"): [None, True, -np.inf, {"tuple": 10**30}]}
    labels += [
        np.array([b"\xff"]),
        np.array(["é"], "T"),
        np.array([], str),
        np.array([b""], object),
    ]
    times = [np.array(["2020-02-02", "NaT"], "M8[ns]"), np.array([[3]], "m8[D]")]
    box = Box(content, labels=labels, inner=Box(times=times, gap=np.nan))
    nn.save(box, path)
    with safetensors.safe_open(path, "np") as file:  # NaN and Infinity are no JSON
        json.loads(file.metadata()["content"], parse_constant=pytest.fail)
    assert repr(nn.load(path)) == repr(box) and type(nn.load(path)["inner"]) is Box
    with pytest.raises(TypeError, match="estimator/rate, which is a function"):
        nn.save(Box(rate=lambda k: k), path)
    with pytest.raises(ValueError, match="without `into`"):
        nn.load(path, into=net())
    rewrite(path, content=json.dumps({"estimator": {"class": "Crate", "state": None}}))
    with pytest.raises(ValueError, match=r"'Crate'.*upgrade"):
        nn.load(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:-1]), "cut short"),
        (lambda p: p.write_bytes(p.read_bytes()[:40]), "cut short"),
        (lambda p: p.write_bytes(b""), "cut short"),
        (lambda p: p.write_bytes(pickle.dumps({"a": 1})), "not a safetensors file"),
        (lambda p: safetensors.numpy.save_file({"other": np.ones(1)}, p), "lacks '0.weight'"),
        (lambda p: rewrite(p, format_version="2"), "version 2.*newer"),
        (lambda p: rewrite(p, format_version="one"), "damaged"),
        (lambda p: rewrite(p, kind="poem"), "damaged"),
        (lambda p: rewrite(p, content="{"), "damaged"),
        (lambda p: rewrite(p, content='{"extra": {"array": "gone"}}'), "damaged"),
        (lambda p: nn.save(net(4), p), r"\(4, 2\).*\(3, 2\)"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(path, spoil, message):
    nn.save(net(), path)
    spoil(path)
    model = net()
    before = state(model)
    with pytest.raises(ValueError, match=f"model.safetensors.*{message}"):
        nn.load(path, into=model)
    assert state(model) == before


@pytest.mark.parametrize(
    ("optimizer", "schedule", "message"),
    [
        (lambda m: nn.optim.AdamW(m.parameters()), nn.optim.StepLR, "Adam, not of AdamW"),
        (lambda m: nn.optim.Adam(m[0].parameters()), nn.optim.StepLR, "groups of"),
        (lambda m: nn.optim.Adam(m.parameters()), nn.optim.CosineAnnealingLR, "not of Cosine"),
        (
            lambda m: nn.optim.Adam([m.parameters()[i] for i in (0, 1, 3, 2, 4, 5)]),  # same shapes
            nn.optim.StepLR,
            "has '1.weight' where this one has '1.bias'",
        ),
    ],
)
def test_a_checkpoint_is_loaded_whole_or_not_at_all(optimizer, schedule, message):
    model = net()
    before, scheduler = state(model), schedule(optimizer(model), 5)
    parts = {"optimizer": scheduler.optimizer, "scheduler": scheduler}
    with pytest.raises(ValueError, match=message):
        nn.load(FILES / "checkpoint-1.safetensors", model, **parts)
    assert state(model) == before and scheduler.get_last_lr() == [0.001]


def test_misuse(path):
    with pytest.raises(FileNotFoundError):
        nn.load(path)
    with pytest.raises(FileNotFoundError, match="folder"):
        nn.save(net(), path / "inner")
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        nn.save(path, net())
    model = net()
    nn.save(model, path)
    with pytest.raises(ValueError, match="into=module"):
        nn.load(path)
    with pytest.raises(ValueError, match="not a checkpoint"):
        nn.load(path, model, optimizer=nn.optim.SGD(model.parameters()))


# With a limit on the size of files, a write fails as on a full disk, or else ends the process.
SAVE_UNDER_A_LIMIT = """
import resource, signal, sys, nn
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
nn.save(nn.Linear(500, 500), sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize("reaction", ["SIG_IGN", "SIG_DFL"])
def test_a_save_that_fails_or_is_killed_leaves_the_old_file(path, reaction):
    model = net()
    nn.save(model, path)
    command = [sys.executable, "-B", "-c", SAVE_UNDER_A_LIMIT, path, reaction]
    result = subprocess.run(command, capture_output=True, text=True, cwd=FILES.parents[2])
    if reaction == "SIG_IGN":
        assert "OSError" in result.stderr and list(path.parent.iterdir()) == [path]
    else:
        assert result.returncode < 0
    assert state(nn.load(path, net())) == state(model)


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and file modes")
def test_saving_again_keeps_a_link_and_the_permissions(path):
    nn.save(net(), path)
    path.chmod(0o600)
    link, model = path.with_name("latest"), net()
    link.symlink_to(path)
    nn.save(model, link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert state(nn.load(path, net())) == state(model)


@pytest.mark.full
def test_weights_move_to_and_from_pytorch(path):
    import safetensors.torch
    import torch

    theirs = torch.nn.Sequential(
        torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 1)
    )
    theirs(torch.arange(8.0).reshape(4, 2))
    safetensors.torch.save_file(theirs.state_dict(), path)
    assert state(nn.load(path, into=net())) == state(theirs)

    ours = net()
    nn.save(ours, path)
    theirs.load_state_dict(safetensors.torch.load_file(path))
    assert state(theirs) == state(ours)

    safetensors.torch.save_file(theirs.bfloat16().state_dict(), path)
    assert state(nn.load(path, into=ours)) == state(theirs)

    safetensors.torch.save_file({"w": torch.ones(2).to(torch.float8_e4m3fn)}, path)
    with pytest.raises(ValueError, match=r"'w' as F8_E4M3.*float32"):
        nn.load(path)


def tied(library):
    model = library.Sequential(library.Embedding(5, 3), library.Linear(3, 5))
    model[1].weight = model[0].weight
    return model


@pytest.mark.full
def test_tied_weights_come_from_save_model(path):
    import safetensors.torch
    import torch

    theirs = tied(torch.nn)
    safetensors.torch.save_model(theirs, path)
    assert state(nn.load(path, into=tied(nn))) == state(theirs)


@pytest.mark.parametrize("name", ["0.weight", "1.weight"])
def test_a_tied_weight_needs_only_one_of_its_names(path, name):
    safetensors.numpy.save_file({name: np.ones((5, 3)), "1.bias": np.zeros(5)}, path)
    model = nn.load(path, into=tied(nn))
    assert model[1].weight is model[0].weight and (model[0].weight.numpy() == 1).all()
    with pytest.raises(ValueError, match="lacks"):
        nn.load(path, into=nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5)))


def test_a_foreign_file_loads_as_a_dict_with_bfloat16_widened(path):
    header = {
        "__metadata__": {"checksum": "another library's"},
        "w": {"dtype": "BF16", "shape": [1, 3], "data_offsets": [0, 6]},
        "n": {"dtype": "U8", "shape": [], "data_offsets": [6, 7]},
    }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + bytes.fromhex("803f 20c0 807f 07"))
    tensors = nn.load(path)
    assert tensors["w"].tolist() == [[1, -2.5, np.inf]] and tensors["w"].dtype == np.float32
    assert tensors["n"].item() == 7


def test_every_flipped_bit_is_refused(path):
    model = nn.Linear(2, 1)
    nn.save(model, path, extra={"epoch": 3})
    whole, before = path.read_bytes(), state(model)
    for bit in range(8 * len(whole)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        with path.open("r+b") as file:
            file.write(damaged)
        with pytest.raises(ValueError, match=r"model\.safetensors"):
            nn.load(path, into=model)
    assert state(model) == before


def two_players(seed, named=False):
    autograd.seed(seed)
    model = nn.ModuleDict({"a": nn.MLP([2, 4, 2], dropout=0.2), "b": nn.Linear(2, 1)})
    optimizers = [nn.optim.Adam(model[key].parameters(), lr=0.1) for key in "ab"]
    warm_up = [nn.optim.LinearLR(optimizers[0]), nn.optim.ExponentialLR(optimizers[0], 0.8)]
    schedulers = [
        nn.optim.SequentialLR(optimizers[0], warm_up, [4]),
        nn.optim.OneCycleLR(optimizers[1], 0.1, 9),
    ]
    if named:
        optimizers = dict(zip("ab", optimizers, strict=True))
    return model, {"optimizer": optimizers, "scheduler": schedulers}


def play(model, parts, steps):
    for _ in range(steps):
        model.zero_grad()
        (model["b"](model["a"](autograd.randn(8, 2))) ** 2).mean().backward()
        for scheduler in parts["scheduler"]:
            scheduler.optimizer.step()
            scheduler.step()
    return state(model)


@pytest.mark.parametrize("named", [False, True])
def test_a_run_with_two_optimisers_resumes(path, named):
    model, parts = two_players(0, named)
    play(model, parts, 3)
    nn.save(model, path, **parts)
    unbroken = play(model, parts, 5)
    model, parts = two_players(1, named)
    nn.load(path, into=model, **parts)
    assert play(model, parts, 5) == unbroken


def test_optimisers_are_not_mixed_up(path):
    model, parts = two_players(0)
    nn.save(model, path, **parts)
    with pytest.raises(ValueError, match=r"has 'a.0.weight' where this one has 'b.weight'"):
        nn.load(path, model, optimizer=parts["optimizer"][::-1])
    with pytest.raises(ValueError, match="with 2 as `optimizer=`, and is now given 1"):
        nn.load(path, model, optimizer=parts["optimizer"][0])


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_picture_that_does_not_fit_on_the_disk_leaves_the_old_one(tmp_path):
    path = tmp_path / "graph.dot"
    path.write_text("old")
    program = SAVE_UNDER_A_LIMIT.replace("100_000", "100").replace(
        "nn.save(nn.Linear(500, 500), sys.argv[1])",
        "import autograd; autograd.draw(nn.Linear(1, 1)([1.0]), sys.argv[1])",
    )
    command = [sys.executable, "-B", "-c", program, path, "SIG_IGN"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=FILES.parents[2])
    assert "OSError" in result.stderr and list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


class Shuffler:
    """A user's sampler, with any kind of generator."""

    def __init__(self, rng):
        self.rng = rng

    def __iter__(self):
        order = list(range(12))
        self.rng.shuffle(order)
        return iter(order)


LOADERS = {
    "seed": lambda: {"shuffle": True, "generator": 1},
    "Philox": lambda: {"shuffle": True, "generator": np.random.Generator(np.random.Philox(1))},
    "stream": lambda: {
        "shuffle": True,
        "generator": SimpleNamespace(stream=np.random.default_rng(1)),
    },
    "RandomState": lambda: {"sampler": Shuffler(np.random.RandomState(1))},
    "Random": lambda: {"sampler": Shuffler(random.Random(1))},
}


def run_with_a_loader(options):
    rows, model = (
        nn.utils.data.TensorDataset(*nn.datasets.moons(12, random_state=0)),
        nn.Linear(2, 2),
    )
    return (
        model,
        nn.optim.SGD(model.parameters(), 0.1),
        nn.utils.data.DataLoader(rows, 4, **options()),
    )


@pytest.mark.parametrize("options", LOADERS.values(), ids=LOADERS)
def test_a_loader_with_its_own_generator_resumes(path, options):
    model, optimizer, loader = run_with_a_loader(options)
    first = [x.tolist() for x, _ in loader]
    nn.save(model, path, optimizer=optimizer, loader=loader)
    model, optimizer, resumed = run_with_a_loader(options)
    nn.load(path, model, optimizer=optimizer, loader=resumed)
    assert [x.tolist() for x, _ in resumed] == [x.tolist() for x, _ in loader] != first
    with pytest.raises(ValueError, match="loader with the generators"):
        nn.load(path, model, optimizer=optimizer, loader=run_with_a_loader(dict)[2])

"""Random NumPy programs that share memory and write to it, run on arrays and on Tensors.

Each must give NumPy's values and the gradient of finite differences, with no warning. A statement
raises on Tensors exactly if it does on arrays.
"""

import warnings

import numpy as np
import pytest

import autograd
from autograd import Tensor
from autograd.memory import views
from autograd.ops import persistent

HELPERS = """
def centre(v):
    v -= v.mean() * 0.9

def scale_rows(a, c):
    for row in a:
        row *= c

def shifted(v, c):
    v += c
    return v

def fill(out, source, c):
    for i in range(len(out)):
        out[i] = source[i] * c

def running(out, c):
    for i in range(1, len(out)):
        out[i] = out[i] + np.sin(out[i - 1]) * c

def data(v):
    return v if isinstance(v, np.ndarray) else v.data

def refused(write):
    try:
        write()
    except ValueError:
        return
    raise AssertionError("a read-only view was written to")
"""
VIEWS = [
    "{}", "{}[{k}]", "{}[{k}]", "{}[{k}]", "{}[{k}]", "{}.T", "{}.T", "{}[None]", "np.flip({})",
    "np.swapaxes({}, 0, -1)", "np.squeeze({})", "np.real({})", "np.array_split({}, 2)[0]",
    "np.atleast_2d({})", "{}.astype(float, copy=False)", "np.expand_dims({}, -1)",
    "{0}[{0}.reshape(len({0}), -1)[:, 0].argmax()]", "np.einsum('...i->i...', {})",
    # Views or copies, depending on the layout in memory.
    "{}.reshape(-1)", "{}.reshape(-1)", "{}.ravel()", "{}.reshape(-1, 1)", "{}.reshape({s})",
    "{}.reshape({s})", "{}.reshape({s}, order='F')", "{}.ravel('F')",
    # Read-only views.
    "np.broadcast_to({0}, (2, *{0}.shape))", "np.diagonal(np.atleast_2d({}))",
    "np.lib.stride_tricks.sliding_window_view({}, 1, 0)",
]  # fmt: skip
COPIES = [
    "{}.copy()", "{}.flatten()", "{}.astype(float)", "np.tile({}, 1)", "np.repeat({}, 1, 0)",
    "np.pad({}, 0)", "+{}", "np.sin({})", "{} * {c}", "{}[[0, 0]]", "np.roll({}, 0)", "np.copy({})",
    "np.zeros_like({})", "np.take({}, [0], 0)", "np.clip({}, None, None)", "np.nan_to_num({})",
]  # fmt: skip
WRITES = [
    "{t} += {v}", "{t} -= {v}", "{t} *= {v}", "{t} /= {v}", "{t}[{k}] += {e}", "{t}[{k}] *= {e}",
    "{t}[{k}] = {e}", "{t}[{k}] = {e}", "{t}[...] = {v}", "{t}[[0, -1, 0]] = {e}",
    "{t}[:1][-1] = {e}", "{t}.T[-1] = {e}", "{t}.reshape(-1)[-1] = {e}", "{t}[::-1] = {t}",
    "{t}[{t} > 1.2345] = {e}", "np.add({t}, {v}, out={t})", "np.sin({t} + {v}, out={t})",
    "np.multiply({t}, {v}, out={t}, where={t} > 1.2345)", "np.cumsum({t} * {c}, 0, out={t})",
    "np.copyto({t}, {v})", "np.add.at({t}, [0, 0], {e})", "{t}.fill({e})", "np.put({t}, [0], {e})",
    "{t} += np.arange({t}.size).reshape({t}.shape) % 3 * {c}; {t}.sort()",
    "{t} @= np.tri({t}.shape[-1]) * {e}", "centre({t})", "scale_rows({t}, {c})",
    "{t} = shifted({t}, {c})", "running({t}, {c})", "fill({t}, {w}, {c})",
]  # fmt: skip
UNTRACKED_WRITES = ["data({t})[{k}] = {c}", "held = data({t})", "held *= {c}", "held += 1"]
MODES = ["grad", "tracked", "untracked"] * 3 + ["vmap", "scan", "compile"]


class Program:
    """Makes up its statements while it runs on arrays."""

    def __init__(self, seed, uses_data):
        self.rng = np.random.default_rng(seed)
        self.start = self.rng.uniform(0.5, 1.5, self.pick([(3, 4), (3, 4), (2, 3, 2)]))
        self.writes = WRITES + UNTRACKED_WRITES * 2 * uses_data
        self.space = {"np": np, "x": self.start, "held": np.ones(1)}
        exec(HELPERS, self.space)
        self.lines, self.names = [], ["v0"]
        self.add("v0 = x * 1.0")
        for _ in range(self.rng.integers(2, 12)):
            self.pick([self.view, self.view, self.view, self.copy, *[self.write] * 3])()
        terms = (f"np.sum(np.cos({name} * {self.number()}))" for name in self.names)
        self.add(f"loss = np.sum(x) + np.sum(np.cos(held)) + {' + '.join(terms)}")
        self.source = "def f(x):\n    held = np.ones(1)\n"
        self.source += "".join(f"    {line}\n" for line in [*self.lines, "return loss"])
        space = {"np": np}
        exec(HELPERS + self.source, space)
        self.function = space["f"]

    def add(self, line):
        exec(line, self.space)
        self.lines.append(line)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def number(self):
        return round(self.rng.uniform(1.1, 1.9), 6)

    def key(self, name):
        def part(n):
            return self.pick([str(self.rng.integers(n)), ":", "::-1", "::2", f"{n // 2}:", ":1"])

        shape = self.space[name].shape
        return ", ".join(map(part, shape[: self.rng.integers(1, len(shape) + 1)]))

    def bind(self, forms):
        name = self.pick(self.names)
        size = self.space[name].size
        shape = self.pick([(n, size // n) for n in range(1, size + 1) if size % n == 0])
        expression = self.pick(forms).format(name, k=self.key(name), s=shape, c=self.number())
        if np.ndim(eval(expression, self.space)):
            self.names.append(f"v{len(self.lines)}")
            self.add(f"{self.names[-1]} = {expression}")

    def view(self):
        self.bind(VIEWS)

    def copy(self):
        self.bind(COPIES)

    def write(self):
        name, other = self.pick(self.names), self.pick(self.names)
        if not self.space[name].flags.writeable:
            return self.add(f"refused(lambda: {name}.fill(1.0))")
        place = ", ".join(str(self.rng.integers(n)) for n in self.space[other].shape)
        entry = self.pick([self.number(), f"np.sin({other}[{place}]) + {self.number()}"])
        whole = self.pick([x for x in self.names if self.space[x].shape == self.space[name].shape])
        values = self.pick([entry, f"np.sin({whole}) + {self.number()}"])
        fields = {"t": name, "k": self.key(name), "e": f"({entry})", "v": f"({values})", "w": whole}
        self.add(self.pick(self.writes).format(c=self.number(), **fields))


def loss_and_gradient(f, start, mode, seed):
    if mode in ("tracked", "untracked"):
        x = Tensor(start, requires_grad=mode == "tracked")
        loss = f(x)
        if mode == "tracked":
            loss.backward(create_graph=seed % 2 == 0)
        return loss.item(), None if x.grad is None else x.grad.numpy()
    both = autograd.value_and_grad(f)
    if mode == "vmap":
        return [x[1] for x in autograd.vmap(both)(np.stack([start[::-1], start]))]
    if mode == "scan":
        scanned = autograd.value_and_grad(
            lambda xs: autograd.scan(lambda c, x: (c, f(x)), 0, xs)[1][1]
        )
        loss, gradient = scanned(np.stack([start[::-1], start]))
        return loss, gradient[1]
    if mode == "compile":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", autograd.CompileWarning)  # that it runs eagerly
            compiled = autograd.compile(both, backend="numpy")
            results = [compiled(x) for x in (start[::-1].copy(), start * 0.9, start * 1.1, start)]
        return [x.numpy() for x in results[-1]]
    return both(start)


def check(seed):
    mode = MODES[seed % len(MODES)]
    program = Program(seed, uses_data=mode == "untracked")
    f, start = program.function, program.start
    try:
        loss, gradient = loss_and_gradient(f, start, mode, seed // len(MODES))
        assert loss == pytest.approx(program.space["loss"], abs=1e-9)
        if gradient is not None:
            direction = program.rng.normal(size=start.shape)
            at = [f(start + t * 1e-6 * direction) for t in (-2, -1, 1, 2)]
            slope = np.dot(at, [1, -8, 8, -1]) / 12e-6
            assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-5, abs=1e-6)
    except Exception as error:
        error.add_note(f"seed {seed}, mode {mode}\n{program.source}")
        raise


@pytest.mark.parametrize(
    "seeds",
    [
        range(400),
        *(
            pytest.param(range(n, n + 1200), marks=pytest.mark.full)
            for n in range(400, 10_000, 1200)
        ),
    ],
    ids=str,
)
@pytest.mark.thinned(4)
def test_a_program_gives_numpys_result(seeds, monkeypatch):
    for seed in seeds:
        # Small arrays and short chains of views then take the paths of large and long ones.
        monkeypatch.setattr(persistent, "LEAST_BYTES", 0 if seed % 5 < 3 else 1024)
        monkeypatch.setattr(views, "MOST_STEPS", 1 if seed % 7 == 0 else 8)
        check(seed)

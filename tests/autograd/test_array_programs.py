"""Random NumPy programs that share memory and write to it, on arrays and on Tensors in step.

Tensors must warn at the first statement that reads other numbers than the arrays do, and not
before. A program that ends without a word must have NumPy's value and its finite differences.
"""

import warnings
from collections import Counter

import numpy as np
import pytest

import autograd
from autograd import GraphWarning, Tensor
from autograd.core.node import raw
from autograd.ops import drafts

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
"""
VIEWS = [
    "{}[{k}]", "{}[{k}]", "{}[{k}]", "{}.T", "{}.reshape(-1)", "{}.ravel()", "{}[None]",
    "np.flip({})", "np.swapaxes({}, 0, -1)", "np.squeeze({})", "{}.reshape(-1, 1)", "np.real({})",
    "np.array_split({}, 2)[0]", "np.atleast_2d({})", "{}.astype(float, copy=False)",
]  # fmt: skip
COPIES = [
    "{}.copy()", "{}.flatten()", "{}.astype(float)", "np.tile({}, 1)", "np.repeat({}, 1, 0)",
    "np.pad({}, 0)", "+{}", "np.sin({})", "{} * {c}", "{}[[0, 0]]", "np.roll({}, 0)",
    "np.zeros_like({})", "np.take({}, [0], 0)", "np.clip({}, None, None)", "np.nan_to_num({})",
]  # fmt: skip


class Program:
    """Makes up its statements while it runs on arrays. Each comes with what it reads."""

    def __init__(self, seed, keeps_slices):
        self.rng, self.keeps_slices = np.random.default_rng(seed), keeps_slices
        self.start = self.rng.uniform(0.5, 1.5, (3, 4))
        self.space = self.new_space(self.start)
        self.statements = []
        self.cut_from = {"v0": ()}  # for each name in use, the arrays that it is a slice of
        self.unsure = False  # whether a warning is in order even where the numbers agree
        self.add("v0 = x * 1.0", [])
        for _ in range(self.rng.integers(2, 9)):
            self.pick([self.view, self.view, self.copy, self.update, self.assign, self.call])()
        names = [name for name in self.cut_from if self.rng.random() < 0.4] or [self.name()]
        terms = (f"np.sum(np.cos({name} * {self.number()}))" for name in names)
        self.add(f"loss = np.sum(x) + {' + '.join(terms)}", names)

    @staticmethod
    def new_space(x):
        space = {"np": np, "x": x}
        exec(HELPERS, space)
        return space

    def value(self, x):
        space = self.new_space(x)
        for code, *_ in self.statements:
            exec(code, space)
        return space["loss"]

    def add(self, line, reads):
        expected = [np.array(eval(read, self.space)) for read in reads]
        exec(code := compile(line, line, "exec"), self.space)
        self.statements.append((code, dict(zip(reads, expected, strict=True)), self.unsure))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def number(self):
        return round(self.rng.uniform(1.1, 1.9), 6)

    def name(self):
        return self.pick(list(self.cut_from))

    def key(self, name):
        def part(n):
            return self.pick([str(self.rng.integers(n)), ":", "::-1", "::2", f"{n // 2}:", ":1"])

        shape = self.space[name].shape
        return ", ".join(map(part, shape[: self.rng.integers(1, len(shape) + 1)]))

    def bind(self, expression, source, is_view):
        array, result = self.space[source], eval(expression, self.space)
        if np.ndim(result):
            # Whether a reshape copies depends on the layout in memory, so it always counts.
            self.unsure |= is_view and not np.shares_memory(array, result)
            new = f"v{len(self.statements)}"
            self.add(f"{new} = {expression}", [] if is_view else [source])
            same = expression == source or result is array
            parents = self.cut_from[source] if same else (*self.cut_from[source], array)
            self.cut_from[new] = parents if is_view else ()

    def view(self):
        name = self.name()
        self.bind(self.pick([*VIEWS, "{}", "{}"]).format(name, k=self.key(name)), name, True)

    def copy(self):
        name, form = self.name(), self.pick(COPIES)
        if "zeros_like" in form:
            self.unsure = True  # zeros stay zeros under some writes
            self.add(f"{(new := f'v{len(self.statements)}')} = {form.format(name)}", [])
            self.cut_from[new] = ()
        else:
            self.bind(form.format(name, c=self.number()), name, False)

    def operand(self, shape):
        """An expression that broadcasts to `shape`, and what it reads."""
        fitting = [name for name in self.cut_from if self.space[name].shape == shape]
        name = self.name()
        entry = f"{name}[{', '.join(str(self.rng.integers(n)) for n in self.space[name].shape)}]"
        read = self.pick([None, entry, *fitting])
        return (
            (f"{self.number()}", []) if not read else (f"np.sin({read}) + {self.number()}", [read])
        )

    def written(self, name):
        """Outside a transform, a slice from before an update is a snapshot by design."""
        if not self.keeps_slices:
            array = self.space[name]
            self.cut_from = {
                other: parents
                for other, parents in self.cut_from.items()
                if not any(parent is array for parent in parents)
            }

    def update(self):
        name = self.name()
        target = self.pick([name, f"{name}[{self.key(name)}]"])
        operand, reads = self.operand(np.shape(eval(target, self.space)))
        self.add(f"{target} {self.pick('+-*/')}= {operand}", [target, *reads])
        self.written(name)

    def assign(self):
        name = self.name()
        target = f"{name}[{self.pick([self.key(name), '...', '[0, -1, 0]'])}]"
        if self.rng.random() < 0.2 and self.space[name].ndim > 1:
            target = f"{name}[0][-1]"
        operand, reads = self.operand(np.shape(eval(target, self.space)))
        self.add(f"{target} = {operand}", reads)
        self.written(name)

    def call(self):
        name, other, c = self.name(), self.name(), self.number()
        forms = ["centre({0})", "scale_rows({0}, {2})", "{0} = shifted({0}, {2})"]
        overlap = np.shares_memory(self.space[name], self.space[other])
        fits = self.space[name].shape == self.space[other].shape
        if fits and (self.keeps_slices or not overlap) and self.rng.random() < 0.4:
            self.unsure |= overlap
            self.add(f"fill({name}, {other}, {c})", [other])
        elif len(self.space[name]) > 1 and self.rng.random() < 0.3:
            self.add(f"running({name}, {c})", [name])
        else:
            self.add(self.pick(forms).format(name, other, c), [name])
        self.written(name)

    def on_tensors(self, x):
        """The loss, or None after a warning that was due."""
        space, text = self.new_space(x), [code.co_filename for code, *_ in self.statements]
        for code, reads, unsure in self.statements:
            arrays = {k: np.asarray(raw(v)) for k, v in space.items() if isinstance(v, Tensor)}
            differs = any(not np.allclose(eval(k, arrays), v, 0, 1e-11) for k, v in reads.items())
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", GraphWarning)
                exec(code, space)
            assert caught or not differs, f"silent difference in {code.co_filename} of {text}"
            assert differs or unsure or not caught, f"false alarm in {code.co_filename} of {text}"
            if caught:
                return None
        return space["loss"]


def outcome(seed):
    mode = ("transform", "tracked", "untracked")[seed % 3]
    program = Program(seed, keeps_slices=mode == "transform")
    x = Tensor(program.start, requires_grad=mode == "tracked")
    if mode == "transform":
        losses = []

        def function(x):
            losses.append(program.on_tensors(x))
            return x.sum() if losses[0] is None else losses[0]

        gradient, loss = autograd.grad(function)(x), losses[0]
    else:
        loss = program.on_tensors(x)
    if loss is None:
        return "warned"
    assert loss.item() == pytest.approx(program.space["loss"], abs=1e-10)
    if mode == "tracked":
        loss.backward(create_graph=seed % 2 == 0)
        gradient = x.grad
    if mode != "untracked":
        direction = program.rng.normal(size=x.shape)
        at = [program.value(program.start + t * 1e-5 * direction) for t in (-2, -1, 1, 2)]
        slope = np.dot(at, [1, -8, 8, -1]) / 12e-5
        assert (gradient.numpy() * direction).sum() == pytest.approx(slope, rel=1e-6, abs=1e-7)
    return "agreed"


@pytest.mark.parametrize(
    "seeds",
    [
        range(450),
        *(
            pytest.param(range(n, n + 2500), marks=pytest.mark.full)
            for n in range(450, 10_000, 2500)
        ),
    ],
    ids=str,
)
@pytest.mark.thinned(4)
def test_a_program_gives_numpys_result_or_a_word(seeds, monkeypatch):
    outcomes = Counter()
    for seed in seeds:
        monkeypatch.setattr(drafts, "LEAST_BYTES", 0 if seed % 5 < 3 else 1024)
        outcomes[outcome(seed)] += 1
    print(outcomes)
    assert min(outcomes["agreed"], outcomes["warned"]) > len(seeds) / 10

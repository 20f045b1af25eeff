"""Count the misses and the false alarms of `gradcheck`, beside those of other checkers.

    python -m benchmarks gradcheck

The others get the very same functions and faults, with float64 inputs and their default settings.
For PyTorch's, a function on our Tensors is wrapped in a `torch.autograd.Function` whose forward and
backward are ours.
"""

import time
import warnings
from collections import Counter

import numpy as np

import autograd
import nn
from autograd import Op, Tensor, gradcheck
from tests.autograd.check.layers import KINDS, SORTS, formula_of, right_chain
from tests.autograd.check.mutation import (
    FAULTS,
    cases_by_op,
    mutants,
    planted,
    random_function,
    whole_gradient,
)
from tests.autograd.check.scenarios import SCENARIOS, is_judged_rightly


def torch_accepts(function, inputs):
    import torch

    class Wrapped(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *tensors):
            ctx.leaves = [Tensor(t.detach().numpy(), requires_grad=True) for t in tensors]
            ctx.out = function(*ctx.leaves)
            return torch.tensor(ctx.out.numpy())

        @staticmethod
        def backward(ctx, g):
            for leaf in ctx.leaves:
                leaf.grad = 0.0
            # PyTorch demands exact zeros for g = 0, and our rule for cofactors leaves 1e-17.
            if g.any():
                ctx.out.backward(g.numpy())
            return tuple(torch.tensor(leaf.grad.numpy()) for leaf in ctx.leaves)

    tensors = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in inputs]
    return torch.autograd.gradcheck(Wrapped.apply, tensors, raise_exception=False)


def table(*rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def scipy_accepts(f, derivative, inputs):
    """`check_grad` gives a distance and no verdict. This allows 1e-5 of the gradient's length."""
    from scipy.optimize import check_grad

    def apart(vector):
        parts = np.split(vector, np.cumsum([x.size for x in inputs])[:-1])
        return [part.reshape(x.shape) for part, x in zip(parts, inputs, strict=True)]

    def joined(vector):
        parts = zip(derivative(*apart(vector)), inputs, strict=True)
        return np.hstack([d.reshape(*d.shape[: d.ndim - x.ndim], -1) for d, x in parts])

    point = np.concatenate(inputs, axis=None)
    distance = check_grad(lambda vector: f(*apart(vector)), joined, point)
    return distance <= 1e-5 * np.linalg.norm(joined(point))


def scipy_on_formula(chain, inputs):
    return scipy_accepts(*formula_of(chain), inputs)


def scipy_on_pair(chain, inputs):
    return scipy_accepts(chain.loss, chain.gradient, inputs)


def torch_on_chain(chain, inputs):
    import torch

    tensors = [torch.tensor(x, requires_grad=True) for x in inputs]
    return torch.autograd.gradcheck(chain.in_torch(), tensors, raise_exception=False)


def jax_on_chain(chain, inputs):
    import jax
    from jax.test_util import check_grads

    from autograd.check.jax.arrays import enable_x64

    with enable_x64(True):
        try:
            check_grads(chain.in_jax(), [*map(jax.numpy.asarray, inputs)], 1, modes=["rev"])
        except AssertionError:
            return False
    return True


PEERS = {
    "expected=": ("scipy.optimize.check_grad", scipy_on_formula),
    "backward=": ("scipy.optimize.check_grad", scipy_on_pair),
    "PyTorch": ("torch.autograd.gradcheck", torch_on_chain),
    "JAX": ("jax.test_util.check_grads", jax_on_chain),
}


def other_code(kinds=tuple(KINDS), faulty=120, right=200):
    """Chains of layers with backward passes derived by hand, in each kind of code."""
    rows = []
    for name in kinds:
        kind, (peer, accepts) = KINDS[name], PEERS[name]
        ours, theirs = Counter(), Counter()
        for chain in [*kind.faulty(faulty), *map(right_chain, range(right))]:
            report = kind.check(chain)
            accepted = bool(accepts(chain, [x.astype(np.float64) for x in chain.inputs]))
            if chain.fault:
                ours.update(caught=report.verdict == "fail", blamed=kind.blames(report, chain))
                theirs.update(caught=not accepted)
            else:
                ours[chain.sort] += bool(report)
                theirs[chain.sort] += accepted
        rows.append([name, "gradcheck", ours["caught"], ours["blamed"], *map(ours.get, SORTS)])
        rows.append(["", peer, theirs["caught"], "–", *map(theirs.get, SORTS)])
    passes = [f"pass of {right // len(SORTS)}: {sort}" for sort in SORTS]
    table(["code", "checker", f"caught of {faulty}", "blamed rightly", *passes], *rows)


def hard_situations(count=10):
    """Each situation in each library that has it, as a right function and with its fault."""
    rows = []
    for name, (_, libraries) in SCENARIOS.items():
        cases = [(library, seed) for library in libraries for seed in range(count)]
        caught, passed = (
            sum(is_judged_rightly(name, *case, faulty) for case in cases)
            for faulty in (True, False)
        )
        rows.append([name, ", ".join(libraries), len(cases), caught, passed])
    table(["situation", "in", "cases", "fault blamed rightly", "right one passes"], *rows)


def planted_faults():
    counts = {name: Counter() for name in FAULTS}
    mutated = set()
    for op in cases_by_op():
        for name, fault, function in mutants(op):
            right = whole_gradient(function)
            with planted(op, fault):
                report = gradcheck(function, *function.inputs, raise_on_failure=False)
                try:
                    shows = not np.allclose(whole_gradient(function), right, 1e-9, 1e-12)
                    accepted = torch_accepts(function, function.inputs)
                except ValueError:  # the fault keeps the backward pass of a solver from converging
                    shows, accepted = True, False
            counts[name].update(all=1, shows=shows)
            counts[name].update(ours=report.culprits == [op.name], torch=not accepted)
            mutated.add(op)
    counts[f"all, in {len(mutated)} ops"] = sum(counts.values(), Counter())
    table(
        [
            "fault",
            "planted",
            "change the whole gradient",
            "gradcheck blames that op alone",
            "PyTorch rejects",
        ],
        *([name, n["all"], n["shows"], n["ours"], n["torch"]] for name, n in counts.items()),
    )


def right_functions(count=1000):
    ours, rejected = Counter(), 0
    for seed in range(count):
        function = random_function(seed)
        report = gradcheck(function, *function.inputs, raise_on_failure=False)
        ours[report.verdict] += 1
        rejected += not torch_accepts(function, function.inputs)
    table(
        [f"{count} right functions", "pass", "inconclusive", "fail"],
        ["gradcheck", ours["pass"], ours["inconclusive"], ours["fail"]],
        ["PyTorch", count - rejected, "", rejected],
    )


def hard_cases():
    def wrong(factor):
        return Op("cube", lambda x: x**3, lambda g, out, x: g * factor * 3 * x**2)

    cases = {
        "right: log at 1e-7": (autograd.log, [1e-7]),
        "right: x² at 1.2e10": (lambda x: x**2, [1.2e10]),
        "right: sum(exp((1, 30)))": (lambda x: x.exp().sum(), [1.0, 30.0]),
        "right: 1e9 + sum(sin x)": (lambda x: 1e9 + x.sin().sum(), [1.0, 2.0]),
        "right: relu at 0": (autograd.relu, [-1.0, 0.0, 1.0]),
        "right: abs at 3e-7": (autograd.abs, [-1.0, 3e-7, 1.0]),
        "wrong: a flipped sign, times 1e-6": (lambda x: 1e-6 * wrong(-1)(x).sum(), [0.5, 1.0]),
        "wrong: a rule 0.05% too large": (wrong(1.0005), [0.5, 1.0]),
        "wrong: a rule behind a dead ReLU": (lambda x: (wrong(2)(x) - 9).relu(), [0.5, 1.0]),
        "wrong: a rule behind softmax().sum()": (lambda x: wrong(2)(x).softmax().sum(), [0.5, 1.0]),
    }
    table(
        ["gradient", "gradcheck", "PyTorch"],
        *(
            [
                name,
                gradcheck(f, x, raise_on_failure=False).verdict,
                "pass" if torch_accepts(f, [x]) else "fail",
            ]
            for name, (f, x) in cases.items()
        ),
    )


def large_model():
    autograd.seed(0)
    model, rng = nn.MLP([784, 256, 10]), np.random.default_rng(0)
    X, y = rng.random((128, 784)), rng.integers(10, size=128)
    start = time.process_time()
    report = gradcheck(lambda: nn.functional.cross_entropy(model(X), y), params=model)
    seconds, size = time.process_time() - start, sum(p.size for p in model.parameters())
    print(f"MLP with {size:,} parameters, batch 128: {report.verdict} in {seconds:.2f} s of CPU")


def main():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "gradcheck: inconclusive")
        other_code()
        hard_situations()
        planted_faults()
        right_functions()
        hard_cases()
        large_model()


if __name__ == "__main__":
    main()

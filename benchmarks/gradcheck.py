"""Count the misses and the false alarms of `gradcheck`, beside those of PyTorch's checker.

    python -m benchmarks gradcheck

PyTorch's checker gets the very same functions and faults: each is wrapped in a
`torch.autograd.Function` whose forward and backward are ours, and checked in float64 with the
default settings.
"""

import time
import warnings
from collections import Counter

import numpy as np

import autograd
import nn
from autograd import Op, Tensor, gradcheck
from tests.autograd.check.mutation import (
    FAULTS,
    cases_by_op,
    mutants,
    planted,
    random_function,
    whole_gradient,
)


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


def planted_faults():
    counts = {name: Counter() for name in FAULTS}
    mutated = set()
    for op in cases_by_op():
        for name, fault, function in mutants(op):
            right = whole_gradient(function)
            with planted(op, fault):
                shows = not np.allclose(whole_gradient(function), right, 1e-9, 1e-12)
                report = gradcheck(function, *function.inputs, raise_on_failure=False)
                accepted = torch_accepts(function, function.inputs)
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
        planted_faults()
        right_functions()
        hard_cases()
        large_model()


if __name__ == "__main__":
    main()

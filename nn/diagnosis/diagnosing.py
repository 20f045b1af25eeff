"""`diagnose`: the table of checks, and how their findings are put in order."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd import topological_order
from autograd.extend import quiet, switch
from nn.diagnosis import leaks, sizes, structure
from nn.diagnosis.measurements import Measurements, listed, owner_of
from nn.diagnosis.places import Fault
from nn.diagnosis.report import Diagnosis, Finding, LayerSizes
from nn.diagnosis.subject import Subject
from nn.module import Module
from nn.training.batches import Batches
from nn.training.loop import require_count
from nn.training.streams import is_stream


class Check(NamedTuple):
    """A kind of finding, and the function that looks for it.

    Attributes:
        is_symptom: whether it rests on sizes, which any fault above it in the table can upset.
            Such a check is left out for a model that has learnt, unless it is `always` made.
    """

    kind: str
    find: Callable[[Measurements], Fault | None]
    is_symptom: bool = False
    always: bool = False


# Causes come before their effects.
CHECKS = (
    Check("no gradient", structure.no_gradient),
    Check("not in the optimiser", structure.not_in_optimizer),
    Check("examples leak", leaks.leak),
    Check("output does not suit the loss", structure.unsuited_output),
    Check("no nonlinearity", structure.no_nonlinearity),
    Check("input scale", sizes.input_scale),
    Check("identical units", sizes.identical_units),
    Check("dead units", sizes.dead_units, is_symptom=True),
    Check("saturated units", sizes.saturated_units, is_symptom=True),
    Check("exploding gradient", sizes.exploding_gradient, is_symptom=True),
    Check("vanishing gradient", sizes.vanishing_gradient, is_symptom=True),
    Check("first loss far from chance", sizes.first_loss, is_symptom=True),
    Check("rate too high", sizes.high_rate, is_symptom=True, always=True),
    Check("rate too low", sizes.low_rate, is_symptom=True),
)
NOT_FINITE = "NaN or infinity"  # it leaves nothing else to measure
# These leave the sizes in a pass as they would be, so no symptom is put down to them.
CAUSE_NO_SYMPTOM = ("no gradient", "not in the optimiser", "no nonlinearity")


@quiet
def diagnose(
    model: object,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    loss: Callable[..., object],
    optimizer: object = None,
    batch_size: int | None = 32,
) -> Diagnosis:
    """Say why a network does not learn: each fault with its place, the evidence and a cure.

    It runs a few passes over one batch on a copy, so the model, the optimiser and the seed stay as
    they were. Without `y`, the target is X itself.

    These are the kinds of finding, and when each is reported:

    - NaN or infinity: one is in the data, or an op makes one that reaches the loss or a gradient.
    - no gradient: a weight that is not frozen is unused, or lies behind a cut in the graph or a
      step such as `round`.
    - not in the optimiser: a weight has a gradient, and no step will change it.
    - examples leak: in eval mode, one example's output depends on another's input.
    - output does not suit the loss: a softmax comes twice, targets are out of the output's range,
      or shapes broadcast.
    - no nonlinearity: the whole network is one linear map.
    - input scale: a column is over 25 in size, all are under 0.003, or one is 300 times the median.
    - identical units: half of a layer's units are copies of others, and stay so.
    - dead units: 90% of a layer's units are off for the whole batch.
    - saturated units: 60% of the inputs of a tanh or a sigmoid are in its flat ends.
    - exploding gradient: it grows 1,000-fold on its way back, or outputs grow past 10.
    - vanishing gradient: it shrinks 50,000-fold on its way back, or under SGD 2,000-fold.
    - first loss far from chance: it is 4 times that of a constant guess, or 50 times in a
      regression.
    - rate too high: six steps triple the loss.
    - rate too low: six steps lower the loss by under 0.06%, and far larger ones work.

    Args:
        model: an `nn.Module`, or a module of `glassgrad.torch` or of PyTorch.
        X: the rows, of which a batch is drawn.
        y: the label or the target of each row.
        loss: a function or a module `(output, y)`.
        optimizer: the one that trains the model. With None, the rate is not judged.
        batch_size: the rows in the batch; None for all of them, in their order.

    Returns:
        A `Diagnosis`, whose `.findings` begin with the root cause.

    >>> import nn
    >>> model = nn.Sequential(nn.MLP([2, 16, 2]), nn.Softmax())
    >>> finding = diagnose(model, *nn.datasets.moons(), loss=nn.CrossEntropyLoss()).findings[0]
    >>> finding.kind, finding.where
    ('output does not suit the loss', 'softmax in layer 1 (Softmax)')
    """
    if batch_size is not None:
        require_count("batch_size", batch_size)
    subject = _subject(model, loss, optimizer)
    if not subject.is_tensor(X) and is_stream(X):
        raise TypeError("diagnose takes rows, not batches: pass X, y = next(iter(loader))")
    data = subject.dataset(X, y)
    if entry := Batches(data, 1024, shuffle=False).first_not_finite():
        evidence, _, cure = entry.partition(". ")
        finding = Finding(NOT_FINITE, evidence.split()[0], f"{evidence}.", cure)
        return Diagnosis([finding], [], "The model was not run.")
    size = min(batch_size or len(data), len(data))
    order = np.random.default_rng(0).permutation(len(data)) if size < len(data) else data.rows
    batch, spare = data.gather(order[:size]), data.gather(np.roll(order, 1)[:size])[0]
    with subject.isolated(), switch("tracking", True):
        return _report(Measurements(subject, batch[0], batch[-1], spare))


def _subject(model: object, loss: object, optimizer: object) -> Subject:
    if isinstance(model, Module):
        return Subject(model, loss, optimizer)
    if any(kind.__module__ == "torch.nn.modules.module" for kind in type(model).__mro__):
        from nn.diagnosis.pytorch import TorchSubject  # PyTorch is optional

        return TorchSubject(model, loss, optimizer)
    cure = "its module_" if hasattr(model, "fit") else "nn.Sequential(function)"
    raise TypeError(f"diagnose takes a module, not a {type(model).__name__}: pass {cure}")


def _report(m: Measurements) -> Diagnosis:
    if not m.tensors:
        raise ValueError(f"{type(m.subject.model).__name__} has no parameters to train")
    spoilt = structure.not_finite(m)
    checks = [Check(NOT_FINITE, lambda m: spoilt)] if spoilt else CHECKS
    in_graph = set(topological_order(m.loss.node))
    findings: list[Finding] = []
    marks: dict[object, str] = {}
    for check in checks:
        if check.is_symptom and not check.always and m.has_learnt:
            continue
        if (fault := check.find(m)) is None:
            continue
        causes = [x for x in findings if x.cause is None and x.kind not in CAUSE_NO_SYMPTOM]
        cause = causes[-1] if causes and check.is_symptom else None
        (where, layer, call), evidence, cure = fault
        findings.append(Finding(check.kind, where, evidence, cure, layer, cause))
        if call is not None:
            # What lies behind a cut is not in the graph, so its first user is marked instead.
            near = [call, *(c for c in m.calls if call in c.inputs), m.loss]
            node = next(c.node for c in near if c.node in in_graph)
            marks[node] = f"{marks[node]}; {check.kind}" if node in marks else check.kind
    findings = sorted(findings, key=lambda x: findings.index(x.cause or x))
    layers = [
        LayerSizes(x.name, x.activation, x.gradient, math.nan if spoilt else m.update(x))
        for x in m.layers
    ]
    report = Diagnosis(findings, layers, _summary(m, spoilt is None))
    report._root, report._marks = m.loss.node, marks
    return report


def _summary(m: Measurements, is_finite: bool) -> str:
    text = f"The loss on {len(m.X)} examples is {m.first_loss:.3g}"
    text += f", and chance is {m.chance:.3g}." if is_finite and m.chance else "."
    if frozen := [owner_of(name) for name, p in m.tensors.items() if not p.requires_grad]:
        text += f" Frozen: {listed(frozen)}."
    return text + " Pass optimizer= to have the rate judged." * (m.subject.optimizer is None)

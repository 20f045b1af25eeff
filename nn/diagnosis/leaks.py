"""The check that each example's output depends on that example alone."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nn.diagnosis.measurements import Measurements, norm
from nn.diagnosis.places import Fault, Place, at_call
from nn.diagnosis.subject import Subject
from nn.diagnosis.trace import Array, ancestors

ROUNDING = 1e-5  # a smaller change, as a share of the largest entry, is not one


def leak(m: Measurements) -> Fault | None:
    """Replace one example, then all the others, and see whether the same entries change.

    Unlike a gradient, that also follows token indices and untracked ops.
    """
    subject, rows = m.subject, len(m.X)
    if rows < 3 or not m.output.value.ndim:
        return None
    chosen = rows // 2  # a recurrence along the batch would leave the first example alone
    is_chosen = (np.arange(rows) == chosen).reshape(-1, *[1] * (m.X.ndim - 1))
    batches = m.X, np.where(is_chosen, m.spare, m.X), np.where(is_chosen, m.X, m.spare)
    with _evaluating(subject):  # batch norm mixes examples on purpose while it trains
        base, one, others = map(subject.predict, batches)
        if _keeps_apart(base, one, others, rows):
            return None
        traces = [subject.trace(X, None) for X in batches]
        used = ancestors(traces[0].output)
        for call, *twins in zip(*(trace.calls for trace in traces), strict=False):
            if call in used and not _keeps_apart(call.value, twins[0].value, twins[1].value, rows):
                break
        else:
            call = traces[0].output
        if "batch_norm" in call.name:  # it has no running statistics
            return None
        share = _gradient_share(subject, m.X, chosen) if len(base) == rows else None
    twin = [c for c in m.calls if (c.name, c.module, c.line) == (call.name, call.module, call.line)]
    shapes = f"{call.inputs[0].value.shape} to {call.value.shape}" if call.inputs else "the data"
    evidence = (
        f"{share:.0%} of the gradient of one example's output lies in the inputs of others"
        if share
        else "One example's output changes when only the other examples do"
    )
    return Fault(
        Place(*at_call(m, call)[:2], twin[0] if twin else None),
        f"{evidence}. The {rows} examples are first mixed where {call.name} takes {shapes}.",
        "Keep the batch on an axis of its own: swap axes with transpose and not reshape, check "
        "each dim or axis, and give recurrent and attention layers batch_first=True.",
    )


@contextmanager
def _evaluating(subject: Subject) -> Iterator[None]:
    modes = [(module, module.training) for module in subject.model.modules()]
    subject.model.eval()
    yield
    for module, was_training in modes:
        module.training = was_training


def _keeps_apart(base: Array, one: Array, others: Array, rows: int) -> bool:
    """Whether along some axis that can hold the batch, no position follows both changes."""
    if not (base.shape == one.shape == others.shape and base.size and base.ndim):
        return True
    base = base.astype(float)
    least = ROUNDING * abs(base[np.isfinite(base)]).max(initial=0)
    by_one, by_others = abs(one - base) > least, abs(others - base) > least
    if not (by_one.any() and by_others.any()):
        return True
    for axis, length in enumerate(base.shape):
        rest = tuple(i for i in range(base.ndim) if i != axis)
        if length % rows == 0 and not (by_one.any(rest) & by_others.any(rest)).any():
            return True
    # Where no axis can hold the batch, as among the tokens that a mask has picked, entries count.
    return all(length % rows for length in base.shape) and not (by_one & by_others).any()


def _gradient_share(subject: Subject, X: Array, chosen: int) -> float | None:
    """The share of the squared gradient of one example's output that lies in other rows of X."""
    if X.dtype.kind != "f":
        return None
    x = subject.tensor(X).requires_grad_()
    output = subject.first_tensor(subject.model(x * 1))[chosen]
    if not output.requires_grad:
        return None
    direction = np.random.default_rng(0).normal(size=tuple(output.shape))
    (output * subject.tensor(np.asarray(direction, X.dtype))).sum().backward()
    if x.grad is None or not (total := norm(gradient := subject.array(x.grad))):
        return None
    return (norm(np.delete(gradient, chosen, 0)) / total) ** 2

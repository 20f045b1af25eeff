"""Checks of how the model, the loss and the optimiser are put together."""

import math

import numpy as np

from nn.diagnosis.measurements import (
    LOSSES,
    ON_NUMBERS,
    ON_SCORES,
    REARRANGING,
    Measurements,
    behind_rearranging,
    listed,
    norm,
    owner_of,
)
from nn.diagnosis.places import Fault, Place, at_call, at_layer, module_words
from nn.diagnosis.trace import Array, Call, ancestors, descendants

RANGES: dict[str, tuple[float, float]] = {"softmax": (0, 1), "sigmoid": (0, 1), "tanh": (-1, 1)}
RANGES |= {"relu": (0, math.inf), "softplus": (0, math.inf), "log_softmax": (-math.inf, 0)}
AFFINE = {
    *REARRANGING, "add", "subtract", "sum", "mean", "concatenate", "cat", "stack", "pad",
    "batch_norm", "avg_pool1d", "avg_pool2d", "adaptive_avg_pool2d",
}  # fmt: skip
SCALING = {"linear", "matmul", "multiply", "conv1d", "conv2d"}  # affine in each input by itself
STEPS = {"round", "floor", "ceil", "sign", "trunc", "rint", "hard_threshold", "heaviside"}
MASKING = {"", "where", "masked_fill", "triu", "tril"}  # their −∞ is meant


def _finite(x: Array | None) -> bool:
    return x is None or bool(np.isfinite(x).all())


def not_finite(m: Measurements) -> Fault | None:
    """The op that made the NaN or the infinity which reaches the loss or a weight's gradient."""
    if not math.isfinite(m.first_loss):
        call = m.loss
        while bad := [x for x in call.inputs if _is_spoilt(x)]:
            call = bad[0]
        for name, leaf in m.parameters.items():
            if leaf is call:
                place = Place(module_words(m, owner_of(name)), owner_of(name), call)
                return Fault(place, f"{name} is not finite.", "Start again from new weights.")
        return Fault(
            at_call(m, call),
            f"It gives {call.value[~np.isfinite(call.value)].flat[0]}{_from(call)}.",
            "Keep its input where the op is finite: clip it, add a small number, or use a stable "
            "form such as log_softmax. A softmax needs one entry that is not masked.",
        )
    if all(_finite(leaf.gradient) for leaf in m.parameters.values()):
        return None
    last = next(call for call in reversed(m.calls) if not _finite(call.gradient))
    users = [call for call in m.calls if last in call.inputs and call.gradient is not None]
    call = min(users, key=lambda user: user.name in AFFINE | SCALING | MASKING, default=last)
    return Fault(
        at_call(m, call),
        f"The loss is finite, but this op's gradient is not{_from(call)}.",
        "Keep its input where the slope is finite, as in sqrt(x + 1e-8). If a `where` discards "
        "the entry, mask the input as well.",
    )


def _is_spoilt(call: Call) -> bool:
    if _finite(call.value):
        return False
    is_mask = not (np.isnan(call.value) | np.isposinf(call.value)).any()
    return not is_mask or (call.name not in MASKING and _from_finite_or_spoilt(call))


def _from_finite_or_spoilt(call: Call) -> bool:
    """Whether an op made its −∞, and did not take it from a mask."""
    return all(_finite(x.value) or _is_spoilt(x) for x in call.inputs)


def _from(call: Call) -> str:
    ranges = [f"{x.value.min():.3g} to {x.value.max():.3g}" for x in call.inputs if x.value.size]
    return f", for inputs from {' and from '.join(ranges[:2])}" if ranges else ""


def unsuited_output(m: Measurements) -> Fault | None:
    """The last op before the loss gives something else than the loss takes."""
    known = [c for c in m.calls if c.name in LOSSES and c in m.from_data and c not in m.in_model]
    given = next(x for x in known[0].inputs if x in m.from_data) if known else m.output
    last, loss, out = behind_rearranging(given), known[0].name if known else "", given.value
    low, high = RANGES.get(last.name, (-math.inf, math.inf))
    place, rows = at_call(m, last), len(m.X)
    remove = f"Remove the {last.name} before the loss."
    if last.name in ("softmax", "log_softmax") and last.value.shape[1:] == (1,):
        return Fault(place, "The softmax of one score is always 1.", f"{remove} Use a sigmoid.")
    is_squashed = last.name in ("softmax", "sigmoid", "tanh", "relu")
    if loss in ON_SCORES and is_squashed and (last.name != "relu" or not m.has_learnt):
        own = "softmax" if loss == "cross_entropy" else "sigmoid"
        evidence = f"{loss} takes raw scores and applies the {own} itself, but {last.name} has"
        return Fault(place, f"{evidence} already put them between {low} and {high}.", remove)
    total = np.exp(out).sum(min(1, out.ndim - 1)).mean() if loss == "nll_loss" else 1
    if abs(total - 1) > 0.02:
        evidence = f"nll_loss takes log-probabilities, but exp(output) sums to {total:.3g}, not 1."
        return Fault(
            place, evidence, "End the model in log_softmax, or use cross_entropy on scores."
        )
    share = np.mean((m.y < low - 0.1) | (m.y > high + 0.1))
    if m.loss_name in ON_NUMBERS and share > 0.1:
        evidence = f"{last.name} gives {low} to {high}, and {share:.0%} of the targets lie outside."
        return Fault(place, evidence, f"{remove} Or scale the targets to its range.")
    for call in m.calls:
        if rows > 1 and call not in m.in_model and _crosses_rows(m, call):
            return Fault(
                at_call(m, call),
                f"Shapes ({rows}, 1) and ({rows},) broadcast to ({rows}, {rows}), so the loss "
                "compares each output with every example's target.",
                "Give the output and the target the same shape.",
            )
    return None


def _crosses_rows(m: Measurements, call: Call) -> bool:
    """Whether a call in the loss pairs each of the n outputs with each of the n targets."""
    n, shapes = len(m.X), {x.value.shape for x in call.inputs}
    if call.name not in ON_NUMBERS:
        return shapes == {(n,), (n, 1)} and call.value.shape == (n, n)
    if shapes == {(n, n)}:
        return m.output.value.size == n
    return shapes == {(n,), (n, 1)} and m.subject.losses_broadcast


def no_gradient(m: Measurements) -> Fault | None:
    """Weights that are unused, or behind a cut in the graph or an op whose slope is 0."""
    trainable = [name for name, p in m.tensors.items() if p.requires_grad]
    if not trainable:
        place = Place(module_words(m, ""), "")
        return Fault(place, "Every parameter is frozen.", "Call requires_grad_(True).")
    sources = {id(call.source) for call in m.calls}  # a closure reaches the user's own weights
    by_closure = {
        n for n, p in zip(m.tensors, m.subject.originals, strict=False) if id(p) in sources
    }
    gradients = {name: leaf.gradient for name, leaf in m.parameters.items()}
    flat = [call for call in m.calls if call.name in STEPS and call.tracked]
    behind_step = set().union(*map(ancestors, flat[-1:]))
    missed = [
        name
        for name in trainable
        if name not in by_closure
        and (
            gradients.get(name) is None
            or (m.parameters[name] in behind_step and not norm(gradients[name]))
        )
    ]
    if not missed:
        return None
    leaves = [m.parameters[name] for name in missed if name in m.parameters]
    after = descendants(leaves, m.calls)
    cuts = [
        call
        for call in m.calls
        if (call.name in STEPS or not call.tracked)
        and any(x.tracked and x in after and not norm(x.gradient) for x in call.inputs)
    ]
    owners = [owner_of(name) for name in missed]
    words = listed([module_words(m, name) for name in owners])
    evidence = f"No gradient reaches {listed(missed)}"
    if not cuts:
        cure = "Use the layer's result in forward. If it is not meant to train, freeze it."
        return Fault(Place(words, owners[0]), f"{evidence}: the loss does not use it.", cure)
    cut = at_call(m, cuts[-1]).words.replace("identity", "detach", 1)
    if not cuts[-1].tracked and len(cuts[-1].inputs) > 1:
        cut = f"no_grad around {cut}"
    return Fault(
        Place(f"{words}, behind {cut}", owners[0], cuts[-1]),
        f"{evidence}: " + ("that op's slope is 0." if cuts[-1].tracked else "the graph is cut."),
        "Compute with tracked tensors throughout: no detach, no_grad, .data, .item() or .numpy(), "
        "and a smooth function in place of a step. If a layer is not meant to train, freeze it.",
    )


def not_in_optimizer(m: Measurements) -> Fault | None:
    """Weights that have a gradient, and that no step will change."""
    optimizer = m.subject.optimizer
    groups = optimizer.param_groups if optimizer else [{"params": m.tensors.values()}]
    held = {id(p) for group in groups for p in group["params"]} | set(map(id, m.subject.originals))
    names = {leaf: name for name, leaf in m.parameters.items()}
    leaves = [c for c in m.calls if not c.name and c in m.in_model and c.gradient is not None]
    loose = [leaf for leaf in leaves if id(leaf.source) not in held]
    if missed := [names[leaf] for leaf in loose if leaf in names]:
        words = listed([module_words(m, owner_of(name)) for name in missed])
        return Fault(
            Place(words, owner_of(missed[0]), m.parameters[missed[0]]),
            f"The optimiser does not hold {listed(missed)}, though a gradient arrives there.",
            "Make the optimiser from model.parameters() once the model is complete. If a layer is "
            "not meant to train, freeze it.",
        )
    users = [c for c in m.calls if loose and loose[0] in c.inputs]
    if not users or not m.parameters:
        return None
    return Fault(
        at_call(m, users[0]),
        f"It uses a tracked tensor of shape {loose[0].value.shape} that is not among "
        "model.parameters().",
        "Make each layer once, in __init__, and keep it as an attribute or in a ModuleList. Wrap "
        "a weight of your own in Parameter.",
    )


def no_nonlinearity(m: Measurements) -> Fault | None:
    """Several layers in a row that together are one linear map.

    A linear pair inside a nonlinear network is often meant, and so is a linear bottleneck.
    """
    path = [c for c in m.calls if c.name and c in m.in_model and c in m.from_data]
    while path and path[-1].name in {*RANGES, *REARRANGING}:
        path.pop()
    for call in path:
        varying = sum(x in m.from_data for x in call.inputs)
        if call.name not in AFFINE and not (call.name in SCALING and varying == 1):
            return None
    stacked = [x for x in m.layers if not ancestors(x.calls[0]).isdisjoint(m.layers[0].calls)]
    narrowest = min((layer.calls[0].value.size for layer in stacked), default=0)
    if len(stacked) < 2 or narrowest < min(m.X.size, m.output.value.size):
        return None
    first, second = (at_layer(m, layer) for layer in stacked[:2])
    return Fault(
        Place(f"between {first.words} and {second.words}", first.layer, first.call),
        f"Every op between the {len(stacked)} layers is linear, so together they are one layer.",
        "Put an activation, such as ReLU, after each layer but the last.",
    )

"""Checks of measured sizes against thresholds: inputs, units, gradients, the loss and the rate."""

import math
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from nn.diagnosis.measurements import (
    ON_NUMBERS,
    STEPS,
    Layer,
    Measurements,
    behind_rearranging,
    norm,
    rms,
)
from nn.diagnosis.places import Fault, Place, at_call, at_layer
from nn.diagnosis.trace import Array, Call

LARGE_INPUT, SMALL_INPUT, COLUMN_RATIO = 25, 3e-3, 300
DEAD_SHARE, SATURATED_SHARE = 0.9, 0.6
VANISHING, VANISHING_UNDER_SGD = 2e-5, 5e-4  # the first layer's gradient over the last one's
EXPLODING, LARGE_OUTPUT = 1e3, 10
FAR_FROM_CHANCE, FAR_FROM_MEAN = (
    4,
    50,
)  # the first loss over that of chance, for classes and numbers
BLOW_UP, SLOW_FALL = 3, 6e-4  # the trial's highest loss, and its fall, over the first loss

# The input below which an activation passes next to no gradient; and the size above which.
OFF_BELOW = {"relu": 0, "relu6": 0, "gelu": -3, "silu": -6, "mish": -6, "elu": -5, "softplus": -5}
FLAT_ABOVE = {"tanh": 2.5, "sigmoid": 5}
NEW_WEIGHTS = "Start from the default weights, or from nn.init.kaiming_normal_ and biases of 0"


def input_scale(m: Measurements) -> Fault | None:
    """Inputs that are far from 1 in size where they meet the first weights."""
    if not m.layers or m.X.dtype.kind != "f":
        return None
    call = m.layers[0].calls[0]
    data = [x for x in call.inputs if x in m.from_data and x.value.dtype.kind == "f"]
    if not data or "embedding" in call.name:
        return None
    columns = _by_unit(data[0].value, call).astype(float)
    sizes = np.sqrt(np.mean(columns**2, 0))
    if not sizes.any():
        return None
    largest, usual = sizes.max(), np.quantile(sizes[sizes > 0], 0.5, method="lower")
    is_normalised = any("norm" in c.name and call in c.inputs for c in m.calls)
    out = rms(call.value)
    if largest > COLUMN_RATIO * usual or (largest > LARGE_INPUT * max(usual, 1) and out > 3):
        evidence = (
            f"Column {sizes.argmax()} is about {largest:.3g} in size, the median {usual:.3g}."
        )
    elif not is_normalised and (largest < SMALL_INPUT or (largest > LARGE_INPUT and out > 5)):
        evidence = f"The inputs are about {largest:.3g} in size, where the first layer expects 1."
    else:
        return None
    cure = "Standardise each column to mean 0 and variance 1, as nn.TableEncoder does."
    return Fault(Place("X", None, data[0]), evidence, cure)


def _by_unit(x: Array, product: Call) -> Array:
    """`x` with a column for each unit, which for a convolution is a channel."""
    x = (
        np.moveaxis(x, 1, -1)
        if product.name.startswith("conv") and x.ndim > 2
        else np.atleast_1d(x)
    )
    return x.reshape(-1, x.shape[-1])


def identical_units(m: Measurements) -> Fault | None:
    """Units that start equal, get equal gradients and are still equal after some steps."""
    for layer in m.layers:
        call, weight = layer.calls[0], layer.weight
        if "embedding" in call.name or weight.gradient is None:
            continue
        axis = -1 if call.name == "matmul" and call.inputs[-1] is weight else 0
        units = weight.value.shape[axis]
        if units < 4 or 2 * (distinct := _distinct(weight.value, axis)) > units:
            continue
        after = m.trial.weights[m.name_of(layer)]
        if 2 * max(_distinct(weight.gradient, axis), _distinct(after, axis)) <= units:
            kinds = (
                f"only {distinct} different sets of weights" if distinct > 1 else "equal weights"
            )
            zero = "" if weight.value.any() else ", all 0"
            evidence = f"Its {units} units have {kinds}{zero}, and {STEPS} steps do not part them."
            return Fault(at_layer(m, layer), evidence, f"{NEW_WEIGHTS}: they must be random.")
    return None


def _distinct(weights: Array, axis: int) -> int:
    """The number of different rows, told apart by a random projection."""
    rows = np.moveaxis(weights, axis, 0).reshape(weights.shape[axis], -1)
    keys = np.sort(rows @ np.random.default_rng(0).normal(size=rows.shape[1]).astype(rows.dtype))
    return 1 + int((np.diff(keys) > 1e-3 * abs(keys).max() / len(keys)).sum())


def _activations(m: Measurements, names: Collection[str]) -> Iterator[tuple[Call, Layer, Array]]:
    """Each activation with the layer before it and its inputs, over all steps of a recurrence."""
    layers = {call: layer for layer in m.layers for call in layer.calls}
    before: dict[Call, Call] = {}  # the latest product behind each call
    groups: dict[tuple[object, ...], list[Call]] = {}
    for call in m.calls:
        behind = [before[x] for x in call.inputs if x in before]
        if call in layers or behind:
            before[call] = call if call in layers else max(behind, key=lambda x: x.node.serial)
        if call.name in names and behind and call in m.in_model and call.value.size:
            key = call.name, layers[before[call]], call.value.shape
            groups.setdefault(key, []).append(call)
    for calls in groups.values():
        product = before[calls[0]]
        inputs = [_by_unit(call.inputs[0].value, product) for call in calls]
        yield calls[0], layers[product], np.concatenate(inputs)


def dead_units(m: Measurements) -> Fault | None:
    """The first layer nearly all of whose units are off for every example."""
    for call, layer, inputs in _activations(m, OFF_BELOW):
        dead = inputs.max(0) <= OFF_BELOW[call.name]
        starts_at_zero = not inputs.any() and m.trial.gradients.get(m.name_of(layer))
        if dead.mean() >= DEAD_SHARE and len(inputs) >= 8 and not starts_at_zero:
            return Fault(
                at_layer(m, layer),
                f"{dead.sum()} of its {dead.size} units are off for all {len(m.X)} examples: the "
                f"input of {call.name} averages {inputs.mean():.3g}, so no gradient passes.",
                f"{NEW_WEIGHTS}. If they died in training, lower the rate or use LeakyReLU.",
            )
    return None


def saturated_units(m: Measurements) -> Fault | None:
    """The first layer that drives a tanh or a sigmoid far into its flat ends."""
    for call, layer, inputs in _activations(m, FLAT_ABOVE):
        if (share := np.mean(abs(inputs) > FLAT_ABOVE[call.name])) >= SATURATED_SHARE:
            return Fault(
                at_layer(m, layer),
                f"The input of {call.name} is about {rms(inputs):.3g} in size, and for {share:.0%} "
                "of the entries the slope is below 3% of its highest.",
                "Start from smaller weights, as nn.init.xavier_uniform_ gives, and biases of 0; or "
                "normalise before the activation.",
            )
    return None


def exploding_gradient(m: Measurements) -> Fault | None:
    """Layers that amplify the signal on its way forward, and so the gradient on its way back."""
    layers = [layer for layer in m.layers if layer.gradient]
    if len(layers) < 2:
        return None
    ratio, top = layers[0].gradient / layers[-1].gradient, max(x.activation for x in layers[:-1])
    if ratio < EXPLODING and min(top, layers[-1].activation) < LARGE_OUTPUT:
        return None
    sizes = [1.0, *(max(layer.activation, 1.0) for layer in layers)]
    growth = {x: b / a for x, (a, b) in zip(layers, pairwise(sizes), strict=True)}
    growing = [x for x in layers if growth[x] > max(growth.values()) ** 0.5]
    start = growing[0] if growing else max(pairwise(layers), key=_gain)[1]
    return Fault(
        at_layer(m, start),
        f"From here the outputs grow to {max(sizes):.3g} in size, and the largest gradient of a "
        f"layer's weights has a norm of {max(norm(x.weight.gradient) for x in layers):.3g}."
        + f" The gradient grows {ratio:.3g}-fold on its way back."
        * (ratio > 10),
        f"{NEW_WEIGHTS}, or add LayerNorm. In a recurrence, use a GRU or max_grad_norm.",
    )


def _gain(pair: tuple[Layer, Layer]) -> float:
    """The factor by which the gradient grows on its way back through the second layer."""
    return pair[0].gradient / pair[1].gradient


def vanishing_gradient(m: Measurements) -> Fault | None:
    """A gradient that is next to nothing at the first layer. Adam makes up for more than SGD."""
    layers = [layer for layer in m.layers if layer.gradient]
    if len(layers) < 2:
        return None
    ratio = layers[0].gradient / layers[-1].gradient
    is_sgd = type(m.subject.optimizer).__name__ == "SGD"
    if ratio > (VANISHING_UNDER_SGD if is_sgd else VANISHING):
        return None
    pairs = list(pairwise(layers))
    worst = min(pairs, key=_gain)
    if _gain(worst) > math.sqrt(ratio):  # no one layer does most of it
        worst = next((pair for pair in reversed(pairs) if _gain(pair) < 0.5), worst)
    return Fault(
        at_layer(m, worst[1]),
        f"On its way back the gradient shrinks to {_gain(worst):.2g} of its size here, and to "
        f"{ratio:.2g} by layer {layers[0].name}.",
        "Use ReLU with nn.init.kaiming_normal_, or add Residual connections or LayerNorm.",
    )


def first_loss(m: Measurements) -> Fault | None:
    """A model that starts out confidently wrong, or targets that are far from its outputs."""
    is_regression = m.loss_name in ON_NUMBERS
    far = FAR_FROM_MEAN if is_regression else FAR_FROM_CHANCE
    out, targets = rms(m.output.value), rms(m.y)
    if not m.chance:
        return None
    evidence = f"The first loss is {m.first_loss:.3g}, and a constant guess has {m.chance:.3g}."
    if (
        is_regression
        and targets > 10 * max(out, 1)
        and (targets > 100 or m.first_loss > far * m.chance)
    ):
        evidence += f" The targets are about {targets:.3g} in size, and the outputs {out:.3g}."
        return Fault(Place("y", None, m.loss), evidence, "Standardise the targets.")
    if m.first_loss < far * m.chance or (is_regression and out < 3):
        return None
    last = behind_rearranging(m.output)
    layer = m.layer_before(last)
    return Fault(
        at_layer(m, layer) if layer else at_call(m, last),
        f"{evidence} The outputs are about {out:.3g} in size.",
        "Start the last layer with small weights and biases, and do not scale its output up.",
    )


def _rate(m: Measurements) -> float | None:
    """The highest rate of the user's optimiser, if that is what the trial steps used."""
    optimizer = m.subject.optimizer
    if optimizer is None or type(optimizer).__name__ == "LBFGS":
        return None
    return max(float(group["lr"]) for group in optimizer.param_groups)


def high_rate(m: Measurements) -> Fault | None:
    """Steps that drive the loss up, where much smaller ones do not."""
    if not (rate := _rate(m)):
        return None
    first, *later = np.nan_to_num(m.trial.losses, nan=math.inf, posinf=math.inf)
    level = max(abs(first), m.chance or 0)
    if (
        not later
        or max(later) < first + (BLOW_UP - 1) * level
        or np.median(later) < first + 0.1 * level
    ):
        return None
    gentle = m.train(0.01).losses[-1]
    lower = f" At {rate / 100:.2g} it ends at {gentle:.3g}." if gentle < first else ""
    return Fault(
        Place("the optimiser"),
        f"Within {STEPS} steps on one batch at a rate of {rate:g}, the loss goes from {first:.3g} "
        f"to {max(later):.3g}.{lower}",
        f"Try a rate of {rate / 100:.2g}{'' if lower else ' or far less'}.",
    )


def low_rate(m: Measurements) -> Fault | None:
    """Steps that hardly move the loss, where much larger ones lower it."""
    if (rate := _rate(m)) is None or not any(norm(x.gradient) for x in m.parameters.values()):
        return None
    if any("initial_lr" in group for group in m.subject.optimizer.param_groups):
        return None  # a schedule may be warming up
    if not rate:
        return Fault(Place("the optimiser"), "The rate is 0.", "Try a rate of 0.001.")
    first, *_, last = m.trial.losses[0], *m.trial.losses
    if not abs(first - last) < SLOW_FALL * abs(first):
        return None
    factor = 1000 if abs(first - last) > 1e-6 * abs(first) else 100_000
    bold = m.train(factor).losses[-1]
    if not first - bold > max(30 * abs(first - last), SLOW_FALL * abs(first)):
        return None
    return Fault(
        Place("the optimiser"),
        f"{STEPS} steps on one batch lower the loss by {(first - last) / abs(first):.4%} at a rate "
        f"of {rate:g}, and by {(first - bold) / abs(first):.2%} at {rate * factor:.2g}.",
        f"Try a rate of {rate * factor:.2g}.",
    )

"""What the estimators minimise. Each loss gives one number for each row of scores `z`."""

from collections.abc import Callable, Mapping, Sequence

from autograd import Tensor, extend
from nn import functional as F
from nn.functional.common import folded

Criterion = Callable[[Tensor, Tensor], Tensor]


def softmax_cross_entropy(z: Tensor, t: Tensor) -> Tensor:
    """-t · log y, with y = softmax(z). The one-hot t is given as its class index."""
    return F.cross_entropy(z, t, reduction="none")


@folded
def logistic_loss(z: Tensor, t: Tensor) -> Tensor:
    """-t log y - (1 - t) log(1 - y) for each output, with y = σ(z)."""
    return F.binary_cross_entropy_with_logits(z, t, reduction="none").sum(1)


@folded
def squared_error(y: Tensor, t: Tensor) -> Tensor:
    """½ (y - t)² for each output."""
    losses: Tensor = 0.5 * (y - t).square().sum(1)
    return losses


def sigmoid_squared_error(z: Tensor, t: Tensor) -> Tensor:
    """½ (y - t)², with y = σ(z)."""
    return squared_error(z.sigmoid(), t)


def softmax_squared_error(z: Tensor, t: Tensor) -> Tensor:
    """½ |y - t|², with y = softmax(z)."""
    return squared_error(z.softmax(1), t)


def scaled(criterion: Criterion, settings: Mapping[str, float], z: Tensor, t: Tensor) -> Tensor:
    """Another criterion times a factor, which as a setting is not built into a program."""
    losses: Tensor = extend.setting(settings, "factor") * criterion(z, t)
    return losses


@folded
def l1_penalty(weights: Sequence[Tensor], strength: float) -> Tensor:
    """strength · Σ |w|, over the weights of all layers."""
    first, *others = [abs(w).sum() for w in weights]
    penalty: Tensor = strength * sum(others, first)
    return penalty


@folded
def l2_penalty(weights: Sequence[Tensor], strength: float) -> Tensor:
    """strength · ½ Σ w², over the weights of all layers."""
    first, *others = [w.square().sum() for w in weights]
    penalty: Tensor = 0.5 * strength * sum(others, first)
    return penalty


def penalty(
    measure: Callable[[Sequence[Tensor], float], Tensor],
    weights: Sequence[Tensor],
    settings: Mapping[str, float],
) -> Tensor:
    """The `measure` of the weights. As a setting, its strength is not built into a program."""
    return measure(weights, extend.setting(settings, "strength"))

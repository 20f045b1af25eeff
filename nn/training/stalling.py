"""The advice at the end of a run whose loss has hardly fallen."""

from itertools import islice

import numpy as np

from autograd import Tensor, no_grad
from autograd.extend import constant, private_generator, quiet, warn
from nn.training.batches import Batch, Batches, Source
from nn.training.data import Plan
from nn.training.history import History
from nn.training.loop import mode

__all__ = ["StalledWarning"]

LEAST_EPOCHS, LEAST_STEPS = 5, 50  # a shorter run says too little
FALL, LATE_FALL = 0.1, 0.01  # of the first epoch's loss: in the whole run, and in its second half
ABOVE_CHANCE = 0.03  # the share by which wrong targets raise the loss of a model that has learnt
SAMPLE_ROWS, SAMPLE_BATCHES = 256, 4


class StalledWarning(UserWarning):
    """A run has ended with a loss that has hardly fallen, and a model no better than chance.

    `nn.fit` gives it after at least 5 epochs and 50 steps, if the loss is flat within 10% of the
    first epoch's and the model does as well on shuffled targets. `nn.diagnose` looks for the cause,
    and `advice=False` turns the warning off.
    """


def advise(history: History, plan: Plan) -> None:
    """Point to `diagnose` if the loss is flat, unless that is because the model has learnt."""
    losses, source = history["loss"], plan.in_order
    if len(losses) < LEAST_EPOCHS or history._steps < LEAST_STEPS:
        return
    first, middle, last = losses[0], losses[len(losses) // 2], losses[-1]
    if first - last >= FALL * abs(first) or middle - last >= LATE_FALL * abs(first):
        return
    if source.repeatable and not source.is_remote and _is_at_chance(plan):
        warn(
            f"the loss has hardly fallen: from {first:.4g} to {last:.4g} in {len(losses)} epochs, "
            "and the model is no better than chance. "
            "nn.diagnose(model, X, y, loss=loss, optimizer=optimizer) looks for the cause.",
            StalledWarning,
        )


@quiet
def _is_at_chance(plan: Plan) -> bool:
    """Whether the model does about as well on other rows' targets as on each row's own."""
    objective, own, others, uses_targets = plan.objective, 0.0, 0.0, False
    with plan.in_order.extra_pass(), private_generator(0), no_grad():
        for X, *rest in _sample(plan.in_order):
            y = rest[0] if rest else X
            with mode(objective.model, training=False):
                output = objective.output(constant(X))
            # In the last order all rows get one target, which even a constant output notices.
            orders = np.arange(len(y)), np.random.default_rng(0).permutation(len(y)), [0] * len(y)
            right, wrong, same = (
                objective.of_output(output, constant(y[i])).item() for i in orders
            )
            own, others, uses_targets = own + right, others + wrong, uses_targets or same != right
            # One that gives all classes the same score does not, and has learnt nothing either.
            uses_targets |= isinstance(output, Tensor) and not np.ptp(output.numpy())
    return uses_targets and others - own < ABOVE_CHANCE * abs(own)


def _sample(source: Source) -> list[Batch]:
    """A few batches. Rows in memory are drawn at random, since they may be sorted by label."""
    if not isinstance(source, Batches):
        return list(islice(source, SAMPLE_BATCHES))
    rows = np.random.default_rng(0).permutation(source.data.rows)
    return [source.data.gather(rows[:SAMPLE_ROWS])]

"""Whether a loss and its gradient are sums over parts of a batch. It is tried on a few rows."""

import math

import cloudpickle
import numpy as np

from autograd import extend
from nn.training.batches import Array
from nn.training.dask.cluster import task
from nn.training.dask.objective import Job, Sums
from nn.training.dask.tables import Part, Table, joined
from nn.training.loop import mode

ROWS = 48


def is_summed(job: Job, table: Table) -> bool:
    """Whether the loss is a sum over the rows, and not a mean. What is neither is refused."""
    bundles = table.sample()
    few = [task(_few, bundle, count=math.ceil(ROWS / len(bundles))) for bundle in bundles]
    with mode(job.objective.model, training=True):
        pickled = cloudpickle.dumps(job)
    summed, refusal = task(_probe, *few, pickled=pickled).compute()
    if refusal:
        raise ValueError(refusal)
    return bool(summed)


def _few(parts: list[Part], count: int) -> Part:
    each = math.ceil(count / len(parts))
    spaced = (np.linspace(0, len(p.rows) - 1, min(each, len(p.rows))).astype(int) for p in parts)
    return joined([part.at(rows) for part, rows in zip(parts, spaced, strict=True)])


def _vector(sums: Sums, summed: bool) -> tuple[Array, Array]:
    """The loss, and all the gradients."""
    divisor = 1.0 if summed else sums.share or math.nan
    gradients = [sums.gradients[i].ravel() for i in sorted(sums.gradients)]
    return np.array([sums.loss / divisor]), np.concatenate([np.zeros(1), *gradients]) / divisor


def _probe(*few: Part, pickled: bytes) -> tuple[bool, str | None]:
    job: Job = cloudpickle.loads(pickled)
    model, rows = job.objective.model, joined(few)
    precision = max(float(np.finfo(p.dtype).eps) for p in job.parameters) ** 0.5 * 4

    def on(summed: bool, *parts: Part, draws: int = 0) -> tuple[Array, Array]:
        with extend.private_generator(draws):
            return _vector(job._replace(summed=summed).sums(parts), summed)

    def differ(a: tuple[Array, Array], b: tuple[Array, Array]) -> bool:
        return any(
            x.shape == y.shape
            and np.linalg.norm(x - y) > precision * (np.linalg.norm(x) + precision)
            for x, y in zip(a, b, strict=True)
        )

    # Twice over, so that even the smallest table can be cut into unequal parts.
    twice = joined([rows, rows])
    before = {name: buffer.numpy() for name, buffer in model.named_buffers()}
    on(job.summed, twice)
    for name, buffer in model.named_buffers():
        if name in before and not np.array_equal(before[name], buffer.numpy(), equal_nan=True):
            return False, (
                f"this model cannot be trained on Dask: {name} follows the statistics of each "
                "batch, and no worker sees all of one. Use LayerNorm in place of a batch norm, or "
                "hold that layer in eval(). If the rows fit in this process, pass X.compute()."
            )
    model.eval()  # without dropout
    whole, cut = on(True, twice), max(2, len(rows.rows) // 3)
    if differ(whole, on(True, twice, draws=1)):  # the loss is noisy, so only its size can tell
        size = np.linalg.norm(on(True, joined([twice] * 8))[0]) / np.linalg.norm(whole[0])
        return job.summed or bool(size > 4), None
    for summed in [True] if job.summed else [False, True]:
        parts = twice.at(slice(cut)), twice.at(slice(cut, None))
        if not differ(on(summed, twice), on(summed, *parts)):
            return summed, None
    return False, (
        "this loss cannot be spread over Dask's workers: on a batch, it is neither the mean nor "
        "the sum of what it is on parts of the batch. Either the model or the loss lets rows "
        "depend on each other, as a batch norm, a root of a mean or a ranking does, or a function "
        "hides class weights: pass the loss itself, as in nn.CrossEntropyLoss(weight). If the "
        "rows fit in this process, pass X.compute()."
    )

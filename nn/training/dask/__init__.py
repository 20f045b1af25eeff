"""`nn.fit` on Dask's collections. This package is imported when a fit is first given one.

The training loop, the optimiser and the model stay in the user's process. The workers hold the
rows, and take the loss and its gradient on them.

cluster     tasks on Dask's scheduler, and the results that are persisted between them
partitions  X, y and the weights, cut into partitions that line up
tables      checked rows on the workers
batches     which of those rows each step takes
objective   the loss and its gradient, summed over the workers
probe       whether that sum is right for a user's model and loss
metrics     the metrics of an epoch
data        the `Data` that `nn.fit` reads

A task is sent the pickled model and loss, and sends back a loss and a gradient in float64: for p
parameters in float64, 8p bytes each way. A mini-batch has a task for each worker, or for each
thread once that gets 2,048 rows of it, and also sends three integers for each partition. A full
batch has a task for each partition. Beyond 8 tasks, one more adds up every 8, so at most 8
gradients reach the user's process. The model then leaves that process only once, if the rows are in
the workers' memory.

Before the first step, the lengths of the partitions, the distinct labels and the sums of the
weights come to the user's process. Between workers move: y and the weights, where they are cut
differently from X; about 50 rows for the probe; the outputs and targets of all rows for a metric
other than "accuracy", since it need not be a mean; and any partition that Dask moves to an idle
worker, unless `distributed.scheduler.work-stealing` is off.

X and y are computed from one graph as the user wrote it. Dask's optimiser would give each a shuffle
of its own, in which the rows can come in another order.
"""

try:
    import distributed  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "working on a Dask collection needs Dask's `distributed` package: pip install distributed "
        "(in the version of your Dask). If the rows fit in memory, pass X.compute()."
    ) from error

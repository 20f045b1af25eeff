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
"""

try:
    import distributed  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "working on a Dask collection needs Dask's `distributed` package: pip install distributed "
        "(in the version of your Dask). If the rows fit in memory, pass X.compute()."
    ) from error

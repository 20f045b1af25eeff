"""Fits on Dask's collections. `nn.training.spread` hands over to the functions listed here.

The training loop, the optimiser and the model stay in the user's process, and only the sums over
rows are taken by the workers.

cluster    tasks on Dask's scheduler, and the data that is kept between them
blocks     users' collections as partitions that line up
tables     rows that are ready to train on, and how they are dealt out
batches    the steps of an epoch
objective  the loss and its gradient, summed over the workers
probe      whether that sum is right for a user's model and loss
metrics    the measures of an epoch
fitting    `nn.fit`
scores     the estimators' `score`
learners   the estimators' `fit`
lazy       `predict` and `transform`
encoder    `TableEncoder.fit`
"""

from nn.dask.encoder import fit_encoder
from nn.dask.fitting import fit
from nn.dask.lazy import predict, transform
from nn.dask.learners import fit_learner
from nn.dask.scores import accuracy, r_squared

__all__ = ["accuracy", "fit", "fit_encoder", "fit_learner", "predict", "r_squared", "transform"]

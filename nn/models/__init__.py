"""Ready-made models: the classic estimators, and deep networks."""

from nn.models.encoder import TableEncoder
from nn.models.estimator import ConvergenceWarning, NotFittedError
from nn.models.threshold import McCullochPitts

__all__ = [
    "ConvergenceWarning",
    "McCullochPitts",
    "NotFittedError",
    "TableEncoder",
]

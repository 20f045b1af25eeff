"""The classic models and the table encoder, with scikit-learn's interface."""

import typing

from autograd import extend
from nn.estimators.encoder import *
from nn.estimators.estimator import *
from nn.estimators.linear import *
from nn.estimators.mlp import *
from nn.estimators.perceptron import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

"""Ready-made models: the classic estimators, and deep networks."""

import typing

from autograd import extend
from nn.models.autoencoder import *
from nn.models.encoder import *
from nn.models.estimator import *
from nn.models.gan import *
from nn.models.linear import *
from nn.models.mlp import *
from nn.models.perceptron import *
from nn.models.pretraining import *
from nn.models.resnet import *
from nn.models.threshold import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

"""Ready-made networks."""

import typing

from autograd import extend
from nn.models.autoencoder import *
from nn.models.gan import *
from nn.models.gpt import *
from nn.models.pretraining import *
from nn.models.resnet import *
from nn.models.threshold import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

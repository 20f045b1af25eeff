"""Layers and losses as plain functions."""

import typing

from autograd import extend
from nn.functional.activations import *
from nn.functional.attention import *
from nn.functional.dense import *
from nn.functional.likelihoods import *
from nn.functional.losses import *
from nn.functional.normalization import *
from nn.functional.resizing import *
from nn.functional.similarity import *
from nn.functional.windows import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

"""Layers, activations and losses as modules."""

import typing

from autograd import extend
from nn.layers.activations import *
from nn.layers.attention import *
from nn.layers.cells import *
from nn.layers.containers import *
from nn.layers.dense import *
from nn.layers.lazy import *
from nn.layers.losses import *
from nn.layers.normalization import *
from nn.layers.recurrent import *
from nn.layers.resizing import *
from nn.layers.transformer import *
from nn.layers.windows import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

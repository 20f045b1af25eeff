"""Probability distributions with PyTorch's names. Draws follow the seed, and compile."""

import typing

from autograd import extend
from nn.distributions.base import *
from nn.distributions.continuous import *
from nn.distributions.discrete import *
from nn.distributions.gamma import *
from nn.distributions.kl import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

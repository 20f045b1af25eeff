"""The one training loop, and what it is made of."""

import typing

from autograd import extend
from nn.training.fitting import *
from nn.training.history import *
from nn.training.stalling import *
from nn.training.stopping import *
from nn.training.watch import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

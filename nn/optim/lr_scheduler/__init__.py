"""Schedules that set an optimiser's learning rate, under PyTorch's names."""

import typing

from autograd import extend
from nn.optim.lr_scheduler.base import *
from nn.optim.lr_scheduler.curves import *
from nn.optim.lr_scheduler.cycles import *
from nn.optim.lr_scheduler.plateau import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

"""Optimisers, learning-rate schedules and gradient clipping, under PyTorch's names."""

import typing

from autograd import extend
from nn.optim import lr_scheduler as lr_scheduler
from nn.optim.clipping import *
from nn.optim.descent import *
from nn.optim.lbfgs import *
from nn.optim.lr_scheduler import *
from nn.optim.optimizer import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals(), modules=["lr_scheduler"])

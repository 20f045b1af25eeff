"""`torch.optim`: the optimisers and schedules of `nn.optim`, with PyTorch's signatures."""

from glassgrad.torch._adapters import add_aliases
from glassgrad.torch._missing import lacks
from glassgrad.torch.optim import lr_scheduler as lr_scheduler
from glassgrad.torch.optim.optimizer import *

__getattr__ = lacks(__name__)

add_aliases(__name__, optimizer=["adadelta", "adagrad", "adam", "adamw", "lbfgs", "rmsprop", "sgd"])

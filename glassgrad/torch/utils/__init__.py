"""`torch.utils`: data loading and checkpointing."""

from glassgrad.torch._missing import lacks
from glassgrad.torch.utils import checkpoint as checkpoint
from glassgrad.torch.utils import data as data
from glassgrad.torch.utils import model_zoo as model_zoo
from glassgrad.torch.utils import tensorboard as tensorboard

__getattr__ = lacks(__name__)

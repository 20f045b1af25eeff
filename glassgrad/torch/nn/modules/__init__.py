"""The layers. Most are subclasses of those in `nn`, and add only PyTorch's signature."""

from glassgrad.torch._adapters import add_aliases
from glassgrad.torch._missing import lacks
from glassgrad.torch.nn.modules import utils as utils
from glassgrad.torch.nn.modules.activation import *
from glassgrad.torch.nn.modules.container import *
from glassgrad.torch.nn.modules.conv import *
from glassgrad.torch.nn.modules.linear import *
from glassgrad.torch.nn.modules.loss import *
from glassgrad.torch.nn.modules.module import *
from glassgrad.torch.nn.modules.normalization import *
from glassgrad.torch.nn.modules.padding import *
from glassgrad.torch.nn.modules.pooling import *
from glassgrad.torch.nn.modules.rnn import *
from glassgrad.torch.nn.modules.transformer import *

__getattr__ = lacks(__name__)

add_aliases(
    __name__,
    normalization=["batchnorm", "instancenorm"],
    linear=["distance", "dropout", "flatten", "sparse"],
    padding=["pixelshuffle", "upsampling"],
)

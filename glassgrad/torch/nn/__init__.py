"""`torch.nn`: the modules, layers and losses of `nn`, with PyTorch's signatures and tensors."""

from glassgrad.torch._missing import lacks
from glassgrad.torch.nn import attention as attention
from glassgrad.torch.nn import functional as functional
from glassgrad.torch.nn import init as init
from glassgrad.torch.nn import modules as modules
from glassgrad.torch.nn import parallel as parallel
from glassgrad.torch.nn import parameter as parameter
from glassgrad.torch.nn import utils as utils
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
from glassgrad.torch.nn.parallel import DataParallel as DataParallel
from glassgrad.torch.nn.parameter import Parameter as Parameter

__getattr__ = lacks(__name__)

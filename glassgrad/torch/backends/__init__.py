"""The switches of PyTorch's GPU libraries. They can be set, and change nothing on a CPU."""

from glassgrad.torch._missing import lacks
from glassgrad.torch.backends import cuda as cuda
from glassgrad.torch.backends import cudnn as cudnn
from glassgrad.torch.backends import mps as mps

__getattr__ = lacks(__name__)

"""Gradients of tensors, ops of one's own, and the switches for building graphs."""

from glassgrad.torch._missing import lacks
from glassgrad.torch.autograd import function as function
from glassgrad.torch.autograd import functional as functional
from glassgrad.torch.autograd.checks import *
from glassgrad.torch.autograd.function import Function as Function
from glassgrad.torch.autograd.grad_mode import *
from glassgrad.torch.autograd.gradients import *

__getattr__ = lacks(__name__)

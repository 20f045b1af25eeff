"""The tracer of PyTorch's compiler. Programs set its options, which change nothing here."""

from glassgrad.torch._dynamo import config as config
from glassgrad.torch._missing import lacks

__getattr__ = lacks(__name__)

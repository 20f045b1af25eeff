"""Probability distributions with PyTorch's names. Draws follow the seed, and compile."""

import sys
import typing

from autograd import extend
from nn import glossary
from nn.distributions.base import *
from nn.distributions.continuous import *
from nn.distributions.discrete import *
from nn.distributions.kl import *

if not typing.TYPE_CHECKING:
    __all__ = extend.public_names(globals())

glossary.explain(globals())

# PyTorch has a module for each, as in `from torch.distributions.normal import Normal`.
_MODULES = ("bernoulli", "categorical", "multivariate_normal", "normal", "uniform")
extend.forward_old_modules({f"{__name__}.{name}": __name__ for name in _MODULES})
globals().update({name: sys.modules[f"{__name__}.{name}"] for name in _MODULES})

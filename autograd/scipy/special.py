"""The special functions of `autograd.special`, which have the names of `scipy.special`."""

from autograd.special import *  # noqa: F403
from autograd.special import __all__ as __all__

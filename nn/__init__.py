"""Layers, losses, optimisers and models. Every gradient here comes from the graph."""

from nn import datasets, functional, init, optim, plot, scalar, utils  # noqa: F401
from nn.layers import *  # noqa: F403
from nn.models import *  # noqa: F403
from nn.module import Module, Parameter  # noqa: F401
from nn.storage import load, save  # noqa: F401
from nn.training import *  # noqa: F403

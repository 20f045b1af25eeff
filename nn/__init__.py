"""Layers, losses, optimisers and models. Every gradient here comes from the graph."""

from nn import datasets, functional, optim, plot  # noqa: F401
from nn.layers import *  # noqa: F403
from nn.models import *  # noqa: F403
from nn.training import *  # noqa: F403

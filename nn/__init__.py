"""Layers, losses, optimisers and models. Every gradient here comes from the graph."""

import typing

from autograd import __version__ as __version__
from autograd import extend
from nn import functional as functional
from nn import init as init
from nn import migrations
from nn import optim as optim
from nn import scalar as scalar
from nn import utils as utils
from nn.layers import *
from nn.module import *
from nn.stateless import *

if typing.TYPE_CHECKING:
    from nn import datasets as datasets
    from nn import distributions as distributions
    from nn import plot as plot
    from nn.diagnosis import *
    from nn.estimators import *
    from nn.models import *
    from nn.storage import *
    from nn.training import *
else:
    # The rest loads on first use, which halves the time of the import. The estimators come
    # before `storage`, since they register with it.
    __getattr__, __dir__ = extend.lazy_names(
        globals(),
        ["training", "models", "estimators", "storage", "diagnosis"],
        modules=[
            "datasets",
            "distributions",
            "functional",
            "init",
            "optim",
            "plot",
            "scalar",
            "utils",
        ],
    )


extend.forward_old_modules(migrations.MOVED_MODULES)

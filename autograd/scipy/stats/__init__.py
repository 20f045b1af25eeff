"""Densities, distribution functions and quantiles, with the names and arguments of `scipy.stats`.

They are differentiable by the value and by all parameters, and their logarithms stay accurate far
into the tails. For random draws, see `nn.distributions`.
"""

import sys
import typing

from autograd.scipy.stats.continuous import *
from autograd.scipy.stats.discrete import *
from autograd.scipy.stats.multivariate import *
from autograd.support import exports

if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())
    # In HIPS autograd and JAX a family is a module: `import autograd.scipy.stats.norm as norm`.
    sys.modules.update({f"{__name__}.{name}": globals()[name] for name in __all__})

"""Reverse-mode automatic differentiation that shows how each gradient came about."""

import typing

from autograd import extend as extend
from autograd import fft as fft
from autograd import linalg as linalg
from autograd import migrations
from autograd import special as special
from autograd.composites import *
from autograd.core.node import *
from autograd.core.op import *
from autograd.core.tensor import *
from autograd.core.value import *
from autograd.creation import *
from autograd.linalg import norm as norm
from autograd.modes import *
from autograd.ops.arrange import *
from autograd.ops.complex_numbers import *
from autograd.ops.contractions import *
from autograd.ops.elementwise import *
from autograd.ops.logic import *
from autograd.ops.products import *
from autograd.ops.random import *
from autograd.ops.reduce import *
from autograd.ops.shape import *
from autograd.ops.statistics import *
from autograd.support import exports, pytorch_names
from autograd.support.site import *
from autograd.transforms import *

__version__ = "0.3.0"

if typing.TYPE_CHECKING:
    from autograd import scipy as scipy
    from autograd.check import *
    from autograd.jit import *
    from autograd.viz import *
else:
    # The three readers of the graph load on first use: together they take longer than the engine.
    __getattr__, __dir__ = exports.lazy_names(
        globals(), ["jit", "viz", "check"], modules=["fft", "linalg", "scipy", "special"]
    )
    __getattr__ = migrations.with_pickled_names(pytorch_names.with_upgrade_step(__getattr__))


migrations.forward_old_modules(migrations.MOVED_MODULES)

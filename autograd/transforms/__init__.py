"""Functions from functions: their derivatives, and the same over a batch or a sequence."""

import typing

from autograd.support import exports
from autograd.transforms.control import *
from autograd.transforms.derivatives import *
from autograd.transforms.implicit import *
from autograd.transforms.jacobians import *
from autograd.transforms.loops import *
from autograd.transforms.mapping import *
from autograd.transforms.recompute import *

if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())

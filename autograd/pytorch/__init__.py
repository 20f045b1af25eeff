"""PyTorch's spellings, so that its programs run with `import autograd as torch`.

All of it is written with the engine's ops, and the core knows nothing of it. `table.py` says which
function becomes which method, and `shared.py` settles the names that NumPy has too.
"""

import typing

from autograd.pytorch.arithmetic import *
from autograd.pytorch.borrowed import *
from autograd.pytorch.calculus import *
from autograd.pytorch.defaults import *
from autograd.pytorch.reductions import *
from autograd.pytorch.sampling import *
from autograd.pytorch.shapes import *
from autograd.pytorch.tensors import *
from autograd.support import exports

if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())

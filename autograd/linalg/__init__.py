"""Linear algebra, with the names and arguments of `np.linalg`, or else of `scipy.linalg`.

Leading axes are a batch.
"""

import typing

from autograd.linalg.factors import *
from autograd.linalg.factors import EighResult as EighResult
from autograd.linalg.factors import SlogdetResult as SlogdetResult
from autograd.linalg.norms import *
from autograd.linalg.systems import *
from autograd.support import exports

if not typing.TYPE_CHECKING:
    # The two classes are here for pickles, which name this module.
    __all__ = [name for name in exports.public_names(globals()) if name.islower()]

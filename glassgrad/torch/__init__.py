"""PyTorch's names with PyTorch's meanings, on glassgrad's ops and layers.

`from glassgrad import torch` takes the place of `import torch`. Its tensors are a subclass of
`autograd.Tensor`, so `autograd.draw`, `gradcheck` and `compile` take them. A name or an argument
that is missing raises an error.
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from glassgrad.torch import autograd as autograd
from glassgrad.torch import func as func
from glassgrad.torch import linalg as linalg
from glassgrad.torch import random as random
from glassgrad.torch import special as special
from glassgrad.torch import testing as testing
from glassgrad.torch._creation import *
from glassgrad.torch._dtypes import *
from glassgrad.torch._methods import *
from glassgrad.torch._missing import lacks as _lacks
from glassgrad.torch._pointwise import *
from glassgrad.torch._printing import *
from glassgrad.torch._products import *
from glassgrad.torch._reductions import *
from glassgrad.torch._shapes import *
from glassgrad.torch._tensor import *
from glassgrad.torch.autograd.grad_mode import *
from glassgrad.torch.func import vmap as vmap
from glassgrad.torch.random import *

__getattr__ = _lacks(__name__)

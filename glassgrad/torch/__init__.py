"""PyTorch's names with PyTorch's meanings, on glassgrad's ops and layers.

`from glassgrad import torch` takes the place of `import torch`. Its tensors are a subclass of
`autograd.Tensor`, so `autograd.draw`, `gradcheck` and `compile` take them. A name or an argument
that is missing raises an error.
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from glassgrad.torch import _dynamo as _dynamo
from glassgrad.torch import _inductor as _inductor
from glassgrad.torch import accelerator as accelerator
from glassgrad.torch import amp as amp
from glassgrad.torch import autograd as autograd
from glassgrad.torch import backends as backends
from glassgrad.torch import compiler as compiler
from glassgrad.torch import cuda as cuda
from glassgrad.torch import distributed as distributed
from glassgrad.torch import distributions as distributions
from glassgrad.torch import func as func
from glassgrad.torch import hub as hub
from glassgrad.torch import jit as jit
from glassgrad.torch import linalg as linalg
from glassgrad.torch import mps as mps
from glassgrad.torch import multiprocessing as multiprocessing
from glassgrad.torch import nn as nn
from glassgrad.torch import onnx as onnx
from glassgrad.torch import optim as optim
from glassgrad.torch import profiler as profiler
from glassgrad.torch import random as random
from glassgrad.torch import serialization as serialization
from glassgrad.torch import special as special
from glassgrad.torch import testing as testing
from glassgrad.torch import utils as utils
from glassgrad.torch import version as version
from glassgrad.torch import xpu as xpu
from glassgrad.torch._creation import *
from glassgrad.torch._dtypes import *
from glassgrad.torch._methods import *
from glassgrad.torch._missing import lacks as _lacks
from glassgrad.torch._pointwise import *
from glassgrad.torch._printing import *
from glassgrad.torch._products import *
from glassgrad.torch._redirect import load_ipython_extension as load_ipython_extension
from glassgrad.torch._redirect import unload_ipython_extension as unload_ipython_extension
from glassgrad.torch._reductions import *
from glassgrad.torch._settings import *
from glassgrad.torch._shapes import *
from glassgrad.torch._tensor import *
from glassgrad.torch.amp import GradScaler as GradScaler
from glassgrad.torch.amp import autocast as autocast
from glassgrad.torch.autograd.grad_mode import *
from glassgrad.torch.compiler import compile as compile
from glassgrad.torch.func import vmap as vmap
from glassgrad.torch.nn.functional import conv1d as conv1d
from glassgrad.torch.nn.functional import conv2d as conv2d
from glassgrad.torch.nn.functional import cosine_similarity as cosine_similarity
from glassgrad.torch.nn.functional import pairwise_distance as pairwise_distance
from glassgrad.torch.random import *
from glassgrad.torch.serialization import load as load
from glassgrad.torch.serialization import save as save
from glassgrad.torch.version import __version__ as __version__

__getattr__ = _lacks(__name__)

"""`from glassgrad import autograd, nn` gives this library, also where PyPI's `autograd` is there.

They are the very modules that `import autograd, nn` gives elsewhere. `from glassgrad import torch`
gives PyTorch's names with PyTorch's meanings.
"""

import importlib
from typing import TYPE_CHECKING

from glassgrad import _imports

_imports.claim_names()

if TYPE_CHECKING:
    import autograd as autograd
    import nn as nn
    from autograd import __version__ as __version__
else:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("autograd").__version__
        if name in ("autograd", "nn", "torch"):
            return importlib.import_module(f"glassgrad.{name}")
        raise AttributeError(f"module 'glassgrad' has no attribute {name!r}")

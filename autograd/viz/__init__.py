"""Pictures of a graph, and the story of its gradients."""

import typing

from autograd.support import exports
from autograd.viz.adapters.capture import *
from autograd.viz.animation import *
from autograd.viz.chain_rule import *
from autograd.viz.drawing import *
from autograd.viz.explorer.exploring import *
from autograd.viz.explorer.lines import *

if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())

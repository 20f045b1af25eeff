"""Checking gradients against finite differences, op by op."""

import typing

from autograd.check.anomaly import *
from autograd.check.checker import *
from autograd.check.numerical import *
from autograd.check.report import *
from autograd.support import exports

if not typing.TYPE_CHECKING:
    __all__ = exports.public_names(globals())

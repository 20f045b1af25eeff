"""The word for float64 data that makes a float32 model compute in float64."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.modes import local
from autograd.ops.op import Op
from autograd.support.site import warn


def warn_of_widening(op: Op, data: Sequence[Any], needed: Sequence[bool]) -> None:
    """Warn if, inside a module, `op` joins tracked float32 to constants of a wider dtype."""
    narrow = False
    for x, need in zip(data, needed, strict=True):
        if need:
            if type(x) is float or x.dtype != np.float32:
                return
            narrow = True
    scope = local.modes.scope
    while scope is not None and scope.owner is None:
        scope = scope.parent
    wide = [x for x in data if hasattr(x, "dtype") and np.result_type(x.dtype, "f4") == np.float64]
    if narrow and wide and scope is not None and not local.modes.sweeping:
        warn(
            f"{wide[0].dtype} data of shape {wide[0].shape} meets float32 in {op.name!r} inside "
            f"{scope.name}, so from here on the model computes in float64, which is slower. "
            "Convert the data with .astype(np.float32) or .float(), or the model with .double()."
        )

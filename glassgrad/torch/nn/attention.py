"""`torch.nn.attention`: the choice among kernels for attention, of which there is one here."""

import enum
from collections.abc import Sequence
from contextlib import nullcontext

from glassgrad.torch._missing import lacks

__all__ = ["SDPBackend", "sdpa_kernel"]
__getattr__ = lacks(__name__)


class SDPBackend(enum.Enum):
    """PyTorch's kernels, which all compute the same."""

    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3


def sdpa_kernel(
    backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False
) -> nullcontext[None]:
    """A `with` block that changes nothing."""
    return nullcontext()

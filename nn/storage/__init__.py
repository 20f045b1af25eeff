"""Model files: safetensors, with all that is not an array as JSON in the metadata. Never pickle.

docs/format.md specifies the format. Whatever a release has written, all later ones must read.
"""

from nn.storage import saving
from nn.storage.content import register as register
from nn.storage.saving import *

__all__ = saving.__all__

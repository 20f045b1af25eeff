"""What the calling code shows about which library its author had in mind."""

from types import FrameType


def says_torch(frame: FrameType) -> bool:
    """Whether `frame` runs in a file or a notebook that has `import autograd as torch`."""
    return getattr(frame.f_globals.get("torch"), "__name__", None) == "autograd"

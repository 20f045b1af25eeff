"""What the calling code shows about which library its author had in mind."""

import dis
from types import CodeType, FrameType

# By identity, since hashing a code object takes as long as the code is.
_attributes: dict[int, tuple[CodeType, dict[int, str]]] = {}


def says_torch(frame: FrameType) -> bool:
    """Whether `frame` runs in a file or a notebook that has `import autograd as torch`."""
    return getattr(frame.f_globals.get("torch"), "__name__", None) == "autograd"


def next_attribute(frame: FrameType) -> str:
    """The attribute that `frame` will take of the result it waits for, or "" if it takes none."""
    code = frame.f_code
    if (known := _attributes.get(id(code))) is None:
        if len(_attributes) > 1024:
            _attributes.clear()
        known = _attributes[id(code)] = code, _following(code)
    return known[1].get(frame.f_lasti, "")


def _following(code: CodeType) -> dict[int, str]:
    """The attributes that `code` takes, by the offsets of the step before, with its caches."""
    names, start, end = {}, 0, None
    for step in dis.get_instructions(code):
        end = step.offset if end is None else end
        if step.opname == "EXTENDED_ARG":  # a part of the next step
            continue
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            names |= dict.fromkeys(range(start, end), step.argval)
        start, end = end, None
    return names

"""What a check returns, and the words for places in a model."""

from typing import NamedTuple

from nn.diagnosis.measurements import Layer, Measurements
from nn.diagnosis.trace import Call


class Place(NamedTuple):
    """A place in words, the dotted name of its module, and the call to mark in the graph."""

    words: str
    layer: str | None = None
    call: Call | None = None


class Fault(NamedTuple):
    """A finding without its kind, which the table of checks adds."""

    place: Place
    evidence: str
    cure: str


def module_words(m: Measurements, name: str) -> str:
    """Such as "layer fc1 (Linear)"."""
    module = dict(m.subject.model.named_modules()).get(name)
    if module is None:
        return f"parameter {name}"
    return f"layer {name} ({type(module).__name__})" if name else type(module).__name__


def at_layer(m: Measurements, layer: Layer) -> Place:
    """The place of a layer with weights."""
    return Place(module_words(m, layer.name), layer.name, layer.calls[0])


def at_call(m: Measurements, call: Call) -> Place:
    """The place of an op: its module, and its line if that lies in the user's model or loss."""
    name = m.module_names.get(id(call.module))
    words = call.name if name is None else f"{call.name} in {module_words(m, name)}"
    is_inside = call.line is not None and call.line != m.subject.line
    return Place(f"{words}, at {call.line}" if is_inside else words, name, call)

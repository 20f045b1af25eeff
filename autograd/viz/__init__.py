"""Pictures of a graph, and the story of its gradients."""

from autograd.viz.animation import animate
from autograd.viz.chain_rule import explain
from autograd.viz.drawing import draw

__all__ = ["animate", "draw", "explain"]

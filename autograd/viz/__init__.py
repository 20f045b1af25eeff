"""Pictures of a graph, and the story of its gradients."""

from autograd.viz.drawing import draw

__all__ = ["draw"]

"""The graph: its nodes, and the one sweep that gives their gradients."""

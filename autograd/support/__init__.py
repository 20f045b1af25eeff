"""Plain Python that every layer needs, and that knows nothing of graphs."""

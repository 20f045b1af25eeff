"""`explore`: a graph of any size, one module at a time."""

"""The adapter for functions of this engine's Values and Tensors, and for code on NumPy arrays."""

"""The operators and methods of Values and Tensors. `node.py` and `tensor.py` list them all."""

"""Tensors' arrays: views of them, writes to them, and who else holds them."""

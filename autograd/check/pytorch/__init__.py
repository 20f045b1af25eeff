"""The adapter for PyTorch. It is imported only when `gradcheck` is given PyTorch's code."""

"""The adapter for JAX. It is imported only when `gradcheck` is given JAX's code."""

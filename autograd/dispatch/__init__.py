"""NumPy's and SciPy's functions on nodes: `np.exp(t)` is dispatched to an op (NEP 13 and 18)."""

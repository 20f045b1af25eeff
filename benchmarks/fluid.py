"""The peak memory of the gradient of a fluid simulation, beside PyPI's (HIPS) autograd.

Both packages are named `autograd`, so each runs this file in a process of its own. The other one is
installed into a temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

SIZE, STEPS, SWEEPS = 100, 100, 10


def mismatch(np: Any, velocity: Any, steps: int = STEPS) -> Any:
    """How far a blob of smoke ends up from a ring, in Stam's stable fluid on a periodic grid."""
    n = velocity.shape[-1]
    rows, columns = np.indices((n, n))
    radius = np.hypot(rows - n / 2, columns - n / 2) / n

    def difference(f: Any, axis: int) -> Any:
        return (np.roll(f, -1, axis) - np.roll(f, 1, axis)) / 2

    def without_divergence(u: Any, v: Any) -> tuple[Any, Any]:
        source, pressure = -difference(u, 0) - difference(v, 1), np.zeros((n, n))
        for _ in range(SWEEPS):  # Jacobi's method
            around = sum(np.roll(pressure, shift, axis) for shift in (-1, 1) for axis in (0, 1))
            pressure = (source + around) / 4
        return u - difference(pressure, 0), v - difference(pressure, 1)

    def advected(f: Any, u: Any, v: Any) -> Any:
        x, y = rows - u, columns - v
        i, j = np.floor(x).astype(int), np.floor(y).astype(int)
        s, t = x - i, y - j
        i0, i1, j0, j1 = i % n, (i + 1) % n, j % n, (j + 1) % n
        above, below = (1 - t) * f[i0, j0] + t * f[i0, j1], (1 - t) * f[i1, j0] + t * f[i1, j1]
        return (1 - s) * above + s * below

    u, v, smoke = velocity[0], velocity[1], np.exp(-50 * radius**2)
    for _ in range(steps):
        u, v = without_divergence(advected(u, u, v), advected(v, u, v))
        smoke = advected(smoke, u, v)
    return np.mean((smoke - np.exp(-400 * (radius - 0.3) ** 2)) ** 2)


def measure() -> None:
    """Print the figures of whichever `autograd` this process has."""
    import autograd.numpy as np
    from autograd import grad

    velocity = np.random.default_rng(0).normal(0, 0.3, (2, SIZE, SIZE))
    gradient = grad(lambda velocity: mismatch(np, velocity))
    start = time.process_time()
    length = np.linalg.norm(gradient(velocity))
    seconds = time.process_time() - start
    tracemalloc.start()
    gradient(velocity)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"{peak / 2**20:5.0f} MiB at the peak, {seconds:.2f} s, |gradient| = {length:.9e}")


def main() -> None:
    print(f"The gradient of {STEPS} steps of a fluid on a {SIZE} × {SIZE} grid")
    with tempfile.TemporaryDirectory() as folder:
        install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, "autograd"]
        subprocess.run([sys.executable, *install], check=True)
        for name, path in (("glassgrad", Path(__file__).parents[1]), ("HIPS autograd", folder)):
            print(f"{name:14}", end="", flush=True)
            variables = os.environ | {"PYTHONPATH": str(path)}
            subprocess.run([sys.executable, "-P", __file__], env=variables, check=True)


if __name__ == "__main__":
    measure()

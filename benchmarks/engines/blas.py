"""No training: only a step's matrix products, through NumPy."""

from typing import Any

import numpy as np

from benchmarks.workloads import Workload


def prepare(work: Workload, variant: str) -> tuple[Any, Any]:
    shapes = [[(m, k), (k, n), (m, n)] for m, k, n in work.products()]
    products = [[np.ones(shape, np.float32) for shape in three] for three in shapes]

    def step() -> float:
        for a, b, out in products:
            np.matmul(a, b, out=out)
        return np.nan

    return step, [()]

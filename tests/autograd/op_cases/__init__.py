"""The one table of op cases. Every generic test of the ops is driven by it.

for case in CASES:
    arrays = case.arrays(np.random.default_rng(0))  # float inputs, away from any kink
    case.function(*map(Tensor, arrays))  # one result; every input can be tracked
    case.ops()  # the ops that this runs
"""

from tests.autograd.op_cases import complex_numbers, science, solvers, table
from tests.autograd.op_cases.table import *

CASES = [*table.CASES, *science.CASES, *solvers.CASES, *complex_numbers.CASES]
ELEMENTWISE = [case for case in CASES if case.elementwise]

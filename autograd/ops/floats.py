"""NumPy's rarer ufuncs that cannot be composed exactly from the others."""

import numpy as np

from autograd.core.op import Elementwise, Op
from autograd.ops.elementwise import gate, round_p, sign
from autograd.ops.operands import quiet

cbrt = Elementwise("cbrt", np.cbrt, lambda g, out, x: g / (3 * out * out))
copysign: Op = Elementwise(
    "copysign",
    np.copysign,
    lambda g, out, a, b: g * sign(a) * copysign(1.0, b),
    lambda g, out, a, b: gate(g, False),
)
fmod = Elementwise(
    "fmod",
    quiet(np.fmod),
    lambda g, out, a, b: g,
    lambda g, out, a, b: -g * round_p((a - out) / b, decimals=0),
)
nextafter = Elementwise(
    "nextafter", quiet(np.nextafter), lambda g, out, a, b: g, lambda g, out, a, b: gate(g, False)
)
ldexp: Op = Elementwise("ldexp", quiet(np.ldexp), lambda g, out, x, n: ldexp(g, n), None)
exponent = Elementwise("exponent", lambda x: np.asarray(np.frexp(x)[1]), None)

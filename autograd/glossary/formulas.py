"""Each op's signature, formula and derivatives. The tests evaluate the formulas as they stand."""

import functools
import inspect
import sys
from collections.abc import Mapping
from typing import Any

from autograd.support.docstrings import entry

# A row is the call, an equal expression if there is a simpler one, and then after bars what it is
# and the derivative by each argument. "-" says that there is none.
TABLE = """
add(a, b) = a + b | The sum | 1 | 1
subtract(a, b) = a - b | The difference | 1 | -1
multiply(a, b) = a * b | The product | b | a
divide(a, b) = a / b | The quotient | 1 / b | -a / b**2
power(a, b) = a**b | The power | b * a**(b - 1) | a**b * log(a)
floor_divide(a, b) = floor(a / b) | The quotient, rounded down | 0 | 0
remainder(a, b) = a - b * floor(a / b) | The remainder, with the sign of b | 1 | -floor(a / b)
negative(x) = -x | The negative | -1
square(x) = x**2 | The square | 2 * x
sqrt(x) = x**0.5 | The square root | 1 / (2 * sqrt(x))
reciprocal(x) = 1 / x | The reciprocal | -1 / x**2
abs(x) = x * sign(x) | The absolute value | sign(x)
sign(x) | The sign: -1, 0 or 1 | 0
floor(x) | The nearest whole number at or below x | 0
ceil(x) | The nearest whole number at or above x | 0
maximum(a, b) | The larger of two | 1 if a > b else 0 | 1 if b > a else 0
minimum(a, b) | The smaller of two | 1 if a < b else 0 | 1 if b < a else 0
exp(x) = e**x | The exponential | exp(x)
expm1(x) = exp(x) - 1 | The exponential minus 1, exact also near 0 | exp(x)
log(x) | The natural logarithm | 1 / x
log1p(x) = log(1 + x) | The logarithm of 1 + x, exact also near 0 | 1 / (1 + x)
log2(x) = log(x) / log(2) | The logarithm to base 2 | 1 / (x * log(2))
log10(x) = log(x) / log(10) | The logarithm to base 10 | 1 / (x * log(10))
logaddexp(a, b) = log(exp(a) + exp(b)) | A smooth maximum that does not overflow
    | sigmoid(a - b) | sigmoid(b - a)
sin(x) | The sine of an angle in radians | cos(x)
cos(x) | The cosine of an angle in radians | -sin(x)
tan(x) = sin(x) / cos(x) | The tangent of an angle in radians | 1 + tan(x)**2
arcsin(x) | The inverse of the sine, in radians | 1 / sqrt(1 - x**2)
arccos(x) | The inverse of the cosine, in radians | -1 / sqrt(1 - x**2)
arctan(x) | The inverse of the tangent, in radians | 1 / (1 + x**2)
arctan2(y, x) | The angle of the point (x, y), from -π to π | x / (x**2 + y**2) | -y / (x**2 + y**2)
hypot(a, b) = sqrt(a**2 + b**2) | The length of the vector (a, b)
    | a / hypot(a, b) | b / hypot(a, b)
sinh(x) = (exp(x) - exp(-x)) / 2 | The hyperbolic sine | cosh(x)
cosh(x) = (exp(x) + exp(-x)) / 2 | The hyperbolic cosine | sinh(x)
tanh(x) = (exp(x) - exp(-x)) / (exp(x) + exp(-x))
    | The hyperbolic tangent, an S-shaped curve from -1 to 1 | 1 - tanh(x)**2
arcsinh(x) = log(x + sqrt(x**2 + 1)) | The inverse of `sinh` | 1 / sqrt(x**2 + 1)
arccosh(x) = log(x + sqrt(x**2 - 1)) | The inverse of `cosh` | 1 / sqrt(x**2 - 1)
arctanh(x) = log((1 + x) / (1 - x)) / 2 | The inverse of `tanh` | 1 / (1 - x**2)
relu(x) = max(x, 0) | The rectifier, which sets what is negative to 0 | 1 if x > 0 else 0
sigmoid(x) = 1 / (1 + exp(-x)) | The logistic function, an S-shaped curve from 0 to 1
    | sigmoid(x) * (1 - sigmoid(x))
softplus(x) = log(1 + exp(x)) | A smooth `relu` that does not overflow | sigmoid(x)
erf(x) | The error function | 2 / sqrt(pi) * exp(-x**2)
equal(a, b) = (a == b) | Whether a equals b
not_equal(a, b) = (a != b) | Whether a differs from b
greater(a, b) = (a > b) | Whether a is above b
greater_equal(a, b) = (a >= b) | Whether a is at least b
less(a, b) = (a < b) | Whether a is below b
less_equal(a, b) = (a <= b) | Whether a is at most b
logical_not(x) = (x == 0) | Whether x is False or 0
isnan(x) | Whether x is NaN
isinf(x) | Whether x is +inf or -inf
isfinite(x) | Whether x is neither NaN nor infinite
gamma(x) | The gamma function, which is (x - 1)! at whole numbers | gamma(x) * digamma(x)
gammaln(x) = log(abs(gamma(x))) | The logarithm of the size of `gamma` | digamma(x)
digamma(x) | The derivative of `gammaln` | polygamma(1, x)
rgamma(x) = 1 / gamma(x) | The reciprocal of `gamma` | -digamma(x) / gamma(x)
poch(z, m) = gamma(z + m) / gamma(z) | The rising factorial
    | poch(z, m) * (digamma(z + m) - digamma(z)) | poch(z, m) * digamma(z + m)
beta(a, b) = gamma(a) * gamma(b) / gamma(a + b) | The beta function
    | beta(a, b) * (digamma(a) - digamma(a + b)) | beta(a, b) * (digamma(b) - digamma(a + b))
betaln(a, b) = log(abs(beta(a, b))) | The logarithm of the size of `beta`
    | digamma(a) - digamma(a + b) | digamma(b) - digamma(a + b)
binom(n, k) = gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1)) | The binomial coefficient
    | binom(n, k) * (digamma(n + 1) - digamma(n - k + 1))
    | binom(n, k) * (digamma(n - k + 1) - digamma(k + 1))
gammainc(a, x) | The regularised lower incomplete gamma function
    | - | x**(a - 1) * exp(-x) / gamma(a)
gammaincc(a, x) = 1 - gammainc(a, x) | The regularised upper incomplete gamma function
    | - | -x**(a - 1) * exp(-x) / gamma(a)
gammaincinv(a, p) | The x at which `gammainc(a, x)` is p
    | - | gamma(a) * exp(gammaincinv(a, p)) / gammaincinv(a, p)**(a - 1)
gammainccinv(a, p) | The x at which `gammaincc(a, x)` is p
    | - | -gamma(a) * exp(gammainccinv(a, p)) / gammainccinv(a, p)**(a - 1)
betainc(a, b, x) | The regularised incomplete beta function
    | - | - | x**(a - 1) * (1 - x)**(b - 1) / beta(a, b)
betaincc(a, b, x) = 1 - betainc(a, b, x) | The complement of `betainc`
    | - | - | -x**(a - 1) * (1 - x)**(b - 1) / beta(a, b)
betaincinv(a, b, p) | The x at which `betainc(a, b, x)` is p
    | - | - | beta(a, b) * betaincinv(a, b, p)**(1 - a) * (1 - betaincinv(a, b, p))**(1 - b)
erfc(x) = 1 - erf(x) | The complement of `erf`, exact also for large x | -2 / sqrt(pi) * exp(-x**2)
erfi(x) | The imaginary error function | 2 / sqrt(pi) * exp(x**2)
erfinv(y) | The inverse of `erf` | sqrt(pi) / 2 * exp(erfinv(y)**2)
erfcinv(y) = erfinv(1 - y) | The inverse of `erfc` | -sqrt(pi) / 2 * exp(erfcinv(y)**2)
ndtr(x) = (1 + erf(x / sqrt(2))) / 2 | The standard normal distribution function
    | exp(-x**2 / 2) / sqrt(2 * pi)
log_ndtr(x) = log(ndtr(x)) | The logarithm of `ndtr`, exact also far in the tail
    | exp(-x**2 / 2) / sqrt(2 * pi) / ndtr(x)
ndtri(p) | The inverse of `ndtr`: the normal quantile | sqrt(2 * pi) * exp(ndtri(p)**2 / 2)
ndtri_exp(y) = ndtri(exp(y)) | The inverse of `log_ndtr`
    | sqrt(2 * pi) * exp(y + ndtri_exp(y)**2 / 2)
xlogy(x, y) = x * log(y) | A product with a logarithm that is 0 where x is 0 | log(y) | x / y
xlog1py(x, y) = x * log(1 + y) | A product with `log1p` that is 0 where x is 0
    | log(1 + y) | x / (1 + y)
entr(x) = -x * log(x) | A term of the entropy | -log(x) - 1
rel_entr(x, y) = x * log(x / y) | A term of the relative entropy | log(x / y) + 1 | -x / y
kl_div(x, y) = x * log(x / y) - x + y | A term of the Kullback-Leibler divergence
    | log(x / y) | 1 - x / y
huber(delta, r) = r**2 / 2 if abs(r) <= delta else delta * (abs(r) - delta / 2)
    | Huber's loss of the residual r | max(abs(r) - delta, 0) | clip(r, -delta, delta)
pseudo_huber(delta, r) = delta * (hypot(delta, r) - delta) | A smooth `huber`
    | (hypot(delta, r) - delta)**2 / hypot(delta, r) | delta * r / hypot(delta, r)
jv(v, x) | The Bessel function of the first kind and order v | - | (jv(v - 1, x) - jv(v + 1, x)) / 2
yv(v, x) | The Bessel function of the second kind and order v
    | - | (yv(v - 1, x) - yv(v + 1, x)) / 2
iv(v, x) | The modified Bessel function of the first kind and order v
    | - | (iv(v - 1, x) + iv(v + 1, x)) / 2
kv(v, x) | The modified Bessel function of the second kind and order v
    | - | -(kv(v - 1, x) + kv(v + 1, x)) / 2
ive(v, x) = iv(v, x) * exp(-abs(x)) | `iv`, scaled so that it does not overflow
    | - | (ive(v - 1, x) + ive(v + 1, x)) / 2 - sign(x) * ive(v, x)
kve(v, x) = kv(v, x) * exp(x) | `kv`, scaled so that it does not vanish
    | - | kve(v, x) - (kve(v - 1, x) + kve(v + 1, x)) / 2
"""

REMARKS = {
    **dict.fromkeys(["abs", "relu"], "At 0 the derivative is taken to be 0."),
    **dict.fromkeys(["maximum", "minimum"], "In a tie, each gets half of the gradient."),
    **dict.fromkeys(["hypot", "arctan2"], "At the origin the derivatives are taken to be 0."),
}
EXAMPLES = {  # a point, and the value and the derivative there
    "exp": (0.0, 1.0, 1.0),
    "log": (1.0, 0.0, 1.0),
    "sqrt": (4.0, 2.0, 0.25),
    "sin": (0.0, 0.0, 1.0),
    "abs": (-3.0, 3.0, -1.0),
    "tanh": (0.0, 0.0, 1.0),
    "relu": (3.0, 3.0, 1.0),
    "sigmoid": (0.0, 0.5, 0.25),
}
EXAMPLE = """\
>>> from autograd import Value
>>> x = Value({1})
>>> y = x.{0}()
>>> y.backward()
>>> y.data, x.grad
({2}, {3})"""

MATMUL = """\
The matrix product, as in NumPy. Axes before the last two are a batch.

    matmul(a, b) = a @ b

With the gradient g of the result, a matrix a gets g @ b.T, and a matrix b gets a.T @ g.

Args:
    a: a vector, or matrices of shape (..., m, k).
    b: a vector, or matrices of shape (..., k, n).

>>> from autograd import Tensor
>>> w = Tensor([[1.0, 2.0]], requires_grad=True)
>>> (w @ Tensor([3.0, 4.0])).sum().backward()
>>> w.grad
Tensor([[3., 4.]])"""


def describe_ops(ops: Mapping[str, Any], *kinds: type) -> None:
    """Give the `ops` their signatures and docstrings, and so the methods that apply one."""
    if sys.flags.optimize > 1:
        return
    ops["matmul"].__doc__, ops["matmul"].__signature__ = MATMUL, _signature("a", "b")
    methods = {}
    for row in TABLE.replace("\n    |", " |").strip().split("\n"):
        formula, summary, *slopes = row.split(" | ")
        name, _, rest = formula.partition("(")
        first, *others = arguments = rest.partition(")")[0].split(", ")
        lines = [formula] + [
            f"d/d{x} = {slope}" if slope != "-" else f"d/d{x} is not offered: keep {x} untracked"
            for x, slope in zip(arguments, slopes, strict=False)
        ]
        prose = [f"{summary}, entry by entry.", "    " + "\n    ".join(lines)]
        prose += [REMARKS[name]] if name in REMARKS else []
        prose += [] if slopes else ["The result is True or False, so no gradient flows through it."]
        example = [EXAMPLE.format(name, *EXAMPLES[name])] if name in EXAMPLES else []
        ops[name].__signature__ = _signature(*arguments)
        ops[name].__doc__ = "\n\n".join([*prose, _section(*arguments), *example])
        operand = [f"Args:\n    other: the {others[0]} above; {first} is `self`."] if others else []
        methods[ops[name]] = "\n\n".join([*prose, *operand, *example]), ["other"][: len(others)]
    for method in (x for kind in kinds for base in kind.__mro__ for x in vars(base).values()):
        if inspect.isfunction(method) and (op := vars(method).get("op")) in methods:
            method.__doc__, others = methods[op]
            vars(method)["__signature__"] = _signature("self", *others)


@functools.cache
def _signature(*names: str) -> inspect.Signature:
    return inspect.Signature(
        [inspect.Parameter(x, inspect.Parameter.POSITIONAL_ONLY) for x in names]
    )


def _section(first: str, *others: str) -> str:
    lines = [entry(first, "a Tensor, a Value, an array or a number.")]
    lines += [entry(x, f"likewise. It broadcasts with `{first}`.") for x in others]
    return "\n".join(["Args:", *lines])

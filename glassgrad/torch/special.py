"""Special functions, with PyTorch's names and arguments."""

from typing import cast

from autograd import special
from autograd.methods.torch_arithmetic import lgamma as gammaln
from autograd.methods.torch_arithmetic import logit
from glassgrad.torch._missing import lacks
from glassgrad.torch._pointwise import (
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    log1p,
    round,
    sinc,
    xlogy,
)
from glassgrad.torch._pointwise import digamma as psi
from glassgrad.torch._pointwise import sigmoid as expit
from glassgrad.torch._reductions import log_softmax, logsumexp, softmax
from glassgrad.torch._tensor import Tensor

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "exp2", "expit", "expm1", "gammainc",
    "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "log1p", "log_ndtr", "log_softmax", "logit",
    "logsumexp", "multigammaln", "ndtr", "ndtri", "polygamma", "psi", "round", "sinc", "softmax",
    "xlog1py", "xlogy",
]  # fmt: skip
__getattr__ = lacks(__name__)


def entr(input: Tensor) -> Tensor:
    """-x log(x) for each entry x, and 0 at 0."""
    return special.entr(input)


def erfcx(input: Tensor) -> Tensor:
    """exp(x²) erfc(x) for each entry x, without overflow."""
    return cast(Tensor, special.erfcx(input))


def gammainc(input: Tensor, other: Tensor) -> Tensor:
    """The regularised lower incomplete gamma function."""
    return special.gammainc(input, other)


def gammaincc(input: Tensor, other: Tensor) -> Tensor:
    """1 - gammainc(input, other)."""
    return special.gammaincc(input, other)


def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    return cast(Tensor, special.i0(input))


def i0e(input: Tensor) -> Tensor:
    """exp(-|x|) i0(x) for each entry x."""
    return cast(Tensor, special.i0e(input))


def i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    return cast(Tensor, special.i1(input))


def i1e(input: Tensor) -> Tensor:
    """exp(-|x|) i1(x) for each entry x."""
    return cast(Tensor, special.i1e(input))


def log_ndtr(input: Tensor) -> Tensor:
    """log(ndtr(input)), exact also far below 0."""
    return special.log_ndtr(input)


def ndtr(input: Tensor) -> Tensor:
    """The distribution function of the standard normal distribution."""
    return special.ndtr(input)


def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`."""
    return special.ndtri(input)


def xlog1py(input: Tensor, other: Tensor | float) -> Tensor:
    """`input * log1p(other)`, and 0 where `input` is 0."""
    return special.xlog1py(input, other)


def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return cast(Tensor, special.polygamma(n, input))


def multigammaln(input: Tensor, p: int) -> Tensor:
    """The logarithm of the gamma function of dimension `p`."""
    return cast(Tensor, special.multigammaln(input, p))

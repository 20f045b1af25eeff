"""Discrete Fourier transforms, with the names and arguments of `np.fft`.

NumPy's own functions of these names also work on Tensors.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, cast

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from autograd.ops.arrange import index_along, pad, roll
from autograd.ops.complex_numbers import conj
from autograd.ops.fourier import ADJOINT_NORM, fft_p, ifft_p, irfft_p, rfft_p
from autograd.ops.shape import Axes, as_shape, operand

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = [
    "fft", "fft2", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft",
    "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftn",
]  # fmt: skip

Norm = Literal["backward", "ortho", "forward"] | None
Lengths = Sequence[int] | None


def fft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The discrete Fourier transform along one axis.

    Args:
        a: the data.
        n: the length of the signal, to which `a` is cut or padded with zeros.
        axis: the axis to transform.
        norm: where the factor 1/n goes: "backward" or None, "forward", or "ortho" for half each.

    >>> from autograd import Tensor
    >>> fft(Tensor([1.0, 1.0])).real
    Tensor([2., 0.])
    """
    a, axis = _resized(a, n, axis)
    return fft_p(a, axis=axis, norm=_checked(norm))


def ifft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `fft`.

    Args:
        a: the data.
        n: the length of the signal, to which `a` is cut or padded with zeros.
        axis: the axis to transform.
        norm: where the factor 1/n goes: "backward" or None, "forward", or "ortho" for half each.
    """
    a, axis = _resized(a, n, axis)
    return ifft_p(a, axis=axis, norm=_checked(norm))


def rfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """`fft` of a real signal, without the negative frequencies, which are conjugates.

    Args:
        a: the data.
        n: the length of the signal, to which `a` is cut or padded with zeros.
        axis: the axis to transform.
        norm: where the factor 1/n goes: "backward" or None, "forward", or "ortho" for half each.
    """
    a, axis = _resized(a, n, axis)
    return rfft_p(a, axis=axis, norm=_checked(norm))


def irfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `rfft`: the real signal that has the frequencies `a`.

    Args:
        a: the data.
        n: the length of the result. None is 2 * (m - 1) for m frequencies.
        axis: the axis to transform.
        norm: where the factor 1/n goes: "backward" or None, "forward", or "ortho" for half each.
    """
    a = operand(a)
    n = _length(2 * (a.shape[normalize_axis_index(axis, a.ndim)] - 1) if n is None else n)
    a, axis = _resized(a, n // 2 + 1, axis)
    return irfft_p(a, axis=axis, n=n, norm=_checked(norm))


def hfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The real spectrum of a Hermitian signal, of which `a` is the first half.

    Args:
        a: the data.
        n: the length of the result. None is 2 * (m - 1) for m entries.
        axis: the axis to transform.
        norm: where the factor 1/n goes: "backward" or None, "forward", or "ortho" for half each.
    """
    return irfft(conj(a), n, axis, cast(Norm, ADJOINT_NORM[_checked(norm)]))


def ihfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `hfft`.

    Args:
        a: the data.
        n: the length of the signal, to which `a` is cut or padded with zeros.
        axis: the axis to transform.
        norm: where the factor 1/n goes: "backward" or None, "forward", or "ortho" for half each.
    """
    return conj(rfft(a, n, axis, cast(Norm, ADJOINT_NORM[_checked(norm)])))


def fftn(a: ArrayLike, s: Lengths = None, axes: Lengths = None, norm: Norm = None) -> Tensor:
    """`fft` along several axes.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform. None is the last `len(s)`, or all.
        norm: as in `fft`.
    """
    a = operand(a)
    return _each(fft, a, _steps(a, s, axes)[::-1], norm)


def ifftn(a: ArrayLike, s: Lengths = None, axes: Lengths = None, norm: Norm = None) -> Tensor:
    """The inverse of `fftn`.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform. None is the last `len(s)`, or all.
        norm: as in `fft`.
    """
    a = operand(a)
    return _each(ifft, a, _steps(a, s, axes)[::-1], norm)


def rfftn(a: ArrayLike, s: Lengths = None, axes: Lengths = None, norm: Norm = None) -> Tensor:
    """`rfft` along the last of the axes, and `fft` along the others.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform. None is the last `len(s)`, or all.
        norm: as in `fft`.
    """
    a = operand(a)
    *others, (n, axis) = _steps(a, s, axes)
    return _each(fft, rfft(a, n, axis, norm), others[::-1], norm)


def irfftn(a: ArrayLike, s: Lengths = None, axes: Lengths = None, norm: Norm = None) -> Tensor:
    """The inverse of `rfftn`.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform. None is the last `len(s)`, or all.
        norm: as in `fft`.
    """
    a = operand(a)
    *others, (n, axis) = _steps(a, s, axes)
    return irfft(_each(ifft, a, others, norm), None if s is None else n, axis, norm)


def fft2(a: ArrayLike, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None) -> Tensor:
    """`fftn` along two axes.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform.
        norm: as in `fft`.
    """
    return fftn(a, s, axes, norm)


def ifft2(a: ArrayLike, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None) -> Tensor:
    """`ifftn` along two axes.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform.
        norm: as in `fft`.
    """
    return ifftn(a, s, axes, norm)


def rfft2(a: ArrayLike, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None) -> Tensor:
    """`rfftn` along two axes.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform.
        norm: as in `fft`.
    """
    return rfftn(a, s, axes, norm)


def irfft2(a: ArrayLike, s: Lengths = None, axes: Lengths = (-2, -1), norm: Norm = None) -> Tensor:
    """`irfftn` along two axes.

    Args:
        a: the data.
        s: for each axis, the `n` of the one-dimensional transform.
        axes: the axes to transform.
        norm: as in `fft`.
    """
    return irfftn(a, s, axes, norm)


def fftshift(x: ArrayLike, axes: Axes | None = None) -> Tensor:
    """Move the frequency 0 to the middle.

    Args:
        x: the spectrum.
        axes: the axes to shift. None is all of them.
    """
    return _shifted(operand(x), axes, 1)


def ifftshift(x: ArrayLike, axes: Axes | None = None) -> Tensor:
    """The inverse of `fftshift`.

    Args:
        x: the spectrum.
        axes: the axes to shift. None is all of them.
    """
    return _shifted(operand(x), axes, -1)


def _shifted(x: Tensor, axes: Axes | None, direction: int) -> Tensor:
    axes = as_shape(range(x.ndim) if axes is None else axes)
    return roll(x, [direction * (x.shape[i] // 2) for i in axes], axes)


def _checked(norm: Norm) -> str:
    if norm is not None and norm not in ADJOINT_NORM:
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', got {norm!r}")
    return norm or "backward"


def _length(n: int) -> int:
    if operator.index(n) < 1:
        raise ValueError(f"a Fourier transform needs at least one point, got {n}")
    return int(n)


def _resized(a: ArrayLike, n: int | None, axis: int) -> tuple[Tensor, int]:
    """`a`, cut or padded with zeros to length `n` along an axis, and that axis counted from 0."""
    a = operand(a)
    axis = normalize_axis_index(axis, a.ndim)
    missing = _length(a.shape[axis] if n is None else n) - a.shape[axis]
    if missing > 0:
        return pad(a, [(0, missing * (i == axis)) for i in range(a.ndim)]), axis
    return index_along(a, axis, slice(n)) if missing else a, axis


def _steps(a: Tensor, s: Lengths, axes: Lengths) -> list[tuple[int, int]]:
    """The length and the axis of each one-dimensional transform. A length of -1 is that of `a`."""
    axes = range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes
    s = [-1] * len(axes) if s is None else s
    if len(s) != len(axes):
        raise ValueError(f"s has {len(s)} lengths, but there are {len(axes)} axes")
    return [(a.shape[i] if n == -1 else n, i) for n, i in zip(s, axes, strict=True)]


def _each(
    transform: Callable[..., Tensor], a: Tensor, steps: list[tuple[int, int]], norm: Norm
) -> Tensor:
    for n, axis in steps:
        a = transform(a, n, axis, norm)
    return a

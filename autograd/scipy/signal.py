"""Convolution and correlation, as in `scipy.signal`."""

from typing import Literal

from numpy.typing import ArrayLike

from autograd import fft
from autograd.core.tensor import Tensor
from autograd.ops import signals
from autograd.ops.arrange import flip, pad
from autograd.ops.complex_numbers import conj
from autograd.ops.operands import is_complex
from autograd.ops.shape import operand
from autograd.ops.signals import Mode

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve"]

Method = Literal["auto", "direct", "fft"]
Boundary = Literal["fill", "wrap", "symm"]
_PADDING = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


def convolve(
    in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", method: Method = "auto"
) -> Tensor:
    """The convolution of two arrays with the same number of axes.

    Args:
        in1: the signal.
        in2: the kernel.
        mode: "full" gives every overlap, "same" the shape of `in1`, "valid" only whole overlaps.
        method: SciPy's choice of an algorithm. The sums are always taken directly.
    """
    return signals.convolve(in1, in2, mode)


def correlate(
    in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", method: Method = "auto"
) -> Tensor:
    """`convolve`, with the kernel reversed and conjugated.

    Args:
        in1: the signal.
        in2: the kernel.
        mode: "full" gives every overlap, "same" the shape of `in1`, "valid" only whole overlaps.
        method: SciPy's choice of an algorithm. The sums are always taken directly.
    """
    return signals.correlate(in1, in2, mode)


def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full") -> Tensor:
    """`convolve` by the FFT, which is faster if both arrays are large.

    Args:
        in1: the signal.
        in2: the kernel.
        mode: "full" gives every overlap, "same" the shape of `in1`, "valid" only whole overlaps.
    """
    a, b = operand(in1), operand(in2)
    if (
        a.ndim != b.ndim
        or mode not in ("full", "same", "valid")
        or not (a.ndim and a.size * b.size)
    ):
        return signals.convolve(a, b, mode)  # which names the mistake
    pairs = list(zip(a.shape, b.shape, strict=True))
    if mode == "valid" and any(m < n for m, n in pairs) and any(m > n for m, n in pairs):
        raise ValueError(f"the mode 'valid' needs one of {a.shape} and {b.shape} to hold the other")
    full, axes = [m + n - 1 for m, n in pairs], range(a.ndim)
    there, back = (
        (fft.fftn, fft.ifftn) if is_complex(a) or is_complex(b) else (fft.rfftn, fft.irfftn)
    )
    out = back(there(a, full, axes) * there(b, full, axes), full, axes)
    kept = {"full": full, "same": a.shape, "valid": [abs(m - n) + 1 for m, n in pairs]}[mode]
    starts = [(whole - n) // 2 for whole, n in zip(full, kept, strict=True)]
    return out[*(slice(i, i + n) for i, n in zip(starts, kept, strict=True))].copy()


def convolve2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: Mode = "full",
    boundary: Boundary = "fill",
    fillvalue: float = 0,
) -> Tensor:
    """`convolve` for two matrices, with a choice of what lies beyond the edges of `in1`.

    Args:
        in1: the image.
        in2: the kernel.
        mode: "full" gives every overlap, "same" the shape of `in1`, "valid" only whole overlaps.
        boundary: "fill" puts `fillvalue` there, "wrap" repeats the image, and "symm" mirrors it.
        fillvalue: the number for "fill".
    """
    image, kernel = operand(in1), operand(in2)
    if image.ndim != 2 or kernel.ndim != 2:
        raise ValueError(f"expected two matrices, got shapes {image.shape} and {kernel.shape}")
    if boundary not in _PADDING:
        raise ValueError(f"the boundary must be 'fill', 'wrap' or 'symm', got {boundary!r}")
    if mode not in ("full", "same"):
        return signals.convolve(image, kernel, mode)
    widths = [(n - 1, n - 1) if mode == "full" else (n // 2, (n - 1) // 2) for n in kernel.shape]
    fill = {"constant_values": fillvalue} if boundary == "fill" else {}
    return signals.convolve(pad(image, widths, _PADDING[boundary], **fill), kernel, "valid")


def correlate2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: Mode = "full",
    boundary: Boundary = "fill",
    fillvalue: float = 0,
) -> Tensor:
    """`convolve2d`, with the kernel reversed and conjugated.

    Args:
        in1: the image.
        in2: the kernel.
        mode: "full" gives every overlap, "same" the shape of `in1`, "valid" only whole overlaps.
        boundary: "fill" puts `fillvalue` there, "wrap" repeats the image, and "symm" mirrors it.
        fillvalue: the number for "fill".
    """
    # Reversing the image and the result, not the kernel, centres an even kernel as SciPy does.
    return flip(
        convolve2d(flip(operand(in1)), conj(operand(in2)), mode, boundary, fillvalue)
    ).copy()

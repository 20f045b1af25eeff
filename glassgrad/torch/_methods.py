"""PyTorch's functions that are methods of every Tensor, and its second names for functions."""

from autograd.methods.torch_arithmetic import (
    acos,
    addcdiv,
    addcmul,
    addmm,
    allclose,
    asin,
    atan,
    atan2,
    atanh,
    baddbmm,
    bmm,
    clamp,
    clamp_max,
    clamp_min,
    cross,
    det,
    eq,
    equal,
    floor_divide,
    fmod,
    ge,
    gt,
    inner,
    inverse,
    isclose,
    kron,
    le,
    lerp,
    lgamma,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    logit,
    lt,
    mv,
    nan_to_num,
    ne,
    neg,
    remainder,
    rsqrt,
    trunc,
)
from autograd.methods.torch_conversions import is_floating_point, numel
from autograd.methods.torch_in_place import clamp_, relu_, sigmoid_, tanh_
from autograd.methods.torch_reductions import (
    amax,
    amin,
    argsort,
    bincount,
    count_nonzero,
    dist,
    median,
    nanmean,
    nansum,
    quantile,
    sort,
    topk,
    unique,
)
from autograd.methods.torch_shapes import (
    argwhere,
    chunk,
    diag_embed,
    flatten,
    fliplr,
    flipud,
    gather,
    index_add,
    index_select,
    masked_fill,
    masked_select,
    movedim,
    narrow,
    nonzero,
    permute,
    repeat_interleave,
    scatter,
    scatter_add,
    select,
    split,
    t,
    take_along_dim,
    tensor_split,
    unbind,
    unflatten,
    unsqueeze,
)
from glassgrad.torch import _pointwise, _products, _reductions, _shapes, linalg

__all__ = [
    "absolute", "acos", "addcdiv", "addcmul", "addmm", "allclose", "amax", "amin", "arccos",
    "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "argsort", "argwhere", "asin",
    "atan", "atan2", "atanh", "baddbmm", "bincount", "bmm", "chunk", "clamp", "clamp_", "clamp_max",
    "clamp_min", "clip", "concat", "concatenate", "count_nonzero", "cross", "det", "diag_embed",
    "dist", "divide", "eq", "equal", "fix", "flatten", "fliplr", "flipud", "floor_divide", "fmod",
    "gather", "ge", "ger", "greater", "greater_equal", "gt", "index_add", "index_select", "inner",
    "inverse", "is_floating_point", "isclose", "kron", "le", "lerp", "less", "less_equal", "lgamma",
    "logical_and", "logical_not", "logical_or", "logical_xor", "logit", "lt", "masked_fill",
    "masked_select", "median", "moveaxis", "movedim", "multiply", "mv", "nan_to_num", "nanmean",
    "nansum", "narrow", "ne", "neg", "negative", "nonzero", "not_equal", "numel", "permute",
    "pinverse", "quantile", "relu_", "remainder", "repeat_interleave", "row_stack", "rsqrt",
    "scatter", "scatter_add", "select", "sgn", "sigmoid_", "slogdet", "sort", "split", "subtract",
    "swapaxes", "swapdims", "t", "take_along_dim", "tanh_", "tensor_split", "topk", "trapz",
    "true_divide", "trunc", "unbind", "unflatten", "unique", "unsqueeze", "vdot",
]  # fmt: skip

absolute = _pointwise.abs
arccos = acos
arccosh = _pointwise.acosh
arcsin = asin
arcsinh = _pointwise.asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
clip = clamp
concat = _shapes.cat
concatenate = _shapes.cat
divide = _pointwise.div
fix = trunc
ger = _products.outer
greater = gt
greater_equal = ge
less = lt
less_equal = le
moveaxis = movedim
multiply = _pointwise.mul
negative = neg
not_equal = ne
pinverse = linalg.pinv
row_stack = _shapes.vstack
sgn = _pointwise.sign
slogdet = linalg.slogdet
subtract = _pointwise.sub
swapaxes = _shapes.transpose
swapdims = _shapes.transpose
trapz = _reductions.trapezoid
true_divide = _pointwise.div
vdot = _products.dot

"""The parameters of the array functions that have NumPy's and SciPy's names."""

TEXTS = {
    "autograd.ops autograd.spellings": """
    x: a Tensor, a Value, an array or a list. In a method, it is `self`: leave it out.
    axis: the axis to work along.
    order: "C" runs through the last axis fastest, and "F" through the first.
    kind, stable: taken for NumPy's sake. The sort is always stable.
    axis (sort, argsort): the axis to sort along. None sorts the flattened array.
    axis (take, repeat, roll, cumsum, cumprod): the axis to work along. None flattens the array.
    indices: the positions, as integers.
    mode (take): what a position beyond the end does: "raise", "wrap" or "clip".
    arrays: a list of Tensors, Values or arrays.
    axis1: the first of the two axes.
    axis2: the second of the two axes.
    k, offset: which diagonal: 0 is the main one, 1 that above it, and -1 that below.
    shape, *shape: the lengths of the result's axes.
    axes, *axes: the old position of each axis, in the new order.
    dtype (astype): the new type of the entries, such as `np.float32`.
    copy: whether the result is a new node even if the dtype stays.
    other: the second operand.
    """,
    "autograd.ops.reduce autograd.ops.statistics": """
    axis: the axis to reduce, or a tuple of axes. None is all of them.
    axis (argmax, argmin): the axis to search along. None searches the flattened array.
    axis (softmax, log_softmax): the axis along which the probabilities add up to 1.
    dtype: the type to compute in. With None, it follows from that of `x`.
    keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with `x`.
    initial: a number that takes part as one more entry.
    where: a mask of the entries that take part.
    where (max, min): a mask of the entries that take part. It needs `initial`.
    ddof: what is taken off n in the divisor. 1 gives the unbiased variance.
    correction: another name for `ddof`.
    mean: the mean, with its axes kept, if it is known already.
    """,
    "autograd.ops.shape": """
    axis (squeeze): the axis to remove, or a tuple of axes. None is all of length 1.
    axis (expand_dims, stack): the position of the new axis in the result.
    source: the axes to move.
    destination: their new positions.
    """,
    "autograd.ops.arrange": """
    indices_or_sections: the number of equal parts, or a list of the positions to cut at.
    reps: the number of copies along each axis.
    repeats: one count for all entries, or one for each.
    axis (flip): the axis to reverse, or a tuple of axes. None is all of them.
    shift: by how many places, towards the end.
    pad_width: one width, a pair (before, after), or such a pair for each axis.
    mode: how the border is filled.
    constant_values: what "constant" fills it with.
    n: how many times the differences are taken.
    prepend: entries to put before `x` first.
    append: entries to put after `x` first.
    """,
    "autograd.ops.contractions": """
    a: the left factor. In a method, it is `self`: leave it out.
    b: the right factor.
    axes: a number of axes, or a list of those of `a` and a list of those of `b`.
    subscripts: a letter for each axis, as in "ij,jk->ik". Those missing on the right are summed.
    *operands: the factors.
    optimize: taken for NumPy's sake. It changes nothing.
    """,
    "autograd.ops.elementwise": """
    min: the lower bound.
    max: the upper bound.
    decimals: the number of places to keep after the point.
    condition: booleans, which broadcast with `x` and `y`.
    x (where): the entries to take where it holds.
    y (where): the entries to take elsewhere.
    """,
    "autograd.ops.random": """
    n: an integer that is not negative. The same one gives the same draws.
    """,
    "autograd.core.creation": """
    shape, size: the lengths of the axes.
    *shape: the lengths of the axes, one by one or as a tuple.
    x: the tensor or the array to take after.
    fill_value: the value of every entry.
    dtype: the type of the entries.
    dtype (zeros, ones, linspace): the type of the entries. None is float64.
    dtype (full, arange): the type of the entries. With None, it follows from the arguments.
    requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    device: None or "cpu", which is the only one.
    dtype (zeros_like, ones_like, full_like, empty_like, rand_like, randn_like): the type of the
        entries. None is that of `x`.
    device (zeros_like, ones_like, full_like, empty_like, rand_like, randn_like): None or "cpu".
        None is that of `x`.
    *bounds: `stop`, or `start, stop`, or `start, stop, step`. The stop is left out.
    start: the first number.
    stop: the last number.
    num: how many numbers.
    endpoint: whether `stop` is among them.
    N: the number of rows.
    M: the number of columns. None is `N`.
    k: which diagonal: 0 is the main one, 1 that above it, and -1 that below.
    low: the smallest integer; or, without `high`, the bound.
    high: one more than the largest integer.
    n: how many integers.
    """,
    "autograd.linalg": """
    a, A: a matrix, or a batch of them along the leading axes.
    b: the right-hand side: a vector, or a matrix with one in each column.
    x: a Tensor, an array or a list. In a method, it is `self`: leave it out.
    x (cond, matrix_norm): a matrix, or a batch of them along the leading axes.
    upper: whether to give the transpose of `L`, the upper factor.
    UPLO: the triangle that is read: "L" for the lower, "U" for the upper.
    lower: whether the triangle is the lower one.
    mode: "reduced", "complete" or "r".
    full_matrices: whether `U` and `Vh` are filled up to squares.
    compute_uv: whether `U` and `Vh` are returned beside `S`.
    hermitian: whether `a` stands for a symmetric matrix, of which one triangle is read.
    c_and_lower: the factor, and whether it is the lower one, as `cho_factor` gives them.
    check_finite: whether NaN or an infinity in the arguments is an error.
    rcond: singular values up to this times the largest count as 0.
    rtol: another name for `rcond`.
    trans: 1 or "T" solves for the transpose of the triangle.
    unit_diagonal: whether the diagonal is read as ones.
    ord (norm): for vectors a power, such as 1, 2 or `np.inf`; for matrices "fro", "nuc", ±1, ±2 or
        ±`np.inf`. None is the root of the sum of squares.
    ord (vector_norm): the power, such as 1, 2 or `np.inf`.
    ord (matrix_norm), p: "fro", "nuc", ±1, ±2 or ±`np.inf`.
    axis (norm): the axis of the vectors, or the two axes of the matrices. None is all of `x`.
    axis (vector_norm): an axis or a tuple of axes. None is all of them.
    keepdims: whether the reduced axes stay, at length 1.
    """,
    "autograd.special": """
    x, a, n: a Tensor, a Value, an array or a number.
    p: probabilities, from 0 to 1.
    axis: an axis or a tuple of axes. None is all of them.
    b: a factor for each term.
    keepdims: whether the summed axes stay, at length 1.
    return_sign: whether to return the sum's sign as well, and the logarithm of its size.
    d: the dimension, an integer.
    n (polygamma): the order of the derivative.
    """,
}

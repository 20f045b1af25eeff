"""The parameters of a Tensor's methods that come from PyTorch, or also take its keywords."""

TEXTS = {
    "autograd.spellings": """
    input: the tensor. In a method, it is `self`: leave it out.
    dim, dimension: the axis to work along.
    keepdim: whether the reduced axes stay, at length 1.
    alpha: the factor of the second term.
    non_blocking: taken for PyTorch's sake. It changes nothing.
    generator: a `glassgrad.torch.Generator`. With None, draws follow `autograd.seed`.
    descending: whether the largest entry comes first.
    value (fill): the number to put in.
    """,
    "autograd.core": """
    hook: a function of the gradient.
    """,
    "autograd.spellings.methods autograd.spellings.reductions autograd.spellings.torch_methods": """
    dim, dims: PyTorch's name for `axis`.
    dim0 (transpose), dim1 (transpose): PyTorch's names for two axes to exchange.
    dim1 (diagonal): PyTorch's name for `axis1`.
    dim2: PyTorch's name for `axis2`.
    diagonal: PyTorch's name for `k`.
    keepdim: PyTorch's name for `keepdims`.
    shifts: PyTorch's name for `shift`.
    dims (tile): PyTorch's name for `reps`.
    p: PyTorch's name for `ord`.
    start_dim: the first of the axes that are merged.
    end_dim: the last of the axes that are merged.
    as_tuple: whether to give a vector for each axis, which can be used as an index.
    axis (squeeze): the axis to remove, or a tuple of axes. None is all of length 1.
    axis (flip): the axis to reverse, or a tuple of axes. None is all of them.
    indices_or_sections: the number of equal parts, or a list of the positions to cut at.
    reps: the number of copies along each axis.
    repeats: one count for all entries, or one for each.
    *more: further numbers, for a list that is given one by one.
    *more (repeat): the axis; or PyTorch's further counts.
    shift: by how many places, towards the end.
    n: how many times the differences are taken.
    prepend: entries to put before the others first.
    append: entries to put after the others first.
    """,
    "autograd.spellings.reductions": """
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
    unbiased: whether the divisor is n - 1, or else n.
    mean: the mean, with its axes kept, if it is known already.
    ord: for vectors a power, such as 1, 2 or `np.inf`; for matrices also "fro" or "nuc".
    """,
    "autograd.spellings.torch_arithmetic autograd.spellings.torch_in_place": """
    tensor1, mat1, batch1: the left operand of the second term.
    tensor2, mat2, batch2: the right operand of the second term.
    mat2 (mm, bmm), vec: the right factor.
    value: the factor of the second term.
    beta: the factor of `input`.
    rtol: the difference that is allowed, as a share of |other|.
    atol: the difference that is allowed on top of that.
    equal_nan: whether NaN is close to NaN.
    min: the lower bound.
    max: the upper bound.
    eps: how far from 0 and 1 the entries are kept.
    rounding_mode: None, "floor" or "trunc".
    end: the point that a weight of 1 gives.
    weight: a number, or one for each entry.
    exponent: the power.
    decimals: the number of places to keep after the point.
    condition: booleans, which broadcast with the tensors.
    nan: what stands for NaN.
    posinf: what stands for +inf. None is the largest float.
    neginf: what stands for -inf. None is the lowest float.
    """,
    "autograd.spellings.torch_shapes autograd.spellings.torch_in_place": """
    chunks: the most parts.
    index, indices: the positions along `dim`, as integers.
    index (select): one position along `dim`.
    indices_or_sections: the number of parts, or a list of the positions to cut at.
    source (index_add, index_add_): the slices to add, one for each entry of `index`.
    source: the axes to move.
    destination: their new positions.
    mask: booleans, which broadcast with `input`.
    value (masked_fill, masked_fill_, scatter, scatter_, fill_), fill_value: the number to put in.
    src: the entries to put in, one for each entry of `index`.
    start: the first position.
    length: the number of positions.
    *order: the old position of each axis, in the new order.
    dims: the same as one tuple.
    diagonal: which diagonal: 0 is the main one, 1 that above it, and -1 that below.
    repeats: one count for all entries, or one for each.
    sizes, *sizes, *shape: the new lengths.
    dim (repeat_interleave, take_along_dim): the axis to work along. None flattens the tensor.
    dim (unsqueeze, unsqueeze_): the position of the new axis in the result.
    dim (squeeze_): the axis to remove, if its length is 1. None is all of length 1.
    size: the length of a window.
    step: the distance from one window to the next.
    """,
    "autograd.spellings.torch_in_place": """
    src (copy_): the new entries. They broadcast.
    mean: the mean of the draws.
    std: their standard deviation.
    a: the lower end.
    b: the upper end.
    low: the smallest integer; or, without `high`, the bound.
    high: one more than the largest integer.
    p: the probability of 1: a number, or one for each entry.
    """,
    "autograd.spellings.torch_reductions": """
    dim: the axis to reduce, or a tuple of axes. None is all of them.
    dim (median, unique, quantile): the axis to work along. None takes all entries together.
    dim (topk): the axis to work along.
    weights: a number for each entry, to be summed in place of 1.
    minlength: the least length of the result.
    k: how many entries to take.
    largest: whether to take the largest, or else the smallest.
    sorted: taken for PyTorch's sake. The result is always in order.
    return_inverse: whether to return also where in the result each entry is.
    return_counts: whether to return also how often each occurs.
    p: the order of the norm. 2 is the Euclidean one.
    q: a share from 0 to 1, or a vector of them.
    interpolation: between two entries: "linear", "lower", "higher", "nearest" or "midpoint".
    """,
    "autograd.spellings.torch_random": """
    input (multinomial): weights that are not negative: a vector, or a row for each set of draws.
    input (bernoulli): probabilities, from 0 to 1.
    num_samples: the number of draws from each row.
    replacement: whether a position may be drawn again.
    """,
    "autograd.spellings.torch_conversions": """
    data: an array, a nested list, a number or a tensor.
    *shape: the lengths of the axes, one by one or as a tuple.
    size: the lengths of the axes, as a tuple.
    fill_value: the value of every entry.
    *targets: a dtype, a device, or a tensor to take both from.
    other: the tensor to take after.
    dtype: the type of the entries.
    device: "cpu", which is the only one.
    requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    copy: whether the result is a new tensor even if nothing changes.
    """,
}

"""The parameters of PyTorch's spellings, and what they add to the names that NumPy has too."""

TEXTS = {
    "autograd.pytorch": """
    input: the tensor. In a method, it is `self`: leave it out.
    other: the second tensor.
    dim, dimension: the axis to work along.
    keepdim: whether the reduced axes stay, at length 1.
    alpha: the factor of the second term.
    dtype: the type of the entries.
    device: "cpu", which is the only one.
    requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    non_blocking: taken for PyTorch's sake. It changes nothing.
    condition: booleans, which broadcast with the tensors.
    hook: a function of the gradient.
    """,
    "autograd.pytorch.arithmetic": """
    other: the second operand.
    tensor1, mat1, batch1: the left operand of the second term.
    tensor2, mat2, batch2: the right operand of the second term.
    value: the factor of the second term.
    beta: the factor of `input`.
    rtol: the difference that is allowed, as a share of |other|.
    atol: the difference that is allowed on top of that.
    equal_nan: whether NaN is close to NaN.
    min: the lower bound.
    max: the upper bound.
    rounding_mode: None, "floor" or "trunc".
    end: the point that a weight of 1 gives.
    weight: a number, or one for each entry.
    exponent: the power.
    nan: what stands for NaN.
    posinf: what stands for +inf. None is the largest float.
    neginf: what stands for -inf. None is the lowest float.
    x1: points, of shape (..., m, features).
    x2: points, of shape (..., n, features). The result has the shape (..., m, n).
    p: the order of the norm. 2 is the Euclidean one.
    """,
    "autograd.pytorch.borrowed": """
    *arguments: the further arguments of NumPy's function.
    **options: its keywords. `dim` and `keepdim` stand for `axis` and `keepdims`, if it has those.
    input (column_stack): a list of vectors or matrices.
    input (searchsorted, bucketize): the values to find places for.
    sorted_sequence, boundaries: numbers in rising order.
    right: whether a value goes after the entries that equal it.
    p: the order of the norm. 2 is the Euclidean one.
    indices: the positions, as integers.
    indices_or_sections: the number of parts, or a list of the positions to cut at.
    dim (take_along_dim): the axis to work along. None flattens the tensor.
    dim (std_mean, var_mean): the axis to reduce, or a tuple of axes. None is all of them.
    **how: `correction` or `unbiased`. Without them, the divisor is n - 1.
    """,
    "autograd.pytorch.calculus": """
    mode: True or False.
    *inputs: the arguments of `forward`, after `ctx`.
    outputs, tensors: a tensor or several.
    inputs: the tensor or the tensors to differentiate by.
    grad_outputs, grad_tensors: the weight of each entry of each output. None is 1, for a number.
    retain_graph, only_inputs: taken for PyTorch's sake. It changes nothing.
    create_graph: whether the gradients can be differentiated in their turn.
    allow_unused: whether an input that the outputs do not use gives None, and not an error.
    func: a function of tensors.
    raise_exception: whether a wrong gradient raises an error, or gives False.
    **tolerances: PyTorch's `eps`, `atol` and `rtol`, which change nothing.
    """,
    "autograd.pytorch.defaults": """
    d: a dtype of floats, or None.
    """,
    "autograd.pytorch.in_place": """
    src: the new entries. They broadcast.
    value, fill_value: a number.
    mean: the mean of the draws.
    std: their standard deviation.
    a: the lower end.
    b: the upper end.
    low: the smallest integer; or, without `high`, the bound.
    high: one more than the largest integer.
    p: the probability of 1: a number, or one for each entry.
    """,
    "autograd.pytorch.reductions": """
    dim (amax, amin, count_nonzero): the axis to reduce, or a tuple of axes. None is all of them.
    dim (median, unique): the axis to work along. None takes all entries together.
    weights: a number for each entry, to be summed in place of 1.
    minlength: the least length of the result.
    k: how many entries to take.
    largest: whether to take the largest, or else the smallest.
    sorted: taken for PyTorch's sake. The result is always in order.
    return_inverse: whether to return also where in the result each entry is.
    return_counts: whether to return also how often each occurs.
    """,
    "autograd.pytorch.sampling": """
    seed: an integer. The same one gives the same draws.
    device (Generator): taken for PyTorch's sake. It changes nothing.
    input (multinomial): weights that are not negative: a vector, or a row for each set of draws.
    input (bernoulli): probabilities, from 0 to 1.
    num_samples: the number of draws from each row.
    replacement: whether a position may be drawn again.
    mean: the mean: a number, or one for each draw.
    std: the standard deviation: a number, or one for each draw.
    size: the shape of the result.
    """,
    "autograd.pytorch.shapes": """
    chunks: the most parts.
    index: the positions along `dim`, as integers.
    index (select): one position along `dim`.
    source (index_add): the slices to add, one for each entry of `index`.
    source: the axes to move.
    destination: their new positions.
    mask: booleans, which broadcast with `input`.
    value: the number to put in.
    src: the entries to put in, one for each entry of `index`.
    start: the first position.
    length: the number of positions.
    *order: the old position of each axis, in the new order.
    dims: the same as one tuple.
    repeats: one count for all entries, or one for each.
    sizes, *sizes, *shape: the new lengths.
    dim (repeat_interleave): the axis to work along. None flattens the tensor.
    dim (unsqueeze): the position of the new axis in the result.
    dim (squeeze): the axis to remove, if its length is 1. None is all of length 1.
    size: the length of a window.
    step: the distance from one window to the next.
    tensors: a list of tensors, whose other axes agree.
    *tensors: the coordinates along each axis.
    axis: another name for `dim`.
    start_dim: the first of the axes that are merged.
    end_dim: the last of the axes that are merged.
    indexing: "ij" keeps the axes in the order of the vectors, and "xy" swaps the first two.
    as_tuple: whether to give a vector for each axis, which can be used as an index.
    """,
    "autograd.pytorch.tensors": """
    data: an array, a nested list, a number or a tensor.
    *data: the entries, or the length of each axis.
    *shape: the lengths of the axes, one by one or as a tuple.
    *targets: a dtype, a device, or a tensor to take both from.
    *arguments: the shape.
    *arguments (new_full): the shape, and the value of every entry.
    *arguments (new_tensor): the data.
    **options: `requires_grad`, or another `dtype` or `device`.
    copy: whether the result is a new tensor even if nothing changes.
    type: its name. Tensors can be only on "cpu".
    ndarray: a NumPy array.
    obj: anything.
    start: the first exponent.
    end: the last exponent.
    steps: how many numbers.
    base: what is raised to the exponents.
    """,
    "autograd.ops.reduce autograd.ops.statistics": """
    Note (sum, mean, prod, any, all, argmax, argmin, logsumexp): A Tensor also takes PyTorch's
        `dim=` and `keepdim=`.
    Note (softmax, log_softmax, cumsum, cumprod): A Tensor also takes PyTorch's `dim=`.
    Note (max, min): With PyTorch's `dim=`, a Tensor gives `(values, indices)`.
    Note (var, std): With PyTorch's `dim=`, a Tensor divides by n - 1, as PyTorch does.
    """,
    "autograd.ops.shape autograd.ops.arrange autograd.spellings": """
    Note (stack, concatenate, squeeze, diff): A Tensor also takes PyTorch's `dim=`.
    Note (sort): With PyTorch's `dim=` or `descending=`, a Tensor gives `(values, indices)`.
    Note (argsort): A Tensor also takes PyTorch's `dim=` and `descending=`.
    Note (split): With PyTorch's `dim=`, the second argument is the length of each part.
    Note (flip, roll): A Tensor also takes PyTorch's `dims=`.
    Note (tril, triu, diag): A Tensor also takes PyTorch's `diagonal=` for `k`.
    Note (transpose): On a Tensor with three axes or more, `t.transpose(1, 2)` swaps those two, as
        in PyTorch.
    Note (flatten): On a Tensor, PyTorch's `t.flatten(1)` merges only the axes from 1 on.
    Note (repeat): PyTorch's method of this name repeats the whole tensor. Here that is `tile`.
    """,
    "autograd.linalg": """
    Note (norm): With PyTorch's `p=` or `dim=`, `t.norm` and `autograd.norm` take the entries as one
        vector.
    """,
    "autograd.transforms": """
    Note (grad): Given tensors, `grad(outputs, inputs)` is PyTorch's `torch.autograd.grad`.
    """,
}

"""The parameters of nodes, of the transforms, and of what draws and checks a graph."""

TEXTS = {
    "autograd.core.tensor autograd.core.value autograd.core.mutable autograd.core.node": """
    data (Tensor): an array, a nested list, a number or another tensor. It is copied.
    data (Value): a number.
    requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    dtype: the type of the entries. None keeps that of the data, and Python's floats are float64.
    label: its name in drawings and messages.
    device: None or "cpu", which is the only one.
    *micrograds: refused, with a message for those who pass micrograd's children and op.
    gradient: the weight of each entry, in this node's shape. None is 1, for a single number.
    create_graph: whether the gradients can be differentiated in their turn.
    retain_graph: whether the graph stays, for another `backward()` or a drawing.
    root: a Value or a Tensor.
    """,
    "autograd.ops.op": """
    name: what drawings and messages call it.
    forward: the function, on plain floats and arrays.
    *rules: for each input, `rule(g, out, *inputs, **options)` or None.
    vjp: one rule for all inputs, in place of `rules`.
    batch: how `vmap` runs it on a whole batch.
    """,
    "autograd.modes": """
    name: the title of the box.
    folded: whether it is drawn closed.
    """,
    "autograd.transforms autograd.check.numerical": """
    f: the function to differentiate.
    argnums: the position of the argument to differentiate by, or a tuple of positions.
    has_aux: whether `f` returns `(number, aux)`, of which only the number is differentiated.
    primals, *primals: the arguments at which `f` is evaluated.
    tangents: a direction for each argument, in its shape.
    step: the step of a plain central difference. With None, one is searched for each entry.
    Returns (grad, numerical_grad): A function with the arguments of `f`, which gives the gradient.
    Returns (value_and_grad): A function with the arguments of `f`, which gives `(value, gradient)`.
    Returns (jacobian, hessian): A function with the arguments of `f`, which gives the derivatives.
    """,
    "autograd.check": """
    report: what `gradcheck` found.
    """,
    "autograd.viz": """
    node: a Value or a Tensor, such as a loss; or a list or a dict of them.
    names: a dict, such as `locals()`, that names the nodes without a label.
    depth: how many levels of modules and scopes are opened.
    expand: the names of further boxes to open, or True for all.
    max_nodes: above this many boxes the picture folds by itself. "auto" is 60, or 150 for what
        `depth` and `expand` ask to see.
    marked: a dict with a text to put on each of some nodes.
    rankdir: the direction, "LR" (left to right) or "TB" (top to bottom). None chooses one.
    timeout: the most seconds that a layout may take.
    """,
}

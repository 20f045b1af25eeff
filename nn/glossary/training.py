"""The parameters of training, optimisers, ready-made models, data and plots."""

TEXTS = {
    "nn.optim nn.training": """
    state_dict: what `state_dict()` returned.
    """,
    "nn.optim": """
    params: the tensors to train, such as `model.parameters()`, or groups of them with settings of
        their own, such as `{"params": ..., "lr": 0.1}`.
    lr: the learning rate.
    betas: the shares that each step keeps of the mean gradient, and of its mean square.
    eps: added to the root, so that it is never zero.
    weight_decay: the factor of a penalty ½|w|².
    maximize: climb the gradient, in place of descending it.
    amsgrad: divide by the largest mean square so far, so that no weight's rate ever rises.
    param_group: a dict with the tensors under "params", and any settings, such as "lr".
    closure: a function that clears the gradients, computes the loss, calls `backward()` and
        returns the loss.
    set_to_none: whether each `.grad` becomes None, or else zeros.
    parameters: a tensor or several, whose `.grad` is replaced.
    clip_value: the largest size that an entry may keep.
    """,
    "nn.optim.lr_scheduler": """
    optimizer: the one whose learning rate is set, now and at each `step()`.
    optimizer (ChainedScheduler): the one that they share. It may be left out.
    schedulers: the schedules, all of one optimiser.
    gamma: what the rate is multiplied by.
    step_size: the number of epochs between two changes.
    milestones (MultiStepLR): the epochs at which the rate changes.
    factor (ConstantLR): the share of the rate that is used at first.
    start_factor: the share of the rate that the first epoch uses.
    end_factor: the share of the rate that is used from the end of the line on.
    total_iters: the number of epochs until the rate stops changing.
    power: the exponent. 1 gives a straight line.
    lr_lambda: a function from the epoch, counted from 0, to a factor; or one for each group.
    T_max: the number of epochs from the first rate to the lowest.
    eta_min: the lowest rate.
    epoch: where to go. With None, one epoch further.
    metrics: the number that is watched, such as the validation loss.
    """,
    "nn.training nn.models": """
    epochs: the most passes over the data.
    progress: show a bar: True, False, or "auto" once the run has taken two seconds.
    compile: compile the step: True, False, or "auto" when the work pays for it and all the code is
        this library's own.
    callback: called with the history after each epoch; a result of True stops the run.
    """,
    "nn.training.stopping": """
    loss: the loss of the epoch that has just ended.
    model: the module whose weights are kept or put back.
    """,
    "nn.models": """
    X: the rows to learn from.
    x: the inputs, a row for each example.
    **options: further arguments of `nn.fit`, such as `batch_size`.
    Returns (fit, fine_tune): The `History`, with the losses of each epoch.
    """,
    "nn.models.autoencoder nn.models.pretraining": """
    noise: the standard deviation of the noise that is added to the input in training.
    masking: the share of the input's entries that are set to 0 in training.
    """,
    "nn.models.autoencoder": """
    X (reconstruct): the rows to encode and decode.
    code: what `encode` gave, or other points of its space.
    loss: a function or a module `(output, X)`.
    """,
    "nn.models.pretraining": """
    model: the network, which is changed in place.
    y: the target of each row.
    loss: a function or a module `(output, y)`.
    lr: the learning rate.
    optimizer: a class, which is called as `optimizer(parameters, lr=lr)`.
    """,
    "nn.models.gan": """
    X: the real rows.
    z: noise, a row for each result.
    n: how many rows to make.
    batch_size: the real rows in each step.
    scheduler: a schedule of the optimiser's rate, as in `nn.fit`.
    """,
    "nn.models.resnet": """
    x: images, of shape (batch, in_channels, height, width).
    num_classes: the number of scores for each image.
    in_channels: the channels of an image: 3 for colour, 1 for grey.
    """,
    "nn.models.threshold": """
    x, X: one input vector, or rows of them.
    n_inputs: the number of inputs.
    """,
    "nn.datasets": """
    n_samples: the number of points, in all classes together.
    n_classes: the number of arms.
    turns: how often each arm winds round the centre.
    noise: the standard deviation of the normal noise that is added to each coordinate.
    random_state: a seed or a generator. With None, draws follow `autograd.seed`.
    name: the gate.
    n_inputs: the number of inputs, from 1 to 20. The table has 2 ** n_inputs rows.
    folder: where the files are. Nothing is downloaded.
    split: "train" or "test".
    raw (mnist): whether the images stay bytes, from 0 to 255.
    raw (penguins): whether to give the whole table, with its text columns and gaps.
    Returns: `X, y`: an array with the examples, and one with the label of each.
    """,
    "nn.plot nn.training.history": """
    ax: the matplotlib axes to draw on. With None, new ones are made.
    log: whether the vertical axis is logarithmic.
    """,
    "nn.plot": """
    X: the data, a row for each example.
    y: the label of each row, which gives it its colour.
    model: a module or a fitted estimator.
    limits: the two ends of the horizontal axis.
    functions: names such as "relu", or functions of a Tensor.
    source: what holds the curves.
    names: the losses to draw.
    target: the example's class, 1 or 0.
    gradient: whether to draw the slope of each loss in place of the loss.
    label: the model's name in the legend.
    shape: the height and the width of each image.
    layer (weights): the position of the layer among those that have weights.
    layer (hidden_features): the position of the layer among the hidden ones.
    most (weights): the most units to show.
    most (perceptron_updates): the most updates to show.
    perceptron: a fitted `Perceptron(trace=True)`.
    Returns: The matplotlib axes.
    """,
    "nn.utils.data": """
    dataset, data_source: the examples: anything with a length and an index, such as a `Dataset`.
    datasets: the sets to join.
    indices: the positions of the examples to use.
    generator: an `autograd.Generator`. With None, draws follow `autograd.seed`.
    replacement: whether an index may be drawn again.
    num_samples: the number of indices in each pass.
    num_samples (RandomSampler): the number of indices in each pass. None is one for each example.
    weights: a number for each example. They need not add up to 1.
    *tensors: tensors, arrays or tables, with equally many rows.
    batch: a list of examples.
    lengths: the size of each part.
    """,
    "nn.utils.rnn": """
    sequences: a list of tensors, each with its steps along the first axis.
    sequence: a `PackedSequence`.
    input: the padded sequences.
    lengths: the number of real steps in each sequence.
    batch_first: whether the block has the shape (batch, steps, ...), not (steps, batch, ...).
    padding_value: what fills the gaps.
    padding_side: where the gaps are: "right" or "left".
    total_length: the number of steps in the block. With None, those of the longest sequence.
    enforce_sorted: whether the longest sequence must come first. If not, they are sorted here.
    data: the steps of all sequences.
    batch_sizes: how many sequences reach each step.
    sorted_indices: the order of the sequences here, unless they came sorted.
    unsorted_indices: the order that undoes `sorted_indices`.
    """,
    "nn.distributions": """
    sample_shape: how many draws to make, as a shape that goes in front of that of one draw.
    value: the outcomes to ask about.
    loc: the mean.
    scale: the standard deviation, above 0.
    loc (LogNormal): the mean of the logarithm.
    scale (LogNormal): the standard deviation of the logarithm, above 0.
    scale (Laplace): the mean distance from `loc`, above 0.
    rate: the events in a unit of time, above 0. The mean wait is 1 / rate.
    low: the lower end.
    high: the upper end, which is never drawn.
    covariance_matrix: the covariance of each pair of entries.
    precision_matrix: the inverse of the covariance matrix.
    scale_tril: the lower Cholesky factor of the covariance matrix.
    probs: the probability of each class, along the last axis. Give these or `logits`.
    logits: the logarithms of the probabilities, up to a constant: a network's raw scores.
    probs (Bernoulli): the probability of 1. Give this or `logits`.
    logits (Bernoulli): the log-odds of 1: a network's raw score.
    total_count: the number of draws that are counted.
    base_distribution: a batch of distributions.
    reinterpreted_batch_ndims: how many of its last batch axes `log_prob` sums over.
    p: the distribution that the expectation is taken under.
    q: the distribution that it is compared with.
    """,
}

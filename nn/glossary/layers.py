"""The parameters of modules, of layers and their functions, and of the initialisers."""

TEXTS = {
    "nn.layers nn.models": """
    device: None or "cpu", which is the only one.
    dtype: the parameters' type of float. None is float32.
    """,
    "nn.layers nn.functional": """
    x, input: a Tensor, an array or a list.
    inplace: whether the result is written into the input, if that is a Tensor.
    """,
    "nn.layers.activations nn.functional.activations": """
    dim: the axis along which the probabilities add up to 1.
    alpha: how far below 0 the result can go.
    beta: the sharpness of the bend. The larger, the nearer to a ReLU.
    negative_slope: the slope where x is below 0.
    approximate: "none" for the exact function, or "tanh".
    threshold: the least x that gives 1.
    weight: the slope below 0: one, or one for each channel (axis 1).
    num_parameters: the number of slopes: 1, or the number of channels (axis 1).
    init: the slopes' first value.
    *arguments, **options: ignored.
    """,
    "nn.layers.dense nn.functional.dense": """
    in_features: the length of the input's last axis.
    out_features: the length of the output's last axis.
    bias: whether a learned number is added to each output.
    x (Linear), input (linear): the input, of shape (..., in_features).
    weight (linear): a matrix of shape (out_features, in_features).
    bias (linear): a number to add to each output, or None.
    p: the probability of being set to 0.
    training: whether to drop anything. Pass a module's `self.training`.
    num_embeddings: the number of rows, such as the size of a vocabulary.
    embedding_dim: the length of each row.
    padding_idx: the index of a row that gets no gradient, for the padding of short sequences.
    indices, input (embedding): integers, in any shape. The result has one more axis.
    weight (embedding), embeddings: the table, with a row for each index.
    freeze: whether the table is kept out of training.
    tensor: the labels: integers from 0 on.
    num_classes: the length of each row. -1 is the largest label plus 1.
    start_dim: the first of the axes that are joined.
    end_dim: the last of the axes that are joined.
    dim: the axis to split.
    unflattened_size: the lengths of the new axes.
    """,
    "nn.layers.losses nn.functional.losses nn.functional.likelihoods nn.functional.similarity": """
    reduction: "mean" or "sum" of the losses, or "none" to keep each.
    input: the predictions y.
    target: the true values t, one for each prediction.
    input (_Loss): the model's output: values, scores or probabilities, as the loss's class says.
    target (_Loss): the true values or classes.
    weight: a factor for each entry's loss. It broadcasts.
    weight (cross_entropy, nll_loss, CrossEntropyLoss, NLLLoss): a factor for each class. With
        class indices, the mean is a weighted one.
    input (cross_entropy): raw scores z, before any softmax: (classes,) or (rows, classes, ...).
    target (cross_entropy): class indices; or one-hot rows or probabilities, shaped like `input`.
    input (nll_loss): log-probabilities, of shape (classes,) or (rows, classes, ...).
    target (nll_loss): the index of the right class for each row.
    input (binary_cross_entropy): probabilities y, from 0 to 1.
    input (binary_cross_entropy_with_logits, hinge_loss, perceptron_loss, zero_one_loss): raw
        scores z, before any sigmoid.
    target (binary_cross_entropy, binary_cross_entropy_with_logits): t, from 0 to 1, for each entry.
    target (hinge_loss, perceptron_loss): the class of each score: -1 and 1, or 0 and 1.
    target (zero_one_loss): the class of each score, or of each row of scores.
    input (kl_div): log-probabilities, log y.
    target (kl_div): probabilities t, or with `log_target` their logarithms.
    input (poisson_nll_loss): log λ, or without `log_input` the rate λ itself.
    target (poisson_nll_loss): the counts t.
    input1: the first of each pair.
    input2: the second of each pair.
    target (cosine_embedding_loss, margin_ranking_loss, _PairLoss): 1 or -1 for each pair.
    ignore_index: a class index whose rows count for nothing, such as padding.
    label_smoothing: the share of each target that is spread evenly over all classes.
    pos_weight: a factor for the loss of the positive class, for each output.
    delta, beta: the size of the error at which the parabola turns into a straight line.
    margin: how far ahead the right answer must be to have no loss.
    margin (cosine_embedding_loss, CosineEmbeddingLoss): the cosine up to which a pair with the
        target -1 has no loss.
    reduction (kl_div, KLDivLoss): "batchmean" divides the sum by the number of rows, which gives
        the divergence. "mean" divides it by all entries; there are also "sum" and "none".
    log_target: whether the target holds logarithms too.
    log_input: whether the input is log λ, and not λ.
    var: the predicted variance σ², for each entry, each row or all.
    full: whether to add the constant log(2π) / 2.
    eps (gaussian_nll_loss, GaussianNLLLoss): the least variance.
    eps (poisson_nll_loss, PoissonNLLLoss): added to λ before its logarithm is taken.
    eps (triplet_margin_loss, TripletMarginLoss, pairwise_distance): added to each difference.
    eps (cosine_similarity, normalize): the least length that is divided by.
    anchor: the rows that distances are measured from.
    positive: for each anchor, a row that should be near it.
    negative: for each anchor, a row that should be far from it.
    swap: whether the negative's distance is that to the nearer of the anchor and the positive.
    p: the order of the norm. 2 is the Euclidean one.
    x1: the first vector of each pair.
    x2: the second vector of each pair. It broadcasts with `x1`.
    dim: the axis along which the vectors lie.
    keepdim: whether the last axis stays, at length 1.
    input (normalize): the vectors.
    """,
    "nn.layers.normalization nn.functional.normalization": """
    x, input: the input, of shape (batch, channels, ...).
    x (LayerNorm, RMSNorm), input (layer_norm, rms_norm): of shape (..., *normalized_shape).
    num_features, num_channels: the number of channels, which is the length of axis 1.
    num_groups: the number of equal groups that the channels fall into.
    normalized_shape: the shape of the last axes, which are normalised together; or one length.
    eps: added to the variance, so that the divisor is never 0.
    eps (RMSNorm, rms_norm): added to the mean square. None is the precision of the floats.
    momentum: the share of the way that the running statistics move towards each batch's.
    momentum (BatchNorm1d, BatchNorm2d): the share of the way that the running statistics move
        towards each batch's. None gives all batches equal weight.
    affine: whether each channel gets a learned weight and bias.
    elementwise_affine: whether each entry gets a learned weight.
    bias (LayerNorm): whether each entry gets a learned bias beside its weight.
    track_running_stats: whether to keep a running mean and variance, for use after `eval()`.
    running_mean, running_var: a tensor with an entry for each channel, which training updates; or
        None.
    weight: a factor for each channel, or None.
    bias: a number to add to each channel, or None.
    weight (layer_norm, rms_norm): factors in the shape `normalized_shape`, or None.
    bias (layer_norm): numbers to add, in the shape `normalized_shape`, or None.
    training: whether to use the batch's statistics, and not the running ones.
    use_input_stats: whether to use each example's own statistics, and not the running ones.
    """,
    "nn.layers.windows nn.functional.windows": """
    x, input: images of shape (batch, channels, height, width).
    x (Conv1d, MaxPool1d, AvgPool1d, AdaptiveAvgPool1d), input (conv1d, max_pool1d, avg_pool1d,
        adaptive_avg_pool1d): sequences of shape (batch, channels, length).
    in_channels: the channels of the input.
    out_channels: the channels of the output, one for each filter.
    kernel_size: the size of a window: one number, or one for each axis that it slides along.
    stride: the step from one window to the next.
    stride (MaxPool1d, MaxPool2d, AvgPool1d, AvgPool2d, max_pool1d, max_pool2d, avg_pool1d,
        avg_pool2d): the step from one window to the next. None is the kernel size.
    padding: the number of zeros added on each side.
    padding (Conv1d, Conv2d, conv1d, conv2d): the number of zeros added on each side, "valid" for
        none, or "same" to keep the size.
    padding (MaxPool1d, MaxPool2d, max_pool1d, max_pool2d): the width of a border of -inf.
    stride (ConvTranspose2d, conv_transpose2d): how far apart the input's pixels land.
    padding (ConvTranspose2d, conv_transpose2d): the pixels cut off each side of the output.
    output_padding: the pixels added at the bottom and the right of the output.
    dilation: the distance between a window's entries. 1 leaves no gaps.
    groups: the number of groups of channels. A filter sees only the inputs of its own group.
    bias: whether a learned number is added to each output channel.
    bias (conv1d, conv2d, conv_transpose2d): a number to add to each output channel, or None.
    weight: the filters.
    padding_mode: what fills the padding: "zeros", "reflect", "replicate" or "circular".
    ceil_mode: whether a last window counts that reaches beyond the input.
    count_include_pad: whether the zeros of the padding count in the mean.
    output_size: the size of the result: one number, or one for each axis that is pooled.
    """,
    "nn.layers.resizing nn.functional.resizing": """
    x, input: the input, of shape (batch, channels, ...).
    size: the new length of each axis after the channels, or one for all.
    scale_factor: what those lengths are multiplied by, in place of `size`.
    mode: "nearest", "nearest-exact", "area", or by the number of axes "linear", "bilinear",
        "bicubic" or "trilinear".
    align_corners: whether the linear and cubic modes keep the corner pixels' values. Otherwise the
        outer edges of the pixels stay in place.
    upscale_factor: how many times the height and the width grow.
    downscale_factor: how many times the height and the width shrink.
    padding: one width, or (left, right, top, bottom).
    input (unfold): images of shape (batch, channels, height, width).
    kernel_size: the size of a patch: one number, or (height, width).
    dilation: the distance between a patch's entries. 1 leaves no gaps.
    padding (unfold): the number of zeros added on each side.
    stride: the step from one patch to the next.
    """,
    "nn.layers.recurrent nn.layers.cells": """
    input_size: the features of each step of the input.
    hidden_size: the features of the state h.
    num_layers: the number of layers, each of which reads the outputs of the one below.
    nonlinearity: "tanh" or "relu".
    bias: whether the layer has biases.
    batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
        features). The state keeps its shape.
    dropout: the share of the outputs that is dropped between two layers, in training.
    bidirectional: whether each layer also reads from the end, which doubles its outputs.
    input: the sequences, of shape (steps, batch, input_size) unless `batch_first`; or a
        `PackedSequence`.
    hx: the first state, of shape (layers · directions, batch, hidden_size); for an LSTM, a pair
        (h, c). None is zeros.
    Returns (_Recurrent): `outputs, state`: the top layer's h at every step, and the last state of
        each layer and direction.
    """,
    "nn.layers.cells": """
    input: one step, of shape (batch, input_size).
    hx: the state, of shape (batch, hidden_size); for an LSTM, a pair (h, c). None is zeros.
    """,
    "nn.layers.attention nn.layers.transformer": """
    embed_dim, d_model: the features of each step.
    num_heads, nhead: the number of heads, which share the features equally.
    batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
        features).
    """,
    "nn.layers.transformer": """
    dim_feedforward: the hidden units of the MLP.
    dropout: the share that is dropped in training, in and after each part.
    activation: that of the MLP: a name, a module or a function.
    layer_norm_eps: the `eps` of the layer norms.
    norm_first: whether each layer norm comes before its part, and not after the skip.
    bias: whether the linear layers and the norms have biases.
    num_encoder_layers: the depth of the encoder.
    num_decoder_layers: the depth of the decoder.
    custom_encoder: a module in place of the encoder.
    custom_decoder: a module in place of the decoder.
    encoder_layer, decoder_layer: the layer to copy.
    num_layers: the number of copies.
    norm: a module to apply after the last layer, such as a `LayerNorm`.
    enable_nested_tensor, mask_check: taken for PyTorch's sake. It changes nothing.
    src: the sequences to encode.
    tgt: the sequences that the decoder reads.
    memory: the encoder's output.
    mask, src_mask, tgt_mask: which step may not see which, of shape (steps, steps). True forbids,
        and floats are added to the scores.
    memory_mask: likewise, of shape (steps of `tgt`, steps of the encoder).
    src_key_padding_mask, tgt_key_padding_mask, memory_key_padding_mask: True at the steps that are
        padding, of shape (batch, steps).
    is_causal, src_is_causal, tgt_is_causal: whether step i sees only the steps up to i.
    memory_is_causal: whether step i sees only the encoder's steps up to i.
    sz: the number of steps.
    device (generate_square_subsequent_mask): where the mask is made. None is the CPU.
    dtype (generate_square_subsequent_mask): its type of float. None is float32.
    """,
    "nn.layers.lazy": """
    *arguments: that layer's arguments, from the second on.
    **options: its keyword arguments.
    """,
    "nn.layers.containers": """
    module: a module or a function.
    modules: the modules, in order.
    modules (ModuleDict): a dict of modules, or pairs of a name and a module.
    value: a Parameter, or data to make one of.
    values: Parameters, or data to make them of.
    parameters: a dict of Parameters, or pairs of a name and a Parameter.
    *layers: modules or functions, in order; or one dict that names them.
    *body: the layers that the skip goes round.
    shortcut: a layer for the skip to go through. With None, x is added as it is.
    """,
    "nn.hooks": """
    *args, **kwargs: whatever the subclass takes.
    hook: the function to call.
    prepend: whether it runs before the hooks that are there.
    with_kwargs: whether it also gets the keyword arguments, after `args`.
    """,
    "nn.module": """
    data: the first value: a tensor, an array, a list or a number.
    requires_grad: whether gradients are computed, so that training changes the value.
    dtype (Parameter): its type of float.
    label: its name in drawings and messages.
    name: the name of the attribute.
    tensor, module, param: what the attribute holds.
    persistent: whether it is saved with the parameters.
    target: a name such as "encoder.0".
    recurse: whether those of the inner modules count too.
    function: called as `function(module)`.
    mode: False does what `eval()` does.
    set_to_none: whether each `.grad` becomes None, or else zeros.
    dtype: a type of float, or a device. None changes nothing.
    *more: the other of the two.
    device: "cpu", which is the only one.
    non_blocking: taken for PyTorch's sake. It changes nothing.
    state_dict: tensors or arrays by name, as `state_dict()` gives them.
    strict: whether the names must be exactly the module's.
    *inputs: an example of what the module is called with.
    depth: how many levels of inner modules to list.
    Returns (train, eval, to, apply, freeze, unfreeze, requires_grad_): The module itself.
    """,
    "nn.init": """
    tensor: the parameter, or the part of one, to fill in place.
    val: the value.
    mean: the mean of the normal distribution.
    std: its standard deviation.
    a: the lower end.
    b: the upper end.
    a (kaiming_normal_, kaiming_uniform_): the slope below 0 of the leaky ReLU that follows.
    mode: "fan_in" keeps the size of the activations, and "fan_out" that of the gradients.
    nonlinearity: the activation that follows, such as "relu", "leaky_relu", "tanh" or "linear".
    param: the slope of "leaky_relu" below 0. None is 0.01.
    gain: a factor for the weights, such as `calculate_gain` gives.
    Returns: The tensor.
    Returns (calculate_gain): A number, such as √2 for "relu".
    """,
    "nn.scalar": """
    nin: the number of inputs.
    nout: the number of neurons.
    nouts: the number of neurons in each layer.
    nonlin: whether the activation is applied.
    activation: "relu", "tanh", "sigmoid", "softplus", "identity" or a function.
    x: the inputs: a list of numbers or Values.
    *inputs, **options: whatever the subclass takes.
    """,
}

"""The parameters of the estimators, and what they learn."""

TEXTS = {
    "nn.estimators": """
    X: the rows, of shape (rows, features): an array, a DataFrame or a list of lists.
    y: the label or the target of each row.
    sample_weight: a factor for each row. With None, all count alike.
    classes: all the labels that will ever come. The first call needs them.
    coef_init: starting weights, shaped like the fitted ones.
    intercept_init: starting biases, shaped like the fitted ones.
    deep: taken for scikit-learn's sake. No parameter here holds another estimator.
    **params: the new values, by name.
    **requests: for each argument, such as `sample_weight`: True, False, None (passing it is an
        error), or the name under which the pipeline is given it.
    Returns (fit, partial_fit, set_params, set_output): The estimator itself.

    hidden_layer_sizes: the number of units in each hidden layer.
    activation: what follows each hidden layer: a name such as "relu" or "tanh", or a function.
    output_encoding: "auto", "onehot" or "binary": which outputs stand for a class.
    criterion: "log_loss" for the cross-entropy, or "squared_error" for ½ (y - t)².
    fit_intercept: whether each score has a bias.
    class_weight: a dict with a factor for the rows of each label, or "balanced".
    penalty: "l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.
    C: the factor of the summed loss beside the penalty, so a small one keeps weights small.
    alpha: the factor of the penalty.
    dropout: the share of the hidden units that is switched off in each step.
    solver: "lbfgs", which takes all rows at once and needs no rate, "sgd" or "adam".
    max_iter: the most epochs, or iterations of L-BFGS.
    tol: the least gain that counts as progress; L-BFGS stops at a gradient this small. None turns
        these tests off.
    batch_size: the rows in each step; None for all of them. "auto" is 200.
    eta0, learning_rate_init: the learning rate.
    learning_rate: the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate whenever
        training stalls), or a function that gives the rate of epoch 1, 2, ...
    power_t: "invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.
    momentum: the share of its last step that "sgd" carries over.
    nesterovs_momentum: whether momentum looks one step ahead.
    beta_1: the share of Adam's mean gradient that is kept in each step.
    beta_2: the share of Adam's mean squared gradient that is kept in each step.
    epsilon: what Adam adds to its divisor, so that it is never 0.
    shuffle: whether each epoch takes the rows in a new order.
    early_stopping: hold out rows, stop by the score on them, and end with the best weights.
    validation_fraction: the share of the rows that early stopping holds out.
    n_iter_no_change: how many epochs without progress to wait for.
    warm_start: whether `fit` goes on from the last fit, with the solver's state.
    random_state: a seed or a generator. With None, draws follow `autograd.seed`.
    compile: True, False, or "auto" to compile the step when that pays.
    verbose: whether to show a progress bar.

    classes_: the labels that `fit` saw, sorted.
    coef_: the weights, a row for each output.
    intercept_: the bias of each output.
    coefs_: each layer's weights, shaped (inputs, outputs).
    intercepts_: each layer's biases.
    module_: the fitted network, an `nn.Module` to draw, check or train further.
    loss_curve_: the training loss of each epoch, or of each iteration of L-BFGS.
    n_iter_: the number of epochs or iterations that were run.
    converged_: whether training ended because its test was met, and not at `max_iter`.
    n_features_in_: the number of columns that `fit` saw.
    """,
    "nn.estimators.perceptron": """
    max_iter: the most epochs.
    tol: the least gain that counts as progress; None turns the test off.
    n_iter_no_change: how many epochs without progress to wait for. "auto" is 5, and more if there
        are few rows.
    loss_curve_: the training loss of each epoch.
    n_iter_: the number of epochs that were run.
    converged_: whether no training row is misclassified.
    """,
    "nn.estimators.encoder": """
    X: the table: a DataFrame, a dict of columns, or rows of any kind.
    y: not used. Pipelines pass it.
    input_features: the names of the table's columns. With None, those that `fit` saw.
    transform: "default" for arrays, or "pandas" or "polars" for DataFrames. None changes nothing.
    """,
}

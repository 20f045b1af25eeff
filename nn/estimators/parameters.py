"""What each parameter of the estimators means. Most are shared, so each is explained once, here."""

import inspect
import textwrap
from collections.abc import Iterable

MEANINGS = {
    "rule": '"margin", "error" or "batch": when the weights change, and by how much.',
    "sign_zero": "sign(0), 1 or -1, in the error rule and in `predict`.",
    "keep_best": "end with the weights that made the fewest mistakes on the training rows.",
    "trace": "keep the weights after each step, in `trace_`.",
    "hidden_layer_sizes": "the number of units in each hidden layer.",
    "activation": 'what follows each hidden layer: a name such as "relu" or "tanh", or a function.',
    "output_encoding": '"auto", "onehot" or "binary": which outputs stand for a class.',
    "criterion": 'the loss: "log_loss" is the cross-entropy, and "squared_error" is ½ (y - t)².',
    "fit_intercept": "whether each score has a bias.",
    "class_weight": 'a dict with a factor for the rows of each label, or "balanced".',
    "penalty": '"l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.',
    "C": "the factor of the summed loss beside the penalty, so a small one keeps weights small.",
    "alpha": "the factor of the penalty.",
    "dropout": "the share of the hidden units that is switched off in each step.",
    "solver": '"lbfgs", which takes all rows at once and needs no rate, "sgd" or "adam".',
    "max_iter": "the most epochs, or iterations of L-BFGS.",
    "tol": "the least gain that counts as progress; L-BFGS stops at a gradient this small. "
    "None turns these tests off.",
    "batch_size": 'rows a step; None for all of them. "auto" is 200.',
    "eta0": "the learning rate.",
    "learning_rate_init": "the learning rate.",
    "learning_rate": 'the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate '
    "whenever training stalls), or a function that gives the rate of epoch 1, 2, ...",
    "power_t": '"invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.',
    "momentum": 'the share of its last step that "sgd" carries over.',
    "nesterovs_momentum": "whether momentum looks one step ahead.",
    "beta_1": "the share of Adam's mean gradient that is kept in each step.",
    "beta_2": "the share of Adam's mean squared gradient that is kept in each step.",
    "epsilon": "what Adam adds to its divisor, so that it is never 0.",
    "shuffle": "whether each epoch takes the rows in a new order.",
    "early_stopping": "hold out rows, stop by the score on them, and end with the best weights.",
    "validation_fraction": "the share of the rows that early stopping holds out.",
    "n_iter_no_change": "how many epochs without progress to wait for.",
    "warm_start": "whether `fit` goes on from the last fit, with the solver's state.",
    "random_state": "a seed or a generator. With None, draws follow `autograd.seed`.",
    "compile": 'True, False, or "auto" to compile the step when that pays.',
    "verbose": "whether to show a progress bar.",
}


def explained(doc: str, names: Iterable[str]) -> str:
    """A class's docstring, followed by the meaning of each of its parameters."""
    lines = [textwrap.fill(f"{n}: {MEANINGS[n]}", 96, subsequent_indent="    ") for n in names]
    return "\n".join([inspect.cleandoc(doc), "", *lines])

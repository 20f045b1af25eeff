"""What the pickles and files of earlier releases need in order to open as today's objects.

No other module knows an earlier layout. Each entry has a fixture that a release wrote, under
tests/nn/pickles or tests/nn/files, and tests/nn/test_old_pickles.py checks that it is used.
"""

from collections.abc import Callable
from typing import Any

from autograd import relu

State = dict[str, Any]

# A pickle names the module that a class was in when it was written.
MOVED_MODULES = {
    "nn.estimators.tables.reports": "nn",
    "nn.models.encoder": "nn.estimators.encoder",
    "nn.models.estimator": "nn",
    "nn.models.linear": "nn.estimators.linear",
    "nn.models.mlp": "nn.estimators.mlp",
    "nn.models.perceptron": "nn.estimators.perceptron",
    "nn.models.trace": "nn.estimators.trace",
}

# For each class, the attributes that it has gained, with the values that keep the old behaviour.
ADDED_ATTRIBUTES: dict[str, State] = {
    "BasicBlock": {"relu": relu},
    "_Convolution": {"padding_mode": "zeros"},
    "_Pool": {"ceil_mode": False},
    "Dropout": {"inplace": False},
    "LRScheduler": {"_expected_changes": None},
    "Optimizer": {"_rate_changes": 0, "_loader_state": None, "_loader_state_to_restore": None},
    "ResNet": {"relu": relu},
    "TableEncoder": {"decimal": None, "date_order": None, "case_sensitive": None, "numerical": ()},
}


def _encoder_columns(state: State) -> None:
    """An encoder of release 0.1 or 0.2 reads its columns as it did when its model was trained.

    It takes the point in 3.750 as decimal, ignores letter case in codes, and does not match
    `missing_values` with numbers in other notations. Release 0.1 had no dates.
    """
    for column in state.get("columns_", ()):
        if "categories" in column:
            column.setdefault("case_sensitive", False)
        else:
            old: State = {"kind": "numbers", "notation": None, "largest": 0.0, "gaps": []}
            column.update(old | column)


# For each class, any other change to its attributes. Today's attributes must pass unchanged.
CONVERSIONS: dict[str, Callable[[State], None]] = {"TableEncoder": _encoder_columns}


def upgrade(instance: object) -> None:
    """Bring the attributes of an `instance` that was unpickled or loaded up to date."""
    state = vars(instance)
    for kind in reversed(type(instance).__mro__):
        if kind.__module__.startswith("nn."):
            for name, value in ADDED_ATTRIBUTES.get(kind.__name__, {}).items():
                state.setdefault(name, value)
            if convert := CONVERSIONS.get(kind.__name__):
                convert(state)


def set_state(instance: object, state: State) -> None:
    """The `__setstate__` of the classes in the tables above, or of a base of theirs."""
    vars(instance).update(state)
    upgrade(instance)


def checkpoint(content: State) -> State:
    """A checkpoint's content. Up to 0.2, a lone optimiser and its schedule had their own keys."""
    if "optimizer" not in content:
        return content
    optimizers = {0: content["optimizer"] | {"parameters": content["parameters"]}}
    schedulers = {0: content["scheduler"] | {"optimizer": 0}} if content["scheduler"] else {}
    return content | {"optimizers": optimizers, "schedulers": schedulers}

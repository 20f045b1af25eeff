"""What every estimator shares: scikit-learn's protocol, without a dependency on it."""

import functools
import inspect
import math
import numbers
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np

from autograd import extend
from nn.estimators import routing

if TYPE_CHECKING:
    from sklearn.utils import Tags
    from sklearn.utils.metadata_routing import MetadataRequest

__all__ = ["ConvergenceWarning", "NotFittedError"]

Error = TypeVar("Error", bound=Exception)
Method = TypeVar("Method", bound=Callable[..., Any])


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """Training ended before it converged. The model is usable, but could be better.

    It comes when `max_iter` ends a run, unless `tol` is None, and when badly scaled inputs leave
    L-BFGS stuck far from a linear model's minimum. A perceptron gives it when it ends with
    misclassified training rows.
    """


def _also_sklearns(kind: type[Error]) -> type[Error]:
    """`kind`, joined with scikit-learn's class of the same name if that has been imported.

    An `except` clause or a warning filter for scikit-learn's class then catches ours too.
    """
    theirs = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    ours: type = kind
    return kind if theirs is None else _joined(ours, theirs)


@functools.cache
def _joined(ours: type, theirs: type) -> type:
    members = {"__module__": "nn", "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """`extend.warn`, with a `kind` that scikit-learn's filters know."""
    extend.warn(message, _also_sklearns(kind))


class _Conditional:
    """The descriptor that `only_if` makes."""

    def __init__(self, check: str, method: Callable[..., object]) -> None:
        self.check, self.__func__ = check, method

    def __get__(self, estimator: object, kind: type) -> object:
        if estimator is not None:
            getattr(estimator, self.check)()
        return self.__func__.__get__(estimator, kind)


def only_if(check: str) -> Callable[[Method], Method]:
    """A method that is absent where the method named `check` raises AttributeError.

    scikit-learn asks with `hasattr` what an estimator can do.
    """

    def conditional(method: Method) -> Method:
        return cast(Method, _Conditional(check, method))

    return conditional


class Estimator:
    """Constructors only store their arguments, `fit` checks them, and fitted names end in `_`."""

    _estimator_type: ClassVar[str | None] = None
    n_features_in_: int

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's `locals()`, each under its own name."""
        vars(self).update({k: v for k, v in arguments.items() if k not in ("self", "__class__")})

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        """The parameters of the constructor, with their defaults."""
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name.

        Args:
            deep: taken for scikit-learn's sake. No parameter here holds another estimator.
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments, for the next `fit`.

        Args:
            **params: the new values, by name.

        Returns:
            The estimator itself.
        """
        known = self._defaults()
        for name in params:
            if name not in known:
                raise ValueError(
                    f"{type(self).__name__} has no parameter {name!r}. It has: {', '.join(known)}."
                )
        vars(self).update(params)
        return self

    def get_metadata_routing(self) -> "MetadataRequest":
        """scikit-learn's `MetadataRequest`: what a pipeline or a search passes to each method."""
        return routing.requests(self)

    def _is_changed(self, name: str) -> bool:
        usual = self._defaults()
        return name in usual and repr(getattr(self, name)) != repr(usual[name])

    def __repr__(self) -> str:
        changed = filter(self._is_changed, self._defaults())
        arguments = ", ".join(f"{name}={getattr(self, name)!r}" for name in changed)
        return f"{type(self).__name__}({arguments})"

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> "Tags":
        from sklearn import utils  # only scikit-learn calls this, so it is there

        kind = self._estimator_type
        return utils.Tags(
            estimator_type=kind,
            target_tags=utils.TargetTags(kind is not None, multi_output=kind == "regressor"),
            classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
            regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
            transformer_tags=utils.TransformerTags() if kind is None else None,
            input_tags=utils.InputTags(allow_nan=kind is None, string=kind is None),
        )

    def _fitted(self) -> dict[str, Any]:
        """The public attributes that `fit` has set."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _forget(self) -> None:
        for name in self._fitted():
            delattr(self, name)

    def _to_file(self) -> dict[str, Any]:
        """The state for `nn.save`. Files outlive releases: add keys, but never rename one."""
        self._require_fitted()
        return {"params": self.get_params(), "fitted": self._fitted()}

    @classmethod
    def _from_file(cls, state: dict[str, Any]) -> Self:
        estimator = cls(**state["params"])
        vars(estimator).update(state["fitted"])
        if estimator._fitted().keys() != state["fitted"].keys():
            raise ValueError(f"it holds attributes that no {cls.__name__} has")
        estimator._require_fitted()
        return estimator

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _also_sklearns(NotFittedError)(
                f"this {type(self).__name__} is not fitted yet: call fit first"
            )

    def _require_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )

    def _require_choice(self, name: str, choices: Sequence[object]) -> None:
        value = getattr(self, name)
        if not (value is None or np.isscalar(value)) or value not in choices:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}"
            )

    def _require_count(self, name: str, also: Sequence[object] = ()) -> None:
        value = getattr(self, name)
        if (value is None or isinstance(value, str)) and value in also:
            return
        if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < 1:
            others = "".join(f" or {choice!r}" for choice in also)
            raise ValueError(f"{name} must be a whole number from 1 up{others}; got {value!r}")

    def _require_number(self, name: str, interval: str) -> None:
        """Check a parameter against an interval written as in mathematics, such as "[0, 1)"."""
        value = getattr(self, name)
        low, high = map(float, interval[1:-1].split(","))
        x = float(value) if isinstance(value, numbers.Real) else math.nan
        if not (
            low < x < high or (x, interval[0]) == (low, "[") or (x, interval[-1]) == (high, "]")
        ):
            raise ValueError(f"{name} must be a number in {interval}; got {value!r}")

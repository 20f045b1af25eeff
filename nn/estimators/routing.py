"""scikit-learn's metadata routing: which arguments, such as `sample_weight`, a method asks for.

Only a program that has imported scikit-learn gets here.
"""

import inspect
from typing import Any

METHODS = ("fit", "partial_fit", "score")
Request = bool | str | None


def _metadata(estimator: object, method: str) -> list[str]:
    function = getattr(type(estimator), method, None)
    names = inspect.signature(function).parameters if function else ()
    return [name for name in names if name not in ("self", "X", "y")]


def requests(estimator: Any) -> Any:
    """A copy of the estimator's requests. What it has said nothing about is an error to pass."""
    from sklearn.utils import metadata_routing

    if "_metadata_request" in vars(estimator):  # the attribute that `clone` carries over
        return metadata_routing.get_routing_for_object(estimator._metadata_request)
    made = metadata_routing.MetadataRequest(owner=type(estimator).__name__)
    for method in METHODS:
        for name in _metadata(estimator, method):
            getattr(made, method).add_request(param=name, alias=None)
    return made


def request(estimator: Any, method: str, wanted: dict[str, Request]) -> None:
    """Record, for each name, whether `method` wants it, or under which other name."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import UNCHANGED

    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            f"set_{method}_request is only available when metadata routing is enabled: call "
            "sklearn.set_config(enable_metadata_routing=True)"
        )
    made, known = requests(estimator), _metadata(estimator, method)
    for name, alias in wanted.items():
        if name not in known:
            raise TypeError(f"{method} takes no {name!r}. It takes: {', '.join(known)}.")
        if alias is not UNCHANGED:
            getattr(made, method).add_request(param=name, alias=alias)
    estimator._metadata_request = made

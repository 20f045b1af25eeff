"""Why a whole gradient can be wrong although every rule holds, in any library."""

from collections.abc import Sequence

from autograd.check.differentiable import Array
from autograd.check.naming import place
from autograd.check.report import Fault, listing
from autograd.support.site import Site

MASK_THE_INPUT = (
    "0 times that is still NaN. If where() discards its result, mask the input too: "
    "sqrt(where(x > 0, x, 1))"
)
KINKS_ADD_UP = (
    "the slopes that ops choose on their kinks do not add up to a slope of the whole function"
)


def describe_cuts(
    fault: Fault, name: str, kind: str, analytic: Array, cuts: Sequence[tuple[str, Site]]
) -> None:
    """Fill in where a variable's value left the graph, and by what, such as `.item()`."""
    fault.title = (
        f"{name} lost {'part of its' if analytic.any() else 'its'} {kind}: the graph is cut"
    )
    places = dict.fromkeys(f"{how} at {place(site)}" for how, site in cuts)
    fault.cause = f"its value leaves the graph by {listing(list(places), limit=3)}"
    if any(how == "float()" for how, _ in cuts):
        fault.cause += ". Functions of the math module call float(): write x.exp() for math.exp(x)"

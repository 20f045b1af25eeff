"""Choosing the adapter for the kind of code that `gradcheck` was given."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from autograd.check.by_hand.backward import BackwardFunction
from autograd.check.by_hand.expected import ExpectedGradient
from autograd.check.engine.sandbox import Sandbox
from autograd.check.engine.variables import holds_arrays, on_arrays, on_nodes
from autograd.check.external import ExternalFunction, imported, in_best_precision, require_version
from autograd.check.function import UserFunction
from autograd.check.isolation import undo_log
from autograd.check.naming import FixedNames, outer_variables
from autograd.check.snapshot import Snapshot
from autograd.support import trees
from autograd.support.site import package_of

_OTHER_CODE = (
    "gradcheck calls this function with Tensors. For code on plain arrays, give its gradient as "
    "expected= or backward=. For PyTorch, pass its tensors as the inputs."
)


class Adapters:
    """The user's function and its inputs, which can be run with a graph or without one."""

    def __init__(
        self, f: Callable[..., Any], inputs: Sequence[object], params: object, fixed: FixedNames
    ) -> None:
        # An iterator, such as `model.parameters()`, could be read only once.
        params = list(params) if isinstance(params, Iterator) else params
        self.f, self.inputs, self.params, self.fixed = f, inputs, params, fixed
        self.library = "torch" if _is_pytorch(f, inputs, params) else "jax" * _is_jax(f, inputs)
        if self.library == "jax" and params is not None:
            raise ValueError("a JAX function takes its parameters as an input, not by params=")
        if self.library:
            require_version(self.library)
        self.state = Snapshot()
        undo_log().add(self.state.restore)
        self.state.add_layers_of(f)
        for x in trees.leaves(inputs):
            if callable(x) or hasattr(type(x), "forward"):
                self.state.add("input", x)

    def to_check(
        self, expected: object, backward: Callable[..., Any] | None, order: int
    ) -> list[UserFunction]:
        """What there is to check: a graph, a gradient derived by hand, or both."""
        functions: list[UserFunction]
        if backward is not None:
            if self.params is not None and not holds_arrays(self.params):
                raise TypeError("with backward=, params= takes NumPy arrays, in a list or a dict")
            functions = [BackwardFunction(self._without_graph(), backward, self.fixed)]
        elif expected is not None:
            functions = self._with_expected(expected, order)
        else:
            functions = [self._graph_alone()]
        self.fixed.require_all_matched()
        return [*map(_not_empty, functions)]

    @cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox(self.state)

    def _external(self, double: bool, fixed: FixedNames) -> ExternalFunction:
        if self.library == "torch":
            from autograd.check.pytorch.function import TorchFunction

            return TorchFunction(self.f, self.inputs, self.params, self.state, fixed, double)
        from autograd.check.jax.function import JaxFunction

        return JaxFunction(self.f, self.inputs, self.state, fixed, double)

    def _with_graph(self, fixed: FixedNames) -> UserFunction:
        if self.library:
            return in_best_precision(lambda double: self._external(double, fixed))
        return on_nodes(self.f, self.inputs, self.params, self._sandbox, fixed)

    def _without_graph(self) -> UserFunction:
        if self.library:
            return self._external(True, FixedNames())
        return on_arrays(self.f, self.inputs, self.params, self._sandbox)

    def _graph_alone(self) -> UserFunction:
        """The function with its graph. If it fails on Tensors, it may be another library's."""
        try:
            return self._with_graph(self.fixed)
        except Exception as error:
            results = None if self.library or self.params is not None else self._plain_results()
            jax = imported("jax")
            if not (jax and any(isinstance(y, jax.Array) for y in results or ())):
                if results is not None or (not self.library and _raised_in_pytorch(error)):
                    error.add_note(_OTHER_CODE)
                if len(self.inputs) == 1 and isinstance(self.inputs[0], tuple):
                    error.add_note("gradcheck passes a tuple on whole. Did you mean (f, *inputs)?")
                raise
        self.library = "jax"  # whose users pass NumPy's arrays as freely as its own
        require_version("jax")
        return self._with_graph(self.fixed)

    def _plain_results(self) -> list[object] | None:
        """What the function returns for the inputs as they were given, or None if it raises."""
        try:
            arrays = trees.mapped(lambda x: x.copy() if hasattr(x, "copy") else x, self.inputs)
            return trees.leaves(self._sandbox.call(self.f, arrays), records=True)
        except Exception:
            return None

    # With `expected=`

    def _with_expected(self, expected: object, order: int) -> list[UserFunction]:
        plain = self._plain() if self.params is None or holds_arrays(self.params) else None
        graph, mismatch = None, None
        try:
            graph = self._with_graph(FixedNames())
        except Exception as error:
            if plain is None:
                raise
            if order == 2:
                raise ValueError(
                    "order=2 needs a graph, and this function builds none. Check a Hessian as the "
                    "Jacobian of the gradient: gradcheck(gradient, x, expected=hessian)."
                ) from error
        if plain is None or order == 2:
            assert graph is not None
            formula = ExpectedGradient(_not_empty(graph), expected, self.fixed, graph)
        else:
            with suppress(Exception):  # the graph is not what the user asked about
                mismatch = graph.value_mismatch() if graph else None
            if graph and (mismatch or graph.variables != plain.variables):
                graph = None
            formula = ExpectedGradient(plain, expected, self.fixed, graph)
            if mismatch:
                formula.notes = [*formula.notes, f"{mismatch.title}: {mismatch.entry}"]
            # The graph is checked as well only if it has rules of the user's own.
            if graph is None or all(call.builtin for call in graph.calls):
                return [formula]
        return [self._with_graph(self.fixed) if self.fixed.names else graph, formula]

    def _plain(self) -> UserFunction | None:
        """The function without a graph, unless it is written for one."""
        plain = self._without_graph()
        try:
            if plain.builds_graph():
                return None
        except Exception as error:
            try:
                self._with_graph(FixedNames())
            except Exception:
                if not isinstance(error, AttributeError):  # as from `x.exp()` on an array
                    raise error from None
            return None
        return _not_empty(plain)


def _not_empty(function: UserFunction) -> UserFunction:
    if not any(x.size for x in function.point):
        raise ValueError(
            "gradcheck has nothing to check: no input holds numbers, and the function uses no "
            "tracked Value or Tensor. Pass the point, as in gradcheck(f, x), or give params=."
        )
    if not function.base.size:
        raise ValueError(
            "gradcheck has nothing to check: the function returned no floating-point number"
        )
    return function


def _is_pytorch(f: Callable[..., Any], inputs: Sequence[object], params: object) -> bool:
    """Whether `gradcheck` was given PyTorch's tensors or modules."""
    if not (torch := imported("torch")):
        return False
    given = trees.leaves([f, getattr(f, "__self__", None), inputs, params], records=True)
    given += [] if inputs or params else outer_variables(f).values()
    return any(isinstance(x, (torch.Tensor, torch.nn.Module)) for x in given)


def _raised_in_pytorch(error: Exception) -> bool:
    return any(package_of(frame) == "torch" for frame, _ in traceback.walk_tb(error.__traceback__))


def _is_jax(f: Callable[..., Any], inputs: Sequence[object]) -> bool:
    """Whether `gradcheck` was given JAX's arrays, or a function that JAX has wrapped."""
    if not (jax := imported("jax")):
        return False

    def unsortable(x: object) -> bool:  # JAX sorts the keys of a dict, which not all keys allow
        return isinstance(x, dict) and len({type(key) for key in x}) > 1

    leaves = jax.tree_util.tree_leaves((f, inputs), is_leaf=unsortable)
    return package_of(type(f)) in ("jax", "jaxlib") or any(isinstance(x, jax.Array) for x in leaves)

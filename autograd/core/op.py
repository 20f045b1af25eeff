"""An op: a forward function and the rules that carry a gradient back through it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

from numpy.typing import ArrayLike

from autograd.ops.batching import broadcasting
from autograd.ops.operands import Operand, stack_if_list

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["Op"]

N = TypeVar("N", bound=Operand)
Rule = Callable[..., Any]


class Op:
    """A differentiable function of floats, arrays, Values and Tensors.

    `forward(*inputs, **options)` works on plain floats and arrays. Each input has a rule,
    `rule(g, out, *inputs, **options)`, that turns the gradient `g` of the output into the
    gradient of that input; `None` means that no gradient flows there. A rule that is written
    with operators and other ops also gives higher derivatives and can be compiled.

    Args:
        name: what drawings and messages call it.
        forward: the function, on plain floats and arrays.
        *rules: for each input, `rule(g, out, *inputs, **options)` or None.
        vjp: one rule for all inputs, in place of `rules`.
        batch: how `vmap` runs it on a whole batch.

    >>> from autograd import Value
    >>> cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)
    >>> x = Value(2.0)
    >>> cube(x).backward()
    >>> x.grad
    12.0

    For any number of inputs, or for work that the rules share, give one
    `vjp(g, out, inputs, needed, **options)` that returns a gradient or `None` for each input.
    `vmap` loops over its examples, unless there is a rule `batch(op, inputs, mapped, size)`.
    The inputs for which `mapped` is true have a new first axis of `size` examples, and so must the
    result of that rule.

    Options go by keyword, while index arrays and masks are inputs. The functions get read-only
    arrays, and the result must be floats. A rule need not undo broadcasting. For complex numbers, a
    holomorphic op has its real rule; write any other in JAX's convention.
    """

    # What an op is. Nothing is taken for granted of a user's; the subclasses below say more.
    builtin: ClassVar[bool] = False  # it is a row of the op table, so its name tells what it does
    pure: ClassVar[bool] = False  # equal inputs give equal results, and nothing else happens
    elementwise: ClassVar[bool] = False  # it works entry by entry, on inputs that broadcast
    _repeatable: ClassVar[bool] = False  # it is known to round in the same way on every call
    view: ClassVar[bool] = False  # NumPy's result could share memory with the first input
    batch: Rule | None = None  # ops in old pickles have none

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        *rules: Rule | None,
        vjp: Rule | None = None,
        batch: Rule | None = None,
    ) -> None:
        if not isinstance(name, str) or not callable(forward):
            raise TypeError("an op takes a name, then its forward function: Op('cube', f, rule)")
        if rules and vjp is not None:
            raise TypeError(f"op {name!r} takes one rule per input or one vjp, not both")
        if not all(rule is None or callable(rule) for rule in (*rules, vjp, batch)):
            raise TypeError(f"each rule of op {name!r} must be a function or None")
        self.name = name
        self.forward = forward
        self.rules = rules
        self.vjp = vjp
        self.batch = batch

    # Plain arrays and numbers give their own kind, which the last overload does not tell apart.
    @overload
    def __call__(self, x: N, /, *inputs: ArrayLike, **options: object) -> N: ...
    @overload
    def __call__(self, /, *inputs: ArrayLike, **options: object) -> Tensor: ...
    def __call__(self, /, *inputs: Any, **options: Any) -> Any:
        lead = None
        for x in inputs:
            if isinstance(x, Operand):
                if lead is None or x._rank > lead._rank:
                    lead = x
            elif type(x) is list or type(x) is tuple:
                return self(*map(stack_if_list, inputs), **options)
        if lead is None:
            return self.forward(*inputs, **options)
        return lead._apply(self, inputs, options)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


TABLE: dict[str, Primitive] = {}


class Primitive(Op):
    """A row of the op table. It never writes to its arguments, so it runs without any checks."""

    builtin = True
    pure = True

    def __init__(
        self, *declaration: Any, vjp: Rule | None = None, batch: Rule | None = None
    ) -> None:
        super().__init__(*declaration, vjp=vjp, batch=broadcasting if self.elementwise else batch)
        TABLE[self.name] = self

    @classmethod
    def declare(
        cls, forward: Callable[..., object], *rules: Rule | None, batch: Rule | None = None
    ) -> Callable[[Callable[..., object]], Op]:
        """A decorator that makes a public op, with the name, signature and docstring of a stub."""

        def declared(stub: Callable[..., object]) -> Op:
            op = cls(stub.__name__, forward, *rules, batch=batch)
            vars(op).update(__doc__=stub.__doc__, __wrapped__=stub, __module__=stub.__module__)
            return op

        return declared

    def __reduce__(self) -> tuple[Any, ...]:
        return primitive, (self.name,)


class Elementwise(Primitive):
    """A built-in op that works entry by entry. Its inputs broadcast, and the sweep undoes that."""

    elementwise = _repeatable = True


class ViewPrimitive(Primitive):
    """A primitive that shows the entries of its first input in another arrangement."""

    view = _repeatable = True


def primitive(name: str) -> Primitive:
    """The row of the op table that has this name."""
    return TABLE[name]

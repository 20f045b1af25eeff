"""What `compile` raises and warns with, and the reasons for which a step runs eagerly."""

from dataclasses import dataclass
from enum import Enum, unique

from autograd.support.site import Site

__all__ = ["CompileError", "CompileWarning"]


class CompileError(RuntimeError):
    """A step with `strict=True` could not be compiled, or a check found that replays were stale.

    The call that raises it has already run, eagerly.
    """


class CompileWarning(UserWarning):
    """A step is not replayed, or not as it was asked to be. The message says why."""


@unique
class Reason(Enum):
    """Why a call cannot be replayed. Each value is a message, with `{}` for the details."""

    # The step depends on, or changes, something that is no input or result of a program.
    SIDE_EFFECT = "it calls {}, which has a side effect or reads something outside the step"
    CHANGES_STATE = "each call changes Python state ({})"
    CHANGES_SETTING = "it changes the setting {!r}; set it between calls"
    CHANGES_ARGUMENT = "it changes an argument in place"
    CHANGES_TENSOR = "it changes the {} of a tensor"
    DRAWS = "it draws from {}; use autograd.rand and its kin"
    UNGUARDABLE = "it can reach {}, {}"
    PROFILED = "a debugger or a profiler hides what it runs"
    SHARED_MEMORY = "it updates a tensor that shares its memory with {}"
    # Its control flow or its shapes depend on the data.
    READS_VALUE = "a value is read by {}"
    ESCAPES = "{}"  # in the engine's own words: see `Observer.escape`
    MASK = "indexing with a mask gives a shape that depends on the data; use where()"
    RAISES_ON_DATA = "it has NumPy raise errors, which is a branch on the data"
    # A program has no graph, and takes and gives only numbers.
    OUTER_GRAPH = "it uses a {} whose graph was built outside it"
    LEAVES_GRAPH = "it leaves a graph on {}"
    RETURNS_GRAPH = (
        "it returns a tracked {} and never calls backward(), so the caller may need the graph; "
        "compile the whole step, or call it under no_grad()"
    )
    SHARED_GRAD = "a .grad is tracked or a view, or is used under another name too"
    ARGUMENT_TYPE = "{} is a {}, not a Tensor or an array of numbers"
    SETTING_TYPE = "the setting {!r} is no plain number; set it between calls"
    RESULT_TYPE = "it returns a {}, not Tensors or Values"
    MIXES_VALUES = "it computes with Values together with Tensors or arrays"
    NOT_ON_VALUES = "{} is not compiled for Values"
    # The program would not be the plain function.
    IDENTITY = "it uses `is` or id(), which can tell {} from the tracer that records it"
    TRACER_FAILS = "a tracer in place of an array or a number gives {}"
    RULE_FAILS = "a gradient rule that is given Tensors in place of arrays raises {}"
    TRACER_DIFFERS = "with tracers in place of its arrays and numbers, it {}; pass Tensors"
    CALLS_DIFFER = "two calls with the same signature differ in {}"
    STALE = "it has changed in {}, unseen by its guards, so earlier results may have been stale"
    TOO_MANY = "it has been recorded {} times, and now {}"


@dataclass(frozen=True)
class Refusal:
    """A reason with its details. `may_be_setup` marks what a first call does only once."""

    reason: Reason
    details: tuple[object, ...] = ()
    site: Site | None = None
    may_be_setup: bool = False

    @property
    def is_final(self) -> bool:
        """Whether a comparison has failed. It is not tried again, since it might pass by chance."""
        return self.reason in (Reason.TRACER_DIFFERS, Reason.CALLS_DIFFER, Reason.STALE)

    def __str__(self) -> str:
        text = self.reason.value.format(*self.details)
        return f"{text} ({self.site})" if self.site else text


class Untraceable(BaseException):
    """Ends a dry run. It is no Exception, so that the step's own handlers let it through."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal

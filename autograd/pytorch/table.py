"""The table of PyTorch's spellings: which become methods, and which names of the package."""

import functools
import importlib
import math
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from autograd import linalg, transforms
from autograd.core import creation, devices
from autograd.core.tensor import Tensor
from autograd.ops import elementwise, random
from autograd.pytorch import (
    ambiguous,
    arithmetic,
    borrowed,
    calculus,
    data,
    defaults,
    in_place,
    reductions,
    sampling,
    shapes,
    shared,
    tensors,
)

_NO_METHODS = (
    "bucketize", "cat", "cdist", "column_stack", "concat", "isin", "meshgrid", "nonzero",
    "searchsorted", "std_mean", "var_mean",
)  # fmt: skip
_IN_PLACE = (
    "abs", "add", "addcdiv", "addcmul", "ceil", "clamp", "clamp_max", "clamp_min", "clip", "cos",
    "div", "exp", "floor", "index_add", "lerp", "log", "masked_fill", "mul", "neg", "pow", "relu",
    "round", "scatter", "scatter_add", "sigmoid", "sign", "sin", "sqrt", "sub", "tanh", "tril",
    "triu",
)  # fmt: skip


def _method(function: Callable[..., Any], doc: str | None = None) -> Callable[..., Any]:
    """A function or an Op as a method, under the docstring `doc`."""
    if doc is None and isinstance(function, FunctionType):
        return function

    def method(self: Tensor, *arguments: Any, **options: Any) -> Any:
        return function(self, *arguments, **options)

    method.__doc__ = doc
    if doc is None:
        vars(method)["op"] = function  # whose docstring and signature it gets
    else:
        vars(method)["__wrapped__"] = function  # which has the signature
    return method


def _methods() -> dict[str, Any]:
    """What a Tensor gains."""
    to = tensors.to
    table: dict[str, Any] = {
        name: _method(getattr(module, name))
        for module in (shapes, arithmetic, reductions, borrowed)
        for name in module.__all__
        if name not in _NO_METHODS
    }
    table |= {name: make(getattr(Tensor, name)) for name, make in shared.METHODS.items()}
    table |= {name: ambiguous.with_warning(name, table[name]) for name in ambiguous.METHODS}
    table["squeeze"] = ambiguous.forgiving(table["squeeze"])
    table |= {name: getattr(shapes, name) for name in ("view", "view_as", "expand", "expand_as")}
    table |= {
        "t": shapes.t,
        "unfold": shapes.unfold,
        "reshape_as": shapes.view_as,
        "add": arithmetic.add,
        "clone": tensors.clone,
        "numel": tensors.numel,
        "nelement": tensors.numel,
        "to": to,
        "multinomial": sampling.multinomial,
        "bernoulli": sampling.bernoulli,
        "data": data.data,
        "size": property(tensors.size),
        "device": property(
            lambda self: tensors.device(devices.device_of(self._data)),
            doc='Where the data lies, which is "cpu".',
        ),
        "is_cuda": property(lambda self: self.device != "cpu", doc="Whether it is on a GPU."),
        "is_leaf": property(lambda self: self.op is None, doc="Whether no tracked op made it."),
        "grad_fn": property(lambda self: self.op, doc="The op that made it, or None for a leaf."),
        "new_tensor": tensors.new(tensors.tensor),
        "new_empty": tensors.new(tensors.empty),
    }
    table |= {f"new_{x}": tensors.new(getattr(creation, x)) for x in ("zeros", "ones", "full")}
    brief: dict[str, tuple[Callable[..., Any], str]] = {
        "dim": (lambda self: self.ndim, "The number of axes."),
        "ndimension": (lambda self: self.ndim, "The number of axes."),
        "element_size": (lambda self: self.dtype.itemsize, "The bytes that one entry takes."),
        "is_floating_point": (lambda self: self.dtype.kind == "f", "Whether it holds floats."),
        "contiguous": (lambda self: self, "The tensor itself: any tensor can take any shape."),
        "is_contiguous": (
            lambda self: self._data.flags.c_contiguous,
            "Whether it is in row order.",
        ),
        "cpu": (lambda self: to(self, "cpu"), "The tensor on the CPU."),
        "cuda": (lambda self, non_blocking=False: to(self, "cuda"), "Raises: there is no GPU."),
        "type": (lambda self, dtype: to(self, dtype=np.dtype(dtype)), "The tensor in `dtype`."),
        "type_as": (
            lambda self, other: to(self, other),
            "The tensor, converted to be like `other`.",
        ),
        "where": (
            lambda self, condition, other: elementwise.where(condition, self, other),
            "The tensor where `condition` holds, else `other`.",
        ),
    }
    table |= {name: _method(*row) for name, row in brief.items()}
    for name, dtype in tensors.CASTS.items():
        table[name] = _method(functools.partial(_cast, np.dtype(dtype)), f"The tensor as {dtype}.")
    for name in _IN_PLACE:
        table[f"{name}_"] = in_place.in_place(name, table.get(name) or getattr(Tensor, name))
    for name in ("squeeze", "unsqueeze", "t"):
        table[f"{name}_"] = in_place.reshaping(name, getattr(shapes, name))
    for name in ("copy", "fill", "fill_diagonal", "normal", "uniform", "bernoulli", "random"):
        table[f"{name}_"] = getattr(in_place, f"{name}_")
    return table


def _cast(dtype: Any, self: Tensor) -> Any:
    return tensors.to(self, dtype=dtype)


def _detect_anomaly() -> Any:
    return importlib.import_module("autograd.check").detect_anomaly()


def _seed(seed: int) -> None:
    random.seed(seed)


def _set_printoptions(*arguments: Any, sci_mode: bool | None = None, **options: Any) -> None:
    if sci_mode:
        raise ValueError("sci_mode=True is not supported: format the numbers, as in f'{t:.3e}'")
    np.set_printoptions(*arguments, **{"suppress": None if sci_mode is None else True, **options})


def _namespaces() -> dict[str, Any]:
    """Names that `from autograd import *` must not bring, as `float` would hide Python's."""
    functional = SimpleNamespace(jacobian=calculus.jacobian, hessian=calculus.hessian)
    names = {x: getattr(calculus, x) for x in ("Function", "backward", "grad", "gradcheck")}
    names["Variable"] = lambda data, requires_grad=False: data.detach().requires_grad_(
        requires_grad
    )
    func = {x: getattr(transforms, x) for x in ("grad", "hessian", "jvp", "vmap")}
    jacobians = dict.fromkeys(["jacrev", "jacfwd"], transforms.jacobian)
    return {
        **tensors.DTYPES,
        **{name: np.dtype(dtype) for name, dtype in tensors.CASTS.items()},
        **{name: getattr(math, name) for name in ("pi", "e", "inf", "nan")},
        "pow": arithmetic.pow,
        "t": shapes.t,
        "dtype": np.dtype,
        "random": SimpleNamespace(manual_seed=sampling.manual_seed),
        "Variable": names["Variable"],
        "set_printoptions": _set_printoptions,
        "set_float32_matmul_precision": lambda precision: None,  # it only allows less precision
        "testing": SimpleNamespace(assert_close=arithmetic.assert_close),
        "finfo": np.finfo,
        "iinfo": np.iinfo,
        "autograd": SimpleNamespace(**names, functional=functional, detect_anomaly=_detect_anomaly),
        "func": SimpleNamespace(**func, **jacobians),
        "cuda": SimpleNamespace(
            is_available=lambda: False,
            device_count=lambda: 0,
            manual_seed=_seed,
            manual_seed_all=_seed,
        ),
        "accelerator": SimpleNamespace(
            is_available=lambda: False,
            current_accelerator=lambda: None,
        ),
        "backends": SimpleNamespace(
            mps=SimpleNamespace(is_available=lambda: False), cudnn=SimpleNamespace()
        ),
    }


ATTRIBUTES = _namespaces()
OFFERED: dict[str, Callable[[], Any]] = {}  # what other packages add, made on first use


def install(package: dict[str, Any]) -> None:
    """Give Tensor its methods, and the functions in `package` PyTorch's arguments."""
    for name, method in _methods().items():
        setattr(Tensor, name, method)
    for name, make in shared.FUNCTIONS.items():
        package[name] = make(package[name])
    for name in ("rand", "randn", "randint", "randperm", "rand_like", "randn_like"):
        package[name] = sampling.with_generator(package[name])
    for name in ambiguous.FUNCTIONS:
        package[name] = ambiguous.with_warning(name, package[name])
    package["squeeze"] = ambiguous.forgiving(package["squeeze"])
    for name in ("zeros", "ones", "full", "eye", "arange", "linspace", "rand", "randn"):
        package[name] = defaults.with_default(package[name])
    for name, function in package.items():
        made_here = hasattr(function, "__wrapped__") or "<" in getattr(function, "__qualname__", "")
        if isinstance(function, FunctionType) and made_here and name[0] != "_":
            function.__module__ = package["__name__"]  # pickles find a function by its name
            function.__name__ = function.__qualname__ = name
    for name in ("norm", "vector_norm"):
        ours = shared.with_words(getattr(linalg, name), {"dim": "axis", "keepdim": "keepdims"})
        ours.__module__ = linalg.__name__
        setattr(linalg, name, ours)


def with_attributes(lookup: Callable[[str], Any]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which also knows the names that are not in its `__all__`."""

    def attribute(name: str) -> Any:
        if name in OFFERED:
            return OFFERED[name]()
        return ATTRIBUTES[name] if name in ATTRIBUTES else lookup(name)

    return attribute

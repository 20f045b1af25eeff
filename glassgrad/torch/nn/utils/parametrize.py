"""`torch.nn.utils.parametrize`: a weight that is computed from another each time it is read.

`Module.__getattr__` finds it in `module.parametrizations`, so the module keeps its class.
"""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from typing import TypeVar

from autograd import no_grad
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import Tensor
from glassgrad.torch.nn.modules.container import ModuleDict, ModuleList
from glassgrad.torch.nn.modules.module import Module
from glassgrad.torch.nn.parameter import Parameter

__all__ = [
    "ParametrizationList", "cached", "is_parametrized", "register_parametrization",
    "remove_parametrizations",
]  # fmt: skip
__getattr__ = lacks(__name__)

M = TypeVar("M", bound=Module)

cached = nullcontext  # the weight is computed at each reading all the same


class ParametrizationList(ModuleList):
    """The functions that give one weight, and what they start from.

    That is `original`; or `original0`, `original1` and so on, if the first one's `right_inverse`
    gives several tensors.
    """

    def __init__(self, first: Module, tensor: Tensor) -> None:
        super().__init__([first])
        start: Tensor | Iterable[Tensor] = tensor
        if hasattr(first, "right_inverse"):
            with no_grad(), suppress(NotImplementedError):
                start = first.right_inverse(tensor)
        if isinstance(start, Tensor):
            if start is not tensor:
                tensor.data = start
            originals = {"original": tensor}  # the same object, which an optimiser may hold
        else:
            originals = {f"original{i}": x.detach().clone() for i, x in enumerate(start)}
        for name, x in originals.items():
            if not isinstance(tensor, Parameter):
                self.register_buffer(name, x)
            else:
                setattr(self, name, x if x is tensor else Parameter(x, tensor.requires_grad))
        self._originals = tuple(originals)

    def forward(self) -> Tensor:
        """The weight."""
        first, *rest = self
        weight: Tensor = first(*(getattr(self, name) for name in self._originals))
        for function in rest:
            weight = function(weight)
        return weight


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the tensor of this name, or any of the module's, is parametrized."""
    known = vars(module).get("parametrizations")
    return isinstance(known, ModuleDict) and (tensor_name is None or tensor_name in known)


def register_parametrization(
    module: M, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> M:
    """Make `module.tensor_name` the result of `parametrization` on the tensor that is there now."""
    if not isinstance(module, Module):
        raise TypeError(f"only a torch.nn.Module can be parametrized, not a {type(module)}")
    parametrization.train(module.training)
    before = getattr(module, tensor_name)
    if is_parametrized(module, tensor_name):
        module.parametrizations[tensor_name].append(parametrization)
    elif tensor_name in module._parameters or tensor_name in module._buffers:
        functions = ParametrizationList(parametrization, before)
        if not is_parametrized(module):
            module.parametrizations = ModuleDict()
        delattr(module, tensor_name)
        module.parametrizations[tensor_name] = functions
    else:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {tensor_name!r}")
    if not unsafe and (after := getattr(module, tensor_name)).shape != before.shape:
        raise ValueError(
            f"the parametrization turns the shape {before.shape} into {after.shape}: "
            "pass unsafe=True if that is meant"
        )
    return module


def remove_parametrizations(module: M, tensor_name: str, leave_parametrized: bool = True) -> M:
    """Make it a plain tensor again: with the value that it has now, or else the original one."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{tensor_name!r} of {type(module).__name__} is not parametrized")
    functions = module.parametrizations[tensor_name]
    tensor = getattr(functions, functions._originals[0])
    is_single = functions._originals == ("original",)
    if leave_parametrized:
        value = functions().detach().clone()
        if is_single:
            tensor.data = value
        else:
            tensor = Parameter(value) if isinstance(tensor, Parameter) else value
    elif not is_single:
        raise ValueError("a weight that is made of several tensors has no original to go back to")
    del module.parametrizations[tensor_name]
    if not module.parametrizations:
        del module.parametrizations
    if isinstance(tensor, Parameter):
        module.register_parameter(tensor_name, tensor)
    else:
        module.register_buffer(tensor_name, tensor)
    return module

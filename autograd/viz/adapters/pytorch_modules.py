"""A `torch.nn.Module` as the owner of a scope, and the hooks that open a scope for each call."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch.nn.modules import module as torch_module

from autograd.core.node import Node

NamedNodes = list[tuple[str, Node]]


class CapturedModule:
    """The methods by which pictures name a module's contents, giving nodes in place of tensors."""

    def __init__(self, module: torch.nn.Module, modules: Modules) -> None:
        if any(map(torch.nn.parameter.is_lazy, module.parameters(recurse=False))):
            raise ValueError(
                f"this {type(module).__name__} has no parameters yet, and capture leaves a model "
                "as it was. Call the model once first."
            )
        self._module = module
        self._children = [(name, modules[child]) for name, child in module.named_children()]
        parameters, buffers = (
            module.named_parameters(recurse=False),
            module.named_buffers("", False),
        )
        self._parameters = [(name, modules.node_of(x)) for name, x in parameters]
        self._buffers = [(name, modules.node_of(x)) for name, x in buffers]
        for prefix, child in self._children:
            self._parameters += [(f"{prefix}.{name}", x) for name, x in child._parameters]
            self._buffers += [(f"{prefix}.{name}", x) for name, x in child._buffers]

    @property
    def captured_module(self) -> torch.nn.Module:
        """PyTorch's module itself."""
        return self._module

    def named_children(self) -> list[tuple[str, CapturedModule]]:
        """The modules directly inside."""
        return self._children

    def named_parameters(self) -> NamedNodes:
        """The nodes of all parameters, under their dotted paths."""
        return self._parameters

    def named_buffers(self) -> NamedNodes:
        """The nodes of all buffers, under their dotted paths."""
        return self._buffers

    def extra_repr(self) -> str:
        """The settings, as PyTorch prints them."""
        return str(self._module.extra_repr())


class Modules:
    """The `CapturedModule` of each module, made when the module is first seen."""

    def __init__(self, node_of: Callable[[torch.Tensor], Node]) -> None:
        self.node_of = node_of
        self._captured: dict[int, CapturedModule] = {}
        self._saved: list[tuple[dict[str, object], dict[str, object]]] = []

    def __getitem__(self, module: torch.nn.Module) -> CapturedModule:
        if id(module) not in self._captured:
            if isinstance(module, torch.jit.ScriptModule):
                raise TypeError("capture cannot see into TorchScript: use the original module")
            tables = vars(module), module._parameters, module._buffers
            self._saved += [(table, dict(table)) for table in tables]
            self._captured[id(module)] = CapturedModule(module, self)
        return self._captured[id(module)]

    @contextmanager
    def hooked(
        self, enter: Callable[[torch.nn.Module], None], leave: Callable[[object], None]
    ) -> Iterator[None]:
        """Report this thread's module calls, then undo assignments such as `self.steps += 1`."""
        thread = threading.get_ident()

        def before(module: torch.nn.Module, args: object) -> None:
            if threading.get_ident() == thread:
                enter(module)

        def after(module: torch.nn.Module, args: object, output: object) -> None:
            if threading.get_ident() == thread:
                leave(output)

        with ExitStack() as stack:
            stack.callback(self._restore)
            stack.enter_context(torch_module.register_module_forward_pre_hook(before))
            stack.enter_context(torch_module.register_module_forward_hook(after, always_call=True))
            yield

    def _restore(self) -> None:
        for table, saved in self._saved:
            table.update(saved)
            for added in table.keys() - saved.keys():
                del table[added]

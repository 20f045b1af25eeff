"""Makes `import torch` give this package, for `python -m glassgrad.torch` and `%load_ext`."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Finder:
    """Imports `torch.nn` as the very module `glassgrad.torch.nn`, so there is no second copy."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "torch":
            return None
        try:
            importlib.import_module(f"glassgrad.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"glassgrad.{name}":
                raise
            message = f"No module named {name!r}: glassgrad.torch has only a part of PyTorch"
            raise ModuleNotFoundError(message, name=name) from None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc loads slowly

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, alias: ModuleType) -> None:
        sys.modules[alias.__name__] = sys.modules[f"glassgrad.{alias.__name__}"]


_FINDER = _Finder()


def install() -> None:
    """From now on, `torch` and its submodules are ours in this process."""
    loaded = sys.modules.get("torch")
    if loaded is not None and loaded.__name__ != "glassgrad.torch":
        raise ImportError(
            "PyTorch is already imported, and `torch` cannot name both. Restart the kernel, and "
            "run `%load_ext glassgrad.torch` before any import of torch."
        )
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    # An import of a module that is not in `sys.modules` binds it in its parent, which would
    # replace a function of the same name, such as `torch.nn.utils.weight_norm`.
    for name, module in list(sys.modules.items()):
        if name.startswith("glassgrad.torch") and not name.endswith("__main__"):
            sys.modules[name.removeprefix("glassgrad.")] = module


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext glassgrad.torch`: the cells that follow get this package for `import torch`."""
    install()


def unload_ipython_extension(ipython: object) -> None:
    """`%unload_ext glassgrad.torch`: later imports find PyTorch again. Bound names stay ours."""
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
        for name in [name for name in sys.modules if name.partition(".")[0] == "torch"]:
            del sys.modules[name]

"""Make `autograd` and `nn` mean this library in this process, or say why they cannot.

PyPI has an unrelated package with the import name `autograd`, and a process has one module for each
name. So that installing overwrites nothing, the wheel keeps our two packages in
`glassgrad/_packages`. Their modules are still named `autograd.*` and `nn.*`, as pickles expect.
"""

import importlib
import os
import re
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_HERE = os.path.dirname(os.path.realpath(__file__))
_PACKAGES = os.path.join(_HERE, "_packages")
HOME = _PACKAGES if os.path.isdir(_PACKAGES) else os.path.dirname(_HERE)  # a wheel, or a clone
_NOT_BOTH = (
    "One process cannot have both glassgrad and another package named `autograd`, such as PyPI's, "
    "which lifelines and PennyLane need."
)
_REQUIREMENT = r"autograd(?![\w.-])"


def claim_names() -> None:
    """Put our packages on `sys.path`, ahead of any other `autograd`.

    Workers that multiprocessing, joblib or a local Dask cluster start inherit `sys.path`, so they
    unpickle with the same modules.
    """
    loaded = sys.modules.get("autograd")
    if loaded is not None and _is_foreign(loaded.__spec__):
        raise ImportError(
            f"{_NOT_BOTH} This process has already imported {loaded.__file__}. Restart Python (in "
            "a notebook, the kernel), and begin with `from glassgrad import autograd, nn`."
        )
    specs = [PathFinder.find_spec("autograd", [entry]) for entry in sys.path]
    first = next((i for i, spec in enumerate(specs) if spec and spec.origin), len(specs))
    if first == len(specs) or not _is_ours(specs[first]):
        sys.path.insert(first, HOME)
    sys.meta_path.insert(0, _Aliases())
    if any(map(_is_foreign, specs)):
        sys.meta_path.insert(0, _ConflictGuard())


def _is_ours(spec: ModuleSpec | None) -> bool:
    if spec is None or spec.origin is None:
        return False
    return os.path.realpath(spec.origin) == os.path.join(HOME, spec.name, "__init__.py")


def _is_foreign(spec: ModuleSpec | None) -> bool:
    """Whether this is someone else's package. The wheel's `autograd.py` is no package."""
    return bool(spec and spec.origin and spec.submodule_search_locations) and not _is_ours(spec)


class _Aliases:
    """Imports `glassgrad.nn.optim` as the module `nn.optim`, so that there is no second copy."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.split(".")[:2] in (["glassgrad", "autograd"], ["glassgrad", "nn"]):
            return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc loads slowly
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, alias: ModuleType) -> None:
        name = alias.__name__.removeprefix("glassgrad.")
        module = importlib.import_module(name)
        parent, _, child = name.rpartition(".")
        # Python next binds the module in its parent, which would replace a function of that name.
        if parent and vars(sys.modules[parent]).get(child, module) is not module:
            raise ImportError(f"import {child} from glassgrad.{parent}: it is not a public module")
        if not parent and not _is_ours(module.__spec__):
            raise ImportError(
                f"glassgrad needs the import name `{name}`, which {module!r} has. One process "
                "cannot have both: rename that module, and restart Python."
            )
        sys.modules[alias.__name__] = module


class _ConflictGuard:
    """Refuses, with the reason, an import that is meant for the other `autograd`."""

    def __init__(self) -> None:
        from importlib import metadata  # slow, and only needed beside the other package

        self._metadata = metadata
        self._dependents: dict[str, str] = {}  # filled once `autograd.numpy` is imported

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        # `from autograd import x` comes here too, if there is no such attribute. The folders are
        # the parent's, since tools such as pytest also ask with a `path` of their own.
        folders = getattr(sys.modules.get(name.rpartition(".")[0]), "__path__", None)
        if name.startswith("autograd.") and folders and not PathFinder.find_spec(name, folders):
            cause = f"There is no {name} in glassgrad's `autograd`, which this process uses."
        elif name in ("autograd.numpy", "autograd.scipy") and (user := self._importing_dependent()):
            cause = f"{user} needs PyPI's {name}, and this process uses glassgrad's."
        elif path is None and self._requires_autograd(name):
            cause = f"{name} needs PyPI's `autograd`, and this process uses glassgrad's."
        else:
            return
        cure = "Run code that needs the other package in a process or kernel of its own."
        raise ImportError(f"{cause} {_NOT_BOTH} {cure}", name=name)

    def _requires_autograd(self, name: str) -> bool:
        """Whether the distribution of the package `name` lists it, outside its extras."""
        return any(
            re.match(rf"{_REQUIREMENT}(?!.*\bextra\b)", requirement, re.IGNORECASE)
            for distribution in self._metadata.distributions(name=self._dependents.get(name, name))
            for requirement in distribution.requires or ()
        )

    def _importing_dependent(self) -> str | None:
        """The package that runs this import, if its distribution lists PyPI's `autograd` at all.

        Both packages have a module of this name, so nothing else would tell it that it got ours.
        """
        listing = {
            distribution.name
            for distribution in self._metadata.distributions()
            if any(re.match(_REQUIREMENT, x, re.IGNORECASE) for x in distribution.requires or ())
        }
        owners = self._metadata.packages_distributions() if listing else {}
        self._dependents = {k: name for k, names in owners.items() for name in listing & {*names}}
        frames = traceback.walk_stack(sys._getframe())
        packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
        importer = next(
            (x for x in packages if x not in ("glassgrad", "importlib", "_frozen_importlib")), None
        )
        return importer if importer in self._dependents else None

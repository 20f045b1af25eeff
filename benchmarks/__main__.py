"""python -m benchmarks [section ...] [workload ...] [torch.compile]"""

import importlib
import sys

from benchmarks import steps
from benchmarks.workloads import WORKLOADS

SECTIONS = (
    "headlines",
    "steps",
    "values",
    "fit",
    "footprint",
    "gradcheck",
    "diagnose",
    "accuracy",
    "jacobians",
    "solvers",
    "fluid",
    "explore",
    "dask",
)


def main(words: list[str]) -> None:
    if unknown := set(words) - {*SECTIONS, *WORKLOADS, "torch.compile"}:
        sys.exit(
            f"unknown name {unknown.pop()!r}. Sections: {', '.join(SECTIONS)}. "
            f"Workloads of steps: {', '.join(WORKLOADS)}. Extra engine: torch.compile."
        )
    chosen = [word if word in SECTIONS else "steps" for word in words]
    for section in dict.fromkeys(chosen or SECTIONS[1:]):
        print(f"\n# {section}", flush=True)
        if section == "steps":
            workloads = [word for word in words if word in WORKLOADS] or list(WORKLOADS)
            steps.main(workloads, with_inductor="torch.compile" in words)
        elif section == "headlines":
            steps.headlines()
        else:
            importlib.import_module(f"benchmarks.{section}").main()


if __name__ == "__main__":
    main(sys.argv[1:])

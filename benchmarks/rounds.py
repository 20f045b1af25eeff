"""Contenders, each in a process of its own, that take turns."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

REST = 0.12  # seconds, so that the threads of the last contender have stopped spinning
Contender = Callable[[], Iterator[Any]]


def _serve(contender: Contender, pipe: Any) -> None:
    os.environ["GLASSGRAD_CACHE"] = ""  # so that every build is timed in full
    results = contender()
    while pipe.recv():
        pipe.send(next(results))


def in_turns(contenders: Mapping[str, Contender], rounds: int) -> dict[str, list[Any]]:
    """The first results of each generator function. Only one of them runs at any time."""
    context, pipes, processes = multiprocessing.get_context("spawn"), {}, []
    for name, contender in contenders.items():
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=_serve, args=(contender, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
    time.sleep(0.3 * len(processes))  # until all have started
    results: dict[str, list[Any]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            time.sleep(REST)
            pipe.send(True)
            results[name].append(pipe.recv())
    for pipe, process in zip(pipes.values(), processes, strict=True):
        pipe.send(False)
        process.join()
    return results


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6

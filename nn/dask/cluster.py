"""Tasks on Dask's scheduler, and the data that one call keeps there."""

import functools
import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any, Self

import dask
from dask.base import get_scheduler
from dask.system import CPU_COUNT
from distributed import Client, futures_of, wait
from distributed.system import MEMORY_LIMIT

Task = Any  # a `Delayed`

FAN_IN = 8  # results that one task adds up
KEPT_SHARE = 1 / 4  # of the memory: there must be room to work, and for the rows of a lost worker


def task(function: Callable[..., Any], /, *inputs: Any, **constants: Any) -> Task:
    """`function(*inputs, **constants)`, to be run later. Dask looks for tasks only in `inputs`."""
    name = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    bound = functools.partial(function, **constants)
    return dask.delayed(bound, name=name)(*inputs, dask_key_name=name)


def shared(value: Any, users: int) -> Any:
    """An input for so many tasks. For many, it goes to each worker once, not with each task."""
    return value if users <= FAN_IN else dask.delayed(value, traverse=False)


def gather(tasks: Sequence[Task]) -> list[Any]:
    """The results. They are run as one graph, so that what they share is computed once."""
    if len(tasks) > FAN_IN:  # Dask's work for a list of graphs grows with its square
        return list(task(_listed, *tasks).compute())
    return list(dask.compute(*tasks))


def total(tasks: Sequence[Task]) -> Any:
    """The sum of the results, in an order that does not depend on where or when they are ready."""
    while len(tasks) > FAN_IN:
        tasks = [task(_add, *tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
    return _add(*gather(tasks))


def _listed(*results: Any) -> tuple[Any, ...]:
    return results


def _add(*terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


class Cluster:
    """The workers of the current client, or else this process, for the length of a `with` block.

    Whatever was kept in the block is dropped at its end, even if a traceback still refers to it.
    """

    def __init__(self) -> None:
        owner = getattr(get_scheduler(), "__self__", None)
        self.client = owner if isinstance(owner, Client) else None
        self._futures: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.client is not None and self.client.status == "running":
            self.client.cancel(self._futures)

    @functools.cached_property
    def workers(self) -> dict[str | None, tuple[int, int]]:
        """The threads and the bytes of memory of each worker, by its address."""
        known = self.client.scheduler_info(n_workers=-1)["workers"] if self.client else {}
        return {
            address: (worker["nthreads"], worker["memory_limit"] or MEMORY_LIMIT // len(known))
            for address, worker in sorted(known.items())
        } or {None: (CPU_COUNT, MEMORY_LIMIT)}

    @property
    def room(self) -> float:
        """How many bytes of rows may stay in memory."""
        return KEPT_SHARE * sum(memory for _, memory in self.workers.values())

    def homes(self, collection: Any) -> dict[int, str]:
        """The worker that holds each partition, if the user has persisted the collection."""
        futures = futures_of(collection) if self.client else []
        held = self.client.who_has(futures) if self.client and futures else {}
        return {
            key[1]: min(holders)
            for key, holders in sorted(held.items(), key=str)
            if isinstance(key, tuple) and len(key) > 1 and holders
        }

    def keep(self, tasks: Sequence[Task], places: Sequence[str | None] = ()) -> list[Task]:
        """Run the tasks, and give tasks that stand for their results, which stay where they are.

        `places` are the workers to prefer. Dask makes anew what a lost worker takes with it.
        """
        if self.client is None:
            return [dask.delayed(result, traverse=False) for result in gather(tasks)]
        places, kept = places or [None] * len(tasks), dict[Any, Any]()
        for place in dict.fromkeys(places):
            mine = [i for i in range(len(tasks)) if places[i] == place]
            wish = {"workers": [place], "allow_other_workers": True} if place else {}
            # As one graph, for the reason in `gather`.
            graph = task(_listed, *(tasks[i] for i in mine)).dask
            futures = self.client.get(graph, [tasks[i].key for i in mine], sync=False, **wish)
            self._futures += futures
            kept.update(zip(mine, futures, strict=True))
        with self.client.as_current():
            wait(list(kept.values()))
        for _, future in sorted(kept.items()):
            if future.status == "error":
                raise future.exception()
        return [kept[i] for i in range(len(tasks))]

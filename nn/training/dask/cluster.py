"""Tasks on Dask's scheduler, and the results that one fit persists there."""

import functools
import operator
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
from dask.base import get_scheduler
from dask.system import CPU_COUNT
from distributed import Client, futures_of, wait
from distributed.system import MEMORY_LIMIT

Task = Any  # a `Delayed`; as an input, also a future or a `Located`

FAN_IN = 8  # results that one task adds up
KEPT_SHARE = 1 / 4  # of the memory, for rows. The rest is to work in, and for a lost worker's rows.


@dataclass(frozen=True)
class Located:
    """A task whose result lies on a known worker. The tasks that take it are sent there, since
    the scheduler would often send the rows to a worker with less to do."""

    task: Task
    worker: str


class Broadcast:
    """An input of many tasks, such as the model. For many `users`, it enters the graph once."""

    def __init__(self, value: object, users: int) -> None:
        self.value = value
        self.task = value if users <= FAN_IN else dask.delayed(value, traverse=False)


def task(function: Callable[..., Any], /, *inputs: Task, **constants: object) -> Task:
    """`function(*inputs, **constants)`, to be run later. Dask looks for tasks only in `inputs`."""
    name = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    worker = next(filter(None, map(worker_of, inputs)), None)

    def given(x: Task) -> Task:
        # As a task of its own, a broadcast would draw a task with no worker away from its rows.
        if isinstance(x, Broadcast):
            return x.task if worker else x.value
        return bare(x)

    bound = functools.partial(function, **constants)
    made = dask.delayed(bound, name=name)(*map(given, inputs), dask_key_name=name)
    if worker:
        made.dask.layers[name].annotations = _preference(worker)
    return made


def prioritised(made: Task) -> Task:
    """Have a task run as soon as its input is there, before that input is spilled to disk."""
    layer = made.dask.layers[made.key]
    layer.annotations = {**(layer.annotations or {}), "priority": 1}
    return made


def worker_of(x: object) -> str | None:
    return x.worker if isinstance(x, Located) else None


def located(x: Task, worker: str | None) -> Task:
    return Located(x, worker) if worker else x


def bare(x: Task) -> Task:
    return x.task if isinstance(x, Located) else x


def _preference(worker: str | None) -> dict[str, Any]:
    """Dask's options for running a task on `worker`, or elsewhere if that is lost."""
    return {"workers": [worker], "allow_other_workers": True} if worker else {}


def current_client() -> Client | None:
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


def with_workers(blocks: list[Task], collection: Any, block: bool = True) -> list[Task]:
    """A collection's partitions, each with its worker if the user has persisted them.

    With `block`, wait for those that are not computed yet.
    """
    client = current_client()
    futures = futures_of(collection) if client else []
    if client is None or not futures:
        return blocks
    if block:
        wait(futures)
    holders = {
        key[1]: min(workers, default=None)
        for key, workers in sorted(client.who_has(futures).items(), key=str)
        if isinstance(key, tuple) and len(key) > 1
    }
    if holders.keys() != set(range(len(blocks))):  # it was repartitioned after it was persisted
        return blocks
    return [located(x, holders[i]) for i, x in enumerate(blocks)]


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
    """The workers of the current client, or else this process, and what a fit persists on them."""

    def __init__(self) -> None:
        self.client = current_client()
        self._futures: list[Task] = []
        self._workers: dict[str | None, tuple[int, int]] = {}

    def release(self) -> None:
        """Drop what was persisted, even if a traceback still refers to it."""
        # To `cancel` one that a task in the middle of a graph depends on breaks the scheduler.
        for future in self._futures:
            future.release()

    @property
    def workers(self) -> dict[str | None, tuple[int, int]]:
        """The threads and the bytes of memory of each worker, by its address, as first found."""
        if not self._workers:
            known = self.client.scheduler_info(n_workers=-1)["workers"] if self.client else {}
            self._workers = {
                address: (worker["nthreads"], worker["memory_limit"] or MEMORY_LIMIT // len(known))
                for address, worker in sorted(known.items())
            } or {None: (CPU_COUNT, MEMORY_LIMIT)}
        return self._workers

    @property
    def capacity(self) -> float:
        """How many bytes of rows may stay in memory."""
        return KEPT_SHARE * sum(memory for _, memory in self.workers.values())

    def persist(self, tasks: Sequence[Task], places: Sequence[str | None] = ()) -> list[Task]:
        """Run the tasks, and give tasks that stand for their results, which stay where they are.

        `places` are the workers to prefer, if not those that hold the inputs. Dask recomputes what
        a lost worker takes with it.
        """
        if self.client is None:
            return [dask.delayed(result, traverse=False) for result in gather(tasks)]
        places, kept = places or [*map(worker_of, tasks)], dict[Any, Any]()
        tasks = [*map(bare, tasks)]
        for place in dict.fromkeys(places):
            mine = [i for i in range(len(tasks)) if places[i] == place]
            # As one graph, for the reason in `gather`.
            graph = task(_listed, *(tasks[i] for i in mine)).dask
            keys = [tasks[i].key for i in mine]
            futures = self.client.get(graph, keys, sync=False, **_preference(place))
            self._futures += futures
            kept.update(zip(mine, futures, strict=True))
        with self.client.as_current():
            wait(list(kept.values()))
        for _, future in sorted(kept.items()):
            if future.status == "error":
                raise future.exception()
        held = self.client.who_has(list(kept.values()))
        return [located(x, min(held[x.key], default=None)) for _, x in sorted(kept.items())]

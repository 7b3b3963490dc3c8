"""Independent problems (class pairs, folds and grid points), each solved whole by one thread of a cluster."""

import contextlib
import dataclasses
import functools
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from widemargin.arrays import Array, Indices
from widemargin.cluster.rows import import_distributed
from widemargin.compiled.threads import parallel_map, raise_if_abandoned
from widemargin.kernels.functions import Kernel
from widemargin.solver.loop import Limits
from widemargin.solver.problem import DualProblem, Solution
from widemargin.training.results import Result
from widemargin.training.trainer import Settings, Trainer

# Seconds between looks at whether the fit was interrupted.
_PATIENCE = 0.2


class _Farm:
    """A client, and the data that its workers have been sent."""

    def __init__(self, client: Any) -> None:
        self.client, self._prefix = client, f"widemargin-{uuid.uuid4().hex}-"
        self._users: dict[str, weakref.WeakSet[Trainer]] = {}
        self.pool = ThreadPoolExecutor(4096, thread_name_prefix="widemargin-cluster")

    def send(self, trainer: Trainer) -> str:
        """Put a trainer's X on every worker, unless it is there already, and return its name."""
        from dask.tokenize import tokenize

        name = self._prefix + tokenize(trainer.X)
        self._drop([other for other, users in self._users.items() if other != name and not users])
        if name not in self._users:
            # Unlike scattered data, a plugin is never thinned out to one copy, and reaches workers that join later.
            self._users[name] = weakref.WeakSet()
            self.client.register_plugin(_plugin_type()(trainer.X), name)
        self._users[name].add(trainer)
        return name

    def close(self) -> None:
        self.pool.shutdown(wait=False)
        if self.client.status == "running":
            self._drop(list(self._users))

    def _drop(self, names: list[str]) -> None:
        for name in names:
            del self._users[name]
            self.client.unregister_worker_plugin(name)


current_farm: ContextVar[_Farm | None] = ContextVar("current_farm", default=None)


@contextlib.contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Within this block, class pairs, folds and grid points are solved by a `distributed.Client`'s workers.

    X is sent to each worker once, and is removed at the end. Estimators keep no trace of the client.
    """
    if not isinstance(client, import_distributed().Client):
        raise TypeError(f"on_cluster takes a distributed.Client. Got {type(client).__name__} instead.")
    farm = _Farm(client)
    token = current_farm.set(farm)
    try:
        with client.as_current():
            yield
    finally:
        current_farm.reset(token)
        farm.close()


class _Resident:
    """X on a worker, and the trainers that its problems share there."""

    def __init__(self, X: Any) -> None:
        self._X = X

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._first = functools.lru_cache(1)(functools.partial(Trainer, self._X, None))
        self._twin = functools.lru_cache(worker.state.nthreads + 1)(Trainer.with_gamma)

    def teardown(self, worker: Any) -> None:
        """Nothing is held but memory."""

    def trainer(self, recipe: tuple[Any, ...], gamma: float) -> Trainer:
        with self._lock:
            return self._twin(self._first(*recipe), gamma)


@functools.cache
def _plugin_type() -> type:
    return type("Resident", (_Resident, import_distributed().WorkerPlugin), {})


def _optimise(
    name: str, recipe: tuple[Any, ...], gamma: float, problem: DualProblem, rows: Indices, limits: Limits
) -> Solution:
    limits = dataclasses.replace(limits, deadline=limits.deadline + time.monotonic())
    trainer = import_distributed().get_worker().plugins[name].trainer(recipe, gamma)
    return trainer.optimise(problem, rows, limits, None)


class FarmTrainer(Trainer):
    """Each of the cluster's threads has a thread here, which sets its problems up and reads their solutions."""

    def __init__(
        self,
        farm: _Farm,
        X: Any,
        targets: Array | None,
        kernel: Kernel,
        settings: Settings,
        n_classes: int,
        fits: float,
    ) -> None:
        super().__init__(X, targets, kernel, settings, n_classes, fits)
        self._farm, self._name = farm, farm.send(self)
        self._recipe = kernel, dataclasses.replace(settings, n_jobs=1, report=None), n_classes, fits
        # Twice as many, so that a worker's next problem is waiting while this side scores its last.
        self._at_once = 2 * max(1, sum(farm.client.nthreads().values()))
        self.lanes = threading.Semaphore(self._at_once)

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], share: float = 1) -> list[Any]:
        return parallel_map(work, items, self._at_once, pool=self._farm.pool)

    def _might_keep_all(self) -> bool:
        return False

    def _looks_trivial(self, results: list[Result]) -> bool:
        return False

    def optimise(self, problem: DualProblem, rows: Indices, limits: Limits, report: Any) -> Solution:
        # The machines' clocks differ, so the deadline travels as the time that is left.
        limits = dataclasses.replace(limits, deadline=limits.deadline - time.monotonic())
        arguments = self._name, self._recipe, self.kernel.gamma, problem, rows, limits
        # Bound beforehand, or Dask would look inside the tuples for tasks.
        task = functools.partial(_optimise, *arguments)
        future = self._farm.client.submit(task, key=f"widemargin-{uuid.uuid4().hex}")
        while not future.done():
            raise_if_abandoned()
            with contextlib.suppress(TimeoutError):
                future.exception(_PATIENCE)
        solution = future.result()
        if report is not None:
            report(solution.kkt_gap)
        return solution

"""Independent problems (class pairs, folds and grid points), each solved whole by one thread of a cluster."""

import contextlib
import dataclasses
import math
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from widemargin.arrays import Indices
from widemargin.cluster import shipment as shipping
from widemargin.cluster.executor import require_cpu
from widemargin.cluster.rows import import_distributed
from widemargin.cluster.sealed import Sealed
from widemargin.compiled import clock
from widemargin.compiled.threads import parallel_map, raise_if_abandoned
from widemargin.execution.executor import Executor, Settings
from widemargin.execution.local import LocalExecutor, current_backend
from widemargin.kernels.functions import Kernel
from widemargin.planning.fit import Job
from widemargin.solver.problem import DualProblem, Limits, Solution
from widemargin.solver.protocols import Solver

# Seconds between looks at whether the fit was interrupted.
_PATIENCE = 0.2
# An adaptive cluster grows only if it has more tasks than it can run.
_FEWEST_AT_ONCE = 8
_MOST_AT_ONCE = 4096


class _Farm:
    """A client, and the data that its cluster has been sent."""

    def __init__(self, client: Any) -> None:
        self.client, self._prefix = client, f"widemargin-{uuid.uuid4().hex}-"
        self._users: dict[shipping.Shipment, weakref.WeakSet[Executor]] = {}
        self.pool = ThreadPoolExecutor(_MOST_AT_ONCE, thread_name_prefix="widemargin-cluster")

    def make_executor(self, X: Any, kernel: Kernel, job: Job, settings: Settings) -> Executor:
        """A single problem has nothing to share out."""
        if job.functions * job.fits <= 1:
            return LocalExecutor(X, kernel, job, settings)
        return FarmExecutor(self, X, kernel, job, settings)

    def send(self, X: Any, user: Executor) -> shipping.Shipment:
        """Leave X with the scheduler, unless it is there already."""
        from dask.tokenize import tokenize

        shipment, pieces = shipping.pack(self._prefix + tokenize(X), X)
        self._drop([other for other, users in self._users.items() if other != shipment and not users])
        if shipment not in self._users:
            self._users[shipment] = weakref.WeakSet()
            try:
                for name, piece in pieces.items():
                    self.client.publish_dataset(piece, name=name)
            except BaseException:
                self._drop([shipment])
                raise
        self._users[shipment].add(user)
        return shipment

    def close(self) -> None:
        self.pool.shutdown(wait=False)
        self._drop(list(self._users))

    def _drop(self, shipments: list[shipping.Shipment]) -> None:
        for shipment in shipments:
            del self._users[shipment]
        if not shipments or self.client.status != "running":
            return
        # What cannot be reached has gone with its data, and must not hide the error that ended a fit.
        with contextlib.suppress(OSError):
            # Sending may have been cut short.
            pieces = {name for shipment in shipments for name, *_ in shipment.pieces()}
            for name in pieces.intersection(self.client.list_datasets()):
                self.client.unpublish_dataset(name)
            self.client.run(shipping.forget, [shipment.name for shipment in shipments], on_error="ignore")


@contextlib.contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Let a Dask cluster solve the class pairs, folds and grid points of the fits in a ``with`` block.

    X is in this process's memory. Each worker fetches all of it once, and it is removed when the block
    ends. The models are ordinary ones, with no trace of the client. A kernel function and
    ``device='cuda'`` are refused. To spread one large problem instead, pass `fit` a Dask array.

    Parameters
    ----------
    client : distributed.Client
        The cluster's client. Its workers need the same version of widemargin.

    Yields
    ------
    None
        The block needs no handle.

    See Also
    --------
    SVCCV : A search, whose folds and grid points the workers share.
    permutation_test_score : A test, whose permutations they share.

    Examples
    --------
    >>> from distributed import Client
    >>> from sklearn.datasets import load_breast_cancer
    >>> from widemargin import SVCCV, on_cluster
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> with Client(processes=False, dashboard_address=None) as client, on_cluster(client):
    ...     search = SVCCV(Cs=[0.001, 10], gammas=["scale"]).fit(X, y)
    >>> search.best_params_
    {'C': 10, 'gamma': 'scale'}
    """
    if not isinstance(client, import_distributed().Client):
        raise TypeError(f"on_cluster takes a distributed.Client. Got {type(client).__name__} instead.")
    farm = _Farm(client)
    token = current_backend.set(farm.make_executor)
    try:
        with client.as_current():
            yield
    finally:
        current_backend.reset(token)
        farm.close()


class FarmExecutor(LocalExecutor):
    """Each of the cluster's threads has a thread here, which sets its problems up and reads their solutions."""

    def __init__(self, farm: _Farm, X: Any, kernel: Kernel, job: Job, settings: Settings) -> None:
        require_cpu(settings)
        if kernel.is_callable:
            raise ValueError("A fit on a cluster cannot use a kernel function. Use a built-in kernel.")
        super().__init__(X, kernel, job, settings)
        # The threads of `map` bound the problems that run at once, and the workers their own memory.
        self.slots = contextlib.nullcontext()
        self.plan = self.plan._replace(model_cost=math.inf, awaits_forecast=False)
        self._farm, self._shipment = farm, farm.send(X, self)
        self._recipe = kernel, job, dataclasses.replace(settings, n_jobs=1, announce=None, report=None)

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], models: float = 1) -> list[Any]:
        # Twice as many, so that a worker's next problem is waiting while this side scores its last.
        at_once = max(_FEWEST_AT_ONCE, 2 * sum(self._farm.client.nthreads().values()))
        return parallel_map(work, items, at_once, pool=self._farm.pool)

    def solve(self, solver: Solver, problem: DualProblem, rows: Indices, limits: Limits) -> Solution:
        left = Limits(limits.tol, limits.max_steps, limits.deadline - clock.now())
        task = Sealed(shipping.solve, self._shipment, self._recipe, self.kernel, left, solver, problem, rows)
        future = self._farm.client.submit(task, key=f"widemargin-{uuid.uuid4().hex}")
        while not future.done():
            raise_if_abandoned()
            with contextlib.suppress(TimeoutError):
                future.exception(_PATIENCE)
        solution = future.result()
        if limits.listener is not None:
            limits.listener(solution.kkt_gap)
        return solution

"""Spread independent jobs over a Dask cluster."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any, TypeVar
from unittest.mock import patch

import psutil

from neurovasc.errors import InputError
from neurovasc.progress import track

T = TypeVar("T")

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)

# Elastix and numba's thread pool allow one caller at a time, and a user's workers may have many.
_ONE_AT_A_TIME = threading.RLock()


def parallel_map(
    function: Callable[[Any], T],
    jobs: Iterable[Any],
    memory_gb: float,
    label: str,
    scheduler: str | None = None,
) -> list[T | Exception]:
    """The result of ``function`` for each job, in order. A job that fails gives its exception.

    Without ``scheduler``, a local cluster gets as many processes as have a core and ``memory_gb``
    each, and a single job runs in this process.
    """
    jobs = list(jobs)
    if scheduler is None and len(jobs) <= 1:
        return [_attempt(function, job) for job in jobs]

    from distributed import Client, KilledWorker, as_completed

    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(len(jobs), memory_gb))
        try:
            client = stack.enter_context(Client(address, timeout=20, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
        futures = client.map(_attempt, [function] * len(jobs), jobs, pure=False)
        results = {}
        for future in track(as_completed(futures, loop=client.loop), label, total=len(jobs)):
            try:
                results[future.key] = future.result()
            except KilledWorker:
                results[future.key] = MemoryError("The worker died; it may be out of memory.")
            future.release()
        return [results[future.key] for future in futures]


def thread_count() -> int:
    """How many threads one job may keep busy: a worker's share of the cores, or else all."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or usable or 1)


def require_all(results: Iterable[T | Exception]) -> list[T]:
    """The results of :func:`parallel_map`, or the error of the first job that failed."""
    finished = []
    for result in results:
        if isinstance(result, Exception):
            raise result
        finished.append(result)
    return finished


def _attempt(function: Callable[[Any], T], job: Any) -> T | Exception:
    with _ONE_AT_A_TIME:
        try:
            return function(job)
        except Exception as error:
            return error


@contextmanager
def _local_cluster(jobs: int, memory_gb: float) -> Iterator[Any]:
    import dask
    from dask.system import CPU_COUNT
    from distributed import LocalCluster
    from distributed.system import MEMORY_LIMIT

    memory = min(MEMORY_LIMIT, psutil.virtual_memory().available)
    workers = max(1, min(CPU_COUNT, jobs, int(memory / 1e9 / memory_gb)))
    threads = CPU_COUNT // workers
    config: dict[str, Any] = {
        # Dask's own choice would leak into this process, and makes large arrays slow to allocate.
        "distributed.nanny.pre-spawn-environ": {},
        # Compiled code may hold the interpreter for long; a silent worker is not a dead one.
        "distributed.scheduler.worker-ttl": None,
        "distributed.worker.profile.enabled": False,
        # Training sends a model of 12 MB to the workers, which a user can do nothing about.
        "distributed.admin.large-graph-warning-threshold": "1GB",
    }
    with (
        dask.config.set(config),
        # A new worker would run the user's script again, unless that looks like a package's main.
        patch.object(
            sys.modules["__main__"], "__spec__", ModuleSpec("__main__", None), create=True
        ),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # with None, two runs would compete for one port
            scheduler_kwargs={"dashboard": False},
            # The memory manager would pause on memory-mapped scans, which cost nothing.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            env=dict.fromkeys(_THREAD_VARIABLES, str(threads)),
            # Dask sets those once a worker runs. By then NumPy has loaded OpenBLAS without them.
            preload=f"import threadpoolctl; threadpoolctl.threadpool_limits({threads})",
        ) as cluster,
    ):
        yield cluster

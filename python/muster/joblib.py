"""Importing this module gives joblib, and so scikit-learn, the backend "muster".

with joblib.parallel_backend("muster"):                    # this machine
with joblib.parallel_backend("muster", pool=True):         # or hosts=, and name=
with joblib.parallel_backend("muster", executor=executor): # one of your own, with its options
"""

from __future__ import annotations

import concurrent.futures
import os
from collections.abc import Callable
from typing import Any

import joblib
from joblib.parallel import AutoBatchingMixin, ParallelBackendBase

from muster import _format
from muster._calls import label_of
from muster._executor import Executor
from muster._future import Future

# As with joblib's own backend, the processes stay warm from one Parallel to the next.
_kept: dict[str, Executor] = {}


class _Batch(Future[Any]):
    def get(self, timeout: float | None = None) -> Any:
        """Before version 1.3, joblib takes the result this way."""
        return self.result(timeout)


class MusterBackend(AutoBatchingMixin, ParallelBackendBase):  # type: ignore[misc]
    default_n_jobs = -1
    supports_timeout = True
    supports_retrieve_callback = True

    def __init__(
        self, executor: Executor | None = None, nesting_level: int | None = None, **options: Any
    ) -> None:
        super().__init__(nesting_level=nesting_level)
        self._given = executor
        self._options = options
        self._executor = executor
        self._batches: set[Future[Any]] = set()

    def _is_local(self) -> bool:
        return not (self._given or self._options.get("pool") or self._options.get("hosts"))

    def _find_executor(self, slots: int | None) -> Executor:
        if self._given:
            return self._given
        threads = max(joblib.cpu_count() // slots, 1) if slots else 1
        options: dict[str, Any] = {"slots": slots, **self._options}
        if "initializer" not in options:
            options.update(initializer=_format.limit_threads, initargs=(threads,))
        key = repr((options, os.getcwd()))
        if key not in _kept or not _kept[key]._engine.is_open:
            _kept.clear()
            _kept[key] = Executor(**options)
        return _kept[key]

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """Elsewhere it is at least 2, since with 1 joblib would make the calls itself."""
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        count = -1 if n_jobs is None else n_jobs
        if count < 0:
            local = self._is_local()
            count += 1 + (joblib.cpu_count() if local else self._find_executor(None)._max_workers)
        return max(count, 1 if self._is_local() and not self._options else 2)

    def configure(self, n_jobs: int | None = 1, parallel: object = None, **_: object) -> int:
        self.parallel = parallel
        count = self.effective_n_jobs(n_jobs)
        self._executor = self._find_executor(count if self._is_local() else None)
        return count

    def compute_batch_size(self) -> int:
        """A kept result is found again only if the batches are the same in each run."""
        assert self._executor
        return 1 if self._executor._calls.name else int(super().compute_batch_size())

    def submit(self, func: Any, callback: Callable[[Any], object] | None = None) -> Future[Any]:
        executor = self._executor
        assert executor
        executor._engine.check_open()
        batch = _Batch()
        label = label_of(func.items[0][0])
        executor._calls.submit(batch, func, (), {}, executor._options, label=label)
        self._batches.add(batch)
        batch.add_done_callback(self._forget)
        if callback:
            batch.add_done_callback(callback)
        return batch

    apply_async = submit

    def _forget(self, batch: Any) -> None:
        self._batches.discard(batch)

    def retrieve_result_callback(self, out: concurrent.futures.Future[Any]) -> Any:
        return out.result()

    def terminate(self) -> None:
        self.reset_batch_stats()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        assert self._executor
        if self._given:
            self._given._engine.withdraw(list(self._batches))
            return
        self._executor._engine.interrupt()
        if ensure_ready:
            self.configure(self.parallel.n_jobs, self.parallel)  # type: ignore[attr-defined]


joblib.register_parallel_backend("muster", MusterBackend)

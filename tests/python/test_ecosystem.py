"""joblib, scikit-learn, Dask, NumPy and tqdm."""

from __future__ import annotations

import concurrent.futures
import io
import os

import dask
import joblib
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from tqdm import tqdm

import muster
import muster.joblib


def test_grid_search_gives_what_it_gives_alone() -> None:
    def scores(n_jobs: int | None) -> list[float]:
        grid = {"max_depth": [1, 2, 3]}
        search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, n_jobs=n_jobs)
        return list(search.fit(*load_iris(return_X_y=True)).cv_results_["mean_test_score"])

    alone = scores(1)
    with joblib.parallel_backend("muster", n_jobs=2):
        assert scores(None) == alone
        nodes = joblib.Parallel()(joblib.delayed(os.getenv)("MUSTER_NODE") for _ in range(4))
    assert all(nodes)


def test_joblib_takes_an_executor_and_passes_on_an_exception(executor: muster.Executor) -> None:
    with joblib.parallel_backend("muster", executor=executor):
        with pytest.raises(ZeroDivisionError):
            joblib.Parallel()(joblib.delayed(divmod)(1, i) for i in range(20))
        assert joblib.Parallel()(joblib.delayed(abs)(-i) for i in range(200)) == list(range(200))


def test_dask_takes_it_as_a_scheduler(executor: muster.Executor) -> None:
    pids = [dask.delayed(lambda _: os.getpid())(i) for i in range(8)]
    seen = dask.delayed(set)(pids).compute(scheduler=executor)
    assert seen
    assert os.getpid() not in seen


def test_a_large_array_is_one_input_and_each_call_may_write_to_its_copy(
    executor: muster.Executor,
) -> None:
    def spoil(settings: dict[str, object]) -> float:
        np.add(settings["array"], 1, out=settings["array"])
        return float(np.sum(settings["array"]))

    array = np.asfortranarray(np.ones((300, 400)))
    before = set(os.listdir(executor._engine.directory))
    futures = [executor.submit(spoil, {"array": array, "trial": i}) for i in range(5)]
    assert [future.result() for future in futures] == [240_000] * 5
    assert len(set(os.listdir(executor._engine.directory)) - before) == 1


def test_numpys_global_generator_is_each_processs_own(executor: muster.Executor) -> None:
    assert len({executor.submit(np.random.rand).result() for _ in range(10)}) == 10


def test_tqdm_knows_the_total_of_a_map(executor: muster.Executor) -> None:
    bar = io.StringIO()
    assert list(tqdm(executor.map(abs, range(30)), file=bar)) == list(range(30))
    futures = [executor.submit(abs, i) for i in range(20)]
    list(tqdm(concurrent.futures.as_completed(futures), total=20, file=bar))
    assert "30/30" in bar.getvalue()
    assert "20/20" in bar.getvalue()

from dask.system import CPU_COUNT

from neurovasc.parallel import parallel_map


def test_workers_cap_the_libraries_that_were_loaded_before_their_first_job(monkeypatch):
    def most_threads(job):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return max(pool["num_threads"] for pool in threadpool_info())

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    assert parallel_map(most_threads, range(2), 0.01, "jobs") == [max(CPU_COUNT // 2, 1)] * 2

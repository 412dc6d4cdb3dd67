from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401 - loads its BLAS
from threadpoolctl import threadpool_info

from svmqp.core.blas import one_blas_thread


def counts():
    return [lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"]


def test_the_limit_holds_from_any_thread_and_is_lifted_by_the_last_to_leave():
    before, first = counts(), one_blas_thread()
    with one_blas_thread():
        assert max(counts(), default=1) == 1
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        with one_blas_thread():
            other.submit(first.__exit__, None, None, None).result()
            assert max(counts(), default=1) == 1
        assert counts() == before

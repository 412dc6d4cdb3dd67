"""The tiled products against the plain kernels, and the Cholesky updates against NumPy."""

import math

import numpy as np
import pytest
from scipy import sparse

from svmqp.boxqp.engine import tiles as tiles_module
from svmqp.boxqp.engine.cholesky import factorise
from svmqp.boxqp.engine.gram import Cached
from svmqp.boxqp.engine.threads import share
from svmqp.boxqp.engine.tiles import CompiledTiles, Tiles, fastest_tiles
from svmqp.core.blas import one_blas_thread
from svmqp.kernels import Gaussian, Linear, Polynomial, Sigmoid

KERNELS = [
    Linear(),
    Gaussian(0.3),
    Polynomial(3, 0.2, -1),
    Sigmoid(0.1),
    2 * Gaussian(1) + Linear(),
]


def samples(n, d, density, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < density)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("m", "n", "d", "density"),
    [(1, 1, 1, 1), (33, 17, 5, 1), (47, 64, 900, 0.01), (530, 601, 30, 0.2), (40, 70, 400, 0.2)],
)
def test_products_and_blocks_match_the_plain_kernel(kernel, layout, m, n, d, density):
    A, B = samples(m, d, density, 0), samples(n, d, density, 1)
    rng = np.random.default_rng(2)
    rows, columns, v = rng.permutation(m), rng.integers(0, n, n + 2), rng.normal(size=n + 2)
    K = kernel(A[rows], B[columns])
    size = np.abs(K).max()
    for make in fastest_tiles, Tiles:
        tiles = make(kernel, layout(A), layout(B))
        assert np.abs(tiles.dot(rows, columns, v) - K @ v).max() <= 1e-13 * size * n**0.5
        assert not tiles.dot(rows, columns[:0], v[:0]).any()
        out, places = np.full((n + 3, m + 5), 7.0), rng.permutation(n + 2)
        tiles.fill(rows, columns, out, places)
        assert np.abs(out[places, :m] - K.T).max() <= 1e-14 * size
        assert (out[:, m:] == 7).all() and (out[-1] == 7).all()
        if isinstance(tiles, CompiledTiles):
            across, lines = np.full((m + 1, n + 3), 7.0), rng.permutation(m)
            tiles.scatter(rows, columns, across, lines, places)
            assert np.abs(across[np.ix_(lines, places)] - K).max() <= 1e-14 * size
            assert (across[-1] == 7).all() and (across[:, -1] == 7).all()


@pytest.mark.parametrize(("d", "density"), [(3, 1), (20, 1), (400, 0.2), (900, 0.01)])
def test_a_symmetric_product_is_as_accurate_as_a_plain_one(d, density, monkeypatch):
    """Sorted signs make the partial sums far larger than the result."""
    monkeypatch.setattr(tiles_module, "_WORTH_MIRRORING", 0)
    X, rng = samples(1200, d, density, 0), np.random.default_rng(1)
    rows, columns = rng.permutation(1200)[:1150], rng.permutation(1200)[:1061]
    v = np.sort(rng.normal(size=columns.size))
    tiles, K = fastest_tiles(Gaussian(1e-3 / d), X, X), np.empty((columns.size, rows.size))
    tiles.fill(rows, columns, K, np.arange(columns.size))
    exact = dot_exactly(K.T, v)
    plain = tiles._dot(rows, columns, v)
    symmetric = tiles.dot(rows, columns, v)
    assert not np.array_equal(symmetric, plain)
    assert np.linalg.norm(symmetric - exact) <= 1.5 * np.linalg.norm(plain - exact) < 1e-12
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    assert np.array_equal(tiles.dot(rows, columns, v), symmetric)


def dot_exactly(K, v):
    """Each factor is split in two, so that the leading products are exact."""
    (a, b), (c, d) = ((high := x.astype(np.float32).astype(float), x - high) for x in (K, v))
    return np.array([math.fsum(row) for row in np.hstack([a * c, a * d + b * v]).tolist()])


def test_the_exponential_is_accurate_over_its_whole_range():
    x = np.sqrt(np.r_[0, np.geomspace(1e-18, 700, 5000), 800, 1e300])[:, None]
    tiles = fastest_tiles(Gaussian(1), x, np.zeros((1, 1)))
    assert isinstance(tiles, CompiledTiles)
    values, power = tiles.dot(np.arange(len(x)), np.arange(1), np.ones(1)), x[:, 0] ** 2
    assert values[0] == 1 and not values[-2:].any()
    assert (np.abs(values - np.exp(-power)) <= 4e-16 * (1 + power) * np.exp(-power)).all()


@pytest.mark.parametrize("d", [40, 20_000])
def test_gaussian_keeps_its_digits_far_from_the_origin(d):
    X = sparse.random_array((600, d), density=3 / d, rng=0, format="lil")
    X[:, 0] = 1e7 + np.random.default_rng(0).normal(size=(600, 1))
    X, rows = sparse.csr_array(X), np.arange(60)
    near = X[rows].toarray()
    near[:, 0] -= 1e7
    scores = fastest_tiles(Gaussian(1), X, X).dot(rows, rows, np.ones(60))
    assert scores == pytest.approx(Gaussian(1)(near, near).sum(axis=1), rel=1e-13)


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (1e6, 1), (1e6, 1e4)])
def test_dense_gaussian_keeps_its_digits_wherever_the_clusters_lie(shift, spread):
    X, rows = samples(80, 12, 1, 0) + shift, np.arange(80)
    X[::2] += spread
    scores = fastest_tiles(Gaussian(0.1), X, X).dot(rows, rows, np.ones(80))
    assert scores == pytest.approx(Gaussian(0.1)(X, X).sum(axis=1), rel=1e-14)


def test_a_sum_that_cancels_keeps_its_digits():
    v = np.repeat([1e5 + 0.1, -1e5 - 0.1], 5000)
    tiles = fastest_tiles(Gaussian(1), np.zeros((1, 1)), np.zeros((v.size, 1)))
    assert abs(tiles.dot(np.arange(1), np.arange(v.size), v)[0]) < 1e-10 < abs(np.cumsum(v)[-1])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("d", [4, 400])
def test_a_full_cache_gives_the_same_values(d, layout):
    X, rows, kernel = samples(90, d, 0.2, 0), np.arange(90), Gaussian(2 / d)
    K, cache = kernel(X, X), Cached(fastest_tiles(kernel, layout(X), layout(X)), 90, capacity=25)
    for columns in rows[:20], rows[10:50], rows[::3].copy():
        assert cache.dot(rows, columns, X[columns, 0]) == pytest.approx(
            K[:, columns] @ X[columns, 0]
        )
        out = np.empty((columns.size, 90))
        cache.fill(rows, columns, out, np.arange(columns.size))
        assert out == pytest.approx(K[columns])


@pytest.mark.parametrize("f", [0, 1, 192, 700])
def test_factor_in_place(f):
    X = samples(f, f + 5, 1, 0)
    R = np.zeros((f + 3, f + 3))
    R[:f, :f] = X @ X.T
    assert factorise(R, f, lambda: False) == f
    assert np.allclose(np.triu(R[:f, :f]), np.linalg.cholesky(X @ X.T).T, atol=1e-9)
    assert not R[:, f:].any()


def test_shared_work_covers_the_range_once_and_passes_errors_on():
    counts = np.zeros(1000)
    share(lambda start, stop: np.add.at(counts, range(start, stop), 1), 1000, 1e9)
    assert (counts == 1).all()
    with pytest.raises(ZeroDivisionError):
        share(lambda start, stop: 1 / (stop - 1000), 1000, 1e9)


def test_blas_gets_its_threads_back():
    from threadpoolctl import threadpool_info

    def counts():
        return {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"}

    before = counts()
    with one_blas_thread():
        with one_blas_thread():
            pass
        assert 1 in counts()
    assert counts() == before

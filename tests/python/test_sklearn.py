"""sheaf.sklearn gives what scikit-learn does, without its searches."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("sklearn", "1.6")

import sklearn
from scipy import sparse
from sklearn import cluster, neighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from sheaf import sklearn as ours

ESTIMATORS = [getattr(ours, name) for name in ours.__all__]
METRICS = [
    {},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "minkowski", "p": 1},
    {"metric": "minkowski", "p": 3},
    {"metric": "minkowski", "p": 1.5, "metric_params": {"w": np.array([0.5, 2.0])}},
    {"metric": "haversine"},
]
each_metric = pytest.mark.parametrize("metric", METRICS, ids=lambda m: str(list(m.values())[:2]))


@pytest.fixture(params=["cpu", pytest.param("auto", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def assert_same_graph(found, wanted, ordered=True):
    assert type(found) is type(wanted) and found.shape == wanted.shape
    assert found.dtype == wanted.dtype and found.indices.dtype == np.int32
    if not ordered:
        found, wanted = found.sorted_indices(), wanted.sorted_indices()
    assert np.array_equal(found.indptr, wanted.indptr)
    assert np.array_equal(found.indices, wanted.indices)
    assert np.allclose(found.data, wanted.data, rtol=0, atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind())
    assert sum(result["status"] == "passed" for result in results) > 35
    pytest.importorskip("pandas")
    check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_parameters_are_scikit_learns_and_a_device(kind):
    theirs = getattr(cluster if kind is ours.DBSCAN else neighbors, kind.__name__)
    assert kind().get_params() == theirs().get_params() | {"device": "cpu"}


@each_metric
@pytest.mark.parametrize("weighted", [False, True])
def test_dbscan(rng, device, metric, weighted):
    x = rng.uniform(-1.5, 1.5, (900, 2))
    weights = rng.integers(0, 5, len(x)) / 2 if weighted else None
    found = ours.DBSCAN(0.12, device=device, **metric).fit(x, sample_weight=weights)
    wanted = cluster.DBSCAN(0.12, **metric).fit(x, sample_weight=weights)
    assert wanted.labels_.max() > 3 and wanted.labels_.min() == -1
    for name in "labels_", "core_sample_indices_", "components_", "n_features_in_":
        np.testing.assert_array_equal(getattr(found, name), getattr(wanted, name), strict=True)


@each_metric
def test_neighbours(rng, device, metric):
    x, y = rng.uniform(-1.5, 1.5, (200, 2)), rng.uniform(-3, 3, (30, 2)) / [2, 1]
    found = ours.NearestNeighbors(radius=0.4, device=device, **metric).fit(x)
    wanted = neighbors.NearestNeighbors(radius=0.4, **metric).fit(x)
    for name in "effective_metric_", "effective_metric_params_", "n_samples_fit_":
        np.testing.assert_equal(getattr(found, name), getattr(wanted, name))
    for queries in None, y:
        for a, b in zip(found.kneighbors(queries), wanted.kneighbors(queries)):
            np.testing.assert_allclose(a, b, atol=1e-12, strict=True)
        for a, b in zip(*(m.radius_neighbors(queries, sort_results=True) for m in (found, wanted))):
            assert a.dtype == object and a.shape == b.shape
            for row, wanted_row in zip(a, b):
                np.testing.assert_allclose(row, wanted_row, atol=1e-12, strict=True)
        for mode in "connectivity", "distance":
            assert_same_graph(*(m.kneighbors_graph(queries, 3, mode) for m in (found, wanted)))
            graphs = (m.radius_neighbors_graph(queries, 0.3, mode) for m in (found, wanted))
            assert_same_graph(*graphs, ordered=False)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
def test_transformers(rng, device, name, mode):
    x, y = rng.normal(size=(150, 4)).astype("f4"), rng.normal(size=(9, 4))
    found, wanted = (
        getattr(ours, name)(mode=mode, device=device),
        getattr(neighbors, name)(mode=mode),
    )
    ordered = mode == "distance" or name == "KNeighborsTransformer"
    assert_same_graph(found.fit_transform(x), wanted.fit_transform(x), ordered)
    assert_same_graph(found.transform(y), wanted.transform(y), ordered)
    assert np.array_equal(found.get_feature_names_out(), wanted.get_feature_names_out())
    if "sparse_interface" in sklearn.get_config():
        with sklearn.config_context(sparse_interface="sparray"):
            assert_same_graph(found.transform(y), wanted.transform(y), ordered)


def test_rows_of_one_length_are_still_an_array_of_arrays():
    model = ours.NearestNeighbors(radius=9).fit([[0], [1]])
    assert model.radius_neighbors([[0], [1]], return_distance=False).shape == (2,)
    rows = model.radius_neighbors([[0], [0]], np.array([0.5, 1]), return_distance=False)
    assert [sorted(row) for row in rows] == [[0], [0, 1]]


def test_haversine_wraps_at_the_date_line_and_reaches_the_far_side():
    places = np.radians([[0, 179.9], [0, -179.9], [0, -0.1], [90, 0], [90, 77]])
    model = ours.NearestNeighbors(metric="haversine").fit(places)
    assert model.kneighbors(None, 1, False).ravel()[[0, 1, 3, 4]].tolist() == [1, 0, 4, 3]
    for radius in np.pi, 4, np.inf:
        assert model.radius_neighbors_graph(places, radius).nnz == 25


def test_in_a_pipeline_a_pickle_and_with_no_search_of_scikit_learns(rng, monkeypatch):
    x = rng.normal(size=(300, 3))
    wanted = make_pipeline(StandardScaler(), cluster.DBSCAN(0.5)).fit_predict(x)
    graph = ours.RadiusNeighborsTransformer(radius=0.5)
    steps = make_pipeline(StandardScaler(), graph, cluster.DBSCAN(0.5, metric="precomputed"))
    assert np.array_equal(steps.fit_predict(x), wanted)

    theirs = neighbors.NearestNeighbors
    for name in "_fit", "kneighbors", "radius_neighbors":
        monkeypatch.setattr(next(c for c in theirs.__mro__ if name in vars(c)), name, None)
    assert np.array_equal(make_pipeline(StandardScaler(), ours.DBSCAN()).fit_predict(x), wanted)
    for model in graph, ours.KNeighborsTransformer().fit(x):
        stored = pickle.dumps(model)
        assert b"sheaf.sklearn._" not in stored
        assert_same_graph(pickle.loads(stored).transform(x), model.transform(x))


def test_scikit_learns_functions_take_a_fitted_estimator(rng):
    x = rng.random((50, 3))
    model = ours.NearestNeighbors().fit(x)
    wanted = neighbors.kneighbors_graph(x, 5)
    assert_same_graph(neighbors.kneighbors_graph(model, 5), wanted)
    assert not (neighbors.NearestNeighbors().fit(model).kneighbors_graph() - wanted).nnz


@pytest.mark.filterwarnings("ignore:Parameter p is found")
@pytest.mark.parametrize("params", [None, {"p": 1}])
def test_the_metric_named_p_takes_its_power_from_metric_params(rng, params):
    x = rng.random((50, 3))
    models = (m.NearestNeighbors(metric="p", p=3, metric_params=params) for m in (ours, neighbors))
    assert_same_graph(*(model.fit(x).kneighbors_graph(mode="distance") for model in models))


def test_a_pickle_from_a_gpu_opens_without_one():
    model = ours.NearestNeighbors(n_neighbors=1).fit([[0], [1], [3]]).set_params(device="gpu:63")
    opened = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    assert opened.kneighbors(return_distance=False).tolist() == [[1], [0], [1]]


def test_dbscan_holds_no_list():
    """These 200,000 samples have 4e10 pairs."""
    code = """
import resource, numpy as np
from sheaf.sklearn import DBSCAN
x = np.random.default_rng(0).random((200_000, 2))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert not DBSCAN(eps=2).fit_predict(x).any()
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 100_000
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"metric": "cosine"}, "'cosine' is not one that sheaf has"),
        ({"metric": "precomputed"}, "'precomputed' is not"),
        ({"metric": max}, "function max"),
        ({"metric": "minkowski", "p": 0.5}, "at least 1"),
        ({"metric": "minkowski", "metric_params": {"w": [1, -1, 1]}}, "negative"),
        ({"metric": "minkowski", "metric_params": {"w": [1]}}, "3 finite weights"),
        ({"metric": "euclidean", "metric_params": {"V": 1}}, "no parameter 'V'"),
        ({"metric": "haversine"}, "2 columns"),
        ({"algorithm": "fast"}, "algorithm"),
        ({"p": "2"}, "'p' parameter"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_refusals_name_their_cause(kind, given, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**given).fit(np.eye(3))


def test_bad_samples_and_counts_are_refused():
    with pytest.raises(ValueError, match="negative"):
        ours.DBSCAN().fit(np.eye(3), sample_weight=[1, -1, 1])
    with pytest.raises(TypeError, match="dense"):
        ours.DBSCAN().fit(sparse.eye(3))
    model = ours.NearestNeighbors().fit(np.eye(3, 20))
    assert model.kneighbors(np.eye(3, 20), 3)[1].shape == (3, 3)
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        model.kneighbors(None, 3)
    with sklearn.config_context(assume_finite=True), pytest.raises(ValueError, match="NaN"):
        model.kneighbors(np.full((1, 20), np.nan), 1)

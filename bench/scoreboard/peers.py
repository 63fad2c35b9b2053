"""Other libraries, each called as well as it can be. One that is not installed is left out."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import atoms, command, filters, models, native
from .checks import IN_NUMPY
from .estimators import with_estimators
from .job import (
    THREADS,
    Array,
    Contender,
    Declined,
    Edges,
    Job,
    Opener,
    Run,
    Work,
    accept,
    in_python,
    load,
)

Calls = dict[str, Callable[..., Work]]


def compiled(prefix: str, defeated_by: tuple[str, ...] = ()) -> Opener:
    """The peers in c/ take 3-D float32 points, and no option."""
    signatures: dict[str, Callable[..., None]] = {
        "radius": lambda points, r, queries=None: None,
        "knn": lambda points, k, queries=None: None,
        "thin": lambda points, count, offsets=None: None,
        "nearest": lambda points, k, queries=None: None,
    }

    def open_job(job: Job) -> AbstractContextManager[Callable[[], Run]]:
        accept(signatures.get(job.call), job)
        points = job.arguments["points"]
        if points.dtype != "f4" or points.shape[1] != 3 or job.cloud.name in defeated_by:
            raise Declined
        return native.in_c(job, prefix)

    return open_job


def k_nearest(query: Callable[..., Any], make_tree: Work, built: bool) -> Work:
    tree = make_tree() if built else None
    return lambda: query(tree or make_tree())[1]


def with_kdtree(module: str) -> Calls:
    """Calls through the KDTree of `module`: SciPy's, or sheaf's in its place."""

    def radius(
        points: Array,
        r: float = 0,
        radii: Array = None,
        queries: Array = None,
        p: float = 2,
        boxsize: Array = None,
        counts: bool = False,
    ) -> Work:
        tree, x = load(module).KDTree, points if queries is None else queries
        if boxsize is not None:  # SciPy refuses a point that rounding has put on the far face.
            points = x = points % boxsize
        options = {"workers": THREADS, "return_sorted": False, "return_length": counts}
        reach = r if radii is None else radii
        return lambda: tree(points, boxsize=boxsize).query_ball_point(x, reach, p, **options)

    def knn(points: Array, k: int, queries: Array = None, built: bool = False) -> Work:
        x, k = points if queries is None else queries, min(k, len(points))
        make_tree = partial(load(module).KDTree, points)
        return k_nearest(lambda tree: tree.query(x, k, workers=THREADS), make_tree, built)

    def edge_index(points: Array, r: float, edges: bool = False) -> Work:
        tree = load(module).KDTree

        def work() -> Edges:
            i, j = tree(points).query_pairs(r, output_type="ndarray").T
            own = np.arange(len(points))
            return Edges(np.concatenate([i, j, own]), np.concatenate([j, i, own]))

        return work

    def pair_counts(points: Array, edges: Array) -> Work:
        make_tree = load(module).KDTree

        def work() -> Array:
            tree = make_tree(points)
            return tree.count_neighbors(tree, edges, cumulative=False)

        return work

    return {
        "radius": radius,
        "radius_counts": partial(radius, counts=True),
        "knn": knn,
        "nearest": knn,
        "edge_index": edge_index,
        "pair_counts": pair_counts,
    }


def scipy_components(points: Array, r: float) -> Work:
    spatial, sparse, graphs = map(load, ("scipy.spatial", "scipy.sparse", "scipy.sparse.csgraph"))

    def work() -> Array:
        i, j = spatial.KDTree(points).query_pairs(r, output_type="ndarray").T
        links = sparse.coo_array((np.ones(len(i), bool), (i, j)), (len(points),) * 2)
        return graphs.connected_components(links, directed=False)[1]

    return work


def pykdtree_knn(points: Array, k: int, queries: Array = None, built: bool = False) -> Work:
    x, k = points if queries is None else queries, min(k, len(points))
    make_tree = partial(load("pykdtree.kdtree").KDTree, points)
    return k_nearest(lambda tree: tree.query(x, k, sqr_dists=True), make_tree, built)


def small_gicp_normals(points: Array, k: int) -> Work:
    gicp = load("small_gicp")
    cloud = gicp.PointCloud(points.astype("f8"))

    def work() -> Array:
        gicp.estimate_normals(cloud, num_neighbors=k, num_threads=THREADS)
        return cloud.normals()[:, :3]

    return work


def dbscan_cluster(points: Array, r: float, min_points: int = 1) -> Work:
    cluster, wide = load("dbscan").DBSCAN, points.astype("f8")
    return lambda: cluster(wide, r, min_points)[0]


def vesin(
    points: Array, r: float, cell: float, shifts: bool, exclude_self: bool, edges: bool = False
) -> Work:
    if isinstance(points, np.ndarray):
        search, box = load("vesin").NeighborList(cutoff=r, full_list=True), np.eye(3) * cell
    else:
        search = load("vesin_torch").NeighborList(cutoff=r, full_list=True)
        box = points.new_tensor(np.eye(3) * cell)

    def work() -> Edges:
        pairs, cells = search.compute(points, box, True, "PS", copy=False)
        return Edges(pairs[:, 0], pairs[:, 1], cells)

    return work


def all_pairs(points: Array, offsets: Array) -> tuple[Work, int]:
    """The distances within each cloud of a batch, with infinity from a point to itself."""
    if (np.diff(offsets) != offsets[1]).any():
        raise Declined
    torch, size = load("torch"), int(offsets[1])

    def distances() -> Array:
        clouds = points.view(-1, size, points.shape[1])
        matrix = torch.cdist(clouds, clouds)
        matrix.diagonal(dim1=1, dim2=2).fill_(np.inf)
        return matrix

    return distances, size


def cdist_radius(points: Array, r: float, exclude_self: bool, offsets: Array) -> Work:
    distances, size = all_pairs(points, offsets)

    def work() -> Edges:
        cloud, i, j = (distances() <= r).nonzero(as_tuple=True)
        first = cloud * size
        return Edges(first + i, first + j)

    return work


def cdist_knn(points: Array, k: int, exclude_self: bool, offsets: Array) -> Work:
    distances, _ = all_pairs(points, offsets)
    firsts = load("torch").as_tensor(offsets[:-1], device=points.device)[:, None, None]
    return lambda: (distances().topk(k, largest=False).indices + firsts).view(-1, k)


def cluster_graph(name: str, points: Array, size: float, offsets: Array, **options: Any) -> Work:
    torch, search = load("torch"), getattr(load("torch_cluster"), name)
    batch = torch.repeat_interleave(torch.as_tensor(np.diff(offsets))).to(points.device)

    def work() -> Edges:
        edges = search(points, size, batch, **options)
        return Edges(edges[1], edges[0])

    return work


def cluster_radius(points: Array, r: float, exclude_self: bool, offsets: Array) -> Work:
    """It needs a cap, and this one is above every row of the batches."""
    return cluster_graph("radius_graph", points, r, offsets, max_num_neighbors=64)


def cluster_knn(points: Array, k: int, exclude_self: bool, offsets: Array) -> Work:
    return cluster_graph("knn_graph", points, k, offsets)


def read_file(path: Path) -> Work:
    def columns(record: Any) -> Array:
        return np.column_stack([record[axis] for axis in "xyz"])

    readers: dict[str, Work] = {
        ".npy": lambda: np.load(path),
        ".bin": lambda: np.fromfile(path, "<f4").reshape(-1, 4)[:, :3],
        ".csv": lambda: np.loadtxt(path, delimiter=",", skiprows=1),
        ".ply": lambda: columns(load("plyfile").PlyData.read(path)["vertex"]),
        ".las": lambda: load("laspy").read(path).xyz,
        ".laz": lambda: load("laspy").read(path).xyz,
    }
    if path.suffix not in readers:
        raise Declined
    return readers[path.suffix]


IN_TORCH: dict[str, Callable[..., Array]] = {
    "select": lambda values, keep, than: values[values > than],
    "count": lambda values, keep, than: int((values > than).sum()),
    "collect": lambda values, than: (values > than).nonzero().view(-1),
    "reduce": lambda values, by: int(getattr(values, by)()),
    "histogram": lambda values, bins, low, high: values.histc(bins, low, high),
    "scan": lambda values, inclusive: values.cumsum(0),
    "expand": lambda counts: load("torch").repeat_interleave(counts),
}


def deferred(functions: dict[str, Callable[..., Array]]) -> Calls:
    def defer(name: str, /, **given: Any) -> Work:
        return partial(functions[name], **given)

    return {name: partial(defer, name) for name in functions}


VESIN: Calls = {"radius": vesin, "edge_index": vesin, "neighbor_list": atoms.by_vesin}
TORCH_CLUSTER: Calls = {"radius_graph": cluster_radius, "knn_graph": cluster_knn}
CDIST: Calls = {
    "radius_graph": cdist_radius,
    "knn_graph": cdist_knn,
    "chamfer": models.cdist_chamfer,
}
SCIPY = with_kdtree("scipy.spatial") | {"cluster": scipy_components}
PYKDTREE_STEPS: Calls = {
    "outliers": filters.pykdtree_outliers,
    "distance": filters.pykdtree_distance,
}
PEERS = [
    Contender("nanoflann", compiled("nanoflann_"), "cpu", compiled=True),
    # A few of its cells would hold every point of these clouds.
    Contender(
        "cell list", compiled("cell_list_", ("outlier", "line", "graded")), "gpu", compiled=True
    ),
    Contender("SciPy", in_python(SCIPY), "cpu", 2e5, beside="numpy torch c KDTree"),
    Contender("SciPy script", command.scipy_script, most=2e5, beside="command"),
    Contender(
        "scikit-learn",
        in_python(with_estimators("sklearn.cluster", "sklearn.neighbors")),
        "cpu",
        beside="sklearn",
    ),
    Contender("pykdtree", in_python({"knn": pykdtree_knn, "nearest": pykdtree_knn}), "cpu"),
    Contender("dbscan", in_python({"cluster": dbscan_cluster}), "cpu", lingers=True),
    Contender("pykdtree and NumPy", in_python(PYKDTREE_STEPS), "cpu"),
    Contender(
        "small_gicp",
        in_python({"thin": filters.small_gicp_thin, "normals": small_gicp_normals}),
        "cpu",
    ),
    Contender("fpsample", in_python({"thin": filters.fpsample_thin}), "cpu"),
    Contender("plain kernel", compiled("plain_"), "gpu", 2e6, compiled=True),
    Contender("PDAL", partial(filters.laz_to_laz, by_pdal=True), "cpu", beside="LAZ-command"),
    Contender("vesin", in_python(VESIN), "cpu"),
    Contender("vesin-torch", in_python(VESIN, tensors=True), "gpu"),
    Contender("matscipy-neighbours", in_python({"neighbor_list": atoms.by_matscipy}), "cpu"),
    Contender("torch_cluster", in_python(TORCH_CLUSTER, tensors=True), most=1e5, beside="torch"),
    Contender("torch.cdist", in_python(CDIST, tensors=True)),
    Contender("PyTorch", in_python(deferred(IN_TORCH), tensors=True), beside="torch"),
    Contender("NumPy", in_python(deferred(IN_NUMPY)), "cpu"),
    Contender("NumPy, laspy or plyfile", in_python({"read": read_file}), "cpu"),
]

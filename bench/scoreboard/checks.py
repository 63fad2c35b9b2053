"""Judges an answer. Sampled rows are held to brute force in float64, which uses no code of sheaf's.

Each check returns a total of the whole answer, on which the contenders must also agree.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .job import Array, Edges, Job, load

COLUMNS = "indices", "distances", "shifts", "vectors"


class Wrong(Exception):
    pass


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise Wrong(fault)


def host(array: Array) -> Array:
    return array.cpu().numpy() if hasattr(array, "cpu") else np.asarray(array)


def item(array: Array, i: int) -> Array:
    return host(array[i : i + 1])[0]


class Near(NamedTuple):
    """Images of points near a place, nearest first."""

    indices: Array
    distances: Array
    shifts: Array
    vectors: Array


class BruteForce:
    def __init__(self, job: Job) -> None:
        self.given = given = job.arguments
        self.points = given["points"]
        self.queries = given.get("queries", self.points)
        self.x = np.ascontiguousarray(self.points[:, 0])
        self.period = given["boxsize"][0] if "boxsize" in given else given.get("cell", 0)
        self.extremes = job.cloud.extremes
        # Rows at the cloud's faces, where images and clipped cells are, and rows anywhere.
        count = len(self.queries)
        anywhere = job.cloud.random.integers(count, size=8 if len(self.x) > 2e5 else 40)
        self.samples = sorted(
            {0, count - 1, *(i % count for i in self.extremes), *anywhere.tolist()}
        )

    def shifts(self, place: Array, reach: float) -> Any:
        if not self.period:
            return [(0,) * len(place)]
        ends = self.points[self.extremes]
        first = np.ceil((place - reach - ends.max(0)) / self.period).astype(int)
        last = np.floor((place + reach - ends.min(0)) / self.period).astype(int)
        return itertools.product(*map(range, first, last + 1))

    def near(self, i: int, reach: float) -> Near:
        """At least all that are within `reach` of query i: in up to 3 dimensions, on every axis."""
        place, reach = self.queries[i].astype("f8"), float(reach) * 1.01
        begin, end = 0, len(self.x)
        if (offsets := self.given.get("offsets")) is not None:
            begin, end = offsets[np.searchsorted(offsets, i, "right") - 1 :][:2]
        x, slabs, indices, shifts = self.x[begin:end], {}, [], []
        for shift in self.shifts(place, reach):
            centre = place - np.multiply(shift, self.period)
            if shift[0] not in slabs:
                low, high = float(centre[0] - reach), float(centre[0] + reach)
                slabs[shift[0]] = begin + np.flatnonzero((x >= low) & (x <= high))
            j = slabs[shift[0]]
            for axis in range(1, len(place)):
                j = j[abs(self.points[j, axis].astype("f8") - centre[axis]) <= reach]
            indices.append(j)
            shifts.append(np.tile(shift, (len(j), 1)))
        j, cells = np.concatenate(indices), np.concatenate(shifts)
        vectors = self.points[j] - place + cells * self.period
        distances = np.linalg.norm(vectors, self.given.get("p", 2), axis=1)
        order = np.argsort(distances, kind="stable")
        if len(place) > 3:  # There a box holds far more than its ball, and no job asks for one.
            order = order[distances[order] <= reach]
        return Near(j[order], distances[order], cells[order], vectors[order])

    def within(self, i: int, r: float) -> Near:
        near = self.near(i, r)
        return Near(*(column[near.distances <= r] for column in near))

    def first(self, i: int, k: int, reach: float) -> Near:
        """The k nearest, with ties by index. They are first sought within `reach`."""
        while len((near := self.within(i, reach)).indices) < min(k, len(self.x)):
            reach *= 2
        order = np.lexsort((near.indices, near.distances))[:k]
        return Near(*(column[order] for column in near))

    def candidates(self, i: int, reach: float) -> tuple[Near, Array]:
        """Those that the job allows in row i, and the distance that each must be within."""
        given = self.given
        if "lower" in given:
            near = self.near(i, (given["upper"][i] - given["lower"][i]).max())
            at = self.points[near.indices]
            inside = ((at >= given["lower"][i]) & (at <= given["upper"][i])).all(1)
            limit = np.where(inside, math.inf, -1)
        elif "table" in given:
            near = self.near(i, given["table"].max())
            limit = given["table"][given["types"][i], given["types"][near.indices]]
        elif "radii" in given:
            rule = "max" if given.get("symmetric") else "sum" if given.get("sum_radii") else None
            rules: dict[Any, Any] = {"max": np.maximum, "sum": np.add, None: lambda own, _: own}
            own = np.float64(given["radii"][i])
            near = self.near(i, rules[rule](own, given["radii"].max()))
            limit = rules[rule](own, given["radii"][near.indices].astype("f8"))
        else:
            limit = given.get("r", reach)
            near = self.near(i, limit)
        j, allowed = near.indices, np.ones(len(near.indices), bool)
        direction = np.sign(near.shifts) @ 3 ** np.arange(near.shifts.shape[1])[::-1]
        if given.get("exclude_self"):
            allowed &= (j != i) | (direction != 0)
        if given.get("half"):
            allowed &= (j > i) | (j == i) & (direction >= 0)
        if given.get("nearest_image") or "boxsize" in given:
            allowed &= (abs(near.vectors) <= self.period / 2).all(1)
        return near, np.where(allowed, limit, -1)


def row_of(answer: Any, i: int) -> dict[str, Array]:
    """From CSR rows, an edge list, a list for each row, or a matrix padded with -1."""
    if isinstance(answer, Edges):
        part = answer.queries == i
    elif hasattr(answer, "offsets"):
        part = slice(*host(answer.offsets[i : i + 2]).tolist())
        if hasattr(answer, "queries"):  # An edge list in the order of its rows.
            require((answer.queries[part] == i).all(), f"row {i} has another query's edge")
    else:
        row = np.asarray(item(answer, i), int).reshape(-1)
        return {"indices": row[row >= 0]}
    columns = {name: getattr(answer, name, None) for name in COLUMNS}
    return {name: host(column[part]) for name, column in columns.items() if column is not None}


def entries_of(answer: Any) -> int:
    if isinstance(answer, Edges):
        return len(answer.indices)
    if hasattr(answer, "offsets"):
        return int(item(answer.offsets, len(answer.offsets) - 1))
    return sum(map(len, answer)) if answer.dtype == object else int((answer >= 0).sum())


def match(row: dict[str, Array], near: Near) -> Array:
    """The place in `near` of each entry of the row."""

    def keys(indices: Array, shifts: Array) -> Any:
        return map(tuple, np.column_stack([indices, shifts][: 1 + ("shifts" in row)]).tolist())

    places = defaultdict(list)
    for place, key in enumerate(keys(near.indices, near.shifts)):
        places[key].append(place)
    try:
        return np.array(
            [places[key].pop(0) for key in keys(row["indices"], row.get("shifts"))], int
        )
    except IndexError:
        raise Wrong("a row has a point twice, or one that is far away") from None


def check_row(job: Job, truth: BruteForce, i: int, row: dict[str, Array], slack: float) -> None:
    given, indices = job.arguments, row["indices"]
    most = given.get("k", given.get("cap", math.inf))
    require(len(indices) <= most, f"row {i} is too long")
    require(((indices >= 0) & (indices < len(truth.x))).all(), f"row {i} has a bad index")
    reach = math.inf
    if len(indices) == given.get("k"):
        gaps = truth.points[indices] - truth.queries[i].astype("f8")
        if truth.period:
            gaps -= truth.period * np.round(gaps / truth.period)
        reach = np.linalg.norm(gaps, axis=1).max()
    near, limit = truth.candidates(i, reach)
    found = match(row, near)
    distances = near.distances[found]
    require((distances <= limit[found] * (1 + slack)).all(), f"row {i} has a point too many")
    if len(found) == most:
        limit = np.minimum(limit, distances.max() * (1 - 2 * slack) - 1e-300)
    missed = np.delete(near.distances <= limit * (1 - slack), found)
    require(not missed.any(), f"row {i} lacks a point")

    for name in "distances", "shifts", "vectors":
        if given.get(name):
            require(name in row, f"there are no {name}")
            dtype = "int32" if name == "shifts" else given.get("dtype", "float64")
            require(row[name].dtype == dtype, f"the {name} are not {dtype}")
            error = max(slack, 1e-7 if dtype == "float32" else 0) * distances.max(initial=0)
            agrees = abs(row[name] - getattr(near, name)[found]) <= error
            require(agrees.all(), f"row {i} has wrong {name}")
    sort = given.get(
        "sort", "distance" if job.call in ("radius", "knn", "nearest") and most < math.inf else ""
    )
    key = {"index": indices, "distance": distances, "": indices[:0]}[sort]
    require((key[1:] >= key[:-1] * (1 - slack)).all(), f"row {i} is not sorted by {sort}")


def check_rows(job: Job, answer: Any, slack: float) -> int:
    truth = BruteForce(job)
    for i in truth.samples:
        check_row(job, truth, i, row_of(answer, i), slack)
    return entries_of(answer)


def check_counts(job: Job, answer: Array, slack: float) -> int:
    truth, counts = BruteForce(job), host(answer[:])
    for i in truth.samples:
        near, limit = truth.candidates(i, math.inf)
        least, most = ((near.distances <= limit * (1 + s)).sum() for s in (-slack, slack))
        require(least <= counts[i] <= most, f"count {i} is {counts[i]}, not {least}")
    return int(counts.sum())


def check_clusters(job: Job, answer: Array, _: float) -> int:
    """A sample cannot show that two clusters were joined wrongly, but their number does."""
    truth, labels = BruteForce(job), host(answer[:])
    given = {"min_points": 1, "min_size": 1, "p": 2, **job.arguments}
    r, least = given["r"], given["min_points"]
    sizes = np.bincount(labels[labels >= 0])
    require((sizes >= given["min_size"]).all(), "a cluster is too small")
    for i in truth.samples:
        around = truth.within(i, 2 * r)
        row = np.flatnonzero(around.distances <= r)
        vectors = around.vectors
        weights = given["weights"][around.indices] if "weights" in given else np.ones(len(vectors))
        is_core = weights[row].sum() >= least
        cores = {
            labels[around.indices[k]]
            for k in (row[-16:] if is_core else row)
            if weights @ (np.linalg.norm(vectors - vectors[k], given["p"], axis=1) <= r) >= least
        }
        if is_core:
            kept = labels[i] >= 0 or len(row) < given["min_size"]
            require(kept and cores <= {labels[i]}, f"core point {i} is cut off")
        else:
            require(labels[i] in (cores or {-1}), f"point {i} has a wrong label")
    return int(labels.max() + 1)


def check_normals(job: Job, answer: Array, slack: float) -> None:
    truth, k = BruteForce(job), job.arguments.get("k")
    for i in truth.samples:
        near = truth.first(i, k, job.cloud.r) if k else truth.within(i, job.arguments["r"])
        normal, vectors = item(answer, i), near.vectors
        if len(vectors) < 3:
            require(np.isnan(normal).all(), f"normal {i} is not NaN")
            continue
        covariance = np.cov(vectors.T, bias=True)
        least, _, greatest = np.linalg.eigvalsh(covariance)
        require(abs(normal @ normal - 1) < 1e-9, f"normal {i} is not a unit vector")
        require(
            normal @ covariance @ normal <= least + max(slack, 1e-9) * greatest,
            f"normal {i} is wrong",
        )


def check_densities(job: Job, answer: Array, _: float) -> None:
    truth, r = BruteForce(job), job.arguments["r"]
    for i in truth.samples:
        near = truth.within(i, r)
        density = job.arguments["masses"][near.indices] @ (1 - near.distances / r) ** 2
        require(math.isclose(item(answer, i), density), f"density {i} is wrong")


def check_pair_counts(job: Job, answer: Array, _: float) -> None:
    """Bins cannot be sampled. They are held to sheaf's counts of rows, which other lines check."""
    points, edges = job.arguments["points"], job.arguments["edges"]
    weights = job.arguments.get("weights", np.ones(len(points))).astype(int)
    sums, middle = np.cumsum(host(answer[:])), len(edges) // 2
    for last in middle, len(edges) - 1:
        expected = 0
        for weight in range(1, weights.max() + 1):
            alike = points[weights == weight]
            counts = load("sheaf").radius_counts(
                alike, edges[last], points, device=job.device, cell=job.arguments.get("cell")
            )
            expected += weight * (counts @ weights)
        require(sums[last] == expected, f"the bins up to {last} hold {sums[last]}, not {expected}")


def check_voxels(job: Job, answer: Any) -> None:
    cells = np.floor(job.arguments["points"].astype("f8") / job.arguments["voxel"])
    order = np.lexsort(cells.T)
    firsts = np.sort(order[np.r_[True, np.diff(cells[order], axis=0).any(1)]])
    if hasattr(answer, "points"):  # small_gicp's centroids. Its threads split a few cells.
        require(0 <= answer.size() - len(firsts) <= len(cells) / 100, "there are other cells")
    else:
        require(np.array_equal(host(answer[:]), firsts), "a cell does not keep its first point")


def gaps_between(points: Array, place: Array) -> Array:
    return np.linalg.norm(points - place.astype("f8"), axis=1)


def check_thin(job: Job, answer: Any, slack: float) -> int | None:
    """No point is nearer to the kept ones than the rule allows, and no sampled one is farther."""
    if "voxel" in job.arguments:
        check_voxels(job, answer)
        return None
    truth, kept = BruteForce(job), host(answer[:]).astype(int)
    size = job.arguments.get("offsets", [0, len(truth.x)])[1]
    chosen = truth.points[kept[kept < size]]
    gap = job.arguments.get("spacing") or gaps_between(chosen[:-1], chosen[-1]).min(initial=np.inf)
    for i in truth.samples:
        others = np.delete(chosen, i % len(chosen), 0)
        apart = gaps_between(others, chosen[i % len(chosen)]) >= gap * (1 - slack)
        require(apart.all(), "two kept points are too near")
        covered = gaps_between(chosen, truth.points[i % size]) <= gap * (1 + slack)
        require(covered.any(), f"point {i % size} is too far from those that are kept")
    return len(kept)


def check_outliers(job: Job, answer: Array, slack: float) -> int:
    """The threshold cannot be sampled, but it must part the means of a sample."""
    truth, marked, k = BruteForce(job), host(answer[:]).view(bool), job.arguments["k"]
    sample = [*truth.samples[:8], *np.flatnonzero(marked)[:8]]
    means = np.array(
        [np.sort(gaps_between(truth.points, truth.points[i]))[: k + 1].sum() for i in sample]
    )
    greatest, least = (
        means[~marked[sample]].max(initial=0),
        means[marked[sample]].min(initial=np.inf),
    )
    require(greatest <= least * (1 + slack), "an outlier is nearer to its neighbours than another")
    return len(marked) - int(marked.sum())


def check_distances(job: Job, answer: Array, slack: float) -> None:
    truth, found = BruteForce(job), host(answer[:])
    for i in truth.samples:
        least = truth.near(i, 2 * found[i] + job.cloud.r).distances.min(initial=np.inf)
        require(abs(found[i] - least) <= slack * least, f"distance {i} is wrong")


def check_chamfer(job: Job, answer: Array, _: float) -> None:
    """A mean cannot be sampled, so the first and last clouds are held to SciPy's nearest."""
    tree, offsets = load("scipy.spatial").KDTree, job.arguments["offsets"]
    for c in 0, len(offsets) - 2:
        x, y = (job.arguments[name][offsets[c] : offsets[c + 1]] for name in ("points", "queries"))
        loss = sum(np.mean(tree(b).query(a)[0] ** 2) for a, b in ((x, y), (y, x)))
        require(math.isclose(item(answer, c), loss, rel_tol=PEER_SLACK), f"loss {c} is wrong")


def check_features(job: Job, answer: Array, _: float) -> None:
    truth, found = BruteForce(job), host(answer[:])
    scattering = found[:, 2] if found.ndim > 1 else found
    for i in truth.samples:
        vectors = truth.within(i, job.arguments["r"]).vectors
        if len(vectors) < 3:
            require(np.isnan(scattering[i]), f"point {i} has features")
            continue
        least, _, greatest = np.linalg.eigvalsh(np.cov(vectors.T))
        require(abs(scattering[i] ** 2 - least / greatest) < 1e-9, f"point {i} has wrong features")


def check_order(job: Job, answer: Array, _: float) -> None:
    times = np.bincount(host(answer[:]), minlength=len(job.cloud.points))
    require((times == 1).all(), "the order is not a permutation")


def check_file(job: Job, answer: Array, _: float) -> int:
    points, saved = host(answer[:]), job.cloud.points
    require(points.shape == saved.shape and abs(points - saved).max() < 1e-4, "the points differ")
    return len(points)


# The array operations in NumPy, which are both their right answers and their peers.
IN_NUMPY: dict[str, Callable[..., Array]] = {
    "select": lambda values, keep, than: values[values > than],
    "count": lambda values, keep, than: np.count_nonzero(values > than),
    "collect": lambda values, than: np.flatnonzero(values > than),
    "reduce": lambda values, by: getattr(values, by)(),
    "histogram": lambda values, bins, low, high: np.histogram(values, bins, (low, high))[0],
    "scan": lambda values, inclusive: np.cumsum(values),
    "expand": lambda counts: np.repeat(np.arange(len(counts)), counts),
}


def check_array(job: Job, answer: Array, _: float) -> None:
    require(np.array_equal(host(answer), IN_NUMPY[job.call](**job.arguments)), "NumPy's differs")


CHECKS: dict[str, Callable[[Job, Any, float], int | None]] = {
    "radius_counts": check_counts,
    "radius_chunks": check_counts,
    "own_counts": check_counts,
    "cluster": check_clusters,
    "dbscan": check_clusters,
    "normals": check_normals,
    "visit": check_densities,
    "pair_counts": check_pair_counts,
    "thin": check_thin,
    "outliers": check_outliers,
    "distance": check_distances,
    "chamfer": check_chamfer,
    "features": check_features,
    "laz": lambda job, answer, slack: len(answer),  # It is held to PDAL's.
    "order": check_order,
    "read": check_file,
} | dict.fromkeys(IN_NUMPY, check_array)

# How far from a radius a pair may be and still go either way, as a share of it. Sheaf's slack only
# covers a different order of rounding. Most peers test in float32.
SHEAF_SLACK, PEER_SLACK = 1e-12, 1e-3


def check(job: Job, answer: Any, slack: float) -> int | None:
    return CHECKS.get(job.call, check_rows)(job, answer, slack)

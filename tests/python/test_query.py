"""Searches through sheaf/query.h, from a producer, a visitor and a CuPy kernel."""

import numpy as np
import pytest

import sheaf

UNLIKE = """
SHEAF_PURE void produce(int64_t position, const Data *in, Emitter *out) {
    const sheaf_region ball = sheaf_region_around(&in->tree, position, in->r);
    SHEAF_FOR_NEIGHBOURS (hit, ball)
        if (in->labels[ball.index] < in->labels[hit.index])
            sheaf_emit(out, {{ball.index, hit.index}});
}
"""

# Each hit asks a second tree for the point that is nearest to it.
NEAREST_IN_OTHER = """
SHEAF_PURE void on_hit(const sheaf_hit *hit, const Data *in, Record *sum) {
    sheaf_neighbour nearest;
    const double *at = in->points + 2 * hit->point;
    if (sheaf_region_nearest(sheaf_region_ball(&in->other, 0, at, INFINITY), 1, &nearest) == 1)
        *sum += nearest.index;
}
"""

COUNT = """
#include <sheaf/query.h>
extern "C" __global__ void count(sheaf_view tree, double r, int *counts) {
    __shared__ sheaf_warp_stage stage;
    const sheaf_region ball = sheaf_region_around(&tree, blockIdx.x * 32 + threadIdx.x, r);
    SHEAF_WARP_FOR_NEIGHBOURS (hit, ball, &stage)
        counts[ball.index]++;
}
"""


def distances(a, b, side=None, p=2):
    gaps = abs(a[:, None] - b.astype("f8"))
    return np.linalg.norm(gaps if side is None else np.minimum(gaps, side - gaps), p, axis=2)


@pytest.mark.parametrize("side", [None, 1.0])
def test_a_producer_collects_a_search_with_its_own_filter(library, rng, side):
    points, labels = rng.random((500, 3), "f4"), rng.integers(0, 3, 500)
    tree = sheaf.Tree(library.put(points), cell=side)
    data = {"labels": labels, "r": 0.2, "tree": tree}
    expected = np.argwhere((distances(points, points, side) <= 0.2) & (labels[:, None] < labels))
    found = library.get(sheaf.collect(UNLIKE, len(tree), ("i4", 2), data).records)
    assert sorted(found.tolist()) == expected.tolist()
    chunks = sheaf.collect_chunks(UNLIKE, len(tree), ("i4", 2), data, budget=4096)
    assert np.concatenate([np.asarray(chunk) for chunk in chunks]).tolist() == found.tolist()


def test_a_visitor_searches_another_tree(library, rng):
    points, others = rng.random((200, 2)), rng.random((50, 2))
    data = {"points": points, "other": sheaf.Tree(library.put(others))}
    sums = sheaf.Tree(library.put(points)).visit(NEAREST_IN_OTHER, 0.2, "i8", data)
    expected = (distances(points, points) <= 0.2) @ distances(points, others).argmin(1)
    assert np.array_equal(library.get(sums), expected)


@pytest.mark.parametrize(
    ("dims", "p", "side"), [(3, 1, None), (2, 3, None), (3, np.inf, 1.0), (5, 2, None), (3, 2, 1.0)]
)
def test_a_visitor_gets_the_distances_of_any_measure(rng, dims, p, side):
    points = rng.random((300, dims))
    tree = sheaf.Tree(points, boxsize=side and np.full(dims, side))
    source = "SHEAF_PURE void on_hit(const sheaf_hit *hit, const Data *in, Record *sum) {"
    source += " *sum += hit->point * hit->distance; }"
    apart = distances(points, points, side, p)
    expected = np.where(apart <= 0.45, apart, 0) @ np.arange(300)
    assert np.allclose(tree.visit(source, 0.45, "f8", p=p), expected, rtol=1e-12)


def test_a_tree_with_no_view_is_refused(rng):
    tree = sheaf.Tree(rng.random((20, 4)))
    with pytest.raises(ValueError, match="1, 2 or 3 dimensions"):
        tree.view()
    with pytest.raises(ValueError, match="1, 2 or 3 dimensions"):
        sheaf.collect(UNLIKE, 20, ("i4", 2), {"labels": np.zeros(20, int), "r": 0.2, "tree": tree})
    with pytest.raises(ValueError, match="name of a field"):
        sheaf.collect(UNLIKE, 20, ("i4", 2), {"a tree": tree})


@pytest.mark.gpu
@pytest.mark.cupy
def test_a_cupy_kernel_takes_a_view(rng):
    cupy = pytest.importorskip("cupy")
    points = rng.random((1000, 3), "f4")
    tree, counts = sheaf.Tree(cupy.asarray(points)), cupy.zeros(1000, "i4")
    kernel = cupy.RawKernel(COUNT, "count", ("-std=c++17", f"-I{sheaf.get_include()}"))
    kernel((32,), (32,), (tree.view(), np.float64(0.2), counts))
    assert np.array_equal(counts.get(), (distances(points, points) <= 0.2).sum(1))

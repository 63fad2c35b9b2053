"""Producers and visitors in C, and the array operations."""

import operator

import numpy as np
import pytest
from brute import squares

import sheaf
from sheaf import _core, _producers

ABOVE = """
SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) {
    if (in->x[i] > in->limit)
        sheaf_emit(out, {(uint8_t)in->tag, i, {in->x[i], in->x[i] * 2}});
}
"""
HIT = [("tag", "u1"), ("index", "i8"), ("both", "f4", 2)]

COUNT_UP = """
SHEAF_PURE int64_t count(int64_t i, const Data *in) { return i % 4; }
SHEAF_PURE Record make(int64_t i, int64_t j, const Data *in) { return (Record)(10 * i + j); }
"""
COUNTED = [10 * i + j for i in range(3000) for j in range(i % 4)]

WEIGH = """
SHEAF_PURE void on_hit(const sheaf_hit *hit, const Data *in, Record *sum) {
    *sum += in->mass[hit->point] * hit->distance;
}
"""


def fields(library, records, *names):
    if isinstance(records, np.ndarray):
        return [records[name] for name in names]
    return [library.get(records[name]) for name in names]


@pytest.mark.parametrize("limit", [0.75, 2.0])
def test_records_with_fields_from_arrays_and_numbers(library, rng, limit):
    x = rng.random(5000, "float32")
    data = {"tag": np.int8(3), "x": library.put(x), "limit": limit}
    found = sheaf.collect(ABOVE, len(x), HIT, data, rows=True, **library.options)
    tag, index, both = fields(library, found.records, "tag", "index", "both")
    assert np.array_equal(index, np.flatnonzero(x > limit)) and (tag == 3).all()
    assert np.array_equal(both, np.outer(x[index], [1, 2]))
    assert np.array_equal(np.diff(library.get(found.offsets)), x > limit)
    assert found.totals.needed == len(index)


def test_a_sized_producer_in_any_order(library):
    data = {"unread": library.put([0])}
    found = sheaf.collect(
        COUNT_UP, 3000, "i4", data, sized=True, rows=True, any_order=True, **library.options
    )
    records, starts, counts = map(library.get, (found.records, found.starts, found.counts))
    assert [r for start, n in zip(starts, counts) for r in records[start : start + n]] == COUNTED


def test_records_in_chunks(library):
    data = {"unread": library.put([0])}
    chunks = list(
        sheaf.collect_chunks(COUNT_UP, 3000, "i4", data, sized=True, budget=4096, **library.options)
    )
    assert len(chunks) > 4 and np.concatenate(chunks).tolist() == COUNTED


def test_a_record_that_is_an_array_and_no_data():
    source = "SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) { sheaf_emit(out, {{i, -i}}); }"
    assert sheaf.collect(source, 3, (">i8", 2)).records.tolist() == [[0, 0], [1, -1], [2, -2]]


def test_an_error_in_the_source_has_its_line(library):
    with pytest.raises(ValueError, match=r"(?s)source[:(]3.*nonsense"):
        sheaf.collect(
            ABOVE.replace("in->limit", "nonsense"),
            1,
            HIT,
            {"x": library.put([1.0]), "tag": 0},
            **library.options,
        )


def test_types_and_names_that_c_lacks_are_refused():
    with pytest.raises(TypeError, match="complex"):
        sheaf.collect(ABOVE, 1, [("z", complex)])
    with pytest.raises(ValueError, match="'a; b' cannot be the name"):
        sheaf.collect(ABOVE, 1, "i4", {"a; b": 1})


def test_a_visitor_folds_each_querys_hits(library, rng):
    points, mass = rng.random((200, 3)), rng.random(200)
    tree, d2 = sheaf.Tree(library.put(points), **library.options), squares(points)
    sums = tree.visit(WEIGH, 0.3, "f8", {"mass": library.put(mass)}, start=5)
    assert np.allclose(library.get(sums), 5 + (np.sqrt(d2) * (d2 <= 0.09)) @ mass)


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    ("source", "dtype", "data", "form"),
    [
        (
            ABOVE,
            [("tag", "i4"), ("index", "i4"), ("both", "f4", 2)],
            {"x": [1.0], "limit": 1, "tag": True},
            _producers.PLAIN,
        ),
        (COUNT_UP, "i4", None, _producers.SIZED),
        (WEIGH, "f8", {"mass": [1.0]}, _producers.VISITOR),
    ],
    ids=["plain", "sized", "visitor"],
)
def test_each_form_compiles_for_a_gpu_even_with_none(source, dtype, data, form):
    text = _producers.Data(data).program(source, np.dtype(dtype, align=True), form)
    # A context on the CPU has NVRTC check the source, and only then refuses.
    with pytest.raises(RuntimeError) as refusal:
        _core.compile_producer(_core.Context(), text, _producers.NAME)
    if "without CUDA" in str(refusal.value) or "library path" in str(refusal.value):
        pytest.skip("needs a build with CUDA, and NVRTC")
    refusal.match("the source compiles")


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float32", "float64"])
def test_array_operations(library, rng, dtype):
    x = rng.integers(0, 100, 3000).astype(dtype)
    given = library.put(x)
    for word, test in {"!=": operator.ne, "<": operator.lt, ">=": operator.ge}.items():
        assert sheaf.count(given, word, 40) == test(x, 40).sum()
        kept = library.get(sheaf.select(given, word, 40))
        assert kept.dtype == dtype and np.array_equal(kept, x[test(x, 40)])
    assert np.array_equal(library.get(sheaf.select(given, indices=True)), np.flatnonzero(x))
    assert np.array_equal(library.get(sheaf.select(given, mask=given > 70)), x[x > 70])
    assert library.get(sheaf.select(given, ">", 1e9)).shape == (0,)
    counts = rng.integers(0, 3, 3000)
    assert np.array_equal(library.get(sheaf.expand(library.put(counts), given)), x.repeat(counts))
    assert np.array_equal(library.get(sheaf.scan(given, inclusive=True)), x.cumsum())
    assert np.array_equal(library.get(sheaf.scan(given, wide=False)), x.cumsum(dtype=dtype) - x)
    for by in "sum", "min", "max", "argmin", "argmax":
        assert sheaf.reduce(given, by) == getattr(x, by)()
    bins = library.get(sheaf.histogram(given, 10, 0, 100))
    assert np.array_equal(bins, np.bincount(x.astype(int) // 10))


def test_comparisons_are_exact_and_arrays_are_taken_in_c_order():
    large = np.array([2**64 - 1, 2**64 - 2], "uint64")
    assert sheaf.count(large, "==", 2**64 - 1) == sheaf.count(large, "<", large[0]) == 1
    assert sheaf.count(np.float32([0.1]), ">", 0.1) == 1
    assert sheaf.select(np.arange(6).reshape(2, 3).T).tolist() == [3, 1, 4, 2, 5]
    with pytest.raises(ValueError, match="no values"):
        sheaf.reduce([], "max")
    with pytest.raises(ValueError, match="negative"):
        sheaf.expand([1, -1])

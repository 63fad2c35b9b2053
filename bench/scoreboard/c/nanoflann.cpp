/* nanoflann at its best: a threaded build, its own points in tree order, and each query searched
 * once. Radius rows gather in a reused vector for each thread, and are then copied into the
 * caller's order. The nearest go straight to their rows. */
#include "run.h"

#include <nanoflann.hpp>

#include <algorithm>
#include <atomic>
#include <memory>
#include <numeric>
#include <vector>

static_assert(NANOFLANN_VERSION >= 0x150, "the threaded build came with nanoflann 1.5");

namespace {

constexpr int64_t QUERIES_A_TASK = 2048;
constexpr size_t LEAF_SIZE = 16;

struct dataset {
    const float *xyz;
    size_t count;
    size_t kdtree_get_point_count() const { return count; }
    float kdtree_get_pt(size_t i, size_t axis) const { return xyz[3 * i + axis]; }
    template <class Box>
    bool kdtree_get_bbox(Box & /*box*/) const {
        return false;
    }
};

using kd_tree =
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, dataset>, dataset, 3>;

/* nanoflann's own result set also stores distances, which are not asked for. */
struct appender {
    using DistanceType = float;
    std::vector<int32_t> &found;
    float bound;
    bool addPoint(float /*square*/, uint32_t index) {
        found.push_back(static_cast<int32_t>(index));
        return true;
    }
    float worstDist() const { return bound; }
    static bool full() { return true; }
    static void sort() {}
};

struct place {
    int64_t thread;
    size_t first;
};

struct state {
    dataset points, queries;
    float bound;
    int threads;
    int64_t k;
    std::unique_ptr<kd_tree> tree;
    std::vector<std::vector<int32_t>> found; /* One for each thread. */
    std::vector<place> places;               /* Where each task's rows are in those. */
    std::atomic<int64_t> next_query;
    std::vector<int64_t> offsets;
    std::unique_ptr<int32_t[]> indices; /* A vector would touch every page on one thread. */
    int64_t room;
};

void make_room(state *s, int64_t results) {
    if (results > s->room) {
        s->indices.reset(new int32_t[results]);
        s->room = results;
    }
}

dataset dataset_of(sheaf_points given) {
    return {static_cast<const float *>(given.data), static_cast<size_t>(given.count)};
}

state *open_nanoflann(run *r) {
    auto *s = new state();
    s->points = dataset_of(points(r, "points"));
    s->queries = dataset_of(points(r, on_host(r, "queries").data ? "queries" : "points"));
    /* nanoflann keeps points that are strictly nearer than its bound. */
    s->bound = std::nextafter(static_cast<float>(number(r, "r") * number(r, "r")), INFINITY);
    s->threads = sheaf_context_threads(r->ctx);
    s->k = std::min<int64_t>(std::llround(number(r, "k")), static_cast<int64_t>(s->points.count));
    s->places.resize(s->queries.count / QUERIES_A_TASK + 1);
    s->found.resize(std::min<size_t>(s->threads, s->places.size()));
    s->offsets.resize(s->queries.count + 1);
    return s;
}

state *build(run *r) {
    if (!r->state) {
        r->state = open_nanoflann(r);
        r->release = [](void *data) { delete static_cast<state *>(data); };
    }
    auto *s = static_cast<state *>(r->state);
    s->tree.reset();
    s->tree = std::make_unique<kd_tree>(
        3, s->points,
        nanoflann::KDTreeSingleIndexAdaptorParams(
            LEAF_SIZE, nanoflann::KDTreeSingleIndexAdaptorFlags::None, s->threads));
    return s;
}

size_t row_at(const state *s, int64_t turn) {
    return s->queries.xyz == s->points.xyz ? s->tree->vAcc_[turn] : turn;
}

void find_rows(void *data, int64_t thread, int64_t /*end*/) {
    auto *s = static_cast<state *>(data);
    auto count = static_cast<int64_t>(s->queries.count);
    /* Neighbouring vectors share a cache line, so this one is used from the stack. */
    std::vector<int32_t> found = std::move(s->found[thread]);
    found.clear();
    appender hits = {found, s->bound};
    for (int64_t begin; (begin = s->next_query.fetch_add(QUERIES_A_TASK)) < count;) {
        s->places[begin / QUERIES_A_TASK] = {thread, found.size()};
        for (int64_t i = begin; i < std::min(begin + QUERIES_A_TASK, count); i++) {
            size_t row = row_at(s, i), before = found.size();
            s->tree->findNeighbors(hits, s->queries.xyz + 3 * row,
                                   nanoflann::SearchParameters(0, false));
            s->offsets[row + 1] = static_cast<int64_t>(found.size() - before);
        }
    }
    s->found[thread] = std::move(found);
}

void place_rows(void *data, int64_t begin, int64_t end) {
    auto *s = static_cast<state *>(data);
    place at = s->places[begin / QUERIES_A_TASK];
    const int32_t *from = s->found[at.thread].data() + at.first;
    for (int64_t i = begin; i < end; i++) {
        size_t row = row_at(s, i);
        int64_t length = s->offsets[row + 1] - s->offsets[row];
        std::copy_n(from, length, s->indices.get() + s->offsets[row]);
        from += length;
    }
}

void find_nearest(void *data, int64_t begin, int64_t end) {
    auto *s = static_cast<state *>(data);
    std::vector<float> squares(s->k);
    for (int64_t i = begin; i < end; i++) {
        size_t row = row_at(s, i);
        auto *indices = reinterpret_cast<uint32_t *>(s->indices.get() + row * s->k);
        s->tree->knnSearch(s->queries.xyz + 3 * row, s->k, indices, squares.data());
    }
}

sheaf_status give_rows(run *r, const state *s) {
    give(r, "offsets", s->offsets.data(), static_cast<int64_t>(s->offsets.size()), 1, SHEAF_INT64);
    give(r, "indices", s->indices.get(), s->offsets.back(), 1, SHEAF_INT32);
    return SHEAF_OK;
}

} // namespace

sheaf_status nanoflann_radius(run *r) {
    state *s = build(r);
    s->next_query = 0;
    parallel_for(s->threads, static_cast<int64_t>(s->found.size()), 1, find_rows, s);
    std::partial_sum(s->offsets.begin(), s->offsets.end(), s->offsets.begin());
    make_room(s, s->offsets.back());
    parallel_for(s->threads, static_cast<int64_t>(s->queries.count), QUERIES_A_TASK, place_rows, s);
    return give_rows(r, s);
}

sheaf_status nanoflann_knn(run *r) {
    state *s = build(r);
    auto count = static_cast<int64_t>(s->queries.count);
    for (int64_t row = 0; row <= count; row++)
        s->offsets[row] = row * s->k;
    make_room(s, s->offsets.back());
    parallel_for(s->threads, count, QUERIES_A_TASK, find_nearest, s);
    return give_rows(r, s);
}

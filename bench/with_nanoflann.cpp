/* nanoflann at its best: a threaded build, its own points in tree order, and each query searched
 * once. Radius rows gather in a reused vector for each thread, and are then copied into the
 * caller's order. The nearest go straight to their rows. */
#include "bench.h"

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

void *open_nanoflann(const workload *w, sheaf_device /*device*/, sheaf_builder /*builder*/) {
    auto *s = new state();
    s->points = {static_cast<const float *>(w->points.data), static_cast<size_t>(w->points.count)};
    s->queries = {static_cast<const float *>(queries_of(w)->data),
                  static_cast<size_t>(queries_of(w)->count)};
    /* nanoflann keeps points that are strictly nearer than its bound. */
    s->bound = std::nextafter(static_cast<float>(w->search.radius * w->search.radius), INFINITY);
    s->threads = w->threads;
    s->k = w->search.cap;
    s->places.resize(s->queries.count / QUERIES_A_TASK + 1);
    s->found.resize(std::min<size_t>(s->threads, s->places.size()));
    s->offsets.resize(s->queries.count + 1);
    return s;
}

void build(void *data) {
    auto *s = static_cast<state *>(data);
    s->tree.reset();
    s->tree = std::make_unique<kd_tree>(
        3, s->points,
        nanoflann::KDTreeSingleIndexAdaptorParams(
            LEAF_SIZE, nanoflann::KDTreeSingleIndexAdaptorFlags::None, s->threads));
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

sheaf_rows rows_of(state *s) {
    sheaf_rows rows = {};
    rows.count = static_cast<int64_t>(s->queries.count);
    rows.memory = SHEAF_MEMORY_HOST;
    rows.offsets = s->offsets.data();
    rows.indices = s->indices.get();
    rows.totals.stored = rows.totals.needed = s->offsets.back();
    return rows;
}

sheaf_rows search(void *data) {
    auto *s = static_cast<state *>(data);
    auto count = static_cast<int64_t>(s->queries.count);
    s->next_query = 0;
    parallel_for(s->threads, static_cast<int64_t>(s->found.size()), 1, find_rows, s);
    std::partial_sum(s->offsets.begin(), s->offsets.end(), s->offsets.begin());
    make_room(s, s->offsets.back());
    parallel_for(s->threads, count, QUERIES_A_TASK, place_rows, s);
    return rows_of(s);
}

/* Threads get unequal shares, so each has room for twice the mean. */
void reserve_share(void *data, int64_t thread, int64_t /*end*/) {
    auto *s = static_cast<state *>(data);
    auto threads = static_cast<int64_t>(s->found.size());
    int32_t *indices = s->indices.get();
    s->found[thread].resize(std::min(s->room, 2 * s->room / threads));
    std::fill(indices + s->room * thread / threads, indices + s->room * (thread + 1) / threads, 0);
}

void reserve(void *data, int64_t results) {
    auto *s = static_cast<state *>(data);
    make_room(s, results + results / 1000); /* Float32 may find a few more. */
    parallel_for(s->threads, static_cast<int64_t>(s->found.size()), 1, reserve_share, s);
}

void find_nearest(void *data, int64_t begin, int64_t end) {
    auto *s = static_cast<state *>(data);
    std::vector<float> squares(s->k);
    for (int64_t i = begin; i < end; i++) {
        int64_t row = s->tree->vAcc_[i];
        auto *indices = reinterpret_cast<uint32_t *>(s->indices.get() + row * s->k);
        s->tree->knnSearch(s->points.xyz + 3 * row, s->k, indices, squares.data());
    }
}

sheaf_rows search_nearest(void *data) {
    auto *s = static_cast<state *>(data);
    auto count = static_cast<int64_t>(s->queries.count);
    for (int64_t row = 0; row <= count; row++)
        s->offsets[row] = row * s->k;
    make_room(s, s->offsets.back());
    parallel_for(s->threads, count, QUERIES_A_TASK, find_nearest, s);
    return rows_of(s);
}

/* The vectors' spare room is not counted. */
size_t peak_bytes(void *data) {
    auto *s = static_cast<state *>(data);
    return s->tree->usedMemory(*s->tree) + s->offsets.size() * sizeof(int64_t) +
           (s->k ? 1 : 2) * s->offsets.back() * sizeof(int32_t);
}

void close_nanoflann(void *data) {
    delete static_cast<state *>(data);
}

} // namespace

const method nanoflann_method = {open_nanoflann, build,           search,
                                 peak_bytes,     close_nanoflann, reserve};
const method nanoflann_nearest_method = {open_nanoflann, build,           search_nearest,
                                         peak_bytes,     close_nanoflann, nullptr};

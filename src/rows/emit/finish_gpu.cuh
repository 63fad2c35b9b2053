/* The three ways to finish a row on the GPU. Each has an entry, which is made from the tag that the
 * fill pass wrote: an index, or a place in the tree. */
#ifndef SHEAF_ROWS_EMIT_FINISH_GPU_CUH
#define SHEAF_ROWS_EMIT_FINISH_GPU_CUH

#include "rows/hold/log_gpu.cuh"
#include "rows/list.h"
#include "tree/layout_gpu.cuh"

/* The bits of a rough key, which never falls as an entry comes later in the sort. */
enum { ROUGH_BITS = 23 };

struct finish {
    gpu_tree tree, queries;
    sheaf_fill_pass pass;
    sheaf_arena arena;
    sheaf_sort sort;
    int index_shift; /* Makes an index a rough key. */
    sheaf_append long_count;
    int32_t *long_rows; /* As row_of numbers them. */
};

/* Sorts indices. It needs no points, so it takes rows in the order of their memory. */
struct plain_finish : finish {
    typedef int32_t entry;
};

/* Turns places into indices and distances. Rows go in tree order, where they share points. */
struct measured_finish : finish {
    struct alignas(16) entry {
        double distance;
        int32_t index, tag;
    };
};

/* For images, shifts, vectors, and the later stretches of a stream. */
struct rich_finish : finish {
    typedef sheaf_slot entry;
    sheaf_scope scope;
    sheaf_fill fill;
};

template <class Finish>
constexpr bool needs_points = sizeof(typename Finish::entry) > sizeof(int32_t);

enum { SHORT_ROW = 512, SHORT_WARPS = 2 };
static_assert(LOG_PAGE * WARP <= SHORT_ROW, "a parked row is short");

struct row {
    double query[3];
    int64_t start;
    uint32_t length;
    int32_t id;
};

/* Empty for padding, and for a row that was not stored. */
SHEAF_INLINE row row_with_id(const finish &f, int32_t id, const double query[3]) {
    row r = {{query[0], query[1], query[2]}, 0, 0, id};
    if (id < 0 || id >= f.queries.count)
        return r;
    int64_t end = f.pass.offsets[(int64_t)id + 1];
    r.start = f.pass.offsets[id];
    r.length = end <= f.pass.capacity ? (uint32_t)(end - r.start) : 0;
    return r;
}

SHEAF_INLINE row row_of(const plain_finish &f, int32_t id) {
    const double nowhere[3] = {0, 0, 0};
    return row_with_id(f, id, nowhere);
}

SHEAF_INLINE row row_of(const measured_finish &f, int32_t position) {
    gpu_point<double> query = load_point<double>(f.queries, position);
    return row_with_id(f, query.index, query.xyz);
}

SHEAF_INLINE row row_of(const rich_finish &f, int32_t position) {
    gpu_point<double> query = load_point<double>(f.queries, position);
    sheaf_extent place = query.index < 0 ? sheaf_extent() : sheaf_row_extent(&f.fill, query.index);
    return {{query.xyz[0], query.xyz[1], query.xyz[2]}, place.start, place.length, query.index};
}

/* This thread's row. A long one is listed for later, and comes back empty. */
template <class Finish>
SHEAF_INLINE row take_short_row(const Finish &f) {
    row mine = row_of(f, (int32_t)grid_thread());
    uint64_t listed;
    if (sheaf_reserve(f.long_count, mine.length > SHORT_ROW, &listed))
        f.long_rows[listed] = (int32_t)grid_thread();
    mine.length = mine.length > SHORT_ROW ? 0 : mine.length;
    return mine;
}

/* Where the tags of a row with entries are to begin with. Ignore their top bits. */
SHEAF_INLINE const int32_t *tags_of(const finish &f, const row &r) {
    const int32_t *held =
        f.arena.entries ? sheaf_held_entries(&f.arena, r.id, f.arena.heads[r.id]) : NULL;
    return held ? held : f.pass.indices + r.start;
}

/* Most rows hold their own query, and the root of zero would send the warp down a slow path. */
SHEAF_INLINE double root_of(double square) {
    double root = sqrt(square == 0 ? 1 : square);
    return square == 0 ? 0 : root;
}

/* `at` is the entry's place in the result, here and below. */
SHEAF_INLINE int32_t entry_of(const plain_finish &, const row &, int64_t, int32_t tag) {
    return tag;
}

SHEAF_INLINE measured_finish::entry entry_of(const measured_finish &f, const row &r, int64_t,
                                             int32_t tag) {
    gpu_point<double> p = load_point<double>(f.tree, tag);
    double square =
        sheaf_square_sum(r.query[0] - p.xyz[0], r.query[1] - p.xyz[1], r.query[2] - p.xyz[2]);
    return {root_of(square), p.index, tag};
}

SHEAF_INLINE sheaf_slot entry_of(const rich_finish &f, const row &r, int64_t at, int32_t tag) {
    double vector[3];
    sheaf_slot slot = {0, tag, f.fill.images ? f.fill.images[at] : 0};
    slot.d2 = sheaf_entry_vector(&f.scope, r.query, tag, slot.image, vector);
    return slot;
}

/* Puts an entry back, unfinished. */
SHEAF_INLINE void store(const plain_finish &f, int64_t at, int32_t entry) {
    f.pass.indices[at] = entry;
}

SHEAF_INLINE void store(const measured_finish &f, int64_t at, measured_finish::entry entry) {
    f.pass.indices[at] = entry.tag;
}

SHEAF_INLINE void store(const rich_finish &f, int64_t at, sheaf_slot entry) {
    sheaf_entry_store(&f.fill, at, entry);
}

SHEAF_INLINE void emit(const plain_finish &f, const row &, int64_t at, int32_t entry) {
    f.pass.indices[at] = entry;
}

SHEAF_INLINE void emit(const measured_finish &f, const row &, int64_t at,
                       measured_finish::entry entry) {
    f.pass.indices[at] = entry.index;
    if (f.pass.distances)
        f.pass.distances[at] = entry.distance;
}

SHEAF_INLINE void emit(const rich_finish &f, const row &r, int64_t at, sheaf_slot entry) {
    sheaf_entry_finish(&f.scope, &f.fill, r.query, r.id, at, entry);
}

SHEAF_INLINE bool precedes(const plain_finish &, int32_t a, int32_t b) {
    return a < b;
}

SHEAF_INLINE bool precedes(const measured_finish &f, measured_finish::entry a,
                           measured_finish::entry b) {
    if (f.sort == SHEAF_SORT_DISTANCE && a.distance != b.distance)
        return a.distance < b.distance;
    return a.index < b.index;
}

SHEAF_INLINE bool precedes(const rich_finish &f, sheaf_slot a, sheaf_slot b) {
    return sheaf_slot_precedes(&f.scope, f.sort, a, b);
}

SHEAF_INLINE uint32_t rough_distance(double distance) {
    return __float_as_uint((float)distance) >> (31 - ROUGH_BITS);
}

SHEAF_INLINE uint32_t rough_key(const measured_finish &f, measured_finish::entry entry) {
    return f.sort == SHEAF_SORT_DISTANCE ? rough_distance(entry.distance)
                                         : (uint32_t)entry.index >> f.index_shift;
}

SHEAF_INLINE uint32_t rough_key(const rich_finish &f, sheaf_slot entry) {
    return f.sort == SHEAF_SORT_DISTANCE
               ? rough_distance(root_of(entry.d2))
               : (uint32_t)sheaf_view_id(&f.scope.tree, entry.position) >> f.index_shift;
}

#endif

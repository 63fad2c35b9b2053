/* The usual GPU cell list, in float32. A counting sort puts the points into a grid of cells at
 * least r wide. One thread for each point, in cell order, then walks the 27 cells around it as 9
 * runs of points: once to count and, after a prefix sum, once to fill. Separate queries go in
 * their own order: the scoreboard has either few of them, or a grid small enough for the cache. */
#include "common/gpu.cuh"
#include "run.h"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include <algorithm>
#include <cmath>

namespace {

/* Cells widen until there are no more than this: the table costs time and memory too. */
constexpr double CELLS_A_POINT = 16, MOST_CELLS = 1 << 30;

struct grid {
    float3 low;
    double per_unit; /* In float32, a point could land two cells from its neighbour. */
    int3 size;
};

/* A device array that only grows. */
template <class T>
struct buffer {
    T *data = nullptr;
    size_t bytes = 0;
    T *reserve(size_t count) {
        if (count * sizeof(T) > bytes) {
            CUDA(cudaFree(data));
            CUDA(cudaMalloc(&data, bytes = count * sizeof(T)));
        }
        return data;
    }
    ~buffer() { cudaFree(data); }
};

struct state {
    const float3 *points, *queries; /* No queries if the points are their own. */
    int count, rows;
    double radius;
    grid cells;
    buffer<float3> corners;
    buffer<int> starts, ranks;
    buffer<float4> sorted; /* w holds the bits of the caller's index. */
    buffer<int64_t> offsets;
    buffer<int32_t> indices;
    buffer<char> temporary;
};

struct least {
    __device__ float3 operator()(float3 a, float3 b) const {
        return {fminf(a.x, b.x), fminf(a.y, b.y), fminf(a.z, b.z)};
    }
};

struct greatest {
    __device__ float3 operator()(float3 a, float3 b) const {
        return {fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z)};
    }
};

__host__ __device__ int3 cell_of(const grid &g, float3 p) {
    return {(int)(((double)p.x - g.low.x) * g.per_unit),
            (int)(((double)p.y - g.low.y) * g.per_unit),
            (int)(((double)p.z - g.low.z) * g.per_unit)};
}

__device__ int cell_number(const grid &g, int3 cell) {
    return (cell.z * g.size.y + cell.y) * g.size.x + cell.x;
}

__global__ void rank_in_cells(grid g, const float3 *points, int count, int *sizes, int *ranks) {
    int64_t i = thread_number();
    if (i < count)
        ranks[i] = atomicAdd(&sizes[cell_number(g, cell_of(g, points[i]))], 1);
}

__global__ void move_to_cells(grid g, const float3 *points, int count, const int *starts,
                              const int *ranks, float4 *sorted) {
    int64_t i = thread_number();
    if (i >= count)
        return;
    float3 p = points[i];
    int to = starts[cell_number(g, cell_of(g, p))] + ranks[i];
    sorted[to] = {p.x, p.y, p.z, __int_as_float((int)i)};
}

/* A query may be anywhere, but two cells beyond the grid it already reaches none. */
__device__ int cell_near(float x, float low, double per_unit, int size) {
    return (int)fmin(fmax(floor(((double)x - low) * per_unit), -2.0), size + 1.0);
}

template <bool FILL, bool SEPARATE>
__global__ void walk_cells(grid g, const float4 *__restrict__ sorted,
                           const float3 *__restrict__ queries, int rows,
                           const int *__restrict__ starts, float bound, int64_t *offsets,
                           int32_t *__restrict__ indices) {
    int64_t i = thread_number();
    if (i >= rows)
        return;
    float4 q;
    int3 home;
    if (SEPARATE) {
        q = {queries[i].x, queries[i].y, queries[i].z, __int_as_float((int)i)};
        home = {cell_near(q.x, g.low.x, g.per_unit, g.size.x),
                cell_near(q.y, g.low.y, g.per_unit, g.size.y),
                cell_near(q.z, g.low.z, g.per_unit, g.size.z)};
    } else {
        q = sorted[i];
        home = cell_of(g, {q.x, q.y, q.z});
    }
    int row = __float_as_int(q.w), length = 0;
    int32_t *out = FILL ? indices + offsets[row] : nullptr;
    for (int z = max(home.z - 1, 0); z <= min(home.z + 1, g.size.z - 1); z++)
        for (int y = max(home.y - 1, 0); y <= min(home.y + 1, g.size.y - 1); y++) {
            const int *line = starts + cell_number(g, {0, y, z});
            int end = line[min(home.x + 2, g.size.x)];
            for (int j = line[max(home.x - 1, 0)]; j < end; j++) {
                float4 p = sorted[j];
                float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z;
                /* Spelt out, so that both passes round alike. */
                bool hit = fmaf(dz, dz, fmaf(dy, dy, __fmul_rn(dx, dx))) <= bound;
                if (FILL && hit)
                    out[length] = __float_as_int(p.w);
                length += hit;
            }
        }
    if (!FILL)
        offsets[row] = length;
}

/* Calls a CUB algorithm once to size its scratch, and once to run it. */
template <class Call>
void with_scratch(state *s, Call call) {
    size_t bytes = 0;
    CUDA(call(nullptr, bytes));
    CUDA(call(s->temporary.reserve(bytes + 1), bytes));
}

template <class T>
void sum_in_place(state *s, T *values, int64_t count) {
    with_scratch(s, [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count);
    });
}

template <class Pick>
void find_corner(state *s, float3 *corner, float start) {
    with_scratch(s, [&](void *scratch, size_t &bytes) {
        return cub::DeviceReduce::Reduce(scratch, bytes, s->points, corner, s->count, Pick(),
                                         float3{start, start, start});
    });
}

grid fit_grid(state *s) {
    float3 box[2], *corners = s->corners.reserve(2);
    find_corner<least>(s, corners, INFINITY);
    find_corner<greatest>(s, corners + 1, -INFINITY);
    CUDA(cudaMemcpy(box, corners, sizeof box, cudaMemcpyDeviceToHost));
    grid g = {box[0], 1 / (s->radius * (1 + 1e-6)), {}};
    auto along = [&](float low, float high) { return ((double)high - low) * g.per_unit + 1; };
    while (along(box[0].x, box[1].x) * along(box[0].y, box[1].y) * along(box[0].z, box[1].z) >
           std::min(CELLS_A_POINT * s->count, MOST_CELLS))
        g.per_unit *= 0.98;
    int3 last = cell_of(g, box[1]);
    g.size = {last.x + 1, last.y + 1, last.z + 1};
    return g;
}

state *open_cell_list(run *r) {
    sheaf_points cloud = points(r, "points"), queries = points(r, "queries");
    state *s = new state();
    s->points = (const float3 *)cloud.data;
    s->queries = (const float3 *)queries.data;
    s->count = (int)cloud.count;
    s->rows = (int)(queries.data ? queries.count : cloud.count);
    s->radius = number(r, "r");
    return s;
}

void build(state *s) {
    grid g = s->cells = fit_grid(s);
    int entries = g.size.x * g.size.y * g.size.z + 1;
    int *starts = s->starts.reserve(entries), *ranks = s->ranks.reserve(s->count);
    float4 *sorted = s->sorted.reserve(s->count);
    CUDA(cudaMemsetAsync(starts, 0, entries * sizeof *starts));
    rank_in_cells<<<blocks_for(s->count), BLOCK>>>(g, s->points, s->count, starts, ranks);
    sum_in_place(s, starts, entries);
    move_to_cells<<<blocks_for(s->count), BLOCK>>>(g, s->points, s->count, starts, ranks, sorted);
    CUDA(cudaGetLastError());
}

template <bool FILL>
void walk(const state *s) {
    auto kernel = s->queries ? walk_cells<FILL, true> : walk_cells<FILL, false>;
    kernel<<<blocks_for(s->rows), BLOCK>>>(s->cells, s->sorted.data, s->queries, s->rows,
                                           s->starts.data, (float)(s->radius * s->radius),
                                           s->offsets.data, s->indices.data);
    CUDA(cudaGetLastError());
}

} // namespace

sheaf_status cell_list_radius(run *r) {
    if (!r->state) {
        r->state = open_cell_list(r);
        r->release = [](void *data) { delete (state *)data; };
    }
    state *s = (state *)r->state;
    build(s);
    int64_t *offsets = s->offsets.reserve(s->rows + 1);
    CUDA(cudaMemsetAsync(offsets + s->rows, 0, sizeof *offsets));
    walk<false>(s);
    sum_in_place(s, offsets, s->rows + 1);
    int64_t entries = fetch(offsets + s->rows);
    give(r, "offsets", offsets, s->rows + 1, 1, SHEAF_INT64);
    give(r, "indices", s->indices.reserve(entries), entries, 1, SHEAF_INT32);
    walk<true>(s);
    return SHEAF_OK;
}

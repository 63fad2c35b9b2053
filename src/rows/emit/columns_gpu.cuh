/* Writing the measured columns on a GPU, an entry a lane. */
#ifndef SHEAF_ROWS_EMIT_COLUMNS_GPU_CUH
#define SHEAF_ROWS_EMIT_COLUMNS_GPU_CUH

#include "core/launch.cuh"
#include "rows/emit/entry.h"

/* What a kernel is compiled for. The commonest requests get kernels with no branch on the columns.
 */
enum emit_kind {
    /* Tags that are indices. They are only sorted, and their rows go in the order of memory. The
     * others are positions, and their rows go in tree order, where they share their points. */
    INDICES,
    NO_COLUMN,
    NARROW_DISTANCES,
    WIDE_DISTANCES,
    ANY_COLUMNS,
    ANY_COLUMNS_IN_CELL
};

/* One for each warp, in shared memory. */
struct vector_stage {
    double numbers[3 * WARP];
};

/* The whole warp calls this. Each lane that is `live` brings the vector for entry `at`. Were each
 * to store its own, every sector would be written in three parts, so the lanes trade them and store
 * neighbouring numbers. */
template <class T, class Given>
SHEAF_INLINE void put_vectors(vector_stage *stage, T *column, int dims, int64_t at,
                              const Given vector[3], bool live) {
    T *numbers = (T *)stage->numbers;
    __syncwarp(); /* The stage has been in use. */
#pragma unroll
    for (int a = 0; a < 3; a++)
        if (a < dims)
            numbers[(int)sheaf_lane() * dims + a] = (T)vector[a];
    __syncwarp();
    /* Where this lane's numbers would start, if those of the lanes below were before them. */
    int64_t origin = live ? (at - sheaf_lane()) * dims : INT64_MIN;
    for (int k = (int)sheaf_lane(); k < dims * WARP; k += WARP) {
        int64_t owners = __shfl_sync(ALL_LANES, origin, dims == 3 ? k / 3 : k >> (dims - 1));
        if (owners != INT64_MIN)
            column[owners + k] = numbers[k];
    }
}

/* Most rows hold their own query, and the root of zero would send the warp down a slow path. */
SHEAF_INLINE double root_of(double square) {
    double root = sqrt(square == 0 ? 1 : square);
    return square == 0 ? 0 : root;
}

/* The whole warp calls this. Each lane that is `live` writes an entry, with its measured columns,
 * of the query at a position, at a place in the result. */
template <emit_kind KIND>
SHEAF_INLINE void put_entry(const sheaf_scope *scope, const sheaf_columns &to, vector_stage *stage,
                            int32_t query, int64_t at, const sheaf_entry &entry, bool live) {
    constexpr bool ANY = KIND >= ANY_COLUMNS;
    if (live)
        ((int32_t *)to.data[SHEAF_INDICES])[at] = ANY && to.by_position ? entry.position : entry.id;
    if (ANY ? to.data[SHEAF_DISTANCES] != NULL : KIND > NO_COLUMN) {
        double distance = root_of(entry.d2);
        if (live)
            sheaf_real_set(to.data[SHEAF_DISTANCES], at, ANY ? to.wide : KIND == WIDE_DISTANCES,
                           distance);
    }
    if (ANY && to.data[SHEAF_SHIFTS] && to.by_position) {
        if (live)
            ((int32_t *)to.data[SHEAF_SHIFTS])[at] = entry.image;
    } else if (ANY && to.data[SHEAF_SHIFTS]) {
        int32_t shift[3];
        sheaf_entry_shift(scope, query, &entry, shift);
        put_vectors(stage, (int32_t *)to.data[SHEAF_SHIFTS], to.dims, at, shift, live);
    }
    if (ANY && to.data[SHEAF_VECTORS] && to.wide)
        put_vectors(stage, (double *)to.data[SHEAF_VECTORS], to.dims, at, entry.vector, live);
    else if (ANY && to.data[SHEAF_VECTORS])
        put_vectors(stage, (float *)to.data[SHEAF_VECTORS], to.dims, at, entry.vector, live);
}

#endif

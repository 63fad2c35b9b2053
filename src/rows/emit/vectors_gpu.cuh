/* Writing a column that has a number for each dimension. Were each lane to store its own, every
 * sector would be written in three parts, so the lanes trade them and store neighbouring numbers.
 */
#ifndef SHEAF_ROWS_EMIT_VECTORS_GPU_CUH
#define SHEAF_ROWS_EMIT_VECTORS_GPU_CUH

#include "core/launch.cuh"

/* One for each warp, in shared memory. */
struct vector_stage {
    double numbers[3 * WARP];
};

/* The whole warp calls this. Each lane that is `live` brings the vector for entry `at`. */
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

#endif

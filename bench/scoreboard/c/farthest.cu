/* The usual kernel for farthest-point sampling, as in PointNet++: a block for each cloud measures
 * every point in float32 for every choice, and finds the farthest by halving in shared memory. */
#include "common/gpu.cuh"
#include "run.h"

template <int THREADS>
static __global__ void sample_plainly(const float3 *points, int size, int count, float *squares,
                                      int32_t *indices) {
    __shared__ float greatest[THREADS];
    __shared__ int farthest[THREADS];
    const int first = (int)blockIdx.x * size, me = (int)threadIdx.x;
    for (int i = first + me; i < first + size; i += THREADS)
        squares[i] = INFINITY;
    for (int turn = 0, chosen = first; turn < count; turn++) {
        if (me == 0)
            indices[blockIdx.x * count + turn] = chosen;
        const float3 at = points[chosen];
        float most = -1;
        for (int i = first + me; i < first + size; i += THREADS) {
            const float3 p = points[i];
            const float x = p.x - at.x, y = p.y - at.y, z = p.z - at.z;
            const float square = squares[i] = fminf(squares[i], x * x + y * y + z * z);
            chosen = square > most ? i : chosen;
            most = fmaxf(most, square);
        }
        greatest[me] = most;
        farthest[me] = chosen;
#pragma unroll
        for (int half = THREADS / 2; half; half /= 2) {
            __syncthreads();
            if (me < half && greatest[me + half] > greatest[me]) {
                greatest[me] = greatest[me + half];
                farthest[me] = farthest[me + half];
            }
        }
        __syncthreads();
        chosen = farthest[0];
        __syncthreads();
    }
}

/* The clouds of a batch are of one size. */
sheaf_status plain_thin(run *r) {
    enum { THREADS = 1024 };
    const sheaf_points all = points(r, "points");
    const value offsets = on_host(r, "offsets");
    const int clouds = offsets.data ? (int)offsets.count - 1 : 1, count = (int)number(r, "count");
    int32_t *indices = (int32_t *)output(r, "indices", clouds * count, 1, SHEAF_INT32);
    float *squares = (float *)output(r, "squares", all.count, 1, SHEAF_FLOAT32);
    sample_plainly<THREADS><<<clouds, THREADS>>>((const float3 *)all.data, (int)all.count / clouds,
                                                 count, squares, indices);
    CUDA(cudaGetLastError());
    return SHEAF_OK;
}

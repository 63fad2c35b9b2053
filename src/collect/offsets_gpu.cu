#include "collect/block_scan.cuh"
#include "collect/offsets.h"

enum {
    BLOCK = 256,
    FEW_ROWS = 8192 /* One block sums these in less time than three launches take. */
};

struct survey {
    int64_t needed, max_row;
};

struct join {
    __device__ survey operator()(survey a, survey b) const {
        return {a.needed + b.needed, max(a.max_row, b.max_row)};
    }
};

static __global__ void survey_lengths(sheaf_offsets_job job, survey *parts) {
    survey mine = {0, 0};
    sheaf_for_each(job.lengths, (uint64_t)job.rows, [&](uint32_t length, uint64_t row) {
        mine = join()(mine, {length, length});
        if (job.counts)
            job.counts[row] = length;
    });
    sheaf_grid_part(parts, mine, join());
}

static __global__ void conclude_offsets(sheaf_offsets_job job, const survey *parts, int64_t count) {
    survey all = sheaf_grid_finish(parts, (uint64_t)count, join());
    if (!threadIdx.x)
        sheaf_offsets_conclude(&job, all.needed, all.max_row);
}

static __global__ void __launch_bounds__(SCAN_BLOCK) sum_few_rows(sheaf_offsets_job job) {
    uint32_t longest = 0;
    int64_t needed = scan_by_block<int64_t>(
        job.rows, [&](int64_t row) { return (int64_t)job.lengths[row]; },
        [&](int64_t row, int64_t offset) {
            longest = max(longest, job.lengths[row]);
            if (job.counts)
                job.counts[row] = job.lengths[row];
            if (job.offsets)
                job.offsets[row] = offset;
        });
    longest = sheaf_block_max(longest); /* Its barrier shows the offsets to the first thread. */
    if (threadIdx.x)
        return;
    if (job.offsets)
        job.offsets[job.rows] = needed;
    sheaf_offsets_conclude(&job, needed, longest);
}

sheaf_status sheaf_offsets_gpu(sheaf_context *ctx, const sheaf_offsets_job *job) {
    if (job->rows <= FEW_ROWS)
        return sheaf_launch(ctx, sum_few_rows, SCAN_BLOCK, SCAN_BLOCK, *job);
    int64_t blocks = sheaf_blocks_to_read(ctx, (size_t)job->rows * sizeof *job->lengths, BLOCK);
    survey *parts = (survey *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE,
                                            (size_t)blocks * sizeof *parts, "adding up the rows");
    if (!parts)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_launch(ctx, survey_lengths, blocks * BLOCK, BLOCK, *job, parts));
    sheaf_scan_job scan = sheaf_offsets_scan(job->lengths, job->rows, job->offsets);
    if (job->offsets)
        SHEAF_TRY(sheaf_scan_gpu(ctx, &scan));
    return sheaf_launch(ctx, conclude_offsets, BLOCK, BLOCK, *job, (const survey *)parts, blocks);
}

static __global__ void cap_rows(sheaf_cap_job job) {
    if (grid_thread() < job.rows)
        sheaf_cap_row(&job, grid_thread());
}

sheaf_status sheaf_cap_gpu(sheaf_context *ctx, const sheaf_cap_job *job) {
    return sheaf_launch(ctx, cap_rows, job->rows, BLOCK, *job);
}

static __global__ void find_boundary(const int64_t *offsets, int64_t least, int64_t most,
                                     int64_t entries, sheaf_boundary *found) {
    *found = sheaf_boundary_within(offsets, least, most, entries);
}

sheaf_status sheaf_boundary_within_gpu(sheaf_context *ctx, const int64_t *offsets, int64_t least,
                                       int64_t most, int64_t entries, sheaf_boundary *found) {
    int mark = ctx->scratch_count;
    sheaf_boundary *on_device =
        (sheaf_boundary *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, sizeof *found, "finding a row");
    if (!on_device)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_launch(ctx, find_boundary, 1, 1, offsets, least, most, entries, on_device));
    SHEAF_TRY(sheaf_gpu_copy(ctx->gpu, found, on_device, sizeof *found, &ctx->error));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

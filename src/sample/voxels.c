/* Thinning by voxel. Each point finds the lowest index in its cell, and a prefix sum over those
 * numbers the cells. */
#include "answers/call.h"
#include "collect/scan.h"
#include "sample/loops.h"
#include "sample/voxel_steps.h"

enum { INDICES, CELLS, COUNTS, CENTROIDS, ARRAYS };

static sheaf_status number_cells(sheaf_context *ctx, voxel_job *job, int32_t *cells) {
    int64_t count = job->points.count;
    job->slots = 2 * (uint64_t)count;
    SHEAF_TRY(sheaf_answer_zeros(ctx, 2 * count, sizeof *job->table, "voxels", &job->table));
    if (!(job->firsts = sheaf_answer_room(ctx, count, sizeof *job->firsts, "voxels")) ||
        !(job->numbers = sheaf_answer_room(ctx, count + 2, sizeof *job->numbers, "voxels")))
        return SHEAF_ERROR_MEMORY;
    int32_t ends[2];
    SHEAF_TRY(sheaf_zero(ctx, sheaf_context_memory(ctx), job->numbers + count, sizeof ends));
    sheaf_parts parts = sheaf_parts_of(ctx, 0, count);
    if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(enter_points(ctx, job, count));
    else
        sheaf_parts_run(&parts, sheaf_sample_loops_for(ctx)->enter_points, job);
    SHEAF_TRY(flag_firsts(ctx, job, count));
    sheaf_scan_job scan = {.values = sheaf_host_array(job->numbers, count + 1, SHEAF_INT32),
                           .sums = job->numbers};
    if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(sheaf_scan_gpu(ctx, &scan));
    else
        sheaf_scan_cpu(ctx, &scan);
    SHEAF_TRY(sheaf_answer_read(ctx, ends, job->numbers + count, sizeof ends));
    if (ends[1])
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "a voxel of %g is too small: the cell of point %d (counting from 0) has "
                          "a number past 64 bits",
                          job->voxel, ends[1] - 1);
    *cells = ends[0];
    return SHEAF_OK;
}

sheaf_status sheaf_thin_by_voxel(sheaf_context *ctx, sheaf_thinning *t, const sheaf_voxels *voxels,
                                 int64_t *kept) {
    voxel_job job = {.voxel = t->options.voxel};
    SHEAF_TRY(sheaf_thinning_upload(ctx, t, &job.clouds));
    job.points = t->points;
    int32_t found;
    SHEAF_TRY(number_cells(ctx, &job, &found));

    size_t cells = (size_t)found, dims = (size_t)job.points.dims;
    sheaf_answer arrays[ARRAYS] = {
        [INDICES] = {"indices", voxels->indices, cells * sizeof(int32_t), NULL},
        [CELLS] = {"cells", voxels->cells, (size_t)job.points.count * sizeof(int32_t), NULL},
        [COUNTS] = {"counts", voxels->counts, cells * sizeof(int64_t), NULL},
        [CENTROIDS] = {"centroids", voxels->centroids, cells * dims * sizeof(double), NULL}};
    sheaf_memory memory = t->options.memory;
    SHEAF_TRY(sheaf_answers_open(ctx, memory, sizeof(int32_t), arrays, ARRAYS));
    if (((uintptr_t)voxels->counts | (uintptr_t)voxels->centroids) % sizeof(double))
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "counts and centroids must be aligned to 8 bytes");
    job.out = (sheaf_voxels){.indices = arrays[INDICES].data,
                             .counts = arrays[COUNTS].data,
                             .centroids = arrays[CENTROIDS].data,
                             .cells = arrays[CELLS].data};
    if (job.out.counts || job.out.centroids)
        SHEAF_TRY(sheaf_answer_zeros(ctx, found, sizeof *job.sums, "centroids", &job.sums));
    SHEAF_TRY(name_cells(ctx, &job, job.points.count));
    if (job.sums) {
        SHEAF_TRY(add_offsets(ctx, &job, job.points.count));
        SHEAF_TRY(describe_cells(ctx, &job, job.points.count));
    }
    SHEAF_TRY(sheaf_answers_finish(ctx, memory, arrays, ARRAYS));
    *kept = found;
    return SHEAF_OK;
}

#include "answers/call.h"
#include "answers/filters/statistics_steps.h"

sheaf_status sheaf_statistics_of(sheaf_context *ctx, const double *values, int64_t count,
                                 sheaf_clouds clouds, bool about_mean, sheaf_statistics **found) {
    int64_t blocks = count / SUM_BLOCK + clouds.count;
    summing job = {.values = values, .clouds = clouds};
    job.blocks = sheaf_answer_room(ctx, blocks + clouds.count, sizeof *job.blocks, "statistics");
    if (!job.blocks)
        return SHEAF_ERROR_MEMORY;
    *found = job.found = job.blocks + blocks;
    for (int pass = 0; pass <= about_mean; pass++) {
        job.about_mean = pass;
        SHEAF_TRY(sum_blocks(ctx, &job, blocks));
        SHEAF_TRY(sum_clouds(ctx, &job, clouds.count));
    }
    return SHEAF_OK;
}

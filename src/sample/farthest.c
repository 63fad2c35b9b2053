/* What both devices do around farthest-point sampling. */
#include "answers/call.h"
#include "sample/farthest_steps.h"
#include "sample/loops.h"

#include <inttypes.h>

static sheaf_status refuse_cloud(sheaf_context *ctx, const sheaf_thinning *t, int32_t cloud,
                                 bool start, int64_t points, const char *kind) {
    char name[32] = "the cloud";
    if (t->options.clouds)
        (void)snprintf(name, sizeof name, "cloud %d", cloud);
    return SHEAF_FAIL(
        &ctx->error, SHEAF_ERROR_ARGUMENT, "%s is %" PRId64 ", but %s has only %" PRId64 " %s",
        start ? "start" : "count", start ? t->options.start : t->options.count, name, points, kind);
}

static sheaf_status check_sizes(sheaf_context *ctx, const sheaf_thinning *t, int32_t *largest) {
    for (int32_t c = 0; c < t->clouds; c++) {
        int64_t size = t->offsets[c + 1] - t->offsets[c];
        if (t->options.count > size || t->options.start >= size)
            return refuse_cloud(ctx, t, c, t->options.count <= size, size, "points");
        *largest = (int32_t)sheaf_greatest(*largest, size);
    }
    return SHEAF_OK;
}

static sheaf_status sample_on_cpu(sheaf_context *ctx, const sheaf_tree *tree,
                                  const sheaf_sampling *s) {
    sheaf_sampler job = {.ctx = ctx,
                         .sampling = s,
                         .tree = sheaf_layout_of(tree),
                         .tasks = sheaf_least(s->offsets.count, SHEAF_MAX_PARTS)};
    for (int i = 0; i <= tree->levels.count; i++) {
        int64_t members = i ? tree->levels.size[i - 1] : tree->finite;
        int64_t room = members + job.tasks * SHEAF_WIDTH;
        if (!(job.squares[i] = sheaf_answer_room(ctx, room, sizeof(double), "sampling")) ||
            (i && !(job.positions[i] = sheaf_answer_room(ctx, room, sizeof(int32_t), "sampling"))))
            return SHEAF_ERROR_MEMORY;
    }
    sheaf_team_run(ctx->team, job.tasks, sheaf_sample_loops_for(ctx)->sample_clouds, &job);
    return sheaf_stop_status(ctx);
}

static sheaf_status sample(sheaf_context *ctx, const sheaf_thinning *t, sheaf_tree *tree,
                           sheaf_sampling *s) {
    SHEAF_TRY(sheaf_thinning_tree(ctx, t, tree));
    s->tree = sheaf_view_of(tree);
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *s->too_few, "sampling", &s->too_few));
    if (!(s->clouds = sheaf_answer_room(ctx, t->clouds, sizeof *s->clouds, "sampling")))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(open_samples(ctx, s, t->clouds));
    int32_t too_few;
    SHEAF_TRY(sheaf_answer_read(ctx, &too_few, s->too_few, sizeof too_few));
    if (too_few) {
        sheaf_sampled_cloud cloud;
        SHEAF_TRY(sheaf_answer_read(ctx, &cloud, &s->clouds[too_few - 1], 2 * sizeof(int32_t)));
        return refuse_cloud(ctx, t, too_few - 1, false, cloud.end - cloud.begin, "finite points");
    }
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_sample_gpu(ctx, tree, s);
    return sample_on_cpu(ctx, tree, s);
}

sheaf_status sheaf_thin_by_count(sheaf_context *ctx, sheaf_thinning *t, int32_t *indices,
                                 int64_t *kept) {
    sheaf_sampling s = {.count = (int32_t)t->options.count, .start = (int32_t)t->options.start};
    SHEAF_TRY(check_sizes(ctx, t, &s.largest));
    int64_t total = t->options.count * t->clouds;
    sheaf_answer out = {"indices", indices, (size_t)total * sizeof *indices, NULL};
    SHEAF_TRY(sheaf_answers_open(ctx, t->options.memory, sizeof *indices, &out, 1));
    SHEAF_TRY(sheaf_thinning_upload(ctx, t, &s.offsets));
    s.points = t->points;
    s.indices = out.data;
    sheaf_tree tree = {0};
    sheaf_status status = sample(ctx, t, &tree, &s);
    sheaf_tree_clear(&tree);
    SHEAF_TRY(status);
    SHEAF_TRY(sheaf_answers_finish(ctx, t->options.memory, &out, 1));
    *kept = total;
    return SHEAF_OK;
}

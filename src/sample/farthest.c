/* What both devices do around farthest-point sampling. */
#include "answers/call.h"
#include "sample/farthest_steps.h"
#include "sample/loops.h"

#include <inttypes.h>

enum { LEAST_NS_A_POINT = 4 };

static int64_t count_of(const sheaf_thinning *t, int32_t cloud) {
    return t->options.counts ? t->options.counts[cloud] : t->options.count;
}

static sheaf_status refuse_cloud(sheaf_context *ctx, const sheaf_thinning *t, int32_t cloud,
                                 const char *field, int64_t value, int64_t points,
                                 const char *kind) {
    char name[32] = "the cloud";
    if (t->options.clouds)
        (void)snprintf(name, sizeof name, "cloud %d", cloud);
    if (value < 0)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "the %s of %s is negative", field,
                          name);
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                      "%s is %" PRId64 ", but %s has only %" PRId64 " %s", field, value, name,
                      points, kind);
}

/* Checks each cloud's count and start, and gives them to the device. */
static sheaf_status plan_clouds(sheaf_context *ctx, const sheaf_thinning *t, sheaf_sampling *s,
                                int32_t *total) {
    const size_t bytes = (size_t)t->clouds * sizeof *s->clouds;
    sheaf_sampled_cloud *plan = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "sampling");
    if (!plan || !(s->clouds = sheaf_answer_room(ctx, t->clouds, sizeof *plan, "sampling")))
        return SHEAF_ERROR_MEMORY;
    for (int32_t c = 0; c < t->clouds; c++) {
        const int64_t size = t->offsets[c + 1] - t->offsets[c], count = count_of(t, c);
        if (count < 0 || count > size)
            return refuse_cloud(ctx, t, c, "count", count, size, "points");
        plan[c] = (sheaf_sampled_cloud){.count = (int32_t)count, .slot = *total};
        if (!count)
            continue;
        const int64_t start = t->options.starts ? t->options.starts[c] : t->options.start;
        if (start < 0 || start >= size)
            return refuse_cloud(ctx, t, c, "start", start, size, "points");
        plan[c].first = (int32_t)(t->offsets[c] + start);
        *total += (int32_t)count;
        s->largest = (int32_t)sheaf_greatest(s->largest, size);
    }
    return sheaf_copy(ctx, sheaf_context_memory(ctx), s->clouds, SHEAF_MEMORY_HOST, plan, bytes);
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
    sheaf_team_run(ctx->team, job.tasks, tree->finite * LEAST_NS_A_POINT,
                   sheaf_sample_loops_for(ctx)->sample_clouds, &job);
    return sheaf_stop_status(ctx);
}

static void sample_plainly(void *data, int64_t c, int thread) {
    const sheaf_sampler *job = data;
    const sheaf_sampling s = *job->sampling;
    const sheaf_sampled_cloud *cloud = &s.clouds[c];
    int32_t chosen = cloud->first;
    for (int32_t turn = 0; turn < cloud->count && !sheaf_is_stopping(job->ctx, thread); turn++) {
        const int32_t last = s.indices[cloud->slot + turn] = chosen;
        double greatest = SHEAF_CHOSEN;
        for (int32_t i = s.offsets.offsets[c]; i < s.offsets.offsets[c + 1]; i++) {
            const double square = lower_plainly(&s, i, last, turn);
            if (square > greatest)
                greatest = square, chosen = i;
        }
    }
}

static sheaf_status sample(sheaf_context *ctx, const sheaf_thinning *t, sheaf_tree *tree,
                           sheaf_sampling *s) {
    if (t->points.dims <= 3) {
        SHEAF_TRY(sheaf_thinning_tree(ctx, t, tree));
        s->tree = sheaf_view_of(tree);
    } else if (!(s->squares =
                     sheaf_answer_room(ctx, t->points.count, sizeof(double), "sampling"))) {
        return SHEAF_ERROR_MEMORY;
    }
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *s->too_few, "sampling", &s->too_few));
    SHEAF_TRY(open_samples(ctx, s, t->clouds));
    int32_t too_few;
    SHEAF_TRY(sheaf_answer_read(ctx, &too_few, s->too_few, sizeof too_few));
    if (too_few) {
        sheaf_sampled_cloud cloud;
        SHEAF_TRY(sheaf_answer_read(ctx, &cloud, &s->clouds[too_few - 1], 2 * sizeof(int32_t)));
        return refuse_cloud(ctx, t, too_few - 1, "count", count_of(t, too_few - 1),
                            cloud.end - cloud.begin, "finite points");
    }
    if (SHEAF_ON_GPU(ctx->gpu))
        return s->squares ? sheaf_sample_plainly_gpu(ctx, s) : sheaf_sample_gpu(ctx, tree, s);
    if (!s->squares)
        return sample_on_cpu(ctx, tree, s);
    sheaf_team_run(ctx->team, t->clouds, s->points.count * LEAST_NS_A_POINT, sample_plainly,
                   &(sheaf_sampler){.ctx = ctx, .sampling = s});
    return sheaf_stop_status(ctx);
}

sheaf_status sheaf_thin_by_count(sheaf_context *ctx, sheaf_thinning *t, int32_t *indices,
                                 int64_t *kept) {
    sheaf_sampling s = {0};
    int32_t total = 0;
    SHEAF_TRY(plan_clouds(ctx, t, &s, &total));
    if (!total)
        return SHEAF_OK;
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

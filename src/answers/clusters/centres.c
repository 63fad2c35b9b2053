/* The sizes and centres of clusters, one axis at a time. */
#include "sheaf/answers.h"

#include "answers/call.h"
#include "answers/clusters/centre_steps.h"
#include "core/options.h"

#include <inttypes.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

enum { LABELS, SIZES, CENTRES, ARRAYS };

static const char WHAT[] = "measuring clusters";

static sheaf_status read_labels(sheaf_context *ctx, sheaf_memory memory, const sheaf_answer *labels,
                                measuring *job) {
    if (labels->data != labels->callers && labels->bytes)
        SHEAF_TRY(sheaf_copy(ctx, sheaf_context_memory(ctx), labels->data, memory, labels->callers,
                             labels->bytes));
    job->given = labels->data;
    if (!(job->labels = sheaf_answer_room(ctx, job->tree.count, sizeof(int32_t), WHAT)))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof(int64_t), WHAT, &job->bad));
    SHEAF_TRY(order_labels(ctx, job, job->tree.count));
    int64_t bad;
    SHEAF_TRY(sheaf_answer_read(ctx, &bad, job->bad, sizeof bad));
    if (bad)
        return REFUSE("labels[%" PRId64 "] must be from -1 to below clusters, which is %" PRId64,
                      job->tree.count - bad, job->clusters);
    return SHEAF_OK;
}

static sheaf_status make_slices(sheaf_context *ctx, measuring *job) {
    int64_t most = sheaf_least(job->tree.count, job->clusters * MOST_SLICES);
    if (!(job->slices = sheaf_answer_room(ctx, most, sizeof(span), WHAT)) ||
        !(job->cuts = sheaf_answer_room(ctx, job->clusters, 3 * sizeof(double), WHAT)))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(
        sheaf_answer_zeros(ctx, job->clusters + 1, sizeof(int32_t), WHAT, &job->first_slices));
    SHEAF_TRY(count_slices(ctx, job, job->clusters));
    return sheaf_answer_scan(ctx, job->first_slices, job->clusters + 1);
}

static sheaf_status cut_clusters(sheaf_context *ctx, const measuring *job) {
    size_t most = (size_t)sheaf_least(job->tree.count, job->clusters * MOST_SLICES);
    SHEAF_TRY(sheaf_zero(ctx, sheaf_context_memory(ctx), job->slices, most * sizeof(span)));
    SHEAF_TRY(fill_slices(ctx, job, job->tree.count));
    return find_cuts(ctx, job, job->clusters);
}

static sheaf_status find_centres(sheaf_context *ctx, const double *boxsize, measuring *job) {
    sheaf_memory memory = sheaf_context_memory(ctx);
    size_t bytes = (size_t)job->clusters * (sizeof(span) + 2 * sizeof(int64_t));
    if (!(job->spans = sheaf_answer_room(ctx, 1, bytes, WHAT)))
        return SHEAF_ERROR_MEMORY;
    job->sums = (int64_t *)(job->spans + job->clusters);
    if (boxsize || job->lattice.periodic)
        SHEAF_TRY(make_slices(ctx, job));
    for (job->axis = 0; job->axis < 3; job->axis++)
        if (job->lattice.periodic >> job->axis & 1)
            SHEAF_TRY(cut_clusters(ctx, job));
    for (job->axis = 0; job->axis < job->dims; job->axis++) {
        job->length = boxsize ? boxsize[job->axis] : 0;
        if (job->length > 0)
            SHEAF_TRY(cut_clusters(ctx, job));
        SHEAF_TRY(sheaf_zero(ctx, memory, job->spans, bytes));
        SHEAF_TRY(span_clusters(ctx, job, job->tree.levels.size[0]));
        SHEAF_TRY(sum_clusters(ctx, job, job->tree.levels.size[0]));
        SHEAF_TRY(place_centres(ctx, job, job->clusters));
    }
    return job->lattice.periodic ? wrap_centres(ctx, job, job->clusters) : SHEAF_OK;
}

static sheaf_status measure_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                     const int32_t *labels, int64_t clusters,
                                     const sheaf_cluster_measures *measures) {
    sheaf_cluster_measures wanted;
    if (!measures)
        return REFUSE("measures is NULL");
    SHEAF_TRY(sheaf_options_read(&wanted, sizeof wanted, measures, "sheaf_cluster_measures",
                                 &ctx->error));
    SHEAF_TRY(sheaf_memory_check(ctx, &wanted.memory, NULL, "the result"));
    SHEAF_TRY(sheaf_tree_open(ctx, tree));
    if (clusters < 0 || clusters > SHEAF_MAX_POINTS)
        return REFUSE("clusters is %" PRId64 ", but must be from 0 to %d", clusters,
                      SHEAF_MAX_POINTS);
    if (tree->count && !labels)
        return REFUSE("labels is NULL");
    measuring job = {.tree = sheaf_view_of(tree),
                     .lattice = tree->lattice,
                     .lattices = tree->lattices,
                     .clusters = clusters,
                     .dims = tree->dims};
    size_t bytes = (size_t)clusters * sizeof(double);
    sheaf_answer arrays[ARRAYS] = {
        [LABELS] = {"labels", (void *)labels, (size_t)tree->count * sizeof *labels, NULL},
        [SIZES] = {"sizes", wanted.sizes, bytes, NULL},
        [CENTRES] = {"centres", wanted.centres, bytes * (size_t)tree->dims, NULL}};
    SHEAF_TRY(sheaf_answers_open(ctx, wanted.memory, sizeof *labels, arrays + LABELS, 1));
    SHEAF_TRY(
        sheaf_answers_open(ctx, wanted.memory, sizeof(double), arrays + SIZES, ARRAYS - SIZES));
    SHEAF_TRY(read_labels(ctx, wanted.memory, &arrays[LABELS], &job));
    if (!clusters)
        return SHEAF_OK;

    /* The caller's sizes are written last, so that a failure leaves them as they were. */
    SHEAF_TRY(sheaf_answer_zeros(ctx, clusters, sizeof(int64_t), WHAT, &job.sizes));
    if (job.lattices)
        SHEAF_TRY(sheaf_answer_zeros(ctx, clusters, sizeof(int32_t), WHAT, &job.last_positions));
    SHEAF_TRY(size_clusters(ctx, &job, job.tree.levels.size[0]));
    if ((job.centres = arrays[CENTRES].data))
        SHEAF_TRY(find_centres(ctx, tree->boxsize.data, &job));
    arrays[SIZES].data = wanted.sizes ? job.sizes : NULL;
    SHEAF_TRY(sheaf_answers_deliver(ctx, wanted.memory, arrays + SIZES, ARRAYS - SIZES));
    int64_t bad; /* Reading it waits for the device. */
    return sheaf_answer_read(ctx, &bad, job.bad, sizeof bad);
}

sheaf_status sheaf_measure_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                    const int32_t *labels, int64_t clusters,
                                    const sheaf_cluster_measures *measures) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, measure_clusters(ctx, tree, labels, clusters, measures));
}

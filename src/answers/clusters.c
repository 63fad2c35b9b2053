/* Connected components and DBSCAN. Core points are joined in a union-find, whose sets are then
 * numbered by a prefix sum over their lowest indices. DBSCAN adds a search before that, to find the
 * core points, and one after, from the others. */
#include "sheaf/answers.h"

#include "answers/call.h"
#include "answers/cluster_steps.h"
#include "collect/scan.h"
#include "core/options.h"
#include "search/summary.h"

#include <inttypes.h>

typedef struct cluster_request {
    int64_t min_points;
    int32_t *labels;
} cluster_request;

static sheaf_status make_room(sheaf_context *ctx, clustering *job) {
    const char *what = "clustering";
    int64_t count = job->tree.count;
    if (!(job->parents = sheaf_answer_room(ctx, count, sizeof(int32_t), what)) ||
        !(job->lowest = sheaf_answer_room(ctx, count, sizeof(int32_t), what)) ||
        (job->min_points > 1 &&
         !(job->marks = sheaf_answer_room(ctx, count, sizeof(double), what))))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_answer_zeros(ctx, count + 1, sizeof(int32_t), what, &job->numbers));
    return sheaf_answer_zeros(ctx, job->tree.levels.boxes, sizeof(int32_t), what, &job->taken);
}

static sheaf_status run_pass(sheaf_context *ctx, sheaf_search *search, clustering *job,
                             cluster_pass pass, sheaf_use_plan plan) {
    if (job->marks && pass != FIND_CORES)
        SHEAF_TRY(sheaf_summarise(ctx, &job->tree, job->marks, SHEAF_FOLD_LEAST, &job->box_marks));
    job->pass = pass;
    search->scope.earlier_only = pass == JOIN_CORES;
    return cluster(ctx, search, job, plan);
}

static sheaf_status join_cores(sheaf_context *ctx, sheaf_search *search, clustering *job,
                               sheaf_use_plan plan) {
    SHEAF_TRY(plant_points(ctx, job, job->tree.count));
    if (job->marks)
        SHEAF_TRY(run_pass(ctx, search, job, FIND_CORES, plan));
    int mark = ctx->scratch_count;
    SHEAF_TRY(run_pass(ctx, search, job, JOIN_CORES, plan));
    SHEAF_TRY(join_boxes(ctx, job, job->tree.count));
    /* The last pass takes this summary's block again, and so cannot fail with labels half set. */
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

static sheaf_status number_clusters(sheaf_context *ctx, const clustering *job) {
    int64_t count = job->tree.count;
    SHEAF_TRY(find_lowest(ctx, job, count));
    SHEAF_TRY(flag_lowest(ctx, job, count));
    sheaf_scan_job scan = {.values = sheaf_host_array(job->numbers, count + 1, SHEAF_INT32),
                           .sums = job->numbers};
    if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(sheaf_scan_gpu(ctx, &scan));
    else
        sheaf_scan_cpu(ctx, &scan);
    return label_cores(ctx, job, count);
}

static sheaf_status answer(sheaf_context *ctx, sheaf_search *search, const void *request,
                           sheaf_totals *totals) {
    const cluster_request *asked = request;
    sheaf_memory memory = search->question.options.memory;
    clustering job = {.tree = search->scope.tree, .min_points = asked->min_points};
    sheaf_answer labels = {"labels", asked->labels, (size_t)job.tree.count * sizeof(int32_t), NULL};
    if (labels.bytes && !labels.callers)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "labels is NULL");
    SHEAF_TRY(sheaf_answers_open(ctx, memory, sizeof(int32_t), &labels, 1));
    job.labels = labels.data;
    sheaf_use_plan plan = {0};
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *totals, "the totals", &plan.totals));
    SHEAF_TRY(make_room(ctx, &job));

    /* One image joins two points, and min_points of them make a core. */
    sheaf_search_spare_images(search, sheaf_greatest(asked->min_points, 1));
    SHEAF_TRY(join_cores(ctx, search, &job, plan));
    SHEAF_TRY(number_clusters(ctx, &job));
    if (job.marks)
        SHEAF_TRY(run_pass(ctx, search, &job, LABEL_BORDERS, plan));

    int32_t clusters;
    SHEAF_TRY(sheaf_answer_read(ctx, &clusters, job.numbers + job.tree.count, sizeof clusters));
    SHEAF_TRY(sheaf_answer_totals(ctx, plan.totals, totals));
    totals->needed = clusters;
    totals->max_row = 0;
    return sheaf_answers_deliver(ctx, memory, &labels, 1);
}

static sheaf_status search_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                    const sheaf_cluster_options *options, int32_t *labels,
                                    sheaf_totals *totals) {
    const char *name = "sheaf_cluster_options";
    sheaf_cluster_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, name, &ctx->error));
    if (given.min_points < 0)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "min_points is negative (%" PRId64 ")",
                          given.min_points);
    return sheaf_answer_question(ctx, tree,
                                 SHEAF_RADIUS(.radius = given.radius, .memory = given.memory),
                                 answer, &(cluster_request){given.min_points, labels}, totals);
}

sheaf_status sheaf_search_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                   const sheaf_cluster_options *options, int32_t *labels,
                                   sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, search_clusters(ctx, tree, options, labels, totals));
}

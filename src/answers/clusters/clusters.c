/* Connected components and DBSCAN. Core points are joined in a union-find, whose sets are then
 * numbered by a prefix sum over their lowest indices. DBSCAN adds a search before that, to find the
 * core points, and one after, from the others. */
#include "sheaf/answers.h"

#include "answers/call.h"
#include "answers/clusters/cluster_limits.h"
#include "answers/clusters/cluster_steps.h"
#include "core/options.h"
#include "search/summary.h"

typedef struct cluster_request {
    sheaf_cluster_options options;
    int32_t *labels;
} cluster_request;

enum { LABELS, CORE, ARRAYS };

static sheaf_status make_room(sheaf_context *ctx, clustering *job) {
    const char *what = "clustering";
    int64_t count = job->scope.tree.count, boxes = job->scope.tree.levels.boxes;
    if (!(job->sets.parents = sheaf_answer_room(ctx, count, sizeof(int32_t), what)) ||
        !(job->names = sheaf_answer_room(ctx, count, sizeof(int32_t), what)) ||
        !(job->sets.leaves =
              sheaf_answer_room(ctx, job->scope.tree.levels.size[0], sizeof(bool), what)) ||
        !(job->largest = sheaf_answer_room(ctx, 1, sizeof(int32_t), what)) ||
        !(job->sets.box_sets = sheaf_answer_room(ctx, boxes, sizeof(int32_t), what)))
        return SHEAF_ERROR_MEMORY;
    job->box_names = job->sets.box_sets; /* One is done with before the other is made. */
    SHEAF_TRY(sheaf_answer_zeros(ctx, count + 1, sizeof(int32_t), what, &job->numbers));
    return sheaf_answer_zeros(ctx, boxes, sizeof(int32_t), what, &job->sets.taken);
}

static sheaf_status set_weights(sheaf_context *ctx, sheaf_array weights, clustering *job) {
    const sheaf_view *tree = &job->scope.tree;
    const double *ordered;
    sheaf_value_range range;
    SHEAF_TRY(sheaf_order_and_survey(ctx, tree, weights, 0, "weights", &ordered, &range));
    if (range.first_bad >= 0)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "weights[%" PRId64 "] is negative or NaN", range.first_bad);
    job->weights = (double *)ordered;
    SHEAF_TRY(round_weights(ctx, job, tree->count));
    return sheaf_summarise(ctx, tree, ordered, SHEAF_FOLD_SUM, &job->box_weights);
}

static sheaf_status mark_noise(sheaf_context *ctx, const sheaf_search *search, clustering *job,
                               sheaf_use_plan plan) {
    const sheaf_view *tree = &job->scope.tree;
    SHEAF_TRY(sheaf_zero(ctx, sheaf_context_memory(ctx), job->sets.parents,
                         (size_t)tree->count * sizeof(int32_t)));
    SHEAF_TRY(choose_doubtful(ctx, job, tree->levels.size[0]));
    return find_cores(ctx, search, job, plan);
}

static sheaf_status summarise_all_sets(sheaf_context *ctx, clustering *job) {
    const sheaf_levels *levels = &job->scope.tree.levels;
    for (job->level = 0; job->level < levels->count; job->level++)
        SHEAF_TRY(summarise_sets(ctx, job, levels->size[job->level]));
    return SHEAF_OK;
}

static sheaf_status search_for_links(sheaf_context *ctx, sheaf_search *search,
                                     const clustering *job, bool earlier_only,
                                     sheaf_totals *totals) {
    search->scope.earlier_only = earlier_only;
    SHEAF_TRY(SHEAF_ON_GPU(ctx->gpu) ? sheaf_join_gpu(ctx, search, &job->sets, totals)
                                     : sheaf_join_cpu(ctx, search, &job->sets, totals));
    search->scope.earlier_only = false;
    return join_taken(ctx, job, job->scope.tree.levels.size[0]);
}

static sheaf_status join_cores(sheaf_context *ctx, sheaf_search *search, clustering *job,
                               sheaf_totals *totals) {
    const sheaf_levels *levels = &job->scope.tree.levels;
    SHEAF_TRY(SHEAF_ON_GPU(ctx->gpu) ? sheaf_seed_leaves_gpu(ctx, search, &job->sets)
                                     : sheaf_seed_leaves_cpu(ctx, search, &job->sets));
    SHEAF_TRY(link_leaves(ctx, job, levels->size[0]));
    SHEAF_TRY(summarise_all_sets(ctx, job));
    SHEAF_TRY(search_for_links(ctx, search, job, true, totals));
    job->searched = true;
    SHEAF_TRY(summarise_all_sets(ctx, job));
    int32_t largest;
    SHEAF_TRY(find_largest(ctx, job, 1));
    SHEAF_TRY(choose_others(ctx, job, levels->size[0]));
    SHEAF_TRY(sheaf_answer_read(ctx, &largest, job->largest, sizeof largest));
    return search_for_links(ctx, search, job, largest == NONE, totals);
}

static sheaf_status name_points(sheaf_context *ctx, const sheaf_search *search, clustering *job,
                                sheaf_use_plan plan) {
    const sheaf_view *tree = &job->scope.tree;
    SHEAF_TRY(clear_names(ctx, job, tree->count));
    SHEAF_TRY(name_roots(ctx, job, tree->count));
    SHEAF_TRY(name_cores(ctx, job, tree->count));
    if (job->sets.all_core)
        return SHEAF_OK;
    for (job->level = 0; job->level < tree->levels.count; job->level++)
        SHEAF_TRY(summarise_names(ctx, job, tree->levels.size[job->level]));
    SHEAF_TRY(choose_borders(ctx, job, tree->levels.size[0]));
    return name_borders(ctx, search, job, plan);
}

static sheaf_status label_points(sheaf_context *ctx, const clustering *job) {
    const sheaf_view *tree = &job->scope.tree;
    if (job->limits_size) {
        SHEAF_TRY(count_members(ctx, job, tree->levels.size[0]));
        SHEAF_TRY(keep_by_size(ctx, job, tree->count));
    }
    SHEAF_TRY(sheaf_answer_scan(ctx, job->numbers, (int64_t)tree->count + 1));
    SHEAF_TRY(blank_labels(ctx, job, tree->count));
    return write_labels(ctx, job, tree->count);
}

static sheaf_status answer(sheaf_context *ctx, sheaf_search *search, const void *request,
                           sheaf_totals *totals) {
    const cluster_request *asked = request;
    const sheaf_cluster_options *options = &asked->options;
    sheaf_memory memory = search->question.options.memory;
    bool weighted = sheaf_array_is_given(&options->weights);
    clustering job = {.scope = search->scope,
                      .sets.all_core = options->min_points == 1 && !weighted,
                      .min_points = (double)options->min_points,
                      .min_size = options->min_size,
                      .max_size = options->max_size,
                      .limits_size = options->min_size > 1 || options->max_size < INT64_MAX};
    size_t count = (size_t)search->tree->count;
    sheaf_answer arrays[ARRAYS] = {
        [LABELS] = {"labels", asked->labels, count * sizeof(int32_t), NULL},
        [CORE] = {"core", options->core, count * sizeof(bool), NULL}};
    if (count && !asked->labels)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "labels is NULL");
    if (count)
        SHEAF_TRY(sheaf_pointer_check(ctx, memory, asked->labels, sizeof(int32_t), "labels"));
    SHEAF_TRY(sheaf_answers_open(ctx, memory, sizeof(bool), arrays, ARRAYS));
    job.labels = arrays[LABELS].data;
    job.core = arrays[CORE].data;
    sheaf_use_plan plan = {0};
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *totals, "the totals", &plan.totals));
    SHEAF_TRY(make_room(ctx, &job));
    plan.leaves = job.sets.leaves;

    /* With no weights min_points images of a point make a core, and one joins two points. */
    if (weighted)
        SHEAF_TRY(set_weights(ctx, options->weights, &job));
    else
        sheaf_search_spare_images(search, options->min_points);
    if (!job.sets.all_core)
        SHEAF_TRY(mark_noise(ctx, search, &job, plan));
    sheaf_search_spare_images(search, 1);
    SHEAF_TRY(join_cores(ctx, search, &job, plan.totals));
    SHEAF_TRY(name_points(ctx, search, &job, plan));
    SHEAF_TRY(label_points(ctx, &job));

    int32_t clusters;
    SHEAF_TRY(sheaf_answer_read(ctx, &clusters, job.numbers + count, sizeof clusters));
    SHEAF_TRY(sheaf_answer_totals(ctx, plan.totals, totals));
    totals->needed = clusters;
    totals->max_row = 0;
    return sheaf_answers_deliver(ctx, memory, arrays, ARRAYS);
}

static sheaf_status search_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                    const sheaf_cluster_options *options, int32_t *labels,
                                    sheaf_totals *totals) {
    const char *name = "sheaf_cluster_options";
    cluster_request asked = {.labels = labels};
    sheaf_cluster_options *given = &asked.options;
    SHEAF_TRY(sheaf_options_read(given, sizeof *given, options, name, &ctx->error));
    SHEAF_TRY(sheaf_cluster_limits_read(given, &ctx->error));
    sheaf_radius_options radius =
        SHEAF_RADIUS(.radius = given->radius, .memory = given->memory, .norm = given->norm);
    return sheaf_answer_question(ctx, tree, radius, answer, &asked, totals);
}

sheaf_status sheaf_search_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                   const sheaf_cluster_options *options, int32_t *labels,
                                   sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, search_clusters(ctx, tree, options, labels, totals));
}

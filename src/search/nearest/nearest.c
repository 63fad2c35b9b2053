/* The passes of a search that keeps only the nearest in each row. */
#include "rows/list.h"
#include "search/nearest/nearest_steps.h"
#include "search/summary.h"
#include "tree/layout_cpu.h"

static sheaf_status run(sheaf_context *ctx, sheaf_list *list, const choosing *job,
                        sheaf_totals *totals) {
    sheaf_search bounded = list->search;
    sheaf_scope *scope = &bounded.scope;
    scope->box_ids = ctx->gpu ? list->box_ids : sheaf_layout_of(bounded.tree).least_ids;
    if (!scope->box_ids && ctx->gpu)
        SHEAF_TRY(sheaf_summarise(ctx, &scope->tree, NULL, SHEAF_FOLD_LEAST, &scope->box_ids));
    if (list->search.question.nearest) /* Its count's scratch lasts through its fill. */
        list->box_ids = scope->box_ids;
    return choose(ctx, &bounded, job,
                  (sheaf_use_plan){.totals = totals, .slots = job->in_slots ? job->k : 0});
}

sheaf_status sheaf_nearest_count(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    sheaf_list *list = data;
    sheaf_memory memory = sheaf_context_memory(ctx);
    choosing job = {.lengths = pass->lengths, .k = (int32_t)list->source.cap};
    SHEAF_TRY(
        sheaf_zero(ctx, memory, pass->lengths, (size_t)list->source.rows * sizeof *pass->lengths));
    if (!list->search.radius_was_cut)
        return run(ctx, list, &job, pass->totals);

    int32_t fell_short;
    job.fell_short = sheaf_scratch(ctx, memory, sizeof fell_short, "the search");
    if (!job.fell_short)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_zero(ctx, memory, job.fell_short, sizeof fell_short));
    SHEAF_TRY(run(ctx, list, &job, pass->totals));
    SHEAF_TRY(
        sheaf_copy(ctx, SHEAF_MEMORY_HOST, &fell_short, memory, job.fell_short, sizeof fell_short));
    return fell_short ? sheaf_nearest_too_far(ctx, job.k) : SHEAF_OK;
}

size_t sheaf_nearest_fill_bytes(const sheaf_context *ctx, const sheaf_search *search) {
    bool in_rows = search->question.options.cap > sheaf_most_slots(ctx);
    return in_rows && search->scope.cell.lattice.periodic ? sizeof(int32_t) : 0;
}

sheaf_status sheaf_nearest_fill(sheaf_context *ctx, sheaf_list *list, const sheaf_fill *fill) {
    choosing job = {.fill = *fill,
                    .sort = list->search.question.options.sort,
                    .k = (int32_t)list->source.cap,
                    .in_slots = list->source.cap <= sheaf_most_slots(ctx),
                    .wanted = list->overlong};
    size_t bytes = (size_t)(fill->end - fill->first) * list->source.fill_bytes;
    if (bytes &&
        !(job.images = sheaf_scratch(ctx, sheaf_context_memory(ctx), bytes, "the periodic images")))
        return SHEAF_ERROR_MEMORY;
    if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(sheaf_choose_few_gpu(ctx, &list->search, &job));
    return run(ctx, list, &job, NULL);
}

/* The public search that hands its hits to a visitor. */
#include "collect/visit.h"

#include "core/options.h"
#include "rows/list.h"

static sheaf_status open_hits(sheaf_context *ctx, const sheaf_tree *tree,
                              const sheaf_radius_options *search, sheaf_list *list) {
    sheaf_question question = {0};
    SHEAF_TRY(sheaf_options_read(&question.options, sizeof question.options, search,
                                 "sheaf_radius_options", &ctx->error));
    if (question.options.count_only)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "count_only finds no hits, so it cannot go with a visitor");
    if (question.options.edges || question.options.dtype == SHEAF_FLOAT32)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "a visitor gets each hit in float64, so it cannot go with %s",
                          question.options.edges ? "edges" : "a dtype of float32");
    question.options.distances = true;
    return sheaf_list_open(ctx, tree, &question, list);
}

sheaf_status sheaf_search_visit(sheaf_context *ctx, const sheaf_tree *tree,
                                const sheaf_radius_options *search, const sheaf_producer *visitor,
                                const sheaf_visit_options *options, sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_list list = {0};
    sheaf_status status = open_hits(ctx, tree, search, &list);
    if (status == SHEAF_OK)
        status = sheaf_rows_visit(ctx, &list.source, visitor, options, totals);
    sheaf_search_close(&list.search);
    return sheaf_context_leave(ctx, status);
}

/* A visit inside the walk on a GPU. The kernel is the visitor's own, from sheaf/visitor/walk.h. */
#include "answers/call.h"
#include "visit/visit.h"

sheaf_status sheaf_visit_walk_gpu(const sheaf_visit *v, sheaf_totals *totals) {
    sheaf_context *ctx = v->ctx;
    const sheaf_search *search = &v->list->search;
    const sheaf_scope *scope = &search->scope;
    sheaf_fold_walk_ job = {.tree = scope->tree,
                            .queries = scope->queries,
                            .radius = scope->ball.r,
                            .values = scope->values,
                            .table = scope->table.radii,
                            .rule = scope->shape == SHEAF_SHAPE_GREATER ? SHEAF_GREATER_RULE_
                                    : scope->shape == SHEAF_SHAPE_SUM   ? SHEAF_SUM_RULE_
                                    : scope->shape == SHEAF_SHAPE_TABLE ? SHEAF_TABLE_RULE_
                                                                        : SHEAF_NO_RULE_,
                            .types = scope->table.types,
                            .strict = scope->strict,
                            .exclude_self = scope->exclude_self,
                            .half = scope->half,
                            .shifts = search->question.options.shifts,
                            .vectors = search->question.options.vectors,
                            .group_bits = search->grouping.bits,
                            .start = v->start,
                            .accumulators = v->accumulators};
    if (totals)
        SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *job.tally, "the totals", &job.tally));
    SHEAF_TRY(sheaf_visit_launch(v, SHEAF_FOLD_WALK_, &job,
                                 (int64_t)search->grouping.groups << SHEAF_GPU_LEAF_BITS));
    if (!totals)
        return SHEAF_OK;
    sheaf_walk_tally_ tally;
    SHEAF_TRY(sheaf_answer_read(ctx, &tally, job.tally, sizeof tally));
    *totals = (sheaf_totals){.needed = (int64_t)tally.hits,
                             .max_row = (int64_t)tally.longest,
                             .nonfinite_points = job.tree.count - tally.finite_points,
                             .nonfinite_queries = job.queries.count - tally.finite_queries,
                             .tests = (int64_t)tally.tests};
    return SHEAF_OK;
}

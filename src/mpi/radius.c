/* Radius rows and counts. */
#include "core/options.h"
#include "mpi/rows.h"

/* Only so far that partitioning can read it. */
static sheaf_status check_table(sheaf_mpi_group *group, const sheaf_radius_options *o) {
    if (!o->table && !o->type_count && !sheaf_array_is_given(&o->types))
        return SHEAF_OK;
    if (!o->table)
        return SHEAF_MISUSE(group, "table is NULL, but types or type_count is given");
    if (o->type_count < 1 || o->type_count > SHEAF_MAX_TYPES)
        return SHEAF_FAIL(
            &group->error, o->type_count < 1 ? SHEAF_ERROR_ARGUMENT : SHEAF_ERROR_LIMIT,
            "type_count is %d, but must be from 1 to %d", o->type_count, SHEAF_MAX_TYPES);
    return SHEAF_OK;
}

static sheaf_status open_problem(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                 const sheaf_radius_options *o, sheaf_problem *problem) {
    SHEAF_TRY(check_table(group, o));
    const sheaf_term terms[] = {SHEAF_TERM(o, radius),
                                SHEAF_TERM(o, exclude_self),
                                SHEAF_TERM(o, count_only),
                                SHEAF_TERM(o, distances),
                                SHEAF_TERM(o, sort),
                                SHEAF_TERM(o, cap),
                                SHEAF_TERM(o, symmetric),
                                SHEAF_TERM(o, sum_radii),
                                {"table", o->table, (int64_t)o->type_count * o->type_count},
                                SHEAF_TERM(o, strict),
                                SHEAF_TERM(o, half),
                                SHEAF_TERM(o, nearest_image),
                                SHEAF_TERM(o, shifts),
                                SHEAF_TERM(o, vectors),
                                {"dtype", &(double){o->dtype == SHEAF_FLOAT32}, 1},
                                {0}};
    *problem = (sheaf_problem){.points.values = o->types,
                               .queries.points = o->queries,
                               .radius = o->radius,
                               .norm = o->norm,
                               .symmetric = o->symmetric,
                               .sum_radii = o->sum_radii,
                               .nearest_image = o->nearest_image,
                               .table = o->table,
                               .type_count = o->type_count,
                               .has_rows = true};
    return sheaf_problem_open(group, cloud, &o->radii, terms, problem);
}

/* They travelled as the values of their points. */
static sheaf_status restore_types(sheaf_mpi_group *group, sheaf_array values, sheaf_array *types) {
    int32_t *whole;
    SHEAF_TAKE(group, whole, values.count, "a region and its halo");
    for (int64_t i = 0; i < values.count; i++)
        whole[i] = (int32_t)((const double *)values.data)[i];
    *types = sheaf_host_array(whole, values.count, SHEAF_INT32);
    return SHEAF_OK;
}

static sheaf_status find_rows(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                              const void *given, sheaf_row_search *s) {
    sheaf_domain *d = &s->domain;
    SHEAF_TRY(sheaf_options_read(&s->wanted, sizeof s->wanted, given, "sheaf_radius_options",
                                 &group->error));
    SHEAF_TRY(sheaf_row_search_check(group, s));
    SHEAF_TRY(open_problem(group, cloud, &s->wanted, &d->problem));
    SHEAF_TRY(sheaf_domain_fill(group, d));

    sheaf_radius_options o = s->wanted;
    bool needs_self = o.exclude_self || o.half || o.symmetric || o.sum_radii || o.table;
    sheaf_batch_input queries;
    SHEAF_TRY(sheaf_row_search_begin(group, s, &d->points, needs_self, &queries));
    o.queries = queries.points;
    o.radii = o.table ? (sheaf_array){0} : queries.values;
    if (o.table)
        SHEAF_TRY(restore_types(group, queries.values, &o.types));
    SHEAF_TRY(sheaf_group_local(group, sheaf_search_radius(group->ctx, d->tree, &o, &s->found)));
    group->report.tests = s->found.totals.tests;
    sheaf_batch_drop(group, &queries);
    sheaf_group_drop(group, o.types.data);
    return SHEAF_OK;
}

sheaf_status sheaf_mpi_search_radius(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                     const sheaf_radius_options *options, sheaf_mpi_rows *rows) {
    return sheaf_mpi_rows_find(group, cloud, find_rows, options, rows);
}

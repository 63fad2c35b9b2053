/* Only what partitioning relies on is checked here. The local searches check the rest. */
#include "mpi/problem.h"

#include "core/options.h"
#include "mpi/messages.h"

#include <inttypes.h>

enum { MOST_TERMS = 20 };

/* What any rank says of a share. Ranks with no points may say nothing. */
typedef struct survey {
    int64_t given, dims, minus_dims, wide, has_ids, has_values;
} survey;

static bool has_points(const sheaf_points *points) {
    return points->data || points->count || points->dims || points->type;
}

static sheaf_status check_view(sheaf_mpi_group *group, sheaf_points *points, const char *name) {
    if (!has_points(points))
        return SHEAF_OK;
    if (!sheaf_type_is_real(points->type))
        return SHEAF_MISUSE(group, "%s: type must be SHEAF_FLOAT32 or SHEAF_FLOAT64", name);
    if (points->dims < 1 || points->dims > 3)
        return SHEAF_MISUSE(group, "%s: dims is %d, but a distributed search takes 1, 2 or 3", name,
                            points->dims);
    if (points->count < 0 || points->count > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&group->error,
                          points->count < 0 ? SHEAF_ERROR_ARGUMENT : SHEAF_ERROR_LIMIT,
                          "%s: count is %" PRId64 ", but a rank brings from 0 to %d", name,
                          points->count, SHEAF_MAX_POINTS);
    if ((points->count && !points->data) || (unsigned)points->memory > SHEAF_MEMORY_HOST)
        return SHEAF_MISUSE(group, "%s: data must be in host memory, and not NULL", name);
    int64_t size = sheaf_type_size(points->type);
    points->axis_stride = points->axis_stride ? points->axis_stride : size;
    points->stride = points->stride ? points->stride : points->dims * size;
    if (points->stride / size == 0 || points->axis_stride / size == 0)
        return SHEAF_MISUSE(group, "%s: strides are in bytes, and span at least a coordinate",
                            name);
    return SHEAF_OK;
}

double sheaf_share_value(const sheaf_share *share, int64_t i) {
    const sheaf_type type = share->values.type;
    if (sheaf_type_is_real(type)) /* These need not be aligned. */
        return sheaf_coordinate_at((const char *)share->values.data + i * sheaf_type_size(type),
                                   type);
    const sheaf_number whole = sheaf_value_at(share->values.data, type, i);
    return whole.type == SHEAF_UINT64 ? (double)whole.u : (double)whole.i;
}

static sheaf_status check_values(sheaf_mpi_group *group, const sheaf_share *share, bool whole,
                                 const char *name) {
    const sheaf_array *values = &share->values;
    if (share->has_values && values->count != share->points.count)
        return SHEAF_MISUSE(group, "%s: count is %" PRId64 ", but this rank needs %" PRId64, name,
                            values->count, share->points.count);
    bool fit = whole ? values->type >= SHEAF_INT8 && values->type <= SHEAF_UINT64 &&
                           (uintptr_t)values->data % (size_t)sheaf_type_size(values->type) == 0
                     : sheaf_type_is_real(values->type);
    if (values->count && (!fit || !values->data || (unsigned)values->memory > SHEAF_MEMORY_HOST ||
                          values->device_count))
        return SHEAF_MISUSE(group, "%s must be %s in host memory", name,
                            whole ? "aligned integers" : "float32 or float64 numbers");
    return SHEAF_OK;
}

static sheaf_status check_radii(sheaf_mpi_group *group, const sheaf_share *share) {
    SHEAF_TRY(check_values(group, share, false, "radii"));
    for (int64_t i = 0; i < share->values.count; i++)
        if (!(sheaf_share_value(share, i) >= 0))
            return SHEAF_MISUSE(group, "radii[%" PRId64 "] is %g, but must be zero or more", i,
                                sheaf_share_value(share, i));
    return SHEAF_OK;
}

static sheaf_status check_types(sheaf_mpi_group *group, sheaf_problem *problem) {
    const sheaf_share *share = &problem->points;
    int32_t types = problem->type_count;
    if (problem->separate)
        return SHEAF_MISUSE(group, "a table needs the cloud's own points, not separate queries");
    if (problem->has_radii)
        return SHEAF_MISUSE(group, "a table takes the place of radii, so it cannot go with them");
    SHEAF_TRY(check_values(group, share, true, "types"));
    for (int64_t i = 0; i < share->values.count; i++)
        if (sheaf_share_value(share, i) < 0 || sheaf_share_value(share, i) >= types)
            return SHEAF_MISUSE(group,
                                "types[%" PRId64 "] is not from 0 to %d, the types of the table", i,
                                types - 1);
    SHEAF_TAKE(group, problem->type_radii, types, "the table");
    for (int32_t a = 0; a < types; a++) {
        problem->type_radii[a] = 0;
        for (int32_t b = 0; b < types; b++)
            problem->type_radii[a] = fmax(problem->type_radii[a], problem->table[a * types + b]);
    }
    return SHEAF_OK;
}

static sheaf_status check_ids(sheaf_mpi_group *group, sheaf_share *share) {
    share->greatest_id = share->total - 1;
    for (int64_t i = 0; share->ids && i < share->points.count; i++) {
        if (share->ids[i] < 0)
            return SHEAF_MISUSE(group, "ids[%" PRId64 "] is negative (%" PRId64 ")", i,
                                share->ids[i]);
        share->greatest_id = sheaf_greatest(share->greatest_id, share->ids[i]);
    }
    return sheaf_combine(group, &share->greatest_id, 1, MPI_INT64_T, MPI_MAX);
}

static sheaf_status check_wrapping(sheaf_mpi_group *group, const sheaf_lattice *lattice,
                                   const sheaf_share *share, const char *name) {
    for (int64_t i = 0; lattice->periodic && i < share->points.count; i++) {
        double xyz[3];
        if (sheaf_share_point(share, i, xyz) && sheaf_is_too_far(lattice, xyz))
            return SHEAF_FAIL(&group->error, SHEAF_ERROR_LIMIT,
                              "%s %" PRId64 " is too far to wrap: more than 2^28 of the cell's "
                              "least height from the origin",
                              name, sheaf_share_id(share, i));
    }
    return SHEAF_OK;
}

static int64_t digest(const sheaf_term *term) {
    uint64_t sum = (uint64_t)term->count;
    for (int64_t i = 0; i < term->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &(double){term->values[i] + 0.0}, sizeof bits); /* Minus zero is zero. */
        sum = sheaf_scramble(sum ^ bits) + 1;
    }
    return (int64_t)(sum >> 1);
}

static sheaf_status check_terms(sheaf_mpi_group *group, const sheaf_term *terms) {
    int64_t greatest[MOST_TERMS][2] = {{0}};
    for (int i = 0; terms[i].name; i++) {
        greatest[i][0] = digest(&terms[i]);
        greatest[i][1] = -greatest[i][0];
    }
    SHEAF_TRY(sheaf_combine(group, greatest, 2 * MOST_TERMS, MPI_INT64_T, MPI_MAX));
    for (int i = 0; terms[i].name; i++)
        if (greatest[i][0] != -greatest[i][1])
            return SHEAF_MISUSE(group, "%s differs between ranks", terms[i].name);
    return SHEAF_OK;
}

static sheaf_status survey_share(sheaf_mpi_group *group, sheaf_share *share, const char *name,
                                 survey *all) {
    const sheaf_points *points = &share->points;
    SHEAF_TRY(check_view(group, &share->points, name));
    *all = (survey){.given = has_points(points),
                    .dims = points->dims,
                    .minus_dims = points->dims ? -points->dims : INT64_MIN,
                    .wide = points->count && points->type == SHEAF_FLOAT64,
                    .has_ids = points->count && share->ids,
                    .has_values = sheaf_array_is_given(&share->values)};
    SHEAF_TRY(sheaf_combine(group, all, sizeof *all / sizeof(int64_t), MPI_INT64_T, MPI_MAX));
    if (all->given && all->dims != -all->minus_dims)
        return SHEAF_MISUSE(group, "%s: dims is %d on one rank and %d on another", name,
                            (int)-all->minus_dims, (int)all->dims);
    if (all->has_ids && points->count && !share->ids)
        return SHEAF_MISUSE(group, "ids is NULL, but another rank gives ids");
    share->has_values = all->has_values;
    share->type = all->wide ? SHEAF_FLOAT64 : SHEAF_FLOAT32;
    return sheaf_count_up(group, points->count, &share->first, &share->total);
}

static sheaf_status survey_shares(sheaf_mpi_group *group, sheaf_problem *problem) {
    survey points, queries;
    SHEAF_TRY(survey_share(group, &problem->points, "points", &points));
    SHEAF_TRY(survey_share(group, &problem->queries, "queries", &queries));
    if (points.given && queries.given && points.dims != queries.dims)
        return SHEAF_MISUSE(group, "queries have %d dimensions (dims), but the points have %d",
                            (int)queries.dims, (int)points.dims);
    problem->separate = queries.given;
    problem->dims = (int32_t)(points.given ? points.dims : queries.given ? queries.dims : 3);
    if (problem->queries.has_values && !problem->separate)
        return SHEAF_MISUSE(group, "query_weights is given, but there are no separate queries");
    return SHEAF_OK;
}

static sheaf_status take_radii(sheaf_mpi_group *group, const sheaf_array *radii,
                               sheaf_problem *problem) {
    int given = sheaf_array_is_given(radii);
    SHEAF_TRY(sheaf_combine(group, &given, 1, MPI_INT, MPI_MAX));
    problem->has_radii = given;
    if (problem->table) {
        problem->points.has_values = true;
        return check_types(group, problem);
    }
    sheaf_share *askers = problem->separate ? &problem->queries : &problem->points;
    askers->values = *radii;
    askers->has_values = given;
    return check_radii(group, askers);
}

static sheaf_status check_weights(sheaf_mpi_group *group, const sheaf_problem *problem) {
    SHEAF_TRY(check_values(group, &problem->points, false, "weights"));
    return check_values(group, &problem->queries, false, "query_weights");
}

static sheaf_status read_cell(sheaf_mpi_group *group, const sheaf_tree_options *options,
                              sheaf_problem *problem) {
    sheaf_tree_options *tree = &problem->tree;
    SHEAF_TRY(sheaf_options_read(tree, sizeof *tree, options, "sheaf_tree_options", &group->error));
    tree->lazy = false;
    if (sheaf_array_is_given(&tree->cells) || sheaf_array_is_given(&tree->periodic_axes))
        return SHEAF_MISUSE(group, "%s: a distributed search takes cell and periodic instead",
                            sheaf_array_is_given(&tree->cells) ? "cells" : "periodic_axes");
    if (tree->offsets || tree->clouds || sheaf_array_is_given(&tree->batch))
        return SHEAF_MISUSE(group, "%s: a distributed search takes no batch of clouds",
                            tree->offsets                        ? "offsets"
                            : sheaf_array_is_given(&tree->batch) ? "batch"
                                                                 : "clouds");
    if (tree->boxsize)
        return SHEAF_MISUSE(group, "boxsize: a distributed search takes a periodic cell instead");
    SHEAF_TRY(sheaf_frame_make(tree, problem->dims, &problem->frame, &group->error));
    double cell[9];
    memcpy(cell, problem->frame.lattice.cell, sizeof cell);
    return check_terms(group, (sheaf_term[]){SHEAF_TERM(tree, periodic), {"cell", cell, 9}, {0}});
}

sheaf_status sheaf_problem_open(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                const sheaf_array *radii, const sheaf_term *terms,
                                sheaf_problem *problem) {
    sheaf_mpi_cloud given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, cloud, "sheaf_mpi_cloud", &group->error));
    if (!(problem->radius >= 0))
        return SHEAF_MISUSE(group, "radius is %g, but must be zero or more", problem->radius);
    if (problem->norm != 0 && problem->norm != 2)
        return SHEAF_MISUSE(group, "norm is %g, but a distributed search takes only 2",
                            problem->norm);
    if (given.by_region && !problem->has_rows)
        return SHEAF_MISUSE(group, "by_region is only for searches that give rows");
    problem->points.points = given.points;
    problem->points.ids = given.ids;
    problem->by_region = given.by_region;
    SHEAF_TRY(check_terms(group, terms));
    SHEAF_TRY(check_terms(group, (sheaf_term[]){SHEAF_TERM(problem, by_region), {0}}));
    SHEAF_TRY(survey_shares(group, problem));
    SHEAF_TRY(read_cell(group, given.tree, problem));
    SHEAF_TRY(radii ? take_radii(group, radii, problem) : check_weights(group, problem));
    SHEAF_TRY(check_ids(group, &problem->points));
    SHEAF_TRY(check_wrapping(group, &problem->frame.lattice, &problem->points, "point"));
    return check_wrapping(group, &problem->frame.lattice, &problem->queries, "query");
}

sheaf_status sheaf_problem_total(sheaf_mpi_group *group, const sheaf_problem *problem,
                                 sheaf_totals *totals) {
    int64_t sums[] = {problem->points.nonfinite, sheaf_askers(problem)->nonfinite,
                      group->report.tests, totals->stored, totals->needed};
    int64_t greatest[] = {totals->max_row, totals->strategy};
    SHEAF_TRY(sheaf_combine(group, sums, sizeof sums / sizeof *sums, MPI_INT64_T, MPI_SUM));
    SHEAF_TRY(sheaf_combine(group, greatest, 2, MPI_INT64_T, MPI_MAX));
    *totals = (sheaf_totals){.nonfinite_points = sums[0],
                             .nonfinite_queries = sums[1],
                             .tests = sums[2],
                             .stored = sums[3],
                             .needed = sums[4],
                             .max_row = greatest[0],
                             .strategy = greatest[1]};
    return SHEAF_OK;
}

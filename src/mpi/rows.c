/* Radius rows and counts. Owners search, and return the rows' lengths. Each rank then knows where
 * every entry belongs, and entries go from the local result to that place a piece at a time. */
#include "core/options.h"
#include "mpi/domain.h"
#include "mpi/keys.h"

#include <stdlib.h>

/* With no more than this part of a region in its halo, searching for the halo as well takes less
 * time than ordering the region's points a second time, as queries. Where some rows are far longer
 * than the mean the halo must be smaller still, since it may hold just those. */
enum { SMALL_HALO_PART = 8 };

typedef struct search {
    sheaf_domain domain;
    const sheaf_parcel *askers;
    sheaf_rows found;
    int32_t *found_rows; /* By local index: the row in `found`, or -1 in the halo. */
} search;

/* An array of entries, as one end of an exchange: whole rows, in the order of a route. */
typedef struct entries {
    int64_t count;
    int64_t *before;  /* For each of the `count` rows, and for their end: the entries before it. */
    int64_t *offsets; /* For each: where it is in the array. */
    int64_t *starts;  /* For each rank. */
    bool sending;
    char *array;
    size_t size;
    const int64_t *ids; /* If the array is of local indices: what they are sent as. */
} entries;

static sheaf_status search_locally(sheaf_mpi_group *group, search *s,
                                   sheaf_radius_options options) {
    sheaf_domain *d = &s->domain;
    const sheaf_parcel *askers = s->askers = d->problem.separate ? &d->queries : &d->points;
    SHEAF_TRY(sheaf_batch_tree(group, &d->problem, &d->points.all, &d->tree));
    bool needs_self = options.exclude_self || options.half || options.symmetric;
    double small_halo = (double)askers->owned / fmax(SMALL_HALO_PART, d->skew);
    bool selected =
        !d->problem.separate && !needs_self && (double)(askers->count - askers->owned) > small_halo;
    sheaf_batch_input queries = askers->all;
    if (selected)
        SHEAF_TRY(sheaf_parcel_select(group, askers, askers->is_owned, true, &queries));
    options.queries = selected || d->problem.separate ? queries.points : (sheaf_points){0};
    options.radii = queries.values;
    SHEAF_TRY(
        sheaf_group_local(group, sheaf_search_radius(group->ctx, d->tree, &options, &s->found)));
    group->report.tests = s->found.totals.tests;
    if (selected)
        sheaf_batch_drop(group, &queries);
    sheaf_batch_drop(group, &d->points.all);
    sheaf_batch_drop(group, &d->queries.all);

    SHEAF_TAKE(group, s->found_rows, askers->count, "returning results");
    for (int32_t i = 0, row = 0; i < askers->count; i++) {
        s->found_rows[i] = askers->is_owned[i] ? row : -1;
        row += askers->is_owned[i] || !selected;
    }
    return SHEAF_OK;
}

static int64_t length_found(const search *s, int64_t i) {
    int32_t row = s->found_rows[i];
    return row < 0 ? 0 : s->found.offsets[row + 1] - s->found.offsets[row];
}

static int64_t count_found(const search *s, int64_t i) {
    return s->found_rows[i] < 0 ? 0 : s->found.counts[s->found_rows[i]];
}

static sheaf_status return_numbers(sheaf_mpi_group *group, const search *s,
                                   int64_t (*number)(const search *, int64_t), int64_t **by_slot,
                                   int64_t *by_origin) {
    int64_t *by_local;
    SHEAF_TAKE(group, by_local, s->askers->count, "returning results");
    for (int64_t i = 0; i < s->askers->count; i++)
        by_local[i] = number(s, i);
    SHEAF_TRY(sheaf_parcel_return(group, s->askers, by_local, by_slot));
    sheaf_group_drop(group, by_local);
    sheaf_parcel_fold(s->askers, *by_slot, 0, by_origin);
    return SHEAF_OK;
}

static void move_entries(const sheaf_end *end, int64_t first, int64_t count, void *piece) {
    const entries *e = end->data;
    for (int64_t row = sheaf_last_at_most(e->before, e->count, first), done = 0; done < count;
         row++) {
        int64_t at = e->offsets[row] + (first + done - e->before[row]);
        int64_t run = sheaf_least(e->before[row + 1] - first, count) - done;
        char *packed = (char *)piece + (size_t)done * e->size;
        if (e->ids)
            for (int64_t k = 0; k < run; k++)
                ((int64_t *)piece)[done + k] = e->ids[((const int32_t *)e->array)[at + k]];
        else if (e->sending)
            memcpy(packed, e->array + (size_t)at * e->size, (size_t)run * e->size);
        else
            memcpy(e->array + (size_t)at * e->size, packed, (size_t)run * e->size);
        done += run;
    }
}

static sheaf_status begin_entries(sheaf_mpi_group *group, int64_t count, entries *e) {
    e->count = count;
    SHEAF_TAKE(group, e->before, count + 1, "returning results");
    SHEAF_TAKE(group, e->offsets, count, "returning results");
    SHEAF_TAKE(group, e->starts, group->ranks + 1, "returning results");
    e->before[0] = 0;
    return SHEAF_OK;
}

static sheaf_status plan_entries(sheaf_mpi_group *group, const search *s, sheaf_mpi_rows *rows,
                                 entries *from, entries *to) {
    const sheaf_parcel *askers = s->askers;
    int64_t *lengths = NULL;
    SHEAF_TAKE(group, rows->offsets, rows->count + 1, "the result");
    SHEAF_TRY(return_numbers(group, s, length_found, &lengths, rows->offsets + 1));
    rows->offsets[0] = 0;
    for (int64_t i = 0; i < rows->count; i++)
        rows->offsets[i + 1] += rows->offsets[i];

    SHEAF_TRY(begin_entries(group, askers->slots, to));
    for (int64_t slot = 0; slot < askers->slots; slot++) {
        to->before[slot + 1] = to->before[slot] + lengths[slot];
        to->offsets[slot] = rows->offsets[askers->origins[slot]];
    }
    sheaf_group_drop(group, lengths);
    SHEAF_TRY(begin_entries(group, askers->count, from));
    for (int64_t k = 0; k < askers->count; k++) {
        int32_t i = askers->places[k], row = s->found_rows[i];
        from->before[k + 1] = from->before[k] + length_found(s, i);
        from->offsets[k] = row < 0 ? 0 : s->found.offsets[row];
    }
    for (int rank = 0; rank <= group->ranks; rank++) {
        from->starts[rank] = from->before[askers->route.received[rank]];
        to->starts[rank] = to->before[askers->route.sent[rank]];
    }
    return SHEAF_OK;
}

static sheaf_status return_entries(sheaf_mpi_group *group, const search *s,
                                   const sheaf_radius_options *options, sheaf_mpi_rows *rows) {
    entries from = {.sending = true}, to = {0};
    SHEAF_TRY(plan_entries(group, s, rows, &from, &to));
    size_t dims = (size_t)s->domain.problem.dims;
    enum { IDS, DISTANCES, SHIFTS, VECTORS, ARRAYS };
    struct {
        bool wanted;
        size_t size;
        void *found, *returned;
    } arrays[ARRAYS] = {
        [IDS] = {true, sizeof(int64_t), s->found.indices, NULL},
        [DISTANCES] = {options->distances, sizeof(double), s->found.distances, NULL},
        [SHIFTS] = {options->shifts, dims * sizeof(int32_t), s->found.shifts, NULL},
        [VECTORS] = {options->vectors, dims * sizeof(double), s->found.vectors, NULL}};
    double bytes = 0;
    for (int a = 0; a < ARRAYS; a++)
        bytes += arrays[a].wanted ? (double)arrays[a].size * (double)rows->offsets[rows->count] : 0;
    SHEAF_TRY(sheaf_check_machines(group, bytes, "the result"));
    for (int a = 0; a < ARRAYS; a++) {
        if (!arrays[a].wanted)
            continue;
        from.size = to.size = arrays[a].size;
        SHEAF_TAKE_SIZED(group, to.array, rows->offsets[rows->count], to.size, "the result");
        arrays[a].returned = to.array;
        from.array = arrays[a].found;
        from.ids = a == IDS ? s->domain.points.ids : NULL;
        SHEAF_TRY(sheaf_exchange(group, to.size,
                                 (sheaf_end){from.starts, &from, NULL, move_entries},
                                 (sheaf_end){to.starts, &to, NULL, move_entries}));
    }
    rows->ids = arrays[IDS].returned;
    rows->distances = arrays[DISTANCES].returned;
    rows->shifts = arrays[SHIFTS].returned;
    rows->vectors = arrays[VECTORS].returned;
    return SHEAF_OK;
}

static sheaf_status return_rows(sheaf_mpi_group *group, const search *s,
                                const sheaf_radius_options *options, sheaf_mpi_rows *rows) {
    rows->count = s->askers->share->points.count;
    if (options->count_only || options->cap) {
        int64_t *by_slot = NULL;
        SHEAF_TAKE(group, rows->counts, rows->count, "the result");
        SHEAF_TRY(return_numbers(group, s, count_found, &by_slot, rows->counts));
        sheaf_group_drop(group, by_slot);
    }
    if (!options->count_only)
        SHEAF_TRY(return_entries(group, s, options, rows));

    sheaf_totals *totals = &rows->totals;
    for (int64_t i = 0; i < rows->count; i++) {
        int64_t length =
            options->count_only ? rows->counts[i] : rows->offsets[i + 1] - rows->offsets[i];
        totals->needed += length;
        totals->max_row = sheaf_greatest(totals->max_row, length);
    }
    totals->stored = options->count_only ? 0 : totals->needed;
    totals->strategy = s->found.totals.strategy;
    return sheaf_problem_total(group, &s->domain.problem, totals);
}

static sheaf_status search_radius(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                  const sheaf_radius_options *given, search *s,
                                  sheaf_mpi_rows *rows) {
    sheaf_radius_options options, *o = &options;
    SHEAF_TRY(sheaf_options_read(o, sizeof *o, given, "sheaf_radius_options", &group->error));
    if ((unsigned)options.memory > SHEAF_MEMORY_HOST)
        return SHEAF_MISUSE(group, "memory: the rows of a distributed search are in host memory");
    const char *unsupported = o->sum_radii                                 ? "sum_radii"
                              : o->table || o->type_count || o->types.data ? "a table"
                              : o->strict                                  ? "strict"
                              : o->edges                                   ? "edges"
                              : o->dtype && o->dtype != SHEAF_FLOAT64 ? "a dtype other than float64"
                                                                      : NULL;
    if (unsupported)
        return SHEAF_MISUSE(group, "a distributed search cannot go with %s", unsupported);
    const sheaf_term terms[] = {
        SHEAF_TERM(o, radius),    SHEAF_TERM(o, exclude_self), SHEAF_TERM(o, count_only),
        SHEAF_TERM(o, distances), SHEAF_TERM(o, sort),         SHEAF_TERM(o, cap),
        SHEAF_TERM(o, symmetric), SHEAF_TERM(o, half),         SHEAF_TERM(o, nearest_image),
        SHEAF_TERM(o, shifts),    SHEAF_TERM(o, vectors),      {0}};
    s->domain.problem = (sheaf_problem){.queries.points = options.queries,
                                        .radius = options.radius,
                                        .norm = options.norm,
                                        .symmetric = options.symmetric,
                                        .nearest_image = options.nearest_image};
    SHEAF_TRY(sheaf_problem_open(group, cloud, &options.radii, terms, &s->domain.problem));
    SHEAF_TRY(sheaf_domain_fill(group, &s->domain));
    SHEAF_TRY(search_locally(group, s, options));
    return return_rows(group, s, o, rows);
}

sheaf_status sheaf_mpi_search_radius(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                     const sheaf_radius_options *options, sheaf_mpi_rows *rows) {
    sheaf_mpi_rows_free(rows);
    if (!group)
        return SHEAF_ERROR_ARGUMENT;
    sheaf_group_enter(group);
    if (!rows)
        return sheaf_group_leave(group, SHEAF_MISUSE(group, "rows is NULL"));
    search s = {0};
    sheaf_mpi_rows made = {0};
    sheaf_status status = search_radius(group, cloud, options, &s, &made);
    if (status) /* Its arrays go with the call's other blocks. */
        memset(&made, 0, sizeof made);
    const void *arrays[] = {made.offsets, made.ids,    made.distances,
                            made.counts,  made.shifts, made.vectors};
    for (size_t a = 0; a < sizeof arrays / sizeof *arrays; a++)
        sheaf_group_keep(group, arrays[a]);
    sheaf_rows_free(&s.found);
    sheaf_tree_destroy(s.domain.tree);
    status = sheaf_group_leave(group, status);
    if (status)
        sheaf_mpi_rows_free(&made);
    *rows = made;
    return status;
}

void sheaf_mpi_rows_free(sheaf_mpi_rows *rows) {
    if (!rows)
        return;
    free(rows->offsets);
    free(rows->ids);
    free(rows->distances);
    free(rows->counts);
    free(rows->shifts);
    free(rows->vectors);
    *rows = (sheaf_mpi_rows){0};
}

/* Owners return the rows' lengths. Each rank then knows where every entry belongs, and entries go
 * from the local result to that place. Rows by region take the same way, all to their own rank. */
#include "mpi/rows.h"

#include "mpi/entries.h"

#include <stdlib.h>

/* With no more than this part of a region in its halo, searching for the halo as well takes less
 * time than ordering the region's points a second time, as queries. Where some rows are far longer
 * than the mean the halo must be smaller still, since it may hold just those. */
enum { SMALL_HALO_PART = 8 };

enum { OFFSETS, COUNTS, ROW_IDS, IDS, DISTANCES, SHIFTS, VECTORS, ARRAYS };

_Static_assert(sizeof((sheaf_mpi_rows){0}.capacities) == ARRAYS * sizeof(size_t),
               "each array has a capacity");

static const char WHAT[] = "returning results";

typedef struct array {
    void *data;
    size_t bytes;
} array;

typedef struct result {
    array earlier[ARRAYS]; /* The caller's, until they are reused or freed. */
    array arrays[ARRAYS];  /* Among the call's blocks. */
    int64_t count;
    sheaf_row_list from, to; /* The rows of the local result, and those of this one. */
    sheaf_totals totals;
} result;

sheaf_status sheaf_row_search_check(sheaf_mpi_group *group, const sheaf_row_search *search) {
    const sheaf_radius_options *o = &search->wanted;
    if ((unsigned)o->memory > SHEAF_MEMORY_HOST)
        return SHEAF_MISUSE(group, "memory: the rows of a distributed search are in host memory");
    const char *unsupported = o->edges_only                                ? "edges_only"
                              : o->edges                                   ? "edges"
                              : o->query_offsets                           ? "query_offsets"
                              : o->query_batch.data || o->query_batch.type ? "query_batch"
                                                                           : NULL;
    if (unsupported)
        return SHEAF_MISUSE(group, "a distributed search cannot go with %s", unsupported);
    return SHEAF_OK;
}

sheaf_status sheaf_row_search_begin(sheaf_mpi_group *group, sheaf_row_search *search,
                                    const sheaf_parcel *points, bool needs_self,
                                    sheaf_batch_input *queries) {
    sheaf_domain *d = &search->domain;
    search->searched = points;
    SHEAF_TRY(sheaf_batch_tree(group, &d->problem, &points->all, &d->tree));
    double small_halo = (double)points->owned / fmax(SMALL_HALO_PART, d->map.skew);
    if (d->problem.separate) {
        *queries = d->queries.all;
    } else if (needs_self || (double)(points->count - points->owned) <= small_halo) {
        *queries = (sheaf_batch_input){.values = points->all.values};
        search->has_halo_rows = true;
    } else {
        SHEAF_TRY(sheaf_parcel_select(group, points, points->is_owned, true, queries));
    }
    sheaf_group_drop(group, points->all.points.data);
    return SHEAF_OK;
}

/* For each point or query that this rank owns, in the order of their ids, its row in `found`. */
static void list_found(const sheaf_row_search *s, int64_t owned, int32_t *rows) {
    const bool *is_owned = s->has_halo_rows ? s->searched->is_owned : NULL;
    for (int32_t row = 0, k = 0; k < owned; row++) {
        rows[k] = row;
        k += !is_owned || is_owned[row];
    }
}

/* Puts those in the order of their arrival, if that is another. */
static sheaf_status order_by_arrival(sheaf_mpi_group *group, const sheaf_parcel *askers,
                                     int32_t *rows) {
    if (!askers->places)
        return SHEAF_OK;
    int32_t *by_local;
    SHEAF_TAKE(group, by_local, askers->count, WHAT);
    for (int64_t i = 0, k = 0; i < askers->count; i++)
        by_local[i] = askers->is_owned[i] ? rows[k++] : -1;
    for (int64_t arrival = 0, k = 0; k < askers->owned; arrival++)
        if (by_local[askers->places[arrival]] >= 0)
            rows[k++] = by_local[askers->places[arrival]];
    sheaf_group_drop(group, by_local);
    return SHEAF_OK;
}

/* The slots are not needed again, so those that went to an owner are listed in their place. */
static sheaf_status plan_return(sheaf_mpi_group *group, const sheaf_parcel *askers, result *r) {
    SHEAF_TRY(order_by_arrival(group, askers, r->from.rows));
    r->count = askers->share->points.count;
    r->to.rows = askers->origins;
    int64_t leaving = 0, arriving = 0;
    for (int rank = 0; rank < group->ranks; rank++) {
        const int64_t *sent = askers->route.sent + rank, *received = askers->route.received + rank;
        for (int64_t k = received[0], end = received[1]; k < end; k++)
            leaving += askers->is_owned[sheaf_parcel_place(askers, k)];
        for (int64_t slot = sent[0], end = sent[1]; slot < end; slot++) {
            r->to.rows[arriving] = askers->origins[slot];
            arriving += askers->owning[slot];
        }
        r->from.starts[rank + 1] = leaving;
        r->to.starts[rank + 1] = arriving;
    }
    return SHEAF_OK;
}

/* Memory that has been touched is far quicker to fill than new memory. */
static bool can_reuse(const result *r, int a, double bytes) {
    return bytes <= (double)r->earlier[a].bytes && (double)r->earlier[a].bytes <= 2 * bytes;
}

/* An array that has outgrown its memory may well grow again, so it then gets some to spare. */
static sheaf_status take_array(sheaf_mpi_group *group, result *r, int a, int64_t count,
                               size_t size) {
    enum { SPARE_PART = 16 };
    array earlier = r->earlier[a], *made = &r->arrays[a];
    bool reused = can_reuse(r, a, (double)count * (double)size);
    r->earlier[a].data = NULL;
    if (!reused)
        free(earlier.data);
    else if ((made->data = sheaf_group_adopt(group, earlier.data, earlier.bytes)))
        made->bytes = earlier.bytes;
    if (made->data)
        return SHEAF_OK;
    count += earlier.bytes && !group->host_limit ? count / SPARE_PART : 0;
    SHEAF_TAKE_SIZED(group, made->data, count, size, "the result");
    made->bytes = (size_t)count * size;
    return SHEAF_OK;
}

static sheaf_status plan_by_region(sheaf_mpi_group *group, const sheaf_parcel *askers, result *r) {
    const sheaf_share *share = askers->share;
    r->count = askers->owned + share->nonfinite;
    SHEAF_TAKE(group, r->to.rows, askers->owned, WHAT);
    for (int32_t k = 0; k < askers->owned; k++)
        r->to.rows[k] = k;
    for (int rank = group->rank + 1; rank <= group->ranks; rank++)
        r->from.starts[rank] = r->to.starts[rank] = askers->owned;

    SHEAF_TRY(take_array(group, r, ROW_IDS, r->count, sizeof(int64_t)));
    int64_t *ids = r->arrays[ROW_IDS].data, k = 0;
    for (int64_t i = 0; k < askers->owned; i++) {
        ids[k] = askers->ids[i];
        k += askers->is_owned[i];
    }
    for (int64_t i = 0; k < r->count; i++)
        if (!sheaf_share_point(share, i, (double[3]){0}))
            ids[k++] = sheaf_share_id(share, i);
    return SHEAF_OK;
}

static sheaf_status plan_rows(sheaf_mpi_group *group, const sheaf_row_search *s, result *r) {
    const sheaf_parcel *askers = sheaf_domain_askers(&s->domain);
    sheaf_route route;
    SHEAF_TRY(sheaf_route_begin(group, &route));
    r->from = (sheaf_row_list){.starts = route.sent, .offsets = s->found.offsets};
    r->to = (sheaf_row_list){.starts = route.received};
    SHEAF_TAKE(group, r->from.rows, askers->owned, WHAT);
    list_found(s, askers->owned, r->from.rows);
    return s->domain.problem.by_region ? plan_by_region(group, askers, r)
                                       : plan_return(group, askers, r);
}

static void pack_lengths(const sheaf_end *end, int rank, int64_t first, int64_t count,
                         void *piece) {
    (void)rank;
    const int64_t *offsets = end->data;
    const int32_t *rows = end->places + first;
    for (int64_t k = 0; k < count; k++)
        ((int64_t *)piece)[k] = offsets[rows[k] + 1] - offsets[rows[k]];
}

/* Gives each row a number, or zero if it is of a point that is not finite. */
static sheaf_status return_numbers(sheaf_mpi_group *group, const sheaf_row_search *s,
                                   const result *r, sheaf_end from, int64_t *numbers) {
    if (sheaf_askers(&s->domain.problem)->nonfinite)
        memset(numbers, 0, (size_t)r->count * sizeof *numbers);
    from.starts = r->from.starts;
    from.places = r->from.rows;
    return sheaf_exchange(group, sizeof *numbers, from,
                          (sheaf_end){r->to.starts, numbers, r->to.rows, NULL});
}

static void add_up(const int64_t *lengths, int64_t count, sheaf_totals *totals) {
    int64_t sum = 0, most = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += lengths[i];
        most = sheaf_greatest(most, lengths[i]);
    }
    totals->needed = sum;
    totals->max_row = most;
}

static sheaf_status return_offsets(sheaf_mpi_group *group, const sheaf_row_search *s, result *r) {
    SHEAF_TRY(take_array(group, r, OFFSETS, r->count + 1, sizeof(int64_t)));
    int64_t *offsets = r->arrays[OFFSETS].data;
    SHEAF_TRY(return_numbers(
        group, s, r, (sheaf_end){.data = s->found.offsets, .move = pack_lengths}, offsets + 1));
    add_up(offsets + 1, r->count, &r->totals);
    offsets[0] = 0;
    for (int64_t i = 1, sum = 0, count = r->count; i <= count; i++)
        offsets[i] = sum += offsets[i];
    r->totals.stored = r->totals.needed;
    r->to.offsets = offsets;
    return SHEAF_OK;
}

static sheaf_status return_entries(sheaf_mpi_group *group, const sheaf_row_search *s, result *r) {
    const sheaf_radius_options *o = &s->wanted;
    const sheaf_rows *found = &s->found;
    bool narrow = o->dtype == SHEAF_FLOAT32;
    size_t dims = (size_t)s->domain.problem.dims, real = sheaf_real_size(!narrow);
    const size_t sizes[ARRAYS] = {[IDS] = sizeof(int64_t),
                                  [DISTANCES] = o->distances * real,
                                  [SHIFTS] = o->shifts * dims * sizeof(int32_t),
                                  [VECTORS] = o->vectors * dims * real};
    void *const columns[ARRAYS] = {
        [DISTANCES] = narrow ? (void *)found->distances_f32 : found->distances,
        [SHIFTS] = found->shifts,
        [VECTORS] = narrow ? (void *)found->vectors_f32 : found->vectors};
    double new_bytes = 0;
    for (int a = IDS; a < ARRAYS; a++) {
        double bytes = (double)sizes[a] * (double)r->totals.stored;
        if (can_reuse(r, a, bytes))
            continue;
        free(r->earlier[a].data);
        r->earlier[a].data = NULL;
        new_bytes += bytes;
    }
    SHEAF_TRY(sheaf_check_machines(group, new_bytes, "the result"));
    for (int a = IDS; a < ARRAYS; a++)
        if (sizes[a])
            SHEAF_TRY(take_array(group, r, a, r->totals.stored, sizes[a]));

    SHEAF_TRY(sheaf_row_list_measure(group, &r->from));
    SHEAF_TRY(sheaf_row_list_measure(group, &r->to));
    sheaf_index_ids of = {s->searched->ids, s->searched->count,
                          s->domain.problem.points.greatest_id};
    SHEAF_TRY(sheaf_move_ids(group, &r->from, found, &of, &r->to, r->arrays[IDS].data));
    for (int a = DISTANCES; a < ARRAYS; a++)
        if (sizes[a])
            SHEAF_TRY(sheaf_move_entries(group, sizes[a], &r->from, columns[a], &r->to,
                                         r->arrays[a].data));
    return SHEAF_OK;
}

static sheaf_status return_rows(sheaf_mpi_group *group, const sheaf_row_search *s, result *r) {
    sheaf_group_time(group, &group->report.exchange_seconds);
    SHEAF_TRY(plan_rows(group, s, r));
    if (s->wanted.count_only || s->wanted.cap) {
        SHEAF_TRY(take_array(group, r, COUNTS, r->count, sizeof(int64_t)));
        SHEAF_TRY(return_numbers(group, s, r, (sheaf_end){.data = s->found.counts},
                                 r->arrays[COUNTS].data));
    }
    if (s->wanted.count_only) {
        add_up(r->arrays[COUNTS].data, r->count, &r->totals);
    } else {
        SHEAF_TRY(return_offsets(group, s, r));
        SHEAF_TRY(return_entries(group, s, r));
    }
    r->totals.strategy = s->found.totals.strategy;
    return sheaf_problem_total(group, &s->domain.problem, &r->totals);
}

/* Takes the arrays out of `rows`, which may be NULL. */
static void empty_rows(sheaf_mpi_rows *rows, array arrays[ARRAYS]) {
    if (!rows)
        return;
    void *const data[ARRAYS] = {
        [OFFSETS] = rows->offsets,
        [COUNTS] = rows->counts,
        [ROW_IDS] = rows->row_ids,
        [IDS] = rows->ids,
        [DISTANCES] = rows->distances ? (void *)rows->distances : rows->distances_f32,
        [SHIFTS] = rows->shifts,
        [VECTORS] = rows->vectors ? (void *)rows->vectors : rows->vectors_f32};
    for (int a = 0; a < ARRAYS; a++)
        arrays[a] = (array){data[a], data[a] ? rows->capacities[a] : 0};
    *rows = (sheaf_mpi_rows){0};
}

static void free_arrays(const array arrays[ARRAYS]) {
    for (int a = 0; a < ARRAYS; a++)
        free(arrays[a].data);
}

void sheaf_mpi_rows_free(sheaf_mpi_rows *rows) {
    array arrays[ARRAYS] = {{0}};
    empty_rows(rows, arrays);
    free_arrays(arrays);
}

static void hand_over(sheaf_mpi_group *group, const result *r, bool narrow, sheaf_mpi_rows *rows) {
    void *distances = r->arrays[DISTANCES].data, *vectors = r->arrays[VECTORS].data;
    *rows = (sheaf_mpi_rows){.count = r->count,
                             .offsets = r->arrays[OFFSETS].data,
                             .counts = r->arrays[COUNTS].data,
                             .row_ids = r->arrays[ROW_IDS].data,
                             .ids = r->arrays[IDS].data,
                             .shifts = r->arrays[SHIFTS].data,
                             .distances = narrow ? NULL : distances,
                             .vectors = narrow ? NULL : vectors,
                             .distances_f32 = narrow ? distances : NULL,
                             .vectors_f32 = narrow ? vectors : NULL,
                             .totals = r->totals};
    for (int a = 0; a < ARRAYS; a++) {
        rows->capacities[a] = r->arrays[a].bytes;
        sheaf_group_keep(group, r->arrays[a].data);
    }
}

sheaf_status sheaf_mpi_rows_find(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                 sheaf_row_finder *find, const void *options,
                                 sheaf_mpi_rows *rows) {
    if (!group) {
        sheaf_mpi_rows_free(rows);
        return SHEAF_ERROR_ARGUMENT;
    }
    sheaf_group_enter(group);
    if (!rows)
        return sheaf_group_leave(group, SHEAF_MISUSE(group, "rows is NULL"));
    sheaf_row_search s = {0};
    result r = {0};
    empty_rows(rows, r.earlier);
    sheaf_status status = find(group, cloud, options, &s);
    if (status == SHEAF_OK)
        status = return_rows(group, &s, &r);
    if (status == SHEAF_OK)
        hand_over(group, &r, s.wanted.dtype == SHEAF_FLOAT32, rows);
    free_arrays(r.earlier);
    sheaf_rows_free(&s.found);
    sheaf_tree_destroy(s.domain.tree);
    status = sheaf_group_leave(group, status);
    if (status)
        sheaf_mpi_rows_free(rows);
    return status;
}

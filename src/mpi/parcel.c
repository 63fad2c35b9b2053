#include "mpi/parcel.h"

#include "mpi/keys.h"

#include <inttypes.h>

sheaf_status sheaf_parcel_fill(sheaf_mpi_group *group, const sheaf_share *share,
                               sheaf_copy_lister *list, void *data, sheaf_parcel *parcel) {
    *parcel = (sheaf_parcel){.share = share};
    SHEAF_TRY(sheaf_route_begin(group, &parcel->route));
    list(data, parcel, parcel->route.sent + 1);
    SHEAF_TRY(sheaf_route_finish(group, &parcel->route));

    int64_t *next;
    parcel->slots = parcel->route.sent[group->ranks];
    SHEAF_TAKE(group, next, group->ranks, "partitioning");
    SHEAF_TAKE(group, parcel->origins, parcel->slots, "partitioning");
    SHEAF_TAKE(group, parcel->owning, parcel->slots, "partitioning");
    memcpy(next, parcel->route.sent, (size_t)group->ranks * sizeof *next);
    list(data, parcel, next);
    sheaf_group_drop(group, next);
    return SHEAF_OK;
}

static void pack_ids(const sheaf_end *end, int rank, int64_t first, int64_t count, void *piece) {
    (void)rank;
    const sheaf_share share = *(const sheaf_share *)end->data;
    for (int64_t k = 0; k < count; k++)
        ((int64_t *)piece)[k] = sheaf_share_id(&share, end->places[first + k]);
}

static void pack_values(const sheaf_end *end, int rank, int64_t first, int64_t count, void *piece) {
    (void)rank;
    for (int64_t k = 0; k < count; k++)
        ((double *)piece)[k] = sheaf_share_value(end->data, end->places[first + k]);
}

static void pack_points(const sheaf_end *end, int rank, int64_t first, int64_t count, void *piece) {
    (void)rank;
    const sheaf_share share = *(const sheaf_share *)end->data;
    for (int64_t k = 0, dims = share.points.dims; k < count; k++) {
        double xyz[3];
        sheaf_share_point(&share, end->places[first + k], xyz);
        SHEAF_UNROLL
        for (int a = 0; a < 3; a++)
            if (a < dims)
                sheaf_real_set(piece, k * dims + a, share.type == SHEAF_FLOAT64, xyz[a]);
    }
}

/* Until the parcel has its places, items stay in the order of their arrival. */
static sheaf_status deliver(sheaf_mpi_group *group, const sheaf_parcel *parcel, size_t size,
                            sheaf_end from, void **arrived) {
    SHEAF_TAKE_SIZED(group, *arrived, parcel->count, size, "a region and its halo");
    from.starts = parcel->route.sent;
    return sheaf_exchange(group, size, from,
                          (sheaf_end){parcel->route.received, *arrived, parcel->places, NULL});
}

static int64_t repeated_id(const sheaf_keys *keys) {
    int64_t k = 0;
    for (; keys->distinct[keys->places[k]] >= 0; k++)
        keys->distinct[keys->places[k]] = ~keys->distinct[keys->places[k]];
    return ~keys->distinct[keys->places[k]];
}

static sheaf_status send_ids(sheaf_mpi_group *group, sheaf_parcel *parcel, sheaf_end from) {
    void *ids = NULL;
    from.move = pack_ids;
    SHEAF_TRY(deliver(group, parcel, sizeof(int64_t), from, &ids));
    parcel->ids = ids;
    int64_t rising = 1;
    while (rising < parcel->count && parcel->ids[rising - 1] < parcel->ids[rising])
        rising++;
    if (rising >= parcel->count)
        return SHEAF_OK;
    sheaf_keys keys;
    SHEAF_TRY(sheaf_keys_make(group, ids, parcel->count, &keys));
    sheaf_group_drop(group, ids);
    if (keys.count < parcel->count)
        return SHEAF_MISUSE(group, "two points have the id %" PRId64, repeated_id(&keys));
    parcel->ids = keys.distinct;
    parcel->places = keys.places;
    return SHEAF_OK;
}

sheaf_status sheaf_parcel_send(sheaf_mpi_group *group, int32_t dims, sheaf_parcel *parcel) {
    const sheaf_share *share = parcel->share;
    int64_t count = parcel->count = parcel->route.received[group->ranks];
    if (count > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&group->error, SHEAF_ERROR_LIMIT,
                          "a region and its halo have %" PRId64 " points, past the limit of %d",
                          count, SHEAF_MAX_POINTS);
    sheaf_group_time(group, &group->report.exchange_seconds);
    sheaf_end from = {.data = (void *)share, .places = parcel->origins};
    SHEAF_TRY(send_ids(group, parcel, from));

    void *arrived = NULL;
    SHEAF_TRY(deliver(group, parcel, sizeof(bool), (sheaf_end){.data = parcel->owning}, &arrived));
    parcel->is_owned = arrived;
    for (int64_t i = 0; i < count; i++)
        parcel->owned += parcel->is_owned[i];

    from.move = pack_points;
    SHEAF_TRY(
        deliver(group, parcel, (size_t)(dims * sheaf_type_size(share->type)), from, &arrived));
    parcel->all.points =
        (sheaf_points){.data = arrived, .count = count, .dims = dims, .type = share->type};
    if (!share->has_values)
        return SHEAF_OK;
    from.move = pack_values;
    SHEAF_TRY(deliver(group, parcel, sizeof(double), from, &arrived));
    parcel->all.values = sheaf_host_array(arrived, count, SHEAF_FLOAT64);
    return SHEAF_OK;
}

void sheaf_parcel_drop(sheaf_mpi_group *group, const sheaf_parcel *parcel) {
    const void *blocks[] = {parcel->origins, parcel->owning, parcel->places, parcel->ids,
                            parcel->is_owned};
    for (size_t b = 0; b < sizeof blocks / sizeof *blocks; b++)
        sheaf_group_drop(group, blocks[b]);
    sheaf_route_drop(group, &parcel->route);
    sheaf_batch_drop(group, &parcel->all);
}

sheaf_share sheaf_parcel_share(const sheaf_parcel *parcel) {
    sheaf_share share = {
        .points = parcel->all.points, .ids = parcel->ids, .type = parcel->all.points.type};
    share.points.axis_stride = sheaf_type_size(share.type);
    share.points.stride = share.points.dims * share.points.axis_stride;
    return share;
}

sheaf_status sheaf_parcel_forward(sheaf_mpi_group *group, const sheaf_parcel *parcel, size_t size,
                                  const void *by_origin, void **by_local) {
    return deliver(group, parcel, size,
                   (sheaf_end){.data = (void *)by_origin, .places = parcel->origins}, by_local);
}

sheaf_status sheaf_parcel_return(sheaf_mpi_group *group, const sheaf_parcel *parcel,
                                 const int64_t *by_local, int64_t **by_slot) {
    sheaf_group_time(group, &group->report.exchange_seconds);
    SHEAF_TAKE(group, *by_slot, parcel->slots, "returning results");
    sheaf_end from = {parcel->route.received, (void *)by_local, parcel->places, NULL};
    return sheaf_exchange(group, sizeof *by_local, from,
                          (sheaf_end){.starts = parcel->route.sent, .data = *by_slot});
}

void sheaf_parcel_fold(const sheaf_parcel *parcel, const int64_t *by_slot, int64_t least,
                       int64_t *by_origin) {
    for (int64_t i = 0; i < parcel->share->points.count; i++)
        by_origin[i] = least;
    for (int64_t slot = 0; slot < parcel->slots; slot++) {
        int64_t *greatest = &by_origin[parcel->origins[slot]];
        *greatest = sheaf_greatest(*greatest, by_slot[slot]);
    }
}

static sheaf_status pick(sheaf_mpi_group *group, const sheaf_batch_input *batch, size_t size,
                         const void **data) {
    char *picked;
    SHEAF_TAKE_SIZED(group, picked, batch->points.count, size, "a selection of points");
    for (int64_t k = 0; k < batch->points.count; k++)
        memcpy(picked + (size_t)k * size, (const char *)*data + (size_t)batch->members[k] * size,
               size);
    *data = picked;
    return SHEAF_OK;
}

sheaf_status sheaf_parcel_select(sheaf_mpi_group *group, const sheaf_parcel *parcel,
                                 const bool *marks, bool wanted, sheaf_batch_input *batch) {
    int64_t count = 0;
    for (int64_t i = 0; i < parcel->count; i++)
        count += marks[i] == wanted;
    *batch = parcel->all;
    SHEAF_TAKE(group, batch->members, count, "a selection of points");
    for (int64_t i = 0, k = 0; i < parcel->count; i++)
        if (marks[i] == wanted)
            batch->members[k++] = (int32_t)i;
    sheaf_points *points = &batch->points;
    points->count = count;
    SHEAF_TRY(
        pick(group, batch, (size_t)(points->dims * sheaf_type_size(points->type)), &points->data));
    if (!batch->values.data)
        return SHEAF_OK;
    batch->values.count = count;
    return pick(group, batch, sizeof(double), &batch->values.data);
}

void sheaf_batch_drop(sheaf_mpi_group *group, const sheaf_batch_input *batch) {
    sheaf_group_drop(group, batch->points.data);
    sheaf_group_drop(group, batch->values.data);
    sheaf_group_drop(group, batch->members);
}

sheaf_status sheaf_batch_tree(sheaf_mpi_group *group, const sheaf_problem *problem,
                              const sheaf_batch_input *batch, sheaf_tree **tree) {
    sheaf_group_time(group, &group->report.build_seconds);
    sheaf_tree_destroy(*tree);
    SHEAF_TRY(sheaf_group_local(group,
                                sheaf_tree_build(group->ctx, batch->points, &problem->tree, tree)));
    SHEAF_TRY(sheaf_group_local(group, sheaf_context_wait(group->ctx)));
    group->report.builder = sheaf_tree_builder(*tree);
    sheaf_group_time(group, &group->report.search_seconds);
    return SHEAF_OK;
}

sheaf_status sheaf_stream_rows(sheaf_mpi_group *group, const sheaf_tree *tree,
                               const sheaf_radius_options *options, sheaf_row_consumer *consume,
                               void *data) {
    enum { BUDGET = 64 << 20 };
    sheaf_row_stream stream = SHEAF_ROW_STREAM(.consume = consume, .data = data, .budget = BUDGET);
    sheaf_totals totals = {0};
    sheaf_status status = sheaf_search_radius_chunks(group->ctx, tree, options, &stream, &totals);
    group->report.tests += totals.tests;
    return sheaf_group_local(group, status);
}

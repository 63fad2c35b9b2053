/* In a round, every root that is linked to a lesser one takes the least for its parent, and parents
 * are then replaced by theirs until all are roots. Two rounds at least halve the roots that have
 * links, and each jump halves every path, so even a chain through all ranks takes few steps. */
#include "mpi/sets.h"

#include "mpi/messages.h"

#include <string.h>

enum { SAMPLES_A_RANK = 64, MOST_SAMPLES = 1 << 20 };

static const char WHAT[] = "joining clusters";

/* Some names, taken to their homes. Each goes once, so that a large set troubles no home. */
typedef struct visit {
    int64_t count;
    sheaf_keys keys;
    sheaf_route route;
    int64_t arrivals;
    int64_t *arrived; /* The names, and once they have been looked up their places at home. */
} visit;

typedef int64_t fold(int64_t a, int64_t b);

static int64_t sum_of(int64_t a, int64_t b) {
    return a + b;
}

static sheaf_status send_home(sheaf_mpi_group *group, const visit *v, int64_t *by_key,
                              int64_t **by_arrival) {
    SHEAF_TAKE(group, *by_arrival, v->arrivals, WHAT);
    return sheaf_exchange(group, sizeof *by_key,
                          (sheaf_end){.starts = v->route.sent, .data = by_key},
                          (sheaf_end){.starts = v->route.received, .data = *by_arrival});
}

static sheaf_status travel(sheaf_mpi_group *group, const sheaf_sets *sets, const int64_t *names,
                           int64_t count, visit *v) {
    v->count = count;
    SHEAF_TRY(sheaf_keys_make(group, names, count, &v->keys));
    SHEAF_TRY(sheaf_route_begin(group, &v->route));
    for (int64_t k = 0; k < v->keys.count; k++)
        v->route.sent[sheaf_last_at_most(sets->bounds, group->ranks, v->keys.distinct[k]) + 1]++;
    SHEAF_TRY(sheaf_route_finish(group, &v->route));
    v->arrivals = v->route.received[group->ranks];
    return send_home(group, v, v->keys.distinct, &v->arrived);
}

static sheaf_status begin_visit(sheaf_mpi_group *group, const sheaf_sets *sets,
                                const int64_t *names, int64_t count, visit *v) {
    SHEAF_TRY(travel(group, sets, names, count, v));
    /* Each rank's names rise, so a short stretch after one usually holds the next. */
    for (int64_t k = 0, last = 0; k < v->arrivals; k++) {
        int64_t name = v->arrived[k], end = sheaf_least(last + 4 * group->ranks, sets->count);
        bool near = sets->names[last] <= name && name <= sets->names[end - 1];
        v->arrived[k] = last = near
                                   ? last + sheaf_last_at_most(sets->names + last, end - last, name)
                                   : sheaf_last_at_most(sets->names, sets->count, name);
    }
    return SHEAF_OK;
}

static void end_visit(sheaf_mpi_group *group, const visit *v) {
    sheaf_keys_drop(group, &v->keys);
    sheaf_route_drop(group, &v->route);
    sheaf_group_drop(group, v->arrived);
}

/* Gives each name of the visit its number in `at_home`. */
static sheaf_status fetch(sheaf_mpi_group *group, const visit *v, const int64_t *at_home,
                          int64_t *values) {
    int64_t *by_arrival, *by_key;
    SHEAF_TAKE(group, by_arrival, v->arrivals, WHAT);
    SHEAF_TAKE(group, by_key, v->keys.count, WHAT);
    for (int64_t k = 0; k < v->arrivals; k++)
        by_arrival[k] = at_home[v->arrived[k]];
    SHEAF_TRY(sheaf_exchange(group, sizeof *by_key,
                             (sheaf_end){.starts = v->route.received, .data = by_arrival},
                             (sheaf_end){.starts = v->route.sent, .data = by_key}));
    for (int64_t i = 0; i < v->count; i++)
        values[i] = by_key[v->keys.places[i]];
    sheaf_group_drop(group, by_arrival);
    sheaf_group_drop(group, by_key);
    return SHEAF_OK;
}

/* Folds a value for each name of the visit into its number in `at_home`. */
static sheaf_status post(sheaf_mpi_group *group, const visit *v, const int64_t *values, fold *with,
                         int64_t neutral, int64_t *at_home) {
    int64_t *by_arrival = NULL, *by_key;
    SHEAF_TAKE(group, by_key, v->keys.count, WHAT);
    for (int64_t k = 0; k < v->keys.count; k++)
        by_key[k] = neutral;
    for (int64_t i = 0; i < v->count; i++)
        by_key[v->keys.places[i]] = with(by_key[v->keys.places[i]], values[i]);
    SHEAF_TRY(send_home(group, v, by_key, &by_arrival));
    for (int64_t k = 0; k < v->arrivals; k++)
        at_home[v->arrived[k]] = with(at_home[v->arrived[k]], by_arrival[k]);
    sheaf_group_drop(group, by_arrival);
    sheaf_group_drop(group, by_key);
    return SHEAF_OK;
}

/* From evenly spaced names of all ranks, so that ids may be spread in any way. */
static sheaf_status choose_bounds(sheaf_mpi_group *group, const int64_t *names, int64_t count,
                                  sheaf_sets *sets) {
    int64_t first = 0, total = 0, drawn = 0, *own, ranks = group->ranks;
    SHEAF_TRY(sheaf_count_up(group, count, &first, &total));
    int64_t step = total / sheaf_least(SAMPLES_A_RANK * ranks, MOST_SAMPLES) + 1;
    SHEAF_TAKE(group, own, count / step + 1, WHAT);
    for (int64_t i = sheaf_round_up(first, step) - first; i < count; i += step)
        own[drawn++] = names[i];
    void *all = NULL;
    sheaf_keys sample;
    SHEAF_TRY(sheaf_pool_samples(group, own, drawn, sizeof *own, &all, &total));
    SHEAF_TRY(sheaf_keys_make(group, all, total, &sample));
    SHEAF_TAKE(group, sets->bounds, ranks, WHAT);
    for (int64_t rank = 0; rank < ranks; rank++)
        sets->bounds[rank] = rank && total ? sample.distinct[rank * sample.count / ranks] : 0;
    sheaf_keys_drop(group, &sample);
    sheaf_group_drop(group, all);
    sheaf_group_drop(group, own);
    return SHEAF_OK;
}

sheaf_status sheaf_sets_make(sheaf_mpi_group *group, const int64_t *names, int64_t count,
                             sheaf_sets *sets) {
    visit v;
    sheaf_keys here;
    SHEAF_TRY(choose_bounds(group, names, count, sets));
    SHEAF_TRY(travel(group, sets, names, count, &v));
    SHEAF_TRY(sheaf_keys_make(group, v.arrived, v.arrivals, &here));
    end_visit(group, &v);
    sheaf_group_drop(group, here.places);
    sets->count = here.count;
    sets->names = here.distinct;
    SHEAF_TAKE(group, sets->parents, sets->count, WHAT);
    memcpy(sets->parents, sets->names, (size_t)sets->count * sizeof *sets->names);
    return SHEAF_OK;
}

sheaf_status sheaf_sets_find(sheaf_mpi_group *group, const sheaf_sets *sets, int64_t *names,
                             int64_t count) {
    visit v;
    SHEAF_TRY(begin_visit(group, sets, names, count, &v));
    SHEAF_TRY(fetch(group, &v, sets->parents, names));
    end_visit(group, &v);
    return SHEAF_OK;
}

/* Leaves every parent a root. */
static sheaf_status jump(sheaf_mpi_group *group, const sheaf_sets *sets) {
    int64_t *ancestors;
    SHEAF_TAKE(group, ancestors, sets->count, WHAT);
    for (int moved = true; moved;) {
        int64_t children = 0;
        for (int64_t i = 0; i < sets->count; i++)
            if (sets->parents[i] != sets->names[i])
                ancestors[children++] = sets->parents[i];
        SHEAF_TRY(sheaf_sets_find(group, sets, ancestors, children));
        moved = false;
        for (int64_t i = 0, k = 0; k < children; i++)
            if (sets->parents[i] != sets->names[i]) {
                moved |= sets->parents[i] != ancestors[k];
                sets->parents[i] = ancestors[k++];
            }
        SHEAF_TRY(sheaf_combine(group, &moved, 1, MPI_INT, MPI_MAX));
    }
    sheaf_group_drop(group, ancestors);
    return SHEAF_OK;
}

/* The links are between roots. Offering each end the lesser of the two changes only the greater. */
static sheaf_status hook(sheaf_mpi_group *group, const sheaf_sets *sets, int64_t *links,
                         int64_t count) {
    visit v;
    SHEAF_TRY(begin_visit(group, sets, links, 2 * count, &v));
    for (int64_t k = 0; k < 2 * count; k += 2)
        links[k] = links[k + 1] = sheaf_least(links[k], links[k + 1]);
    SHEAF_TRY(post(group, &v, links, sheaf_least, INT64_MAX, sets->parents));
    SHEAF_TRY(jump(group, sets));
    SHEAF_TRY(fetch(group, &v, sets->parents, links));
    end_visit(group, &v);
    return SHEAF_OK;
}

sheaf_status sheaf_sets_join(sheaf_mpi_group *group, const sheaf_sets *sets, int64_t *links,
                             int64_t count) {
    for (;;) {
        int64_t open = 0;
        for (int64_t k = 0; k < 2 * count; k += 2)
            if (links[k] != links[k + 1])
                memmove(&links[2 * open++], &links[k], 2 * sizeof *links);
        count = open;
        SHEAF_TRY(sheaf_combine(group, &open, 1, MPI_INT64_T, MPI_MAX));
        if (!open)
            return SHEAF_OK;
        SHEAF_TRY(hook(group, sets, links, count));
    }
}

sheaf_status sheaf_sets_number(sheaf_mpi_group *group, const sheaf_sets *sets, int64_t *names,
                               const int64_t *sizes, int64_t count, int64_t least, int64_t most,
                               sheaf_totals *totals) {
    visit v;
    int64_t *at_home, first = 0, all = 0;
    SHEAF_TRY(begin_visit(group, sets, names, count, &v));
    SHEAF_TAKE(group, at_home, sets->count, WHAT);
    memset(at_home, 0, (size_t)sets->count * sizeof *at_home);
    SHEAF_TRY(post(group, &v, sizes, sum_of, 0, at_home));
    for (int64_t i = 0; i < sets->count; i++) {
        if (sets->parents[i] != sets->names[i] || at_home[i] < least || at_home[i] > most) {
            at_home[i] = -1;
            continue;
        }
        totals->needed++;
        totals->stored += at_home[i];
        totals->max_row = sheaf_greatest(totals->max_row, at_home[i]);
    }
    SHEAF_TRY(sheaf_count_up(group, totals->needed, &first, &all));
    for (int64_t i = 0; i < sets->count; i++)
        if (at_home[i] >= 0)
            at_home[i] = first++;
    SHEAF_TRY(fetch(group, &v, at_home, names));
    sheaf_group_drop(group, at_home);
    end_visit(group, &v);
    return SHEAF_OK;
}

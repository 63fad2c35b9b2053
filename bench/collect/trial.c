/* A trial's memory, its true rows, and the rule that nothing is timed until it is right. */
#include "trial.h"

#include "support/device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static space space_of(const trial *t) {
    return (space){t->gpu, NULL};
}

static void *array_of(const trial *t, int64_t count, size_t size) {
    return space_allocate(space_of(t), (size_t)count * size);
}

void trial_open(trial *t) {
    int64_t items = (int64_t)1 << t->size, values = items << ARRAY_SHIFT;
    /* The most records are DENSE's: 24 for each of a quarter of the items. */
    t->capacity = 6 * items + 2 * MAX_BINS;
    t->values = array_of(t, values, sizeof *t->values);
    t->lengths = array_of(t, values, sizeof *t->lengths);
    t->offsets = array_of(t, values + 1, sizeof *t->offsets);
    t->owners = array_of(t, t->capacity, sizeof *t->owners);
    t->records = array_of(t, t->capacity, sizeof *t->records);
    t->places = array_of(t, items + 1, sizeof *t->places);
    t->counts = array_of(t, items + 1, sizeof *t->counts);
    t->totals = array_of(t, 1, sizeof *t->totals);
    t->reduction = array_of(t, 1, sizeof *t->reduction);
}

void trial_close(trial *t) {
    void *arrays[] = {t->values, t->lengths, t->offsets, t->owners,   t->records,
                      t->places, t->counts,  t->totals,  t->reduction};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        space_free(space_of(t), arrays[i]);
}

sheaf_output output_of(const trial *t) {
    sheaf_output output = SHEAF_OUTPUT(.capacity = t->total, .records = t->records);
    if (t->gpu) {
        output.memory = SHEAF_MEMORY_DEVICE;
        output.device_totals = t->totals;
    }
    if (t->rows && t->any_order) {
        output.starts = t->places;
        output.counts = t->counts;
    } else if (t->rows) {
        output.offsets = t->places;
    }
    return output;
}

sheaf_totals *host_totals(const trial *t) {
    return t->gpu ? NULL : t->totals;
}

sheaf_totals fetch_totals(const trial *t) {
    sheaf_totals totals;
    space_read(space_of(t), &totals, t->totals, sizeof totals);
    return totals;
}

void find_offsets(trial *t) {
    int64_t groups = (t->items + GROUP - 1) / GROUP, start = 0;
    size_t bytes = (size_t)groups * sizeof *t->counts;
    t->total = (int64_t)write_lengths(t, t->items);
    sum_groups(t, groups);
    int64_t *sums = space_fetch(space_of(t), t->counts, bytes);
    for (int64_t group = 0; group < groups; group++) {
        int64_t sum = sums[group];
        sums[group] = start;
        start += sum;
    }
    space_write(space_of(t), t->counts, sums, bytes);
    free(sums);
    write_offsets(t, groups);
}

void find_rows(trial *t) {
    find_offsets(t);
    if (t->total > t->capacity)
        die("the workload has more records than there is room for");
    spoil_owners(t, t->total);
    own_short_rows(t, t->items);
    own_the_rest(t, t->total);
    t->checksum = hash_truth(t, t->total);
}

const char *check_rows(const trial *t) {
    sheaf_totals totals = fetch_totals(t);
    if (!t->peer && totals.fault)
        return "it reports a fault";
    if (totals.needed != t->total || (!t->peer && totals.stored != t->total))
        return "the total is wrong";
    if (t->rows && wrong_rows(t, t->any_order ? t->items : t->items + 1))
        return "a row has the wrong length or place";
    if ((t->rows || !t->any_order) && wrong_records(t, t->total))
        return "a record is wrong or out of place";
    if (t->any_order && hash_records(t, t->total) != t->checksum)
        return "the checksum of the records is wrong";
    return NULL;
}

/* So that the last trial's result cannot pass for this one's. `total` covers all of `records` that
 * the work writes. */
static void spoil(const trial *t) {
    unsigned char ones[sizeof *t->totals + sizeof *t->reduction];
    memset(ones, 0xff, sizeof ones);
    space_write(space_of(t), t->totals, ones, sizeof *t->totals);
    space_write(space_of(t), t->reduction, ones, sizeof *t->reduction);
    spoil_records(t, t->total);
    if (t->rows)
        spoil_rows(t, t->items + 1);
}

static int failed;

int failures(void) {
    return failed;
}

typedef struct timed_call {
    const trial *t;
    runner *run;
} timed_call;

static void call(void *data) {
    const timed_call *c = data;
    if (c->run(c->t))
        die("a run failed after one that passed: %s", sheaf_last_error(c->t->ctx));
}

/* Slow work gets fewer runs: three once it has taken `enough`, and one if it is slower still. */
static double median_ms(const trial *t, runner *run) {
    enum { FEW_RUNS = 3, PATIENCE = 5 };
    double enough = t->gpu ? 10 : 20, spent = 0;
    double *times = allocate(t->settings->runs, sizeof *times);
    int runs = 0;
    while (runs < t->settings->runs && spent < (runs < FEW_RUNS ? PATIENCE * enough : enough))
        spent += times[runs++] = time_once(t->gpu, call, &(timed_call){t, run});
    double ms = median(times, runs);
    free(times);
    return ms;
}

double measure(trial *t, const char *name, runner *run, checker *check) {
    spoil(t);
    sheaf_status status = run(t);
    if (t->peer && status == SHEAF_ERROR_UNAVAILABLE)
        return NAN;
    const char *wrong = status ? sheaf_last_error(t->ctx) : check(t);
    if (!wrong)
        return median_ms(t, run);
    fprintf(stderr, "WRONG on the %s: %s, %s, %s, %s: %s\n", t->gpu ? "GPU" : "CPU", name,
            t->peer ? "the peer" : sheaf_strategy_name(t->strategy),
            t->any_order ? "any order" : "in order", t->rows ? "rows" : "flat", wrong);
    failed++;
    return NAN;
}

void print_cell(double value, const char *unit) {
    if (isnan(value))
        printf(" - |");
    else
        printf(" %.*f%s |", value < 1 ? 3 : value < 10 ? 2 : value < 100 ? 1 : 0, value, unit);
}

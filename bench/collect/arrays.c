/* The table of array operations, with CUB beside them on a GPU. */
#include "trial.h"

#include "support/device.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static sheaf_array array_of(const trial *t, const void *data, sheaf_type type) {
    return t->gpu ? sheaf_device_array(data, t->items, type)
                  : sheaf_host_array(data, t->items, type);
}

static sheaf_status run_select(const trial *t) {
    sheaf_output output = output_of(t);
    return sheaf_array_select_into(
        t->ctx, array_of(t, t->values, SHEAF_UINT32),
        &SHEAF_SELECT(.keep = SHEAF_LESS, .than = sheaf_uint(t->limit), .any_order = t->any_order),
        &output, host_totals(t));
}

static sheaf_status run_count(const trial *t) {
    return sheaf_array_count(t->ctx, array_of(t, t->values, SHEAF_UINT32),
                             &SHEAF_SELECT(.keep = SHEAF_LESS, .than = sheaf_uint(t->limit),
                                           .memory = sheaf_context_memory(t->ctx)),
                             &t->totals->needed);
}

static sheaf_status run_scan(const trial *t) {
    return sheaf_array_scan(t->ctx, array_of(t, t->values, t->type), NULL, t->records);
}

static sheaf_status run_reduce(const trial *t) {
    return sheaf_array_reduce(t->ctx, array_of(t, t->values, SHEAF_UINT32),
                              &SHEAF_REDUCE(.by = t->by, .memory = sheaf_context_memory(t->ctx)),
                              t->reduction);
}

static sheaf_status run_histogram(const trial *t) {
    return sheaf_array_histogram(
        t->ctx, array_of(t, t->values, SHEAF_UINT32),
        &SHEAF_HISTOGRAM(.bins = t->bins, .low = sheaf_int(0), .high = sheaf_int(1LL << 32)),
        (int64_t *)t->records);
}

static sheaf_status run_expand(const trial *t) {
    sheaf_output output = output_of(t);
    return sheaf_array_expand_into(t->ctx, array_of(t, t->lengths, SHEAF_UINT32),
                                   &SHEAF_EXPAND(.values = array_of(t, t->values, SHEAF_UINT32)),
                                   &output, host_totals(t));
}

static const char *check_count(const trial *t) {
    return fetch_totals(t).needed == t->total ? NULL : "the count is wrong";
}

static const char *check_scan(const trial *t) {
    return wrong_sums(t, t->items) ? "a sum is wrong" : NULL;
}

static const char *check_reduce(const trial *t) {
    sheaf_reduction result;
    space where = {t->gpu, NULL};
    space_read(where, &result, t->reduction, sizeof result);
    if (t->by == SHEAF_SUM)
        return result.value.u == sum_values(t, t->items) ? NULL : "the sum is wrong";

    trial claim = *t;
    claim.limit = (uint32_t)result.value.u; /* CUB writes only these 32 bits. */
    if ((!t->peer && result.value.u != claim.limit) || count_better(&claim, t->items) ||
        !count_equal(&claim, t->items))
        return "the extreme is wrong";
    if (t->by != SHEAF_ARGMAX)
        return NULL;
    uint32_t there = ~claim.limit; /* The values are distinct, so there is no tie to break. */
    if (result.index >= 0 && result.index < t->items)
        space_read(where, &there, t->values + result.index, sizeof there);
    return there == claim.limit ? NULL : "the index is wrong";
}

static const char *check_histogram(const trial *t) {
    void *counts =
        space_fetch((space){t->gpu, NULL}, t->records, (size_t)t->bins * sizeof(int64_t));
    uint64_t sum = 0;
    for (int bin = 0; bin < t->bins; bin++)
        sum +=
            pair_hash(0, bin) * (t->peer ? ((uint32_t *)counts)[bin] : ((uint64_t *)counts)[bin]);
    free(counts);
    return sum == hash_bins(t, t->items) ? NULL : "a bin is wrong";
}

static bool has_peer(const trial *t) {
    return t->gpu && t->has_peers;
}

/* `words` is how many 4-byte values any method must read and write. */
static void compare(trial *t, const char *name, int64_t words, runner *own, runner *peer,
                    checker *check) {
    double ms = measure(t, name, own, check), peer_ms = NAN;
    if (has_peer(t)) {
        t->peer = true;
        peer_ms = measure(t, name, peer, check);
        t->peer = false;
    }
    printf("| %s |", name);
    print_cell((double)words * sizeof(uint32_t) / t->bandwidth, "");
    print_cell(ms, "");
    if (has_peer(t)) {
        print_cell(peer_ms, "");
        print_cell(ms / peer_ms, "");
    }
    putchar('\n');
}

static void compare_selections(trial *t) {
    static const int percents[] = {1, 50, 99};
    char name[64];
    t->shape = BELOW;
    write_nonzero_values(t, t->items);
    for (int i = 0; i < COUNT_OF(percents); i++) {
        t->limit = (uint32_t)(((uint64_t)percents[i] << 32) / 100);
        find_rows(t);
        for (int any = 0; any < 2; any++) {
            t->any_order = any;
            snprintf(name, sizeof name, "select %d%%%s", percents[i], any ? ", any order" : "");
            compare(t, name, t->items + t->total, run_select, IF_CUDA(cub_select), check_rows);
        }
    }
    t->any_order = false;
    compare(t, "count", t->items, run_count, IF_CUDA(cub_count), check_count);
}

static void compare_scan(trial *t, const char *name, sheaf_type type, int64_t words) {
    t->type = type;
    t->items = type == SHEAF_INT64 ? words / 2 : words;
    t->total = words;
    compare(t, name, 2 * words, run_scan, IF_CUDA(cub_scan), check_scan);
}

static void compare_scans(trial *t) {
    int64_t words = t->items;
    write_nonzero_values(t, words);
    compare_scan(t, "prefix sum, half as many int64", SHEAF_INT64, words);
    compare_scan(t, "prefix sum", SHEAF_UINT32, words);
    t->shape = TOP_BYTE;
    find_offsets(t);
    write_floats(t, words);
    compare_scan(t, "prefix sum, float32", SHEAF_FLOAT32, words);
}

static void compare_reductions(trial *t) {
    static const struct {
        const char *name;
        sheaf_reducer by;
    } kinds[] = {
        {"sum", SHEAF_SUM}, {"min", SHEAF_MIN}, {"max", SHEAF_MAX}, {"arg-max", SHEAF_ARGMAX}};
    write_nonzero_values(t, t->items);
    t->total = 0;
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        t->by = kinds[i].by;
        compare(t, kinds[i].name, t->items, run_reduce, IF_CUDA(cub_reduce), check_reduce);
    }
}

static void compare_histograms(trial *t) {
    char name[64];
    for (int constant = 0; constant < 2; constant++) {
        (constant ? write_constant : write_nonzero_values)(t, t->items);
        for (t->bins = 256; t->bins <= MAX_BINS; t->bins *= 16) {
            t->total = 2 * t->bins;
            snprintf(name, sizeof name, "histogram, %d bins, %s", t->bins,
                     constant ? "constant" : "uniform");
            compare(t, name, t->items + t->total, run_histogram, IF_CUDA(cub_histogram),
                    check_histogram);
        }
    }
}

static void compare_expansions(trial *t) {
    t->shape = SKEWED;
    t->items >>= ARRAY_SHIFT;
    write_values(t, t->items);
    find_rows(t);
    compare(t, "expand, a quarter as many by skewed counts", 2 * t->items + t->total, run_expand,
            IF_CUDA(cub_expand), check_rows);
}

void compare_arrays(trial *t) {
    static void (*const parts[TOPICS])(trial *) = {[SELECT] = compare_selections,
                                                   [SCAN] = compare_scans,
                                                   [REDUCE] = compare_reductions,
                                                   [HISTOGRAM] = compare_histograms,
                                                   [EXPAND] = compare_expansions};
    if (!(t->settings->topics >> SELECT))
        return;
    printf("\nMilliseconds for 2^%d uint32.\n\n| operation | floor | sheaf |%s\n|---|--:|--:|%s\n",
           t->size + ARRAY_SHIFT, has_peer(t) ? " CUB | sheaf / CUB |" : "",
           has_peer(t) ? "--:|--:|" : "");
    t->strategy = SHEAF_STRATEGY_AUTO;
    t->rows = t->any_order = false;
    t->repeats = true;
    for (int part = SELECT; part < TOPICS; part++) {
        t->items = (int64_t)1 << (t->size + ARRAY_SHIFT);
        if (t->settings->topics & 1u << part)
            parts[part](t);
    }
}

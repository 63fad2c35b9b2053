/* The tables of strategy by workload. */
#include "trial.h"

#include <math.h>
#include <stdio.h>

extern const sheaf_producer skewed_plain, skewed_sized, costly_plain, dense_plain, dense_sized,
    rare_plain, long_plain, long_sized;

static const struct workload {
    const char *name;
    const sheaf_producer *producer;
    shape shape;
    int halvings[2]; /* Of the size, on the CPU and the GPU, where the full size is too slow. */
} workloads[] = {
    {"skewed", &skewed_plain, SKEWED, {0, 0}},     {"skewed, sized", &skewed_sized, SKEWED, {0, 0}},
    {"costly", &costly_plain, COSTLY, {4, 0}},     {"dense", &dense_plain, DENSE, {2, 2}},
    {"dense, sized", &dense_sized, DENSE, {2, 2}}, {"rare", &rare_plain, RARE, {0, 0}},
    {"long", &long_plain, LONG, {0, 8}},           {"long, sized", &long_sized, LONG, {0, 0}}};
enum { COSTLY_WORKLOAD = 2, LINES = 2 * COUNT_OF(workloads), MIN_SIZE = 10 };

/* Each auto follows the strategies that it chooses among. */
static const sheaf_strategy columns[] = {SHEAF_STRATEGY_APPEND,      SHEAF_STRATEGY_RESERVE,
                                         SHEAF_STRATEGY_AUTO,        SHEAF_STRATEGY_TWO_PASS,
                                         SHEAF_STRATEGY_SPECULATIVE, SHEAF_STRATEGY_SINGLE_PASS,
                                         SHEAF_STRATEGY_AUTO};
enum { FIRST_ORDERED = 3, COLUMNS = COUNT_OF(columns) };

typedef struct score {
    double ms; /* NaN if it did not run, or was wrong. */
    sheaf_totals totals;
} score;

/* One workload, flat or as rows. */
typedef struct line {
    int size;         /* Zero if it did not run. */
    double floors[2]; /* In any order, and in order. */
    score scores[COLUMNS];
    double peer_ms;
} line;

static line lines[2][LINES]; /* Of the CPU and the GPU. */
static bool auto_only;

static bool is_shown(int column) {
    return !auto_only || columns[column] == SHEAF_STRATEGY_AUTO;
}

static sheaf_status collect(const trial *t) {
    struct {
        const uint32_t *values;
    } source = {t->values};
    sheaf_output output = output_of(t);
    return sheaf_collect_into(t->ctx, t->producer,
                              &SHEAF_COLLECT(.items = t->items, .data = &source, .input = t->values,
                                             .input_stride = sizeof *t->values,
                                             .strategy = t->strategy, .any_order = t->any_order,
                                             .rows = t->rows),
                              &output, host_totals(t));
}

/* Returns the size. The last workload's input and true rows are kept if they are the same. */
static int prepare(trial *t, const struct workload *w) {
    int size = t->size - w->halvings[t->gpu];
    size = size < MIN_SIZE ? MIN_SIZE : size;
    t->producer = w->producer;
    if (t->shape != w->shape || t->items != (int64_t)1 << size) {
        t->shape = w->shape;
        t->items = (int64_t)1 << size;
        write_values(t, t->items);
        find_rows(t);
    }
    return size;
}

static double measure_peer(trial *t, const char *name) {
    if (!t->has_peers || (t->shape != SKEWED && t->shape != COSTLY))
        return NAN;
    t->any_order = false;
    t->peer = true;
    double ms =
        measure(t, name, t->gpu ? IF_CUDA(cub_count_scan_fill) : count_then_fill, check_rows);
    t->peer = false;
    return ms;
}

static void measure_line(trial *t, const char *name, line *out) {
    double flat = (double)(t->items + t->total) * sizeof *t->records;
    double row_array = t->rows ? (double)t->items * sizeof *t->places : 0;
    out->floors[0] = (flat + 2 * row_array) / t->bandwidth;
    out->floors[1] = (flat + row_array) / t->bandwidth;
    for (int column = 0; column < COLUMNS; column++) {
        t->strategy = columns[column];
        t->any_order = column < FIRST_ORDERED;
        out->scores[column].ms = is_shown(column) ? measure(t, name, collect, check_rows) : NAN;
        out->scores[column].totals = fetch_totals(t);
    }
    out->peer_ms = measure_peer(t, name);
}

static void print_heading(bool timed) {
    int cells = 0;
    printf("| workload | result |%s", timed ? " items |" : "");
    for (int column = 0; column < COLUMNS; column++) {
        if (timed && (column == 0 || column == FIRST_ORDERED)) {
            printf(" floor |");
            cells++;
        }
        if (!is_shown(column))
            continue;
        const char *kind = column < FIRST_ORDERED ? ", any order" : ", in order";
        printf(" %s%s |", sheaf_strategy_name(columns[column]), columns[column] ? "" : kind);
        cells++;
    }
    bool peer = timed && !auto_only;
    printf("%s\n|---|---|", peer ? " count, scan, fill |" : "");
    for (cells += timed + peer; cells > 0; cells--)
        printf("--:|");
    putchar('\n');
}

static void print_label(int number) {
    printf("| %s | %s |", workloads[number / 2].name, number % 2 ? "rows" : "flat");
}

static void print_auto(const score *own, double best) {
    const char *chosen = sheaf_strategy_name((sheaf_strategy)own->totals.strategy);
    char note[64];
    if (isnan(best))
        snprintf(note, sizeof note, " (%s)", chosen ? chosen : "?");
    else
        snprintf(note, sizeof note, " (%s, %.2f×)", chosen ? chosen : "?", own->ms / best);
    print_cell(own->ms, note);
}

static void print_times(int number, const line *l) {
    print_label(number);
    printf(" 2^%d |", l->size);
    double best = NAN;
    for (int column = 0; column < COLUMNS; column++) {
        if (column == 0 || column == FIRST_ORDERED) {
            print_cell(l->floors[column == FIRST_ORDERED], "");
            best = NAN;
        }
        if (columns[column] == SHEAF_STRATEGY_AUTO)
            print_auto(&l->scores[column], best);
        else if (is_shown(column))
            print_cell(l->scores[column].ms, "");
        best = fmin(best, l->scores[column].ms);
    }
    if (!auto_only)
        print_cell(l->peer_ms, "");
    putchar('\n');
}

static void print_costs(int number, const line *l) {
    print_label(number);
    for (int column = 0; column < COLUMNS; column++) {
        const score *own = &l->scores[column];
        if (isnan(own->ms))
            print_cell(NAN, "");
        else
            printf(" %.1f (%.0f%%) |", (double)own->totals.working_bytes / 1e6,
                   ldexp(100 * (double)own->totals.rerun, -l->size));
    }
    putchar('\n');
}

void compare_strategies(trial *t) {
    if (!(t->settings->topics & ((1u << SCALING) - 1)))
        return;
    auto_only = t->settings->auto_only;
    line *own = lines[t->gpu];
    printf("\nMilliseconds. Beside auto is its choice%s.\n\n",
           auto_only ? "" : ", and its time over the best of its kind");
    print_heading(true);
    for (int number = 0; number < LINES; number++) {
        const struct workload *w = &workloads[number / 2];
        if (!(t->settings->topics & 1u << w->shape))
            continue;
        own[number].size = prepare(t, w);
        t->rows = number % 2;
        measure_line(t, w->name, &own[number]);
        print_times(number, &own[number]);
    }
    if (auto_only)
        return;
    puts("\nWorking memory in MB, and the share of items that ran more than once.\n");
    print_heading(false);
    for (int number = 0; number < LINES; number++)
        if (own[number].size)
            print_costs(number, &own[number]);
}

void compare_devices(void) {
    bool headed = false;
    for (int number = 0; number < LINES; number++) {
        const line *cpu = &lines[0][number], *gpu = &lines[1][number];
        if (!cpu->size || !gpu->size)
            continue;
        if (!headed) {
            puts("\nItems a second on the GPU, over those on the CPU.\n");
            print_heading(false);
            headed = true;
        }
        print_label(number);
        for (int column = 0; column < COLUMNS; column++) {
            double ratio = cpu->scores[column].ms / gpu->scores[column].ms;
            if (is_shown(column))
                print_cell(ldexp(ratio, gpu->size - cpu->size), "");
        }
        putchar('\n');
    }
}

void compare_threads(const trial *base) {
    if (!(base->settings->topics & 1u << SCALING))
        return;
    trial t = *base;
    t.items = 0;
    t.strategy = SHEAF_STRATEGY_AUTO;
    t.any_order = false;
    t.rows = true;
    printf("\nOrdered rows from the costly producer, on 2^%d items.\n\n"
           "| threads | ms | speed-up |\n|--:|--:|--:|\n",
           prepare(&t, &workloads[COSTLY_WORKLOAD]));
    double alone = NAN;
    for (int threads = 1; threads <= sheaf_context_threads(base->ctx); threads *= 2) {
        sheaf_error error;
        if (sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = threads),
                                 &t.ctx, &error))
            die("%s", error.message);
        double ms = measure(&t, "scaling", collect, check_rows);
        alone = threads == 1 ? ms : alone;
        printf("| %d |", threads);
        print_cell(ms, "");
        print_cell(alone / ms, "×");
        putchar('\n');
        sheaf_context_destroy(t.ctx);
    }
}

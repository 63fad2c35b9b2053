#include "compare/comparison.h"

#include "commands/rows.h"
#include "plot/svg.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>

static const double MS = 1000;
static const char *const PHASE_NAMES[PHASES] = {"build", "search", "transfer"};

static double speedup(const timing *timings, int i) {
    return rounded(total_seconds(&timings[0]) / total_seconds(&timings[i]), 3);
}

/* For data that stays on the device. */
static double speedup_on_device(const timing *timings, int i) {
    return rounded(device_seconds(&timings[0]) / device_seconds(&timings[i]), 3);
}

/* The strategy that ran, if it is not the one in the way's name. */
static const char *substitute(const way *w, const timing *t) {
    bool other = w->strategy && w->strategy != t->totals.strategy;
    return other ? sheaf_strategy_name((sheaf_strategy)t->totals.strategy) : NULL;
}

static void put_timings(const comparison *c, const timing *timings) {
    json_open("rows", '[');
    for (int i = 0; i < c->way_count; i++) {
        const way *w = &c->ways[i];
        const timing *t = &timings[i];
        json_open(NULL, '{');
        json_text("name", w->name);
        json_text("device", choice_word(DEVICES, w->device));
        json_whole("threads", w->threads);
        json_text("tree", choice_word(TREES, w->builder));
        json_text("strategy", sheaf_strategy_name((sheaf_strategy)t->totals.strategy));
        json_seconds("seconds", total_seconds(t));
        json_seconds("build_seconds", t->seconds[BUILD]);
        json_seconds("search_seconds", t->seconds[SEARCH]);
        json_seconds("transfer_seconds", t->seconds[TRANSFER]);
        json_whole("memory_bytes", (int64_t)t->peak_bytes);
        json_real("speedup", speedup(timings, i));
        json_real("speedup_on_device", speedup_on_device(timings, i));
        json_close('}');
    }
    json_close(']');
}

static void print_table(const comparison *c, const timing *timings) {
    summary("\n%-26s%9s%9s%9s%9s%11s%10s%s\n", "milliseconds", PHASE_NAMES[BUILD],
            PHASE_NAMES[SEARCH], PHASE_NAMES[TRANSFER], "total", "memory", "speed-up",
            c->has_gpu ? "  on device" : "");
    for (int i = 0; i < c->way_count; i++) {
        const timing *t = &timings[i];
        summary("%-26s", c->ways[i].name);
        for (int phase = 0; phase < PHASES; phase++)
            summary(" %8.2f", t->seconds[phase] * MS);
        summary(" %8.2f%11s%9gx", total_seconds(t) * MS, in_bytes((double)t->peak_bytes).text,
                speedup(timings, i));
        if (c->has_gpu)
            summary(" %9gx", speedup_on_device(timings, i));
        if (substitute(&c->ways[i], t))
            summary("  (ran as %s)", substitute(&c->ways[i], t));
        summary("\n");
    }
}

static void describe_sizes(const comparison *c) {
    summary("\n%-23s", "milliseconds in all");
    for (int i = 0; i < c->way_count; i++)
        summary("%8s %-5s", c->ways[i].device == SHEAF_DEVICE_GPU ? "GPU" : "CPU",
                choice_word(TREES, c->ways[i].builder));
    summary("\n%10s%13s", "points", "pairs");
    for (int i = 0; i < c->way_count && c->ways[i].device == SHEAF_DEVICE_CPU; i++)
        summary("%6d thread%s", c->ways[i].threads, c->ways[i].threads == 1 ? " " : "s");
    summary("\n");
    json_open("sweep", '[');
    for (int size = 0; size < c->size_count; size++) {
        const timing *timings = c->timings[size];
        json_open(NULL, '{');
        json_whole("points", c->sizes[size]);
        json_whole("pairs", timings->totals.needed);
        put_timings(c, timings);
        json_close('}');
        summary("%10" PRId64 " %12" PRId64, c->sizes[size], timings->totals.needed);
        for (int i = 0; i < c->way_count; i++)
            summary(" %13.3f", total_seconds(&timings[i]) * MS);
        summary("\n");
    }
    json_close(']');
}

/* The seconds by which the GPU's best way beats the CPU's. */
static double gpu_gain(const comparison *c, int size) {
    double best[2] = {INFINITY, INFINITY};
    for (int i = 0; i < c->way_count; i++) {
        double *of = &best[c->ways[i].device == SHEAF_DEVICE_GPU];
        *of = fmin(*of, total_seconds(&c->timings[size][i]));
    }
    return best[0] - best[1];
}

/* The size from which the GPU always gains more than `cost`, or zero. */
static int64_t winning_size(const comparison *c, double cost) {
    int size = c->size_count;
    while (size > 0 && gpu_gain(c, size - 1) > cost)
        size--;
    return size < c->size_count ? c->sizes[size] : 0;
}

static void describe_win(const comparison *c, const char *key, const char *when, double cost) {
    int last = c->size_count - 1;
    int64_t size = winning_size(c, cost);
    if (size) {
        json_whole(key, size);
        summary("%s, the GPU wins from %" PRId64 " points.\n", when, size);
    } else if (gpu_gain(c, last) > 0) {
        summary("%s, the GPU would need about %.0f points, at the rate of the last line.\n", when,
                rounded((double)c->sizes[last] * cost / gpu_gain(c, last), 2));
    } else {
        summary("%s, the GPU does not win at these sizes.\n", when);
    }
}

void describe_comparison(const job *j, const comparison *c) {
    const timing *whole = c->timings[c->size_count - 1];
    describe_pairs(j);
    json_truth("identical", true);
    json_text("cpu", sheaf_context_name(j->ctx));
    json_text(c->has_gpu ? "gpu" : "no_gpu", c->gpu);
    summary("cpu      %s\n", sheaf_context_name(j->ctx));
    if (c->has_gpu) {
        json_seconds("gpu_start_seconds", c->start_seconds);
        summary("gpu      %s; starting CUDA took another %.0f ms\n", c->gpu, c->start_seconds * MS);
    } else {
        summary("gpu      %s, so these are the CPU's rows alone\n", c->gpu);
    }
    put_timings(c, whole);
    if (given(SWEEP))
        describe_sizes(c);
    else
        print_table(c, whole);
    summary("\nAll %d answers are identical%s.\n", c->way_count,
            given(SWEEP) ? " at every size" : "");
    if (given(SWEEP) && c->has_gpu) {
        describe_win(c, "gpu_wins_from", "With CUDA running", 0);
        describe_win(c, "gpu_wins_with_start_from", "With CUDA to start", c->start_seconds);
    }
}

static void plot_ways(const comparison *c, FILE *svg, const char *subject) {
    enum { ROW = 34, BAR = 22 };
    const timing *timings = c->timings[0];
    double longest = 0;
    for (int i = 0; i < c->way_count; i++)
        longest = fmax(longest, total_seconds(&timings[i]) * MS);
    chart ch = {svg, .left = 210, .right = given(BOXES) ? 250 : 150, .height = c->way_count * ROW,
                .x = scale_over(0, longest, false)};
    chart_begin(&ch, flags[CLOUD].given, subject);
    chart_axes(&ch, "milliseconds", NULL);
    for (int phase = 0; phase < (c->has_gpu ? PHASES : TRANSFER); phase++)
        chart_key(&ch, phase, PHASE_NAMES[phase]);
    for (int i = 0; i < c->way_count; i++) {
        double middle = CHART_TOP + (i + 0.5) * ROW, end = 0;
        svg_text(svg, ch.left - 10, middle, "end", "%s", c->ways[i].name);
        for (int phase = 0; phase < PHASES; phase++) {
            double left = chart_x(&ch, end);
            end += timings[i].seconds[phase] * MS;
            svg_box(svg, left, middle - BAR / 2.0, chart_x(&ch, end) - left, BAR, phase);
        }
        const char *ran = substitute(&c->ways[i], &timings[i]);
        svg_text(svg, chart_x(&ch, end) + 8, middle, "start", "%g ms, %g×%s%s", rounded(end, 3),
                 speedup(timings, i), ran ? ", as " : "", ran ? ran : "");
    }
    chart_end(&ch);
}

static void plot_sizes(const comparison *c, FILE *svg, const char *subject) {
    double ms[MOST_WAYS][MOST_SIZES], sizes[MOST_SIZES], least = INFINITY, most = 0;
    for (int size = 0; size < c->size_count; size++) {
        sizes[size] = (double)c->sizes[size];
        for (int i = 0; i < c->way_count; i++) {
            ms[i][size] = total_seconds(&c->timings[size][i]) * MS;
            least = fmin(least, ms[i][size]);
            most = fmax(most, ms[i][size]);
        }
    }
    chart ch = {svg,
                .left = 80,
                .right = 220,
                .height = 380,
                .x = scale_over((double)c->sizes[0], (double)c->sizes[c->size_count - 1], true),
                .y = scale_over(least / 1.3, most * 1.3, true)};
    chart_begin(&ch, flags[CLOUD].given, subject);
    chart_axes(&ch, "points", "milliseconds, transfers included");
    for (int i = 0; i < c->way_count; i++) {
        chart_line(&ch, sizes, ms[i], c->size_count, i);
        chart_key(&ch, i, c->ways[i].name);
    }
    int64_t wins = c->has_gpu ? winning_size(c, 0) : 0;
    if (wins)
        chart_mark(&ch, (double)wins, "the GPU wins from here");
    chart_end(&ch);
}

void plot_comparison(const job *j, const comparison *c, FILE *svg) {
    char subject[2 * sizeof c->gpu];
    snprintf(subject, sizeof subject, "%" PRId64 " points, %" PRId64 " pairs. CPU: %s. GPU: %s.",
             j->in.points, j->totals.needed, sheaf_context_name(j->ctx),
             c->has_gpu ? c->gpu : "none");
    (given(SWEEP) ? plot_sizes : plot_ways)(c, svg, subject);
}

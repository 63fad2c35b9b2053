/* The sweep's table and chart. */
#include "sweep.h"

#include "../cli/svg.h"

#include <inttypes.h>
#include <math.h>

#define CLIFF 3.0

static const char *const SERIES_NAMES[] = {"size", "row", "100 queries", "100 points"};

static double items_of(const sample *s) {
    return (double)(s->points + s->queries + s->results);
}

/* Nanoseconds an item, or zero. */
static double cost_of(const sample *s) {
    return s->points ? 1e6 * s->ms / items_of(s) : 0;
}

/* Its neighbours are the steps on both sides of it, and the same step of the median cloud. */
static bool is_cliff(sweep samples, cloud_kind kind, series along, int step) {
    double costs[CLOUDS];
    int count = 0;
    for (cloud_kind other = 0; other < CLOUDS; other++)
        if (samples[other][along][step].points)
            costs[count++] = cost_of(&samples[other][along][step]);
    const sample *s = &samples[kind][along][step];
    bool between = step > 0 && step < MOST_STEPS - 1 && s[-1].points && s[1].points;
    return cost_of(s) > CLIFF * median(costs, count) ||
           (between && cost_of(s) > CLIFF * fmax(cost_of(s - 1), cost_of(s + 1)));
}

void print_sweep(sweep samples) {
    puts("Times are median ms, build included. An item is a point, a query or a result. A cliff "
         "costs over 3 times\nas much an item as the steps beside it, or as the median cloud.\n\n"
         "| cloud | series | points | queries | results | ms | ns/item | peer | speed-up | |\n"
         "|---|---|--:|--:|--:|--:|--:|--:|--:|---|");
    for (int at = 0; at < CLOUDS * SERIES * MOST_STEPS; at++) {
        int kind = at / MOST_STEPS / SERIES, along = at / MOST_STEPS % SERIES;
        const sample *s = &samples[kind][along][at % MOST_STEPS];
        if (!s->points)
            continue;
        printf("| %-10s | %-11s | %9" PRId64 " | %8" PRId64 " | %10" PRId64 " | %9.3f | %6.2f | ",
               cloud_names[kind], SERIES_NAMES[along], s->points, s->queries, s->results, s->ms,
               cost_of(s));
        printf(s->peer_ms > 0 ? "%9.3f | %5.1fx |" : "          |        |", s->peer_ms,
               s->peer_ms / s->ms);
        printf("%s%s |\n", is_cliff(samples, kind, along, at % MOST_STEPS) ? " cliff" : "",
               s->peer_ms > 0 && s->peer_ms < s->ms ? " loses" : "");
    }
}

static void draw_series(const chart *c, const sample steps[MOST_STEPS], int colour) {
    double x[MOST_STEPS], y[MOST_STEPS];
    int count = 0;
    for (const sample *s = steps; s < steps + MOST_STEPS; s++)
        if (s->points) {
            x[count] = items_of(s);
            y[count++] = s->ms;
        }
    chart_line(c, x, y, count, colour);
}

void plot_sweep(sweep samples, const char *device, const char *path) {
    chart c = {fopen(path, "w"), 80, 140, 420, {INFINITY, 0, true}, {INFINITY, 0, true}};
    if (!c.svg)
        die("cannot write %s", path);
    for (int at = 0; at < CLOUDS * SERIES * MOST_STEPS; at++) {
        const sample *s =
            &samples[at / MOST_STEPS / SERIES][at / MOST_STEPS % SERIES][at % MOST_STEPS];
        if (s->points) {
            c.x = (scale){fmin(c.x.least, items_of(s)), fmax(c.x.most, items_of(s)), true};
            c.y = (scale){fmin(c.y.least, s->ms), fmax(c.y.most, s->ms), true};
        }
    }
    chart_begin(&c, "Radius search, build included: a line for each cloud", device);
    chart_axes(&c, "points, queries and results", "ms");
    for (int along = 0; along < SERIES; along++) {
        chart_key(&c, along, SERIES_NAMES[along]);
        for (int kind = 0; kind < CLOUDS; kind++)
            draw_series(&c, samples[kind][along], along);
    }
    chart_end(&c);
    if (fclose(c.svg))
        die("cannot write %s", path);
}

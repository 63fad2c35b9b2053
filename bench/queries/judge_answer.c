/* Checks the outputs that are not rows: every label, normal, density and bin. */
#include "queries.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LOAD(place) __atomic_load_n(place, __ATOMIC_RELAXED)

/* A core point's parent is a core point of its cluster with no greater index. Others have -1. */
typedef struct forest {
    int64_t least_count;
    int32_t *parents, *numbers; /* A root's number is its cluster's. */
    const int32_t *labels;
} forest;

static int64_t plant(void *data, probe *p) {
    forest *f = data;
    f->parents[p->query] = p->count >= f->least_count ? p->query : -1;
    return 0;
}

static int32_t root_of(const forest *f, int32_t point) {
    for (int32_t parent; (parent = LOAD(&f->parents[point])) != point; point = parent) {
        int32_t above = LOAD(&f->parents[parent]);
        if (above != parent)
            __atomic_store_n(&f->parents[point], above, __ATOMIC_RELAXED);
    }
    return point;
}

static void join(const forest *f, int32_t a, int32_t b) {
    while ((a = root_of(f, a)) != (b = root_of(f, b))) {
        int32_t low = a < b ? a : b, high = a < b ? b : a;
        __atomic_compare_exchange_n(&f->parents[high], &high, low, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    }
}

static int64_t join_neighbours(void *data, probe *p) {
    const forest *f = data;
    for (int64_t k = 0; k < p->count && p->count >= f->least_count; k++)
        if (p->hits[k].index < p->query && LOAD(&f->parents[p->hits[k].index]) >= 0)
            join(f, p->query, p->hits[k].index);
    return 0;
}

/* A core point is its own neighbour, and its core neighbours are all in its cluster. */
static int64_t label_is_wrong(void *data, probe *p) {
    const forest *f = data;
    int32_t label = -1;
    for (int64_t k = 0; k < p->count; k++) {
        int32_t number = f->numbers[p->hits[k].index];
        if (number >= 0 && (label < 0 || number < label))
            label = number;
    }
    return label != f->labels[p->query];
}

static const char *judge_labels(const input *in, const grid *g, const int32_t *labels,
                                int64_t reported) {
    forest f = {in->line->k, allocate(in->count, sizeof(int32_t)),
                allocate(in->count, sizeof(int32_t)), labels};
    grid_sum(g, plant, &f);
    grid_sum(g, join_neighbours, &f);
    int32_t clusters = 0;
    for (int32_t i = 0; i < in->count; i++)
        f.numbers[i] = f.parents[i] < 0    ? -1
                       : f.parents[i] == i ? clusters++
                                           : f.numbers[f.parents[i]];
    int64_t wrong = grid_sum(g, label_is_wrong, &f);
    free(f.parents);
    free(f.numbers);
    return wrong                  ? "a label is wrong"
           : reported != clusters ? "its number of clusters is wrong"
                                  : NULL;
}

/* Normals or densities, on the host. */
typedef struct reals {
    const input *in;
    const double *values;
} reals;

/* In units of the radius squared. */
static void covariance_of(const probe *p, double radius, double c[restrict 3][3]) {
    double mean[3] = {0, 0, 0}, count = (double)p->count;
    memset(c, 0, sizeof(double[3][3]));
    for (const hit *h = p->hits; h < p->hits + p->count; h++)
        for (int a = 0; a < 3; a++)
            mean[a] += h->vector[a];
    for (const hit *h = p->hits; h < p->hits + p->count; h++)
        for (int a = 0; a < 3; a++)
            for (int b = 0; b < 3; b++)
                c[a][b] += (h->vector[a] - mean[a] / count) * (h->vector[b] - mean[b] / count);
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++)
            c[a][b] /= count * radius * radius;
}

/* A normal is a unit eigenvector. Its value is the least if taking that off the diagonal leaves two
 * eigenvalues whose sum and product are not negative. */
static int64_t normal_is_wrong(void *data, probe *p) {
    const double tolerance = 1e-8;
    const reals *normals = data;
    const double *n = normals->values + 3 * (int64_t)p->query;
    if (p->count < 3)
        return !(isnan(n[0]) && isnan(n[1]) && isnan(n[2]));
    double c[3][3], image[3], value = 0, length = 0, residual = 0, sum = 0, product = 0;
    covariance_of(p, normals->in->radius, c);
    for (int a = 0; a < 3; a++) {
        image[a] = c[a][0] * n[0] + c[a][1] * n[1] + c[a][2] * n[2];
        value += image[a] * n[a];
        length += n[a] * n[a];
    }
    for (int a = 0; a < 3; a++) {
        int b = (a + 1) % 3;
        residual += fabs(image[a] - value * n[a]);
        sum += c[a][a] - value;
        product += (c[a][a] - value) * (c[b][b] - value) - c[a][b] * c[a][b];
    }
    return !(fabs(length - 1) < tolerance && residual < tolerance && sum > -tolerance &&
             product > -tolerance * (sum + tolerance));
}

static int64_t density_is_wrong(void *data, probe *p) {
    const reals *densities = data;
    const input *in = densities->in;
    double sum = 0;
    for (const hit *h = p->hits; h < p->hits + p->count; h++)
        sum += in->weights[h->index] * pow(1 - sqrt(h->square) / in->radius, 2);
    return !(fabs(densities->values[p->query] - sum) < 1e-12 * sum);
}

typedef struct histogram {
    int64_t counts[PAIR_BINS], sums[PAIR_BINS];
} histogram;

typedef struct binning {
    const input *in;
    histogram *shares; /* Threads would queue for a single one. */
} binning;

static int64_t bin_pairs(void *data, probe *p) {
    const binning *b = data;
    const input *in = b->in;
    histogram *own = &b->shares[p->at / GRID_SHARE];
    for (const hit *h = p->hits; h < p->hits + p->count; h++) {
        int bin = 0;
        for (int edge = 0; edge < PAIR_BINS - 1; edge++)
            bin += h->square > in->edges[edge] * in->edges[edge];
        own->counts[bin]++;
        if (in->weights)
            own->sums[bin] += (int64_t)(in->weights[p->query] * in->weights[h->index]);
    }
    return p->count;
}

static const char *judge_bins(const input *in, const grid *g, const output *out) {
    int64_t shares = in->count / GRID_SHARE + 1;
    binning b = {in, allocate(shares, sizeof *b.shares)};
    int64_t total = grid_sum(g, bin_pairs, &b);
    histogram known = {0};
    for (int64_t share = 0; share < shares; share++)
        for (int bin = 0; bin < PAIR_BINS; bin++) {
            known.counts[bin] += b.shares[share].counts[bin];
            known.sums[bin] += b.shares[share].sums[bin];
        }
    free(b.shares);
    for (int bin = 0; bin < PAIR_BINS; bin++)
        if (out->bin_counts[bin] != known.counts[bin] ||
            out->bin_sums[bin] != (double)known.sums[bin])
            return "a bin is wrong";
    return out->rows.totals.needed == total ? NULL : "its total is wrong";
}

static const char *judge_order(const input *in, const int32_t *order) {
    bool *seen = allocate(in->count, sizeof *seen);
    int64_t k = 0;
    while (k < in->count && order[k] >= 0 && order[k] < in->count && !seen[order[k]])
        seen[order[k++]] = true;
    free(seen);
    return k < in->count ? "it is not a permutation" : NULL;
}

const char *judge_answer(const input *in, const grid *g, const output *out) {
    size_t count = (size_t)in->count;
    int32_t *numbers = space_fetch(out->where, out->numbers, count * sizeof *numbers);
    double *normals = space_fetch(out->where, out->normals, count * sizeof(double[3]));
    double *densities = space_fetch(out->where, out->densities, count * sizeof *densities);
    const char *wrong;
    switch (in->line->call) {
    case CLUSTERS:
        wrong = judge_labels(in, g, numbers, out->rows.totals.needed);
        break;
    case NORMALS:
        wrong = grid_sum(g, normal_is_wrong, &(reals){in, normals}) ? "a normal is wrong" : NULL;
        break;
    case VISIT:
        wrong = grid_sum(g, density_is_wrong, &(reals){in, densities}) ? "a sum is wrong" : NULL;
        break;
    case PAIRS:
        wrong = judge_bins(in, g, out);
        break;
    default:
        wrong = judge_order(in, numbers);
    }
    free(numbers);
    free(normals);
    free(densities);
    return wrong;
}

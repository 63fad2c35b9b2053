/* A line's calls to sheaf, with the input and the output in the device's own memory. */
#include "queries.h"

#include "../../tests/support/random.h"
#include "density.h"

#include <stdlib.h>

#define STREAM_BUDGET ((size_t)1 << 30)

enum { MOST_BLOCKS = 8 };

struct runner {
    const input *in;
    sheaf_context *ctx;
    sheaf_memory memory;
    sheaf_tree *tree;
    sheaf_points points, lower, upper;
    sheaf_array radii, weights;
    int64_t *bin_counts;
    double *bin_sums;
    output out;
    void *blocks[MOST_BLOCKS];
    int block_count;
};

static void must(const runner *r, sheaf_status status) {
    if (status)
        die("%s: %s", r->in->line->name, sheaf_last_error(r->ctx));
}

/* Lasts as long as the runner, and starts as a copy of `from` unless that is NULL. */
static void *block(runner *r, const void *from, int64_t count, size_t size) {
    size_t bytes = (size_t)count * size;
    return r->blocks[r->block_count++] =
               from ? space_clone(r->out.where, from, bytes) : space_allocate(r->out.where, bytes);
}

static sheaf_points points_of(runner *r, const float *xyz) {
    if (!xyz)
        return (sheaf_points){0};
    sheaf_points points =
        sheaf_points_f32(block(r, xyz, r->in->count, sizeof(float[3])), r->in->count, 3);
    points.memory = r->memory;
    return points;
}

static sheaf_array array_of(runner *r, const float *values) {
    if (!values)
        return (sheaf_array){0};
    sheaf_array array = sheaf_host_array(block(r, values, r->in->count, sizeof *values),
                                         r->in->count, SHEAF_FLOAT32);
    array.memory = r->memory;
    return array;
}

static void build_over(runner *r, sheaf_points points) {
    const input *in = r->in;
    sheaf_tree_options options = SHEAF_TREE(.periodic = in->line->periodic ? SHEAF_PERIODIC_XYZ : 0,
                                            .cell = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
                                            .offsets = in->offsets, .clouds = in->clouds);
    sheaf_tree_destroy(r->tree);
    must(r, sheaf_tree_build(r->ctx, points, &options, &r->tree));
}

runner *runner_open(const input *in, sheaf_context_options options) {
    runner *r = allocate(1, sizeof *r);
    sheaf_error error;
    if (sheaf_context_create(&options, &r->ctx, &error))
        die("%s", error.message);
    r->in = in;
    r->memory = sheaf_context_memory(r->ctx);
    r->out.where = (space){r->memory == SHEAF_MEMORY_DEVICE, NULL};
    r->points = points_of(r, in->xyz);
    r->lower = points_of(r, in->lower);
    r->upper = points_of(r, in->upper);
    r->radii = array_of(r, in->radii);
    r->weights = array_of(r, in->weights);
    r->bin_counts = block(r, NULL, PAIR_BINS, sizeof *r->bin_counts);
    r->bin_sums = in->weights ? block(r, NULL, PAIR_BINS, sizeof *r->bin_sums) : NULL;
    if (in->line->call == CLUSTERS || in->line->call == ORDER)
        r->out.numbers = block(r, NULL, in->count, sizeof *r->out.numbers);
    if (in->line->call == NORMALS)
        r->out.normals = block(r, NULL, in->count, sizeof(double[3]));
    if (in->line->call == VISIT)
        r->out.densities = block(r, NULL, in->count, sizeof *r->out.densities);
    if (in->earlier)
        build_over(r, points_of(r, in->earlier));
    return r;
}

output *runner_output(runner *r) {
    return &r->out;
}

static void build(void *data) {
    runner *r = data;
    if (r->in->line->refit)
        must(r, sheaf_tree_refit(r->ctx, r->tree, r->points));
    else
        build_over(r, r->points);
}

static sheaf_radius_options radius_options(const runner *r) {
    const line *l = r->in->line;
    return SHEAF_RADIUS(.radius = l->radii ? 0 : r->in->radius, .radii = r->radii, .cap = l->k,
                        .symmetric = l->symmetric, .half = l->half,
                        .nearest_image = l->nearest_image, .shifts = l->shifts,
                        .vectors = l->vectors);
}

typedef struct digesting {
    const sheaf_row_chunk *chunk;
    uint64_t *digests;
} digesting;

static void digest_rows(void *data, int64_t begin, int64_t end) {
    const digesting *d = data;
    const sheaf_row_chunk *chunk = d->chunk;
    for (int64_t k = begin; k < end; k++) {
        uint64_t sum = 0;
        for (int64_t entry = chunk->offsets[k]; entry < chunk->offsets[k + 1]; entry++)
            sum += pair_hash(chunk->first_row + k, chunk->indices[entry]);
        d->digests[chunk->first_row + k] += sum;
    }
}

static bool consume(void *data, const sheaf_row_chunk *chunk) {
    output *out = data;
    out->streamed = chunk->first == out->streamed ? chunk->first + chunk->count : -1;
    if (out->digests)
        parallel_for(0, chunk->rows, 1 << 10, digest_rows, &(digesting){chunk, out->digests});
    return true;
}

static sheaf_status stream(runner *r) {
    sheaf_radius_options options = radius_options(r);
    r->out.streamed = 0;
    return sheaf_search_radius_chunks(
        r->ctx, r->tree, &options,
        &SHEAF_ROW_STREAM(.consume = consume, .data = &r->out, .budget = STREAM_BUDGET),
        &r->out.rows.totals);
}

static sheaf_status count_pairs(runner *r) {
    output *out = &r->out;
    sheaf_pair_options options = SHEAF_PAIR(.edges = r->in->edges, .bins = PAIR_BINS,
                                            .weights = r->weights, .memory = r->memory);
    must(r, sheaf_search_pairs(r->ctx, r->tree, &options, r->bin_counts, r->bin_sums,
                               &out->rows.totals));
    space_read(out->where, out->bin_counts, r->bin_counts, sizeof out->bin_counts);
    if (r->bin_sums)
        space_read(out->where, out->bin_sums, r->bin_sums, sizeof out->bin_sums);
    return SHEAF_OK;
}

static sheaf_status visit(runner *r) {
    sheaf_radius_options search = radius_options(r);
    particles data = {r->weights.data, 1 / r->in->radius};
    sheaf_visit_options options =
        SHEAF_VISIT(.data = &data, .accumulators = r->out.densities, .memory = r->memory);
    return sheaf_search_visit(r->ctx, r->tree, &search, &density, &options, &r->out.rows.totals);
}

static sheaf_status make_call(runner *r) {
    const line *l = r->in->line;
    double radius = r->in->radius;
    output *out = &r->out;
    switch (l->call) {
    case NEAREST:
        return sheaf_search_nearest(
            r->ctx, r->tree, &SHEAF_NEAREST(.k = l->k, .distances = l->distances), &out->rows);
    case BOX:
        return sheaf_search_box(r->ctx, r->tree, &SHEAF_BOX(.lower = r->lower, .upper = r->upper),
                                &out->rows);
    case STREAM:
        return stream(r);
    case CLUSTERS:
        return sheaf_search_clusters(
            r->ctx, r->tree,
            &SHEAF_CLUSTER(.radius = radius, .min_points = l->k, .memory = r->memory), out->numbers,
            &out->rows.totals);
    case NORMALS:
        return sheaf_search_moments(r->ctx, r->tree, &SHEAF_MOMENT(.radius = radius),
                                    &SHEAF_MOMENTS(.memory = r->memory, .normals = out->normals),
                                    &out->rows.totals);
    case PAIRS:
        return count_pairs(r);
    case VISIT:
        return visit(r);
    case ORDER:
        return sheaf_tree_order(r->ctx, r->tree, out->numbers, r->memory);
    default: {
        sheaf_radius_options options = radius_options(r);
        return sheaf_search_radius(r->ctx, r->tree, &options, &out->rows);
    }
    }
}

static sheaf_rows search(void *data) {
    runner *r = data;
    must(r, make_call(r));
    return r->out.rows;
}

static size_t peak_bytes(void *data) {
    const runner *r = data;
    return sheaf_context_usage(r->ctx, r->memory).peak;
}

static void close_runner(void *data) {
    runner *r = data;
    sheaf_rows_free(&r->out.rows);
    sheaf_tree_destroy(r->tree);
    sheaf_context_destroy(r->ctx);
    while (r->block_count)
        space_free(r->out.where, r->blocks[--r->block_count]);
    free(r);
}

const method queries_method = {NULL, build, search, peak_bytes, close_runner, NULL};

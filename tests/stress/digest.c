/* Running a scene, and reducing rows to a digest. */
#include "stress.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_A_TASK = 1 << 13 };

typedef struct hashing {
    sheaf_row_chunk rows;
    const scene *scene;
    bool sorted;
    int64_t next_row; /* A row that is cut has its count in two chunks. */
    digest *result;
} hashing;

uint64_t hash_more(uint64_t hash, const void *array, int64_t at, size_t bytes) {
    for (size_t done = 0; array && done < bytes; done += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)array + (size_t)at * bytes + done, sizeof word);
        hash = mix_bits(hash + word);
    }
    return hash;
}

/* A sum over entries, so that only the order of sorted rows counts. */
static void hash_rows(void *data, int64_t begin, int64_t end) {
    const hashing *h = data;
    const sheaf_row_chunk *c = &h->rows;
    size_t dims = (size_t)h->scene->points.dims;
    uint64_t sum = 0;
    for (int64_t row = begin; row < end; row++) {
        if (c->counts && c->first_row + row >= h->next_row)
            sum += hash_more((uint64_t)(c->first_row + row), c->counts, row, sizeof(int64_t));
        for (int64_t at = c->offsets[row]; at < c->offsets[row + 1]; at++) {
            uint64_t hash = pair_hash(c->first_row + row, c->indices[at]);
            if (h->sorted)
                hash = mix_bits(hash + (uint64_t)(c->first + at));
            hash = hash_more(hash, c->distances, at, sizeof(double));
            hash = hash_more(hash, c->shifts, at, dims * sizeof(int32_t));
            hash = hash_more(hash, c->distances_f32, at, sizeof(float));
            hash = hash_more(hash, c->vectors_f32, at, dims * sizeof(float));
            hash = hash_more(hash, c->edges[0], at, sizeof(int64_t));
            hash = hash_more(hash, c->edges[1], at, sizeof(int64_t));
            sum += hash_more(hash, c->vectors, at, dims * sizeof(double));
        }
    }
    __atomic_fetch_add(&h->result->hash, sum, __ATOMIC_RELAXED);
}

static bool hash_chunk(void *data, const sheaf_row_chunk *chunk) {
    hashing *h = data;
    h->rows = *chunk;
    if (chunk->rows > ROWS_A_TASK)
        parallel_for(0, chunk->rows, ROWS_A_TASK, hash_rows, h);
    else
        hash_rows(h, 0, chunk->rows);
    h->next_row = chunk->first_row + chunk->rows;
    h->result->entries += chunk->count;
    return true;
}

static sheaf_status search_whole(const scene *s, sheaf_context *ctx, const sheaf_tree *tree,
                                 const sheaf_radius_options *ask, sheaf_rows *rows) {
    if (s->job == NEAREST)
        return sheaf_search_nearest(
            ctx, tree,
            &SHEAF_NEAREST(.k = s->k, .max_distance = choice(s, 2) ? 4 * ask->radius : 0,
                           .queries = ask->queries, .query_offsets = ask->query_offsets,
                           .exclude_self = ask->exclude_self, .nearest_image = ask->nearest_image,
                           .distances = ask->distances, .shifts = ask->shifts, .sort = ask->sort,
                           .dtype = ask->dtype, .edges = ask->edges,
                           .query_batch = ask->query_batch),
            rows);
    if (s->job == BOXES)
        return sheaf_search_box(ctx, tree,
                                &SHEAF_BOX(.lower = s->queries, .upper = s->upper,
                                           .query_offsets = ask->query_offsets,
                                           .sort = ask->sort ? SHEAF_SORT_INDEX : SHEAF_SORT_NONE,
                                           .strategy = ask->strategy, .edges = ask->edges),
                                rows);
    return sheaf_search_radius(ctx, tree, ask, rows);
}

static sheaf_status list(const scene *s, sheaf_context *ctx, const sheaf_tree *tree, rng *random,
                         digest *result) {
    sheaf_radius_options ask = s->search;
    ask.strategy = (sheaf_strategy)rng_below(random, SHEAF_STRATEGY_SINGLE_PASS + 1);
    if (ask.query_offsets && s->job != BOXES && rng_below(random, 2)) {
        ask.query_offsets = NULL;
        ask.query_batch = sheaf_host_array(s->query_batch, s->queries.count, SHEAF_UINT8);
    }
    hashing h = {.scene = s, .sorted = ask.sort || s->job == NEAREST, .result = result};
    if (s->job == CHUNKS) {
        return sheaf_search_radius_chunks(
            ctx, tree, &ask,
            &SHEAF_ROW_STREAM(.consume = hash_chunk, .data = &h, .budget = budget_for(s)), NULL);
    }
    sheaf_rows rows = {0};
    sheaf_status status = search_whole(s, ctx, tree, &ask, &rows);
    if (status == SHEAF_OK)
        hash_chunk(&h,
                   &(sheaf_row_chunk){
                       .count = rows.totals.stored,
                       .rows = rows.count,
                       .offsets = rows.offsets,
                       .counts = rows.counts,
                       .indices = rows.indices,
                       .distances = rows.distances,
                       .shifts = rows.shifts,
                       .vectors = rows.vectors,
                       .distances_f32 = rows.distances_f32,
                       .vectors_f32 = rows.vectors_f32,
                       .edges = {rows.edges, rows.edges ? rows.edges + rows.totals.stored : NULL}});
    else if (rows.offsets || rows.indices || rows.count)
        die("a search that failed left rows");
    sheaf_rows_free(&rows);
    return status;
}

/* The same points from last to first. */
static sheaf_points backwards(sheaf_points points) {
    points.stride = -points.dims * (int64_t)(points.type == SHEAF_FLOAT64 ? 8 : 4);
    points.data = (const char *)points.data - (points.count - 1) * points.stride;
    return points;
}

sheaf_status scene_run(const scene *s, sheaf_context *ctx, uint64_t seed, digest *result) {
    *result = (digest){0};
    if (s->job >= FIRST_WITHOUT_TREE)
        return digest_without_tree(s, ctx, result);
    rng random = rng_stream(seed, 0);
    sheaf_tree_options options = s->tree;
    options.lazy = !rng_below(&random, 3);
    if (!options.lazy)
        options.builder = (sheaf_builder)rng_below(&random, SHEAF_BUILDER_CURVE + 1);
    if (options.offsets && rng_below(&random, 2)) {
        options.offsets = NULL;
        options.batch = sheaf_host_array(s->batch, s->points.count, SHEAF_UINT8);
    }
    sheaf_tree *tree;
    sheaf_status status =
        sheaf_tree_build(ctx, s->job == REFIT ? backwards(s->points) : s->points, &options, &tree);
    if (status == SHEAF_OK && s->job == REFIT)
        status = rng_below(&random, 2) ? sheaf_tree_refit(ctx, tree, s->points)
                                       : sheaf_tree_refit_cells(ctx, tree, s->points, &options);
    if (status == SHEAF_OK)
        status = s->job >= FIRST_WITHOUT_ROWS ? digest_answer(s, ctx, tree, &random, result)
                                              : list(s, ctx, tree, &random, result);
    sheaf_tree_destroy(tree);
    return status;
}

digest scene_digest(const scene *s, sheaf_context *ctx, uint64_t seed) {
    digest result;
    if (scene_run(s, ctx, seed, &result))
        die("%s, scene %" PRIu64 ": %s", job_names[s->job], s->seed, sheaf_last_error(ctx));
    return result;
}

sheaf_context *context_from(sheaf_context_options options) {
    sheaf_context *ctx;
    sheaf_error error;
    if (sheaf_context_create(&options, &ctx, &error))
        die("%s", error.message);
    return ctx;
}

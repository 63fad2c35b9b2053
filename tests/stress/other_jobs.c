/* The digests of the jobs whose result is not rows. */
#include "own_code.h" /* First, since the tests' own names would shadow some in query.h. */

#include "stress.h"

#include <stdlib.h>

/* Of these answers, only whole numbers are the same on every device. */
static sheaf_status count_neighbours(const scene *s, sheaf_context *ctx, const sheaf_tree *tree,
                                     int64_t *numbers) {
    const sheaf_radius_options *ask = &s->search;
    if (s->job == CLUSTERS)
        return sheaf_search_clusters(
            ctx, tree, &SHEAF_CLUSTER(.radius = ask->radius, .min_points = choice(s, 2) ? s->k : 1),
            (int32_t *)numbers, NULL);
    if (s->job == MOMENTS)
        return sheaf_search_moments(ctx, tree,
                                    &SHEAF_MOMENT(.radius = ask->radius, .queries = ask->queries,
                                                  .query_offsets = ask->query_offsets),
                                    &SHEAF_MOMENTS(.counts = numbers), NULL);
    const double edges[] = {0, ask->radius / 2, ask->radius};
    return sheaf_search_pairs(
        ctx, tree,
        &SHEAF_PAIR(.edges = edges, .bins = COUNT_OF(edges), .queries = ask->queries,
                    .query_offsets = ask->query_offsets, .half = ask->half, .strict = ask->strict),
        numbers, NULL, NULL);
}

static sheaf_status filter(const scene *s, sheaf_context *ctx, const sheaf_tree *tree,
                           void *numbers) {
    const sheaf_radius_options *ask = &s->search;
    if (s->queries.count)
        return sheaf_search_distance(
            ctx, tree, &SHEAF_DISTANCE(.queries = s->queries, .query_offsets = ask->query_offsets),
            numbers, NULL, NULL);
    return sheaf_search_outliers(ctx, tree,
                                 choice(s, 2)
                                     ? &SHEAF_OUTLIER(.k = MOST_NEAREST)
                                     : &SHEAF_OUTLIER(.radius = ask->radius, .min_points = s->k),
                                 numbers, NULL);
}

static sheaf_status visit(const scene *s, sheaf_context *ctx, const sheaf_tree *tree, void *sums,
                          digest *result) {
    sheaf_radius_options ask = s->search;
    ask.edges = SHEAF_EDGES_NONE;
    ask.dtype = SHEAF_FLOAT64;
    sheaf_totals totals;
    sheaf_status status =
        sheaf_search_visit(ctx, tree, &ask, &hashing_visitor,
                           &SHEAF_VISIT(.accumulators = sums, .budget = budget_for(s)), &totals);
    result->entries = totals.needed;
    return status;
}

/* The positions depend on the builder, so the order of the records does not count. */
static bool add_hashes(void *data, const sheaf_chunk *chunk) {
    digest *result = data;
    for (int64_t at = 0; at < chunk->count; at++)
        result->hash += ((const uint64_t *)chunk->records)[at];
    result->entries += chunk->count;
    return true;
}

static sheaf_status search_view(const scene *s, sheaf_context *ctx, const sheaf_tree *tree,
                                rng *random, digest *result) {
    own_search in = {.radius = s->search.radius, .k = choice(s, 3) ? 0 : MOST_NEAREST};
    sheaf_status status = sheaf_tree_view(ctx, tree, &in.tree);
    if (status)
        return status;
    sheaf_collect_options options = SHEAF_COLLECT(.items = s->points.count, .data = &in);
    options.rows = rng_below(random, 2);
    options.strategy = (sheaf_strategy)rng_below(random, SHEAF_STRATEGY_SINGLE_PASS + 1);
    if (options.strategy >= SHEAF_STRATEGY_TWO_PASS && rng_below(random, 2))
        return sheaf_collect_chunks(ctx, &hashing_producer, &options, 8 * budget_for(s), add_hashes,
                                    result, NULL);
    sheaf_records found = {0};
    status = sheaf_collect(ctx, &hashing_producer, &options, &found);
    if (status == SHEAF_OK)
        add_hashes(result, &(sheaf_chunk){.records = found.records, .count = found.totals.stored});
    sheaf_records_free(&found);
    return status;
}

sheaf_status digest_answer(const scene *s, sheaf_context *ctx, const sheaf_tree *tree, rng *random,
                           digest *result) {
    if (s->job == VIEW)
        return search_view(s, ctx, tree, random, result);
    size_t count = (size_t)s->points.count + 3;
    int64_t *numbers = allocate((int64_t)count, sizeof *numbers);
    sheaf_status status = s->job == VISIT     ? visit(s, ctx, tree, numbers, result)
                          : s->job == FILTERS ? filter(s, ctx, tree, numbers)
                                              : count_neighbours(s, ctx, tree, numbers);
    result->hash = hash_more(0, numbers, 0, count * sizeof *numbers);
    free(numbers);
    return status;
}

static sheaf_status thin(const scene *s, sheaf_context *ctx, digest *result) {
    enum { FARTHEST = 20 };
    const double r = s->search.radius;
    /* The last has no batch, where a cloud might have too few points to choose from. */
    const sheaf_thin_options ways[] = {
        SHEAF_THIN(.voxel = r, .offsets = s->tree.offsets, .clouds = s->tree.clouds),
        SHEAF_THIN(.spacing = r, .offsets = s->tree.offsets, .clouds = s->tree.clouds),
        SHEAF_THIN(.count = s->points.count > 2 * FARTHEST ? FARTHEST : 1)};
    int32_t *indices = allocate(s->points.count, sizeof *indices);
    int64_t kept = 0;
    sheaf_status status =
        sheaf_points_thin(ctx, s->points, &ways[choice(s, COUNT_OF(ways))], indices, &kept);
    result->hash = status ? 0 : hash_more(0, indices, 0, (size_t)kept * sizeof *indices);
    free(indices);
    return status;
}

/* Selects among the values, or expands by them, on the context's device. */
static sheaf_status digest_indices(const scene *s, sheaf_context *ctx, sheaf_array values,
                                   size_t bytes, digest *result) {
    void *copy;
    sheaf_status status = sheaf_memory_allocate(ctx, bytes, values.data, &copy);
    if (status)
        return status;
    values.data = copy;
    values.memory = sheaf_context_memory(ctx);
    sheaf_records made = {0};
    if (s->job == SELECT)
        status = sheaf_array_select(ctx, values,
                                    &SHEAF_SELECT(.keep = SHEAF_GREATER, .than = sheaf_real(0.5),
                                                  .indices = true, .memory = SHEAF_MEMORY_HOST),
                                    &made);
    else
        status = sheaf_array_expand(ctx, values, &SHEAF_EXPAND(.memory = SHEAF_MEMORY_HOST), &made);
    result->hash = hash_more(0, made.records, 0, (size_t)made.totals.stored * sizeof(int64_t));
    sheaf_records_free(&made);
    sheaf_status freed = sheaf_memory_free(ctx, copy);
    return status ? status : freed;
}

/* One row is so long that a GPU cuts it into segments. */
static sheaf_status expand(const scene *s, sheaf_context *ctx, digest *result) {
    enum { HUGE_ROW = 1 << 15 };
    const int64_t items = s->points.count;
    rng random = rng_stream(s->seed, JOBS);
    int32_t *counts = allocate(items, sizeof *counts);
    for (int64_t i = 0; i < items; i++)
        counts[i] = (int32_t)rng_below(&random, 4);
    counts[rng_below(&random, items)] = (int32_t)(HUGE_ROW + rng_below(&random, 4 * items));
    sheaf_status status = digest_indices(s, ctx, sheaf_host_array(counts, items, SHEAF_INT32),
                                         (size_t)items * sizeof *counts, result);
    free(counts);
    return status;
}

sheaf_status digest_without_tree(const scene *s, sheaf_context *ctx, digest *result) {
    if (s->job != SELECT)
        return s->job == THIN ? thin(s, ctx, result) : expand(s, ctx, result);
    const sheaf_points *points = &s->points;
    const int64_t count = points->count * points->dims;
    return digest_indices(s, ctx, sheaf_host_array(points->data, count, points->type),
                          (size_t)count * (points->type == SHEAF_FLOAT64 ? 8 : 4), result);
}

/* Searches handed over in chunks. Their rows must be those of the owned result, byte for byte. */
#include "draws.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MEBIBYTE ((int64_t)1 << 20)

/* A consumer that follows an owned result. */
typedef struct follower {
    const sheaf_rows *whole;
    int dims;
    size_t budget;
    int64_t stop_after; /* This many chunks, unless it is zero. */
    int64_t chunks, row, entry, cuts;
    bool wrong;
} follower;

static sheaf_status trial_stream(const trial *t, request ask, const sheaf_row_stream *stream,
                                 sheaf_totals *totals) {
    sheaf_context *ctx = t->target->ctx;
    if (t->problem->k) {
        sheaf_nearest_options options = trial_nearest_options(t, ask);
        return sheaf_search_nearest_chunks(ctx, t->tree, &options, stream, totals);
    }
    if (t->problem->upper.at) {
        sheaf_box_options options = trial_box_options(t, ask);
        return sheaf_search_box_chunks(ctx, t->tree, &options, stream, totals);
    }
    sheaf_radius_options options = trial_options(t, ask);
    return sheaf_search_radius_chunks(ctx, t->tree, &options, stream, totals);
}

static size_t chunk_bytes(const sheaf_rows *whole, int dims, int64_t rows, int64_t entries) {
    int width = 4 + (whole->distances ? 8 : 0) + (whole->shifts ? 4 * dims : 0) +
                (whole->vectors ? 8 * dims : 0) + (whole->distances_f32 ? 4 : 0) +
                (whole->vectors_f32 ? 4 * dims : 0) + (whole->edges ? 16 : 0);
    return (size_t)(8 + rows * (whole->counts ? 16 : 8) + entries * width);
}

static bool same_part(const char *name, const void *part, const void *whole, int64_t first,
                      int64_t count, size_t width) {
    return EXPECT(!part == !whole, "a chunk and the owned result differ in having %s", name) &&
           EXPECT(!part || !memcmp(part, (const char *)whole + (size_t)first * width,
                                   (size_t)count * width),
                  "the %s of the chunk from %" PRId64 " are wrong", name, first);
}

static bool same_entries(const follower *f, const sheaf_row_chunk *c) {
    const sheaf_rows *whole = f->whole;
    size_t dims = (size_t)f->dims;
    const int64_t *second_line = whole->edges ? whole->edges + whole->totals.stored : NULL;
    return EXPECT_EQUAL(c->first, f->entry) &&
           EXPECT_AT_MOST(c->first + c->count, whole->totals.needed) &&
           same_part("indices", c->indices, whole->indices, c->first, c->count, 4) &&
           same_part("distances", c->distances, whole->distances, c->first, c->count, 8) &&
           same_part("shifts", c->shifts, whole->shifts, c->first, c->count, 4 * dims) &&
           same_part("vectors", c->vectors, whole->vectors, c->first, c->count, 8 * dims) &&
           same_part("distances", c->distances_f32, whole->distances_f32, c->first, c->count, 4) &&
           same_part("vectors", c->vectors_f32, whole->vectors_f32, c->first, c->count, 4 * dims) &&
           same_part("first line", c->edges[0], whole->edges, c->first, c->count, 8) &&
           same_part("second line", c->edges[1], second_line, c->first, c->count, 8);
}

static bool same_rows(const follower *f, const sheaf_row_chunk *c) {
    const sheaf_rows *whole = f->whole;
    if (!EXPECT_EQUAL(c->first_row, f->row) ||
        !EXPECT_AT_MOST(c->first_row + c->rows, whole->count) ||
        !EXPECT(c->rows > 0 || !whole->count, "a chunk has no row") ||
        !EXPECT_EQUAL(c->offsets[0], 0) || !EXPECT_EQUAL(c->offsets[c->rows], c->count))
        return false;
    const int64_t *offsets = whole->offsets + c->first_row;
    for (int64_t k = 1; k < c->rows; k++)
        if (!EXPECT_EQUAL(c->first + c->offsets[k], offsets[k]))
            return false;
    return EXPECT_AT_MOST(c->first + c->count, offsets[c->rows]) &&
           same_part("counts", c->counts, whole->counts, c->first_row, c->rows, 8);
}

static bool same_totals(const sheaf_totals *streamed, const sheaf_totals *owned) {
    return EXPECT_EQUAL(streamed->needed, owned->needed) &&
           EXPECT_EQUAL(streamed->max_row, owned->max_row) &&
           EXPECT_EQUAL(streamed->nonfinite_points, owned->nonfinite_points) &&
           EXPECT_EQUAL(streamed->nonfinite_queries, owned->nonfinite_queries);
}

static bool follow(void *data, const sheaf_row_chunk *c) {
    follower *f = data;
    f->wrong |= !same_entries(f, c) || !same_rows(f, c) ||
                !same_totals(c->totals, &f->whole->totals) ||
                (f->budget &&
                 !EXPECT_AT_MOST(chunk_bytes(f->whole, f->dims, c->rows, c->count), f->budget));
    if (f->wrong)
        return false;
    f->entry += c->count;
    f->row += c->rows;
    if (f->entry < f->whole->offsets[f->row]) {
        f->row--;
        f->cuts++;
    }
    return ++f->chunks != f->stop_after;
}

/* `f` has the owned result, the budget and when to stop. */
static follower check_stream(const trial *t, request ask, follower f) {
    const sheaf_totals *owned = &f.whole->totals;
    f.dims = t->problem->points.dims;
    sheaf_row_stream stream = SHEAF_ROW_STREAM(.consume = follow, .data = &f, .budget = f.budget,
                                               .most_entries = draw(2) * owned->needed);
    sheaf_totals totals;
    if (!expect_ok(t->target->ctx, trial_stream(t, ask, &stream, &totals)) || f.wrong)
        return f;
    bool stopped = f.stop_after && f.chunks >= f.stop_after;
    EXPECT(f.chunks > 0, "there was no first chunk");
    same_totals(&totals, owned);
    EXPECT_EQUAL(totals.stored, f.entry);
    EXPECT_EQUAL(totals.cut_short, stopped);
    if (stopped)
        EXPECT_EQUAL(f.chunks, f.stop_after);
    else if (EXPECT_EQUAL(f.row, f.whole->count))
        EXPECT_EQUAL(f.entry, owned->needed);
    return f;
}

/* Leaves the owned result in t->rows, on the host. */
static bool search_whole(trial *t, request ask) {
    ask.memory = SHEAF_MEMORY_HOST;
    return expect_ok(t->target->ctx, trial_search(t, ask));
}

/* The default, room for everything, or from that down to one entry. A fill is slow on the stand-in,
 * so there the least budgets go with an early stop. */
static follower follower_drawn(const trial *t) {
    const sheaf_rows *whole = &t->rows;
    int dims = t->problem->points.dims;
    size_t least = chunk_bytes(whole, dims, 1, 1);
    size_t all = chunk_bytes(whole, dims, whole->count, whole->totals.needed);
    const size_t budgets[] = {0, 4 * all + least, least, least + (all >> draw(12)),
                              least + (size_t)draw((int64_t)all)};
    follower f = {.whole = whole, .budget = budgets[draw(COUNT_OF(budgets))]};
    bool slow = t->target->gpu && run.scale == SMALL && f.budget && f.budget < all / 6;
    f.stop_after = slow || !draw(4) ? 1 + draw(slow ? 12 : 4) : 0;
    return f;
}

void check_streamed(trial *t, request ask) {
    if (search_whole(t, ask))
        for (int round = 0; round < 2; round++)
            check_stream(t, ask, follower_drawn(t));
}

static void check_drawn(search_kind kind, int64_t count) {
    problem p = problem_drawn(kind, count);
    const target *on = &targets[draw(target_count)];
    trial t;
    input in = input_drawn();
    in.lazy = false; /* Chunks need a tree, whose unsorted rows are in another order. */
    if (trial_open(&t, on, &p, in)) {
        request ask = request_drawn(&p);
        ask.count_only = false;
        check_streamed(&t, ask);
    }
    trial_close(&t);
    problem_free(&p);
}

static void drawn_streams(search_kind kind) {
    static const int rounds[] = {[SMALL] = 4, [NORMAL] = 70, [FULL] = 600};
    for (int round = 0; round < rounds[run.scale]; round++)
        check_drawn(kind, round ? draw(run.scale == SMALL ? 100 : 300) : 0);
    if (run.scale > SMALL)
        check_drawn(kind, 5000);
}

/* The first stretch takes whole nodes, and later ones test their points. The order must not show
 * it. */
static void rows_of_whole_nodes(const target *on) {
    const int64_t count = run.scale == SMALL ? 70000 : 400000;
    problem p = problem_with_queries(cloud_of_shape(UNIFORM, count, 2, SHEAF_FLOAT32),
                                     cloud_of_shape(UNIFORM, 3, 2, SHEAF_FLOAT32), 1);
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT) &&
        trial_check(&t, (request){.memory = SHEAF_MEMORY_HOST}))
        check_stream(&t, LIST, (follower){.whole = &t.rows, .budget = 4 * (size_t)count});
    trial_close(&t);
    problem_free(&p);
}

/* Queries that all find nothing, but for one in the middle that finds every point. */
static void long_and_empty_rows(const target *on) {
    const int64_t count = 500, queries = run.scale == SMALL ? 1500 : 2000000;
    const size_t budget = run.scale == SMALL ? 600 : 1500;
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, count, 1, SHEAF_FLOAT32), 1);
    p.queries = cloud_of_zeros(queries, 1, SHEAF_FLOAT32);
    p.separate = true;
    for (int64_t i = 0; i < queries; i++)
        p.queries.at[i][0] = i == queries / 2 ? 0.5 : (double)(i + 10);
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT) && search_whole(&t, LIST) &&
        EXPECT_EQUAL(t.rows.totals.needed, count)) {
        follower f = check_stream(&t, LIST, (follower){.whole = &t.rows, .budget = budget});
        EXPECT(f.cuts > 0, "a row longer than the budget was not cut");
        f = check_stream(&t, LIST, (follower){.whole = &t.rows, .budget = 16 * budget});
        EXPECT_EQUAL(f.cuts, 0);
    }
    trial_close(&t);
    problem_free(&p);
}

/* What a stream of indices adds up to. */
typedef struct tally {
    int64_t chunks, entries;
    uint64_t checksum;
} tally;

typedef struct tallying {
    const sheaf_row_chunk *chunk;
    _Atomic uint64_t checksum;
} tallying;

static void tally_rows(void *data, int64_t begin, int64_t end) {
    tallying *t = data;
    const sheaf_row_chunk *c = t->chunk;
    uint64_t checksum = 0;
    for (int64_t k = begin; k < end; k++)
        for (int64_t at = c->offsets[k]; at < c->offsets[k + 1]; at++)
            checksum += pair_hash(c->first_row + k, c->indices[at]);
    t->checksum += checksum;
}

static bool add_up(void *data, const sheaf_row_chunk *c) {
    tally *sum = data;
    tallying t = {.chunk = c};
    if (c->count > MEBIBYTE)
        parallel_for(0, c->rows, 1 + c->rows / 64, tally_rows, &t);
    else
        tally_rows(&t, 0, c->rows);
    bool in_order = EXPECT_EQUAL(c->first, sum->entries);
    *sum = (tally){sum->chunks + 1, sum->entries + c->count, sum->checksum + t.checksum};
    return in_order;
}

/* Point i is at (i * STRIDE) mod count on a line, so that consecutive rows are far apart, and the
 * neighbours within a whole number are known. */
enum { STRIDE = 7919 };

typedef struct line {
    int64_t count, reach;
    int32_t *point_at;
    _Atomic uint64_t checksum;
} line;

static problem line_problem(int64_t count, int64_t reach) {
    cloud points = cloud_of_zeros(count, 1, SHEAF_FLOAT32);
    for (int64_t i = 0; i < count; i++)
        points.at[i][0] = (double)(i * STRIDE % count);
    return problem_unsolved(points, (double)reach);
}

static int64_t line_entries(int64_t count, int64_t reach) {
    return count * (2 * reach + 1) - reach * (reach + 1);
}

static void hash_places(void *data, int64_t begin, int64_t end) {
    line *l = data;
    uint64_t checksum = 0;
    for (int64_t x = begin; x < end; x++)
        for (int64_t y = x < l->reach ? 0 : x - l->reach; y <= x + l->reach && y < l->count; y++)
            checksum += pair_hash(l->point_at[x], l->point_at[y]);
    l->checksum += checksum;
}

static uint64_t line_checksum(int64_t count, int64_t reach) {
    line l = {.count = count, .reach = reach, .point_at = allocate(count, sizeof(int32_t))};
    for (int64_t i = 0; i < count; i++)
        l.point_at[i * STRIDE % count] = (int32_t)i;
    parallel_for(0, count, 1024, hash_places, &l);
    free(l.point_at);
    return l.checksum;
}

/* Streams a line twice, on a context of its own, which may have a limit in place of the budget. */
static void check_line(const target *model, int64_t count, int64_t reach, int64_t budget,
                       int64_t limit) {
    const int64_t bytes_a_point = 200, most = limit ? limit : budget + bytes_a_point * count + 4096;
    const int64_t entries = line_entries(count, reach);
    EXPECT(4 * entries > 2 * most, "the list is too small to show anything");
    sheaf_context_options options = model->options;
    options.threads = run.scale == FULL ? 0 : 2;
    options.host_limit = options.device_limit = (size_t)limit;
    target on = target_with(model, options);
    problem p = line_problem(count, reach);
    trial t;
    tally sum = {0};
    sheaf_totals totals;
    sheaf_row_stream stream =
        SHEAF_ROW_STREAM(.consume = add_up, .data = &sum, .budget = (size_t)budget);
    if (trial_open(&t, &on, &p, NATIVE_INPUT) &&
        expect_ok(on.ctx, trial_stream(&t, LIST, &stream, &totals))) {
        EXPECT_EQUAL(sum.entries, entries);
        EXPECT_EQUAL(totals.stored, entries);
        EXPECT_EQUAL(sum.checksum, line_checksum(count, reach));
        EXPECT_AT_MOST(sheaf_context_usage(on.ctx, SHEAF_MEMORY_HOST).peak, most);
        EXPECT_AT_MOST(sheaf_context_usage(on.ctx, SHEAF_MEMORY_DEVICE).peak, most);
    }
    trial_close(&t);
    problem_free(&p);
    sheaf_context_destroy(on.ctx);
}

static void bounded_memory(const target *on) {
    const bool small = run.scale == SMALL;
    const int64_t count = small ? 1000 : 20000, reach = small ? 150 : 200, budget = 200 * count;
    check_line(on, count, reach, budget, 0);
    if (!small)
        check_line(on, count, reach, 0, 2 * budget);
}

static void past_32_bits(const target *on) {
    const int64_t count = MEBIBYTE, reach = 2100;
    EXPECT(line_entries(count, reach) > (int64_t)1 << 32, "the list is too short");
    check_line(on, count, reach, 1024 * MEBIBYTE, 0);
}

static void reuse_allocates_nothing(const target *model) {
    target on = target_on_threads(model, 2);
    problem p = problem_of_shape(UNIFORM, 300, 3, SHEAF_FLOAT32, 10);
    trial t;
    if (trial_open(&t, &on, &p, NATIVE_INPUT) && search_whole(&t, NEAREST_FIRST)) {
        follower f = {.whole = &t.rows, .budget = 16000};
        check_stream(&t, NEAREST_FIRST, f);
        int64_t after_first = target_allocations(&on);
        check_stream(&t, NEAREST_FIRST, f);
        EXPECT_EQUAL(target_allocations(&on), after_first);
    }
    trial_close(&t);
    problem_free(&p);
    sheaf_context_destroy(on.ctx);
}

static void expect_no_chunk(const trial *t, request ask, sheaf_row_stream stream,
                            sheaf_status expected, const char *cause, sheaf_totals *totals) {
    tally sum = {0};
    stream.data = &sum;
    sheaf_status status = trial_stream(t, ask, &stream, totals);
    expect_refusal(status, sheaf_last_error(t->target->ctx), expected, cause);
    EXPECT_EQUAL(sum.chunks, 0);
    EXPECT_EQUAL(totals->stored, 0);
}

static void refusals(const target *on) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    const int64_t count = 100, reach = 3, entries = line_entries(count, reach);
    const sheaf_row_stream usual = SHEAF_ROW_STREAM(.consume = add_up);
    problem p = line_problem(count, reach);
    trial t;
    sheaf_totals totals;
    if (trial_open(&t, on, &p, NATIVE_INPUT)) {
        expect_refused(on, trial_stream(&t, LIST, NULL, NULL), "stream is NULL");
        expect_no_chunk(&t, LIST, (sheaf_row_stream){.consume = add_up}, wrong, "size", &totals);
        expect_no_chunk(&t, LIST, SHEAF_ROW_STREAM(), wrong, "consume", &totals);
        expect_no_chunk(&t, COUNTS, usual, wrong, "count_only", &totals);
        expect_no_chunk(&t, LIST, SHEAF_ROW_STREAM(.consume = add_up, .budget = 19), wrong,
                        "takes 20", &totals);
        expect_no_chunk(&t, LIST, SHEAF_ROW_STREAM(.consume = add_up, .most_entries = -1), wrong,
                        "most_entries", &totals);

        expect_no_chunk(&t, LIST, SHEAF_ROW_STREAM(.consume = add_up, .most_entries = entries - 1),
                        SHEAF_ERROR_LIMIT, "has 688 entries", &totals);
        EXPECT_EQUAL(totals.needed, entries);
        EXPECT_EQUAL(totals.cut_short, 0);

        /* The limit is on the capped rows. */
        tally sum = {0};
        sheaf_row_stream capped =
            SHEAF_ROW_STREAM(.consume = add_up, .data = &sum, .most_entries = 2 * count);
        expect_ok(on->ctx, trial_stream(&t, (request){.cap = 2}, &capped, NULL));
        EXPECT_EQUAL(sum.entries, 2 * count);
    }
    trial_close(&t);
    problem_free(&p);
}

/* Two clumps, each point within the radius of about half of the other clump, so that no node is
 * wholly inside or outside. A whole count would make 2^35 tests. */
static void costly_refusal(const target *on) {
    const int64_t count = 1 << 18;
    cloud points = cloud_of_zeros(count, 3, SHEAF_FLOAT64);
    for (int64_t i = 0; i < count; i++) {
        points.at[i][0] = (double)(i % 2) + 1e-12 * rng_unit(&test_random);
        for (int axis = 1; axis < 3; axis++)
            points.at[i][axis] = 1e-9 * rng_unit(&test_random);
    }
    problem p = problem_unsolved(points, 1);
    trial t;
    sheaf_totals totals;
    if (trial_open(&t, on, &p, NATIVE_INPUT)) {
        expect_no_chunk(&t, LIST, SHEAF_ROW_STREAM(.consume = add_up, .most_entries = 1000),
                        SHEAF_ERROR_LIMIT, "at least", &totals);
        EXPECT(totals.cut_short && totals.needed > 1000, "the size so far is not in the totals");
        EXPECT_AT_MOST(totals.tests, (int64_t)1 << 34);
    }
    trial_close(&t);
    problem_free(&p);
}

void test_row_streams(void) {
    for (search_kind kind = 0; kind < SEARCH_KINDS; kind++)
        if (test_begin(SMALL, "stream: chunks are the owned result, for %s",
                       search_kind_names[kind]))
            drawn_streams(kind);
    test_devices(SMALL, "stream: long rows and runs of empty ones are cut", long_and_empty_rows);
    test_devices(SMALL, "stream: rows that hold whole nodes keep their order", rows_of_whole_nodes);
    test_devices(SMALL, "stream: memory follows the budget, not the result", bounded_memory);
    test_devices(SMALL, "stream: a second one allocates nothing", reuse_allocates_nothing);
    test_devices(SMALL, "stream: refusals name their cause and give no chunk", refusals);
    test_devices(FULL, "stream: a costly count stops soon after most_entries", costly_refusal);
    test_devices(FULL, "stream: more than 2^32 entries pass through 1 GiB", past_32_bits);
}

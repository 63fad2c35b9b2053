/* Visitors, against plain loops over the oracle's rows. */
#include "draws.h"
#include "fence.h"
#include "folds.h"
#include "job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

extern const char visitors_text[];
extern const sheaf_producer c_digester, c_stepper;
#ifdef SHEAF_WITH_CUDA
extern const sheaf_producer cuda_digester, cuda_stepper;
#define VISITOR_FOR(on, name) ((on)->gpu || draw(2) ? &cuda_##name : &c_##name)
#else
#define VISITOR_FOR(on, name) (&c_##name)
#endif

/* One run of the digester, with its inputs on the host. */
typedef struct visit {
    const trial *trial;
    request ask;
    double *weights;
    uint64_t salt;
    digest start;
} visit;

static uint64_t stirred(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static uint64_t stirred_real(uint64_t hash, double value) {
    uint64_t bits = 1;
    if (!isnan(value))
        memcpy(&bits, &value, sizeof bits);
    return stirred(hash, bits);
}

static digest digest_by_loop(const visit *v, const sheaf_rows *rows, int64_t row) {
    const int dims = v->trial->problem->points.dims;
    digest sum = v->start;
    for (int64_t at = rows->offsets[row]; at < rows->offsets[row + 1]; at++) {
        int32_t point = rows->indices[at];
        uint64_t hash = stirred(v->salt, (uint64_t)row << 32 | (uint32_t)point);
        hash = stirred_real(hash, rows->distances[at]);
        for (int k = 0; k < 3; k++) {
            double step = !rows->vectors ? NAN : k < dims ? rows->vectors[at * dims + k] : 0;
            int32_t shift = rows->shifts && k < dims ? rows->shifts[at * dims + k] : 0;
            hash = stirred(stirred_real(hash, step), (uint32_t)shift);
        }
        sum.hash = stirred(sum.hash, hash);
        sum.mix += hash;
        sum.hits++;
        sum.weighted += (v->weights ? v->weights[point] : 1) * rows->distances[at];
    }
    return sum;
}

/* Weights are powers of two, so that a fused multiply-add gives the same sum. */
static visit visit_drawn(const trial *t, request ask) {
    visit v = {.trial = t, .ask = ask};
    if (draw(4)) {
        v.salt = rng_bits(&test_random) | 1;
        v.weights = allocate(t->problem->points.count, sizeof *v.weights);
        for (int64_t j = 0; j < t->problem->points.count; j++)
            v.weights[j] = (double)(1 << draw(20));
    }
    if (draw(2))
        v.start = (digest){rng_bits(&test_random) | 1, 3, 5, 0.1, {[0] = 7, [12] = -9}};
    return v;
}

/* Returns the accumulators in host memory, or NULL. What is all zero is left to its default. */
static digest *run_digester(const visit *v, const sheaf_producer *digester, size_t budget) {
    const trial *t = v->trial;
    const int64_t rows = t->problem->queries.count, points = t->problem->points.count;
    space native = target_space(t->target, true);
    fenced out = fenced_create(target_space(t->target, draw(2)), rows, sizeof(digest), 8);
    weighing in = {v->weights ? space_clone(native, v->weights, (size_t)points * 8) : NULL,
                   v->salt};
    sheaf_radius_options search = trial_options(t, v->ask);
    sheaf_visit_options options =
        SHEAF_VISIT(.data = v->salt ? &in : NULL, .start = v->start.hash ? &v->start : NULL,
                    .accumulators = rows ? out.data : NULL, .budget = budget,
                    .memory = out.where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT);
    sheaf_totals totals;
    digest *sums = NULL;
    if (expect_ok(t->target->ctx, sheaf_search_visit(t->target->ctx, t->tree, &search, digester,
                                                     &options, &totals)) &&
        EXPECT_EQUAL(totals.needed, t->rows.totals.needed) && EXPECT_EQUAL(totals.stored, 0) &&
        EXPECT_EQUAL(totals.max_row, t->rows.totals.max_row) &&
        EXPECT_EQUAL(totals.nonfinite_points, t->problem->nonfinite_points) &&
        EXPECT_EQUAL(totals.nonfinite_queries, t->problem->nonfinite_queries))
        sums = fenced_fetch(&out, out.bytes, "the accumulators");
    space_free(native, (void *)in.weights);
    fenced_free(&out);
    return sums;
}

static bool same_digest(const digest *a, const digest *b) {
    return a->hash == b->hash && a->mix == b->mix && a->hits == b->hits &&
           a->weighted == b->weighted && !memcmp(a->unchanged, b->unchanged, sizeof a->unchanged);
}

/* The oracle judges a list, which gives the order in which a loop takes the hits. A GPU's order is
 * its own unless they are sorted, and must then be that of the first run. */
static void check_digests(trial *t, request ask, const sheaf_producer *digester) {
    request listed = ask;
    listed.distances = true;
    listed.memory = SHEAF_MEMORY_HOST;
    if (!trial_check(t, listed))
        return;
    visit v = visit_drawn(t, ask);
    /* A fill is slow on the stand-in. */
    int64_t hits = t->rows.totals.needed, most_halvings = run.scale == SMALL ? 2 : 12;
    const size_t budgets[] = {0, 1 + (size_t)(24 * hits >> draw(most_halvings))};
    digest *runs[COUNT_OF(budgets)];
    for (int b = 0; b < COUNT_OF(budgets); b++) {
        const digest *sums = runs[b] = run_digester(&v, digester, budgets[b]);
        /* A visit builds a lazy tree, whose rows then come in the tree's order. */
        if (!b && t->input.lazy && !trial_check(t, listed))
            sums = NULL;
        for (int64_t row = 0; sums && runs[0] && row < t->rows.count; row++) {
            digest right = digest_by_loop(&v, &t->rows, row);
            if (t->target->gpu && !ask.sort && !ask.cap) {
                right.hash = runs[0][row].hash;
                right.weighted = runs[0][row].weighted;
            }
            if (!EXPECT(same_digest(&sums[row], &right),
                        "with a budget of %zu, query %" PRId64 " has %" PRId64
                        " hits and a sum of %a, not %" PRId64 " and %a, or another hash",
                        budgets[b], row, sums[row].hits, sums[row].weighted, right.hits,
                        right.weighted))
                break;
        }
    }
    for (int b = 0; b < COUNT_OF(budgets); b++)
        free(runs[b]);
    free(v.weights);
}

static void raise_to_half_the_greatest(double *radii, int64_t count, int step) {
    double greatest = 0;
    for (int64_t i = 0; i < count; i++)
        greatest = fmax(greatest, radii[i * step]);
    for (int64_t i = 0; i < count; i++)
        radii[i * step] = fmax(radii[i * step], greatest / 2);
}

/* Drawn radii differ so widely that a GPU would take every pair rule through rows. */
static void even_out_radii(problem *p) {
    if (p->table)
        raise_to_half_the_greatest(p->table, (int64_t)p->type_count * p->type_count, 1);
    else
        raise_to_half_the_greatest((double *)p->radii.at, p->radii.count, 3);
    problem_solve(p);
}

static void check_drawn(const target *on, const sheaf_producer *digester, int64_t count) {
    const search_kind by = (search_kind)draw(BY_TABLE + 1);
    problem p = problem_drawn(by, count);
    if (by >= BY_GREATER && draw(3))
        even_out_radii(&p);
    request ask = request_drawn(&p);
    ask.count_only = false;
    ask.dtype = SHEAF_FLOAT64;
    ask.edges = SHEAF_EDGES_NONE;
    if (draw(2)) { /* These two keep the visitor out of the walk. */
        ask.sort = SHEAF_SORT_NONE;
        ask.cap = 0;
    }
    trial t;
    if (trial_open(&t, on, &p, input_drawn()))
        check_digests(&t, ask, digester);
    trial_close(&t);
    problem_free(&p);
}

static void drawn_searches(void) {
    static const int rounds[] = {[SMALL] = 40, [NORMAL] = 150, [FULL] = 1000};
    for (int round = 0; round < rounds[run.scale]; round++) {
        const target *on = &targets[draw(target_count)];
        int64_t count = round % 50 == 49 ? 5000 : draw(run.scale == SMALL ? 100 : 300);
        check_drawn(on, VISITOR_FOR(on, digester), round ? count : 0);
    }
}

/* Data and accumulators of one byte, from a search whose list would not fit the context. */
static void check_in_little_memory(const target *model, sheaf_sort sort) {
    const int64_t count = run.scale == SMALL ? 300 : 3000;
    sheaf_context_options limited = model->options;
    limited.threads = 1;
    *(model->gpu ? &limited.device_limit : &limited.host_limit) =
        (size_t)(count * count * 3 + (model->gpu ? 0 : 1 << 20));
    target on = target_with(model, limited);
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, count, 2, SHEAF_FLOAT32), 2);
    uint8_t *step = allocate(1, 1), *start = allocate(1, 1), right = *start = 11;
    *step = 3;
    for (int64_t j = 0; j < count; j++)
        right = (uint8_t)(right + *step + j);
    fenced out = fenced_create(target_space(&on, true), count, 1, 1);
    sheaf_visit_options options =
        SHEAF_VISIT(.data = step, .start = start, .accumulators = out.data,
                    .memory = sheaf_context_memory(on.ctx));
    trial t;
    sheaf_totals totals;
    if (trial_open(&t, &on, &p, NATIVE_INPUT) &&
        expect_ok(on.ctx, sheaf_search_visit(on.ctx, t.tree,
                                             &SHEAF_RADIUS(.radius = p.radius, .sort = sort),
                                             VISITOR_FOR(&on, stepper), &options, &totals))) {
        if (!sort)
            EXPECT_AT_MOST(totals.working_bytes, 4096);
        uint8_t *sums = fenced_fetch(&out, out.bytes, "the accumulators");
        for (int64_t i = 0; i < count && EXPECT_EQUAL(sums[i], right); i++)
            continue;
        free(sums);
    }
    trial_close(&t);
    fenced_free(&out);
    free(step);
    free(start);
    problem_free(&p);
    sheaf_context_destroy(on.ctx);
}

static void bytes_in_little_memory(const target *model) {
    check_in_little_memory(model, SHEAF_SORT_NONE);
    check_in_little_memory(model, SHEAF_SORT_INDEX);
}

static void expect_visit_refused(const trial *t, request search, const sheaf_producer *visitor,
                                 sheaf_visit_options options, const char *cause) {
    sheaf_totals totals;
    memset(&totals, UNTOUCHED, sizeof totals);
    expect_refused(t->target,
                   sheaf_search_visit(t->target->ctx, t->tree, &search, visitor, &options, &totals),
                   cause);
    EXPECT_EQUAL(totals.needed, 0);
}

static void check_refusals(const trial *t, void *out) {
    const target *on = t->target;
    const sheaf_producer *digester = VISITOR_FOR(on, digester);
    const request search = SHEAF_RADIUS(.radius = 1);
    const sheaf_visit_options usual = SHEAF_VISIT(.accumulators = out);
    expect_visit_refused(t, search, NULL, usual, "visitor is NULL");
    expect_visit_refused(t, search, producer_of(SIZED_TRIPLES, on->gpu), usual, "not a visitor");
    expect_visit_refused(t, SHEAF_RADIUS(.count_only = true), digester, usual, "count_only");
    expect_visit_refused(t, SHEAF_RADIUS(.radius = -1), digester, usual, "radius");
    expect_visit_refused(t, search, digester, SHEAF_VISIT(), "accumulators is NULL");
    expect_visit_refused(t, search, digester, SHEAF_VISIT(.accumulators = (char *)out + 4),
                         "aligned");
    expect_visit_refused(t, search, digester, (sheaf_visit_options){.accumulators = out}, "size");
    expect_visit_refused(t, search, digester,
                         SHEAF_VISIT(.accumulators = out, .memory = SHEAF_MEMORY_DEVICE),
                         "device memory");
    if (on->gpu)
        expect_visit_refused(t, search, &c_digester, usual, "no GPU form");
    expect_refused(on, sheaf_search_visit(on->ctx, NULL, &search, digester, &usual, NULL), "tree");
    EXPECT_EQUAL(sheaf_search_visit(NULL, t->tree, &search, digester, &usual, NULL),
                 SHEAF_ERROR_ARGUMENT);

    sheaf_records records = {0};
    expect_refused(on, sheaf_collect(on->ctx, digester, &SHEAF_COLLECT(.items = 1), &records),
                   "a visitor");
    sheaf_records_free(&records);
}

static void refusals(const target *on) {
    problem p = problem_of_shape(UNIFORM, 20, 3, SHEAF_FLOAT32, 5);
    fenced out = fenced_create(target_space(on, false), p.points.count, sizeof(digest), 0);
    trial t;
    if (trial_open(&t, on, &p, HOST_INPUT))
        check_refusals(&t, out.data);
    free(fenced_fetch(&out, 0, "the accumulators"));
    trial_close(&t);
    fenced_free(&out);
    problem_free(&p);
}

/* A CPU context compiles the text too, and then says that it cannot run it. */
static void compiled_from_text(const target *on) {
    const char *flags[] = {"-DONLY_DIGESTER", NULL};
    const sheaf_producer *digester;
    situation("%s: compiling a visitor", on->name);
    sheaf_status status = sheaf_producer_compile(on->ctx, visitors_text, "c_digester",
                                                 &SHEAF_COMPILE(.flags = flags), &digester);
    const char *message = sheaf_last_error(on->ctx);
    if (status == SHEAF_ERROR_UNAVAILABLE && !strstr(message, "the source compiles"))
        test_skip(message);
    else if (!on->gpu)
        expect_refusal(status, message, SHEAF_ERROR_UNAVAILABLE, "the source compiles");
    else if (expect_ok(on->ctx, status))
        for (int round = 0; round < 30; round++)
            check_drawn(on, digester, draw(round ? 300 : 20000));
}

void test_visitors(void) {
    if (test_begin(SMALL, "visit: accumulators are those of a loop over the rows, bit for bit"))
        drawn_searches();
    test_devices(SMALL, "visit: a list larger than memory is folded", bytes_in_little_memory);
    test_devices(SMALL, "visit: refusals name their cause and write nothing", refusals);
    test_devices(NORMAL, "visit: a visitor compiles from text", compiled_from_text);
}

/* sheaf/query.h. A thread's search inside a producer is held to the oracle, and a warp's to that.
 */
#include "seeking.h" /* First, since the tests' own names would shadow some in query.h. */

#include "draws.h"

#include <stdlib.h>
#include <string.h>

extern const char seekers_text[];
extern const sheaf_producer c_seeker;
#ifdef SHEAF_WITH_CUDA
extern const sheaf_producer cuda_seeker;
#define SEEKER_FOR(on) ((on)->gpu || draw(2) ? &cuda_seeker : &c_seeker)
#else
#define SEEKER_FOR(on) (&c_seeker)
#endif

enum { MOST_REFITTED = 2000 }; /* Points. A search of such a tree meets nearly all of them. */

/* A problem's queries on a target's device, and what the producer last found for them. */
typedef struct hunt {
    trial trial;
    space native;
    seeking in;
    int64_t items;
    sheaf_records found;
} hunt;

static void *places_of(space where, const cloud *c) {
    return c->count ? space_clone(where, c->at, (size_t)c->count * sizeof *c->at) : NULL;
}

/* A refit to no finite points and back leaves them in the order of their indices, so that the
 * tree's boxes overlap widely. */
static bool refit_out_of_order(const trial *t) {
    const cloud *own = &t->problem->points;
    cloud gone = cloud_of_zeros(own->count, own->dims, SHEAF_FLOAT32);
    for (int64_t i = 0; i < gone.count; i++)
        gone.at[i][0] = NAN;
    bool right = true;
    for (int back = 0; back < 2 && right; back++) {
        sheaf_context *ctx = t->target->ctx;
        placed points = cloud_place(back ? own : &gone, PACKED, target_space(t->target, false));
        right = expect_ok(ctx, sheaf_tree_refit(ctx, t->tree, points.view));
        placed_free(&points);
    }
    free(gone.at);
    return right;
}

/* With `by_position`, the queries are the tree's own points in its order. */
static bool hunt_open(hunt *h, const target *on, problem *p, bool by_position) {
    *h = (hunt){.native = target_space(on, true), .items = p->queries.count};
    input given = input_drawn();
    given.uncounted = false; /* A view cannot learn of more clouds from its queries. */
    const bool refits = p->points.count < MOST_REFITTED && !draw(4);
    if (!trial_open(&h->trial, on, p, given) || (refits && !refit_out_of_order(&h->trial)) ||
        !expect_ok(on->ctx, sheaf_tree_view(on->ctx, h->trial.tree, &h->in.view)))
        return false;
    const int64_t *offsets = p->separate ? p->query_offsets : p->offsets;
    double *radii = allocate(h->items, sizeof *radii);
    int32_t *clouds = allocate(h->items, sizeof *clouds), in = 0;
    for (int64_t i = 0; i < h->items; i++) {
        while (offsets && i >= offsets[in + 1])
            in++;
        clouds[i] = in;
        radii[i] = p->radii.at ? p->radii.at[i][0] : p->radius;
    }
    h->in.centres = by_position ? NULL : places_of(h->native, &p->queries);
    h->in.upper = places_of(h->native, &p->upper);
    h->in.radii = space_clone(h->native, radii, (size_t)h->items * sizeof *radii);
    h->in.clouds = space_clone(h->native, clouds, (size_t)h->items * sizeof *clouds);
    h->in.k = (int32_t)p->k;
    h->in.most = INT32_MAX;
    free(radii);
    free(clouds);
    return true;
}

static void hunt_close(hunt *h) {
    const void *arrays[] = {h->in.centres, h->in.upper, h->in.radii, h->in.clouds};
    for (int a = 0; a < COUNT_OF(arrays); a++)
        space_free(h->native, (void *)arrays[a]);
    sheaf_records_free(&h->found);
    trial_close(&h->trial);
}

static bool seek_by_thread(hunt *h, const sheaf_producer *seeker, sheaf_records *found) {
    sheaf_context *ctx = h->trial.target->ctx;
    return expect_ok(
        ctx, sheaf_collect(ctx, seeker,
                           &SHEAF_COLLECT(.items = h->items, .data = &h->in, .rows = true), found));
}

static entry entry_of(const sighting *s) {
    return (entry){s->distance,
                   s->index,
                   {s->shift[0], s->shift[1], s->shift[2]},
                   {s->vector[0], s->vector[1], s->vector[2]}};
}

static int by_index(const void *a, const void *b) {
    return entry_precedes(SHEAF_SORT_INDEX, b, a) - entry_precedes(SHEAF_SORT_INDEX, a, b);
}

static bool same_entry(const problem *p, const entry *a, const entry *b) {
    bool same = a->index == b->index && !compare_shifts(a->shift, b->shift);
    for (int axis = 0; axis < 3 && !p->upper.at; axis++)
        same &= a->vector[axis] == b->vector[axis] && a->distance == b->distance;
    return same;
}

static bool judge_row(const problem *p, int64_t query, const sighting *seen, int64_t length) {
    entry *room = allocate(p->longest + length, sizeof *room), *got = room + p->longest;
    int64_t count;
    const true_row truth = problem_row(p, LIST, query, room, &count);
    bool right =
        EXPECT(length == truth.length, "query %" PRId64 " has %" PRId64 " hits, not %" PRId64,
               query, length, truth.length);
    for (int64_t n = 0; right && n < length; n++) {
        got[n] = entry_of(&seen[n]);
        right =
            EXPECT(p->upper.at || sqrt(seen[n].square) == seen[n].distance, "a square is wrong") &&
            EXPECT(!p->k || !n || entry_precedes(SHEAF_SORT_DISTANCE, &got[n - 1], &got[n]),
                   "the nearest to query %" PRId64 " are out of order", query);
    }
    if (right && length) {
        qsort(got, (size_t)length, sizeof *got, by_index);
        qsort(truth.by_index, (size_t)length, sizeof *got, by_index);
    }
    for (int64_t n = 0; right && n < length; n++)
        right = EXPECT(same_entry(p, &got[n], &truth.by_index[n]),
                       "query %" PRId64 " has point %d at %a, not %d at %a, or another image",
                       query, got[n].index, got[n].distance, truth.by_index[n].index,
                       truth.by_index[n].distance);
    free(room);
    return right;
}

static bool judge_rows(const hunt *h) {
    const trial *t = &h->trial;
    sheaf_context *ctx = t->target->ctx;
    const sighting *seen = h->found.records;
    const int64_t *offsets = h->found.offsets;
    int32_t *order = allocate(t->problem->points.count, sizeof *order);
    bool right = expect_ok(ctx, sheaf_tree_order(ctx, t->tree, order, SHEAF_MEMORY_HOST));
    for (int64_t at = 0; right && at < h->found.totals.stored; at++)
        right = EXPECT_EQUAL(order[seen[at].position], seen[at].index);
    for (int64_t item = 0; right && item < h->items; item++) {
        const int64_t query = h->in.centres ? item : order[item];
        const int64_t length = offsets[item + 1] - offsets[item];
        if (query % t->problem->step == 0)
            right = judge_row(t->problem, query, length ? seen + offsets[item] : NULL, length);
    }
    free(order);
    return right;
}

/* The warp's hits must be the thread's, in their order. */
static void check_warp(const hunt *h, const sheaf_records *by_thread) {
    if (!h->items) /* Spare lanes read the first query. */
        return;
    const size_t bytes = (size_t)by_thread->totals.stored * sizeof(sighting);
    const size_t count_bytes = (size_t)h->items * sizeof(int64_t);
    int64_t *offsets = space_clone(h->native, by_thread->offsets, count_bytes + sizeof(int64_t));
    int64_t *counts = space_allocate(h->native, count_bytes);
    sighting *to = space_allocate(h->native, bytes);
    if (!h->native.device)
        c_seek_by_warp(&h->in, h->items, offsets, to, counts);
#ifdef SHEAF_WITH_CUDA
    else
        EXPECT_EQUAL(cuda_seek_by_warp(&h->in, h->items, offsets, to, counts, h->native.stream), 0);
#endif
    int64_t *lengths = space_fetch(h->native, counts, count_bytes);
    bool right = true;
    for (int64_t i = 0; right && i < h->items; i++)
        right = EXPECT_EQUAL(lengths[i], by_thread->offsets[i + 1] - by_thread->offsets[i]);
    const sighting *wanted = by_thread->records;
    sighting *seen = right ? space_fetch(h->native, to, bytes) : NULL;
    for (int64_t at = 0; right && at < by_thread->totals.stored; at++) {
        const entry a = entry_of(&seen[at]), b = entry_of(&wanted[at]);
        right =
            EXPECT(same_entry(h->trial.problem, &a, &b) && seen[at].position == wanted[at].position,
                   "a warp gives query %d point %d, where a thread gives %d", wanted[at].query,
                   a.index, b.index);
    }
    free(seen);
    free(lengths);
    space_free(h->native, to);
    space_free(h->native, counts);
    space_free(h->native, offsets);
}

/* A loop that is left has had the first hits of the whole one. */
static void check_early_stop(hunt *h, const sheaf_producer *seeker) {
    sheaf_records some = {0};
    h->in.most = (int32_t)draw(draw(2) ? 4 : 40);
    bool right = seek_by_thread(h, seeker, &some);
    for (int64_t i = 0; right && i < h->items; i++) {
        const int64_t whole = h->found.offsets[i + 1] - h->found.offsets[i];
        const int64_t length = some.offsets[i + 1] - some.offsets[i];
        right = EXPECT_EQUAL(length, whole < h->in.most ? whole : h->in.most);
        for (int64_t n = 0; right && n < length; n++)
            right = EXPECT_EQUAL(((sighting *)some.records)[some.offsets[i] + n].position,
                                 ((sighting *)h->found.records)[h->found.offsets[i] + n].position);
    }
    if (right)
        check_warp(h, &some);
    sheaf_records_free(&some);
}

static void check_hunt(const target *on, const sheaf_producer *seeker, problem *p) {
    hunt h;
    if (hunt_open(&h, on, p, !p->separate && draw(2)) && seek_by_thread(&h, seeker, &h.found) &&
        judge_rows(&h) && !p->k) {
        check_warp(&h, &h.found);
        check_early_stop(&h, seeker);
    }
    hunt_close(&h);
}

/* Being strict, or keeping only the nearest image, is for the loop's own body. */
static problem plain_problem(search_kind kind, int64_t count) {
    for (;;) {
        problem p = problem_drawn(kind, count);
        if (!p.strict && !p.nearest_image && p.k <= MOST_NEAREST)
            return p;
        problem_free(&p);
    }
}

static const search_kind KINDS[] = {BY_RADIUS, BY_RADII, BY_NEAREST, BY_BOX};

static void drawn_problems(search_kind kind) {
    static const int rounds[] = {[SMALL] = 24, [NORMAL] = 150, [FULL] = 1500};
    for (int round = 0; round < rounds[run.scale]; round++) {
        const target *on = &targets[draw(target_count)];
        const int64_t large = run.scale == SMALL ? 1100 : 40000;
        problem p = plain_problem(kind, round % 50 == 23 ? large : round ? draw(300) : 0);
        check_hunt(on, SEEKER_FOR(on), &p);
        problem_free(&p);
    }
}

/* Float32 cannot tell whether these points are in the ball, or cannot hold its radius. */
static void extreme_scales(const target *on) {
    static const double sizes[] = {0x1p-600, 0x1p-140, 0x1p-52, 0x1p52, 0x1p126, 0x1p600};
    for (int s = 0; s < COUNT_OF(sizes); s++)
        FOR_EACH_TYPE (type) {
            cloud points = cloud_of_size(sizes[s], 70, type);
            problem p = problem_of(points, radius_for(&points, &points, 8));
            check_hunt(on, SEEKER_FOR(on), &p);
            problem_set_radius(&p, 0);
            check_hunt(on, SEEKER_FOR(on), &p);
            problem_set_radius(&p, INFINITY);
            check_hunt(on, SEEKER_FOR(on), &p);
            p.k = 5;
            problem_solve(&p);
            check_hunt(on, SEEKER_FOR(on), &p);
            problem_free(&p);
        }
}

/* One query, in a unit cube that repeats and holds one point. */
static void expect_fault(const target *on, seeking ask, double x, double radius, int32_t in,
                         sheaf_status fault) {
    problem p = problem_unsolved(cloud_of_zeros(1, 3, SHEAF_FLOAT32), radius);
    p.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    p.k = ask.k;
    hunt h;
    if (hunt_open(&h, on, &p, false)) {
        space_write(h.native, (void *)h.in.centres, &x, sizeof x);
        space_write(h.native, (void *)h.in.clouds, &in, sizeof in);
        if (ask.upper)
            h.in.upper = space_clone(h.native, ask.upper, 3 * sizeof(double));
        if (seek_by_thread(&h, SEEKER_FOR(on), &h.found) && EXPECT_EQUAL(h.found.totals.stored, 1))
            EXPECT_EQUAL(((sighting *)h.found.records)->index, -(int)fault);
    }
    hunt_close(&h);
    problem_free(&p);
}

static void faulty_regions(const target *on) {
    const seeking ball = {0}, nearest = {.k = 1}, box = {.upper = (const double[]){1, 1, 1}};
    for (int k = 0; k < 2; k++) {
        expect_fault(on, k ? nearest : ball, 0, 0.5, 0, SHEAF_OK);
        expect_fault(on, k ? nearest : ball, 0, -1, 0, SHEAF_ERROR_ARGUMENT);
        expect_fault(on, k ? nearest : ball, 0, NAN, 0, SHEAF_ERROR_ARGUMENT);
        expect_fault(on, k ? nearest : ball, 0, 0.5, 1, SHEAF_ERROR_ARGUMENT);
        expect_fault(on, k ? nearest : ball, 0, 0.5, -1, SHEAF_ERROR_ARGUMENT);
        expect_fault(on, k ? nearest : ball, 0x1p29, 0.5, 0, SHEAF_ERROR_LIMIT);
    }
    expect_fault(on, ball, 0, 101, 0, SHEAF_ERROR_LIMIT);
    expect_fault(on, nearest, 0, INFINITY, 0, SHEAF_OK);
    expect_fault(on, box, 0, 0, 0, SHEAF_ERROR_ARGUMENT);
    expect_fault(on, (seeking){.k = -1}, 0, 1, 0, SHEAF_ERROR_ARGUMENT);
}

static void expect_view_refused(const target *on, sheaf_points points,
                                const sheaf_tree_options *options, const char *cause) {
    sheaf_tree *tree;
    sheaf_view view;
    if (expect_ok(on->ctx, sheaf_tree_build(on->ctx, points, options, &tree))) {
        expect_refused(on, sheaf_tree_view(on->ctx, tree, &view), cause);
        expect_refused(on, sheaf_tree_view(on->ctx, tree, NULL), "view is NULL");
    }
    sheaf_tree_destroy(tree);
}

static void refusals(const target *on) {
    static const double xyz[4] = {1, 1, 1, 1};
    sheaf_view view;
    expect_refused(on, sheaf_tree_view(on->ctx, NULL, &view), "tree is NULL");
    EXPECT_EQUAL(sheaf_tree_view(NULL, NULL, &view), SHEAF_ERROR_ARGUMENT);
    expect_view_refused(on, sheaf_points_f64(xyz, 1, 4), NULL, "1, 2 or 3 dimensions");
    if (!on->gpu) {
        expect_view_refused(on, sheaf_points_f64(xyz, 1, 3), &SHEAF_TREE(.boxsize = xyz),
                            "boxsize");
        return;
    }
    sheaf_context *cpu = NULL;
    sheaf_tree *tree = NULL;
    if (EXPECT_EQUAL(sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU), &cpu, NULL),
                     SHEAF_OK) &&
        expect_ok(cpu, sheaf_tree_build(cpu, sheaf_points_f64(xyz, 1, 3), NULL, &tree)))
        expect_refused(on, sheaf_tree_view(on->ctx, tree, &view), "built on the CPU");
    sheaf_tree_destroy(tree);
    sheaf_context_destroy(cpu);
}

/* A CPU context compiles the text too, and then says that it cannot run it. */
static void compiled_from_text(const target *on) {
    const sheaf_producer *seeker;
    situation("%s: compiling a producer that searches", on->name);
    sheaf_status status = sheaf_producer_compile(on->ctx, seekers_text, "c_seeker", NULL, &seeker);
    const char *message = sheaf_last_error(on->ctx);
    if (status == SHEAF_ERROR_UNAVAILABLE && !strstr(message, "the source compiles"))
        test_skip(message);
    else if (!on->gpu)
        expect_refusal(status, message, SHEAF_ERROR_UNAVAILABLE, "the source compiles");
    else if (expect_ok(on->ctx, status))
        for (int round = 0; round < 60; round++) {
            problem p = plain_problem(KINDS[round % COUNT_OF(KINDS)], draw(300));
            check_hunt(on, seeker, &p);
            problem_free(&p);
        }
}

void test_query(void) {
    for (int k = 0; k < COUNT_OF(KINDS); k++)
        if (test_begin(SMALL, "query.h: threads and warps give the oracle's rows for %s",
                       search_kind_names[KINDS[k]]))
            drawn_problems(KINDS[k]);
    test_devices(SMALL, "query.h: scales past float32's get the formula's rows", extreme_scales);
    test_devices(SMALL, "query.h: a faulty region has a status and no hits", faulty_regions);
    test_devices(SMALL, "query.h: refusals of a view name their cause", refusals);
    test_devices(NORMAL, "query.h: a producer that searches compiles from text",
                 compiled_from_text);
}

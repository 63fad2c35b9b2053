/* The CPU's side of pairs.h. A list of a query's pairs is measured, and then added. */
#include "answers/pairs/pairs.h"

enum { AT_A_TIME = 256 };

#define SPECIALISED static inline __attribute__((always_inline))

static pair_state *state_of(sheaf_turn *turn) {
    return (pair_state *)(void *)turn->state;
}

/* The vector that every processor has. */
typedef double two_doubles __attribute__((vector_size(16)));

/* sheaf_view_at for three axes, in fewer steps. */
SPECIALISED double coordinate(const void *reals, bool wide, uint32_t position, int axis) {
    size_t x = (size_t)position + 2 * (size_t)(position & -(uint32_t)SHEAF_LEAF);
    return sheaf_real_at(reals, (int64_t)(x + (size_t)axis * SHEAF_LEAF), wide);
}

/* sheaf_vector_between, for two points at a time. It may write a square past the last. */
SPECIALISED void square_as(const sheaf_turn *turn, const int32_t *positions, int count,
                           const double move[3], bool wide, double *restrict squares) {
    const void *reals = turn->scope->tree.reals;
    for (int i = 0; i < count; i += 2) {
        uint32_t one = (uint32_t)positions[i], other = (uint32_t)positions[i + (i + 1 < count)];
        two_doubles gap[3];
        for (int a = 0; a < 3; a++) {
            two_doubles point = {coordinate(reals, wide, one, a),
                                 coordinate(reals, wide, other, a)};
            gap[a] = (point - turn->query.at[a]) + move[a];
        }
        two_doubles sum = (gap[0] * gap[0] + gap[1] * gap[1]) + gap[2] * gap[2];
        memcpy(squares + i, &sum, sizeof sum);
    }
}

static void measure(const sheaf_turn *turn, const int32_t *positions, int count,
                    const sheaf_image *image, double *restrict squares) {
    /* Adding a negative zero changes no number, so the compiler drops it. */
    static const double still[3] = {-0.0, -0.0, -0.0};
    const bool wide = turn->scope->tree.wide;
    if (turn->scope->measure.general)
        sheaf_sizes_to_points(turn->scope, turn->query.position, positions, count, squares);
    else if (image->code)
        square_as(turn, positions, count, image->move, wide, squares);
    else if (wide)
        square_as(turn, positions, count, still, true, squares);
    else
        square_as(turn, positions, count, still, false, squares);
}

/* Adds up to BIN_CELLS pairs, each to a cell of its own. The stores come last, since one to a place
 * that takes so long to find would hold up the next loads. */
SPECIALISED void add_few(const pairing *job, const pair_state *state, const int32_t *positions,
                         const double *squares, int count) {
    size_t cells[BIN_CELLS];
    for (int k = 0; k < count; k++)
        cells[k] = (size_t)sheaf_guide_bin(&job->guide, squares[k]) * BIN_CELLS + (size_t)k;
    for (int k = 0; k < count; k++)
        state->counts[cells[k]] += job->times;
    for (int k = 0; state->sums && k < count; k++)
        state->sums[cells[k]] += state->weight * weight_at(job->weights, positions[k]);
}

SPECIALISED void add_as(pairing job, pair_state state, int32_t width, const int32_t *positions,
                        const double *squares, int count) {
    job.guide.width = width;
    int i = 0;
    for (; i + BIN_CELLS <= count; i += BIN_CELLS)
        add_few(&job, &state, positions + i, squares + i, BIN_CELLS);
    for (; i < count; i++)
        add_few(&job, &state, positions + i, squares + i, 1);
}

static void add_list(sheaf_turn *turn, const int32_t *positions, int count,
                     const sheaf_image *image) {
    const pairing *job = turn->job;
    const pair_state *state = state_of(turn);
    double squares[AT_A_TIME];
    measure(turn, positions, count, image, squares);
    if (job->guide.width != 2) /* Edges crowd, or there is only one. */
        add_as(*job, *state, job->guide.width, positions, squares, count);
    else if (state->sums)
        add_as(*job, *state, 2, positions, squares, count);
    else
        add_as(*job, (pair_state){.counts = state->counts}, 2, positions, squares, count);
}

static bool begin(sheaf_turn *turn) {
    begin_pairs(turn->job, &turn->query, turn->query.lane_number / SHEAF_LEAF, 0, state_of(turn));
    return true;
}

/* Positions rise, so those that do not count are last. */
static void add_hits(sheaf_turn *turn, const int32_t *positions, int count,
                     const sheaf_image *image) {
    const int32_t end = counted_end(turn->scope, &turn->query, image);
    while (count && positions[count - 1] >= end)
        count--;
    for (int i = 0; i < count; i += AT_A_TIME)
        add_list(turn, positions + i, (int)sheaf_least(count - i, AT_A_TIME), image);
}

static void add_run(sheaf_turn *turn, sheaf_run run, const sheaf_image *image) {
    const sheaf_scope *scope = turn->scope;
    run.count =
        (int32_t)sheaf_least(run.count, counted_end(scope, &turn->query, image) - run.first);
    while (run.count > 0) {
        int32_t positions[AT_A_TIME];
        int held = 0;
        while (run.count > 0 && held <= AT_A_TIME - SHEAF_LEAF) {
            sheaf_run mixed =
                add_whole_boxes(scope, turn->job, &turn->query, state_of(turn), &run, image);
            for (int32_t i = 0; i < mixed.count; i++)
                positions[held + i] = mixed.first + i;
            held += mixed.count;
        }
        add_list(turn, positions, held, image);
    }
}

sheaf_status sheaf_pair_up_cpu(sheaf_context *ctx, const sheaf_search *search, const pairing *job,
                               sheaf_use_plan plan) {
    static const sheaf_steps steps = {.begin = begin, .hits = add_hits, .run = add_run};
    return sheaf_use_cpu(ctx, search, job, &steps, plan);
}

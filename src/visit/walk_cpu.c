/* A visit inside the walk on the CPU. The visitor is called once for each list of a query's hits.
 */
#include "search/walk/hits_cpu.h"
#include "search/walk/use.h"
#include "visit/visit.h"

enum { MOST_HITS = SHEAF_MAX_CANDIDATES };

static void start_query(const sheaf_visit *v, int32_t id) {
    memcpy(sheaf_accumulator(v, id), v->start, v->visitor->form.record_bytes);
}

/* The accumulator is at a random place, so it is fetched now and started at the first hit. A turn's
 * state is whether that has happened. */
static bool begin(sheaf_turn *turn) {
    __builtin_prefetch(sheaf_accumulator(turn->job, turn->query.id), 1);
    turn->state[0] = false;
    return true;
}

static void end(sheaf_turn *turn) {
    if (!turn->state[0])
        start_query(turn->job, turn->query.id);
}

static const double *general_distances(const sheaf_turn *turn, const int32_t *positions, int count,
                                       double distances[MOST_HITS]) {
    sheaf_sizes_to_points(turn->scope, turn->query.position, positions, count, distances);
    for (int n = 0; n < count; n++)
        distances[n] = sheaf_distance_of(&turn->scope->measure, distances[n]);
    return distances;
}

static void take_hits(sheaf_turn *turn, const int32_t *positions, int count,
                      const sheaf_image *image) {
    const sheaf_visit *v = turn->job;
    const sheaf_scope *scope = turn->scope;
    const sheaf_radius_options *asked = &v->list->search.question.options;
    const int32_t *wraps = scope->queries.wraps;
    void *accumulator = sheaf_accumulator(v, turn->query.id);
    double distances[MOST_HITS];
    sheaf_fold_hits_ job = {.tree = &scope->tree,
                            .positions = positions,
                            .distances = scope->measure.general
                                             ? general_distances(turn, positions, count, distances)
                                             : NULL,
                            .count = count,
                            .query = turn->query.id,
                            .centre = turn->query.at,
                            .move = image->move,
                            .shifts = asked->shifts,
                            .vectors = asked->vectors,
                            .plain = !image->code && !asked->vectors && !scope->measure.general,
                            .start = turn->state[0] ? accumulator : v->start,
                            .accumulator = accumulator};
    if (job.shifts)
        sheaf_image_cells(image->code, job.shift);
    for (int a = 0; job.shifts && wraps && a < 3; a++)
        job.shift[a] += wraps[3 * (int64_t)turn->query.position + a];
    sheaf_fold_on_cpu(v, SHEAF_FOLD_HITS_, &job);
    turn->state[0] = true;
}

static void take_run(sheaf_turn *turn, sheaf_run run, const sheaf_image *image) {
    int32_t positions[MOST_HITS];
    for (int64_t done = 0; done < run.count; done += MOST_HITS) {
        const int count = (int)sheaf_least(run.count - done, MOST_HITS);
        for (int n = 0; n < count; n++)
            positions[n] = (int32_t)(run.first + done + n);
        take_hits(turn, positions, count, image);
    }
}

sheaf_status sheaf_visit_walk_cpu(const sheaf_visit *v, sheaf_totals *totals) {
    static const sheaf_steps steps = {
        .begin = begin, .hits = take_hits, .run = take_run, .end = end};
    const sheaf_search *search = &v->list->search;
    const sheaf_view *queries = &search->scope.queries;
    /* A tree does not say which of its points were not finite. */
    for (int32_t id = 0; queries->finite < queries->count && id < queries->count; id++)
        start_query(v, id);
    return sheaf_use_cpu(v->ctx, search, v, &steps, (sheaf_use_plan){.totals = totals});
}

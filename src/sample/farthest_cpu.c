/* Farthest-point sampling on the CPU, a thread to a cloud. */
#include "sample/around_cpu.h"
#include "sample/farthest.h"

enum { CHOICES_BETWEEN_STOPS = 1024 };

/* A box's farthest point. */
typedef struct candidate {
    double square;
    int32_t position, index;
} candidate;

typedef struct sampler {
    sheaf_context *ctx;
    const sheaf_sampling *sampling;
    sheaf_around around;
    double *squares; /* For each position. */
    candidate *farthest[SHEAF_MAX_LEVELS];
    candidate chosen;
} sampler;

static bool is_farther(candidate a, candidate b) {
    return a.square > b.square || (a.square == b.square && a.index < b.index);
}

static candidate farthest_in_leaf(const sampler *s, int64_t leaf) {
    sheaf_lane_range lanes = sheaf_around_lanes(&s->around, -1, leaf);
    int32_t first = (int32_t)leaf * SHEAF_WIDTH;
    const double *squares = s->squares + first;
    const int32_t *ids = s->around.tree.ids + first;
    double most = SHEAF_CHOSEN;
    for (int lane = lanes.from; lane < lanes.to; lane++)
        most = sheaf_greater(most, squares[lane]);
    /* The lane goes under the index, so that one minimum without a branch finds both. */
    int64_t least = INT64_MAX;
    for (int lane = lanes.from; lane < lanes.to; lane++)
        least = sheaf_least(least, (int64_t)(squares[lane] != most) << 62 |
                                       (int64_t)ids[lane] << SHEAF_WIDTH_BITS | lane);
    return (candidate){most, first + (int32_t)(least % SHEAF_WIDTH),
                       (int32_t)(least >> SHEAF_WIDTH_BITS)};
}

static void lower_leaf(const sampler *s, int64_t leaf) {
    sheaf_lane_range lanes = sheaf_around_lanes(&s->around, -1, leaf);
    double found[SHEAF_WIDTH], *squares = s->squares + leaf * SHEAF_WIDTH;
    sheaf_around_points(&s->around, leaf, found);
    for (int lane = lanes.from; lane < lanes.to; lane++)
        squares[lane] = sheaf_lesser(squares[lane], found[lane]);
}

static candidate farthest_in_node(const sampler *s, int level, int64_t node) {
    if (level < 0)
        return farthest_in_leaf(s, node);
    sheaf_lane_range lanes = sheaf_around_lanes(&s->around, level, node);
    const candidate *boxes = s->farthest[level] + node * SHEAF_WIDTH;
    candidate best = boxes[lanes.from];
    for (int lane = lanes.from + 1; lane < lanes.to; lane++)
        if (is_farther(boxes[lane], best))
            best = boxes[lane];
    return best;
}

/* Takes the latest choice into account in all the boxes of a node. */
static void lower_node(const sampler *s, int level, int64_t node) {
    sheaf_lane_range lanes = sheaf_around_lanes(&s->around, level, node);
    int64_t first = node * SHEAF_WIDTH, own = sheaf_box_holding(s->chosen.position, level) - first;
    candidate *boxes = s->farthest[level] + first;
    double gaps[SHEAF_WIDTH];
    sheaf_around_boxes(&s->around, level, node, gaps);
    uint32_t reached = own >= 0 && own < SHEAF_WIDTH ? 1U << own : 0;
    for (int lane = lanes.from; lane < lanes.to; lane++)
        reached |= (uint32_t)(gaps[lane] < boxes[lane].square) << lane;
    for (; reached; reached &= reached - 1) {
        int lane = __builtin_ctz(reached);
        if (level)
            lower_node(s, level - 1, first + lane);
        else
            lower_leaf(s, first + lane);
        /* Distances only fall, so a farthest point whose own has not is still the farthest. */
        if (s->squares[boxes[lane].position] != boxes[lane].square)
            boxes[lane] = farthest_in_node(s, level - 1, first + lane);
    }
}

/* Measures every point from the first choice. */
static void start_cloud(const sampler *s, int32_t first) {
    const sheaf_around *a = &s->around;
    for (int32_t position = a->begin; position < a->end; position++)
        s->squares[position] = a->tree.ids[position] == first ? SHEAF_CHOSEN : (double)INFINITY;
    for (int level = 0; level < a->tree.levels.count; level++)
        for (int64_t box = sheaf_box_holding(a->begin, level);
             box <= sheaf_box_holding(a->end - 1, level); box++) {
            if (!level)
                lower_leaf(s, box);
            s->farthest[level][box] = farthest_in_node(s, level - 1, box);
        }
}

static void sample_cloud(void *data, int64_t c, int thread) {
    sampler s = *(const sampler *)data;
    const sheaf_sampled_cloud *cloud = &s.sampling->clouds[c];
    int32_t count = s.sampling->count, *indices = s.sampling->indices + c * count;
    int top = s.around.tree.levels.count - 1;
    for (int level = 0; level <= top; level++)
        s.farthest[level] += c;
    s.around.begin = cloud->begin;
    s.around.end = cloud->end;
    memcpy(s.around.at, cloud->at, sizeof cloud->at);
    start_cloud(&s, indices[0] = cloud->first);
    for (int32_t n = 1; n < count; n++) {
        if (n % CHOICES_BETWEEN_STOPS == 1 && sheaf_is_stopping(s.ctx, thread))
            return;
        s.chosen = farthest_in_node(&s, top, 0);
        indices[n] = s.chosen.index;
        s.squares[s.chosen.position] = SHEAF_CHOSEN;
        sheaf_around_move(&s.around, s.chosen.position);
        lower_node(&s, top, 0);
    }
}

sheaf_status sheaf_sample_cpu(sheaf_context *ctx, const sheaf_tree *tree, const sheaf_sampling *s) {
    const sheaf_levels *levels = &tree->levels;
    int64_t clouds = s->offsets.count;
    sampler job = {.ctx = ctx, .sampling = s, .around.tree = sheaf_layout_of(tree)};
    size_t boxes = (size_t)(levels->boxes + levels->count * clouds);
    job.squares =
        sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)tree->finite * sizeof(double), "sampling");
    candidate *all = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, boxes * sizeof *all, "sampling");
    if (!job.squares || !all)
        return SHEAF_ERROR_MEMORY;
    for (int level = 0; level < levels->count; level++)
        job.farthest[level] = all + levels->first[level] + level * clouds;
    sheaf_team_run(ctx->team, clouds, sample_cloud, &job);
    return sheaf_stop_status(ctx);
}

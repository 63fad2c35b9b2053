/* The CPU's side of use.h, which includes it. A step is called through a pointer once for a list of
 * hits, and inlined into the loop over them. */
#ifndef SHEAF_SEARCH_WALK_USE_CPU_H
#define SHEAF_SEARCH_WALK_USE_CPU_H

/* One query's turn. */
typedef struct sheaf_turn {
    const sheaf_scope *scope;
    const void *job;
    sheaf_query query;
    _Alignas(16) char state[SHEAF_MOST_STATE];
} sheaf_turn;

typedef struct sheaf_steps {
    bool (*begin)(sheaf_turn *turn);
    /* The positions rise. */
    void (*hits)(sheaf_turn *turn, const int32_t *positions, int count, const sheaf_image *image);
    void (*run)(sheaf_turn *turn, sheaf_run run, const sheaf_image *image);
    void (*end)(sheaf_turn *turn); /* Optional. */
    /* Optional. Of a node's boxes, those that some lanes of a leaf's turns still need. */
    uint32_t (*prune)(sheaf_turn *turns, uint32_t lanes, int level, int32_t node, uint32_t boxes);
} sheaf_steps;

sheaf_status sheaf_use_cpu(sheaf_context *ctx, const sheaf_search *search, const void *job,
                           const sheaf_steps *steps, sheaf_use_plan plan);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SHEAF_TURN_(turn) (turn)->scope, (turn)->job, &(turn)->query, (void *)(turn)->state

#define SHEAF_USE_OF_(name, Job, State, ...)                                                       \
    _Static_assert(sizeof(State) <= SHEAF_MOST_STATE, "a turn has no room for the state");         \
    sheaf_status sheaf_##name##_gpu(sheaf_context *, const sheaf_search *, const Job *,            \
                                    sheaf_use_plan);                                               \
    static bool name##_begin_cpu(sheaf_turn *turn) {                                               \
        return name##_begin(SHEAF_TURN_(turn));                                                    \
    }                                                                                              \
    static void name##_end_cpu(sheaf_turn *turn) {                                                 \
        name##_end(SHEAF_TURN_(turn));                                                             \
    }                                                                                              \
    static sheaf_status name(sheaf_context *ctx, const sheaf_search *search, const Job *job,       \
                             sheaf_use_plan plan) {                                                \
        static const sheaf_steps steps = {                                                         \
            .begin = name##_begin_cpu, .end = name##_end_cpu, __VA_ARGS__};                        \
        if (SHEAF_ON_GPU(ctx->gpu))                                                                \
            return sheaf_##name##_gpu(ctx, search, job, plan);                                     \
        return sheaf_use_cpu(ctx, search, job, &steps, plan);                                      \
    }

#define SHEAF_USE_WITH_RUNS_(name, Job, State)                                                     \
    static void name##_run_cpu(sheaf_turn *turn, sheaf_run run, const sheaf_image *image) {        \
        name##_run(SHEAF_TURN_(turn), run, image);                                                 \
    }                                                                                              \
    SHEAF_USE_OF_(name, Job, State, .hits = name##_hits_cpu, .run = name##_run_cpu)

#define SHEAF_USE_WITH_RUNS(name, Job, State)                                                      \
    static void name##_hits_cpu(sheaf_turn *restrict turn, const int32_t *positions, int count,    \
                                const sheaf_image *image) {                                        \
        for (int i = 0; i < count; i++)                                                            \
            name##_hit(SHEAF_TURN_(turn), positions[i], image);                                    \
    }                                                                                              \
    SHEAF_USE_WITH_RUNS_(name, Job, State)

#define SHEAF_USE_WITH_POINTS(name, Job, State)                                                    \
    static void name##_hits_cpu(sheaf_turn *restrict turn, const int32_t *positions, int count,    \
                                const sheaf_image *image) {                                        \
        for (int i = 0; i < count; i++) {                                                          \
            double point[3];                                                                       \
            sheaf_view_point(&turn->scope->tree, positions[i], point);                             \
            name##_hit(SHEAF_TURN_(turn), point, image);                                           \
        }                                                                                          \
    }                                                                                              \
    SHEAF_USE_WITH_RUNS_(name, Job, State)
// NOLINTEND(bugprone-macro-parentheses)

#endif

/* Before a large count pass, a sample of the queries shows how long the rows are, and whether they
 * are in order. The host reads it while the device lists the twigs. */
#include "rows/hold/page_gpu.cuh"
#include "rows/list.h"
#include "search/walk/pass_gpu.cuh"

enum { BLOCK = 128, MOST_STEPS = 32 };

struct row_sample {
    uint8_t length; /* The greatest stands for any more, or for too long a walk. */
    uint8_t mates;  /* Queries of its leaf whose index is near that of another there. */
};

enum { SAMPLES = SHEAF_MAILBOX_BYTES / sizeof(row_sample) };

/* One query's walk within the greatest radius, through every cloud. */
struct sample_walk {
    gpu_point<double> query;
    int length;
    int steps; /* Nodes and leaves entered. */
};

SHEAF_INLINE uint32_t visit(const gpu_search &search, sample_walk *w, void *, int level,
                            int32_t parent) {
    gpu_box<double> child = load_box<double>(search.tree, level, parent, sheaf_lane());
    return __ballot_sync(ALL_LANES, w->steps++ < MOST_STEPS &&
                                        box_reaches(search.ball.ball, box_of(w->query), child));
}

SHEAF_INLINE int next_child(const gpu_search &, sample_walk *, int, int32_t, uint32_t *children) {
    return take_highest(children);
}

SHEAF_INLINE void scan_leaves(const gpu_search &search, sample_walk *w, void *, int32_t first,
                              uint32_t leaves) {
    for (; leaves && w->steps < MOST_STEPS; w->steps++) {
        gpu_point<double> point = load_point<double>(
            search.tree, (first + take_highest(&leaves)) * WARP + (int)sheaf_lane());
        w->length += __popc(
            __ballot_sync(ALL_LANES, point_reaches(search.ball.ball, point.xyz, box_of(w->query))));
    }
}

static __global__ void __launch_bounds__(BLOCK)
    sample_rows(const __grid_constant__ gpu_search search, row_sample *samples) {
    const int32_t number = grid_warp();
    const int32_t position =
        (int32_t)((2 * number + 1) * (int64_t)search.queries.count / (2 * SAMPLES));
    const int32_t index =
        load_point<double>(search.queries, position / WARP * WARP + (int)sheaf_lane()).index;
    const uint32_t mates =
        __ballot_sync(ALL_LANES, __popc(__match_any_sync(ALL_LANES, index / WARP)) > 1);
    sample_walk w = {load_point<double>(search.queries, position), 0, 0};
    if (w.query.xyz[0] == w.query.xyz[0])
        descend(search, &w, (void *)NULL);
    if (!sheaf_lane())
        samples[number] = {(uint8_t)(w.steps < MOST_STEPS ? min(w.length, UINT8_MAX) : UINT8_MAX),
                           (uint8_t)__popc(mates)};
}

/* The margin is for the sample's error, and for the logs of long rows that it has missed. */
static sheaf_forecast forecast_of(const row_sample samples[SAMPLES], int tiny) {
    enum { MARGIN_SHARE = 4, MARGIN = 3, SHORT = 3 * SECTOR_ENTRIES };
    int64_t entries = 0, mates = 0;
    for (int k = 0; k < SAMPLES; k++) {
        entries += samples[k].length > tiny ? sheaf_round_up(samples[k].length, SECTOR_ENTRIES) : 0;
        mates += samples[k].mates;
    }
    sheaf_forecast forecast;
    forecast.entries = (entries + entries / MARGIN_SHARE) / SAMPLES + MARGIN;
    forecast.short_rows = entries < SHORT * SAMPLES;
    forecast.in_order = 2 * mates > SAMPLES * WARP;
    return forecast;
}

sheaf_status sheaf_list_prepare_gpu(sheaf_context *ctx, sheaf_list *list, bool forecasts) {
    gpu_search search = gpu_search_of(&list->search, list->tags);
    if (forecasts) {
        void *mailbox;
        SHEAF_TRY(sheaf_gpu_open_mailbox(ctx->gpu, &mailbox, &ctx->error));
        SHEAF_TRY(
            sheaf_launch(ctx, sample_rows, SAMPLES * WARP, BLOCK, search, (row_sample *)mailbox));
        SHEAF_TRY(sheaf_gpu_post(ctx->gpu, &ctx->error));
    }
    sheaf_status listed = sheaf_list_twigs_gpu(ctx, &search);
    list->twigs = search.twigs;
    if (!forecasts)
        return listed;
    row_sample samples[SAMPLES];
    SHEAF_TRY(sheaf_gpu_receive(ctx->gpu, samples, sizeof samples, &ctx->error));
    list->forecast = forecast_of(samples, list->tags.positions ? 0 : SHEAF_TINY_ROW);
    return listed;
}

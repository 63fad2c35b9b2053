/* The GPU's fill pass, for the groups that were not parked. It replays their logs into the rows,
 * and walks again only for those whose log did not fit. */
#include "rows/emit/emit_gpu.cuh"
#include "search/shape/shapes_gpu.cuh"
#include "search/walk/pass_gpu.cuh"

/* The one-warp blocks of a fill pass: so many for each of the writers that a row may have. */
struct fill_grid {
    uint32_t blocks, writers;
};

/* Where most groups are parked, a block looks at several: more where rows are short. A long row
 * gets several writers: as many as fill the device, or if it is known to be there, as many as it
 * can keep busy. */
static fill_grid fill_grid_for(const sheaf_context *ctx, const sheaf_list *list, int64_t longest,
                               bool known) {
    enum { GROUPS_A_BLOCK = 8, IF_SHORT = WARP / 2, BLOCKS_A_PROCESSOR = 64, FOR_A_KNOWN_ROW = 16 };
    int64_t groups = list->search.grouping.groups;
    int64_t enough = (int64_t)ctx->gpu->processors * BLOCKS_A_PROCESSOR, writers = 1;
    while ((2 * writers * groups < enough || (known && writers < FOR_A_KNOWN_ROW)) &&
           2 * writers * ENTRIES_A_WRITER <= longest)
        writers *= 2;
    int each = list->forecast.short_rows ? IF_SHORT : GROUPS_A_BLOCK;
    if (((const row_log *)list->saved)->parks)
        groups = sheaf_least(groups, sheaf_greatest(groups / each, enough));
    return {(uint32_t)groups, (uint32_t)writers};
}

struct fill_job {
    sheaf_fill fill;
    const bool *overlong;
    row_log log;
    fill_grid grid;
};

struct fill_sink {
    static constexpr taking TAKES = TWIGS;
    const gpu_search &search;
    row_writer writer;
};

SHEAF_INLINE void sink_image(fill_sink *, const sheaf_image &) {}

SHEAF_INLINE void sink_hits(fill_sink *sink, uint32_t mask, int32_t tag) {
    rows_append(&sink->writer, mask, tag);
}

/* In the order that testing would find them, which has the last leaf first. */
SHEAF_INLINE void sink_twig(fill_sink *sink, int32_t twig, int32_t offset, bool mine) {
    rows_append_run(&sink->writer, mine, TWIG, [&](uint32_t k) {
        return tag_of<double>(sink->search, twig * TWIG + (int32_t)(k ^ (TWIG - WARP))) + offset;
    });
}

template <class Shape>
SHEAF_INLINE void fill_group(const gpu_search &search, const fill_job &job, int32_t group,
                             log_record record, writer_share share) {
    typedef typename Shape::Real Real;
    __shared__ walk_stage for_walk;
    __shared__ row_stage for_rows;
    log_prefetch(job.log, record);
    gpu_point<Real> query = load_query<Real>(search, group);
    sheaf_extent extent = sheaf_row_extent(&job.fill, max(query.index, 0));
    if (query.index < 0 || (job.overlong && job.overlong[position_in(search, group)]))
        extent.length = 0;
    fill_sink sink = {search, {}};
    if (!rows_open(&sink.writer, &for_rows, sheaf_fill_indices(&job.fill) + extent.start,
                   extent.length, share))
        return;
    if (record.calls > 0)
        rows_prefetch_ends(sink.writer, extent.length);
    if (record.calls != LOG_GIVEN_UP)
        log_replay(job.log, record, &sink.writer);
    else
        walk_group<Shape>(search, leaf_of(search, group),
                          extent.length ? query : no_point<Real>(-1), &for_walk, &sink);
    rows_flush(&sink.writer);
}

/* Each lane looks at one of the block's groups, and the warp fills those that have rows left. */
template <class Shape>
static __global__ void __launch_bounds__(WARP)
    fill_rows(const __grid_constant__ gpu_search search, const __grid_constant__ fill_job job) {
    await_previous_kernel();
    const fill_grid grid = job.grid;
    uint32_t first = blockIdx.x % grid.blocks, mine = first + sheaf_lane() * grid.blocks;
    writer_share share = {blockIdx.x / grid.blocks, grid.writers};
    log_record record =
        mine < (uint32_t)search.groups ? log_record_of(job.log, (int32_t)mine) : log_record{0, 0};
    /* A log is too short for a row that has several writers. */
    bool wanted = share.number ? record.calls == LOG_GIVEN_UP : record.calls != 0;
    for (uint32_t left = __ballot_sync(ALL_LANES, wanted); left;) {
        int owner = take_highest(&left);
        fill_group<Shape>(search, job, (int32_t)(first + owner * grid.blocks),
                          sheaf_detail::from_lane(record, owner, ALL_LANES), share);
    }
}

sheaf_status sheaf_list_fill_gpu(sheaf_context *ctx, const sheaf_list *list, sheaf_fill *fill) {
    const row_log &log = *(const row_log *)list->saved;
    gpu_search search = gpu_search_of(&list->search, list->tags);
    search.twigs = list->twigs;
    search.whole_after = LOG_MOST_CALLS;
    int64_t longest =
        fill->totals ? fill->totals->max_row : sheaf_least(fill->end, search.tree.count);
    fill_job job = {*fill, list->overlong, log, fill_grid_for(ctx, list, longest, fill->totals)};
    SHEAF_TRY(with_shape(search, [&](auto shape) {
        return sheaf_launch_early(ctx, fill_rows<decltype(shape)>,
                                  (int64_t)job.grid.blocks * job.grid.writers * WARP, WARP, search,
                                  job);
    }));
    bool sorts = list->search.question.options.sort;
    return list->tags.positions || sorts ? sheaf_emit_gpu(ctx, list, fill) : SHEAF_OK;
}

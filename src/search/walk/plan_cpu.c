#include "search/walk/plan_cpu.h"

enum {
    /* Fewer groups than this cannot keep many threads busy. */
    ENOUGH_GROUPS = 256,
    /* Against this many more points than queries, a leaf of queries has little to share. */
    SPARSE_QUERIES = 64,
    TASKS_PER_THREAD = 32,
    LEAST_TASK = 8,
    GREATEST_TASK = 256
};

const sheaf_search_loops *sheaf_loops_for(sheaf_simd simd) {
#if defined(__x86_64__)
    if (simd != SHEAF_SIMD_PORTABLE)
        return simd == SHEAF_SIMD_AVX512 ? &sheaf_search_avx512 : &sheaf_search_avx2;
#endif
    (void)simd;
    return &sheaf_search_portable;
}

sheaf_plan sheaf_plan_search(sheaf_context *ctx, const sheaf_search *search) {
    sheaf_plan s = {.walk = {ctx, sheaf_layout_of(search->tree), sheaf_layout_of(search->queries),
                             &search->scope},
                    .loops = sheaf_loops_for(ctx->simd),
                    .group_size = SHEAF_WIDTH};
    int64_t queries = s.walk.queries.points;
    bool sparse = queries * SPARSE_QUERIES < s.walk.tree.points;
    while (sparse && s.group_size > 1 && queries / s.group_size < ENOUGH_GROUPS)
        s.group_size /= 2;
    s.groups = sheaf_ceil_div(queries, s.group_size);
    int64_t even_share = s.groups / ((int64_t)ctx->threads * TASKS_PER_THREAD);
    s.groups_per_task =
        sheaf_least(sheaf_greatest(even_share, sparse ? 1 : LEAST_TASK), GREATEST_TASK);
    return s;
}

sheaf_plan sheaf_plan_list(sheaf_context *ctx, const sheaf_list *list) {
    sheaf_plan s = sheaf_plan_search(ctx, &list->search);
    s.saved = list->saved;
    s.parked = list->parked;
    s.tags = &list->tags;
    return s;
}

/* An array with no items may be NULL, which memcpy does not allow. */
static char *put(char *to, const void *from, size_t bytes) {
    return bytes ? (char *)memcpy(to, from, bytes) + bytes : to;
}

void sheaf_save_hits(sheaf_saver *saver, const sheaf_hits *hits) {
    size_t chunks = hits->has.chunks * sizeof *hits->chunks;
    size_t pieces = hits->has.pieces * sizeof *hits->pieces;
    size_t runs = hits->has.runs * sizeof *hits->runs;
    char *to = sheaf_saver_add(saver, sheaf_saved_bytes(hits));
    if (!to)
        return;
    to = put(to, &hits->has, sizeof hits->has);
    to = put(to, hits->chunks, chunks);
    to = put(to, hits->pieces, pieces);
    put(to, hits->runs, runs);
}

static inline sheaf_hits saved_hits(const sheaf_record *record) {
    const sheaf_hit_counts *has = (const sheaf_hit_counts *)record->bytes;
    const sheaf_matches *chunks = (const sheaf_matches *)(has + 1);
    const sheaf_piece *pieces = (const sheaf_piece *)(chunks + has->chunks);
    return (sheaf_hits){*has, chunks, pieces, (const sheaf_run *)(pieces + has->pieces)};
}

void sheaf_write_saved(const sheaf_plan *s, const sheaf_record *record, sheaf_row_writer *writer) {
    for (; record; record = record->next) {
        const sheaf_hits hits = saved_hits(record);
        s->loops->write(writer, &hits);
    }
}

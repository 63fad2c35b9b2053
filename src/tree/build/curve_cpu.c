/* The curve builder: a radix sort of Hilbert keys, leading digit first. Only the leaf that a point
 * falls in matters, so a bucket that lies within one leaf is left as it is. A long run of equal
 * keys gets new keys, in a frame around itself. Each cloud of a batch starts as such a run, and a
 * large cloud is sorted a pile at a time. */
#include "tree/build/piles_cpu.h"

enum {
    DIGIT_BITS = 11,
    BUCKETS = 1 << DIGIT_BITS,
    FEW = 24 /* So few entries are sorted by insertion. */
};

typedef struct __attribute__((packed, aligned(4))) entry {
    uint64_t key;
    int32_t id;
} entry;

typedef struct key_span {
    uint64_t least, greatest;
} key_span;

static const key_span ALL_KEYS = {0, ((uint64_t)1 << SHEAF_KEY_BITS) - 1};

/* What one part finds in each step. */
typedef struct findings {
    key_span keys;
    sheaf_bounds bounds;
    uint32_t slots[BUCKETS]; /* How many it has for each bucket, then where the next one goes. */
} findings;

/* Positions whose entries are yet to be sorted. Each pass moves them to the other array. */
typedef struct range {
    int64_t begin, end;
    entry *entries, *spare;
    bool fresh; /* Whether the keys come straight from a frame around the range. */
} range;

typedef struct pass {
    const sheaf_build *build;
    range range;
    findings *found; /* One for each part. */
    sheaf_frame frame;
    uint64_t least;
    int shift, buckets;
    uint32_t starts[BUCKETS + 1];
} pass;

/* Long ranges take turns, so one that has no part for every thread would leave some idle. */
static int64_t longest_alone(const sheaf_build *build) {
    int64_t threads = build->ctx->threads;
    return sheaf_greatest(sheaf_build_share(build),
                          sheaf_least(build->tree.points / threads, threads * SHEAF_LEAST_PART));
}

static void write_keys(void *data, const sheaf_batch *batch, int64_t first) {
    const pass *p = data;
    uint64_t keys[SHEAF_BATCH];
    p->build->loops->keys(&p->frame, batch, keys);
    entry *entries = p->range.entries + first;
    for (int i = 0, count = batch->count; i < count; i++)
        entries[i] = (entry){keys[i], batch->ids[i]};
}

static void read_entries(const pass *p, int64_t first, int64_t end, sheaf_batch *batch) {
    batch->count = (int)sheaf_least(end - first, SHEAF_BATCH);
    for (int i = 0; i < batch->count; i++)
        batch->ids[i] = p->range.entries[first + i].id;
    sheaf_batch_read(p->build->source, batch);
}

static void measure_part(void *data, int part, int64_t begin, int64_t end) {
    const pass *p = data;
    sheaf_batch batch;
    p->found[part].bounds = sheaf_bounds_empty();
    for (int64_t first = begin; first < end; first += SHEAF_BATCH) {
        read_entries(p, first, end, &batch);
        sheaf_bounds bounds = sheaf_batch_bounds(p->build, &batch);
        sheaf_bounds_join(&p->found[part].bounds, &bounds);
    }
}

static void rekey_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    sheaf_batch batch;
    for (int64_t first = begin; first < end; first += SHEAF_BATCH) {
        read_entries(data, first, end, &batch);
        write_keys(data, &batch, first);
    }
}

/* Returns false if the points coincide. */
static bool rekey(pass *p, const sheaf_parts *parts) {
    sheaf_parts_run(parts, measure_part, p);
    sheaf_bounds bounds = sheaf_bounds_empty();
    for (int part = 0; part < parts->count; part++)
        sheaf_bounds_join(&bounds, &p->found[part].bounds);
    if (sheaf_half_width(&bounds) < SHEAF_COINCIDENT)
        return false;
    p->frame = sheaf_frame_of(bounds);
    sheaf_parts_run(parts, rekey_part, p);
    return true;
}

static void span_join(key_span *span, uint64_t least, uint64_t greatest) {
    span->least = least < span->least ? least : span->least;
    span->greatest = greatest > span->greatest ? greatest : span->greatest;
}

static void span_part(void *data, int part, int64_t begin, int64_t end) {
    const pass *p = data;
    key_span span = {UINT64_MAX, 0};
    for (int64_t i = begin; i < end; i++)
        span_join(&span, p->range.entries[i].key, p->range.entries[i].key);
    p->found[part].keys = span;
}

/* Picks a digit that leaves a few entries in a bucket. Returns false if the points coincide. */
static bool choose_digit(pass *p, const sheaf_parts *parts) {
    key_span span = ALL_KEYS;
    if (!p->range.fresh) {
        sheaf_parts_run(parts, span_part, p);
        span = p->found[0].keys;
        for (int part = 1; part < parts->count; part++)
            span_join(&span, p->found[part].keys.least, p->found[part].keys.greatest);
    }
    if (span.least == span.greatest) {
        if (!rekey(p, parts))
            return false;
        span = ALL_KEYS;
    }
    int size_bits = 63 - __builtin_clzll((uint64_t)(parts->end - parts->begin));
    int span_bits = 64 - __builtin_clzll(span.greatest - span.least);
    p->least = span.least;
    p->shift = (int)sheaf_greatest(span_bits - sheaf_least(size_bits, DIGIT_BITS), 0);
    p->buckets = (int)((span.greatest - span.least) >> p->shift) + 1;
    return true;
}

static void count_part(void *data, int part, int64_t begin, int64_t end) {
    const pass *p = data;
    const entry *entries = p->range.entries;
    uint32_t *slots = p->found[part].slots;
    memset(slots, 0, (size_t)p->buckets * sizeof *slots);
    uint64_t least = p->least;
    for (int64_t i = begin, shift = p->shift; i < end; i++)
        slots[(entries[i].key - least) >> shift]++;
}

static void scatter_part(void *data, int part, int64_t begin, int64_t end) {
    const pass *p = data;
    const entry *entries = p->range.entries;
    entry *spare = p->range.spare;
    uint32_t *slots = p->found[part].slots;
    uint64_t least = p->least;
    for (int64_t i = begin, shift = p->shift; i < end; i++) {
        entry *to = spare + slots[(entries[i].key - least) >> shift]++;
        *to = entries[i];
        /* There are too many buckets for the processor to foresee where each goes next. */
        __builtin_prefetch((char *)to + 64, 1, 2);
    }
}

/* Moves the entries into buckets, in their present order. Returns false if the points coincide. */
static bool distribute(pass *p, const sheaf_parts *parts) {
    if (!choose_digit(p, parts))
        return false;
    sheaf_parts_run(parts, count_part, p);
    uint32_t next = (uint32_t)parts->begin;
    for (int bucket = 0; bucket < p->buckets; bucket++) {
        p->starts[bucket] = next;
        for (int part = 0; part < parts->count; part++) {
            uint32_t count = p->found[part].slots[bucket];
            p->found[part].slots[bucket] = next;
            next += count;
        }
    }
    p->starts[p->buckets] = next;
    sheaf_parts_run(parts, scatter_part, p);
    return true;
}

static range bucket_range(const pass *p, int64_t bucket) {
    return (range){p->starts[bucket], p->starts[bucket + 1], p->range.spare, p->range.entries,
                   false};
}

static int64_t length(range r) {
    return r.end - r.begin;
}

static void write_ids(const sheaf_build *build, const entry *entries, int64_t begin, int64_t end) {
    int32_t *ids = build->tree.ids;
    for (int64_t i = begin; i < end; i++)
        ids[i] = entries[i].id;
}

static void insertion_sort(range r) {
    for (int64_t i = r.begin + 1; i < r.end; i++) {
        entry moving = r.entries[i];
        int64_t to = i;
        for (; to > r.begin && r.entries[to - 1].key > moving.key; to--)
            r.entries[to] = r.entries[to - 1];
        r.entries[to] = moving;
    }
}

static void sort_alone(const sheaf_build *build, range r, findings *found);

/* Sorts the buckets that cross from one leaf to the next. A bucket with most of the entries is
 * returned instead, so that the depth of recursion is logarithmic whatever the points. */
static range sort_buckets(const pass *p) {
    range whole = p->range, most = {0};
    write_ids(p->build, whole.spare, whole.begin, whole.end);
    int64_t border = sheaf_round_up(whole.begin + 1, SHEAF_WIDTH);
    while (border < whole.end) {
        range bucket = bucket_range(p, (int64_t)((whole.spare[border].key - p->least) >> p->shift));
        if (length(bucket) > length(whole) / 2)
            most = bucket;
        else if (bucket.begin < border || bucket.end > border + SHEAF_WIDTH)
            sort_alone(p->build, bucket, p->found);
        border = sheaf_round_up(bucket.end, SHEAF_WIDTH);
    }
    return most;
}

static void sort_alone(const sheaf_build *build, range r, findings *found) {
    while (length(r) > FEW) {
        pass p;
        p.build = build;
        p.range = r;
        p.found = found;
        sheaf_parts whole = sheaf_parts_whole(r.begin, r.end);
        if (!distribute(&p, &whole))
            break;
        r = sort_buckets(&p);
    }
    if (length(r) <= FEW)
        insertion_sort(r);
    write_ids(build, r.entries, r.begin, r.end);
}

static void sort_short_bucket(void *data, int64_t bucket, int thread) {
    (void)thread;
    const pass *p = data;
    findings found;
    range r = bucket_range(p, bucket);
    if (r.begin / SHEAF_WIDTH == (r.end - 1) / SHEAF_WIDTH) /* As one thread would leave it. */
        write_ids(p->build, r.entries, r.begin, r.end);
    else if (length(r) <= longest_alone(p->build))
        sort_alone(p->build, r, &found);
}

static void write_ids_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const pass *p = data;
    write_ids(p->build, p->range.entries, begin, end);
}

static void sort_together(const sheaf_build *build, range r, findings *found) {
    while (length(r) > 0) {
        pass p = {.build = build, .range = r, .found = found};
        sheaf_parts parts = sheaf_parts_of(build->ctx, r.begin, r.end);
        if (!distribute(&p, &parts)) {
            sheaf_parts_run(&parts, write_ids_part, &p);
            return;
        }
        sheaf_team_run(build->ctx->team, p.buckets, SHEAF_LONG_RUN, sort_short_bucket, &p);
        r = (range){0};
        for (int i = 0; i < p.buckets; i++) {
            range bucket = bucket_range(&p, i);
            if (length(bucket) <= longest_alone(build))
                continue;
            if (length(bucket) > length(p.range) / 2)
                r = bucket;
            else
                sort_together(build, bucket, found);
        }
    }
}

static void sort_range(const sheaf_build *build, range r, findings *found) {
    (length(r) > longest_alone(build) ? sort_together : sort_alone)(build, r, found);
}

static sheaf_frame first_frame(const sheaf_build *build) {
    _Static_assert((int)SHEAF_FRAME_SAMPLE <= (int)SHEAF_BATCH, "the sample is one batch");
    sheaf_batch sample;
    sheaf_batch_sample(build, 0, SHEAF_FRAME_SAMPLE, &sample);
    return sheaf_frame_of(sheaf_bounds_trim(build->bounds, sheaf_batch_bounds(build, &sample)));
}

static void write_no_keys(void *data, const sheaf_batch *batch, int64_t first) {
    entry *entries = (entry *)data + first;
    for (int i = 0, count = batch->count; i < count; i++)
        entries[i] = (entry){0, batch->ids[i]};
}

static range cloud_range(range all, int64_t begin, int64_t end) {
    return (range){begin, end, all.entries, all.spare, false};
}

static void sort_short_cloud(void *data, int64_t begin, int64_t end) {
    const pass *p = data;
    findings found;
    if (end - begin <= longest_alone(p->build))
        sort_alone(p->build, cloud_range(p->range, begin, end), &found);
}

static void sort_clouds(const sheaf_build *build, range all, findings *found) {
    const int32_t *starts = build->cloud_starts;
    sheaf_build_read(build, write_no_keys, all.entries);
    sheaf_build_each_cloud(build, sort_short_cloud, &(pass){.build = build, .range = all});
    for (int64_t c = 0, share = longest_alone(build); c < build->clouds; c++)
        if (starts[c + 1] - starts[c] > share)
            sort_together(build, cloud_range(all, starts[c], starts[c + 1]), found);
}

/* The sort sees the piled points as its source. */
typedef struct piling {
    sheaf_build build;
    sheaf_piles piles;
    sheaf_frame frame;
    range all;
    int64_t room; /* Each thread's share of the entries, which it reuses to stay in its cache. */
} piling;

static void key_piled_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const pass *p = data;
    sheaf_batch batch;
    for (int64_t first = begin; first < end; first += SHEAF_BATCH) {
        sheaf_batch_read_from(p->build, first, end, &batch);
        write_keys(data, &batch, first);
    }
}

static void unpack_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const sheaf_build *build = data;
    sheaf_piles_unpack(&build->tree, build->source, begin, end);
}

static bool is_short_pile(const piling *g, int64_t pile) {
    return g->piles.starts[pile + 1] - g->piles.starts[pile] + SHEAF_WIDTH <= g->room;
}

/* Counts positions from the pile's first leaf. */
static void sort_short_pile(void *data, int64_t pile, int thread) {
    const piling *g = data;
    if (!is_short_pile(g, pile))
        return;
    int64_t leaf = g->piles.starts[pile] / SHEAF_WIDTH, skipped = leaf * SHEAF_WIDTH;
    sheaf_points source = g->piles.points;
    source.data = (const char *)source.data + skipped * source.stride;
    sheaf_build build = g->build;
    build.source = &source;
    build.tree.ids += skipped;
    build.tree.leaves = sheaf_leaf_at(&build.tree, leaf, build.tree.wide);
    range r = {g->piles.starts[pile] - skipped, g->piles.starts[pile + 1] - skipped,
               g->all.entries + thread * g->room, g->all.spare + thread * g->room, false};
    findings found;
    key_piled_part(&(pass){.build = &build, .range = r, .frame = g->frame}, 0, r.begin, r.end);
    sort_alone(&build, r, &found);
    unpack_part(&build, 0, r.begin, r.end);
}

static void sort_long_pile(piling *g, int pile, findings *found) {
    range r = cloud_range(g->all, g->piles.starts[pile], g->piles.starts[pile + 1]);
    sheaf_parts parts = sheaf_parts_of(g->build.ctx, r.begin, r.end);
    sheaf_parts_run(&parts, key_piled_part,
                    &(pass){.build = &g->build, .range = r, .frame = g->frame});
    sort_range(&g->build, r, found);
    sheaf_parts_run(&parts, unpack_part, &g->build);
}

static void sort_in_piles(const sheaf_build *build, range all, findings *found, char *scratch) {
    piling g = {.build = *build, .frame = first_frame(build), .all = all};
    sheaf_piles_deal(build, &g.frame, scratch, &g.piles);
    g.build.source = &g.piles.points;
    g.room = sheaf_least(longest_alone(build), length(all) / build->ctx->threads);
    sheaf_team_run(build->ctx->team, g.piles.count, SHEAF_LONG_RUN, sort_short_pile, &g);
    for (int pile = 0; pile < g.piles.count; pile++)
        if (!is_short_pile(&g, pile))
            sort_long_pile(&g, pile, found);
}

sheaf_status sheaf_order_curve(const sheaf_build *build, bool *has_leaves) {
    int64_t count = build->tree.points;
    bool piled = *has_leaves = count >= SHEAF_FEWEST_TO_PILE && build->clouds <= 1;
    size_t parts = (size_t)sheaf_parts_of(build->ctx, 0, count).count, bytes = 0;
    size_t entries_at = sheaf_carve(&bytes, (size_t)count * sizeof(entry));
    size_t spare_at = sheaf_carve(&bytes, (size_t)count * sizeof(entry));
    size_t found_at = sheaf_carve(&bytes, parts * sizeof(findings));
    size_t piles_at = sheaf_carve(&bytes, piled ? sheaf_piles_bytes(build) : 0);
    char *scratch = sheaf_scratch(build->ctx, SHEAF_MEMORY_HOST, bytes, "ordering the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;

    range all = {0, count, (entry *)(scratch + entries_at), (entry *)(scratch + spare_at), true};
    findings *found = (findings *)(scratch + found_at);
    if (piled) {
        sort_in_piles(build, all, found, scratch + piles_at);
    } else if (build->clouds > 1) {
        sort_clouds(build, all, found);
    } else {
        sheaf_build_read(build, write_keys,
                         &(pass){.build = build, .range = all, .frame = first_frame(build)});
        sort_range(build, all, found);
    }
    return SHEAF_OK;
}

/* Making jobs, and running them. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

const char *const kind_names[] = {"bytes", "words", "blobs", "sized_bytes", "sized_triples"};
const size_t record_sizes[] = {1, 4, 4 * (size_t)BLOB_WORDS, 1, TRIPLE_BYTES};

const sheaf_producer *producer_of(kind what, __attribute__((unused)) bool cuda) {
#ifdef SHEAF_WITH_CUDA
    extern const sheaf_producer cuda_bytes, cuda_words, cuda_blobs, cuda_sized_bytes,
        cuda_sized_triples;
    static const sheaf_producer *const as_cuda[] = {&cuda_bytes, &cuda_words, &cuda_blobs,
                                                    &cuda_sized_bytes, &cuda_sized_triples};
    if (cuda)
        return as_cuda[what];
#endif
    extern const sheaf_producer c_bytes, c_words, c_blobs, c_sized_bytes, c_sized_triples;
    static const sheaf_producer *const as_c[] = {&c_bytes, &c_words, &c_blobs, &c_sized_bytes,
                                                 &c_sized_triples};
    return as_c[what];
}

job job_uniform(const target *on, kind what, int64_t length, int64_t items) {
    const int32_t none = 0;
    return (job){.on = on,
                 .kind = what,
                 .producer = producer_of(what, draw(4) == 0 || on->gpu),
                 .name = "equal",
                 .items = items,
                 .total = items * length,
                 .max_row = items ? length : 0,
                 .recipe = {.items = items,
                            .strays = space_clone(target_space(on, true), &none, sizeof none),
                            .length = length,
                            .odd_item = -1}};
}

job job_with_lengths(const target *on, kind what, const int32_t *lengths, int64_t items) {
    job j = job_uniform(on, what, 0, items);
    j.name = "given";
    j.offsets = allocate(items + 1, sizeof *j.offsets);
    for (int64_t i = 0; i < items; i++) {
        j.offsets[i + 1] = j.total += lengths[i];
        j.max_row = lengths[i] > j.max_row ? lengths[i] : j.max_row;
    }
    j.recipe.lengths =
        space_clone(target_space(on, true), lengths, (size_t)items * sizeof *lengths);
    return j;
}

static int64_t draw_length(profile rows, int64_t item, uint64_t patches) {
    static const int tops[] = {1, 1, 3, 20};
    switch (rows) {
    case ONES:
        return 1;
    case RARE:
        return draw(50) == 0;
    case DENSE:
        return draw(10);
    case SKEWED:
        return draw(150) ? 1 + draw(2) : 30 + draw(400);
    case PATCHY:
        return draw(tops[mix_bits(patches + (uint64_t)item / 700) % 4]);
    case BY_LANE:
        return item % 2 * (item % 32);
    case HALF:
        return draw(2);
    default:
        return 0;
    }
}

job job_create(const target *on, kind what, profile rows, int64_t items) {
    static const char *const names[] = {"empty",  "single", "rare",    "dense",
                                        "skewed", "patchy", "by lane", "very long"};
    int32_t *lengths = allocate(items, sizeof *lengths);
    uint64_t patches = rng_bits(&test_random);
    for (int64_t i = 0; i < items; i++)
        lengths[i] = (int32_t)draw_length(rows, i, patches);
    if (rows == HALF && items) {
        lengths[0] = (int32_t)draw(items / 2);
        lengths[items - 1] = (int32_t)draw(items / 2);
        lengths[draw(items)] = (int32_t)(items / 2);
    }
    job j = job_with_lengths(on, what, lengths, items);
    j.name = names[rows];
    free(lengths);
    return j;
}

void job_free(job *j) {
    space where = target_space(j->on, true);
    int32_t strays;
    space_read(where, &strays, j->recipe.strays, sizeof strays);
    EXPECT(!strays, "the producer was asked for an item or a record that does not exist");
    space_free(where, j->recipe.strays);
    space_free(where, (void *)j->recipe.lengths);
    space_free(where, j->recipe.runs);
    free(j->offsets);
}

void job_count_runs(job *j) {
    space where = target_space(j->on, true);
    size_t bytes = (size_t)j->items * sizeof(int32_t);
    if (!j->recipe.runs)
        j->recipe.runs = space_allocate(where, bytes);
    space_fill(where, j->recipe.runs, 0, bytes);
}

int32_t *job_runs(const job *j) {
    return space_fetch(target_space(j->on, true), j->recipe.runs,
                       (size_t)j->items * sizeof(int32_t));
}

outlet random_outlet(const target *on) {
    return (outlet)draw(1 + (on->gpu ? INTO_WITHOUT_WAITING : INTO_HOST));
}

bool is_ordered(order ask) {
    return ask.strategy ? ask.strategy >= SHEAF_STRATEGY_TWO_PASS : !ask.any_order;
}

order job_options(job *j, order ask, outlet to, int64_t capacity) {
    static const char *const outlets[] = {"owned on the host",   "into the host",
                                          "owned on the device", "into the device",
                                          "with both totals",    "without waiting"};
    situation("%s, %d threads: %s, %" PRId64 " %s rows, %" PRId64 " records: %s%s%s%s%s%s, %s, "
              "capacity or budget %" PRId64,
              j->on->name, sheaf_context_threads(j->on->ctx), kind_names[j->kind], j->items,
              j->name, j->total, sheaf_strategy_name(ask.strategy),
              ask.any_order ? ", any_order" : "", ask.rows ? ", rows" : "",
              ask.count_only ? ", count_only" : "", ask.device_items ? ", device_items" : "",
              ask.input ? ", input" : "", outlets[to], capacity);
    j->recipe.salt += 1 + (uint32_t)draw(255) + ((uint32_t)rng_bits(&test_random) << 8);
    ask.size = sizeof ask;
    ask.items = ask.items ? ask.items : j->items;
    ask.data = &j->recipe;
    ask.memory = to == OWNED_ON_DEVICE ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT;
    return ask;
}

bool check_owned(job *j, order ask, outlet to, sheaf_records *result) {
    ask = job_options(j, ask, to, 0);
    if (!expect_ok(j->on->ctx, sheaf_collect(j->on->ctx, j->producer, &ask, result)) ||
        !EXPECT_EQUAL(result->memory, ask.memory ? ask.memory : SHEAF_MEMORY_HOST) ||
        !EXPECT_EQUAL(result->items, j->items) || !judge_totals(j, ask, &result->totals, INT64_MAX))
        return false;
    sheaf_records answer = owned_fetch(j->on, result, record_sizes[j->kind]);
    bool right = judge_records(j, ask, &answer, INT64_MAX);
    fetched_free(&answer);
    return right;
}

sheaf_totals check_into(job *j, order ask, outlet to, int64_t capacity) {
    ask = job_options(j, ask, to, capacity);
    bins b = bins_create(j->on, to, record_sizes[j->kind], capacity, ask);
    sheaf_totals kept, *totals = to == INTO_WITHOUT_WAITING ? NULL : &kept;
    memset(&kept, UNTOUCHED, sizeof kept);
    sheaf_status status = sheaf_collect_into(j->on->ctx, j->producer, &ask, &b.output, totals);
    if (expect_fit(j->on, status, &b, totals, ask.count_only ? 0 : j->total)) {
        sheaf_records answer = bins_fetch(&b, j->items, totals);
        judge_records(j, ask, &answer, capacity);
        kept = answer.totals;
        fetched_free(&answer);
    }
    bins_free(&b);
    return kept;
}

/* Nothing, all, more, one short, the end of a row, or anywhere. */
static int64_t draw_capacity(const job *j) {
    int64_t row_end = j->offsets[draw(j->items + 1)], anywhere = draw(j->total);
    const int64_t choices[] = {0,       j->total, j->total, j->total + 100, j->total - !!j->total,
                               row_end, anywhere, anywhere};
    return choices[draw(COUNT_OF(choices))];
}

void check_at_random(job *j, sheaf_strategy strategy, sheaf_records *result) {
    order ask = {.strategy = strategy};
    ask.any_order = !strategy && draw(2);
    ask.rows = draw(2);
    ask.count_only = !ask.rows && draw(8) == 0;
    if (draw(3) == 0) {
        ask.input = j->recipe.lengths;
        ask.input_stride = sizeof *j->recipe.lengths;
    }
    space native = target_space(j->on, true);
    if (j->on->gpu && !ask.input && draw(3) == 0) {
        /* The number on the device is the true one, or else it must be clamped. */
        bool clamped = draw(3) == 0;
        int64_t number = !clamped ? j->items : j->items ? INT64_MAX : -5;
        ask.items = clamped && j->items ? j->items : j->items + 1 + draw(5000);
        ask.device_items = space_clone(native, &number, sizeof number);
    }
    outlet to = random_outlet(j->on);
    if (is_owned(to))
        check_owned(j, ask, to, result);
    else
        check_into(j, ask, to, draw_capacity(j));
    space_free(native, (void *)ask.device_items);
}

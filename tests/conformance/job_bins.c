/* The arrays that a result goes into, and host copies of them. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

bins bins_create(const target *on, outlet to, size_t record_size, int64_t capacity, order ask) {
    const size_t wide = sizeof(int64_t);
    space where = target_space(on, to >= INTO_DEVICE);
    bins b = {.records = fenced_create(where, capacity, record_size, record_size * (size_t)draw(4)),
              .record_size = record_size};
    if (ask.rows && is_ordered(ask)) {
        b.offsets = fenced_create(where, ask.items + 1, wide, wide * (size_t)draw(2));
    } else if (ask.rows) {
        b.starts = fenced_create(where, ask.items, wide, wide * (size_t)draw(2));
        b.counts = fenced_create(where, ask.items, wide, wide * (size_t)draw(2));
    }
    if (to >= INTO_WITH_BOTH_TOTALS)
        b.totals = fenced_create(where, 1, sizeof(sheaf_totals), wide);
    b.output = SHEAF_OUTPUT(.memory = where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT,
                            .capacity = capacity, .records = capacity ? b.records.data : NULL,
                            .offsets = b.offsets.data, .starts = b.starts.data,
                            .counts = b.counts.data, .device_totals = b.totals.data);
    return b;
}

void bins_wipe(const bins *b) {
    const fenced *all[] = {&b->records, &b->offsets, &b->starts, &b->counts, &b->totals};
    for (int i = 0; i < COUNT_OF(all); i++)
        fenced_wipe(all[i]);
}

void bins_free(bins *b) {
    fenced *all[] = {&b->records, &b->offsets, &b->starts, &b->counts, &b->totals};
    for (int i = 0; i < COUNT_OF(all); i++)
        fenced_free(all[i]);
}

bool expect_fit(const target *on, sheaf_status status, const bins *b, const sheaf_totals *totals,
                int64_t needed) {
    if (totals && needed > b->output.capacity)
        return expect_refusal(status, sheaf_last_error(on->ctx), SHEAF_ERROR_CAPACITY, "capacity");
    return expect_ok(on->ctx, status);
}

sheaf_records bins_fetch(const bins *b, int64_t items, const sheaf_totals *totals) {
    sheaf_records answer = {.items = items};
    sheaf_totals *on_device = fenced_fetch(&b->totals, sizeof *on_device, "the totals");
    if (totals && on_device)
        EXPECT(memcmp(totals, on_device, sizeof *totals) == 0, "the two totals differ");
    if (totals || on_device)
        answer.totals = totals ? *totals : *on_device;
    free(on_device);
    int64_t stored = answer.totals.stored;
    if (!EXPECT(stored >= 0 && stored <= b->output.capacity, "stored is %" PRId64, stored))
        stored = b->output.capacity;
    answer.records = fenced_fetch(&b->records, (size_t)stored * b->record_size, "the records");
    answer.offsets = fenced_fetch(&b->offsets, b->offsets.bytes, "the offsets");
    answer.starts = fenced_fetch(&b->starts, b->starts.bytes, "the starts");
    answer.counts = fenced_fetch(&b->counts, b->counts.bytes, "the counts");
    return answer;
}

sheaf_records owned_fetch(const target *on, const sheaf_records *result, size_t record_size) {
    space from = target_space(on, result->memory == SHEAF_MEMORY_DEVICE);
    size_t row_bytes = (size_t)result->items * sizeof(int64_t);
    return (sheaf_records){
        .records = space_fetch(from, result->records, (size_t)result->totals.stored * record_size),
        .items = result->items,
        .offsets = space_fetch(from, result->offsets, row_bytes + sizeof(int64_t)),
        .starts = space_fetch(from, result->starts, row_bytes),
        .counts = space_fetch(from, result->counts, row_bytes),
        .totals = result->totals};
}

void fetched_free(sheaf_records *answer) {
    free(answer->records);
    free(answer->offsets);
    free(answer->starts);
    free(answer->counts);
}

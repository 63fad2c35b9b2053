/* Rows of the caller's own, as an edge list and as a padded matrix. */
#include "fence.h"
#include "search.h"

#include <stdlib.h>

/* The same rows on the host, and in a target's memory. */
typedef struct twins {
    const target *on;
    space where;
    sheaf_rows host, native;
} twins;

/* One row in `sparse` has entries, up to `usual`. One more has `longest`. */
static twins twins_drawn(const target *on, int64_t count, int64_t sparse, int64_t usual,
                         int64_t longest) {
    twins t = {.on = on, .where = target_space(on, true), .host = {.count = count}};
    int64_t *offsets = t.host.offsets = allocate(count + 1, sizeof *offsets);
    for (int64_t row = 0, chosen = count ? draw(count) : 0; row < count; row++)
        offsets[row + 1] = offsets[row] + (row == chosen  ? longest
                                           : draw(sparse) ? 0
                                                          : draw(usual + 1));
    const int64_t stored = t.host.totals.stored = offsets[count];
    t.host.indices = allocate(stored, sizeof(int32_t));
    for (int64_t at = 0; at < stored; at++)
        t.host.indices[at] = draw(9) ? (int32_t)draw(INT32_MAX) : INT32_MAX - 1;
    t.native = t.host;
    t.native.memory = on->gpu ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT;
    t.native.offsets = space_clone(t.where, offsets, (size_t)(count + 1) * sizeof *offsets);
    t.native.indices = space_clone(t.where, t.host.indices, (size_t)stored * sizeof(int32_t));
    situation("%s: %" PRId64 " rows of %" PRId64 " entries", on->name, count, stored);
    return t;
}

static void twins_free(twins *t) {
    space_free(t->where, t->native.offsets);
    space_free(t->where, t->native.indices);
    answer_free(&t->host);
}

static void check_edges(const twins *t, sheaf_edges order) {
    const int64_t stored = t->host.totals.stored;
    fenced out = fenced_create(t->where, 2 * stored, sizeof(int64_t), 8 * (size_t)draw(4));
    const int64_t first_row = draw(2) ? 0 : (int64_t)1 << 33;
    if (expect_ok(t->on->ctx,
                  sheaf_rows_edges(t->on->ctx, &t->native, first_row, order, out.data))) {
        int64_t *edges = fenced_fetch(&out, out.bytes, "the edges");
        for (int64_t at = 0; at < stored; at++)
            edges[order == SHEAF_EDGES_QUERY_FIRST ? at : stored + at] -= first_row;
        edges_judge(&t->host, order, edges, stored);
        free(edges);
    }
    fenced_free(&out);
}

static void check_padded(const twins *t, int64_t width, bool fits) {
    const int32_t fill = draw(2) ? -1 : INT32_MIN;
    const int64_t *offsets = t->host.offsets, cells = t->host.count * width;
    fenced out = fenced_create(t->where, cells, sizeof(int32_t), 4 * (size_t)draw(8));
    sheaf_status status = sheaf_rows_pad(t->on->ctx, &t->native, width, fill, out.data);
    if (fits)
        expect_ok(t->on->ctx, status);
    else
        expect_refusal(status, sheaf_last_error(t->on->ctx), SHEAF_ERROR_CAPACITY, "width");
    int32_t *matrix = fenced_fetch(&out, fits ? out.bytes : 0, "the matrix");
    for (int64_t cell = 0; fits && cell < cells; cell++) {
        int64_t row = cell / width, at = offsets[row] + cell % width;
        if (!EXPECT_EQUAL(matrix[cell], at < offsets[row + 1] ? t->host.indices[at] : fill))
            break;
    }
    free(matrix);
    fenced_free(&out);
}

static void edge_lists(const target *on) {
    const int64_t many = run.scale == SMALL ? 3000 : 300000;
    const int64_t forms[][4] = {{0, 1, 0, 0},          {40, 1, 0, 0},      {1, 1, 0, 1},
                                {1, 1, 0, many},       {many, many, 1, 1}, {many, 300, 3, many},
                                {many / 10, 1, 40, 0}, {many, 2, 1, 33}};
    for (int i = 0; i < COUNT_OF(forms); i++) {
        twins t = twins_drawn(on, forms[i][0], forms[i][1], forms[i][2], forms[i][3]);
        check_edges(&t, draw(2) ? SHEAF_EDGES_QUERY_FIRST : SHEAF_EDGES_POINT_FIRST);
        twins_free(&t);
    }
}

static void padded_rows(const target *on) {
    const int64_t many = run.scale == SMALL ? 300 : 40000;
    const int64_t forms[][2] = {{0, 3}, {7, 0}, {1, 1}, {many, 1}, {many, 9}, {3, many}};
    for (int i = 0; i < COUNT_OF(forms); i++) {
        const int64_t count = forms[i][0], longest = forms[i][1];
        twins t = twins_drawn(on, count, 2, longest / 2, longest);
        check_padded(&t, longest, true);
        check_padded(&t, longest + 1 + draw(9), true);
        if (count && longest)
            check_padded(&t, longest - 1, false);
        twins_free(&t);
    }
}

static void refusals(const target *on) {
    twins t = twins_drawn(on, 4, 1, 2, 5);
    fenced out = fenced_create(t.where, 2 * t.host.totals.stored + 20, sizeof(int64_t), 0);
    const sheaf_edges order = SHEAF_EDGES_QUERY_FIRST;
    sheaf_context *ctx = on->ctx;
    expect_refused(on, sheaf_rows_edges(ctx, NULL, 0, order, out.data), "rows");
    expect_refused(on, sheaf_rows_edges(ctx, &t.native, 0, SHEAF_EDGES_NONE, out.data), "order");
    expect_refused(on, sheaf_rows_edges(ctx, &t.native, 0, order, NULL), "edges");
    expect_refused(on, sheaf_rows_edges(ctx, &t.native, -1, order, out.data), "first_row");
    expect_refused(on, sheaf_rows_edges(ctx, &t.native, INT64_MAX, order, out.data), "first_row");
    expect_refused(on, sheaf_rows_pad(ctx, NULL, 5, -1, out.data), "rows");
    expect_refused(on, sheaf_rows_pad(ctx, &t.native, -1, -1, out.data), "width");
    expect_refused(on, sheaf_rows_pad(ctx, &t.native, 5, -1, NULL), "matrix");

    sheaf_rows wrong = t.native;
    wrong.offsets = NULL; /* As after only counting. */
    expect_refused(on, sheaf_rows_edges(ctx, &wrong, 0, order, out.data), "offsets");
    wrong = t.native;
    wrong.totals.stored--; /* As in buffers that were too short. */
    expect_refused(on, sheaf_rows_pad(ctx, &wrong, 5, -1, out.data), "stored");
    wrong = t.host;
    wrong.memory = on->gpu ? SHEAF_MEMORY_HOST : SHEAF_MEMORY_DEVICE;
    expect_refused(on, sheaf_rows_edges(ctx, &wrong, 0, order, out.data), "memory");
    free(fenced_fetch(&out, 0, "the array of a refused call"));
    fenced_free(&out);
    twins_free(&t);
}

void test_row_forms(void) {
    test_devices(SMALL, "forms: an edge list of long rows and of many empty ones", edge_lists);
    test_devices(SMALL, "forms: padded rows are whole, or refused with none written", padded_rows);
    test_devices(SMALL, "forms: bad arguments are named", refusals);
}

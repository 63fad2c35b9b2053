#include "commands/rows.h"

#include "output/output.h"
#include "plot/rows.h"
#include "progress.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Fixed, since the order inside unsorted rows may depend on where the chunks are cut. */
enum { DEFAULT_BUDGET = 256 << 20 };

typedef struct sink {
    job *job;
    int64_t rows;         /* Those that have begun. */
    int32_t *latest_rows; /* For each point, one more than the last row that held it. */
    bool begun;
    outcome written;
} sink;

array_set chosen_row_arrays(void) {
    if (given(COUNT))
        return ONLY(COUNTS);
    return ONLY(OFFSETS) | ONLY(INDICES) | (given(CAP) ? ONLY(COUNTS) : 0) |
           (given(WITH_DISTANCES) ? ONLY(DISTANCES) : 0) |
           (given(WITH_VECTORS) ? ONLY(VECTORS) : 0) | (given(WITH_EDGES) ? ONLY(EDGE_INDEX) : 0) |
           (given(PADDED) ? ONLY(PADDED_ROWS) : 0);
}

/* A matrix has one entry for a query and a point, and SciPy would add up two. */
static outcome check_one_image(sink *s, const sheaf_row_chunk *chunk) {
    if (!s->latest_rows)
        s->latest_rows = calloc((size_t)s->job->in.points + 1, sizeof *s->latest_rows);
    if (!s->latest_rows)
        return FAIL("-o %s: out of memory for a number of each point", flags[OUTPUT].given);
    for (int64_t k = 0; k < chunk->rows; k++) {
        int32_t row = (int32_t)(chunk->first_row + k);
        for (int64_t at = chunk->offsets[k]; at < chunk->offsets[k + 1]; at++) {
            int32_t point = chunk->indices[at];
            if (s->latest_rows[point] == row + 1)
                return FAIL("-o %s: row %d holds two images of point %d, which a sparse matrix "
                            "would add up: give --nearest-image, or name a folder or a .csv file",
                            flags[OUTPUT].given, row, point);
            s->latest_rows[point] = row + 1;
        }
    }
    return DONE;
}

static outcome check_width(const request *r, const sheaf_totals *totals) {
    int64_t longest = r->cap && r->cap < totals->max_row ? r->cap : totals->max_row;
    if (r->width && longest > r->width)
        return FAIL("--padded %s: the longest row has %" PRId64 " entries; give a greater width%s",
                    flags[PADDED].given, longest, given(K) || given(BOXES) ? "" : ", or a --cap");
    return DONE;
}

static outcome write_chunk(sink *s, const sheaf_row_chunk *chunk) {
    const job *j = s->job;
    TRY(check_width(j->request, chunk->totals));
    if (j->format == &NPZ_FORMAT && j->in.periodic && !given(NEAREST_IMAGE))
        TRY(check_one_image(s, chunk));
    if (!s->begun)
        TRY(j->format->begin_rows(&j->result, chunk->totals->needed));
    s->begun = true;
    bool continued = chunk->first_row < s->rows;
    s->rows = chunk->first_row + chunk->rows;
    return j->format->write_rows(&j->result, chunk, continued);
}

static bool consume(void *data, const sheaf_row_chunk *chunk) {
    sink *s = data;
    if (chunk->count < chunk->totals->needed)
        progress_share((double)chunk->first / (double)chunk->totals->needed);
    amounts_add_rows(s->job, chunk);
    if (!s->job->format)
        return true;
    double start = now();
    s->written = write_chunk(s, chunk);
    s->job->write_seconds += now() - start;
    return s->written == DONE;
}

static outcome stream_rows(job *j, row_search *search, flag_id cause, const char *advice) {
    sink s = {.job = j};
    size_t budget = j->request->memory ? j->request->memory : DEFAULT_BUDGET;
    sheaf_row_stream stream = SHEAF_ROW_STREAM(.consume = consume, .data = &s, .budget = budget);
    double room = j->format ? output_room() : INFINITY;
    disk_use use = j->format ? j->format->disk_use(&j->result) : (disk_use){0, 1};
    if (given(PADDED) && use.fixed > room)
        return FAIL("--padded %s: the matrix needs %s, but the disk of %s has %s free",
                    flags[PADDED].given, in_bytes(use.fixed).text, flags[OUTPUT].given,
                    in_bytes(room).text);
    double most = (room - use.fixed) / use.entry;
    if (most < 0x1p62)
        stream.most_entries = most < 1 ? 1 : (int64_t)most; /* Zero would be no limit. */

    sheaf_status status = j->status = search(j, &stream);
    free(s.latest_rows);
    TRY(s.written);
    int64_t needed = j->totals.needed;
    if (status == SHEAF_ERROR_LIMIT && stream.most_entries && needed > stream.most_entries)
        return FAIL("%s %s: %s%" PRId64 " entries need %s, but the disk of %s has %s free; %s",
                    flags[cause].name, flags[cause].given, j->totals.cut_short ? "at least " : "",
                    needed, in_bytes(use.fixed + use.entry * (double)needed).text,
                    flags[OUTPUT].given, in_bytes(room).text, advice);
    if (status == SHEAF_ERROR_MEMORY)
        return FAIL("%s: %s; a smaller --memory may fit", flags[CLOUD].given,
                    sheaf_last_error(j->ctx));
    return check_search(j, status);
}

outcome search_rows(job *j, row_search *search, flag_id cause, const char *advice) {
    TRY(amounts_begin(j));
    if (!given(COUNT) && (j->format || given(MEMORY) || given(PLOT)))
        return stream_rows(j, search, cause, advice);
    sheaf_status status = j->status = search(j, NULL);
    j->totals = j->rows.totals;
    amounts_set_counts(j, 0, j->rows.count, j->rows.counts);
    if (given(COUNT))
        j->result.values[COUNTS] = j->rows.counts;
    else if (status == SHEAF_ERROR_MEMORY && j->totals.needed)
        return FAIL("%s %s: %s; %s", flags[cause].name, flags[cause].given,
                    sheaf_last_error(j->ctx), advice);
    return check_search(j, status);
}

void describe_pairs(const job *j) {
    const sheaf_totals *totals = &j->totals;
    json_whole("pairs", totals->needed);
    json_whole("max_row", totals->max_row);
    summary("pairs    %" PRId64, totals->needed);
    if (given(RADIUS))
        summary(given(STRICT) ? " nearer than %s" : " within %s", exact(j->request->radius).text);
    summary(" (%.1f a row, at most %" PRId64 ")\n",
            j->in.rows ? (double)totals->needed / (double)j->in.rows : 0, totals->max_row);
}

void describe_rows(const job *j) {
    const sheaf_totals *totals = &j->totals;
    describe_pairs(j);
    if (given(K))
        return;
    json_text("strategy", sheaf_strategy_name((sheaf_strategy)totals->strategy));
    summary("strategy %s\n", sheaf_strategy_name((sheaf_strategy)totals->strategy));
}

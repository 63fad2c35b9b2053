/* LAZ is LAS whose points are compressed in chunks, which a table at their end locates. LASzip
 * decodes a run of chunks on each thread. It trusts the sizes in a file, so they are checked first.
 */
#include "io/las/laz.h"

#include "core/threads.h"
#include "io/las/laszip.h"
#include "io/las/layout.h"

#include <inttypes.h>
#include <stdlib.h>

enum { POINTWISE = 1, CHUNKED = 2, LAYERED = 3 };

/* The coder's models never give a symbol under 1/360 of a bit, even where all points are alike. */
enum { MOST_POINTS_A_BYTE = 4096, TABLE_HEADER = 8 };

#define VARYING UINT32_MAX

typedef struct chunks {
    uint64_t compressor; /* Zero until LASzip's record is found. */
    uint64_t size;       /* Points in each but the last, or VARYING. */
    uint64_t count;
    uint64_t mislabelled; /* The offset of a version that LASzip would refuse, or zero. */
} chunks;

static uint64_t integer_at(const sheaf_input *in, size_t offset, size_t size) {
    return sheaf_load_bits(in->next + offset, size, false);
}

/* The record's content is at in->next. */
static sheaf_status read_coding(const sheaf_input *in, size_t length, const sheaf_laz *laz,
                                chunks *found) {
    if (found->compressor || length < AT_ITEMS ||
        length != AT_ITEMS + ITEM * integer_at(in, AT_ITEM_COUNT, 2))
        return SHEAF_MALFORMED(in, "LASzip's record is malformed, or comes twice");
    found->compressor = integer_at(in, AT_COMPRESSOR, 2);
    found->size = integer_at(in, AT_CHUNK_SIZE, 4);
    if (found->compressor < POINTWISE || found->compressor > LAYERED)
        return SHEAF_MALFORMED(in, "compressor %" PRIu64 " is not one of LAZ's", found->compressor);
    size_t size = 0;
    for (size_t at = AT_ITEMS; at < length; at += ITEM)
        size += integer_at(in, at + AT_ITEM_SIZE, 2);
    found->mislabelled = sheaf_laszip_find_mislabelled(in, length);
    if (size != laz->layout.size)
        return SHEAF_MALFORMED(in, "a point has %zu bytes, but LASzip's record describes %zu",
                               laz->layout.size, size);
    return SHEAF_OK;
}

static sheaf_status read_records(sheaf_input *in, const sheaf_laz *laz, chunks *found) {
    static const char WHAT[] = "the variable-length records";
    for (uint64_t i = 0; i < laz->records; i++) {
        SHEAF_TRY(sheaf_input_need(in, RECORD_HEADER, WHAT));
        size_t length = integer_at(in, AT_LENGTH, 2);
        if (sheaf_input_offset(in) + RECORD_HEADER + length > laz->start)
            return SHEAF_MALFORMED(in, "%s run into the points", WHAT);
        bool own = sheaf_las_is_from(in->next, LASZIP_USER);
        in->next += RECORD_HEADER;
        SHEAF_TRY(sheaf_input_need(in, length, WHAT));
        if (own)
            SHEAF_TRY(read_coding(in, length, laz, found));
        in->next += length;
    }
    if (!found->compressor)
        return SHEAF_MALFORMED(
            in, "the points are marked as compressed, but LASzip's record is missing");
    sheaf_input_skip(in, laz->start - sheaf_input_offset(in));
    return SHEAF_OK;
}

/* The points start with the table's offset. A writer that cannot seek puts it last in the file. */
static sheaf_status find_table(sheaf_input *in, const sheaf_laz *laz, uint64_t *table) {
    SHEAF_TRY(sheaf_input_need(in, sizeof *table, "the points"));
    *table = integer_at(in, 0, sizeof *table);
    if (*table == UINT64_MAX) {
        sheaf_input_seek(in, in->size - sizeof *table);
        SHEAF_TRY(sheaf_input_need(in, sizeof *table, "the points"));
        *table = integer_at(in, 0, sizeof *table);
    }
    if (*table < laz->start + sizeof *table)
        return SHEAF_MALFORMED(in, "there is no table of chunks: the file's writer did not finish");
    if (*table > laz->end - TABLE_HEADER)
        return SHEAF_MALFORMED(in, "truncated: the file ends before its table of chunks");
    return SHEAF_OK;
}

static sheaf_status count_chunks(sheaf_input *in, const sheaf_laz *laz, chunks *found) {
    uint64_t table = 0;
    SHEAF_TRY(find_table(in, laz, &table));
    sheaf_input_seek(in, table);
    SHEAF_TRY(sheaf_input_need(in, TABLE_HEADER, "the table of chunks"));
    found->count = integer_at(in, 4, 4);
    /* A chunk starts with a whole point, but some writers end with an empty one. */
    SHEAF_TRY(sheaf_input_promise(in, found->count, laz->layout.size,
                                  table - laz->start + laz->layout.size, "chunks"));
    uint64_t size = found->size ? found->size : VARYING;
    uint64_t needed = laz->count / size + (laz->count % size > 0);
    bool agree = size == VARYING ? found->count >= needed : found->count == needed;
    if (!laz->count)
        agree = table < laz->start + sizeof table + laz->layout.size || found->count == 0;
    if (integer_at(in, 0, 4) != 0 || !agree)
        return SHEAF_MALFORMED(in,
                               "the header counts %" PRIu64 " points, which the table of %" PRIu64
                               " chunks does not bear out",
                               laz->count, found->count);
    return SHEAF_OK;
}

typedef struct run {
    int64_t first, end; /* Among all the points of the file. */
    char failure[200];  /* Empty if there was none. */
} run;

typedef struct job {
    sheaf_laszip laszip;
    sheaf_laszip_file file;
    const sheaf_layout *layout;
    sheaf_cloud *cloud;
    int format;
    uint8_t *classes; /* Or NULL. */
    run runs[SHEAF_MOST_READERS];
} job;

static bool decode_points(const job *j, void *reader, const run *r) {
    const sheaf_laszip *laszip = &j->laszip;
    void *point = NULL;
    if (laszip->get_point_pointer(reader, &point) ||
        (r->first && laszip->seek_point(reader, r->first)))
        return false;
    for (int64_t i = r->first; i < r->end; i++) {
        if (laszip->read_point(reader))
            return false;
        for (int axis = 0; axis < SHEAF_AXES; axis++) {
            const sheaf_field *field = &j->layout->axes[axis];
            sheaf_cloud_set(j->cloud, i - j->cloud->part.first, axis,
                            ((const int32_t *)point)[axis] * field->scale + field->shift);
        }
        const sheaf_laszip_point *p = point;
        if (j->classes)
            j->classes[i] = j->format < FIRST_WIDE_FORMAT
                                ? (uint8_t)sheaf_las_class(p->legacy, j->format)
                                : p->classification;
        if (j->layout->marked)
            sheaf_apply_marker(j->layout, point, j->cloud, i - j->cloud->part.first);
    }
    /* LASzip checks where a chunk ended only as it starts the next. */
    return r->end == j->cloud->part.total || !laszip->read_point(reader);
}

static bool open_and_decode(const job *j, void *reader, const run *r) {
    int compressed = 0;
    sheaf_laszip_enter();
    bool done =
        !j->laszip.decompress_selective(reader,
                                        SHEAF_LASZIP_Z | (j->classes ? SHEAF_LASZIP_CLASS : 0)) &&
        !j->laszip.open_reader(reader, j->file.path, &compressed) && decode_points(j, reader, r);
    sheaf_laszip_leave();
    return done;
}

static void decode_run(void *data, int64_t task, int thread) {
    (void)thread;
    job *j = data;
    const sheaf_laszip *laszip = &j->laszip;
    run *r = &j->runs[task];
    void *reader = NULL;
    bool done = !laszip->create(&reader) && open_and_decode(j, reader, r);
    char *message = NULL;
    if (!done) {
        laszip->get_error(reader, &message);
        snprintf(r->failure, sizeof r->failure, "%s",
                 message && *message ? message : "it gives no cause");
    }
    laszip->close_reader(reader);
    laszip->destroy(reader);
}

/* Runs start where chunks do, if those are of one size. Otherwise LASzip decodes its way there. */
static sheaf_status decode(const sheaf_input *in, job *j, chunks found) {
    int64_t count = j->cloud->points.count;
    int64_t step = found.size && found.size != VARYING ? (int64_t)found.size : 1;
    int64_t first = j->cloud->part.first, end = first + count;
    int64_t first_step = first / step, steps = (end + step - 1) / step - first_step;
    int64_t threads = sheaf_cloud_threads(j->cloud, sheaf_least(steps, (int64_t)found.count));
    for (int64_t i = 0; i < threads; i++) {
        j->runs[i].first = i ? j->runs[i - 1].end : first;
        j->runs[i].end = i + 1 < threads ? (first_step + steps * (i + 1) / threads) * step : end;
    }
    sheaf_team *team = sheaf_team_create((int)threads);
    if (!team)
        return SHEAF_REFUSE(in, SHEAF_ERROR_MEMORY, "out of memory for %" PRId64 " threads",
                            threads);
    sheaf_team_run(team, threads, SHEAF_LONG_RUN, decode_run, j);
    sheaf_team_destroy(team);
    for (int64_t i = 0; i < threads; i++)
        if (*j->runs[i].failure)
            return SHEAF_MALFORMED(in,
                                   "the compressed points are corrupt or truncated (LASzip: %s)",
                                   j->runs[i].failure);
    return SHEAF_OK;
}

sheaf_status sheaf_read_laz(sheaf_input *in, const sheaf_laz *laz, sheaf_cloud *cloud) {
    chunks found = {.count = 1};
    SHEAF_TRY(read_records(in, laz, &found));
    SHEAF_TRY(sheaf_input_promise(in, laz->count, 1, (laz->end - laz->start) * MOST_POINTS_A_BYTE,
                                  "points"));
    if (found.compressor != POINTWISE)
        SHEAF_TRY(count_chunks(in, laz, &found));
    job j = {.layout = &laz->layout, .cloud = cloud, .format = laz->format};
    SHEAF_TRY(sheaf_laszip_load(in, &j.laszip));
    SHEAF_TRY(sheaf_cloud_allocate(cloud, in, laz->count, SHEAF_AXES, SHEAF_FLOAT64));
    if (!cloud->points.count)
        return SHEAF_OK;
    if (laz->classes && !(j.classes = *laz->classes = malloc(laz->count)))
        return SHEAF_OUT_OF_MEMORY(in, laz->count);
    sheaf_status status = sheaf_laszip_file_open(&j.file, in, found.mislabelled);
    if (status == SHEAF_OK)
        status = decode(in, &j, found);
    sheaf_laszip_file_close(&j.file);
    return status;
}

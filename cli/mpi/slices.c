/* Each rank runs the format's writer twice on its rows: to learn how many bytes they take, and then
 * to put them after those of the lower ranks. The first adds the start, and the last the end. */
#include "mpi/run.h"
#include "output/output.h"
#include "report.h"

static outcome write_slice(const mpi_job *s, const sheaf_row_chunk *chunk) {
    const job *j = &s->job;
    const output_format *format = j->format;
    result whole = j->result;
    whole.rows = j->in.rows;
    if (!has(&whole, OFFSETS)) {
        if (world.rank == 0)
            TRY(format->begin_table(&whole));
        return format->write_table(&j->result);
    }
    if (world.rank == 0)
        TRY(format->begin_rows(&whole, j->totals.needed));
    TRY(format->write_rows(&whole, chunk, false));
    bool ends = format->end_rows && world.rank == world.ranks - 1;
    return ends ? format->end_rows(&whole, j->totals.needed) : DONE;
}

/* Collective. The writers read indices at the size that widen_indices gave them. */
static sheaf_row_chunk chunk_of(const mpi_job *s) {
    const sheaf_mpi_rows *rows = &s->rows;
    int64_t entries = rows->offsets ? rows->offsets[rows->count] : 0;
    int64_t first = before_rank(entries);
    return (sheaf_row_chunk){.first = first,
                             .count = entries,
                             .first_row = before_rank(rows->count),
                             .rows = rows->count,
                             .offsets = rows->offsets,
                             .counts = rows->counts,
                             .indices = (const void *)rows->ids,
                             .distances = rows->distances,
                             .shifts = rows->shifts,
                             .vectors = rows->vectors,
                             .distances_f32 = rows->distances_f32,
                             .vectors_f32 = rows->vectors_f32,
                             .totals = &rows->totals};
}

static outcome open_files(array_set files, const int64_t *offsets) {
    for (int i = 0; i < OUTPUT_FILES; i++)
        if (files & ONLY(i))
            TRY(output_seek(i, offsets[i]));
    return DONE;
}

static outcome check_room(int64_t bytes) {
    double room = output_room();
    if ((double)bytes > room)
        return FAIL("-o %s: the result needs %s, but the disk has %s free", flags[OUTPUT].given,
                    in_bytes((double)bytes).text, in_bytes(room).text);
    return DONE;
}

static outcome write_at(const mpi_job *s, const sheaf_row_chunk *chunk, array_set files,
                        const int64_t *offsets) {
    if (world.rank) {
        TRY(output_join(flags[OUTPUT].given, replaced_files(s->command, &s->job)));
        TRY(open_files(files, offsets));
    }
    TRY(write_slice(s, chunk));
    return output_finish();
}

outcome write_slices(mpi_job *s) {
    const job *j = &s->job;
    if (is_replicated(j)) {
        if (world.rank)
            return DONE;
        TRY(write_whole_table(j->format, &j->result));
        return output_finish();
    }
    sheaf_row_chunk chunk = chunk_of(s);
    int64_t bytes[OUTPUT_FILES] = {0}, offsets[OUTPUT_FILES], all = 0;
    output_measure(bytes);
    outcome measured = write_slice(s, &chunk);
    output_measure(NULL);
    TRY(agree(measured));
    for (int i = 0; i < OUTPUT_FILES; i++) {
        offsets[i] = before_rank(bytes[i]);
        all += bytes[i];
    }
    all = over_ranks(all, MPI_SUM);
    array_set files = j->format->extension ? ONLY(WHOLE_FILE) : j->result.arrays;
    TRY(agree(world.rank ? DONE : check_room(all)));
    TRY(agree(world.rank ? DONE : open_files(files, offsets)));
    return write_at(s, &chunk, files, offsets);
}

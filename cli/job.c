#include "job.h"

#include "args/help.h"
#include "cells.h"
#include "output/output.h"
#include "progress.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>

static outcome check_required(const command *c) {
    if (!takes_cloud(c))
        return given(CLOUD) ? MISUSE("%s: unexpected argument", flags[CLOUD].given) : DONE;
    if (!given(CLOUD) || !*flags[CLOUD].given)
        return MISUSE("CLOUD is missing: %s %s %s", PROGRAM.name, c->name, c->usage);
    for (size_t i = 0; i < sizeof c->required / sizeof *c->required; i++) {
        flag_id id = c->required[i].flag;
        if (id && !given(id) && !given(c->alternative) && !is_excluded(id))
            return MISUSE("%s: %s is missing: %s %s %s", flags[id].name, c->required[i].what,
                          PROGRAM.name, c->name, c->usage);
    }
    return DONE;
}

static outcome parse(const command *c, char **arguments, request *r) {
    flag_list list = list_flags(c->flags);
    const char *unknown = NULL;
    TRY(parse_arguments(arguments, list.flags, &flags[CLOUD].given, &unknown));
    if (unknown)
        return refuse_flag(c, unknown);
    TRY(parse_request(r));
    TRY(check_required(c));
    TRY(check_combination());
    return given(PLOT) ? plot_check_name(flags[PLOT].given, c->plot_format) : DONE;
}

static bool rows_are_points(array_set arrays) {
    return !given(BOXES) && !(arrays & (ONLY(OFFSETS) | ONLY(EDGES)));
}

outcome begin_job(const command *c, char **arguments, request *r, job *j) {
    TRY(parse(c, arguments, r));
    *j =
        (job){.request = r, .result.arrays = c->chosen ? c->chosen() : 0, .result.width = r->width};
    if (r->dtype == SHEAF_FLOAT32)
        narrow_reals();
    if (given(OUTPUT))
        TRY(choose_format(flags[OUTPUT].given, rows_are_points(j->result.arrays), &j->format));
    if (given(WITH_CENTRES) && (!j->format || j->format->has_coordinates))
        return MISUSE("--centres: needs -o with a folder or an .npz file");
    return DONE;
}

array_set replaced_files(const command *c, const job *j) {
    return j->format->extension ? ONLY(WHOLE_FILE) : c->arrays;
}

static outcome claim_paths(const command *c, const job *j, const char *const *paths) {
    if (j->format)
        TRY(output_open(flags[OUTPUT].given, c->name, replaced_files(c, j), j->result.arrays,
                        paths));
    return given(PLOT) ? plot_check_path(flags[PLOT].given, paths) : DONE;
}

outcome open_output(const command *c, const job *j) {
    if (given(TILES))
        TRY(tile_list_check_repeats(flags[CLOUD].given, &j->tiles));
    const char **paths = calloc((size_t)j->tiles.count + INPUT_END, sizeof *paths), **end = paths;
    if (!paths)
        return FAIL("out of memory for the names of the inputs");
    for (flag_id id = CLOUD; id < INPUT_END; id++)
        if (given(id))
            *end++ = flags[id].given;
    for (int64_t i = 0; i < j->tiles.count; i++)
        *end++ = j->tiles.paths[i];
    outcome taken = claim_paths(c, j, paths);
    free(paths);
    return taken;
}

/* A table mixes the points of all frames, so each of its lines says which one it is of. */
static outcome number_frames(job *j) {
    flag_id id = query_input();
    if (!j->in.frames[id] || !j->format || !j->format->has_coordinates || given(BOXES) ||
        has(&j->result, EDGES))
        return DONE;
    sheaf_frames file = sheaf_cloud_frames(j->in.clouds[id]);
    int32_t *frames = j->frames = calloc((size_t)j->in.rows + 1, sizeof *frames);
    if (!frames)
        return FAIL("out of memory for the frames of %" PRId64 " points", j->in.rows);
    for (int64_t f = 0; f < file.count; f++)
        for (int64_t i = file.offsets[f]; i < file.offsets[f + 1]; i++)
            frames[i] = (int32_t)f;
    j->result.arrays |= ONLY(FRAMES);
    j->result.values[FRAMES] = frames;
    return DONE;
}

outcome fit_job(job *j) {
    if (given(TABLE))
        TRY(make_pair_radii(&j->in));
    j->result.dims = j->in.dims;
    j->result.rows = j->in.rows;
    j->result.points = j->in.points;
    if (j->format && j->format->has_coordinates && rows_are_points(j->result.arrays)) {
        flag_id id = query_input();
        j->result.coordinates = input_points(&j->in, id);
        j->result.source = flags[id].given;
    }
    j->tree_options = SHEAF_TREE(.builder = j->request->builder, .offsets = j->in.offsets[BATCHES],
                                 .clouds = j->in.batches);
    TRY(fit_request(j->request, j->in.dims));
    TRY(choose_cells(j->request, &j->in, &j->tree_options));
    TRY(number_frames(j));
    if (has(&j->result, OFFSETS) && (given(CELL) || given(CELLS) || j->in.periodic))
        j->result.arrays |= ONLY(SHIFTS);
    if (given(DROP_NOISE) && !(j->format && j->format->has_coordinates))
        return MISUSE("--drop-noise: needs -o with a .laz, .las, .ply or .csv file");
    j->result.subset = has(&j->result, KEPT) || given(DROP_NOISE);
    return j->format && j->format->check ? j->format->check(&j->result) : DONE;
}

outcome start_device(job *j, sheaf_device device, int32_t gpu) {
    sheaf_error error;
    sheaf_context_destroy(j->ctx);
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = device, .gpu = gpu,
                                            .host_limit = j->host_limit,
                                            .threads = (int32_t)j->request->threads),
                             &j->ctx, &error))
        return FAIL("--device %s: %s", choice_word(DEVICES, j->request->device), error.message);
    return DONE;
}

outcome allocate_result(job *j) {
    result *r = &j->result;
    for (int i = 0; i < ARRAYS; i++) {
        if (!has(r, i) || i == FRAMES)
            continue;
        r->values[i] = j->owned[i] = calloc((size_t)r->rows + 1, item_size(i, r->dims));
        if (!r->values[i])
            return FAIL("out of memory for %s, with %" PRId64 " rows", ARRAY_KINDS[i].name,
                        r->rows);
    }
    return DONE;
}

outcome timed(outcome (*step)(job *), job *j, double *seconds) {
    double start = now();
    outcome done = step(j);
    *seconds += now() - start;
    return done;
}

outcome draw_plot(const command *c, job *j) {
    progress_stage("drawing", NULL);
    FILE *file = open_memstream(&j->plot, &j->plot_bytes);
    if (!file)
        return FAIL("--plot: out of memory");
    outcome drawn = c->plot(j, file);
    bool failed = ferror(file);
    return (fclose(file) || failed) && drawn == DONE ? FAIL("--plot: out of memory") : drawn;
}

void release_search(job *j) {
    for (int i = 0; i < ARRAYS; i++) {
        free(j->owned[i]);
        j->owned[i] = NULL;
    }
    free(j->amounts);
    free(j->result.keep);
    j->result.keep = NULL;
    j->result.kept = 0;
    sheaf_rows_free(&j->rows);
    sheaf_tree_destroy(j->tree);
    sheaf_context_destroy(j->ctx);
    j->amounts = NULL;
    j->rows = (sheaf_rows){0};
    j->totals = (sheaf_totals){0};
    j->tree = NULL;
    j->ctx = NULL;
}

void release_job(job *j) {
    release_search(j);
    free(j->frames);
    inputs_free(&j->in);
}

/* Whoever reads the report may open the result at once. */
outcome publish_job(const job *j) {
    if (j->format)
        TRY(output_publish());
    if (given(PLOT))
        TRY(plot_save(flags[PLOT].given, j->plot, j->plot_bytes));
    return report_print();
}

outcome end_job(job *j, outcome run) {
    if (j->format)
        output_close(run);
    free(j->plot);
    tile_list_free(&j->tiles);
    return run;
}

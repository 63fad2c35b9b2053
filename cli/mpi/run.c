/* The flow of a command across ranks. A step that communicates does so before it can fail, or calls
 * `agree` itself. The first rank takes the output, and publishes it once all have written. */
#include "mpi/run.h"

#include "break_even.h"

#include <inttypes.h>
#include <unistd.h>

static outcome check_mpi_flags(mpi_job *s) {
    const job *j = &s->job;
    flag_id of_cloud = given(WEIGHTS)                    ? WEIGHTS
                       : given(TYPES)                    ? TYPES
                       : given(RADII) && !given(QUERIES) ? RADII
                                                         : NO_FLAG;
    if (given(TILES) && of_cloud)
        return MISUSE("%s: cannot go with --tiles, since one file is not cut where the tiles are",
                      flags[of_cloud].name);
    if (j->format && !j->format->begin_table && !is_replicated(j))
        return MISUSE("-o %s: ranks cannot write a %s file in slices; name a folder, or a .csv "
                      "file, or for values of points a .ply file",
                      flags[OUTPUT].given, j->format->extension);
    return DONE;
}

/* Ranks that the launcher has not bound to cores of their own share those of the machine. */
static int64_t threads_of_rank(void) {
    sheaf_context *ctx = NULL; /* Its default is all that this process is allowed. */
    int64_t share = sysconf(_SC_NPROCESSORS_ONLN) / world.ranks_here;
    if (!sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU), &ctx, NULL) &&
        sheaf_context_threads(ctx) < share)
        share = sheaf_context_threads(ctx);
    sheaf_context_destroy(ctx);
    return share < 1 ? 1 : share > SHEAF_MAX_THREADS ? SHEAF_MAX_THREADS : share;
}

static outcome plan_reading(mpi_job *s) {
    request *r = &s->request;
    r->threads = r->threads ? r->threads : threads_of_rank();
    for (flag_id id = CLOUD; id < INPUT_END; id++) {
        r->reading[id].threads = r->threads;
        if (id == TABLE || (id == CLOUD && given(TILES)))
            continue;
        r->reading[id].part = world.rank;
        r->reading[id].parts = world.ranks;
    }
    return given(TILES) ? tile_list_read(flags[CLOUD].given, &s->job.tiles) : DONE;
}

static outcome take_output(mpi_job *s) {
    return world.rank ? DONE : open_output(s->command, &s->job);
}

/* Collective. Ranks may see different files under one name, as on disks of their own. Their parts
 * would then not make one cloud, nor their slices a whole result. */
static outcome check_same(flag_id id, int64_t count, const char *what) {
    int64_t least = over_ranks(count, MPI_MIN), most = over_ranks(count, MPI_MAX);
    if (least != most)
        return FAIL("%s: has %" PRId64 " %s on one rank and %" PRId64
                    " on another, but all must see the same file",
                    flags[id].given, least, what, most);
    return DONE;
}

/* The first rank always has the first tile. */
static int64_t first_tile(const tile_list *list, int rank) {
    return (list->count * rank + world.ranks - 1) / world.ranks;
}

/* Collective. Reads this rank's tiles, in a type that all ranks share. */
static outcome read_tiles(job *j) {
    tile_run run = {.list = &j->tiles, .first = first_tile(&j->tiles, world.rank)};
    run.count = first_tile(&j->tiles, world.rank + 1) - run.first;
    outcome read = agree(tile_run_read(&run, &j->request->reading[CLOUD]));
    if (read == DONE) {
        run.wide = over_ranks(run.wide, MPI_MAX);
        run.dims = (int32_t)over_ranks(run.dims, MPI_MAX);
        j->in.points = j->in.rows = over_ranks(run.points, MPI_SUM);
        read = agree(tile_run_join(&run, &j->in));
    }
    tile_run_free(&run);
    return read;
}

static outcome check_one_frame(const inputs *in) {
    flag_id id = in->frames[CLOUD] ? CLOUD : QUERIES;
    if (in->frames[id])
        return FAIL("%s: has %" PRId64 " frames, but ranks search one cloud: search it with sheaf",
                    flags[id].given, in->frames[id]);
    return DONE;
}

/* Collective. The table must serve the types of every rank's part. */
static void share_types(inputs *in) {
    MPI_Allreduce(MPI_IN_PLACE, in->used_types, SHEAF_MAX_TYPES, MPI_C_BOOL, MPI_LOR,
                  MPI_COMM_WORLD);
}

static outcome read_parts(job *j) {
    TRY(check_same(CLOUD, j->tiles.count, "names"));
    if (given(TILES))
        TRY(read_tiles(j));
    TRY(agree(inputs_read(j->request, &j->in)));
    TRY(agree(check_one_frame(&j->in)));
    TRY(check_same(CLOUD, j->in.points, "points"));
    TRY(check_same(query_input(), j->in.rows, "points"));
    if (given(TABLE))
        share_types(&j->in);
    TRY(fit_job(j));
    j->result.rows = input_points(&j->in, query_input()).count;
    return DONE;
}

static outcome read_inputs(mpi_job *s) {
    return timed(read_parts, &s->job, &s->job.read_seconds);
}

/* A machine's ranks take its GPUs in turn. With auto, all do if it pays for the part of any. */
static outcome choose_device(mpi_job *s) {
    job *j = &s->job;
    inputs own = j->in;
    own.points = input_points(&own, CLOUD).count;
    own.rows = j->result.rows;
    sheaf_device device = s->request.device;
    bool pays = device == SHEAF_DEVICE_AUTO &&
                gpu_pays(j->request, &own, (int)s->request.threads, has(&j->result, INDICES));
    if (!over_ranks(pays, MPI_MAX) && device == SHEAF_DEVICE_AUTO)
        device = SHEAF_DEVICE_CPU;
    /* Ranks search at the same time, and each would otherwise count on all that is free. */
    j->host_limit = sheaf_host_memory_available() / (size_t)world.ranks_here;
    int32_t gpus = 0;
    if (device != SHEAF_DEVICE_CPU)
        sheaf_count_gpus(&gpus, NULL);
    return start_device(j, device, gpus ? world.rank_here % gpus : 0);
}

static outcome form_group(mpi_job *s) {
    sheaf_error error;
    return sheaf_mpi_group_create(MPI_COMM_WORLD, s->job.ctx, NULL, &s->group, &error)
               ? FAIL("%s", error.message)
               : DONE;
}

static outcome search(mpi_job *s) {
    return s->command->search(&s->job);
}

static outcome write_and_wait(job *j) {
    return agree(write_slices(mpi_job_of(j)));
}

static outcome write_result(mpi_job *s) {
    return s->job.format ? timed(write_and_wait, &s->job, &s->job.write_seconds) : DONE;
}

static double mean_of(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value / world.ranks;
}

static outcome describe(mpi_job *s) {
    job *j = &s->job;
    sheaf_mpi_report own = sheaf_mpi_last_report(s->group), *mean = &s->mean;
    mean->partition_seconds = mean_of(own.partition_seconds);
    mean->exchange_seconds = mean_of(own.exchange_seconds);
    mean->wait_seconds = mean_of(own.wait_seconds);
    j->sharing_seconds = mean->partition_seconds + mean->exchange_seconds + mean->wait_seconds;
    j->build_seconds = mean_of(own.build_seconds);
    j->search_seconds = mean_of(own.search_seconds);
    j->builder = (sheaf_builder)own.builder;
    int64_t work = given(K) ? own.owned : own.tests, all = over_ranks(work, MPI_SUM);
    double most = (double)over_ranks(work, MPI_MAX);
    s->imbalance = all ? most * world.ranks / (double)all : 1;
    s->most_bytes = over_ranks(own.peak_bytes, MPI_MAX);
    if (world.rank)
        return DONE;
    if (given(PLOT))
        TRY(draw_plot(s->command, j));
    return describe_job(s->command, j);
}

static outcome compute(mpi_job *s) {
    static outcome (*const STEPS[])(mpi_job *) = {plan_reading,  take_output, read_inputs,
                                                  choose_device, form_group,  search,
                                                  write_result,  describe};
    for (size_t i = 0; i < sizeof STEPS / sizeof *STEPS; i++)
        TRY(agree(STEPS[i](s)));
    return DONE;
}

outcome run_on_ranks(const command *c, const command *plain, char **arguments) {
    mpi_job s = {.command = c, .plain = plain};
    TRY(agree(begin_job(c, arguments, &s.request, &s.job)));
    TRY(agree(check_mpi_flags(&s)));
    outcome done = compute(&s);
    sheaf_mpi_rows_free(&s.rows);
    sheaf_mpi_group_destroy(s.group);
    release_job(&s.job);
    if (done == DONE) {
        world_end(); /* Publishing forks, which MPI need not allow. */
        done = world.rank ? DONE : publish_job(&s.job);
    }
    return end_job(&s.job, done);
}

/* The sheaf-mpi command. Its commands are sheaf's, with other searches and a few flags less. */
#include "mpi/run.h"
#include "report.h"

static sheaf_mpi_cloud cloud_of(const job *j) {
    return SHEAF_MPI_CLOUD(.points = input_points(&j->in, CLOUD), .tree = &j->tree_options);
}

static outcome check_mpi_search(const job *j, sheaf_status status) {
    return status ? FAIL("%s: %s", flags[CLOUD].given, sheaf_mpi_last_error(mpi_job_of(j)->group))
                  : DONE;
}

static outcome take_rows(job *j, sheaf_status status, const char *advice) {
    mpi_job *s = mpi_job_of(j);
    if (status == SHEAF_ERROR_MEMORY && !given(COUNT))
        return FAIL("%s: %s; %s", flags[CLOUD].given, sheaf_mpi_last_error(s->group), advice);
    j->totals = s->rows.totals;
    j->result.values[COUNTS] = given(COUNT) ? s->rows.counts : NULL;
    return check_mpi_search(j, status);
}

static outcome search_radius(job *j) {
    mpi_job *s = mpi_job_of(j);
    sheaf_mpi_cloud cloud = cloud_of(j);
    sheaf_radius_options options = radius_options(j);
    return take_rows(j, sheaf_mpi_search_radius(s->group, &cloud, &options, &s->rows),
                     "check the radius's unit, or use --count or more machines");
}

static outcome search_nearest(job *j) {
    mpi_job *s = mpi_job_of(j);
    sheaf_mpi_cloud cloud = cloud_of(j);
    sheaf_nearest_options options = nearest_options(j);
    return take_rows(j, sheaf_mpi_search_nearest(s->group, &cloud, &options, &s->rows),
                     "ask for fewer, or use more machines");
}

static outcome search_clusters(job *j) {
    TRY(agree(allocate_result(j)));
    sheaf_mpi_cloud cloud = cloud_of(j);
    sheaf_cluster_options options = cluster_options(j);
    return check_mpi_search(j, sheaf_mpi_search_clusters(mpi_job_of(j)->group, &cloud, &options,
                                                         j->result.values[LABELS], &j->totals));
}

static outcome search_pairs(job *j) {
    TRY(agree(allocate_bins(j)));
    sheaf_mpi_cloud cloud = cloud_of(j);
    sheaf_pair_options options = pair_options(j);
    void *const *values = j->result.values;
    return check_mpi_search(j, sheaf_mpi_search_pairs(mpi_job_of(j)->group, &cloud, &options,
                                                      values[COUNTS], values[SUMS], &j->totals));
}

static void describe(const job *j) {
    const mpi_job *s = mpi_job_of(j);
    const double ms = 1000;
    s->plain->describe(j);
    json_whole("ranks", world.ranks);
    json_seconds("partition_seconds", s->mean.partition_seconds);
    json_seconds("exchange_seconds", s->mean.exchange_seconds);
    json_seconds("wait_seconds", s->mean.wait_seconds);
    json_real("imbalance", rounded(s->imbalance, 4));
    json_whole("memory_bytes", s->most_bytes);
    summary("ranks    %d (at most %.2f times the mean work, and %s)\n", world.ranks, s->imbalance,
            in_bytes((double)s->most_bytes).text);
    summary("sharing  %.1f ms (partition %.1f, exchange %.1f, waiting %.1f)\n",
            j->sharing_seconds * ms, s->mean.partition_seconds * ms, s->mean.exchange_seconds * ms,
            s->mean.wait_seconds * ms);
}

static const char NO_BATCHES[] = "the clouds of a batch can be searched apart, by sheaf";
static const char NOT_SHARED[] = "a distributed search cannot go with it";

/* Only cluster has the first. A chart of bins needs no points, so paircount passes over two. */
static const absent_flag ABSENT[] = {{WEIGHTS, NOT_SHARED},
                                     {PLOT, "no rank holds the whole cloud"},
                                     {MEMORY, "ranks hold their rows in memory"},
                                     {BATCHES, NO_BATCHES},
                                     {QUERY_BATCHES, NO_BATCHES},
                                     {CELLS, NO_BATCHES},
                                     {WITH_EDGES, NOT_SHARED},
                                     {PADDED, NOT_SHARED},
                                     {DROP_NOISE, NOT_SHARED},
                                     {WITH_CORE, NOT_SHARED},
                                     {WITH_CENTRES, NOT_SHARED},
                                     {NORM, NOT_SHARED},
                                     {NO_FLAG, NULL}};

enum { COMMANDS = 4 };

static const struct {
    const command *plain;
    outcome (*search)(job *j);
    const absent_flag *absent;
    const char *details, *examples;
} CHANGES[COMMANDS] = {
    {&RADIUS_COMMAND, search_radius, ABSENT + 1,
     "A folder gets offsets.npy and indices.npy, both int64: the neighbours of point i are\n"
     "indices[offsets[i]:offsets[i + 1]]. A cell adds shifts.npy. PATH may also end in\n"
     ".csv, or with --count in .ply. Every rank must be able to write there.",
     "  mpirun -n 64 sheaf-mpi radius survey.las -r 0.5 --distances -o neighbours\n"
     "  mpirun -n 64 sheaf-mpi radius --tiles tiles.txt -r 2 --count --json"},
    {&KNN_COMMAND, search_nearest, ABSENT + 1,
     "A point is its own neighbour unless --no-self is given. A folder gets offsets.npy and\n"
     "indices.npy, both int64: the neighbours of point i are indices[offsets[i]:offsets[i + 1]].\n"
     "PATH may also end in .csv. Every rank must be able to write there.",
     "  mpirun -n 64 sheaf-mpi knn survey.las -k 16 --no-self --distances -o graph\n"
     "  mpirun -n 64 sheaf-mpi knn --tiles tiles.txt -k 1 --queries probes.npy -o matches.csv"},
    {&CLUSTER_COMMAND, search_clusters, ABSENT,
     "A folder gets labels.npy, as int64: each point's cluster from 0, or -1 for noise.\n"
     "PATH may also end in .csv or .ply. Every rank must be able to write there.",
     "  mpirun -n 64 sheaf-mpi cluster snapshot.npy -r 0.2 --cell 100,100,100 -o groups\n"
     "  mpirun -n 64 sheaf-mpi cluster --tiles tiles.txt -r 0.3 --min-points 10 -o objects.ply"},
    {&PAIRCOUNT_COMMAND, search_pairs, ABSENT + 2, NULL,
     "  mpirun -n 64 sheaf-mpi paircount galaxies.npy -r 50 --bins 20 -o dd.csv\n"
     "  mpirun -n 64 sheaf-mpi paircount galaxies.npy --edges 1,2,5 --queries randoms.npy"}};

static command commands[COMMANDS];

static bool is_absent(const absent_flag *absent, flag_id id) {
    while (absent->flag && absent->flag != id)
        absent++;
    return absent->flag;
}

static void derive_command(int i) {
    static flag_id kept[COMMANDS][FLAG_END];
    command *c = &commands[i];
    *c = *CHANGES[i].plain;
    flag_id *end = kept[i];
    for (const flag_id *id = c->flags; *id; id++)
        if (!is_absent(CHANGES[i].absent, *id))
            *end++ = *id;
    c->flags = kept[i];
    c->absent = CHANGES[i].absent;
    c->search = CHANGES[i].search;
    c->describe = describe;
    c->details = CHANGES[i].details ? CHANGES[i].details : c->details;
    c->examples = CHANGES[i].examples;
}

static outcome run(const command *c, char **arguments) {
    return run_on_ranks(c, CHANGES[c - commands].plain, arguments);
}

const program PROGRAM = {
    .name = "sheaf-mpi",
    .purpose = "exact neighbour search in one cloud, across the ranks of an MPI job.",
    .clouds =
        "CLOUD is NPY, LAS, LAZ or .bin, of which each rank reads a part. With --tiles it is\n"
        "a list of files, in any format that sheaf reads.",
    .first_try = "radius CLOUD -r R",
    .files = ".csv or .ply",
    .files_of_rows = ".csv",
    .commands =
        (const command *const[]){&commands[0], &commands[1], &commands[2], &commands[3], NULL},
    .run = run};

int main(int argc, char **argv) {
    if (prepare_process() != DONE)
        return FAILED;
    widen_indices();
    flags[THREADS].help = "CPU threads of a rank. Default: its share of the machine's cores.";
    for (int i = 0; i < COMMANDS; i++)
        derive_command(i);
    outcome done = agree(world_begin(&argc, &argv));
    if (done == DONE)
        done = dispatch(argc, argv);
    done = agree(done);
    world_end();
    return (int)done;
}

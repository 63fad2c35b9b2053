/* Ranks hold the points of one periodic ring in turn, and each prints the neighbours of its own.
 * Run it as: mpirun -n 2 example_mpi_radius */
#include <sheaf/mpi.h>

#include <stdio.h>

enum { EACH = 3 };

static int search(sheaf_mpi_group *group, int rank, int ranks) {
    double x[EACH];
    int64_t ids[EACH];
    for (int i = 0; i < EACH; i++) {
        ids[i] = i * ranks + rank;
        x[i] = (double)ids[i];
    }
    sheaf_tree_options ring = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{EACH * ranks}});
    sheaf_mpi_cloud cloud =
        SHEAF_MPI_CLOUD(.points = sheaf_points_f64(x, EACH, 1), .ids = ids, .tree = &ring);
    sheaf_radius_options options =
        SHEAF_RADIUS(.radius = 1, .exclude_self = true, .sort = SHEAF_SORT_INDEX);
    sheaf_mpi_rows rows = {0};
    if (sheaf_mpi_search_radius(group, &cloud, &options, &rows)) { /* On all ranks or on none. */
        fprintf(stderr, "%s\n", sheaf_mpi_last_error(group));
        return 1;
    }
    for (int i = 0; i < EACH; i++)
        for (int64_t k = rows.offsets[i]; k < rows.offsets[i + 1]; k++)
            printf("%d is next to %d\n", (int)ids[i], (int)rows.ids[k]);
    sheaf_mpi_rows_free(&rows);
    return 0;
}

int main(int argc, char **argv) {
    int provided, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    sheaf_context *ctx;
    sheaf_mpi_group *group;
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.threads = 1), &ctx, &error))
        fprintf(stderr, "%s\n", error.message); /* The next call tells the other ranks. */
    int failed = sheaf_mpi_group_create(MPI_COMM_WORLD, ctx, NULL, &group, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        failed = search(group, rank, ranks);

    sheaf_mpi_group_destroy(group);
    sheaf_context_destroy(ctx);
    MPI_Finalize();
    return failed;
}

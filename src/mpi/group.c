#include "mpi/group.h"

#include "core/options.h"
#include "mpi/messages.h"

#include <stdlib.h>

/* The least holds any one item. The default stays in the cache between packing and sending. */
enum { LEAST_PIECE = 64, DEFAULT_PIECE = 1 << 18, MOST_PIECE = 1 << 30 };

sheaf_status sheaf_group_mpi(sheaf_mpi_group *group, int code) {
    if (code == MPI_SUCCESS)
        return SHEAF_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    group->settled = true;
    return SHEAF_FAIL(&group->error, SHEAF_ERROR_IO, "MPI failed: %.*s", (int)strcspn(text, "\n"),
                      text);
}

sheaf_status sheaf_group_local(sheaf_mpi_group *group, sheaf_status status) {
    return status ? SHEAF_FAIL(&group->error, status, "%s", sheaf_last_error(group->ctx)) : status;
}

double *sheaf_group_time(sheaf_mpi_group *group, double *clock) {
    double now = MPI_Wtime(), *earlier = group->clock;
    *earlier += now - group->since;
    group->since = now;
    group->clock = clock;
    return earlier;
}

sheaf_status sheaf_group_agree(sheaf_mpi_group *group, sheaf_status status) {
    struct {
        int first, all;
    } failed = {status ? group->rank : group->ranks, status != SHEAF_OK};
    double *clock = sheaf_group_time(group, &group->report.wait_seconds);
    SHEAF_TRY(sheaf_group_mpi(
        group, MPI_Allreduce(MPI_IN_PLACE, &failed, 2, MPI_INT, MPI_MIN, group->comm)));
    sheaf_group_time(group, clock);
    if (failed.first == group->ranks)
        return status;

    struct {
        sheaf_status status;
        sheaf_error error;
    } cause = {status, group->error};
    SHEAF_TRY(sheaf_group_mpi(
        group, MPI_Bcast(&cause, sizeof cause, MPI_BYTE, failed.first, group->comm)));
    group->settled = true;
    group->error = cause.error;
    if (!failed.all)
        sheaf_error_set(&group->error, "rank %d: %s", failed.first, cause.error.message);
    return cause.status;
}

void sheaf_group_enter(sheaf_mpi_group *group) {
    (void)fegetenv(&group->callers_mode);
    (void)fesetenv(FE_DFL_ENV);
    group->settled = false;
    group->report = (sheaf_mpi_report){0};
    group->clock = &group->report.partition_seconds;
    group->since = MPI_Wtime();
}

sheaf_status sheaf_group_leave(sheaf_mpi_group *group, sheaf_status status) {
    sheaf_group_drop_all(group);
    if (!group->settled)
        status = sheaf_group_agree(group, status);
    sheaf_group_time(group, group->clock);
    (void)fesetenv(&group->callers_mode);
    return status;
}

static sheaf_status join(sheaf_mpi_group *group, MPI_Comm comm) {
    int started = 0, ended = 0, joins_two = 0;
    SHEAF_TRY(sheaf_group_mpi(group, MPI_Initialized(&started)));
    SHEAF_TRY(sheaf_group_mpi(group, MPI_Finalized(&ended)));
    if (!started || ended)
        return SHEAF_MISUSE(group, "MPI is not running: call this between MPI_Init_thread and "
                                   "MPI_Finalize");
    if (comm == MPI_COMM_NULL)
        return SHEAF_MISUSE(group, "comm is MPI_COMM_NULL");
    SHEAF_TRY(sheaf_group_mpi(group, MPI_Comm_test_inter(comm, &joins_two)));
    if (joins_two)
        return SHEAF_MISUSE(group, "comm is an intercommunicator");
    SHEAF_TRY(sheaf_group_mpi(group, MPI_Comm_rank(comm, &group->rank)));
    SHEAF_TRY(sheaf_group_mpi(group, MPI_Comm_size(comm, &group->ranks)));
    SHEAF_TRY(sheaf_group_mpi(group, MPI_Comm_dup(comm, &group->comm)));
    return sheaf_group_mpi(group, MPI_Comm_split_type(group->comm, MPI_COMM_TYPE_SHARED, 0,
                                                      MPI_INFO_NULL, &group->machine));
}

static void part_company(sheaf_mpi_group *group) {
    int ended = 0;
    if (MPI_Finalized(&ended) != MPI_SUCCESS || ended)
        return;
    MPI_Comm_free(&group->machine);
    MPI_Comm_free(&group->comm);
}

static sheaf_status configure(sheaf_mpi_group *group, const sheaf_mpi_group_options *options) {
    sheaf_mpi_group_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_mpi_group_options",
                                 &group->error));
    if (!group->ctx)
        return SHEAF_MISUSE(group, "the context is NULL");
    if (given.piece_bytes && (given.piece_bytes < LEAST_PIECE || given.piece_bytes > MOST_PIECE))
        return SHEAF_MISUSE(group, "piece_bytes is %zu: it must be from %d to 2^30",
                            given.piece_bytes, LEAST_PIECE);
    int64_t piece = given.piece_bytes ? (int64_t)given.piece_bytes : INT64_MAX;
    SHEAF_TRY(sheaf_combine(group, &piece, 1, MPI_INT64_T, MPI_MIN));
    group->piece_bytes = piece == INT64_MAX ? DEFAULT_PIECE : (size_t)piece;
    group->host_limit = given.host_limit;
    return SHEAF_OK;
}

static sheaf_status make(sheaf_mpi_group *draft, const sheaf_mpi_group_options *options,
                         sheaf_mpi_group **group) {
    if (!group)
        return SHEAF_MISUSE(draft, "group is NULL");
    SHEAF_TRY(configure(draft, options));
    *group = malloc(sizeof **group);
    if (!*group)
        return SHEAF_FAIL(&draft->error, SHEAF_ERROR_MEMORY,
                          "out of host memory: a group needs %zu bytes", sizeof **group);
    **group = *draft;
    (*group)->report = (sheaf_mpi_report){0};
    (*group)->clock = NULL;
    return SHEAF_OK;
}

sheaf_status sheaf_mpi_group_create(MPI_Comm comm, sheaf_context *ctx,
                                    const sheaf_mpi_group_options *options, sheaf_mpi_group **group,
                                    sheaf_error *error) {
    sheaf_mpi_group draft = {.ctx = ctx}, *made = NULL;
    sheaf_status status = join(&draft, comm);
    if (status == SHEAF_OK) {
        sheaf_group_enter(&draft);
        status = sheaf_group_leave(&draft, make(&draft, options, group ? &made : NULL));
        if (status) {
            part_company(&draft);
            free(made);
        }
    }
    if (group)
        *group = status ? NULL : made;
    return status ? SHEAF_FAIL(error, status, "%s", draft.error.message) : status;
}

void sheaf_mpi_group_destroy(sheaf_mpi_group *group) {
    if (group)
        part_company(group);
    free(group);
}

const char *sheaf_mpi_last_error(const sheaf_mpi_group *group) {
    return group ? group->error.message : "the group is NULL";
}

sheaf_mpi_report sheaf_mpi_last_report(const sheaf_mpi_group *group) {
    return group ? group->report : (sheaf_mpi_report){0};
}

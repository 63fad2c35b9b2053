/* A group, and the frame of a collective call: its memory, its clocks and its failure.
 *
 * Every step that communicates begins with sheaf_group_agree. A rank that fails anywhere just
 * returns, and sheaf_group_leave makes its agreement, which meets the next one that the others come
 * to. So no rank ever enters a step that another has left out. */
#ifndef SHEAF_MPI_GROUP_H
#define SHEAF_MPI_GROUP_H

#include "core/error.h"
#include "core/shared.h"
#include "sheaf/mpi.h"

#include <fenv.h>

enum { SHEAF_GROUP_BLOCKS = 96 };

struct sheaf_mpi_group {
    MPI_Comm comm, machine; /* The second has the ranks that share memory with this one. */
    int rank, ranks;
    sheaf_context *ctx;
    size_t host_limit, piece_bytes;
    sheaf_error error;
    bool settled; /* The call has failed, and there is nothing more to tell other ranks. */
    sheaf_mpi_report report;
    double *clock, since; /* The time in the report that is running, and from when. */
    fenv_t callers_mode;
    size_t held;
    struct {
        void *data;
        size_t bytes;
    } blocks[SHEAF_GROUP_BLOCKS];
};

#define SHEAF_MISUSE(group, ...) SHEAF_FAIL(&(group)->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

void sheaf_group_enter(sheaf_mpi_group *group);

/* Gives the status of all ranks, and frees the call's memory. */
sheaf_status sheaf_group_leave(sheaf_mpi_group *group, sheaf_status status);

/* Collective. Gives the status and the message of the lowest rank that failed. */
sheaf_status sheaf_group_agree(sheaf_mpi_group *group, sheaf_status status);

/* These pass on the result of a call to MPI, or to the context, with its message. */
sheaf_status sheaf_group_mpi(sheaf_mpi_group *group, int code);
sheaf_status sheaf_group_local(sheaf_mpi_group *group, sheaf_status status);

/* Time now counts towards `clock`, which is in the group's report. Gives the earlier one. */
double *sheaf_group_time(sheaf_mpi_group *group, double *clock);

/* Room for `count` items, with undefined contents, until it is dropped or the call ends. `what`
 * completes "out of host memory: <what> needs N bytes". */
void *sheaf_group_take(sheaf_mpi_group *group, int64_t count, size_t size, const char *what);

#define SHEAF_TAKE_SIZED(group, pointer, count, size, what)                                        \
    do {                                                                                           \
        (pointer) = sheaf_group_take(group, count, size, what);                                    \
        if (!(pointer))                                                                            \
            return SHEAF_ERROR_MEMORY;                                                             \
    } while (0)

#define SHEAF_TAKE(group, pointer, count, what)                                                    \
    SHEAF_TAKE_SIZED(group, pointer, count, sizeof *(pointer), what)

/* Makes a block from an earlier call one of this call's, if the limit allows. Otherwise frees it,
 * and gives NULL. */
void *sheaf_group_adopt(sheaf_mpi_group *group, void *data, size_t bytes);

/* Dropping frees a block, and keeping leaves that to whoever has it. Both allow NULL. */
void sheaf_group_drop(sheaf_mpi_group *group, const void *data);
void sheaf_group_keep(sheaf_mpi_group *group, const void *data);
void sheaf_group_drop_all(sheaf_mpi_group *group);

#endif

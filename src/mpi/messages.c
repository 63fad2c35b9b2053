#include "mpi/messages.h"

#include "core/room.h"

#include <string.h>

enum { TAG = 0 }; /* Messages between two ranks arrive in order, so one is enough. */

#define MPI_TRY(call) SHEAF_TRY(sheaf_group_mpi(group, call))

sheaf_status sheaf_combine(sheaf_mpi_group *group, void *values, int count, MPI_Datatype type,
                           MPI_Op op) {
    SHEAF_TRY(sheaf_group_agree(group, SHEAF_OK));
    return sheaf_group_mpi(group,
                           MPI_Allreduce(MPI_IN_PLACE, values, count, type, op, group->comm));
}

/* Up a binary tree of ranks, to the first. */
sheaf_status sheaf_add_in_order(sheaf_mpi_group *group, double *values, int count) {
    double *others;
    SHEAF_TAKE(group, others, count, "adding sums");
    SHEAF_TRY(sheaf_group_agree(group, SHEAF_OK));
    for (int64_t step = 1; step < group->ranks; step *= 2) {
        if (group->rank & step) {
            MPI_TRY(MPI_Send(values, count, MPI_DOUBLE, group->rank - step, TAG, group->comm));
            break;
        }
        if (group->rank + step >= group->ranks)
            continue;
        MPI_TRY(MPI_Recv(others, count, MPI_DOUBLE, group->rank + step, TAG, group->comm,
                         MPI_STATUS_IGNORE));
        for (int i = 0; i < count; i++)
            values[i] += others[i];
    }
    sheaf_group_drop(group, others);
    return sheaf_group_mpi(group, MPI_Bcast(values, count, MPI_DOUBLE, 0, group->comm));
}

sheaf_status sheaf_count_up(sheaf_mpi_group *group, int64_t count, int64_t *first, int64_t *total) {
    *total = count;
    SHEAF_TRY(sheaf_combine(group, total, 1, MPI_INT64_T, MPI_SUM));
    MPI_TRY(MPI_Scan(&count, first, 1, MPI_INT64_T, MPI_SUM, group->comm));
    *first -= count;
    return SHEAF_OK;
}

sheaf_status sheaf_check_machines(sheaf_mpi_group *group, double bytes, const char *what) {
    SHEAF_TRY(sheaf_group_agree(group, SHEAF_OK));
    MPI_TRY(MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_DOUBLE, MPI_SUM, group->machine));
    size_t room = sheaf_host_room(bytes < 0x1p62 ? (size_t)bytes : SIZE_MAX);
    if (bytes > (double)room)
        return SHEAF_FAIL(
            &group->error, SHEAF_ERROR_MEMORY,
            "out of host memory: %s needs %.0f bytes on one machine, and %zu are free", what, bytes,
            room);
    return SHEAF_OK;
}

sheaf_status sheaf_pool_samples(sheaf_mpi_group *group, const void *items, int64_t count,
                                size_t size, void **all, int64_t *total) {
    int *lengths, bytes = (int)((size_t)count * size), end = 0;
    SHEAF_TAKE(group, lengths, 2 * (int64_t)group->ranks, "the sample");
    int *starts = lengths + group->ranks;
    SHEAF_TRY(sheaf_group_agree(group, SHEAF_OK));
    MPI_TRY(MPI_Allgather(&bytes, 1, MPI_INT, lengths, 1, MPI_INT, group->comm));
    for (int rank = 0; rank < group->ranks; end += lengths[rank++])
        starts[rank] = end;
    *total = (int64_t)((size_t)end / size);
    SHEAF_TAKE_SIZED(group, *all, *total, size, "the sample");
    SHEAF_TRY(sheaf_group_agree(group, SHEAF_OK));
    MPI_TRY(MPI_Allgatherv(items, bytes, MPI_BYTE, *all, lengths, starts, MPI_BYTE, group->comm));
    sheaf_group_drop(group, lengths);
    return SHEAF_OK;
}

sheaf_status sheaf_route_begin(sheaf_mpi_group *group, sheaf_route *route) {
    int64_t starts = (int64_t)group->ranks + 1;
    SHEAF_TAKE(group, route->sent, 2 * starts, "a route");
    memset(route->sent, 0, 2 * (size_t)starts * sizeof *route->sent);
    route->received = route->sent + starts;
    return SHEAF_OK;
}

sheaf_status sheaf_route_finish(sheaf_mpi_group *group, const sheaf_route *route) {
    SHEAF_TRY(sheaf_group_agree(group, SHEAF_OK));
    MPI_TRY(MPI_Alltoall(route->sent + 1, 1, MPI_INT64_T, route->received + 1, 1, MPI_INT64_T,
                         group->comm));
    for (int rank = 0; rank < group->ranks; rank++) {
        route->sent[rank + 1] += route->sent[rank];
        route->received[rank + 1] += route->received[rank];
    }
    return SHEAF_OK;
}

void sheaf_route_drop(sheaf_mpi_group *group, const sheaf_route *route) {
    sheaf_group_drop(group, route->sent);
}

static void move_piece(const sheaf_end *end, bool sending, size_t size, int64_t first,
                       int64_t count, char *piece) {
    if (!count)
        return;
    if (end->move) {
        end->move(end, first, count, piece);
        return;
    }
    int64_t runs = end->places ? count : 1;
    size_t bytes = end->places ? size : (size_t)count * size;
    for (int64_t k = 0; k < runs; k++, piece += bytes) {
        char *at =
            (char *)end->data + (size_t)(end->places ? end->places[first + k] : first) * size;
        memcpy(sending ? piece : at, sending ? at : piece, bytes);
    }
}

static int64_t longest_run(const sheaf_mpi_group *group, const int64_t *starts) {
    int64_t longest = 0;
    for (int rank = 0; rank < group->ranks; rank++)
        longest = sheaf_greatest(longest, starts[rank + 1] - starts[rank]);
    return longest;
}

/* In step s a rank sends to the one s above it and receives from the one s below. Both ends of a
 * message reach it in the same step and piece, so none waits for a later one. */
sheaf_status sheaf_exchange(sheaf_mpi_group *group, size_t size, sheaf_end from, sheaf_end to) {
    int64_t most = (int64_t)(group->piece_bytes / size), ranks = group->ranks;
    char *out, *in;
    SHEAF_TAKE_SIZED(group, out, sheaf_least(most, longest_run(group, from.starts)), size,
                     "a message");
    SHEAF_TAKE_SIZED(group, in, sheaf_least(most, longest_run(group, to.starts)), size,
                     "a message");
    SHEAF_TRY(sheaf_group_agree(group, SHEAF_OK));
    for (int64_t step = 0; step < ranks; step++) {
        int target = (int)((group->rank + step) % ranks);
        int source = (int)((group->rank + ranks - step) % ranks);
        int64_t sent = from.starts[target], received = to.starts[source];
        while (sent < from.starts[target + 1] || received < to.starts[source + 1]) {
            int64_t sending = sheaf_least(most, from.starts[target + 1] - sent);
            int64_t receiving = sheaf_least(most, to.starts[source + 1] - received);
            move_piece(&from, true, size, sent, sending, out);
            if (step) {
                MPI_TRY(MPI_Sendrecv(
                    out, (int)((size_t)sending * size), MPI_BYTE, sending ? target : MPI_PROC_NULL,
                    TAG, in, (int)((size_t)receiving * size), MPI_BYTE,
                    receiving ? source : MPI_PROC_NULL, TAG, group->comm, MPI_STATUS_IGNORE));
                group->report.sent_bytes += sending * (int64_t)size;
            }
            move_piece(&to, false, size, received, receiving, step ? in : out);
            sent += sending;
            received += receiving;
        }
    }
    sheaf_group_drop(group, out);
    sheaf_group_drop(group, in);
    return SHEAF_OK;
}

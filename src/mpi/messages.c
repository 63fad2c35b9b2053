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

static inline void copy_items(const sheaf_end *end, bool sending, size_t size, int64_t first,
                              int64_t count, char *piece) {
    const int32_t *places = end->places + first;
    char *data = end->data;
    for (int64_t k = 0; k < count; k++, piece += size) {
        char *at = data + (size_t)places[k] * size;
        memcpy(sending ? piece : at, sending ? at : piece, size);
    }
}

/* Some of the items of an end. */
typedef struct piece {
    int rank;
    int64_t first, count;
} piece;

static bool is_plain(const sheaf_end *end) {
    return !end->move && !end->places;
}

static char *start_of(const sheaf_end *end, size_t size, piece p) {
    return (char *)end->data + (size_t)p.first * size;
}

/* The usual sizes are spelt out, so that their copies are not calls. */
static void move_piece(const sheaf_end *end, bool sending, size_t size, piece p, char *packed) {
    if (!p.count)
        return;
    if (end->move)
        end->move(end, p.rank, p.first, p.count, packed);
    else if (!end->places)
        memcpy(sending ? packed : start_of(end, size, p), sending ? start_of(end, size, p) : packed,
               (size_t)p.count * size);
    else if (size == sizeof(int64_t))
        copy_items(end, sending, sizeof(int64_t), p.first, p.count, packed);
    else if (size == sizeof(float[3]))
        copy_items(end, sending, sizeof(float[3]), p.first, p.count, packed);
    else
        copy_items(end, sending, size, p.first, p.count, packed);
}

static int64_t longest_run(const sheaf_mpi_group *group, const int64_t *starts) {
    int64_t longest = 0;
    for (int rank = 0; rank < group->ranks; rank++)
        longest = sheaf_greatest(longest, starts[rank + 1] - starts[rank]);
    return longest;
}

/* A piece on its way out, and one on its way in. Either may be empty. */
typedef struct swap {
    char *out, *in;
    piece arriving;
    MPI_Request requests[2];
} swap;

typedef struct exchange {
    sheaf_end from, to;
    size_t size;
    int64_t most, rounds; /* Items in a piece, and pieces in the longest run of any rank. */
    char *own;
    swap swaps[2];
} exchange;

/* A run is spread over all the rounds, so far as that leaves messages worth sending. */
static piece piece_of(const exchange *e, const sheaf_end *end, int64_t rank, int64_t round) {
    enum { LEAST_PART = 4 };
    int64_t run = end->starts[rank + 1] - end->starts[rank];
    int64_t each = sheaf_greatest(sheaf_ceil_div(run, e->rounds), e->most / LEAST_PART);
    int64_t left = sheaf_greatest(run - round * each, 0);
    return (piece){(int)rank, end->starts[rank] + round * each, sheaf_least(left, each)};
}

static void move_own(const sheaf_mpi_group *group, const exchange *e, int64_t round) {
    piece out = piece_of(e, &e->from, group->rank, round);
    piece in = piece_of(e, &e->to, group->rank, round);
    if (!out.count)
        return;
    bool in_place = is_plain(&e->to);
    move_piece(&e->from, true, e->size, out, in_place ? start_of(&e->to, e->size, in) : e->own);
    if (!in_place)
        move_piece(&e->to, false, e->size, in, e->own);
}

/* The checker cannot follow a request from one function to another.
 * NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
static sheaf_status begin_swap(sheaf_mpi_group *group, const exchange *e, piece out, piece in,
                               swap *s) {
    s->arriving = in;
    if (in.count)
        MPI_TRY(MPI_Irecv(s->in, (int)((size_t)in.count * e->size), MPI_BYTE, in.rank, TAG,
                          group->comm, &s->requests[0]));
    move_piece(&e->from, true, e->size, out, s->out);
    if (out.count)
        MPI_TRY(MPI_Isend(s->out, (int)((size_t)out.count * e->size), MPI_BYTE, out.rank, TAG,
                          group->comm, &s->requests[1]));
    group->report.sent_bytes += out.count * (int64_t)e->size;
    return SHEAF_OK;
}

static sheaf_status end_swap(sheaf_mpi_group *group, const exchange *e, swap *s) {
    MPI_Status statuses[2];
    MPI_TRY(MPI_Waitall(2, s->requests, statuses));
    move_piece(&e->to, false, e->size, s->arriving, s->in);
    s->arriving.count = 0;
    return SHEAF_OK;
}

/* A round moves the next piece of every run, so runs that interleave in memory meet in the cache.
 * In its step s a rank sends to the one s above it and receives from the one s below. Both ends of
 * a message begin it in the same round and step, and each waits for it only after beginning its
 * next, so packing and unpacking overlap the transfer and no rank waits for a later message. */
static sheaf_status run_rounds(sheaf_mpi_group *group, exchange *e) {
    int64_t ranks = group->ranks;
    int turn = 0;
    for (int64_t round = 0; round < e->rounds; round++) {
        for (int64_t step = 1; step < ranks; step++) {
            piece out = piece_of(e, &e->from, (group->rank + step) % ranks, round);
            piece in = piece_of(e, &e->to, (group->rank + ranks - step) % ranks, round);
            if (!out.count && !in.count)
                continue;
            SHEAF_TRY(begin_swap(group, e, out, in, &e->swaps[turn]));
            turn = !turn;
            SHEAF_TRY(end_swap(group, e, &e->swaps[turn]));
        }
        move_own(group, e, round);
    }
    return end_swap(group, e, &e->swaps[!turn]);
}

sheaf_status sheaf_exchange(sheaf_mpi_group *group, size_t size, sheaf_end from, sheaf_end to) {
    enum { BUFFERS = 5 };
    exchange e = {from, to, size, .most = (int64_t)(group->piece_bytes / size)};
    int64_t longest =
        sheaf_greatest(longest_run(group, from.starts), longest_run(group, to.starts));
    size_t bytes = (size_t)sheaf_least(e.most, longest) * size;
    SHEAF_TAKE_SIZED(group, e.own, BUFFERS, bytes, "a message");
    for (size_t s = 0; s < 2; s++)
        e.swaps[s] = (swap){.out = e.own + (2 * s + 1) * bytes,
                            .in = e.own + (2 * s + 2) * bytes,
                            .requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    e.rounds = sheaf_ceil_div(longest, e.most);
    SHEAF_TRY(sheaf_combine(group, &e.rounds, 1, MPI_INT64_T, MPI_MAX));
    sheaf_status status = run_rounds(group, &e);
    if (status) /* MPI has failed, and may still write there. */
        sheaf_group_keep(group, e.own);
    else
        sheaf_group_drop(group, e.own);
    return status;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

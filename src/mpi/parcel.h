/* The points that ranks search with: how a share travels, what arrives, and the way back.
 *
 * Each copy of a point that a rank sends has a *slot*, in the order of the ranks that they go to.
 * What arrives is kept in the order of its ids, so that a local index compares as its id does, and
 * sorting, `half` and ties need no second thought. */
#ifndef SHEAF_MPI_PARCEL_H
#define SHEAF_MPI_PARCEL_H

#include "mpi/messages.h"
#include "mpi/problem.h"

/* Packed points, with their values if there are any. */
typedef struct sheaf_batch_input {
    sheaf_points points;
    sheaf_array values;
    int32_t *members; /* For a selection: the local index of each. */
} sheaf_batch_input;

typedef struct sheaf_parcel {
    const sheaf_share *share;
    sheaf_route route;
    int64_t slots;
    int32_t *origins; /* By slot: the point's index in the share. */
    bool *owning;     /* By slot: whether it goes to the point's owner. */

    int64_t count, owned; /* That arrived; and those that this rank is to search for. */
    int32_t *places;      /* In the order of arrival: the local index. NULL if that is the same. */
    int64_t *ids;         /* These are by local index. */
    bool *is_owned;
    sheaf_batch_input all;
} sheaf_parcel;

/* Calls sheaf_parcel_add for every copy. It runs twice, to count the slots and to fill them. */
typedef void sheaf_copy_lister(void *data, const sheaf_parcel *parcel, int64_t *next);

static inline void sheaf_parcel_add(const sheaf_parcel *parcel, int64_t *next, int rank,
                                    int64_t index, bool owning) {
    int64_t slot = next[rank]++;
    if (!parcel->origins)
        return;
    parcel->origins[slot] = (int32_t)index;
    parcel->owning[slot] = owning;
}

/* Collective. Gives a parcel its share and its slots. */
sheaf_status sheaf_parcel_fill(sheaf_mpi_group *group, const sheaf_share *share,
                               sheaf_copy_lister *list, void *data, sheaf_parcel *parcel);

/* Collective. Moves the points of a parcel whose slots are filled. */
sheaf_status sheaf_parcel_send(sheaf_mpi_group *group, int32_t dims, sheaf_parcel *parcel);
void sheaf_parcel_drop(sheaf_mpi_group *group, const sheaf_parcel *parcel);

/* The local index of the point that was the k-th to arrive. */
static inline int64_t sheaf_parcel_place(const sheaf_parcel *parcel, int64_t k) {
    return parcel->places ? parcel->places[k] : k;
}

/* What has arrived, with no values, so that it can travel on. */
sheaf_share sheaf_parcel_share(const sheaf_parcel *parcel);

/* Collective. Takes an item of each point of the share to all its copies, in a new block. */
sheaf_status sheaf_parcel_forward(sheaf_mpi_group *group, const sheaf_parcel *parcel, size_t size,
                                  const void *by_origin, void **by_local);

/* Collective. Takes a number of each copy back to its slot, in a new block. */
sheaf_status sheaf_parcel_return(sheaf_mpi_group *group, const sheaf_parcel *parcel,
                                 const int64_t *by_local, int64_t **by_slot);

/* Gives each point of the share the greatest number of its slots and `least`. */
void sheaf_parcel_fold(const sheaf_parcel *parcel, const int64_t *by_slot, int64_t least,
                       int64_t *by_origin);

/* Copies out the points whose mark is `wanted`. */
sheaf_status sheaf_parcel_select(sheaf_mpi_group *group, const sheaf_parcel *parcel,
                                 const bool *marks, bool wanted, sheaf_batch_input *batch);
void sheaf_batch_drop(sheaf_mpi_group *group, const sheaf_batch_input *batch);

/* Builds a tree, in place of any earlier one, and starts the clock of the search. */
sheaf_status sheaf_batch_tree(sheaf_mpi_group *group, const sheaf_problem *problem,
                              const sheaf_batch_input *batch, sheaf_tree **tree);

/* Hands a local search's rows to the consumer, a few at a time, and notes its work. */
sheaf_status sheaf_stream_rows(sheaf_mpi_group *group, const sheaf_tree *tree,
                               const sheaf_radius_options *options, sheaf_row_consumer *consume,
                               void *data);

#endif

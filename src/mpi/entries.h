/* Moving the entries of whole rows, from one result on each rank to another. */
#ifndef SHEAF_MPI_ENTRIES_H
#define SHEAF_MPI_ENTRIES_H

#include "mpi/messages.h"

/* The rows of a result that leave, or that arrive, in a run for each rank. */
typedef struct sheaf_row_list {
    int64_t *starts;
    int32_t *rows;
    const int64_t *offsets; /* Those of the result. */

    /* From sheaf_row_list_measure: */
    int64_t *entry_starts;
    struct sheaf_row_cursor *cursors;
} sheaf_row_list;

/* Counts the entries of each run. */
sheaf_status sheaf_row_list_measure(sheaf_mpi_group *group, sheaf_row_list *list);

/* Collective. Copies entries of `size` bytes. */
sheaf_status sheaf_move_entries(sheaf_mpi_group *group, size_t size, const sheaf_row_list *from,
                                void *source, const sheaf_row_list *to, void *target);

/* The id of each local index. They rise. */
typedef struct sheaf_index_ids {
    const int64_t *ids;
    int64_t count;
    int64_t greatest; /* On any rank. */
} sheaf_index_ids;

/* Collective. Moves the local indices of `found`, which arrive as their ids. It may overwrite
 * them. */
sheaf_status sheaf_move_ids(sheaf_mpi_group *group, const sheaf_row_list *from,
                            const sheaf_rows *found, const sheaf_index_ids *of,
                            const sheaf_row_list *to, int64_t *ids);

#endif

/* The memory behind a result that the library owns, and what is said when it cannot be had. */
#ifndef SHEAF_COLLECT_STORAGE_H
#define SHEAF_COLLECT_STORAGE_H

#include "core/context.h"
#include "sheaf/totals.h"

SHEAF_C_BEGIN

enum { SHEAF_MOST_HEADS = 2, SHEAF_MOST_COLUMNS = 8 };

/* Each array starts a block of its own, so that sheaf_storage_detach can hand it over alone. Heads
 * have a number for each row, and columns for each entry. */
typedef struct sheaf_storage {
    sheaf_allocation heads[SHEAF_MOST_HEADS], columns[SHEAF_MOST_COLUMNS];
} sheaf_storage;

/* Makes *storage if it is NULL. */
sheaf_status sheaf_storage_open(sheaf_context *ctx, sheaf_storage **storage);
void sheaf_storage_free(sheaf_storage *storage);

/* The bytes of a block that this context may reuse as `memory`. */
size_t sheaf_storage_room(const sheaf_context *ctx, const sheaf_allocation *block,
                          sheaf_memory memory);

/* Replaces a block that has less room than that. */
sheaf_status sheaf_storage_fit(sheaf_context *ctx, sheaf_allocation *block, sheaf_memory memory,
                               size_t bytes, const char *what);

/* A result that is made in one memory and kept in another, or the same. */
typedef struct sheaf_route {
    sheaf_memory made_in, kept_in;
    size_t width[SHEAF_MOST_COLUMNS]; /* An entry's bytes in each column, or zero if it has none. */
} sheaf_route;

/* No result with more entries fits both memories. */
int64_t sheaf_route_most(const sheaf_context *ctx, sheaf_route route);

/* The entries that every column of the route has room for, from an earlier call. */
int64_t sheaf_storage_capacity(const sheaf_context *ctx, const sheaf_storage *storage,
                               sheaf_route route);

/* Gives each column room for totals->needed entries, or says what they take. */
sheaf_status sheaf_storage_fit_entries(sheaf_context *ctx, sheaf_storage *storage,
                                       sheaf_route route, const sheaf_totals *totals);

/* For the caller's own arrays: checks their memory and capacity, and where the totals go. */
sheaf_status sheaf_destination_check(sheaf_context *ctx, const char *name, sheaf_memory *memory,
                                     int64_t capacity, const sheaf_totals *device_totals,
                                     const sheaf_totals *totals);

/* SHEAF_ERROR_CAPACITY unless all was stored. */
sheaf_status sheaf_destination_status(sheaf_context *ctx, int64_t capacity,
                                      const sheaf_totals *totals);

SHEAF_C_END
#endif

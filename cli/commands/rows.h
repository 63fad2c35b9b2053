/* What the commands share whose result is a row for each query. */
#ifndef SHEAF_CLI_COMMANDS_ROWS_H
#define SHEAF_CLI_COMMANDS_ROWS_H

#include "commands/commands.h"

/* Searches into the stream, or into the job's rows if that is NULL. */
typedef sheaf_status row_search(job *j, const sheaf_row_stream *stream);

/* Runs the search: streamed if rows are written or drawn or --memory is given, and otherwise in
 * memory. If the result is too large, the message blames the flag `cause` and gives the advice. */
outcome search_rows(job *j, row_search *search, flag_id cause, const char *advice);

array_set chosen_row_arrays(void);

static inline sheaf_edges chosen_edges(void) {
    return given(WITH_EDGES) ? SHEAF_EDGES_QUERY_FIRST : SHEAF_EDGES_NONE;
}

void describe_pairs(const job *j);
void describe_rows(const job *j);

#endif

/* Folding each row of a source with a visitor, on the context's device. */
#ifndef SHEAF_COLLECT_VISIT_H
#define SHEAF_COLLECT_VISIT_H

#include "rows/result/rows.h"
#include "sheaf/visit.h"

/* The source has distances. This checks the visitor and the options. `totals` may be NULL. */
sheaf_status sheaf_rows_visit(sheaf_context *ctx, const sheaf_row_source *source,
                              const sheaf_producer *visitor, const sheaf_visit_options *options,
                              sheaf_totals *totals);

#endif

/* A bar on standard error, if that is a terminal and the run has taken over a second. */
#ifndef SHEAF_CLI_PROGRESS_H
#define SHEAF_CLI_PROGRESS_H

#include <sheaf/context.h>

void progress_start(void);

/* Names what the run is doing. The bar follows the context's passes, if there is one, and otherwise
 * only shows that the run is alive. The context must last until the next stage or the stop. */
void progress_stage(const char *name, const sheaf_context *ctx);

/* From now until the next stage, the bar shows this share instead. */
void progress_share(double share);

/* Wipes the bar, for good. It need not have been started. */
void progress_stop(void);

/* Seconds on a clock that never steps. */
double now(void);

#endif

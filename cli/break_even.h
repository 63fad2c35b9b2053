/* The rule of --device auto. */
#ifndef SHEAF_CLI_BREAK_EVEN_H
#define SHEAF_CLI_BREAK_EVEN_H

#include "inputs.h"

/* Whether a GPU would save more time than starting CUDA and copying take. It goes by the size of
 * the work and never by a clock, so one command always makes the same choice. `lists` is whether
 * every pair has to come back to the host. */
bool gpu_pays(const request *r, const inputs *in, int threads, bool lists);

#endif

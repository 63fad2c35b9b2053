/* Copies that involve a GPU. Large ones go through pinned memory, on the context's threads. */
#ifndef SHEAF_CORE_STAGING_H
#define SHEAF_CORE_STAGING_H

#include "core/context.h"

SHEAF_C_BEGIN

/* As sheaf_gpu_copy, on the context's GPU. Call it as sheaf_copy. */
sheaf_status sheaf_staged_copy(sheaf_context *ctx, void *to, const void *from, size_t bytes);

SHEAF_C_END
#endif

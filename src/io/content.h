/* Recognising a file by its first bytes. */
#ifndef SHEAF_IO_CONTENT_H
#define SHEAF_IO_CONTENT_H

#include "io/input.h"

#include <stdbool.h>

/* Whether the buffer's unread bytes start so. */
bool sheaf_content_starts(const sheaf_input *in, const char *start);

/* What a file is, if it starts with a known signature, or NULL. */
const char *sheaf_content_signature(const sheaf_input *in);

/* Passes over the byte-order mark of UTF-8, and refuses that of UTF-16. */
sheaf_status sheaf_content_pass_mark(sheaf_input *in);

/* What a file is, or NULL if that is unknown. Nothing of it may have been consumed. */
const char *sheaf_content_name(const sheaf_input *in);

/* Refuses a file that is not in the `expected` format. `found` is its content's name, or NULL. */
sheaf_status sheaf_content_refuse(const sheaf_input *in, const char *expected, const char *found);

#endif

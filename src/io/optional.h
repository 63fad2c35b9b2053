/* Libraries that only some files need, opened when one is met. */
#ifndef SHEAF_IO_OPTIONAL_H
#define SHEAF_IO_OPTIONAL_H

#include "io/input.h"

typedef struct sheaf_optional {
    const char *advice;       /* What needs it, and what to install. */
    const char *variable;     /* In the environment. If set, it is the only path tried. */
    const char *const *given; /* Optional: where the program may have put a path to use next. */
    const char *soname;
    const char *fallback; /* A path to try after the loader's own, or NULL. */
} sheaf_optional;

/* Sets the function pointer at `function`. The library stays loaded. */
sheaf_status sheaf_optional_find(const sheaf_input *in, const sheaf_optional *library,
                                 const char *name, void *function);

#endif

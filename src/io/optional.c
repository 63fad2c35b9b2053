#include "io/optional.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static void *open_library(const sheaf_optional *library) {
    const char *chosen = secure_getenv(library->variable);
    if (!(chosen && *chosen) && library->given)
        chosen = __atomic_load_n(library->given, __ATOMIC_ACQUIRE);
    if (chosen && *chosen)
        return dlopen(chosen, RTLD_NOW);
    void *handle = dlopen(library->soname, RTLD_NOW);
    return handle || !library->fallback ? handle : dlopen(library->fallback, RTLD_NOW);
}

sheaf_status sheaf_optional_find(const sheaf_input *in, const sheaf_optional *library,
                                 const char *name, void *function) {
    void *handle = open_library(library), *found = handle ? dlsym(handle, name) : NULL;
    if (!found)
        return SHEAF_REFUSE(in, SHEAF_ERROR_UNAVAILABLE, "%s, or set %s to the path of %s (%s)",
                            library->advice, library->variable, library->soname, dlerror());
    memcpy(function, &found, sizeof found);
    return SHEAF_OK;
}

#include "fence.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD = 512 };

static size_t lead_of(const fenced *f) {
    return (size_t)((char *)f->data - f->block);
}

fenced fenced_create(space where, int64_t count, size_t size, size_t skew) {
    fenced f = {.where = where, .bytes = (size_t)count * size};
    f.block = space_allocate(where, GUARD + skew + f.bytes + GUARD);
    f.data = f.block + GUARD + skew;
    fenced_wipe(&f);
    return f;
}

void fenced_wipe(const fenced *f) {
    if (f->block)
        space_fill(f->where, f->block, UNTOUCHED, lead_of(f) + f->bytes + GUARD);
}

void fenced_free(fenced *f) {
    space_free(f->where, f->block);
    *f = (fenced){0};
}

bool is_untouched(const void *data, size_t bytes) {
    const unsigned char *at = data;
    return !bytes || (at[0] == UNTOUCHED && memcmp(at, at + 1, bytes - 1) == 0);
}

void *fenced_fetch(const fenced *f, size_t written, const char *name) {
    if (!f->block)
        return NULL;
    size_t lead = lead_of(f);
    char *image = space_fetch(f->where, f->block, lead + f->bytes + GUARD);
    EXPECT(is_untouched(image, lead), "a byte before %s was written", name);
    EXPECT(is_untouched(image + lead + written, f->bytes - written + GUARD),
           "a byte after the first %zu of %s was written", written, name);
    return memmove(image, image + lead, f->bytes);
}

void fenced_check(const fenced *f, const char *name) {
    if (!f->block)
        return;
    char guards[2][GUARD];
    space_read(f->where, guards[0], (char *)f->data - GUARD, GUARD);
    space_read(f->where, guards[1], (char *)f->data + f->bytes, GUARD);
    EXPECT(is_untouched(guards, sizeof guards), "a byte outside %s was written", name);
}

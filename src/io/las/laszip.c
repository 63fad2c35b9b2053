#include "io/las/laszip.h"

#include "io/records.h"

#include <sys/sendfile.h>
#include <unistd.h>

#ifndef SHEAF_LASZIP_AT_BUILD
#define SHEAF_LASZIP_AT_BUILD NULL
#endif

static const char *programs_own;

void sheaf_set_laszip(const char *path) {
    __atomic_store_n(&programs_own, path, __ATOMIC_RELEASE);
}

const sheaf_optional SHEAF_LASZIP = {
    .advice = "LAZ needs LASzip: install conda-forge's laszip or Debian's liblaszip8",
    .variable = "SHEAF_LASZIP",
    .given = &programs_own,
    .soname = "liblaszip.so.8",
    .fallback = SHEAF_LASZIP_AT_BUILD};

sheaf_status sheaf_laszip_load(const sheaf_input *in, sheaf_laszip *laszip) {
#define FIND(name) SHEAF_TRY(sheaf_optional_find(in, &SHEAF_LASZIP, "laszip_" #name, &laszip->name))
    FIND(create);
    FIND(destroy);
    FIND(get_error);
    FIND(decompress_selective);
    FIND(open_reader);
    FIND(close_reader);
    FIND(get_point_pointer);
    FIND(seek_point);
    FIND(read_point);
    FIND(request_native_extension);
    FIND(set_point_type_and_size);
    FIND(open_writer);
    FIND(write_point);
    FIND(close_writer);
    return SHEAF_OK;
}

uint64_t sheaf_laszip_find_mislabelled(const sheaf_input *in, size_t length) {
    enum { WAVE_PACKET = 9 };
    for (size_t at = AT_ITEMS; at + ITEM <= length; at += ITEM)
        if (sheaf_load_bits(in->next + at, 2, false) == WAVE_PACKET &&
            sheaf_load_bits(in->next + at + AT_ITEM_VERSION, 2, false) == 2)
            return sheaf_input_offset(in) + at + AT_ITEM_VERSION;
    return 0;
}

sheaf_status sheaf_laszip_file_open(sheaf_laszip_file *file, const sheaf_input *in,
                                    uint64_t mislabelled) {
    *file = (sheaf_laszip_file){.path = in->path};
    if (!mislabelled)
        return SHEAF_OK;
    FILE *copy = file->copy = tmpfile();
    off_t copied = 0;
    while (copy && (uint64_t)copied < in->size &&
           sendfile(fileno(copy), in->fd, &copied, in->size - copied) > 0)
        continue;
    if (!copy || (uint64_t)copied < in->size ||
        pwrite(fileno(copy), "\1", 1, (off_t)mislabelled) != 1)
        return sheaf_input_failure(in, "make a temporary copy for LASzip");
    snprintf(file->copy_path, sizeof file->copy_path, "/proc/self/fd/%d", fileno(copy));
    file->path = file->copy_path;
    return SHEAF_OK;
}

void sheaf_laszip_file_close(sheaf_laszip_file *file) {
    if (file->copy)
        fclose(file->copy);
}

__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

void sheaf_laszip_enter(void) {
    if (__lsan_disable)
        __lsan_disable();
}

void sheaf_laszip_leave(void) {
    if (__lsan_enable)
        __lsan_enable();
}

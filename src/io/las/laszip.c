#include "io/las/laszip.h"

#ifndef SHEAF_LASZIP_AT_BUILD
#define SHEAF_LASZIP_AT_BUILD NULL
#endif

const sheaf_optional SHEAF_LASZIP = {
    .advice = "LAZ needs LASzip: install conda-forge's laszip or Debian's liblaszip8",
    .variable = "SHEAF_LASZIP",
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
    return SHEAF_OK;
}

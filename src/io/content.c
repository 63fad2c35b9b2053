/* What a file's first bytes say it is. They never choose the reader, only catch a wrong name. */
#include "io/content.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *start;
    const char *name;
} CONTENTS[] = {
    {"\x93NUMPY", "an NPY file"},
    {"LASF", "a LAS or LAZ file"},
    {"ply\n", "a PLY file"},
    {"ply\r", "a PLY file"},
    {"# .PCD", "a PCD file"},
    {"ncols ", "a raster, an Esri ASCII grid"},
    {"NCOLS ", "a raster, an Esri ASCII grid"},
    {"OFF\n", "an OFF mesh"},
    {"OFF\r", "an OFF mesh"},
    {"CCB2", "a CloudCompare project"},
    {"PK\3\4", "a ZIP or NPZ archive"},
    {"\x1F\x8B\x08", "compressed with gzip"},
    {"version https://git-lfs", "a Git LFS pointer"},
};

bool sheaf_content_starts(const sheaf_input *in, const char *start) {
    return sheaf_input_buffered(in) >= strlen(start) && memcmp(in->next, start, strlen(start)) == 0;
}

const char *sheaf_content_signature(const sheaf_input *in) {
    for (size_t i = 0; i < sizeof CONTENTS / sizeof *CONTENTS; i++)
        if (sheaf_content_starts(in, CONTENTS[i].start))
            return CONTENTS[i].name;
    return NULL;
}

sheaf_status sheaf_content_pass_mark(sheaf_input *in) {
    if (sheaf_content_starts(in, "\xFF\xFE") || sheaf_content_starts(in, "\xFE\xFF"))
        return SHEAF_MALFORMED(in, "is UTF-16 text: save it as UTF-8");
    if (sheaf_content_starts(in, "\xEF\xBB\xBF"))
        in->next += 3;
    return SHEAF_OK;
}

const char *sheaf_content_name(const sheaf_input *in) {
    /* Binary coordinates do not run so long with no control byte and so few above ASCII. */
    enum { TEXT_LEAST = 16, TEXT_SAMPLE = 1024, BYTES_PER_ACCENT = 20 };
    const char *signature = sheaf_content_signature(in);
    if (signature)
        return signature;
    size_t sample = in->size < TEXT_SAMPLE ? in->size : TEXT_SAMPLE, beyond_ascii = 0;
    for (size_t i = 0; i < sample; i++) {
        if (iscntrl(in->next[i]) && !isspace(in->next[i]))
            return NULL;
        beyond_ascii += !isascii(in->next[i]);
    }
    return sample >= TEXT_LEAST && beyond_ascii <= sample / BYTES_PER_ACCENT ? "text" : NULL;
}

sheaf_status sheaf_content_refuse(const sheaf_input *in, const char *expected, const char *found) {
    if (found)
        return SHEAF_MALFORMED(in, "the extension says %s, but the content is %s", expected, found);
    return SHEAF_MALFORMED(in, "the extension says %s, but the file does not start like one",
                           expected);
}

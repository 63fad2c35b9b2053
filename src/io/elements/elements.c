/* Reading a PLY or PCD file: the header, the check of what it promises, then the rows. */
#include "io/elements/elements.h"

#include "io/pcd/lzf.h"

#include <stdlib.h>

enum { MAX_HEADER = 1 << 20 };

int sheaf_words_axis(const sheaf_words *words) {
    static const char *const NAMES[SHEAF_AXES] = {"x", "y", "z"};
    for (int axis = 0; axis < SHEAF_AXES; axis++)
        if (sheaf_words_is(words, NAMES[axis]))
            return axis;
    return SHEAF_NO_AXIS;
}

/* A row is smallest with its lists empty. In text, a value is at least a digit and a separator. */
static uint64_t smallest_row(const sheaf_schema *header, const sheaf_element *element) {
    uint64_t bytes = 0;
    for (const sheaf_property *p = element->first; p < element->end; p++)
        bytes += header->text ? 2 : sheaf_scalar_size(p->length ? p->length : p->value);
    return bytes;
}

static sheaf_status check_promises(const sheaf_input *in, const sheaf_schema *header) {
    uint64_t room = sheaf_input_left(in);
    for (int i = 0; i < header->element_count; i++) {
        const sheaf_element *element = &header->elements[i];
        uint64_t bytes = smallest_row(header, element);
        SHEAF_TRY(sheaf_input_promise(in, element->rows, bytes, room, element->rows_name));
        room -= element->rows * bytes;
    }
    return SHEAF_OK;
}

static sheaf_status allocate(const sheaf_input *in, const sheaf_schema *header,
                             sheaf_cloud *cloud) {
    int dims = header->axes[2] ? 3 : 2;
    sheaf_type type = SHEAF_FLOAT32;
    for (int axis = 0; axis < dims; axis++)
        if (sheaf_scalar_type(header->axes[axis]) == SHEAF_FLOAT64)
            type = SHEAF_FLOAT64;
    SHEAF_TRY(check_promises(in, header));
    return sheaf_cloud_allocate(cloud, in, header->vertex->rows, dims, type);
}

/* The one element is stored field by field. */
static sheaf_status read_compressed(sheaf_input *in, const sheaf_schema *header,
                                    sheaf_cloud *cloud) {
    sheaf_layout layout = {0};
    sheaf_element_layout(header->vertex, &layout);
    sheaf_input plain;
    sheaf_status status = sheaf_lzf_open(&plain, in, header->vertex->rows, layout.size);
    if (status == SHEAF_OK)
        status = allocate(&plain, header, cloud);
    if (status == SHEAF_OK)
        status = sheaf_read_planes(&plain, &layout, cloud);
    if (status == SHEAF_OK)
        status = sheaf_lzf_finish(&plain);
    sheaf_lzf_close(&plain);
    return status;
}

static sheaf_status read_file(sheaf_input *in, sheaf_header_reader *read_header,
                              sheaf_schema *header, sheaf_cloud *cloud) {
    sheaf_words words = {.in = in, .line = 1, .stop = MAX_HEADER};
    SHEAF_TRY(read_header(&words, header, cloud));
    words.stop = 0;
    if (header->compressed)
        return read_compressed(in, header, cloud);
    SHEAF_TRY(allocate(in, header, cloud));
    return header->text ? sheaf_elements_read_text(&words, header, cloud)
                        : sheaf_elements_read_binary(in, header, cloud);
}

sheaf_status sheaf_elements_read(sheaf_input *in, sheaf_header_reader *read_header,
                                 sheaf_cloud *cloud) {
    sheaf_schema *header = calloc(1, sizeof *header);
    if (!header)
        return SHEAF_OUT_OF_MEMORY(in, sizeof *header);
    sheaf_status status = read_file(in, read_header, header, cloud);
    free(header);
    return status;
}

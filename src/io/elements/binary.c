/* Elements in binary. Rows with no list have one size, and are decoded in bulk. */
#include "io/elements/elements.h"

bool sheaf_element_layout(const sheaf_element *element, sheaf_layout *layout) {
    for (const sheaf_property *p = element->first; p < element->end; p++) {
        if (p->length)
            return false;
        if (p->axis != SHEAF_NO_AXIS)
            layout->axes[p->axis] = (sheaf_field){.scalar = p->value, .offset = layout->size};
        layout->size += sheaf_scalar_size(p->value);
    }
    return true;
}

static inline sheaf_status take_value(sheaf_input *in, const sheaf_element *element,
                                      sheaf_scalar scalar, bool big_endian, double *value) {
    SHEAF_TRY(sheaf_input_need(in, sheaf_scalar_size(scalar), element->rows_name));
    *value = sheaf_load(in->next, scalar, big_endian);
    in->next += sheaf_scalar_size(scalar);
    return SHEAF_OK;
}

static inline sheaf_status skip_values(sheaf_input *in, const sheaf_element *element,
                                       uint64_t bytes) {
    SHEAF_TRY(sheaf_input_expect(in, bytes, element->rows_name));
    sheaf_input_skip(in, bytes);
    return SHEAF_OK;
}

static sheaf_status walk_rows(sheaf_input *in, const sheaf_element *element, bool big_endian,
                              sheaf_cloud *cloud) {
    for (int64_t row = 0; row < (int64_t)element->rows; row++) {
        for (const sheaf_property *p = element->first; p < element->end; p++) {
            double value = 0, length = 1;
            if (p->axis != SHEAF_NO_AXIS) {
                SHEAF_TRY(take_value(in, element, p->value, big_endian, &value));
                if (!sheaf_scalar_is_float(p->value))
                    SHEAF_TRY(sheaf_check_integer(in, row, value));
                sheaf_cloud_set(cloud, row, p->axis, value);
                continue;
            }
            if (p->length)
                SHEAF_TRY(take_value(in, element, p->length, big_endian, &length));
            if (!(length >= 0 && length <= UINT32_MAX) || length != (uint32_t)length)
                return SHEAF_MALFORMED(in, "a list in the %s has length %g", element->rows_name,
                                       length);
            SHEAF_TRY(skip_values(in, element, (uint32_t)length * sheaf_scalar_size(p->value)));
        }
    }
    return SHEAF_OK;
}

sheaf_status sheaf_elements_read_binary(sheaf_input *in, const sheaf_schema *header,
                                        sheaf_cloud *cloud) {
    for (int i = 0; i < header->element_count; i++) {
        const sheaf_element *element = &header->elements[i];
        sheaf_layout layout = {.big_endian = header->big_endian};
        if (!sheaf_element_layout(element, &layout))
            SHEAF_TRY(walk_rows(in, element, header->big_endian, cloud));
        else if (element == header->vertex)
            SHEAF_TRY(sheaf_read_records(in, &layout, cloud));
        else
            SHEAF_TRY(skip_values(in, element, element->rows * layout.size));
    }
    return sheaf_input_end(in, "its counts or types are wrong");
}

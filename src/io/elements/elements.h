/* The body of a PLY or PCD file: elements, each some rows of the same properties, as text or
 * binary. One element holds the points. The others are walked too, because a count or type that is
 * wrong shows only at the file's end. */
#ifndef SHEAF_IO_ELEMENTS_H
#define SHEAF_IO_ELEMENTS_H

#include "io/elements/words.h"
#include "io/records.h"

enum { SHEAF_MAX_ELEMENTS = 64, SHEAF_MAX_PROPERTIES = 4096, SHEAF_NO_AXIS = -1 };
enum { SHEAF_MAX_PROPERTY_NAME = 96 };

typedef struct sheaf_property {
    sheaf_scalar value;
    sheaf_scalar length;                /* SHEAF_SCALAR_NONE unless the property is a list. */
    int axis;                           /* The coordinate that it is, or SHEAF_NO_AXIS. */
    char name[SHEAF_MAX_PROPERTY_NAME]; /* Only in PLY. */
} sheaf_property;

typedef struct sheaf_element {
    char rows_name[64]; /* For messages: "face rows". */
    uint64_t rows;
    const sheaf_property *first, *end;
} sheaf_element;

typedef struct sheaf_schema {
    bool text, big_endian, compressed;
    int element_count, property_count;
    const sheaf_element *vertex;
    sheaf_scalar axes[SHEAF_AXES];
    sheaf_element elements[SHEAF_MAX_ELEMENTS];
    sheaf_property properties[SHEAF_MAX_PROPERTIES];
} sheaf_schema;

/* Fills a zeroed schema, names the format, and stops at the first binary byte or before the first
 * text row. */
typedef sheaf_status sheaf_header_reader(sheaf_words *words, sheaf_schema *header,
                                         sheaf_cloud *cloud);

/* Reads a whole file. */
sheaf_status sheaf_elements_read(sheaf_input *in, sheaf_header_reader *read_header,
                                 sheaf_cloud *cloud);

/* The coordinate that the current word names, or SHEAF_NO_AXIS. */
int sheaf_words_axis(const sheaf_words *words);

/* Describes the element's rows, unless a list makes their size vary. */
bool sheaf_element_layout(const sheaf_element *element, sheaf_layout *layout);

/* Moves to the first word of the next line that is neither empty nor a comment. */
sheaf_status sheaf_elements_start_row(sheaf_words *words);

/* Each reads all the rows, into a cloud that has room for the vertices. */
sheaf_status sheaf_elements_read_text(sheaf_words *words, const sheaf_schema *header,
                                      sheaf_cloud *cloud);
sheaf_status sheaf_elements_read_binary(sheaf_input *in, const sheaf_schema *header,
                                        sheaf_cloud *cloud);

#endif

/* Stanford PLY: a text header that declares elements and their properties. The points are the x, y
 * and z of the element "vertex". */
#include "io/content.h"
#include "io/formats.h"
#include "io/ply/ply.h"

/* The format's own names, their sized synonyms, and the 64-bit integers that some writers add. */
const sheaf_scalar_name SHEAF_PLY_TYPES[] = {
    {"char", SHEAF_I8},   {"int8", SHEAF_I8},     {"uchar", SHEAF_U8},      {"uint8", SHEAF_U8},
    {"short", SHEAF_I16}, {"int16", SHEAF_I16},   {"ushort", SHEAF_U16},    {"uint16", SHEAF_U16},
    {"int", SHEAF_I32},   {"int32", SHEAF_I32},   {"uint", SHEAF_U32},      {"uint32", SHEAF_U32},
    {"float", SHEAF_F32}, {"float32", SHEAF_F32}, {"double", SHEAF_F64},    {"float64", SHEAF_F64},
    {"int64", SHEAF_I64}, {"uint64", SHEAF_U64},  {NULL, SHEAF_SCALAR_NONE}};

static sheaf_status read_signature(sheaf_words *words) {
    sheaf_input *in = words->in;
    const char *content = sheaf_content_name(in);
    SHEAF_TRY(sheaf_content_pass_mark(in));
    sheaf_status status = sheaf_words_next_line(words);
    if (status == SHEAF_ERROR_IO || (status == SHEAF_OK && sheaf_words_is(words, "ply")))
        return status;
    if (content && strcmp(content, "text") == 0)
        content = "text whose first line is not 'ply'";
    return sheaf_content_refuse(in, "PLY", content);
}

static sheaf_status read_format(sheaf_words *words, sheaf_schema *header) {
    SHEAF_TRY(sheaf_words_expect(words, "the format"));
    header->text = sheaf_words_is(words, "ascii");
    header->big_endian = sheaf_words_is(words, "binary_big_endian");
    if (!header->text && !header->big_endian && !sheaf_words_is(words, "binary_little_endian"))
        return SHEAF_BAD_LINE(
            words, "format '%.40s' is not ascii, binary_little_endian or binary_big_endian",
            words->word);
    SHEAF_TRY(sheaf_words_expect(words, "the version"));
    if (!sheaf_words_is(words, "1.0") && !sheaf_words_is(words, "1") &&
        !sheaf_words_is(words, "1,0"))
        return SHEAF_BAD_LINE(words, "version '%.40s' is not 1.0", words->word);
    return SHEAF_OK;
}

static sheaf_status read_element(sheaf_words *words, sheaf_schema *header) {
    if (header->element_count == SHEAF_MAX_ELEMENTS)
        return SHEAF_REFUSE(words->in, SHEAF_ERROR_LIMIT, "has more elements than the limit of %d",
                            SHEAF_MAX_ELEMENTS);
    sheaf_element *element = &header->elements[header->element_count++];
    element->first = element->end = &header->properties[header->property_count];

    SHEAF_TRY(sheaf_words_expect(words, "the element's name"));
    snprintf(element->rows_name, sizeof element->rows_name, "%.40s rows", words->word);
    if (sheaf_words_is(words, "vertex")) {
        if (header->vertex)
            return SHEAF_BAD_LINE(words, "a second element is named %s", words->word);
        header->vertex = element;
    }
    SHEAF_TRY(sheaf_words_expect(words, "the element's count"));
    if (!sheaf_words_count(words, &element->rows))
        return SHEAF_BAD_LINE(words, "'%.40s' is not a count of rows", words->word);
    return SHEAF_OK;
}

/* Takes the current word as a type, and moves to the next. */
static sheaf_status take_type(sheaf_words *words, sheaf_scalar *scalar) {
    *scalar = sheaf_scalar_find(SHEAF_PLY_TYPES, words->word);
    if (!*scalar)
        return SHEAF_BAD_LINE(words, "'%.40s' is not a PLY type", words->word);
    return sheaf_words_expect(words, "the property's name");
}

static sheaf_status name_axis(sheaf_words *words, sheaf_schema *header, sheaf_property *property) {
    int axis = property->axis = sheaf_words_axis(words);
    if (axis == SHEAF_NO_AXIS)
        return SHEAF_OK;
    if (property->length || header->axes[axis])
        return SHEAF_BAD_LINE(words, "coordinate %c is %s", 'x' + axis,
                              property->length ? "a list" : "declared twice");
    header->axes[axis] = property->value;
    return SHEAF_OK;
}

static sheaf_status read_property(sheaf_words *words, sheaf_schema *header) {
    if (header->element_count == 0)
        return SHEAF_BAD_LINE(words, "a %s comes before any element", words->word);
    if (header->property_count == SHEAF_MAX_PROPERTIES)
        return SHEAF_REFUSE(words->in, SHEAF_ERROR_LIMIT,
                            "has more properties than the limit of %d", SHEAF_MAX_PROPERTIES);
    sheaf_element *element = &header->elements[header->element_count - 1];
    sheaf_property *property = &header->properties[header->property_count++];
    property->axis = SHEAF_NO_AXIS;
    element->end++;

    SHEAF_TRY(sheaf_words_expect(words, "the property's type"));
    if (sheaf_words_is(words, "list")) {
        SHEAF_TRY(sheaf_words_expect(words, "the type of the list's length"));
        SHEAF_TRY(take_type(words, &property->length));
    }
    SHEAF_TRY(take_type(words, &property->value));
    snprintf(property->name, sizeof property->name, "%.*s", (int)sizeof property->name - 1,
             words->word);
    return element == header->vertex ? name_axis(words, header, property) : SHEAF_OK;
}

static sheaf_status check_header(const sheaf_input *in, const sheaf_schema *header) {
    if (!header->vertex)
        return SHEAF_MALFORMED(in, "the header declares no element named vertex");
    if (!header->axes[0] || !header->axes[1])
        return SHEAF_MALFORMED(in, "element vertex has no property %c",
                               header->axes[0] ? 'y' : 'x');
    return SHEAF_OK;
}

sheaf_status sheaf_ply_read_header(sheaf_words *words, sheaf_schema *header, sheaf_cloud *cloud) {
    sheaf_input *in = words->in;
    SHEAF_TRY(read_signature(words));
    SHEAF_TRY(sheaf_words_skip_rest(words));
    bool lone_cr = sheaf_words_at_lone_cr(words);

    bool has_format = false;
    for (bool ended = false; !ended;) {
        SHEAF_TRY(sheaf_words_next_line(words));
        ended = sheaf_words_is(words, "end_header");
        if (sheaf_words_is(words, "format")) {
            has_format = true;
            SHEAF_TRY(read_format(words, header));
        } else if (sheaf_words_is(words, "element")) {
            SHEAF_TRY(read_element(words, header));
        } else if (sheaf_words_is(words, "property")) {
            SHEAF_TRY(read_property(words, header));
        } else if (!ended && !sheaf_words_is(words, "comment") &&
                   !sheaf_words_is(words, "obj_info") && *words->word != '#') {
            SHEAF_TRY(sheaf_input_expect(in, 1, "the header"));
            return SHEAF_BAD_LINE(
                words, "'%.40s' is not a PLY keyword, and end_header has not come", words->word);
        }
        SHEAF_TRY(sheaf_words_skip_rest(words));
    }
    if (!has_format)
        return SHEAF_MALFORMED(in, "the header has no format line");
    SHEAF_TRY(check_header(in, header));
    SHEAF_NAME_FORMAT(cloud, "PLY, %s",
                      header->text         ? "text"
                      : header->big_endian ? "binary, big-endian"
                                           : "binary");
    return header->text ? SHEAF_OK : sheaf_words_reach_binary(words, lone_cr);
}

sheaf_status sheaf_read_ply(sheaf_input *in, sheaf_cloud *cloud) {
    return sheaf_elements_read(in, sheaf_ply_read_header, cloud);
}

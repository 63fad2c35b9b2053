/* The Point Cloud Library's PCD, up to version 0.7. The header lists the fields' names, sizes,
 * types and counts on a line each, and the points are one element with those properties. */
#include "io/content.h"
#include "io/elements/elements.h"
#include "io/formats.h"

#include <ctype.h>

enum { FIELDS, SIZE, TYPE, COUNT, LISTS, WIDTH = LISTS, HEIGHT, POINTS, DATA, KEYWORDS };

static const char *const NAMES[KEYWORDS] = {"FIELDS", "SIZE",   "TYPE",   "COUNT",
                                            "WIDTH",  "HEIGHT", "POINTS", "DATA"};

static const sheaf_scalar_name TYPES[] = {
    {"F4", SHEAF_F32}, {"F8", SHEAF_F64}, {"I1", SHEAF_I8},         {"I2", SHEAF_I16},
    {"I4", SHEAF_I32}, {"I8", SHEAF_I64}, {"U1", SHEAF_U8},         {"U2", SHEAF_U16},
    {"U4", SHEAF_U32}, {"U8", SHEAF_U64}, {NULL, SHEAF_SCALAR_NONE}};

/* In the list of FIELDS, beside the axes and SHEAF_NO_AXIS: the name "_". */
enum { PADDING = -2 };

typedef struct declared {
    bool seen[KEYWORDS];
    uint64_t values[KEYWORDS]; /* For a list, its length. */
    int16_t lists[LISTS][SHEAF_MAX_PROPERTIES];
} declared;

static sheaf_status refuse_size(const sheaf_input *in) {
    return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT, "a point has more values than the limit of %d",
                        SHEAF_MAX_PROPERTIES);
}

static sheaf_status take_count(const sheaf_words *words, int keyword, uint64_t *count) {
    if (!sheaf_words_count(words, count))
        return SHEAF_BAD_LINE(words, "%s has '%.40s', which is not a count", NAMES[keyword],
                              words->word);
    return SHEAF_OK;
}

static sheaf_status take_item(const sheaf_words *words, int keyword, int16_t *item) {
    uint64_t count = 0;
    if (keyword == FIELDS) {
        *item = (int16_t)(sheaf_words_is(words, "_") ? PADDING : sheaf_words_axis(words));
    } else if (keyword == TYPE) {
        *item = (int16_t)(words->word[1] ? '?' : toupper((unsigned char)*words->word));
    } else {
        SHEAF_TRY(take_count(words, keyword, &count));
        if (count > SHEAF_MAX_PROPERTIES)
            return refuse_size(words->in);
        *item = (int16_t)count;
    }
    return SHEAF_OK;
}

static sheaf_status read_list(sheaf_words *words, int keyword, declared *pcd) {
    for (uint64_t *length = &pcd->values[keyword];; ++*length) {
        SHEAF_TRY(sheaf_words_next(words));
        if (!*words->word || *words->word == '#')
            return SHEAF_OK;
        if (*length == SHEAF_MAX_PROPERTIES)
            return refuse_size(words->in);
        SHEAF_TRY(take_item(words, keyword, &pcd->lists[keyword][*length]));
    }
}

static sheaf_status read_encoding(sheaf_words *words, sheaf_schema *header) {
    header->text = sheaf_words_is(words, "ascii");
    header->compressed = sheaf_words_is(words, "binary_compressed");
    if (!header->text && !header->compressed && !sheaf_words_is(words, "binary"))
        return SHEAF_BAD_LINE(words, "DATA '%.40s' is not ascii, binary or binary_compressed",
                              words->word);
    return SHEAF_OK;
}

/* The viewpoint is where the sensor stood. As in PCL, it does not move the points. */
static sheaf_status read_line(sheaf_words *words, declared *pcd, sheaf_schema *header) {
    if (*words->word == '#' || sheaf_words_is(words, "VERSION") ||
        sheaf_words_is(words, "VIEWPOINT"))
        return SHEAF_OK;
    int keyword = FIELDS;
    while (keyword < KEYWORDS && !sheaf_words_is(words, NAMES[keyword]) &&
           !sheaf_words_is(words, "COLUMNS")) /* An old name for FIELDS. */
        keyword++;
    if (keyword == KEYWORDS) {
        SHEAF_TRY(sheaf_input_expect(words->in, 1, "the header"));
        return SHEAF_BAD_LINE(words, "'%.40s' is not a PCD keyword, and DATA has not come",
                              words->word);
    }
    if (pcd->seen[keyword])
        return SHEAF_BAD_LINE(words, "%s comes a second time", NAMES[keyword]);
    pcd->seen[keyword] = true;
    if (keyword < LISTS)
        return read_list(words, keyword, pcd);
    SHEAF_TRY(sheaf_words_expect(words, "the value"));
    return keyword == DATA ? read_encoding(words, header)
                           : take_count(words, keyword, &pcd->values[keyword]);
}

/* Old versions have only FIELDS, each one float32. */
static sheaf_status add_field(const sheaf_input *in, const declared *pcd, int field,
                              sheaf_schema *header) {
    int axis = pcd->lists[FIELDS][field], count = pcd->seen[COUNT] ? pcd->lists[COUNT][field] : 1;
    char type[16];
    snprintf(type, sizeof type, "%c%d", pcd->seen[TYPE] ? pcd->lists[TYPE][field] : 'F',
             pcd->seen[SIZE] ? pcd->lists[SIZE][field] : 4);
    sheaf_scalar scalar = sheaf_scalar_find(TYPES, type);
    if (!scalar)
        return SHEAF_MALFORMED(in, "field %d has TYPE %c and SIZE %s, which is not a PCD type",
                               field + 1, *type, type + 1);
    if (axis == PADDING && header->compressed) /* PCL does not store it there. */
        return SHEAF_OK;
    if (axis >= 0 && (count != 1 || header->axes[axis]))
        return SHEAF_MALFORMED(in, "coordinate %c %s", 'x' + axis,
                               count != 1 ? "has a COUNT other than 1" : "is declared twice");
    if (axis >= 0)
        header->axes[axis] = scalar;
    if (header->property_count + count > SHEAF_MAX_PROPERTIES)
        return refuse_size(in);
    for (int i = 0; i < count; i++)
        header->properties[header->property_count++] =
            (sheaf_property){.value = scalar, .axis = axis >= 0 ? axis : SHEAF_NO_AXIS};
    return SHEAF_OK;
}

static sheaf_status count_points(const sheaf_input *in, const declared *pcd, uint64_t *count) {
    uint64_t width = pcd->values[WIDTH], height = pcd->seen[HEIGHT] ? pcd->values[HEIGHT] : 1;
    *count = pcd->values[POINTS];
    if (!pcd->seen[WIDTH])
        return pcd->seen[POINTS] ? SHEAF_OK
                                 : SHEAF_MALFORMED(in, "the header has neither WIDTH nor POINTS");
    if (__builtin_mul_overflow(width, height, count) ||
        (pcd->seen[POINTS] && *count != pcd->values[POINTS]))
        return SHEAF_MALFORMED(in,
                               "WIDTH %" PRIu64 " times HEIGHT %" PRIu64 " is not POINTS %" PRIu64,
                               width, height, pcd->values[POINTS]);
    return SHEAF_OK;
}

static sheaf_status describe(const sheaf_input *in, const declared *pcd, sheaf_schema *header) {
    for (int list = SIZE; list < LISTS; list++)
        if (pcd->seen[list] && pcd->values[list] != pcd->values[FIELDS])
            return SHEAF_MALFORMED(in, "%s has %" PRIu64 " entries, but FIELDS has %" PRIu64,
                                   NAMES[list], pcd->values[list], pcd->values[FIELDS]);
    for (int field = 0; field < (int)pcd->values[FIELDS]; field++)
        SHEAF_TRY(add_field(in, pcd, field, header));
    if (!header->axes[0] || !header->axes[1])
        return SHEAF_MALFORMED(in, "FIELDS has no %c", header->axes[0] ? 'y' : 'x');
    header->elements[0] = (sheaf_element){.rows_name = "points",
                                          .first = header->properties,
                                          .end = header->properties + header->property_count};
    header->vertex = header->elements;
    header->element_count = 1;
    return count_points(in, pcd, &header->elements[0].rows);
}

static sheaf_status read_header(sheaf_words *words, sheaf_schema *header, sheaf_cloud *cloud) {
    sheaf_input *in = words->in;
    const char *content = sheaf_content_signature(in);
    if (content && *in->next != '#')
        return sheaf_content_refuse(in, "PCD", content);
    SHEAF_TRY(sheaf_content_pass_mark(in));

    declared pcd = {0};
    bool lone_cr = false;
    while (!pcd.seen[DATA]) {
        SHEAF_TRY(sheaf_words_next_line(words));
        SHEAF_TRY(read_line(words, &pcd, header));
        SHEAF_TRY(sheaf_words_skip_rest(words));
        lone_cr |= !pcd.seen[DATA] && sheaf_words_at_lone_cr(words);
    }
    SHEAF_TRY(describe(in, &pcd, header));
    SHEAF_NAME_FORMAT(cloud, "PCD, %s%s",
                      header->text         ? "text"
                      : header->compressed ? "compressed"
                                           : "binary",
                      pcd.values[HEIGHT] > 1 ? ", organised" : "");
    return header->text ? SHEAF_OK : sheaf_words_reach_binary(words, lone_cr);
}

sheaf_status sheaf_read_pcd(sheaf_input *in, sheaf_cloud *cloud) {
    return sheaf_elements_read(in, read_header, cloud);
}

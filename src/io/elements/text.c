/* Elements in text, a row a line. Of a vertex only the coordinates and list lengths are parsed,
 * and the other values are counted. Of the other elements only the rows are counted. */
#include "io/elements/elements.h"

typedef struct reader {
    sheaf_words *words;
    sheaf_cloud *cloud;
    sheaf_marks marks;
} reader;

static sheaf_status read_coordinate(reader *r, const sheaf_property *property, int64_t row) {
    sheaf_words *words = r->words;
    double value = 0;
    const unsigned char *word = (const unsigned char *)words->word;
    if (!sheaf_number_read((sheaf_span){word, word + strlen(words->word)},
                           property->value == SHEAF_F32, &r->marks, words->line, &value))
        return SHEAF_BAD_LINE(
            words, "%c is '%.40s', which is not a number%s", 'x' + property->axis, words->word,
            strpbrk(words->word, ",;") ? ": the format separates values with spaces" : "");
    if (!sheaf_scalar_is_float(property->value)) {
        bool narrow = sheaf_scalar_type(property->value) == SHEAF_FLOAT32;
        if (value != trunc(value) || (narrow && fabs(value) > UINT16_MAX))
            return SHEAF_BAD_LINE(words, "%c is '%.40s', which its integer type cannot hold",
                                  'x' + property->axis, words->word);
        SHEAF_TRY(sheaf_check_integer(words->in, row, value));
    }
    sheaf_cloud_set(r->cloud, row, property->axis, value);
    return SHEAF_OK;
}

static sheaf_status expect_value(const sheaf_words *words, const sheaf_element *element) {
    if (*words->word)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_input_expect(words->in, 1, element->rows_name));
    return SHEAF_BAD_LINE(words, "fewer values than the header declares for %s",
                          element->rows_name);
}

/* From the list's length to its last value. */
static sheaf_status skip_list(sheaf_words *words, const sheaf_element *element) {
    uint64_t length = 0;
    if (!sheaf_words_count(words, &length))
        return SHEAF_BAD_LINE(words, "'%.40s' is not the length of a list in the %s", words->word,
                              element->rows_name);
    for (uint64_t i = 0; i < length; i++) {
        SHEAF_TRY(sheaf_words_next(words));
        SHEAF_TRY(expect_value(words, element));
    }
    return SHEAF_OK;
}

sheaf_status sheaf_elements_start_row(sheaf_words *words) {
    for (;;) {
        SHEAF_TRY(sheaf_words_next_line(words));
        if (*words->word != '#' && !sheaf_words_is(words, "comment"))
            return SHEAF_OK;
        SHEAF_TRY(sheaf_words_skip_rest(words));
    }
}

static sheaf_status read_row(reader *r, const sheaf_element *element, int64_t row) {
    sheaf_words *words = r->words;
    SHEAF_TRY(sheaf_elements_start_row(words));
    for (const sheaf_property *p = element->first; p < element->end; p++) {
        SHEAF_TRY(expect_value(words, element));
        if (p->length)
            SHEAF_TRY(skip_list(words, element));
        else if (p->axis != SHEAF_NO_AXIS)
            SHEAF_TRY(read_coordinate(r, p, row));
        SHEAF_TRY(sheaf_words_next(words));
    }
    if (*words->word && *words->word != '#')
        return SHEAF_BAD_LINE(words, "more values than the header declares for %s",
                              element->rows_name);
    return sheaf_words_skip_rest(words);
}

static sheaf_status skip_row(sheaf_words *words, const sheaf_element *element, int64_t *values) {
    SHEAF_TRY(sheaf_elements_start_row(words));
    SHEAF_TRY(expect_value(words, element));
    uint64_t length = 0;
    bool list = element->first->length && sheaf_words_count(words, &length);
    for (*values = 0; *words->word; ++*values)
        SHEAF_TRY(sheaf_words_next(words));
    bool is_short = list && (uint64_t)*values <= length;
    return is_short ? sheaf_input_expect(words->in, 1, element->rows_name) : SHEAF_OK;
}

sheaf_status sheaf_elements_read_text(sheaf_words *words, const sheaf_schema *header,
                                      sheaf_cloud *cloud) {
    reader r = {.words = words, .cloud = cloud, .marks.given = cloud->options.decimal};
    const sheaf_element *vertex = header->vertex;
    int64_t next_width = 0; /* The values in the row that follows the last vertex. */
    for (const sheaf_element *e = header->elements; e < header->elements + header->element_count;
         e++) {
        if (e->first == e->end)
            continue; /* Its rows are empty lines. */
        for (int64_t row = 0, values = 0; row < (int64_t)e->rows; row++) {
            SHEAF_TRY(e == vertex ? read_row(&r, e, row) : skip_row(words, e, &values));
            if (e > vertex && !next_width)
                next_width = values;
        }
    }
    /* Rows left over could mean vertices left out, unless the vertices were seen to end. */
    bool ended =
        vertex == header->elements && next_width && next_width != vertex->end - vertex->first;
    SHEAF_TRY(sheaf_elements_start_row(words));
    if (*words->word && !ended)
        return SHEAF_BAD_LINE(words, "'%.40s' follows the last row that the header declares",
                              words->word);
    return sheaf_marks_check(words->in, r.marks);
}

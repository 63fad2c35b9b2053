/* The vertices of a PLY file in any encoding, each as the row that little-endian PLY would have. */
#include "io/cursor.h"

#include "io/ply/ply.h"

static sheaf_status parse_value(sheaf_cursor *c, const char *name, sheaf_scalar scalar,
                                uint8_t *to) {
    sheaf_words *words = &c->ply.words;
    const unsigned char *word = (const unsigned char *)words->word;
    double value = 0;
    if (!sheaf_number_read((sheaf_span){word, word + strlen(words->word)}, scalar == SHEAF_F32,
                           &c->ply.marks, words->line, &value) ||
        !sheaf_store(to, scalar, value))
        return SHEAF_BAD_LINE(words, "%.40s is '%.40s', which its type cannot hold", name,
                              words->word);
    return sheaf_words_next(words);
}

/* Adds one number to the record. */
static sheaf_status take_value(sheaf_cursor *c, const char *name, sheaf_scalar scalar) {
    size_t size = sheaf_scalar_size(scalar);
    if (c->size + size > sizeof c->record)
        return SHEAF_REFUSE(&c->in, SHEAF_ERROR_LIMIT, "a row has more bytes than the limit of %zu",
                            sizeof c->record);
    uint8_t *to = c->record + c->size;
    c->size += size;
    if (c->ply.schema.text)
        return parse_value(c, name, scalar, to);
    SHEAF_TRY(sheaf_input_need(&c->in, size, "the rows"));
    sheaf_store_bits(to, size, sheaf_load_bits(c->in.next, size, c->ply.schema.big_endian));
    c->in.next += size;
    return SHEAF_OK;
}

static sheaf_status read_row(sheaf_cursor *c, const sheaf_element *element) {
    bool text = c->ply.schema.text, vertex = element == c->ply.schema.vertex;
    if (text)
        SHEAF_TRY(sheaf_elements_start_row(&c->ply.words));
    c->size = 0;
    for (const sheaf_property *p = element->first; p < element->end && (vertex || !text); p++) {
        size_t offset = c->size;
        double length = 1;
        if (p->length) {
            SHEAF_TRY(take_value(c, p->name, p->length));
            length = sheaf_load(c->record + offset, p->length, false);
        }
        for (int taken = 0; taken < length; taken++)
            SHEAF_TRY(take_value(c, p->name, p->value));
        if (vertex) {
            c->attributes[p - element->first].offset = offset;
            c->attributes[p - element->first].size = c->size - offset;
        }
    }
    return text ? sheaf_words_skip_rest(&c->ply.words) : SHEAF_OK;
}

sheaf_status sheaf_ply_cursor_open(sheaf_cursor *c) {
    const sheaf_schema *schema = &c->ply.schema;
    c->ply.words = (sheaf_words){.in = &c->in, .line = 1};
    c->ply.marks.given = c->options.decimal;
    SHEAF_TRY(sheaf_ply_read_header(&c->ply.words, &c->ply.schema, &(sheaf_cloud){0}));
    c->ply.header_end = sheaf_input_offset(&c->in);
    c->count = (int64_t)schema->vertex->rows;
    for (const sheaf_property *p = schema->vertex->first; p < schema->vertex->end; p++) {
        sheaf_attribute *a = &c->attributes[c->attribute_count++];
        *a = (sheaf_attribute){.scalar = p->value, .length = p->length, .scale = 1};
        memcpy(a->name, p->name, sizeof a->name);
    }
    for (const sheaf_element *e = schema->elements; e < schema->vertex; e++)
        for (uint64_t row = 0; row < e->rows && e->first < e->end; row++)
            SHEAF_TRY(read_row(c, e));
    return SHEAF_OK;
}

sheaf_status sheaf_ply_cursor_read(sheaf_cursor *c) {
    return read_row(c, c->ply.schema.vertex);
}

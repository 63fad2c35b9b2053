#include "io/text/xyz_keys.h"

#include <stdlib.h>

static bool at_one_of(sheaf_span text, const char *bytes) {
    return text.at < text.end && *text.at && strchr(bytes, *text.at);
}

/* Takes the next item of a list, whose items any run of `gaps` divides. It is empty at the end. */
static sheaf_span take_item(sheaf_span *text, const char *gaps) {
    while (at_one_of(*text, gaps))
        text->at++;
    sheaf_span item = {text->at, text->at};
    while (text->at < text->end && !at_one_of(*text, gaps))
        item.end = ++text->at;
    return item;
}

/* Takes a key or a value: a bare word, or all up to its closing quote or bracket. */
static sheaf_span take_token(sheaf_span *text) {
    while (at_one_of(*text, " \t="))
        text->at++;
    if (!at_one_of(*text, "\"'[{"))
        return take_item(text, " \t=");
    sheaf_span token = {text->at++, NULL};
    int open = *token.at, close = open == '[' ? ']' : open == '{' ? '}' : open;
    for (int depth = 1; depth && text->at < text->end; text->at++) {
        if (*text->at == '\\' && text->at + 1 < text->end)
            text->at++;
        else
            depth += *text->at == close ? -1 : *text->at == open;
    }
    token.end = text->at;
    return token;
}

/* A free comment may say "lattice = 5.43", so a key counts only with a value of its own form. */
sheaf_xyz_keys sheaf_xyz_find_keys(sheaf_span comment) {
    sheaf_xyz_keys found = {0};
    while (comment.at < comment.end) {
        sheaf_span key = take_token(&comment);
        while (at_one_of(comment, " \t"))
            comment.at++;
        if (!at_one_of(comment, "="))
            continue;
        sheaf_span value = take_token(&comment);
        if (sheaf_name_is(key, " properties ") &&
            memchr(value.at, ':', (size_t)(value.end - value.at)))
            found.properties = value;
        else if (sheaf_name_is(key, " lattice ") && at_one_of(value, "\"'[{"))
            found.lattice = value;
        else if (sheaf_name_is(key, " pbc "))
            found.pbc = value;
    }
    return found;
}

#define ARRAY_GAPS " \t,\"'[]{}"

bool sheaf_xyz_read_lattice(sheaf_span value, double cell[SHEAF_AXES * SHEAF_AXES]) {
    double numbers[SHEAF_AXES * SHEAF_AXES];
    int count = 0;
    for (sheaf_span item; !sheaf_span_is_empty(item = take_item(&value, ARRAY_GAPS)); count++)
        if (count == SHEAF_AXES * SHEAF_AXES ||
            !sheaf_number_read(item, false, &(sheaf_marks){0}, 1, &numbers[count]) ||
            !isfinite(numbers[count]))
            return false;
    for (int i = 0; i < count; i++)
        cell[count == SHEAF_AXES ? i * (SHEAF_AXES + 1) : i] = numbers[i];
    return count == SHEAF_AXES || count == SHEAF_AXES * SHEAF_AXES;
}

bool sheaf_xyz_read_pbc(sheaf_span value, uint32_t *periodic) {
    int count = 0;
    *periodic = 0;
    for (sheaf_span item; !sheaf_span_is_empty(item = take_item(&value, ARRAY_GAPS)); count++) {
        if (count == SHEAF_AXES || !sheaf_name_is(item, " t true 1 f false 0 "))
            return false;
        *periodic |= (uint32_t)sheaf_name_is(item, " t true 1 ") << count;
    }
    if (count == 1)
        *periodic *= (1U << SHEAF_AXES) - 1;
    return count == 1 || count == SHEAF_AXES;
}

bool sheaf_xyz_read_properties(sheaf_span value, int *width, int *first) {
    static const char GAPS[] = ":\"'";
    *width = 0;
    *first = -1;
    for (sheaf_span name; !sheaf_span_is_empty(name = take_item(&value, GAPS));) {
        sheaf_span type = take_item(&value, GAPS), size = take_item(&value, GAPS);
        long columns = sheaf_span_is_whole(size) ? strtol((const char *)size.at, NULL, 10) : 0;
        if (!sheaf_name_is(type, " s i r l ") || columns < 1 ||
            columns > SHEAF_MAX_COLUMNS - *width)
            return false;
        if (sheaf_name_is(name, " pos positions ") && columns == SHEAF_AXES)
            *first = *width;
        *width += (int)columns;
    }
    return *first >= 0;
}

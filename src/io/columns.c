/* Names are compared by their letters and digits in lower case, so "//X", "x (m)" and "X_COORD"
 * are all x. A list of words is one string, with a space on both sides of each. */
#include "io/columns.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { NAME = 32, NOWHERE = -1 };

#define UNITS " m mm cm km um nm in ft usft feet meter meters metre metres kpc mpc px "
#define LONGITUDES " longitude lon long lng "
#define LATITUDES " latitude lat "
#define INDICES " id index idx no nr num number fid objectid point pointid pt row n unnamed0 "

/* A name of the first rank wins, so that "height" can be an attribute beside "z". */
static const char *const AXIS_NAMES[][SHEAF_AXES] = {
    {" x ", " y ", " z "},
    {" easting east points0 rechtswert ", " northing north points1 hochwert ",
     " elevation elev height altitude alt points2 "},
    {" e ", " n ", " h "},
    {LONGITUDES, LATITUDES, " h "},
    {" px ", " py ", " pz "}};
/* The later ranks are coordinates only among their own kind, not beside "x". */
enum { RANKS = sizeof AXIS_NAMES / sizeof *AXIS_NAMES, FREE_RANKS = 2 };

static bool listed(const char *list, const char *word, size_t length) {
    for (const char *end = NULL; (end = strchr(++list, ' ')); list = end)
        if ((size_t)(end - list) == length && memcmp(list, word, length) == 0)
            return true;
    return false;
}

/* Stops at a bracket after the name. A name that is too long is cut, and matches nothing. */
static size_t simplify(sheaf_span name, char simple[NAME]) {
    size_t length = 0;
    for (; name.at < name.end && length < NAME - 1; name.at++) {
        if (length && (*name.at == '(' || *name.at == '['))
            break;
        if (isalnum(*name.at) || !isascii(*name.at))
            simple[length++] = (char)tolower(*name.at);
    }
    simple[length] = '\0';
    return length;
}

bool sheaf_name_is(sheaf_span name, const char *list) {
    char simple[NAME];
    return listed(list, simple, simplify(name, simple));
}

/* Whether the name is one of the `stems`, with one of the `affixes` before or after it. */
static bool has_affix(const char *simple, const char *stems, const char *affixes) {
    size_t length = strlen(simple);
    for (size_t cut = 1; cut < length; cut++)
        if ((listed(stems, simple, cut) && listed(affixes, simple + cut, length - cut)) ||
            (listed(affixes, simple, cut) && listed(stems, simple + cut, length - cut)))
            return true;
    return false;
}

static bool names_axis(sheaf_span name, const char *stems) {
    char simple[NAME];
    size_t length = simplify(name, simple);
    if (listed(stems, simple, length))
        return true;
    if (has_affix(simple, stems, " pos position point coord coordinate utm "))
        return true;
    /* A unit must be set apart, as in "x_m", or "xmin" and "nm" would be coordinates. */
    const unsigned char *unit = name.end;
    while (unit > name.at && isalpha(unit[-1]))
        unit--;
    return sheaf_name_is((sheaf_span){unit, name.end}, UNITS) &&
           sheaf_name_is((sheaf_span){name.at, unit}, stems);
}

static void claim(sheaf_columns *found, int place, int column) {
    found->twice |= found->at[place] != NOWHERE;
    found->at[place] = column;
}

static bool find_axes(const sheaf_row *header, sheaf_columns *found) {
    if (header->filled < 2) /* As every row is, when it is split at the wrong separator. */
        return false;
    for (int axis = 0, rank_of_x = 0; axis < SHEAF_AXES; axis++) {
        for (int rank = 0; rank < RANKS && found->at[axis] == NOWHERE; rank++) {
            bool beside_easting = rank == FREE_RANKS && rank_of_x == 1;
            if (axis == 0)
                rank_of_x = rank;
            if (rank >= FREE_RANKS && rank != rank_of_x && !beside_easting)
                continue;
            for (int column = 0; column < header->filled; column++)
                if (names_axis(header->cells[column], AXIS_NAMES[rank][axis]))
                    claim(found, axis, column);
        }
        if (found->at[axis] == NOWHERE)
            break;
        found->count++;
    }
    return found->count >= 2;
}

static bool find_bounds(const sheaf_row *header, int width, sheaf_columns *found) {
    int dims = width / 2;
    for (int column = 0; column < header->filled; column++) {
        char simple[NAME];
        simplify(header->cells[column], simple);
        for (int axis = 0; axis < SHEAF_AXES; axis++) {
            const char *stem = AXIS_NAMES[0][axis];
            bool least = has_affix(simple, stem, " min lo low lower ");
            bool greatest = has_affix(simple, stem, " max hi high upper ");
            if (!least && !greatest && !has_affix(simple, stem, " 0 1 2 "))
                continue;
            if (axis >= dims)
                return false;
            bool second = greatest || (!least && found->at[axis] != NOWHERE);
            claim(found, axis + second * dims, column);
        }
    }
    while (found->count < width && found->at[found->count] != NOWHERE)
        found->count++;
    if (found->twice) /* The header is recognised so that it can be refused. */
        for (; found->count < width; found->count++)
            found->at[found->count] = 0;
    return found->count == width;
}

static bool same_name(sheaf_span a, sheaf_span b) {
    return a.end - a.at == b.end - b.at &&
           strncasecmp((const char *)a.at, (const char *)b.at, (size_t)(a.end - a.at)) == 0;
}

/* A name as typed wins over one that only has the same letters. */
static bool find_wanted(const sheaf_row *header, sheaf_columns *found) {
    for (int i = 0; i < found->count; i++) {
        char wanted[NAME], simple[NAME];
        bool simplified = simplify(found->names[i], wanted);
        for (int loose = 0; loose <= simplified && found->at[i] == NOWHERE; loose++)
            for (int column = 0; column < header->filled; column++)
                if (loose ? simplify(header->cells[column], simple) && strcmp(simple, wanted) == 0
                          : same_name(header->cells[column], found->names[i]))
                    claim(found, i, column);
        if (found->at[i] == NOWHERE)
            return false;
    }
    return true;
}

bool sheaf_columns_find(const sheaf_row *header, const sheaf_columns *wanted, int table_width,
                        sheaf_columns *found) {
    if (wanted->by_name) {
        *found = *wanted;
        return find_wanted(header, found);
    }
    *found = (sheaf_columns){.by_name = true};
    for (int i = 0; i < SHEAF_MAX_TABLE_WIDTH; i++)
        found->at[i] = NOWHERE;
    if (!table_width)
        return find_axes(header, found);
    return table_width % 2 == 0 && find_bounds(header, table_width, found);
}

bool sheaf_name_is_index(sheaf_span name) {
    return sheaf_name_is(name, " " INDICES);
}

bool sheaf_name_is_attribute(sheaf_span name) {
    return sheaf_name_is_index(name) ||
           sheaf_name_is(name,
                         " intensity reflectance red radius weight mass label class classification "
                         "cluster count value time timestamp nx ");
}

static bool has_word(sheaf_span name, const char *list) {
    for (sheaf_span word = {name.at, name.at}; word.at < name.end; word.at = ++word.end) {
        while (word.end < name.end && isalpha(*word.end))
            word.end++;
        if (sheaf_name_is(word, list))
            return true;
    }
    return false;
}

bool sheaf_name_suggests_z(sheaf_span name) {
    return has_word(name, " z depth up ") || has_word(name, AXIS_NAMES[1][2]);
}

static bool is_in_degrees(sheaf_span name) {
    char simple[NAME];
    simplify(name, simple);
    return has_word(name, LONGITUDES) || has_word(name, LATITUDES) ||
           has_word(name, " deg degree degrees ") || strstr(simple, "longitude") ||
           strstr(simple, "latitude") ||
           memmem(name.at, (size_t)(name.end - name.at), "\xC2\xB0", 2);
}

bool sheaf_name_is_prose(sheaf_span name) {
    return sheaf_name_is(name, "  an the of by from in for with and is are cloud ") ||
           strchr(":,!", name.end[-1]);
}

bool sheaf_names_are_placeholders(const sheaf_row *header, const sheaf_columns *columns) {
    static const char STEMS[] = "  v x c f p col column var field dim axis coord pc umap tsne ";
    long last = 0;
    for (int i = 0; i < columns->count; i++) {
        char simple[NAME];
        if (columns->at[i] >= header->filled)
            return false;
        size_t length = simplify(header->cells[columns->at[i]], simple);
        size_t stem = strcspn(simple, "0123456789");
        char *end = NULL;
        long number = strtol(simple + stem, &end, 10);
        if (length == 1 && stem == 1)
            number = columns->count == 1 && *simple == 'x' ? 0 : *simple - 'a';
        else if (stem == length || *end || !listed(STEMS, simple, stem))
            return false;
        /* The count starts here, or in the first column. */
        if (i ? number - 1 != last : number < 0 || number > columns->at[0] + 1)
            return false;
        last = number;
    }
    return true;
}

bool sheaf_name_is_unit(sheaf_span name) {
    return sheaf_name_is(name, UNITS) ||
           (name.end - name.at > 1 && *name.at == '-' && sheaf_name_is(name, "  "));
}

static sheaf_status parse_item(const sheaf_input *in, sheaf_span item, sheaf_columns *columns) {
    if (sheaf_span_is_empty(item))
        return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT, "--columns has an empty item");
    long number = sheaf_span_is_whole(item) ? strtol((const char *)item.at, NULL, 10) : NOWHERE;
    if (number == 0 || number > SHEAF_MAX_COLUMNS)
        return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT,
                            "--columns has %.*s, but columns are numbered from 1 to %d",
                            SHEAF_QUOTE(item), SHEAF_MAX_COLUMNS);
    for (int i = 0; i < columns->count; i++)
        if (same_name(columns->names[i], item))
            return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT, "--columns has %.*s twice",
                                SHEAF_QUOTE(item));
    columns->by_name |= number == NOWHERE;
    columns->names[columns->count] = item;
    columns->at[columns->count++] = number == NOWHERE ? NOWHERE : (int)number - 1;
    return SHEAF_OK;
}

sheaf_status sheaf_columns_parse(const sheaf_input *in, const sheaf_cloud *cloud,
                                 sheaf_columns *columns) {
    *columns = (sheaf_columns){0};
    const char *list = cloud->options.columns;
    int most = cloud->table_width ? cloud->table_width : SHEAF_AXES;
    for (bool more = list; more; more = *list++) {
        if (columns->count == most)
            return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT, "--columns has more than %d items", most);
        const char *start = list + strspn(list, " ");
        const char *end = list = start + strcspn(start, ",");
        while (end > start && end[-1] == ' ')
            end--;
        SHEAF_TRY(parse_item(
            in, (sheaf_span){(const unsigned char *)start, (const unsigned char *)end}, columns));
    }
    if (columns->count && columns->count < cloud->table_width)
        return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT, "--columns has fewer than %d items", most);
    return SHEAF_OK;
}

int sheaf_columns_last(const sheaf_columns *columns) {
    int last = 0;
    for (int i = 0; i < columns->count; i++)
        last = columns->at[i] > last ? columns->at[i] : last;
    return last;
}

sheaf_status sheaf_columns_accept(const sheaf_input *in, sheaf_cloud *cloud,
                                  const sheaf_columns *columns, const sheaf_row *header) {
    for (int axis = 0; axis < columns->count && !cloud->table_width; axis++) {
        cloud->details.columns[axis] = columns->at[axis] + 1;
        if (!header || columns->at[axis] >= header->filled)
            continue;
        sheaf_span name = header->cells[columns->at[axis]];
        snprintf(cloud->details.names[axis], sizeof *cloud->details.names, "%.*s",
                 SHEAF_QUOTE(name));
        if (is_in_degrees(name) && !cloud->options.degrees)
            return SHEAF_MALFORMED(in, "the column '%.*s' is " SHEAF_IN_DEGREES, SHEAF_QUOTE(name));
    }
    return SHEAF_OK;
}

sheaf_status sheaf_columns_choose(const sheaf_input *in, sheaf_cloud *cloud, int available,
                                  sheaf_columns *columns) {
    SHEAF_TRY(sheaf_columns_parse(in, cloud, columns));
    for (int i = 0; i < columns->count; i++)
        if (columns->at[i] == NOWHERE || columns->at[i] >= available)
            return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT,
                                "--columns has %.*s, but the file's columns are numbered 1 to %d",
                                SHEAF_QUOTE(columns->names[i]), available);
    if (columns->count)
        return sheaf_columns_accept(in, cloud, columns, NULL);
    if (cloud->table_width && available != cloud->table_width)
        return SHEAF_MALFORMED(in, "has %d columns, not %d", available, cloud->table_width);
    columns->count = cloud->table_width || available < SHEAF_AXES ? available : SHEAF_AXES;
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = i;
    return sheaf_columns_accept(in, cloud, columns, NULL);
}

sheaf_layout sheaf_columns_layout(const sheaf_columns *columns, int available,
                                  sheaf_scalar scalar) {
    size_t size = sheaf_scalar_size(scalar);
    sheaf_layout layout = {.size = available * size};
    for (int i = 0; i < columns->count; i++)
        layout.axes[i] = (sheaf_field){.scalar = scalar, .offset = columns->at[i] * size};
    return layout;
}

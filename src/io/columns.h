/* Which columns hold the coordinates: those that the user chose, or that a header names. */
#ifndef SHEAF_IO_COLUMNS_H
#define SHEAF_IO_COLUMNS_H

#include "io/cells.h"
#include "io/records.h"

typedef struct sheaf_columns {
    int count;
    int at[SHEAF_MAX_TABLE_WIDTH]; /* Counted from 0, or -1 for a name not yet found. */
    sheaf_span names[SHEAF_MAX_TABLE_WIDTH];
    bool by_name; /* Some were chosen or found by name. */
    bool twice;   /* One of those names is on two columns. */
} sheaf_columns;

/* Parses the option `columns`. Without it the count is zero. */
sheaf_status sheaf_columns_parse(const sheaf_input *in, const sheaf_cloud *cloud,
                                 sheaf_columns *columns);

/* The rightmost of them. */
int sheaf_columns_last(const sheaf_columns *columns);

/* Notes in the cloud that these columns are read, unless the header, which may be NULL, shows them
 * to be in degrees. */
sheaf_status sheaf_columns_accept(const sheaf_input *in, sheaf_cloud *cloud,
                                  const sheaf_columns *columns, const sheaf_row *header);

/* Chooses and accepts the columns to read of `available` that have no names. */
sheaf_status sheaf_columns_choose(const sheaf_input *in, sheaf_cloud *cloud, int available,
                                  sheaf_columns *columns);

/* Records of `available` values of one type. */
sheaf_layout sheaf_columns_layout(const sheaf_columns *columns, int available, sheaf_scalar scalar);

/* Whether the header has the names that are `wanted`. If none is, it must have x and y, or for a
 * table the bounds of boxes. */
bool sheaf_columns_find(const sheaf_row *header, const sheaf_columns *wanted, int table_width,
                        sheaf_columns *found);

/* Whether the name is that of something other than a coordinate, such as "intensity". */
bool sheaf_name_is_attribute(sheaf_span name);

/* Whether a word of it speaks of height, as in "Z_NAVD88" or "water depth". */
bool sheaf_name_suggests_z(sheaf_span name);

/* Whether the names over these columns only count them, as "V1", "V2" and "V3" or "a", "b" and "c"
 * do. */
bool sheaf_names_are_placeholders(const sheaf_row *header, const sheaf_columns *columns);

/* Whether it is a word of a sentence, and no name of a column. */
bool sheaf_name_is_prose(sheaf_span name);

/* Whether it is empty, or names the rows' numbers, as "id" does. */
bool sheaf_name_is_index(sheaf_span name);

/* Whether its letters and digits, in lower case, are one of a list such as " a b ". */
bool sheaf_name_is(sheaf_span name, const char *list);

/* Whether it is a unit of length or a rule of dashes, which can stand below a name. */
bool sheaf_name_is_unit(sheaf_span name);

#endif

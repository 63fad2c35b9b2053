/* Delimited text. A sample from the start of the file decides the separator (survey.c), then the
 * header and the columns (plan.c), and every row is held to that plan (read.c). Chemistry's XYZ
 * has a definition, and needs no sample (xyz.c). */
#ifndef SHEAF_IO_TEXT_H
#define SHEAF_IO_TEXT_H

#include "io/columns.h"

#include <inttypes.h>

/* The sample is one buffer, and at most this many rows that are neither empty nor comments. */
enum { SHEAF_SURVEY_ROWS = 1000 };

/* A row in the buffer. */
typedef struct sheaf_line {
    const unsigned char *at; /* NULL for no row. */
    int64_t line;
} sheaf_line;

/* The cells of one column. Of its numbers, "1" is an integer and "1.5" a fraction, but "1.0" is
 * neither. */
typedef struct sheaf_tally {
    int16_t words, numbers, integers, fractions;
} sheaf_tally;

/* How the sample looks with one separator. */
typedef struct sheaf_survey {
    int separator;
    sheaf_line header;   /* A row that names the columns to read, */
    sheaf_columns named; /* which are these, */
    bool confirmed;      /* and has numbers below those names. */

    /* Over the rows that have a number. */
    int rows;
    int numbers; /* At most three a row, so that free text cannot outweigh the coordinates. */
    int words;
    int width;   /* The cells of the last. */
    bool split;  /* Some row has several cells. */
    bool ragged; /* They differ in their number of cells. */
    bool holes;  /* Some cell is empty, and not at the end of its row. */

    /* The body is the rows after the header with the most numbers, again counting to three. */
    int body_numbers, body_rows, body_width;
    sheaf_line body;    /* Its first row. */
    sheaf_line heading; /* The last row above it that has no number. */
    sheaf_tally columns[SHEAF_MAX_COLUMNS];
} sheaf_survey;

/* The frame of an XYZ file that is being read. */
typedef struct sheaf_xyz_frame {
    int64_t line;   /* That of its count. Zero before the first frame. */
    int64_t first;  /* The points before it. */
    uint64_t atoms; /* What its count promises. */
    bool has_cell;
    uint32_t periodic;
    double cell[SHEAF_AXES * SHEAF_AXES];
} sheaf_xyz_frame;

typedef struct sheaf_text {
    sheaf_input *in;
    sheaf_cloud *cloud;
    int64_t line; /* That of in->next, counted from 1. */
    sheaf_row row;
    sheaf_marks marks;
    sheaf_columns wanted; /* By the user. */
    sheaf_survey survey;

    /* The plan. */
    sheaf_columns columns;
    int needed;     /* The cells of a row up to the last that is read. */
    int width;      /* The cells of a regular row. */
    int solid;      /* Its cells up to the first text or gap after those that are read. */
    int margin;     /* Leading columns that were passed over for being empty. */
    bool labelled;  /* Text comes before a cell that is read. */
    bool has_words; /* Some column is text. */
    bool numbered;  /* The user numbered the columns, so any row that has them will do. */

    int first_label;    /* The first point's, if that is one letter. */
    bool new_scan;      /* No point has followed the last count line yet. */
    uint64_t promised;  /* The sum of the count lines. */
    int64_t count_line; /* The last of them, or zero. */
    int64_t empty_line; /* The first row of empty cells since the last point, or zero. */

    sheaf_xyz_frame frame;
    bool extended; /* Some frame had keys. */
} sheaf_text;

#define SHEAF_BAD_ROW(text, line, format, ...)                                                     \
    SHEAF_MALFORMED((text)->in, "line %" PRId64 ": " format, line, __VA_ARGS__)

/* Refuses the row that was split last, quoting it before the cause. */
#define SHEAF_BAD_TEXT(text_, line, cause)                                                         \
    SHEAF_BAD_ROW(text_, line, "'%.*s' %s", SHEAF_QUOTE((text_)->row.text), cause)

static inline const sheaf_row *sheaf_text_split(sheaf_text *text, const unsigned char *at,
                                                int separator) {
    sheaf_row_split(&text->row, (sheaf_span){at, text->in->end}, separator);
    return &text->row;
}

/* Splits the row at *next and moves that on, unless the buffer does not hold all of it. */
bool sheaf_text_step(sheaf_text *text, int separator, sheaf_line *next, sheaf_line *here);

/* Refuses the row that was split last if it is past a limit. */
sheaf_status sheaf_text_check_size(const sheaf_text *text, int64_t line);

/* Takes the row that was split last if it is a count of the points that follow. */
bool sheaf_text_take_count(sheaf_text *text, int64_t line);

/* Finds the separator, and leaves its survey. */
sheaf_status sheaf_text_survey(sheaf_text *text);

/* Makes the plan, and moves to the first row of numbers. */
sheaf_status sheaf_text_plan(sheaf_text *text);

/* Gives every row that is left to `take_row`, and holds the points to the count lines. */
sheaf_status sheaf_text_read_rows(sheaf_text *text, sheaf_status (*take_row)(sheaf_text *));

/* Adds the point in the row that was split last, which must have all the columns. */
sheaf_status sheaf_text_append(sheaf_text *text);

/* Reads the file if it is chemistry's XYZ, and otherwise consumes nothing. */
sheaf_status sheaf_xyz_read(sheaf_text *text, bool *was_xyz);

#endif

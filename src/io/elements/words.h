/* Text as lines of words that blanks separate. A line ends in LF, CR LF or CR, and may be of any
 * length, since only one word is held at a time. */
#ifndef SHEAF_IO_ELEMENTS_WORDS_H
#define SHEAF_IO_ELEMENTS_WORDS_H

#include "io/numbers.h"

#include <inttypes.h>
#include <stdbool.h>

typedef struct sheaf_words {
    sheaf_input *in;
    int64_t line;  /* Counted from 1. */
    uint64_t stop; /* If not zero, text at or past this offset is a header over its limit. */
    char word[SHEAF_MAX_WORD + 1];
} sheaf_words;

#define SHEAF_BAD_LINE(words, format, ...)                                                         \
    SHEAF_MALFORMED((words)->in, "line %" PRId64 ": " format, (words)->line, __VA_ARGS__)

/* Reads the line's next word. At the line's end the word is empty, and the line is not left. */
sheaf_status sheaf_words_next(sheaf_words *words);

/* The same for a word of a header that must be there. `what` names it. */
sheaf_status sheaf_words_expect(sheaf_words *words, const char *what);

/* Passes over the rest of the line, up to its CR or LF. */
sheaf_status sheaf_words_skip_rest(sheaf_words *words);

/* Reads the next word from whichever line has one. At the end of the file the word is empty. */
sheaf_status sheaf_words_next_line(sheaf_words *words);

/* At the end of a header's first line, whether its lines end in CR alone. */
bool sheaf_words_at_lone_cr(const sheaf_words *words);

/* From the end of a header's last line, moves to the first byte of the binary data. */
sheaf_status sheaf_words_reach_binary(sheaf_words *words, bool lone_cr);

/* Whether the word is `text`, in any letter case. */
bool sheaf_words_is(const sheaf_words *words, const char *text);

/* Whether the word is all digits and fits in 64 bits. */
bool sheaf_words_count(const sheaf_words *words, uint64_t *count);

#endif

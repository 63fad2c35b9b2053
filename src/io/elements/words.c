#include "io/elements/words.h"

#include "io/content.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum { END_OF_FILE = -1, DOS_END_OF_FILE = 0x1A };

static bool is_line_end(int byte) {
    return byte == '\n' || byte == '\r';
}

/* Some writers pad a file with zeros, or end it with Ctrl-Z. */
static bool is_blank(int byte) {
    return byte == ' ' || byte == '\t' || byte == '\0' || byte == DOS_END_OF_FILE;
}

/* The byte at in->next, which is not consumed. */
static inline sheaf_status look(sheaf_words *words, int *byte) {
    sheaf_input *in = words->in;
    if (words->stop && sheaf_input_offset(in) >= words->stop)
        return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT,
                            "the header does not end within the limit of %" PRIu64 " bytes",
                            words->stop);
    SHEAF_TRY(sheaf_input_peek(in, 1));
    *byte = in->next < in->end ? *in->next : END_OF_FILE;
    return SHEAF_OK;
}

sheaf_status sheaf_words_next(sheaf_words *words) {
    sheaf_input *in = words->in;
    for (int byte = 0;; in->next++) {
        SHEAF_TRY(look(words, &byte));
        if (!is_blank(byte))
            break;
    }
    SHEAF_TRY(sheaf_input_peek(in, SHEAF_MAX_WORD + 1));
    const unsigned char *text = in->next;
    size_t length = 0, held = sheaf_input_buffered(in);
    for (; length < held && !is_blank(text[length]) && !is_line_end(text[length]); length++) {
        if (length == SHEAF_MAX_WORD)
            return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT,
                                "line %" PRId64 ": a word is longer than the limit of %d bytes",
                                words->line, SHEAF_MAX_WORD);
        words->word[length] = (char)text[length];
    }
    words->word[length] = '\0';
    in->next += length;
    return SHEAF_OK;
}

sheaf_status sheaf_words_skip_rest(sheaf_words *words) {
    for (int byte = 0;; words->in->next++) {
        SHEAF_TRY(look(words, &byte));
        if (byte == END_OF_FILE || is_line_end(byte))
            return SHEAF_OK;
    }
}

sheaf_status sheaf_words_next_line(sheaf_words *words) {
    sheaf_input *in = words->in;
    for (;;) {
        SHEAF_TRY(sheaf_words_next(words));
        if (*words->word || sheaf_input_left(in) == 0)
            return SHEAF_OK;
        SHEAF_TRY(sheaf_input_peek(in, 2));
        bool pair = sheaf_input_left(in) >= 2 && in->next[0] == '\r' && in->next[1] == '\n';
        in->next += pair ? 2 : 1;
        words->line++;
    }
}

sheaf_status sheaf_words_expect(sheaf_words *words, const char *what) {
    SHEAF_TRY(sheaf_words_next(words));
    if (*words->word)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_input_expect(words->in, 1, "the header"));
    return SHEAF_BAD_LINE(words, "%s is missing", what);
}

bool sheaf_words_at_lone_cr(const sheaf_words *words) {
    return sheaf_content_starts(words->in, "\r") && !sheaf_content_starts(words->in, "\r\n");
}

/* Binary data may start with the byte LF. So a CR takes the next LF with it only if the header's
 * lines do not end in CR alone. */
sheaf_status sheaf_words_reach_binary(sheaf_words *words, bool lone_cr) {
    sheaf_input *in = words->in;
    SHEAF_TRY(sheaf_input_peek(in, 2));
    if (sheaf_input_left(in))
        in->next += !lone_cr && sheaf_content_starts(in, "\r\n") ? 2 : 1;
    return SHEAF_OK;
}

bool sheaf_words_is(const sheaf_words *words, const char *text) {
    return strcasecmp(words->word, text) == 0;
}

bool sheaf_words_count(const sheaf_words *words, uint64_t *count) {
    char *end = NULL;
    errno = 0;
    *count = strtoull(words->word, &end, 10);
    return isdigit((unsigned char)*words->word) && !*end && !errno;
}

/* liblzf decodes only whole blocks, and a file has one, of up to 4 GiB. So that it fits in fixed
 * buffers it is cut between tokens into slices, and each slice is given the last 8 KiB of output,
 * which is as far as a token can refer back, as literals in front. */
#include "io/pcd/lzf.h"

#include "io/optional.h"
#include "io/records.h"

#include <inttypes.h>
#include <stdlib.h>

/* A token's first byte is the length of a literal less one, or has a match's length less two in its
 * top three bits. If those are all set, the next byte adds to it. A match ends with one more byte.
 */
enum { LITERAL = 32, LONG_MATCH = 7, LONGEST_MATCH = 264, MOST_GAIN = LONGEST_MATCH / 3 };
enum { WINDOW = 8192, SLICE = 96 * 1024 };

static const sheaf_optional LIBLZF = {
    .advice = "compressed PCD needs liblzf: install Debian's liblzf1 or Fedora's liblzf",
    .variable = "SHEAF_LZF",
    .soname = "liblzf.so.1"};

typedef struct block {
    unsigned (*decompress)(const void *from, unsigned bytes, void *to, unsigned room);
    sheaf_input *packed;
    uint64_t packed_left;
    uint64_t decoded; /* The offset that the end of `output` stands for. */
    size_t held;      /* Bytes in `output`. */
    unsigned char input[WINDOW + WINDOW / LITERAL + 2 * SLICE + LITERAL];
    unsigned char output[WINDOW + SLICE + LONGEST_MATCH];
} block;

/* Gives the bytes of the tokens that make about a slice of output, and that output's size. */
static size_t measure_slice(const unsigned char *tokens, size_t held, size_t *made) {
    size_t taken = 0;
    for (*made = 0; *made < SLICE && taken < held;) {
        size_t first = tokens[taken], match = first / LITERAL;
        size_t bytes = !match ? first + 2 : match == LONG_MATCH ? 3 : 2;
        if (bytes > held - taken)
            break;
        *made += !match ? first + 1 : match + 2 + (match == LONG_MATCH ? tokens[taken + 1] : 0);
        taken += bytes;
    }
    return taken;
}

static size_t restate_window(block *b, size_t window) {
    size_t bytes = 0;
    for (size_t left = window, run = 0; left; left -= run, bytes += run) {
        run = left < LITERAL ? left : LITERAL;
        b->input[bytes++] = (unsigned char)(run - 1);
        memcpy(b->input + bytes, b->output + b->held - left, run);
    }
    return bytes;
}

static sheaf_status decode_slice(block *b, uint64_t size) {
    sheaf_input *packed = b->packed;
    SHEAF_TRY(sheaf_input_peek(packed, SLICE));
    size_t held = sheaf_input_buffered(packed), made = 0;
    size_t taken =
        measure_slice(packed->next, held < b->packed_left ? held : b->packed_left, &made);
    size_t window = b->held < WINDOW ? b->held : WINDOW, bytes = restate_window(b, window);
    memcpy(b->input + bytes, packed->next, taken);
    b->held = window + made;
    if (!made || made > size - b->decoded ||
        b->decompress(b->input, (unsigned)(bytes + taken), b->output, sizeof b->output) != b->held)
        return SHEAF_MALFORMED(packed, "the compressed data is corrupt");
    packed->next += taken;
    b->packed_left -= taken;
    b->decoded += made;
    return SHEAF_OK;
}

static sheaf_status fetch(sheaf_input *plain, unsigned char *to, size_t room, size_t *got) {
    block *b = plain->source;
    while (b->decoded <= plain->fetched)
        SHEAF_TRY(decode_slice(b, plain->size));
    size_t ready = b->decoded - plain->fetched;
    *got = ready < room ? ready : room;
    memcpy(to, b->output + b->held - ready, *got);
    return SHEAF_OK;
}

sheaf_status sheaf_lzf_open(sheaf_input *plain, sheaf_input *packed, uint64_t count, size_t size) {
    *plain = (sheaf_input){.fd = -1};
    uint64_t bytes = 0, total = 0;
    if (count || sheaf_input_left(packed)) { /* With no points, the sizes may be left out. */
        SHEAF_TRY(sheaf_input_need(packed, 8, "the compressed data"));
        bytes = sheaf_load_bits(packed->next, 4, false);
        total = sheaf_load_bits(packed->next + 4, 4, false);
        packed->next += 8;
    }
    SHEAF_TRY(sheaf_input_expect(packed, bytes, "the compressed data"));
    if (total % size || total / size != count)
        return SHEAF_MALFORMED(packed,
                               "the header promises %" PRIu64 " points of %zu bytes, but the "
                               "compressed data stands for %" PRIu64 " bytes",
                               count, size, total);
    SHEAF_TRY(sheaf_input_promise(packed, count, size, bytes * MOST_GAIN, "points"));

    block *b = plain->source = calloc(1, sizeof *b);
    if (!b)
        return SHEAF_OUT_OF_MEMORY(packed, sizeof *b);
    b->packed = packed;
    b->packed_left = bytes;
    SHEAF_TRY(sheaf_optional_find(packed, &LIBLZF, "lzf_decompress", &b->decompress));
    return sheaf_input_derive(plain, packed, total, fetch, b);
}

sheaf_status sheaf_lzf_finish(sheaf_input *plain) {
    block *b = plain->source;
    while (b->decoded < plain->size || b->packed_left)
        SHEAF_TRY(decode_slice(b, plain->size));
    return sheaf_input_end(b->packed, "the size of its compressed data is wrong");
}

void sheaf_lzf_close(sheaf_input *plain) {
    free(plain->source);
    sheaf_input_close(plain);
}

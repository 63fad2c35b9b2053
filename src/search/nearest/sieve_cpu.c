/* Sorting a long sieve, a byte of its keys at a time. */
#include "search/nearest/sieve_cpu.h"

enum { KEY_BYTES = 4, DIGITS = 256 };

static int digit_of(sheaf_slot hit, int byte) {
    uint64_t bits;
    memcpy(&bits, &hit.d2, sizeof bits);
    return (int)(bits >> (SHEAF_KEY_SHIFT + 8 * byte) & (DIGITS - 1));
}

void sheaf_sieve_sort(sheaf_sieve *sieve) {
    const int held = sieve->held;
    int places[KEY_BYTES][DIGITS] = {{0}};
    sheaf_slot *from = sieve->waiting, *to = sieve->spare;
    for (int i = 0; i < held; i++)
        for (int byte = 0; byte < KEY_BYTES; byte++)
            places[byte][digit_of(from[i], byte)]++;
    for (int byte = 0; held && byte < KEY_BYTES; byte++) {
        int *place = places[byte];
        if (place[digit_of(from[0], byte)] == held)
            continue;
        for (int digit = 0, before = 0; digit < DIGITS; digit++) {
            before += place[digit];
            place[digit] = before - place[digit];
        }
        for (int i = 0; i < held; i++)
            to[place[digit_of(from[i], byte)]++] = from[i];
        sheaf_slot *emptied = from;
        from = to;
        to = emptied;
    }
    if (from != sieve->waiting)
        memcpy(sieve->waiting, from, (size_t)held * sizeof *from);
    /* After a drain, the hits that are left may all be beyond the key. */
    float *last = &sieve->keys[sieve->k - 1];
    if (held >= sieve->k && sheaf_key_of(from[sieve->k - 1].d2) < *last)
        *last = sheaf_key_of(from[sieve->k - 1].d2);
}

#include "args/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum { FAR = 100 };

typedef struct word {
    const char *text;
    int length;
} word;

static word after(word w, int skipped) {
    return (word){w.text + skipped, w.length - skipped};
}

static word without_dashes(const char *text, const char *ends) {
    text += strspn(text, "-");
    return (word){text, (int)strcspn(text, ends)};
}

static bool same(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Whether so many letters added, dropped, changed or swapped turn one word into the other. */
static bool within(word a, word b, int edits) {
    while (a.length && b.length && same(*a.text, *b.text))
        a = after(a, 1), b = after(b, 1);
    if (!a.length || !b.length || !edits)
        return a.length + b.length <= edits;
    bool swapped =
        a.length > 1 && b.length > 1 && same(a.text[0], b.text[1]) && same(a.text[1], b.text[0]);
    return within(after(a, 1), b, edits - 1) || within(a, after(b, 1), edits - 1) ||
           within(after(a, 1 + swapped), after(b, 1 + swapped), edits - 1);
}

static int cost(word typed, word name) {
    if (within(typed, name, 0))
        return 0;
    /* A value joined to its flag, as in -r0.5. */
    if (typed.length > name.length && !strncasecmp(typed.text, name.text, (size_t)name.length) &&
        strchr("0123456789.", typed.text[name.length]))
        return 1;
    if (name.length < 3 || typed.length < 2)
        return FAR;
    if (typed.length > 2 && typed.length < name.length &&
        !strncasecmp(typed.text, name.text, (size_t)typed.length))
        return 1;
    if (within(typed, name, 1))
        return 2;
    return name.length > 5 && within(typed, name, 2) ? 3 : FAR;
}

void suggest(suggestion *s, const char *name, const char *known_as) {
    word typed = without_dashes(s->typed, "=");
    int least = cost(typed, without_dashes(name, ""));
    for (; known_as && *known_as; known_as += strspn(known_as, " ")) {
        word other = without_dashes(known_as, " ");
        int found = cost(typed, other);
        least = found < least ? found : least;
        known_as = other.text + other.length;
    }
    if (least < (s->best ? s->cost : FAR)) {
        s->best = name;
        s->cost = least;
    }
}

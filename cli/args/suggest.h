/* Finding the name that a mistyped one was meant to be. */
#ifndef SHEAF_CLI_ARGS_SUGGEST_H
#define SHEAF_CLI_ARGS_SUGGEST_H

/* Start from {.typed = ...}. What follows an '=' in it is ignored. */
typedef struct suggestion {
    const char *typed;
    const char *best; /* NULL while nothing is near. */
    int cost;
} suggestion;

/* Makes `name` the best if it, or one of the words in `known_as`, is the nearest so far. Those have
 * spaces between them, and may be NULL. */
void suggest(suggestion *s, const char *name, const char *known_as);

#endif

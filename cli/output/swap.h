/* Replacing one set of files by another, in a folder that holds other files too.
 *
 * No system call renames several files at once. So the new files are staged in a work folder
 * inside it; then the earlier ones are all parked there before any new one enters. The file that
 * makes a set look finished leaves first and enters last. Each that is to enter gets a marker
 * first, so at every step the work folder tells how to go back, and the swap is finished exactly
 * when it holds markers and nothing staged.
 *
 * Everything here is safe in a signal handler and in a forked child. Functions that return an int
 * give zero or an errno value. */
#ifndef SHEAF_CLI_OUTPUT_SWAP_H
#define SHEAF_CLI_OUTPUT_SWAP_H

#include "output/arrays.h"

typedef struct folders {
    int target, work; /* Descriptors. */
    const char *file; /* The name of WHOLE_FILE in the target, if the result is one file. */
} folders;

/* The name that the file has in the target. */
const char *swap_name(folders f, array_id id);

/* Puts the staged files in the place of the `replaced` ones, which stay in the work folder. */
int swap_in(folders f, array_set replaced);

/* Brings the earlier files back, from any step of swap_in or of itself. */
int swap_back(folders f);

/* Empties the work folder, which makes a finished swap final. */
void swap_clear(folders f);

/* Settles what a killed run left: a finished swap stays, and any other is taken back. */
int swap_recover(folders f);

#endif

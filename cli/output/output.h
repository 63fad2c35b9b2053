/* The folder or file of -o. A process has one, because a signal handler must be able to find it.
 *
 * Call output_open, write the files, call output_publish, and always call output_close. Until it is
 * published, all that is written is out of sight. */
#ifndef SHEAF_CLI_OUTPUT_H
#define SHEAF_CLI_OUTPUT_H

#include "fail.h"
#include "output/arrays.h"

#include <sys/stat.h>

/* The one of `inputs`, which end with NULL, that is this file under any name. NULL if none is. */
const char *same_input(const struct stat *file, const char *const *inputs);

/* Makes the folder if need be, takes the place for this run, and checks that the result can go
 * there without replacing another command's result or one of the `inputs`, which end with NULL.
 * `written` is the arrays of this run. `replaced` is all the arrays of the command, or WHOLE_FILE
 * alone if the path names a file. */
outcome output_open(const char *path, const char *command, array_set replaced, array_set written,
                    const char *const *inputs);

/* In place of output_open, in a process that writes a slice of what another has opened. It finds
 * the files that the other has made, and neither publishes nor clears away. */
outcome output_join(const char *path, array_set replaced);

/* Until this is called with NULL, output_write only adds to the count of each file. */
void output_measure(int64_t bytes[OUTPUT_FILES]);

/* Makes or finds the file, and sets where the next write goes. */
outcome output_seek(array_id id, int64_t offset);

/* The bytes that the disk has room for. Infinite if it does not say. */
double output_room(void);

/* Adds to a file, which the first write makes. If the result is one file, the others are scratch,
 * and vanish when closed. Writes are buffered, so a later call may report this one's failure. */
outcome output_write(array_id id, const void *bytes, size_t count);

/* Gives a stream at the file's start, once, with all that was written in the file. It takes the
 * place of output_write from then on, and is closed here. */
outcome output_stream(array_id id, FILE **stream);

/* Reports that the file could not be written, for a cause that is an errno value. */
outcome output_failure(array_id id, int error);

/* Discards all that has been written. */
outcome output_restart(void);

/* Waits until the files are on the disk, and closes them. */
outcome output_finish(void);

/* Replaces the earlier result with the finished files. */
outcome output_publish(void);

/* Unless the run is DONE, leaves the folder as it was, even after output_publish. */
void output_close(outcome run);

#endif

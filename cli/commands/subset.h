/* What the commands share that keep some of the points. */
#ifndef SHEAF_CLI_COMMANDS_SUBSET_H
#define SHEAF_CLI_COMMANDS_SUBSET_H

#include "commands/commands.h"

array_set chosen_subset(void);

/* Gives the result a flag for each point, all false. */
outcome allocate_keep(job *j);

/* `how` follows the counts in the summary. */
void describe_subset(const job *j, const char *how);

#endif

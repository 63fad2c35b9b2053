/* The steps that a run takes on one machine and on many alike, in their order. */
#ifndef SHEAF_CLI_JOB_H
#define SHEAF_CLI_JOB_H

#include "commands/commands.h"

/* Checks the flags, and chooses the format. `r` starts from {0}, and lasts as long as the job. */
outcome begin_job(const command *c, char **arguments, request *r, job *j);

/* What a run with -o replaces, as output_open takes it. */
array_set replaced_files(const command *c, const job *j);

/* Takes the places of -o and --plot, which must not be among the inputs or the tiles. */
outcome open_output(const command *c, const job *j);

/* Once the inputs are read, shapes the result and the tree's options. */
outcome fit_job(job *j);

/* Gives the job a context, in place of any that it had. */
outcome start_device(job *j, sheaf_device device, int32_t gpu);

/* Adds the step's time to *seconds. */
outcome timed(outcome (*step)(job *), job *j, double *seconds);

outcome draw_plot(const command *c, job *j);

/* Frees the context and all that was found with it, so that the search can start again. */
void release_search(job *j);

/* Frees all but what is still to be published. */
void release_job(job *j);

/* Puts the result and the plot in place, and prints the report. */
outcome publish_job(const job *j);

/* Gives `run` back. Unless that is DONE, the output is left as it was. */
outcome end_job(job *j, outcome run);

#endif

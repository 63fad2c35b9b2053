/* A team of POSIX threads that runs numbered tasks. */
#ifndef SHEAF_CORE_THREADS_H
#define SHEAF_CORE_THREADS_H

#include "core/shared.h"
#include "sheaf/context.h"

SHEAF_C_BEGIN

typedef struct sheaf_team sheaf_team;

/* `thread` is below the team's size, and no two tasks run with the same one at once. */
typedef void sheaf_task(void *data, int64_t task, int thread);

/* How many threads to use by default: the least that the calling thread's affinity mask, the
 * control group's CPU quota and OMP_NUM_THREADS allow. */
int sheaf_processor_count(void);

/* Waits until an earlier task has made *word non-zero, and returns it. */
uint64_t sheaf_await_word(const uint64_t *word);

/* A team of `size` threads, the caller's among them, or NULL when out of memory. The others start
 * when first needed, and again in a forked child. If some cannot start, the rest do their work. */
sheaf_team *sheaf_team_create(int size);
void sheaf_team_destroy(sheaf_team *team);

/* Runs tasks 0 to count - 1, handed out in rising order, and returns when all are done, with their
 * writes visible. A task must not wait for a later one, nor call this.
 *
 * `least_ns` is a low guess at the time that one thread would take over them all. If that would not
 * repay the other threads, the caller's begins alone, and calls them if the tasks prove slower. */
void sheaf_team_run(sheaf_team *team, int64_t count, int64_t least_ns, sheaf_task *task,
                    void *data);

/* A `least_ns` for work that is only cut into tasks when it is large. */
#define SHEAF_LONG_RUN INT64_MAX

/* Lets a caller's thread that began alone call the others from within a long task. Returns whether
 * it still may. Only that thread calls it. */
bool sheaf_team_poll(sheaf_team *team);

/* Whether a run's tasks should skip their work. `thread` is as for a task. */
typedef bool sheaf_stop_test(void *data, int thread);

/* The same for tasks that can be stopped. The caller's thread goes on making the test while it
 * waits for the others, since it may be the only one that can learn of a stop. */
void sheaf_team_run_stoppable(sheaf_team *team, int64_t count, int64_t least_ns, sheaf_task *task,
                              void *data, sheaf_stop_test *test, void *test_data);

/* Makes the test of the run that this thread is in, if it has one. It is for a long loop that is
 * too deep in a task to know its context. */
bool sheaf_task_is_stopping(void);

/* Of the run in progress. Any thread may ask. */
sheaf_progress sheaf_team_progress(const sheaf_team *team);

SHEAF_C_END
#endif

/* The caller opens a job, takes tasks like any worker, closes it, and waits only for the workers
 * that are inside. A worker that wakes late therefore delays nobody.
 *
 * Each wait pairs a write of one atomic with a read of another (`inside` and `open`; `sleepers`
 * and `open`; `waiting` and `inside`), so they are sequentially consistent: of two threads that
 * race, at least one sees the other. */
#include "core/threads.h"

#include "core/cgroup.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    /* About 100 microseconds: longer than the gap between the jobs of one call. */
    SPINS = 4096,
    NANOSECONDS_BETWEEN_TESTS = 5000000,
    CACHE_LINE = 64,
    MOST_PROCESSORS = 1 << 20
};

static const uint64_t CLOSED = 0, STOPPING = UINT64_MAX;

typedef struct worker {
    sheaf_team *team;
    pthread_t handle;
    int number;
} worker;

struct sheaf_team {
    _Atomic uint64_t open; /* The number of the job in progress, CLOSED or STOPPING. */
    uint64_t jobs;
    sheaf_task *task;
    void *data;
    sheaf_stop_test *test;
    void *test_data;
    _Atomic int64_t count; /* Zero between runs. */

    char gap[CACHE_LINE]; /* Keeps idle workers' reads of `open` off the busy counters. */
    _Atomic int64_t next_task;
    atomic_int inside, sleepers;
    atomic_bool waiting;

    pthread_mutex_t lock;
    pthread_cond_t opened, emptied;
    pid_t process; /* The one in which the workers run. */
    int size, started;
    worker workers[];
};

/* The run that this thread takes part in. */
typedef struct role {
    const sheaf_team *team;
    int thread;
} role;
static _Thread_local role own_role;

bool sheaf_task_is_stopping(void) {
    const sheaf_team *team = own_role.team;
    return team && team->test && team->test(team->test_data, own_role.thread);
}

static int processors_in_mask(void) {
    /* The kernel refuses a mask shorter than its own. */
    for (int room = CPU_SETSIZE; room <= MOST_PROCESSORS; room *= 2) {
        cpu_set_t *mask = CPU_ALLOC(room);
        if (!mask)
            break;
        size_t bytes = CPU_ALLOC_SIZE(room);
        int count = sched_getaffinity(0, bytes, mask) ? 0 : CPU_COUNT_S(bytes, mask);
        bool too_short = !count && errno == EINVAL;
        CPU_FREE(mask);
        if (!too_short)
            return count ? count : 1;
    }
    return 1;
}

int sheaf_processor_count(void) {
    int64_t count = sheaf_least(processors_in_mask(), sheaf_cgroup_processors(""));
    /* A list, such as "4,2", starts with the number for the outermost level. */
    const char *setting = getenv("OMP_NUM_THREADS");
    int64_t asked = setting ? strtoll(setting, NULL, 10) : 0;
    return (int)(asked > 0 ? sheaf_least(count, asked) : count);
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

uint64_t sheaf_await_word(const uint64_t *word) {
    enum { SHORT_WAIT = 1024 };
    for (int spins = 0;; spins += spins < SHORT_WAIT) {
        uint64_t value = __atomic_load_n(word, __ATOMIC_RELAXED);
        if (value)
            return value;
        /* The other task may be waiting for this processor. */
        if (spins < SHORT_WAIT) {
            relax();
        } else {
            (void)sheaf_task_is_stopping();
            sched_yield();
        }
    }
}

static void take_tasks(sheaf_team *team, int thread) {
    for (;;) {
        int64_t task = atomic_fetch_add_explicit(&team->next_task, 1, memory_order_relaxed);
        if (task >= atomic_load_explicit(&team->count, memory_order_relaxed))
            return;
        team->task(team->data, task, thread);
    }
}

static bool has_news(sheaf_team *team, uint64_t last_job) {
    uint64_t job = atomic_load(&team->open);
    return job != CLOSED && job != last_job;
}

static void await_job(sheaf_team *team, uint64_t last_job) {
    for (int spin = 0; spin < SPINS; spin++) {
        if (has_news(team, last_job))
            return;
        relax();
    }
    pthread_mutex_lock(&team->lock);
    atomic_fetch_add(&team->sleepers, 1);
    /* Any wake-up returns to spinning: a job that was missed is likely to be followed by more. */
    if (!has_news(team, last_job))
        pthread_cond_wait(&team->opened, &team->lock);
    atomic_fetch_sub(&team->sleepers, 1);
    pthread_mutex_unlock(&team->lock);
}

static void wake(sheaf_team *team, pthread_cond_t *condition) {
    /* Whoever has announced a sleep holds the lock until it is asleep. */
    pthread_mutex_lock(&team->lock);
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(condition);
}

static void *work(void *argument) {
    const worker *self = argument;
    sheaf_team *team = self->team;
    own_role = (role){team, self->number};
    for (uint64_t last_job = CLOSED; last_job != STOPPING;) {
        await_job(team, last_job);
        atomic_fetch_add(&team->inside, 1);
        last_job = atomic_load(&team->open);
        if (last_job != CLOSED && last_job != STOPPING)
            take_tasks(team, self->number);
        if (atomic_fetch_sub(&team->inside, 1) == 1 && atomic_load(&team->waiting))
            wake(team, &team->emptied);
    }
    return NULL;
}

static struct timespec next_test_time(void) {
    enum { SECOND = 1000000000 };
    struct timespec at;
    clock_gettime(CLOCK_REALTIME, &at);
    at.tv_nsec += NANOSECONDS_BETWEEN_TESTS;
    return (struct timespec){at.tv_sec + at.tv_nsec / SECOND, at.tv_nsec % SECOND};
}

static void await_workers(sheaf_team *team) {
    for (int spin = 0; spin < SPINS; spin++) {
        if (!atomic_load(&team->inside))
            return;
        relax();
    }
    atomic_store(&team->waiting, true);
    while (atomic_load(&team->inside)) {
        (void)sheaf_task_is_stopping();
        const struct timespec until = next_test_time();
        pthread_mutex_lock(&team->lock);
        if (atomic_load(&team->inside))
            pthread_cond_timedwait(&team->emptied, &team->lock, &until);
        pthread_mutex_unlock(&team->lock);
    }
    atomic_store(&team->waiting, false);
}

/* Also after a fork, which copies the state of workers that the child does not have. */
static void begin_alone(sheaf_team *team) {
    team->process = getpid();
    team->started = 0;
    atomic_init(&team->open, CLOSED);
    atomic_init(&team->inside, 0);
    atomic_init(&team->sleepers, 0);
    atomic_init(&team->waiting, false);
    team->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    team->opened = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    team->emptied = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

/* Workers inherit a mask that leaves signals to the program's own threads. Faults stay open, since
 * a blocked one would kill the process without running its handler. */
static void start_workers(sheaf_team *team, int wanted) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    for (; team->started < wanted; team->started++) {
        worker *next = &team->workers[team->started];
        next->team = team;
        next->number = team->started + 1;
        if (pthread_create(&next->handle, NULL, work, next))
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

sheaf_team *sheaf_team_create(int size) {
    sheaf_team *team = calloc(1, sizeof *team + (size_t)size * sizeof(worker));
    if (team) {
        team->size = size;
        begin_alone(team);
    }
    return team;
}

void sheaf_team_destroy(sheaf_team *team) {
    if (team && team->process == getpid()) {
        atomic_store(&team->open, STOPPING);
        wake(team, &team->opened);
        for (int i = 0; i < team->started; i++)
            pthread_join(team->workers[i].handle, NULL);
        pthread_cond_destroy(&team->opened);
        pthread_cond_destroy(&team->emptied);
        pthread_mutex_destroy(&team->lock);
    }
    free(team);
}

static void share_tasks(sheaf_team *team, int helpers) {
    if (team->process != getpid())
        begin_alone(team);
    atomic_store(&team->open, ++team->jobs);
    if (atomic_load(&team->sleepers))
        wake(team, &team->opened);
    if (team->started < helpers)
        start_workers(team, helpers);

    take_tasks(team, 0);
    atomic_store(&team->open, CLOSED);
    await_workers(team);
}

void sheaf_team_run_stoppable(sheaf_team *team, int64_t count, sheaf_task *task, void *data,
                              sheaf_stop_test *test, void *test_data) {
    const role outer = own_role; /* A user's function may call into another context. */
    own_role = (role){team, 0};
    team->task = task;
    team->data = data;
    team->test = test;
    team->test_data = test_data;
    atomic_store_explicit(&team->next_task, 0, memory_order_relaxed);
    atomic_store_explicit(&team->count, count, memory_order_relaxed);
    int helpers = (int)sheaf_least(team->size, count) - 1;
    if (helpers > 0)
        share_tasks(team, helpers);
    else
        take_tasks(team, 0);
    atomic_store_explicit(&team->count, 0, memory_order_relaxed);
    own_role = outer;
}

void sheaf_team_run(sheaf_team *team, int64_t count, sheaf_task *task, void *data) {
    sheaf_team_run_stoppable(team, count, task, data, NULL, NULL);
}

sheaf_progress sheaf_team_progress(const sheaf_team *team) {
    int64_t steps = atomic_load_explicit(&team->count, memory_order_relaxed);
    int64_t taken = atomic_load_explicit(&team->next_task, memory_order_relaxed);
    return (sheaf_progress){sheaf_least(taken, steps), steps};
}

/* The caller opens a job, takes tasks like any worker, closes it, and waits only for the workers
 * that are inside. A worker that wakes late therefore delays nobody.
 *
 * Help has a price: microseconds from workers that still spin, far more to wake them, and most to
 * start them. Unless a run is known to be worth that, the caller begins alone, and opens the job
 * once the clock shows that the tasks left are. Recent runs that went without help count too, so a
 * series of short ones gets it in the end.
 *
 * Each wait pairs a write of one atomic with a read of another (`inside` and `open`; `asleep`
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
    /* How long a thread spins before it sleeps: longer than the gap between the jobs of a call. */
    SPIN_NS = 200000,
    SPINS_BETWEEN_CLOCKS = 64,
    /* The work that repays help from workers that spin, that sleep, and that are still to start. */
    WORTH_SHARING_NS = 12000,
    WORTH_WAKING_NS = 250000,
    WORTH_STARTING_NS = 60000, /* More, for each. */
    MOST_POLLS_BETWEEN_CLOCKS = 32,
    NANOSECONDS_BETWEEN_TESTS = 5000000,
    SECOND = 1000000000,
    CACHE_LINE = 64,
    MOST_PROCESSORS = 1 << 20
};

/* An open job is its number times HELPERS_END, plus how many workers it can use. */
static const uint64_t CLOSED = 0, STOPPING = UINT64_MAX, HELPERS_END = 1 << 16;

typedef struct worker {
    sheaf_team *team;
    pthread_t handle;
    int number;
    atomic_bool asleep;
} worker;

struct sheaf_team {
    _Atomic uint64_t open; /* The job in progress, CLOSED or STOPPING. */
    char gap[CACHE_LINE];  /* Keeps idle workers' reads of `open` off all that changes. */
    sheaf_task *task;
    void *data;
    sheaf_stop_test *test;
    void *test_data;
    _Atomic int64_t count; /* Zero between runs. */

    char other_gap[CACHE_LINE];
    _Atomic int64_t next_task;
    atomic_int inside;
    atomic_bool waiting;
    atomic_bool relay; /* Tells a worker that wakes to wake the others. */

    /* The caller's own. */
    char last_gap[CACHE_LINE];
    uint64_t jobs;
    bool undecided, shared; /* Of the run in progress. */
    int64_t began, polls, next_clock;
    int64_t unhelped_ns, last_end; /* Of recent runs that would have been shared. */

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

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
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

typedef struct spinner {
    int64_t spins, until;
} spinner;

/* Pauses briefly, and returns false once it has done so for SPIN_NS. */
static bool spin(spinner *s) {
    relax();
    if (++s->spins % SPINS_BETWEEN_CLOCKS)
        return true;
    s->until = s->until ? s->until : now_ns() + SPIN_NS;
    return now_ns() < s->until;
}

static int64_t tasks_left(const sheaf_team *team) {
    return atomic_load_explicit(&team->count, memory_order_relaxed) -
           atomic_load_explicit(&team->next_task, memory_order_relaxed);
}

/* Returns false if there was none left. */
static bool take_task(sheaf_team *team, int thread) {
    int64_t task = atomic_fetch_add_explicit(&team->next_task, 1, memory_order_relaxed);
    if (task >= atomic_load_explicit(&team->count, memory_order_relaxed))
        return false;
    team->task(team->data, task, thread);
    return true;
}

static bool has_news(const worker *self, uint64_t last_job) {
    uint64_t job = atomic_load(&self->team->open);
    return job != last_job && job % HELPERS_END >= (uint64_t)self->number;
}

/* Returns whether there is a job. Any wake-up returns to spinning, since a job that was missed is
 * likely to be followed by more. */
static bool await_job(worker *self, uint64_t last_job) {
    sheaf_team *team = self->team;
    for (spinner s = {0}; spin(&s);)
        if (has_news(self, last_job))
            return true;
    pthread_mutex_lock(&team->lock);
    atomic_store(&self->asleep, true);
    if (!has_news(self, last_job))
        pthread_cond_wait(&team->opened, &team->lock);
    atomic_store(&self->asleep, false);
    pthread_mutex_unlock(&team->lock);
    if (atomic_exchange(&team->relay, false))
        pthread_cond_broadcast(&team->opened);
    return has_news(self, last_job);
}

static void wake(sheaf_team *team, pthread_cond_t *condition, bool all) {
    /* Whoever has announced a sleep holds the lock until it is asleep. */
    pthread_mutex_lock(&team->lock);
    pthread_mutex_unlock(&team->lock);
    (all ? pthread_cond_broadcast : pthread_cond_signal)(condition);
}

static void *work(void *argument) {
    worker *self = argument;
    sheaf_team *team = self->team;
    own_role = (role){team, self->number};
    for (uint64_t last_job = CLOSED; last_job != STOPPING;) {
        if (!await_job(self, last_job))
            continue;
        atomic_fetch_add(&team->inside, 1);
        last_job = atomic_load(&team->open);
        while (last_job != CLOSED && last_job != STOPPING && take_task(team, self->number))
            continue;
        if (atomic_fetch_sub(&team->inside, 1) == 1 && atomic_load(&team->waiting))
            wake(team, &team->emptied, false);
    }
    return NULL;
}

static struct timespec next_test_time(void) {
    struct timespec at;
    clock_gettime(CLOCK_REALTIME, &at);
    at.tv_nsec += NANOSECONDS_BETWEEN_TESTS;
    return (struct timespec){at.tv_sec + at.tv_nsec / SECOND, at.tv_nsec % SECOND};
}

static void await_workers(sheaf_team *team) {
    for (spinner s = {0}; spin(&s);)
        if (!atomic_load(&team->inside))
            return;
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
    atomic_init(&team->waiting, false);
    atomic_init(&team->relay, false);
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
        atomic_init(&next->asleep, false);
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
        wake(team, &team->opened, true);
        for (int i = 0; i < team->started; i++)
            pthread_join(team->workers[i].handle, NULL);
        pthread_cond_destroy(&team->opened);
        pthread_cond_destroy(&team->emptied);
        pthread_mutex_destroy(&team->lock);
    }
    free(team);
}

static int helpers_for(const sheaf_team *team, int64_t tasks) {
    return (int)sheaf_least(team->size - 1, tasks);
}

static bool any_asleep(const sheaf_team *team, int helpers) {
    for (int i = 0; i < sheaf_least(helpers, team->started); i++)
        if (atomic_load(&team->workers[i].asleep))
            return true;
    return false;
}

/* Whether so much work repays calling on this many workers. */
static bool pays(const sheaf_team *team, int helpers, int64_t ns) {
    int64_t price = team->started < helpers
                        ? (int64_t)WORTH_STARTING_NS * (helpers - team->started) + WORTH_WAKING_NS
                    : any_asleep(team, helpers) ? WORTH_WAKING_NS
                                                : 0;
    return ns >= WORTH_SHARING_NS && ns >= price - team->unhelped_ns;
}

static void open_job(sheaf_team *team, int helpers) {
    if (team->process != getpid())
        begin_alone(team);
    team->undecided = false;
    team->shared = true;
    team->unhelped_ns = 0;
    atomic_store(&team->open, ++team->jobs * HELPERS_END + (uint64_t)helpers);
    /* Waking each worker takes microseconds, so the first is left to wake the rest. */
    if (any_asleep(team, helpers)) {
        atomic_store(&team->relay, true);
        wake(team, &team->opened, false);
    }
    if (team->started < helpers)
        start_workers(team, helpers);
}

/* Opens the job if the tasks left will pay, going by those that the caller has taken. */
static void decide(sheaf_team *team, bool between_tasks) {
    enum { ENOUGH_TASKS = 1 << 20 }; /* To pay in any case. More could overflow. */
    int64_t left = tasks_left(team);
    int helpers = helpers_for(team, left - between_tasks);
    team->undecided = helpers > 0;
    if (!team->undecided || ++team->polls < team->next_clock)
        return;
    team->next_clock = team->polls + sheaf_least(team->polls / 2, MOST_POLLS_BETWEEN_CLOCKS);
    int64_t taken = atomic_load_explicit(&team->next_task, memory_order_relaxed);
    int64_t spent = now_ns() - team->began;
    /* The first moments are slowed by cache misses, and say too little. */
    if (spent >= WORTH_SHARING_NS / 4 &&
        pays(team, helpers, spent * sheaf_least(left, ENOUGH_TASKS) / taken))
        open_job(team, helpers);
}

bool sheaf_team_poll(sheaf_team *team) {
    if (team->undecided)
        decide(team, false);
    return team->undecided;
}

static void run_with_help(sheaf_team *team, int helpers, int64_t least_ns) {
    team->began = now_ns();
    /* After so long, help for the last run would not have served this one. A start would have. */
    if (team->started >= helpers && team->began - team->last_end > SPIN_NS)
        team->unhelped_ns = 0;
    team->undecided = true;
    team->shared = false;
    team->polls = team->next_clock = 0;
    if (pays(team, helpers, least_ns))
        open_job(team, helpers);
    while (take_task(team, 0))
        if (team->undecided)
            decide(team, true);
    if (team->shared) {
        atomic_store(&team->open, CLOSED);
        await_workers(team);
    } else if (now_ns() - team->began >= 2 * WORTH_SHARING_NS) {
        team->last_end = now_ns();
        team->unhelped_ns += team->last_end - team->began;
    }
}

void sheaf_team_run_stoppable(sheaf_team *team, int64_t count, int64_t least_ns, sheaf_task *task,
                              void *data, sheaf_stop_test *test, void *test_data) {
    const role outer = own_role; /* A user's function may call into another context. */
    own_role = (role){team, 0};
    team->task = task;
    team->data = data;
    team->test = test;
    team->test_data = test_data;
    atomic_store_explicit(&team->next_task, 0, memory_order_relaxed);
    atomic_store_explicit(&team->count, count, memory_order_relaxed);
    int helpers = helpers_for(team, count - 1);
    if (helpers > 0)
        run_with_help(team, helpers, least_ns);
    else
        while (take_task(team, 0))
            continue;
    atomic_store_explicit(&team->count, 0, memory_order_relaxed);
    own_role = outer;
}

void sheaf_team_run(sheaf_team *team, int64_t count, int64_t least_ns, sheaf_task *task,
                    void *data) {
    sheaf_team_run_stoppable(team, count, least_ns, task, data, NULL, NULL);
}

sheaf_progress sheaf_team_progress(const sheaf_team *team) {
    int64_t steps = atomic_load_explicit(&team->count, memory_order_relaxed);
    int64_t taken = atomic_load_explicit(&team->next_task, memory_order_relaxed);
    return (sheaf_progress){sheaf_least(taken, steps), steps};
}

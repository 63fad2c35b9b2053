#include "progress.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { CELLS = 24, MARKER_CELLS = 4, NAME_WIDTH = 32, LINE = 80, FRAMES_A_SECOND = 8 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    pthread_t thread;
    bool running;
    char name[NAME_WIDTH + 1];
    const sheaf_context *ctx;
    double share;
    int drawn; /* Columns. */
} bar = {.lock = PTHREAD_MUTEX_INITIALIZER};

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double known_share(void) {
    if (!isnan(bar.share) || !bar.ctx)
        return bar.share;
    sheaf_progress pass = sheaf_context_progress(bar.ctx);
    return pass.steps ? (double)pass.begun / (double)pass.steps : NAN;
}

/* The cursor ends after the text, so that a Ctrl-C and the next prompt do not land on it. */
static void put_line(const char *text, int columns) {
    fprintf(stderr, "\r%-*.*s\r%.*s", columns, columns, text, columns, text);
    fflush(stderr);
    bar.drawn = columns;
}

static void draw(int frame) {
    /* A job in the background would write over the shell's prompt. */
    if (!*bar.name || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    enum { SWING = CELLS - MARKER_CELLS };
    char cells[CELLS + 1] = {0}, percent[8] = "", line[2 * LINE];
    memset(cells, '.', CELLS);
    double share = known_share();
    if (isnan(share)) {
        memset(cells + abs(frame % (2 * SWING) - SWING), '#', MARKER_CELLS);
    } else {
        memset(cells, '#', (size_t)(share * CELLS));
        snprintf(percent, sizeof percent, "%.0f%%", floor(share * 100));
    }
    snprintf(line, sizeof line, "[%s] %4s %3d s  %s", cells, percent, frame / FRAMES_A_SECOND,
             bar.name);
    /* A line that wrapped could not be wiped. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    put_line(line, (window.ws_col && window.ws_col < LINE ? window.ws_col : LINE) - 1);
}

static void *animate(void *unused) {
    double start = now();
    pthread_mutex_lock(&bar.lock);
    while (bar.running) {
        int frame = (int)((now() - start) * FRAMES_A_SECOND);
        if (frame >= FRAMES_A_SECOND)
            draw(frame);
        double next = start + (frame + 1.0) / FRAMES_A_SECOND;
        struct timespec until = {(time_t)next, (long)(fmod(next, 1) * 1e9)};
        pthread_cond_timedwait(&bar.stopped, &bar.lock, &until);
    }
    pthread_mutex_unlock(&bar.lock);
    return unused;
}

void progress_start(void) {
    if (!isatty(STDERR_FILENO))
        return;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&bar.stopped, &monotonic);
    /* The thread inherits a mask that leaves signals to the main one. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&bar.lock);
    bar.running = pthread_create(&bar.thread, NULL, animate, NULL) == 0;
    pthread_mutex_unlock(&bar.lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_stage(const char *name, const sheaf_context *ctx) {
    pthread_mutex_lock(&bar.lock);
    snprintf(bar.name, sizeof bar.name, "%s", name);
    bar.ctx = ctx;
    bar.share = NAN;
    pthread_mutex_unlock(&bar.lock);
}

void progress_share(double share) {
    pthread_mutex_lock(&bar.lock);
    bar.share = share;
    pthread_mutex_unlock(&bar.lock);
}

void progress_stop(void) {
    if (!bar.running)
        return;
    pthread_mutex_lock(&bar.lock);
    bar.running = false;
    pthread_cond_signal(&bar.stopped);
    pthread_mutex_unlock(&bar.lock);
    pthread_join(bar.thread, NULL);
    pthread_cond_destroy(&bar.stopped);
    if (bar.drawn)
        put_line("", bar.drawn);
}

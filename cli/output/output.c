#include "output/output.h"

#include "output/blocks.h"
#include "output/npy.h"
#include "output/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define WORK_FOLDER ".sheaf-work"

/* The extended attribute in which an array has the name of the command that wrote it. */
#define MADE_BY "user.sheaf.command"

/* A signal may arrive on any thread. Its handler and the main thread both try to leave STAGING, and
 * the one that does has the folder to itself from then on. */
enum { STAGING, STOPPING, FINISHING };

static const int STOP_SIGNALS[] = {SIGHUP, SIGINT, SIGTERM};
enum { STOP_SIGNAL_COUNT = sizeof STOP_SIGNALS / sizeof *STOP_SIGNALS };

typedef struct open_file {
    bool open;
    block_file blocks;
    FILE *stream; /* If one was asked for. It then owns the descriptor. */
} open_file;

static struct {
    const char *path, *command;
    size_t folder_length; /* Of the part of the path that names a folder. */
    char work_name[PATH_MAX];
    folders folders; /* The work folder is set only once it holds nothing of another run's. */
    array_set replaced;
    bool guest; /* The work folder is another process's. */
    int64_t *measured;
    open_file files[OUTPUT_FILES];
    char prefix[PATH_MAX];
    bool made[PATH_MAX]; /* Whether this run made the folder that is the first i bytes of path. */
    atomic_int phase;
} output = {.folders = {-1, -1, NULL}};

static void remove_work(void) {
    if (output.folders.work < 0)
        return;
    swap_clear(output.folders);
    unlinkat(output.folders.target, output.work_name, AT_REMOVEDIR);
}

/* rmdir spares a folder that something else has since been put in. */
static void remove_made_folders(void) {
    for (size_t i = strlen(output.prefix); i > 0; i--) {
        output.prefix[i] = '\0';
        if (output.made[i])
            rmdir(output.prefix);
    }
}

static bool leave_staging(int phase) {
    int expected = STAGING;
    return atomic_compare_exchange_strong(&output.phase, &expected, phase);
}

/* Once the files are being swapped the run is moments from its end, and a signal is let pass. */
static void stop(int number) {
    if (!leave_staging(STOPPING))
        return;
    remove_work();
    remove_made_folders();
    signal(number, SIG_DFL);
    raise(number);
}

static void wait_if_stopping(void) {
    while (atomic_load(&output.phase) == STOPPING)
        pause();
}

static void catch_stop_signals(sigset_t *signals) {
    sigemptyset(signals);
    for (int i = 0; i < STOP_SIGNAL_COUNT; i++)
        sigaddset(signals, STOP_SIGNALS[i]);
    for (int i = 0; i < STOP_SIGNAL_COUNT; i++) {
        struct sigaction before, action = {.sa_handler = stop, .sa_mask = *signals};
        /* What nohup and its kind have set to be ignored stays so. */
        if (sigaction(STOP_SIGNALS[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(STOP_SIGNALS[i], &action, NULL);
    }
}

static outcome folder_failure(const char *action, int error) {
    wait_if_stopping(); /* The handler's clearing up is what made the call fail. */
    return FAIL("-o %s: cannot %s: %s", output.path, action, strerror(error));
}

static outcome make_folders(void) {
    size_t length = output.folder_length;
    if (strlen(output.path) >= PATH_MAX)
        return folder_failure("make the folder", ENAMETOOLONG);
    for (size_t i = 1; i <= length; i++) {
        output.prefix[i - 1] = output.path[i - 1];
        if (i < length && output.path[i] != '/')
            continue;
        output.made[i] = mkdir(output.prefix, ACCESSPERMS) == 0;
        if (!output.made[i] && errno != EEXIST)
            return folder_failure("make the folder", errno);
    }
    return DONE;
}

const char *same_input(const struct stat *file, const char *const *inputs) {
    for (struct stat input; *inputs; inputs++) {
        int missing = strcmp(*inputs, "-") ? stat(*inputs, &input) : fstat(STDIN_FILENO, &input);
        if (!missing && input.st_dev == file->st_dev && input.st_ino == file->st_ino)
            break;
    }
    return *inputs;
}

static outcome check_file(const char *name, const char *const *inputs) {
    struct stat file;
    if (fstatat(output.folders.target, name, &file, 0))
        return DONE;
    if (S_ISDIR(file.st_mode))
        return FAIL("-o %s: %s is a directory, so results cannot go here", output.path, name);
    if (output.folders.file && !S_ISREG(file.st_mode))
        return FAIL("-o %s: is not a regular file, so results cannot go here", output.path);
    const char *input = same_input(&file, inputs);
    if (input)
        return FAIL("-o %s: the results would replace %s, which is the input %s", output.path, name,
                    input);
    return DONE;
}

static outcome lock(int folder) {
    /* Some network file systems have no locks. That is no reason to refuse a lone run. */
    if (flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return DONE;
    memset(output.made, 0, sizeof output.made);
    return FAIL("-o %s: another run is writing to this %s", output.path,
                output.folders.file ? "file" : "folder");
}

static outcome open_work_folder(void) {
    folders f = output.folders;
    if (mkdirat(f.target, output.work_name, ACCESSPERMS) && errno != EEXIST)
        return folder_failure("write in the folder", errno);
    f.work = openat(f.target, output.work_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (f.work < 0 || faccessat(f.target, output.work_name, W_OK, AT_EACCESS))
        return folder_failure("use " WORK_FOLDER, errno);
    /* Each file has a work folder of its own, so runs may write several side by side. */
    if (f.file)
        TRY(lock(f.work));
    int error = swap_recover(f);
    if (error)
        return folder_failure("restore what is in " WORK_FOLDER, error);
    output.folders = f;
    return DONE;
}

/* The bytes after an array's header. Negative if there is no such array. */
static off_t array_bytes(array_id id) {
    struct stat file;
    return fstatat(output.folders.target, ARRAY_KINDS[id].name, &file, 0)
               ? -1
               : file.st_size - NPY_HEADER;
}

static bool matches_counts(array_id id) {
    off_t counts = array_bytes(COUNTS), bytes = array_bytes(id);
    for (int32_t dims = 1; dims <= MAX_DIMS && counts >= 0; dims++)
        if (bytes == counts * item_width(id, dims))
            return true;
    return false;
}

/* Rows, normals and pair counts all use counts.npy, and it belongs to the one whose length it has.
 * A file that only has the name of an array of normals or bins is the user's own. */
static array_set owner_of_counts(void) {
    return matches_counts(EIGENVALUES) ? MOMENT_ARRAYS
           : matches_counts(EDGES)     ? BIN_ARRAYS
                                       : ROW_ARRAYS;
}

typedef struct command_name {
    char text[32];
} command_name;

/* Empty if the array does not say. */
static command_name maker_of(array_id id) {
    char path[2 * PATH_MAX];
    command_name maker = {""};
    snprintf(path, sizeof path, "%s/%s", output.path, ARRAY_KINDS[id].name);
    (void)getxattr(path, MADE_BY, maker.text, sizeof maker.text - 1);
    return maker;
}

/* radius, knn and box write arrays of the same names. One that does not say who made it is taken
 * for this command's. */
static bool is_from_other_command(array_id id) {
    command_name maker = maker_of(id);
    return *maker.text && strcmp(maker.text, output.command) != 0;
}

/* People make edge lists, matrices and features themselves, and save them under the same names. So
 * one of those is removed only if it says that a command made it. */
static array_set users_arrays(array_set written) {
    array_set found = 0;
    for (int i = 0; i < ARRAYS; i++)
        if ((OTHER_FORMS | FEATURE_ARRAYS) & ~written & ONLY(i) && !*maker_of(i).text)
            found |= ONLY(i);
    return found;
}

static outcome refuse_other(array_id id) {
    return FAIL("-o %s: %s is part of another command's result, which this run would replace: name "
                "another folder, or remove that result",
                output.path, ARRAY_KINDS[id].name);
}

/* Leaves the results of other commands whole, or refuses if that cannot be. */
static outcome spare_other_results(array_set written, array_set users) {
    array_set kind = output.replaced & ONLY(OFFSETS) ? ROW_ARRAYS : output.replaced;
    if (array_bytes(COUNTS) >= 0 && (owner_of_counts() & ~users) != (kind & ~users)) {
        if (written & ONLY(COUNTS))
            return refuse_other(COUNTS);
        kind &= ~ONLY(COUNTS);
        output.replaced &= kind;
    }
    for (int i = 0; i < ARRAYS; i++)
        if (kind & ~users & ONLY(i) && array_bytes(i) >= 0 &&
            (!(output.replaced & ONLY(i)) || is_from_other_command(i)))
            return refuse_other(i);
    return DONE;
}

static outcome take_folder(array_set written, const char *const *inputs) {
    TRY(make_folders());
    const char *folder = output.folder_length ? output.prefix : ".";
    output.folders.target = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (output.folders.target < 0)
        return folder_failure("open the folder", errno);
    if (!output.folders.file)
        TRY(lock(output.folders.target));
    TRY(open_work_folder());
    array_set users = users_arrays(written);
    output.replaced &= ~users;
    for (int i = 0; i < OUTPUT_FILES; i++)
        if (output.replaced & ONLY(i))
            TRY(check_file(swap_name(output.folders, i), inputs));
    return output.folders.file ? DONE : spare_other_results(written, users);
}

static void name_output(const char *path, array_set replaced) {
    const char *file = replaced == ONLY(WHOLE_FILE) ? basename(path) : NULL;
    output.path = path;
    output.folder_length = file ? (size_t)(file - path) : strlen(path);
    output.folders.file = file;
    output.replaced = replaced;
    snprintf(output.work_name, PATH_MAX, WORK_FOLDER "%s%s", file ? "-" : "", file ? file : "");
}

outcome output_open(const char *path, const char *command, array_set replaced, array_set written,
                    const char *const *inputs) {
    name_output(path, replaced);
    output.command = command;
    /* The handler must not see the state half made. No thread of ours exists yet. */
    sigset_t signals, before;
    catch_stop_signals(&signals);
    sigprocmask(SIG_BLOCK, &signals, &before);
    outcome opened = take_folder(written, inputs);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return opened;
}

outcome output_join(const char *path, array_set replaced) {
    name_output(path, replaced);
    output.guest = true;
    char work[2 * PATH_MAX];
    snprintf(work, sizeof work, "%.*s%s%s", (int)output.folder_length, path,
             output.folders.file ? "" : "/", output.work_name);
    output.folders.work = open(work, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return output.folders.work < 0
               ? folder_failure("reach the folder, which every rank must share", errno)
               : DONE;
}

void output_measure(int64_t bytes[OUTPUT_FILES]) {
    output.measured = bytes;
}

double output_room(void) {
    struct statvfs disk;
    if (fstatvfs(output.folders.work, &disk) || !disk.f_blocks)
        return INFINITY;
    return (double)disk.f_bavail * (double)disk.f_frsize;
}

static bool is_scratch(array_id id) {
    return output.folders.file && id != WHOLE_FILE;
}

outcome output_failure(array_id id, int error) {
    wait_if_stopping();
    return FAIL("-o %s: cannot write %s: %s", output.path,
                output.folders.file ? "the file" : ARRAY_KINDS[id].name, strerror(error));
}

static outcome make_file(array_id id) {
    if (output.files[id].open)
        return DONE;
    const char *name = ARRAY_KINDS[id].staged;
    int making = output.guest ? 0 : O_CREAT | O_EXCL;
    int fd = openat(output.folders.work, name, O_RDWR | O_CLOEXEC | making, DEFFILEMODE);
    if (fd < 0 || (is_scratch(id) && unlinkat(output.folders.work, name, 0)))
        return output_failure(id, errno);
    if (!output.guest && !output.folders.file) /* Not every file system has such attributes. */
        (void)fsetxattr(fd, MADE_BY, output.command, strlen(output.command), 0);
    output.files[id] = (open_file){true, {.fd = fd, .read_back = is_scratch(id)}, NULL};
    return DONE;
}

static outcome check_write(array_id id, int error) {
    return error ? output_failure(id, error) : DONE;
}

outcome output_seek(array_id id, int64_t offset) {
    TRY(make_file(id));
    return check_write(id, blocks_seek(&output.files[id].blocks, offset));
}

outcome output_write(array_id id, const void *bytes, size_t count) {
    if (output.measured) {
        output.measured[id] += (int64_t)count;
        return DONE;
    }
    TRY(make_file(id));
    return check_write(id, blocks_write(&output.files[id].blocks, bytes, count));
}

outcome output_stream(array_id id, FILE **stream) {
    open_file *file = &output.files[id];
    TRY(make_file(id));
    TRY(check_write(id, blocks_flush(&file->blocks)));
    *stream = file->stream = fdopen(file->blocks.fd, "r+");
    if (!*stream)
        return output_failure(id, errno);
    /* A whole file is written a record at a time. */
    static char buffer[1 << 20];
    if (id == WHOLE_FILE)
        setvbuf(*stream, buffer, _IOFBF, sizeof buffer);
    return DONE;
}

/* Drops what is still to be written. Gives zero or an errno value. */
static int close_file(open_file *file) {
    blocks_free(&file->blocks);
    file->open = false;
    return (file->stream ? fclose(file->stream) : close(file->blocks.fd)) ? errno : 0;
}

outcome output_restart(void) {
    for (int i = 0; i < OUTPUT_FILES; i++) {
        if (!output.files[i].open)
            continue;
        close_file(&output.files[i]);
        if (!is_scratch(i) && unlinkat(output.folders.work, ARRAY_KINDS[i].staged, 0))
            return output_failure(i, errno);
    }
    return DONE;
}

outcome output_finish(void) {
    for (int i = 0; i < OUTPUT_FILES; i++) {
        open_file *file = &output.files[i];
        if (!file->open)
            continue;
        TRY(check_write(i, blocks_flush(&file->blocks)));
        /* The earlier file goes only once this one is on the disk, which may prove to be full. */
        if ((file->stream && fflush(file->stream)) || (!is_scratch(i) && fsync(file->blocks.fd)))
            return output_failure(i, errno);
        TRY(check_write(i, close_file(file)));
    }
    return DONE;
}

/* SIGKILL cannot be put off, but it can be missed: a child in a session of its own gets none that
 * is meant for this process or its group, and completes the swap. */
static int swap_in_child(void) {
    signal(SIGCHLD, SIG_DFL); /* If it is ignored, the child's status is lost. */
    pid_t child = fork();
    if (child < 0)
        return swap_in(output.folders, output.replaced);
    if (child == 0) {
        setsid();
        _exit(swap_in(output.folders, output.replaced));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

outcome output_publish(void) {
    leave_staging(FINISHING);
    wait_if_stopping();
    int error = swap_in_child();
    return error ? folder_failure("put the result in place", error) : DONE;
}

void output_close(outcome run) {
    leave_staging(FINISHING);
    wait_if_stopping();
    for (int i = 0; i < OUTPUT_FILES; i++)
        if (output.files[i].open)
            close_file(&output.files[i]);
    if (output.guest)
        return;
    /* Earlier files that cannot be brought back now stay in the work folder for the next run. */
    if (run == DONE || output.folders.work < 0 || swap_back(output.folders) == 0)
        remove_work();
    if (run != DONE)
        remove_made_folders();
}

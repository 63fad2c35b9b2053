#include "plot/file.h"

#include "codecs/codecs.h"
#include "output/formats.h"
#include "output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const plot_format SVG_PLOT = {".svg", "a chart", ""}, PNG_PLOT = {".png", "the cloud", PNG_MISSING};

static outcome failure(const char *path, int error) {
    return FAIL("--plot %s: cannot write the file: %s", path, strerror(error));
}

outcome plot_check_name(const char *path, const plot_format *format) {
    if (!ends_with(path, format->extension))
        return MISUSE("--plot %s: this command draws %s, so the name must end in %s", path,
                      format->what, format->extension);
    return *format->missing ? FAIL("--plot %s: %s", path, format->missing) : DONE;
}

static void name_beside(const char *path, const char *name, char beside[PATH_MAX]) {
    snprintf(beside, PATH_MAX, "%.*s%s", (int)(basename(path) - path), path, name);
}

outcome plot_check_path(const char *path, const char *const *inputs) {
    char folder[PATH_MAX];
    name_beside(path, ".", folder);
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS))
        return failure(path, errno);
    struct stat file;
    if (stat(path, &file))
        return errno == ENOENT ? DONE : failure(path, errno);
    if (!S_ISREG(file.st_mode))
        return FAIL("--plot %s: is not a regular file, so the plot cannot go here", path);
    const char *input = same_input(&file, inputs);
    return input ? FAIL("--plot %s: would replace the input %s", path, input) : DONE;
}

/* Gives zero or an errno value. */
static int fill(int fd, const char *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        ssize_t written = write(fd, bytes + done, count - done);
        if (written < 0)
            return errno;
        done += (size_t)written;
    }
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, DEFFILEMODE & ~mask); /* Some file systems have no modes. */
    return fsync(fd) ? errno : 0;
}

static int replace(const char *path, const char *bytes, size_t count) {
    char staged[PATH_MAX];
    name_beside(path, ".sheaf-plot-XXXXXX", staged);
    int fd = mkostemp(staged, O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = fill(fd, bytes, count);
    if (close(fd) && !error)
        error = errno;
    if (!error && rename(staged, path))
        error = errno;
    if (error)
        unlink(staged);
    return error;
}

outcome plot_save(const char *path, const char *bytes, size_t count) {
    /* Ctrl-C waits a moment, so that it leaves no staged file. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int error = replace(path, bytes, count);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? failure(path, error) : DONE;
}

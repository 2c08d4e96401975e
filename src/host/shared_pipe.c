#include "host/shared_pipe.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROOMY_BYTES = 1 << 20 };

void shared_pipe_widen(int fd)
{
    if (fcntl(fd, F_GETPIPE_SZ) < ROOMY_BYTES)
        fcntl(fd, F_SETPIPE_SZ, ROOMY_BYTES);
}

char *shared_pipe_make(int ends[2], bool is_roomy, struct error *error)
{
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_format_errno(error, "cannot make a pipe for one more task");
        return NULL;
    }
    if (is_roomy)
        shared_pipe_widen(ends[1]);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    return alloc_format("/proc/%d/fd/%d", getpid(), ends[0]);
}

/* A pipe that has been taken loses its permission to write, which no open descriptor minds. */
int shared_pipe_take(const char *name, struct error *error)
{
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || fchmod(fd, S_IRUSR) != 0) {
        error_format_errno(error, "cannot read %s", name);
    } else if (!(status.st_mode & S_IWUSR)) {
        error_format(error, "it cannot start again, since its share of the stream is not kept");
        errno = ESPIPE;
    } else {
        return fd;
    }
    file_close(&fd);
    return -1;
}

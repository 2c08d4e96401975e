#include "host/splice.h"

#include "base/alloc.h"
#include "base/file.h"
#include "host/shared_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A fast writer fills about half of a roomy pipe in this time. */
enum { GATHER_NS = 150000, GATHERED_BYTES = 256 << 10 };

static void await(int fd, short event)
{
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, event, 0}, 1, -1));
}

static size_t count_held(int pipe)
{
    int size = 0;
    ioctl(pipe, FIONREAD, &size);
    return (size_t)size;
}

/* Waiting on the pipe itself would cost its writer a wake-up for every write, and each reader
 * after us another. */
static void await_input(int input)
{
    if (count_held(input) < GATHERED_BYTES && fcntl(input, F_GETPIPE_SZ) >= 4 * GATHERED_BYTES)
        nanosleep(&(struct timespec){.tv_nsec = GATHER_NS}, NULL);
    await(input, POLLIN);
}

/* Moves some of an input that is no pipe into an empty one. Not every kind can be spliced. */
static bool stage(int input, int staging)
{
    ssize_t size;
    do {
        await(input, POLLIN);
        size = splice(input, NULL, staging, NULL, INT_MAX, 0);
        char bytes[PIPE_BUF];
        if (size < 0 && errno == EINVAL && (size = read(input, bytes, sizeof bytes)) > 0)
            size = write(staging, bytes, (size_t)size);
    } while (size < 0 && (errno == EAGAIN || errno == EINTR));
    return size >= 0;
}

/* Returns how much of the source's front the output has taken; 0 if it has no reader. */
static size_t offer(int source, int *output, size_t size)
{
    ssize_t taken;
    while ((taken = tee(source, *output, size, SPLICE_F_NONBLOCK)) < 0 &&
           (errno == EAGAIN || errno == EINTR))
        await(*output, POLLOUT);
    if (taken <= 0)
        file_close(output);
    return (size_t)MAX(taken, 0);
}

/* tee() always copies from the front of a pipe. So an output that is ahead gets no more until the
 * front has caught up with it. Returns how much all of them have; 0 if none is left. */
static size_t advance(int source, size_t size, int *const *outputs, size_t *ahead, size_t count)
{
    size_t least = 0;
    for (size_t i = 0; i < count; i++) {
        if (!ahead[i] && *outputs[i] >= 0)
            ahead[i] = offer(source, outputs[i], size);
        if (ahead[i] && (!least || ahead[i] < least))
            least = ahead[i];
    }
    for (size_t i = 0; i < count; i++)
        ahead[i] -= MIN(ahead[i], least);
    return least;
}

static bool discard(int source, int null, size_t size)
{
    for (ssize_t gone; size; size -= (size_t)gone)
        if ((gone = TEMP_FAILURE_RETRY(splice(source, NULL, null, NULL, size, 0))) <= 0)
            return false;
    return true;
}

bool splice_to_all(int input, int *const *outputs, size_t count)
{
    struct stat status;
    int staging[2] = {-1, -1};
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool going = null >= 0 && fstat(input, &status) == 0 &&
                 (S_ISFIFO(status.st_mode) || pipe2(staging, O_CLOEXEC) == 0);
    const int source = staging[0] < 0 ? input : staging[0];
    shared_pipe_widen(source);
    size_t *ahead = alloc_zeroed(count + 1, sizeof *ahead);
    for (size_t size = 1; going && size;) {
        if (source == input)
            await_input(input);
        else if (!count_held(source))
            going = stage(input, staging[1]);
        size = going ? count_held(source) : 0;
        size = size ? advance(source, size, outputs, ahead, count) : 0;
        going = going && discard(source, null, size);
    }
    free(ahead);
    file_close(&staging[0]);
    file_close(&staging[1]);
    file_close(&null);
    return going;
}

size_t splice_some(int input, int output, size_t size)
{
    size_t total = 0;
    for (ssize_t moved; total < size; total += (size_t)moved) {
        await_input(input);
        if ((moved = splice(input, NULL, output, NULL, size - total, SPLICE_F_NONBLOCK)) <= 0)
            break;
    }
    return total;
}

#include "host/file_semaphore.h"

#include "base/file.h"
#include "base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Byte 0 guards the file's text, byte N is seat N, and each waiter has one from here on. */
#define QUEUE_START (INT64_C(1) << 32)
#define FORMAT "muster seats 1: "

static bool set_range(int fd, int command, short type, int64_t start, int64_t length)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};
    return TEMP_FAILURE_RETRY(fcntl(fd, command, &range)) == 0;
}

static bool draw_ticket(struct file_semaphore *semaphore, int counter, const char *path,
                        struct error *error)
{
    const int fd = semaphore->fd;
    char text[64] = {0};
    if (!set_range(fd, F_OFD_SETLKW, F_WRLCK, 0, 1) || pread(counter, text, sizeof text - 1, 0) < 0)
        return fail_errno(error, "cannot lock %s", path);
    if (text[0] && strncmp(text, FORMAT, strlen(FORMAT)) != 0)
        return fail(error, "%s is damaged, or is from a newer version of Muster", path);
    semaphore->ticket = (strtoull(text + strlen(FORMAT), NULL, 10) & (UINT64_MAX >> 2)) + 1;
    const int size = snprintf(text, sizeof text, FORMAT "%" PRIu64 "\n", semaphore->ticket);
    return (pwrite(counter, text, (size_t)size, 0) == size &&
            set_range(fd, F_OFD_SETLK, F_WRLCK, QUEUE_START + (int64_t)semaphore->ticket, 1) &&
            set_range(fd, F_OFD_SETLK, F_UNLCK, 0, 1) && fdatasync(counter) == 0) ||
           fail_errno(error, "cannot write %s", path);
}

bool file_semaphore_join(struct file_semaphore *semaphore, const char *path, uint32_t seats,
                         struct error *error)
{
    *semaphore = (struct file_semaphore){lock_open(path, O_RDWR | O_CREAT), .seats = seats};
    int counter = semaphore->fd < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    const bool joined = counter < 0 ? fail_errno(error, "cannot open %s", path)
                                    : draw_ticket(semaphore, counter, path, error);
    file_close(&counter);
    if (!joined)
        file_semaphore_leave(semaphore);
    return joined;
}

bool file_semaphore_try(struct file_semaphore *semaphore)
{
    const int fd = semaphore->fd;
    struct flock ahead = {
        .l_type = F_WRLCK, .l_start = QUEUE_START, .l_len = (int64_t)semaphore->ticket};
    if (fcntl(fd, F_OFD_GETLK, &ahead) != 0 || ahead.l_type != F_UNLCK)
        return false;
    const int64_t width = semaphore->seats == 1 ? QUEUE_START - 1 : 1; /* a sole holder has all */
    for (uint32_t seat = 1; !semaphore->seat && seat <= semaphore->seats; seat++)
        if (set_range(fd, F_OFD_SETLK, F_WRLCK, seat, width))
            semaphore->seat = seat;
    if (semaphore->seat)
        set_range(fd, F_OFD_SETLK, F_UNLCK, QUEUE_START, 0);
    return semaphore->seat;
}

/* Closing is not enough while a child that was forked has the descriptor. */
void file_semaphore_leave(struct file_semaphore *semaphore)
{
    if (semaphore->fd < 0)
        return;
    set_range(semaphore->fd, F_OFD_SETLK, F_UNLCK, 0, 0);
    close(semaphore->fd);
    semaphore->fd = -1;
}

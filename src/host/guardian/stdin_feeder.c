#include "host/guardian/stdin_feeder.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A whole block of the default size then goes in one call. */
enum { PIPE_BYTES = 1 << 20 };

struct supply supply_of(Wire__Range *const *ranges, size_t count)
{
    return (struct supply){.ranges = ranges, .count = count, .file = -1, .pipe = {-1, -1}};
}

static bool open_range(struct supply *supply, struct error *error)
{
    file_close(&supply->file);
    supply->sent_bytes = 0;
    if (supply->ranges[0]->data.len)
        return true;
    supply->file = open(supply->ranges[0]->path, O_RDONLY | O_CLOEXEC);
    return supply->file >= 0 || fail_errno(error, "cannot read %s", supply->ranges[0]->path);
}

bool supply_open(struct supply *supply, struct error *error)
{
    if (supply->count == 0)
        return true;
    if (pipe2(supply->pipe, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot make a pipe");
    fcntl(supply->pipe[1], F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(supply->pipe[1], F_SETFL, O_NONBLOCK);
    return open_range(supply, error);
}

void supply_hand_over(struct supply *supply)
{
    file_close(&supply->pipe[0]);
}

static bool send_range(struct supply *supply, struct error *error)
{
    const Wire__Range *range = supply->ranges[0];
    if (supply->sent_bytes < range->size) {
        off64_t offset = (off64_t)(range->offset + supply->sent_bytes);
        const uint64_t left = range->size - supply->sent_bytes;
        const ssize_t sent = range->data.len
                                 ? write(supply->pipe[1], range->data.data + offset, left)
                                 : splice(supply->file, &offset, supply->pipe[1], NULL,
                                          left < PIPE_BYTES ? left : PIPE_BYTES, SPLICE_F_NONBLOCK);
        if (sent == 0)
            return fail(error, "%s became shorter while a task read it", range->path);
        if (sent < 0 && errno == EPIPE)
            supply->count = 0;
        if (sent < 0)
            return errno == EPIPE || errno == EAGAIN ||
                   fail_errno(error, "cannot read %s", range->path);
        supply->sent_bytes += (uint64_t)sent;
    }
    if (supply->sent_bytes < range->size)
        return true;
    supply->ranges++;
    return --supply->count == 0 || open_range(supply, error);
}

bool supply_more(struct supply *supply, struct error *error)
{
    const bool sent = send_range(supply, error);
    if (!sent || supply->count == 0)
        supply_close(supply);
    return sent;
}

void supply_close(struct supply *supply)
{
    file_close(&supply->file);
    file_close(&supply->pipe[0]);
    file_close(&supply->pipe[1]);
}

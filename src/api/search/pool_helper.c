/* A task that helps a search in a pool. It works on while the coordinator is away. It exits once
 * its leader has gone or has written it off, and a spare task then takes its slot. */
#include "api/search/helper_job.h"
#include "api/search/team_channel.h"
#include "base/units.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void on_received(void *context, Wire__Message *message)
{
    team_receive(&((struct team_channel *)context)->team, message);
    proto_free(message);
}

static void leave(struct channel *channel)
{
    team_channel_close((struct team_channel *)channel);
    free(channel);
}

/* Mapped, so that the helpers on one machine share its pages. It stays until the process exits. */
static bool map_shared(muster_search *search, struct error *error)
{
    const int fd = open(HELPER_JOB_SHARED_FILE, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *data = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0)
        data = status.st_size ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                              : NULL;
    if (data == MAP_FAILED)
        error_format_errno(error, "cannot read the search's " HELPER_JOB_SHARED_FILE);
    else
        muster_search_share(search, data, (size_t)status.st_size);
    if (fd >= 0)
        close(fd);
    return data != MAP_FAILED;
}

struct channel *channel_enter(muster_search *search, const char *name, struct error *error)
{
    uint64_t id;
    if (!units_count(name, UNITS_MAX, &id, error) || !map_shared(search, error))
        return NULL;
    unsetenv(CHANNEL_VARIABLE);
    signal(SIGPIPE, SIG_IGN);
    struct team_channel *channel = alloc_zeroed(1, sizeof *channel);
    channel->run = 1;
    if (!session_open_embedded(
            &channel->session,
            &(struct session_hooks){channel, team_channel_up, on_received, team_channel_down, NULL},
            error)) {
        leave(&channel->channel);
        return NULL;
    }
    team_channel_open(channel, id, NULL);
    channel->channel.close = leave;
    return &channel->channel;
}

/* A task that helps a search in a pool. When the room closes or its link is lost, it exits: the
 * others have written it off by then, and a spare task takes its slot. */
#include "api/search/room.h"
#include "base/units.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void on_received(void *context, Wire__Message *message)
{
    struct room *room = context;
    const Wire__Room *said =
        message->body_case == WIRE__MESSAGE__BODY_RESPONSE ? message->response->room : NULL;
    if (said && said->kind == WIRE__ROOM__KIND__SAY)
        room_hear(room, said);
    else
        session_fail(&room->session, "the search is over");
    proto_free(message);
}

static void leave(struct channel *channel)
{
    room_close((struct room *)channel);
    free(channel);
}

/* Mapped, so that the helpers on one machine share its pages. It stays until the process exits. */
static bool map_shared(muster_search *search, struct error *error)
{
    const int fd = open(ROOM_SHARED_FILE, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *data = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0)
        data = status.st_size ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                              : NULL;
    if (data == MAP_FAILED)
        error_format_errno(error, "cannot read the search's " ROOM_SHARED_FILE);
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
    struct room *room = alloc_zeroed(1, sizeof *room);
    room->id = id;
    room->run = 1;
    if (!room_open(room, error)) {
        leave(&room->channel);
        return NULL;
    }
    room->channel.member = UINT32_MAX;
    room->channel.close = leave;
    room->session.hooks = (struct session_hooks){.context = room, .received = on_received};
    room_ask(room, WIRE__ROOM__KIND__ENTER);
    return &room->channel;
}

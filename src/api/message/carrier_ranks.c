/* Carries the frames of a group whose members are the ranks of an MPI job. */
#include "api/message/carrier.h"
#include "api/world.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 256 << 10, MAX_FRAMES_A_TURN = 64 };

struct ranks_carrier {
    struct carrier carrier;
    struct world world;
};

static void send_frame(void *context, uint32_t to, const void *bytes, size_t size)
{
    const struct world *world = &((struct ranks_carrier *)context)->world;
    world->calls->send(world->transport, to, bytes, size);
}

static uint64_t pump(struct carrier *carrier, struct messaging *messaging)
{
    const struct world *world = &((struct ranks_carrier *)carrier)->world;
    struct transport_message message;
    for (int i = 0; i < MAX_FRAMES_A_TURN && world->calls->receive(world->transport, &message); i++)
        messaging_receive(messaging, message.from, message.bytes, message.size);
    return world->calls->pause_us(world->transport);
}

static void leave(struct carrier *carrier)
{
    const struct world *world = &((struct ranks_carrier *)carrier)->world;
    world->calls->close(world->transport);
    free(carrier);
}

struct carrier *carrier_open_ranks(uint32_t size, struct error *error)
{
    struct world world;
    if (size > MESSAGING_MAX_MEMBERS) {
        error_format(error, "a group has at most %d ranks", MESSAGING_MAX_MEMBERS);
        return NULL;
    }
    if (!world_join(&world, NULL, size, error))
        return NULL;
    struct ranks_carrier *rank = alloc_zeroed(1, sizeof *rank);
    *rank = (struct ranks_carrier){
        {.plan = {{rank, .send = send_frame}, world.rank, size, .chunk_bytes = CHUNK_BYTES},
         .attempt = 1,
         .fd = -1,
         .pump = pump,
         .close = leave},
        world};
    return &rank->carrier;
}

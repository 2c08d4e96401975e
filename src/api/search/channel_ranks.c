/* Carries a search's notes between the ranks of an MPI job. */
#include "api/search/channel.h"
#include "api/world.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

struct rank_channel {
    struct channel channel;
    const struct transport_calls *calls;
    struct transport *transport;
};

void channel_pass_down(struct channel *channel, const Wire__SearchNote *note)
{
    const uint64_t first = 2 * (uint64_t)channel->member + 1;
    for (uint64_t child = first; child < first + 2 && child < channel->members; child++)
        channel->send(channel, (uint32_t)child, note);
}

void channel_list_arguments(const muster_search *search, struct buffer *text)
{
    const struct words *arguments = &search->arguments;
    for (size_t i = 1; search->ranks && search->ranks->skips_main && i < arguments->count; i++)
        buffer_add(text, arguments->items[i], strlen(arguments->items[i]) + 1);
}

static void send_note(struct channel *channel, uint32_t to, const Wire__SearchNote *note)
{
    const struct rank_channel *ranks = (struct rank_channel *)channel;
    struct buffer bytes = {0};
    proto_pack(note, &bytes);
    ranks->calls->send(ranks->transport, to, bytes.data, bytes.size);
    buffer_free(&bytes);
}

static Wire__SearchNote *receive_note(struct channel *channel)
{
    const struct rank_channel *ranks = (struct rank_channel *)channel;
    struct transport_message message;
    return ranks->calls->receive(ranks->transport, &message)
               ? search_unpack_note(message.bytes, message.size)
               : NULL;
}

static uint32_t pause_us(struct channel *channel)
{
    const struct rank_channel *ranks = (struct rank_channel *)channel;
    return ranks->calls->pause_us(ranks->transport);
}

static void close_ranks(struct channel *channel)
{
    struct rank_channel *ranks = (struct rank_channel *)channel;
    ranks->calls->close(ranks->transport);
    free(ranks);
}

struct channel *channel_open_ranks(const void *communicator, uint32_t size, struct error *error)
{
    struct world world;
    if (!world_join(&world, communicator, size, error))
        return NULL;
    struct rank_channel *ranks = alloc_zeroed(1, sizeof *ranks);
    *ranks = (struct rank_channel){{.member = world.rank,
                                    .members = world.size,
                                    .skips_main = !communicator,
                                    .fd = -1,
                                    .send = send_note,
                                    .receive = receive_note,
                                    .pause_us = pause_us,
                                    .close = close_ranks},
                                   world.calls,
                                   world.transport};
    return &ranks->channel;
}

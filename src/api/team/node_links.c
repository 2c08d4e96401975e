#include "api/team/node_links.h"

#include "wire/proto.h"

#include <stdlib.h>

static Wire__ProxyWord word_about(Wire__ProxyWord__Kind kind, uint32_t member)
{
    Wire__ProxyWord word = WIRE__PROXY_WORD__INIT;
    word.kind = kind;
    word.member = member;
    return word;
}

static void tell_node(const struct node_links *node_links, uint64_t id, Wire__ProxyWord *word)
{
    Wire__Room room = WIRE__ROOM__INIT;
    room.id = id;
    room.proxy = word;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.room = &room;
    session_send(node_links->session, MESSAGE(REQUEST, request, &request));
}

static void set_linked(struct node_links *node_links, uint32_t member, bool linked)
{
    free(map_take(&node_links->linked, member));
    if (linked)
        map_put(&node_links->linked, member, alloc_bytes(&member, sizeof member));
    node_links->hooks.changed(node_links->hooks.context, member);
}

void node_links_open(struct node_links *node_links, uint64_t room)
{
    for (const uint32_t *member; (member = map_next(&node_links->linked, &(size_t){0}));)
        set_linked(node_links, *member, false);
    Wire__ProxyWord word = word_about(WIRE__PROXY_WORD__KIND__OPEN, 0);
    word.busy_frames = node_links->busy_frames;
    tell_node(node_links, room, &word);
}

void node_links_receive(struct node_links *node_links, const Wire__ProxyWord *word)
{
    switch (word->kind) {
    case WIRE__PROXY_WORD__KIND__OPEN:
        proto_free(node_links->seat);
        node_links->seat = proto_copy(word->seat);
        if (node_links->start)
            tell_node(node_links, 0, node_links->start);
        break;
    case WIRE__PROXY_WORD__KIND__FRAME:
        node_links->hooks.received(node_links->hooks.context, word->member, word->frame.data,
                                   word->frame.len);
        break;
    case WIRE__PROXY_WORD__KIND__LINKED:
    case WIRE__PROXY_WORD__KIND__UNLINKED:
        set_linked(node_links, word->member, word->kind == WIRE__PROXY_WORD__KIND__LINKED);
        break;
    default:
        break;
    }
}

void node_links_start(struct node_links *node_links, uint32_t self, uint32_t members,
                      const Wire__TeamRoll *roll)
{
    Wire__TeamRoll secret = *roll;
    secret.n_seats = 0;
    Wire__ProxyWord word = word_about(WIRE__PROXY_WORD__KIND__START, self);
    word.members = members;
    word.roll = &secret;
    node_links->start = proto_copy(&word);
    tell_node(node_links, 0, &word);
}

bool node_links_has_link(const struct node_links *node_links, uint32_t member)
{
    return map_get(&node_links->linked, member);
}

bool node_links_send(const struct node_links *node_links, uint32_t member, const void *frame,
                     size_t size)
{
    if (!node_links_has_link(node_links, member))
        return false;
    Wire__ProxyWord word = word_about(WIRE__PROXY_WORD__KIND__FRAME, member);
    word.frame = (ProtobufCBinaryData){size, proto_borrow(frame)};
    tell_node(node_links, 0, &word);
    return true;
}

void node_links_miss(const struct node_links *node_links, uint32_t member,
                     const Wire__TeamSeat *seat)
{
    Wire__ProxyWord word = word_about(WIRE__PROXY_WORD__KIND__MISS, member);
    word.seat = proto_borrow(seat);
    if (node_links->start && seat->stamp.len)
        tell_node(node_links, 0, &word);
}

void node_links_close(struct node_links *node_links)
{
    proto_free(node_links->seat);
    proto_free(node_links->start);
    map_free(&node_links->linked, free);
    *node_links = (struct node_links){0};
}

/* Carries the messages of file transfers. A neighbour that shares files is reached by its own
 * link, and any other peer by its circuit. */
#include "node/net/peers_state.h"

#include "wire/proto.h"

uint64_t peers_helper_id(uint64_t member)
{
    return ~member;
}

static const struct peer *find_helper(const struct peers *peers, uint64_t id)
{
    return map_get(&peers->by_id, peers_helper_id(id));
}

/* A relay serves its descendants in the coordinator's name. */
static void send_transfer(void *context, uint64_t id, const Wire__Transfer *transfer, bool bulk)
{
    const struct peers *peers = context;
    const struct peer *helper = find_helper(peers, id);
    Wire__Message *message = MESSAGE(TRANSFER, transfer, proto_borrow(transfer));
    message->way = helper ? WIRE__MESSAGE__WAY__LINK : WIRE__MESSAGE__WAY__CIRCUIT;
    const uint64_t from = helper || id == COORDINATOR_NODE ? peers->self : COORDINATOR_NODE;
    peers_send_as(peers, from, helper ? helper->id : id, message, bulk);
}

static void pass_on(void *context, uint64_t id, const Wire__Transfer *want)
{
    Wire__Transfer missing = *want;
    missing.kind = WIRE__TRANSFER__KIND__MISSING;
    if (find_helper(context, id))
        send_transfer(context, id, &missing, true);
    else
        peers_send_as(context, id, COORDINATOR_NODE,
                      MESSAGE(TRANSFER, transfer, proto_borrow(want)), false);
}

static bool seek(void *context, const struct blob *blob, uint64_t origin)
{
    const struct peers_hooks *hooks = &((struct peers *)context)->hooks;
    return hooks->seek && hooks->seek(hooks->context, blob, origin);
}

static void sought(void *context, const struct blob *blob)
{
    const struct peers_hooks *hooks = &((struct peers *)context)->hooks;
    hooks->sought(hooks->context, blob);
}

static size_t backlog_bytes(void *context, uint64_t id)
{
    const struct peer *helper = find_helper(context, id);
    const struct link *link = helper ? helper->link : peers_link(context, id);
    return link ? link_bytes_queued(link) : 0;
}

struct blob_transfer *peers_open_blob_transfer(struct peers *peers)
{
    const struct node_parts *parts = node_parts(peers->node);
    return blob_transfer_open(
        parts->loop, parts->store,
        &(struct blob_transfer_options){.context = peers,
                                        .send = send_transfer,
                                        .backlog_bytes = backlog_bytes,
                                        .pass_on = pass_on,
                                        .seek = seek,
                                        .sought = sought,
                                        .source = COORDINATOR_NODE,
                                        .is_source = parts->id == COORDINATOR_NODE});
}

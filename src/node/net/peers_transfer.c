/* Carries the messages of file transfers. A helper is reached by its file link, and any other peer
 * by its circuit. */
#include "node/net/peers_state.h"

#include "wire/proto.h"

static struct link *find_helper(const struct peers *peers, uint64_t id)
{
    return peers->peer_fetch ? file_links_find(&peers->peer_fetch->links, id) : NULL;
}

/* A relay serves its descendants in the coordinator's name. */
static void send_transfer(void *context, uint64_t id, const Wire__Transfer *transfer, bool bulk)
{
    const struct peers *peers = context;
    if (find_helper(peers, id))
        file_links_send(&peers->peer_fetch->links, id, transfer, bulk);
    else
        peers_send_as(peers, id == COORDINATOR_NODE ? peers->self : COORDINATOR_NODE, id,
                      MESSAGE(TRANSFER, transfer, proto_borrow(transfer)), bulk);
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
    const struct peers *peers = context;
    return peers->peer_fetch && peer_fetch_seek(peers->peer_fetch, blob, origin);
}

static void helper_failed(void *context, const struct blob *blob)
{
    peer_fetch_helper_failed(((struct peers *)context)->peer_fetch, blob);
}

static void sought(void *context, const struct blob *blob)
{
    peer_fetch_end(((struct peers *)context)->peer_fetch, blob);
}

static size_t backlog_bytes(void *context, uint64_t id)
{
    const struct link *helper = find_helper(context, id);
    const struct link *link = helper ? helper : peers_link(context, id);
    return link ? link_bytes_queued(link) : 0;
}

struct file_links *peers_share_files(struct peers *peers, const char *directory)
{
    peers->peer_fetch = peer_fetch_new(peers->node, directory);
    return &peers->peer_fetch->links;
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
                                        .helper_failed = helper_failed,
                                        .sought = sought,
                                        .source = COORDINATOR_NODE,
                                        .is_source = parts->id == COORDINATOR_NODE});
}

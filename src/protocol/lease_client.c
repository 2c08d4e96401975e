#include "protocol/lease_client.h"

#include "wire/proto.h"

void lease_client_start(struct lease_client *lease_client, const Wire__LockRequest *lock_request)
{
    lease_client_end(lease_client);
    lease_client->lock_request = proto_copy(lock_request);
    lease_client->lock_request->id = ++lease_client->last_id;
}

Wire__LockRequest lease_client_speak(struct lease_client *lease_client, uint64_t now_ms)
{
    Wire__LockRequest lock_request = *lease_client->lock_request;
    lock_request.asked_ms = now_ms;
    if (lease_client->sent && lock_request.kind != WIRE__LOCK_REQUEST__KIND__LOCK) {
        lock_request.kind = WIRE__LOCK_REQUEST__KIND__REMIND;
        lock_request.value = NULL;
    }
    lease_client->sent = true;
    return lock_request;
}

uint64_t lease_client_deadline_ms(const struct lease_client *lease_client)
{
    const Wire__Reply *held = lease_client->lock_request ? lease_client->lock_request->held : NULL;
    return held ? held->asked_ms + LOCK_REQUEST_TRUST_MS : UINT64_MAX;
}

/* A lease must have no gap, since another could have come and gone in it. */
static enum lease_client_news take_lease(struct lease_client *lease_client,
                                         const Wire__Reply *lease, uint64_t now_ms)
{
    Wire__LockRequest *lock_request = lease_client->lock_request;
    if (now_ms >= lease_client_deadline_ms(lease_client))
        return LEASE_CLIENT_LOST;
    if (lock_request->held && (lease->ticket != lock_request->held->ticket ||
                               lease->asked_ms <= lock_request->held->asked_ms))
        return LEASE_CLIENT_NOTHING;
    if (!lock_request->held &&
        now_ms + LOCK_REQUEST_REPEAT_MS >= lease->asked_ms + LOCK_REQUEST_TRUST_MS) {
        lock_request->id = ++lease_client->last_id; /* it came too late to be renewed */
        return LEASE_CLIENT_AGAIN;
    }
    proto_free(lock_request->held);
    lock_request->held = proto_copy(lease);
    return LEASE_CLIENT_HELD;
}

enum lease_client_news lease_client_hear(struct lease_client *lease_client,
                                         const Wire__Reply *reply, uint64_t now_ms)
{
    if (!lease_client->lock_request || reply->id != lease_client->lock_request->id)
        return LEASE_CLIENT_NOTHING;
    switch (reply->kind) {
    case WIRE__REPLY__KIND__HELD:
        return take_lease(lease_client, reply, now_ms);
    case WIRE__REPLY__KIND__VALUE:
        return LEASE_CLIENT_ANSWERED;
    case WIRE__REPLY__KIND__STALLED:
        return LEASE_CLIENT_STALLED;
    case WIRE__REPLY__KIND__LAPSED:
        return lease_client_forgotten(lease_client);
    default:
        return LEASE_CLIENT_REFUSED;
    }
}

/* A plain write that was made again could take effect twice, on both sides of another's. */
enum lease_client_news lease_client_forgotten(struct lease_client *lease_client)
{
    const Wire__Value *value =
        lease_client->lock_request ? lease_client->lock_request->value : NULL;
    const bool in_doubt = lease_client->sent && value && value->kind == WIRE__VALUE__KIND__PLAIN;
    lease_client->sent = false;
    return in_doubt ? LEASE_CLIENT_LOST : LEASE_CLIENT_AGAIN;
}

void lease_client_end(struct lease_client *lease_client)
{
    proto_free(lease_client->lock_request);
    lease_client->lock_request = NULL;
    lease_client->sent = false;
}

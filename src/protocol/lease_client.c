#include "protocol/lease_client.h"

#include "wire/proto.h"

void pleader_start(struct pleader *pleader, const Wire__Plea *plea)
{
    pleader_end(pleader);
    pleader->plea = proto_copy(plea);
    pleader->plea->id = ++pleader->last_id;
}

Wire__Plea pleader_speak(struct pleader *pleader, uint64_t now_ms)
{
    Wire__Plea plea = *pleader->plea;
    plea.asked_ms = now_ms;
    if (pleader->sent && plea.kind != WIRE__PLEA__KIND__LOCK) {
        plea.kind = WIRE__PLEA__KIND__REMIND;
        plea.value = NULL;
    }
    pleader->sent = true;
    return plea;
}

uint64_t pleader_deadline_ms(const struct pleader *pleader)
{
    const Wire__Reply *held = pleader->plea ? pleader->plea->held : NULL;
    return held ? held->asked_ms + PLEA_TRUST_MS : UINT64_MAX;
}

/* A lease must have no gap, since another could have come and gone in it. */
static enum pleader_news take_lease(struct pleader *pleader, const Wire__Reply *lease,
                                    uint64_t now_ms)
{
    Wire__Plea *plea = pleader->plea;
    if (now_ms >= pleader_deadline_ms(pleader))
        return PLEADER_LOST;
    if (plea->held &&
        (lease->ticket != plea->held->ticket || lease->asked_ms <= plea->held->asked_ms))
        return PLEADER_NOTHING;
    if (!plea->held && now_ms + PLEA_REPEAT_MS >= lease->asked_ms + PLEA_TRUST_MS) {
        plea->id = ++pleader->last_id; /* it came too late to be renewed */
        return PLEADER_AGAIN;
    }
    proto_free(plea->held);
    plea->held = proto_copy(lease);
    return PLEADER_HELD;
}

enum pleader_news pleader_hear(struct pleader *pleader, const Wire__Reply *reply, uint64_t now_ms)
{
    if (!pleader->plea || reply->id != pleader->plea->id)
        return PLEADER_NOTHING;
    switch (reply->kind) {
    case WIRE__REPLY__KIND__HELD:
        return take_lease(pleader, reply, now_ms);
    case WIRE__REPLY__KIND__VALUE:
        return PLEADER_ANSWERED;
    case WIRE__REPLY__KIND__STALLED:
        return PLEADER_STALLED;
    case WIRE__REPLY__KIND__LAPSED:
        return pleader_forgotten(pleader);
    default:
        return PLEADER_REFUSED;
    }
}

/* A plain write that was made again could take effect twice, on both sides of another's. */
enum pleader_news pleader_forgotten(struct pleader *pleader)
{
    const Wire__Value *value = pleader->plea ? pleader->plea->value : NULL;
    const bool in_doubt = pleader->sent && value && value->kind == WIRE__VALUE__KIND__PLAIN;
    pleader->sent = false;
    return in_doubt ? PLEADER_LOST : PLEADER_AGAIN;
}

void pleader_end(struct pleader *pleader)
{
    proto_free(pleader->plea);
    pleader->plea = NULL;
    pleader->sent = false;
}

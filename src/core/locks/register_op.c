/* A read or a write of a value. It first finds the latest copy in a read quorum. A write then
 * stores a later one in a write quorum. A read stores what it found, unless that is known to be
 * done, or a later read could miss it. */
#include "core/locks/quorum_op.h"

#include "wire/proto.h"

void motion_ask(struct suit *suit)
{
    for (size_t i = 0; i < suit->quorum.count; i++)
        if (!map_get(&suit->answers, suit->quorum.voters[i]))
            suit_ask(suit, suit->quorum.voters[i],
                     suit->value ? POLL(STORE, .values = &suit->value, .n_values = 1)
                                 : POLL(QUERY, .ticket = 0));
}

static void finish(struct suit *suit, Wire__Reply *reply)
{
    suit_reply(suit, reply);
    suit_end(suit);
}

static void store(struct suit *suit, const Wire__Value *value)
{
    suit->value = proto_copy(value);
    suit_begin(suit, QUORUM_WRITE);
}

static char *objection_to(const Wire__Value *value, const Wire__Value *latest, bool full)
{
    static char *const clashes[] = {"it is a plain value", "it is a value that only falls",
                                    "it is a value that only rises"};
    if (latest && latest->kind != value->kind)
        return clashes[latest->kind];
    return full && (!latest || value->data.len > latest->data.len)
               ? "the pool's values fill their 1 MiB; set some to nothing"
               : NULL;
}

static void conclude_query(struct suit *suit)
{
    Wire__Value *latest = NULL;
    bool settled = true, full = false;
    for (size_t i = 0; i < suit->quorum.count; i++) {
        const Wire__Poll *copy = map_get(&suit->answers, suit->quorum.voters[i]);
        const int order = copy->n_values ? plea_compare_values(copy->values[0], latest) : -1;
        if (order > 0)
            latest = copy->values[0];
        if (order >= 0)
            settled = copy->settled || (order == 0 && settled);
        full = full || copy->full;
    }
    Wire__Value *value = suit->plea->kind == WIRE__PLEA__KIND__PUT ? suit->plea->value : NULL;
    if (value && value->kind == WIRE__VALUE__KIND__PLAIN) {
        value->version = latest ? latest->version + 1 : 1;
        value->writer = suit->ticket;
    }
    char *objection = value ? objection_to(value, latest, full) : NULL;
    if (objection)
        finish(suit, REPLY(REFUSED, .why = objection));
    else if (plea_compare_values(value, latest) > 0)
        store(suit, value);
    else if (!settled)
        store(suit, latest);
    else
        finish(suit, REPLY(VALUE, .value = latest));
}

void motion_conclude(struct suit *suit)
{
    if (!suit->value) {
        conclude_query(suit);
        return;
    }
    Wire__Value version = *suit->value;
    version.data.len = 0;
    for (size_t i = 0; i < suit->quorum.count; i++)
        senate_send(suit->senate, suit->quorum.voters[i],
                    POLL(SETTLE, .values = (Wire__Value *[]){&version}, .n_values = 1));
    finish(suit, REPLY(VALUE, .value = suit->value));
}

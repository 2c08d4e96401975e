#include "core/locks/register_op.h"

#include "core/locks/locks.h"
#include "core/locks/quorum_op.h"
#include "wire/proto.h"

void register_op_ask(struct quorum_op *quorum_op)
{
    for (size_t i = 0; i < quorum_op->quorum.count; i++)
        if (!map_get(&quorum_op->answers, quorum_op->quorum.voters[i]))
            quorum_op_ask(quorum_op, quorum_op->quorum.voters[i],
                          quorum_op->value ? POLL(STORE, .values = &quorum_op->value, .n_values = 1)
                                           : POLL(QUERY, .ticket = 0));
}

static void finish(struct quorum_op *quorum_op, Wire__Reply *reply)
{
    quorum_op_reply(quorum_op, reply);
    quorum_op_end(quorum_op);
}

static void store(struct quorum_op *quorum_op, const Wire__Value *value)
{
    quorum_op->value = proto_copy(value);
    quorum_op_begin(quorum_op, QUORUM_WRITE);
}

static char *refusal_of(const Wire__Value *value, const Wire__Value *latest, bool full)
{
    static char *const clashes[] = {"it is a plain value", "it is a value that only falls",
                                    "it is a value that only rises"};
    if (latest && latest->kind != value->kind)
        return clashes[latest->kind];
    return full && (!latest || value->data.len > latest->data.len)
               ? "the pool's values fill their 1 MiB; set some to nothing"
               : NULL;
}

static void conclude_query(struct quorum_op *quorum_op)
{
    Wire__Value *latest = NULL;
    bool settled = true, full = false;
    for (size_t i = 0; i < quorum_op->quorum.count; i++) {
        const Wire__Poll *copy = map_get(&quorum_op->answers, quorum_op->quorum.voters[i]);
        const int order =
            copy->n_values ? lock_request_compare_values(copy->values[0], latest) : -1;
        if (order > 0)
            latest = copy->values[0];
        if (order >= 0)
            settled = copy->settled || (order == 0 && settled);
        full = full || copy->full;
    }
    Wire__Value *value = quorum_op->lock_request->kind == WIRE__LOCK_REQUEST__KIND__PUT
                             ? quorum_op->lock_request->value
                             : NULL;
    if (value && value->kind == WIRE__VALUE__KIND__PLAIN) {
        value->version = latest ? latest->version + 1 : 1;
        value->writer = quorum_op->ticket;
    }
    char *refusal = value ? refusal_of(value, latest, full) : NULL;
    if (refusal)
        finish(quorum_op, REPLY(REFUSED, .why = refusal));
    else if (lock_request_compare_values(value, latest) > 0)
        store(quorum_op, value);
    else if (!settled)
        store(quorum_op, latest);
    else
        finish(quorum_op, REPLY(VALUE, .value = latest));
}

void register_op_conclude(struct quorum_op *quorum_op)
{
    if (!quorum_op->value) {
        conclude_query(quorum_op);
        return;
    }
    Wire__Value version = *quorum_op->value;
    version.data.len = 0;
    for (size_t i = 0; i < quorum_op->quorum.count; i++)
        locks_send(quorum_op->locks, quorum_op->quorum.voters[i],
                   POLL(SETTLE, .values = (Wire__Value *[]){&version}, .n_values = 1));
    finish(quorum_op, REPLY(VALUE, .value = quorum_op->value));
}

#include "protocol/search/search_note.h"

#include "wire/proto.h"

Wire__WorkSet search_pack_work_set(const struct work_set_kind *kind,
                                   const struct work_set *work_set)
{
    Wire__WorkSet wire = WIRE__WORK_SET__INIT;
    wire.count = work_set->count;
    wire.subtasks =
        (ProtobufCBinaryData){work_set->count * kind->subtask_bytes, (void *)work_set->subtasks};
    wire.total = (ProtobufCBinaryData){work_set->total ? kind->total_bytes : 0, work_set->total};
    wire.stopped = work_set->stopped;
    return wire;
}

bool search_unpack_work_set(const struct work_set_kind *kind, const Wire__WorkSet *wire,
                            struct work_set *work_set)
{
    if (!wire || wire->count > wire->subtasks.len ||
        wire->count * kind->subtask_bytes != wire->subtasks.len ||
        (wire->total.len && wire->total.len != kind->total_bytes))
        return false;
    *work_set = (struct work_set){.subtasks = (char *)wire->subtasks.data,
                                  .count = wire->count,
                                  .total = wire->total.len ? wire->total.data : NULL,
                                  .stopped = wire->stopped};
    return true;
}

bool search_unpack_steal_msg(const struct work_set_kind *kind, const Wire__StealMsg *wire,
                             struct steal_msg *steal_msg)
{
    *steal_msg = (struct steal_msg){wire->kind, wire->from, wire->victim, .loan = wire->loan};
    return wire->kind < STEAL_MSG_KINDS &&
           search_unpack_work_set(kind, wire->work_set, &steal_msg->work_set);
}

struct stealer_roster search_unpack_roster(const Wire__SearchRoster *wire)
{
    return (struct stealer_roster){wire->members, (uint32_t)wire->n_members};
}

Wire__SearchNote *search_steal_msg_note(const struct work_set_kind *kind, uint32_t to,
                                        const struct steal_msg *steal_msg)
{
    Wire__WorkSet work_set = search_pack_work_set(kind, &steal_msg->work_set);
    if (work_set.subtasks.len > SEARCH_MAX_WAITING_BYTES)
        return search_trouble_note(SEARCH_TOO_WIDE);
    Wire__StealMsg wire = WIRE__STEAL_MSG__INIT;
    wire.kind = steal_msg->kind;
    wire.from = steal_msg->from;
    wire.to = to;
    wire.victim = steal_msg->victim;
    wire.loan = steal_msg->loan;
    wire.work_set = &work_set;
    return proto_copy(SEARCH_NOTE(STEAL_MSG, steal_msg, &wire));
}

Wire__SearchNote *search_trouble_note(const char *trouble)
{
    return proto_copy(SEARCH_NOTE(TROUBLE, trouble, proto_borrow(trouble)));
}

Wire__SearchNote *search_dismissal_note(void)
{
    Wire__SearchEnd end = WIRE__SEARCH_END__INIT;
    end.last = true;
    return proto_copy(SEARCH_NOTE(END, end, &end));
}

Wire__SearchNote *search_unpack_note(const void *bytes, size_t size)
{
    Wire__SearchNote *note = proto_unpack(&wire__search_note__descriptor, bytes, size);
    return note ? note : search_trouble_note("a message of another process cannot be read");
}

#include "api/search/search.h"
#include "wire/proto.h"

Wire__Lot search_pack_lot(const struct lot_kind *kind, const struct lot *lot)
{
    Wire__Lot wire = WIRE__LOT__INIT;
    wire.count = lot->count;
    wire.subtasks = (ProtobufCBinaryData){lot->count * kind->subtask_bytes, (void *)lot->subtasks};
    wire.total = (ProtobufCBinaryData){lot->total ? kind->total_bytes : 0, lot->total};
    wire.stopped = lot->stopped;
    return wire;
}

bool search_unpack_lot(const struct lot_kind *kind, const Wire__Lot *wire, struct lot *lot)
{
    if (!wire || wire->count > wire->subtasks.len ||
        wire->count * kind->subtask_bytes != wire->subtasks.len ||
        (wire->total.len && wire->total.len != kind->total_bytes))
        return false;
    *lot = (struct lot){.subtasks = (char *)wire->subtasks.data,
                        .count = wire->count,
                        .total = wire->total.len ? wire->total.data : NULL,
                        .stopped = wire->stopped};
    return true;
}

bool search_unpack_chit(const struct lot_kind *kind, const Wire__Chit *wire, struct chit *chit)
{
    *chit = (struct chit){wire->kind, wire->from, wire->victim, .loan = wire->loan};
    return wire->kind < CHIT_KINDS && search_unpack_lot(kind, wire->lot, &chit->lot);
}

Wire__SearchNote *search_chit_note(const struct lot_kind *kind, uint32_t to,
                                   const struct chit *chit)
{
    Wire__Lot lot = search_pack_lot(kind, &chit->lot);
    if (lot.subtasks.len > SEARCH_MAX_WAITING_BYTES)
        return search_trouble_note(SEARCH_TOO_WIDE);
    Wire__Chit wire = WIRE__CHIT__INIT;
    wire.kind = chit->kind;
    wire.from = chit->from;
    wire.to = to;
    wire.victim = chit->victim;
    wire.loan = chit->loan;
    wire.lot = &lot;
    return proto_copy(SEARCH_NOTE(CHIT, chit, &wire));
}

Wire__SearchNote *search_trouble_note(const char *trouble)
{
    return proto_copy(SEARCH_NOTE(TROUBLE, trouble, proto_borrow(trouble)));
}

Wire__SearchEnd *search_new_end(enum muster_search_outcome outcome, const char *reason)
{
    Wire__SearchEnd end = WIRE__SEARCH_END__INIT;
    end.outcome = outcome;
    end.reason = proto_borrow(reason);
    return proto_copy(&end);
}

/* Judges locks and values by what programs saw, and by nothing that the nodes keep. */
#include "sim/cluster/computer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

void audit_entry(const struct suitor *suitor)
{
    struct sim *sim = suitor->computer->sim;
    uint32_t holders = 1;
    for (size_t i = 0; i < sim->suitors.all.count; i++) {
        const struct suitor *other = deque_at(&sim->suitors.all, i);
        if (other == suitor || other->subject != suitor->subject || !other->answered)
            continue;
        const bool holds = other->lease_end_ms > sim->now_ms;
        holders += holds;
        audit_demand(sim, holders <= suitor->seats && !(holds && other->seat == suitor->seat),
                     "leases: programs %" PRIu32 " and %" PRIu32 " have one seat", other->number,
                     suitor->number);
        const bool earlier = other->seat == suitor->seat || other->answered < suitor->began;
        audit_demand(sim, earlier ? suitor->fence > other->fence : suitor->fence != other->fence,
                     "fences: program %" PRIu32 " gets %" PRIu64 " after %" PRIu64, suitor->number,
                     suitor->fence, other->fence);
    }
}

static void audit_falling(struct sim *sim, const struct suitor *suitor)
{
    bool offered = isinf(suitor->seen);
    bool lowest = !suitor->writes || suitor->seen <= suitor->offer;
    for (size_t i = 0; i < sim->suitors.all.count; i++) {
        const struct suitor *other = deque_at(&sim->suitors.all, i);
        if (other->subject != SUITOR_FALLING || !other->began)
            continue;
        offered = offered || (other->writes && other->offer == suitor->seen);
        if (other->answered && other->answered < suitor->began)
            lowest = lowest && suitor->seen <= other->seen;
    }
    audit_demand(sim, offered && lowest, "values: program %" PRIu32 " sees a falling one at %g",
                 suitor->number, suitor->seen);
}

/* Gibbons and Korach's test. Where every write differs, a write and the reads that saw it must
 * come together. A history is linearizable unless two such groups must each precede the other. */
static void audit_plain(struct sim *sim, const struct suitor *suitor)
{
    struct suitors *suitors = &sim->suitors;
    if (suitor->writer) {
        struct suitor *writer = deque_at(&suitors->all, suitor->writer - 1);
        writer->last_began = MAX(writer->last_began, suitor->began);
        if (!writer->first_answered)
            writer->first_answered = suitor->answered;
    }
    const struct suitor *writer =
        suitor->writer ? deque_at(&suitors->all, suitor->writer - 1) : NULL;
    for (size_t i = 0; i < suitors->all.count; i++) {
        const struct suitor *other = deque_at(&suitors->all, i);
        if (other == writer || !other->first_answered)
            continue;
        const bool precedes = other->first_answered < (writer ? writer->last_began : suitor->began);
        const bool follows = !writer || writer->first_answered < other->last_began;
        audit_demand(sim, !precedes || !follows,
                     "values: program %" PRIu32 " sees the write of %" PRIu32
                     ", which that of %" PRIu32 " has replaced",
                     suitor->number, suitor->writer, other->number);
    }
}

void audit_answer(struct suitor *suitor, const Wire__Value *value)
{
    struct sim *sim = suitor->computer->sim;
    suitor->answered = ++sim->suitors.moment;
    if (value)
        memcpy(&suitor->writer, value->data.data, sizeof suitor->writer);
    story_tell(sim, suitor->computer->name, "program %" PRIu32 " sees the write of %" PRIu32,
               suitor->number, suitor->writer);
    /* Values that only the hub had go back with it. */
    if (sim->backup.restores)
        return;
    if (suitor->subject == SUITOR_FALLING) {
        suitor->seen = value ? plea_number_of(value) : INFINITY;
        audit_falling(sim, suitor);
    } else {
        audit_demand(sim, !suitor->writes || suitor->writer == suitor->number,
                     "values: the write of program %" PRIu32 " is dropped", suitor->number);
        audit_plain(sim, suitor);
    }
}

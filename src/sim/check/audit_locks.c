/* Judges locks and values by what programs saw, and by nothing that the nodes keep. */
#include "sim/cluster/computer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

static bool is_stranded(const struct sim_lock_client *sim_lock_client)
{
    const struct computer *computer = sim_lock_client->computer;
    return computer->stranded_until_ms > computer->sim->now_ms;
}

void audit_entry(const struct sim_lock_client *sim_lock_client)
{
    struct sim *sim = sim_lock_client->computer->sim;
    uint32_t holders = 1;
    for (size_t i = 0; i < sim->sim_lock_clients.all.count; i++) {
        const struct sim_lock_client *other = deque_at(&sim->sim_lock_clients.all, i);
        if (other == sim_lock_client || other->subject != sim_lock_client->subject ||
            !other->answered || is_stranded(sim_lock_client) ||
            (other->lease_end_ms > sim->now_ms && is_stranded(other)))
            continue;
        const bool holds = other->lease_end_ms > sim->now_ms;
        holders += holds;
        audit_demand(sim,
                     holders <= sim_lock_client->seats &&
                         !(holds && other->seat == sim_lock_client->seat),
                     "leases: programs %" PRIu32 " and %" PRIu32 " have one seat", other->number,
                     sim_lock_client->number);
        const bool earlier =
            other->seat == sim_lock_client->seat || other->answered < sim_lock_client->began;
        audit_demand(sim,
                     earlier ? sim_lock_client->fence > other->fence
                             : sim_lock_client->fence != other->fence,
                     "fences: program %" PRIu32 " gets %" PRIu64 " after %" PRIu64,
                     sim_lock_client->number, sim_lock_client->fence, other->fence);
    }
}

static void audit_falling(struct sim *sim, const struct sim_lock_client *sim_lock_client)
{
    bool offered = isinf(sim_lock_client->seen);
    bool lowest = !sim_lock_client->writes || sim_lock_client->seen <= sim_lock_client->offer;
    for (size_t i = 0; i < sim->sim_lock_clients.all.count; i++) {
        const struct sim_lock_client *other = deque_at(&sim->sim_lock_clients.all, i);
        if (other->subject != SIM_LOCK_CLIENT_FALLING || !other->began)
            continue;
        offered = offered || (other->writes && other->offer == sim_lock_client->seen);
        if (other->answered && other->answered < sim_lock_client->began)
            lowest = lowest && sim_lock_client->seen <= other->seen;
    }
    audit_demand(sim, offered && lowest, "values: program %" PRIu32 " sees a falling one at %g",
                 sim_lock_client->number, sim_lock_client->seen);
}

/* Gibbons and Korach's test. Where every write differs, a write and the reads that saw it must
 * come together. A history is linearizable unless two such groups must each precede the other. */
static void audit_plain(struct sim *sim, const struct sim_lock_client *sim_lock_client)
{
    struct sim_lock_clients *sim_lock_clients = &sim->sim_lock_clients;
    if (sim_lock_client->writer) {
        struct sim_lock_client *writer =
            deque_at(&sim_lock_clients->all, sim_lock_client->writer - 1);
        writer->last_began = MAX(writer->last_began, sim_lock_client->began);
        if (!writer->first_answered)
            writer->first_answered = sim_lock_client->answered;
    }
    const struct sim_lock_client *writer =
        sim_lock_client->writer ? deque_at(&sim_lock_clients->all, sim_lock_client->writer - 1)
                                : NULL;
    for (size_t i = 0; i < sim_lock_clients->all.count; i++) {
        const struct sim_lock_client *other = deque_at(&sim_lock_clients->all, i);
        if (other == writer || !other->first_answered)
            continue;
        const bool precedes =
            other->first_answered < (writer ? writer->last_began : sim_lock_client->began);
        const bool follows = !writer || writer->first_answered < other->last_began;
        audit_demand(sim, !precedes || !follows,
                     "values: program %" PRIu32 " sees the write of %" PRIu32
                     ", which that of %" PRIu32 " has replaced",
                     sim_lock_client->number, sim_lock_client->writer, other->number);
    }
}

void audit_answer(struct sim_lock_client *sim_lock_client, const Wire__Value *value)
{
    struct sim *sim = sim_lock_client->computer->sim;
    sim_lock_client->answered = ++sim->sim_lock_clients.moment;
    if (value)
        memcpy(&sim_lock_client->writer, value->data.data, sizeof sim_lock_client->writer);
    transcript_tell(sim, sim_lock_client->computer->name,
                    "program %" PRIu32 " sees the write of %" PRIu32, sim_lock_client->number,
                    sim_lock_client->writer);
    /* Values that only the hub had go back with it. */
    if (sim->backup.restores)
        return;
    if (sim_lock_client->subject == SIM_LOCK_CLIENT_FALLING) {
        sim_lock_client->seen = value ? lock_request_number_of(value) : INFINITY;
        audit_falling(sim, sim_lock_client);
    } else {
        audit_demand(
            sim, !sim_lock_client->writes || sim_lock_client->writer == sim_lock_client->number,
            "values: the write of program %" PRIu32 " is dropped", sim_lock_client->number);
        audit_plain(sim, sim_lock_client);
    }
}

#include "sim/cluster/sim_lock_client.h"

#include "sim/cluster/computer.h"
#include "sim/cluster/run.h"
#include "sim/cluster/user.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>

enum {
    MAX_AT_ONCE = 6,
    MAX_HOLD_MS = 30000,
    MAX_OFFER = 1000,
    /* For all that may be waiting to hold the lock in turn. */
    MAX_CALM_WAIT_MS = 30 * 60 * 1000,
};

#define FIRST_CLIENT_ID (UINT64_C(3) << 61)

static char *const subjects[] = {"plain", "falling", "sole", "shared", SIM_LOCK_CLIENT_JOB_LOCK};

static uint64_t clock_of(const struct sim_lock_client *sim_lock_client)
{
    return sim_lock_client->computer->sim->now_ms + sim_lock_client->clock_offset_ms;
}

static bool is_linked(const struct sim_lock_client *sim_lock_client)
{
    return sim_lock_client->client && sim_lock_client->link_life == sim_lock_client->computer->life;
}

/* A program is frozen with its machine. */
static bool is_put_off(struct sim_lock_client *sim_lock_client, action *act)
{
    struct computer *computer = sim_lock_client->computer;
    const bool frozen = computer->thaw_ms > computer->sim->now_ms;
    if (frozen)
        sim_after(computer->sim, computer->thaw_ms - computer->sim->now_ms, act, sim_lock_client);
    return frozen;
}

static void leave(void *subject)
{
    struct sim_lock_client *sim_lock_client = subject;
    if (!sim_lock_client->lease_client.lock_request || is_put_off(sim_lock_client, leave))
        return;
    /* A task is still running, and keeps its seat until it has been killed. */
    if (sim_lock_client->run && sim_lock_client->run->state == RUN_RUNNING) {
        if (!sim_lock_client->run->killed)
            run_unseat(sim_lock_client->run);
        return;
    }
    if (sim_lock_client->lease_end_ms)
        transcript_tell(sim_lock_client->computer->sim, sim_lock_client->computer->name,
                        "program %" PRIu32 " lets go", sim_lock_client->number);
    sim_lock_client->lease_end_ms = 0;
    lease_client_end(&sim_lock_client->lease_client);
    if (is_linked(sim_lock_client))
        computer_step(sim_lock_client->computer,
                      &(struct event){EVENT_CLIENT_GONE, .client = sim_lock_client->client});
    if (sim_lock_client->run)
        run_unseat(sim_lock_client->run);
}

static void speak(struct sim_lock_client *sim_lock_client)
{
    struct computer *computer = sim_lock_client->computer;
    struct sim *sim = computer->sim;
    if (!is_linked(sim_lock_client) &&
        lease_client_forgotten(&sim_lock_client->lease_client) == LEASE_CLIENT_LOST) {
        leave(sim_lock_client);
        return;
    }
    if (!computer->core)
        return;
    if (!is_linked(sim_lock_client))
        sim_lock_client->client = FIRST_CLIENT_ID + sim->sim_lock_clients.links++;
    sim_lock_client->link_life = computer->life;
    Wire__LockRequest lock_request =
        lease_client_speak(&sim_lock_client->lease_client, clock_of(sim_lock_client));
    Wire__Message *message = MESSAGE(LOCK_REQUEST, lock_request, &lock_request);
    message->from = sim_lock_client->client;
    struct error error;
    audit_demand(sim, validate_message(message, VALIDATE_LOCAL, &error),
                 "promise 7: a lock request is refused: %s", error.text);
    computer_step(computer, &(struct event){EVENT_MESSAGE, .message = message});
}

/* One that is late to see its deadline stands for a holder that is slow to stop. */
static void repeat(void *subject)
{
    struct sim_lock_client *sim_lock_client = subject;
    struct sim *sim = sim_lock_client->computer->sim;
    if (!sim_lock_client->lease_client.lock_request || sim_lock_client->closed ||
        is_put_off(sim_lock_client, repeat))
        return;
    const uint64_t deadline_ms = sim->sim_lock_clients.deadline_ms;
    audit_demand(sim, !deadline_ms || sim->now_ms < deadline_ms || sim_lock_client->run,
                 "waiters: program %" PRIu32 " still waits for %s, long after the last fault",
                 sim_lock_client->number, subjects[sim_lock_client->subject]);
    if (clock_of(sim_lock_client) < lease_client_deadline_ms(&sim_lock_client->lease_client)) {
        speak(sim_lock_client);
        sim_after(sim, LOCK_REQUEST_REPEAT_MS, repeat, sim_lock_client);
        return;
    }
    audit_demand(sim, sim->audit.faults || sim->audit.steers,
                 "leases: program %" PRIu32 " loses its lease with no fault",
                 sim_lock_client->number);
    leave(sim_lock_client);
}

static void hold(struct sim_lock_client *sim_lock_client, const Wire__Reply *lease)
{
    struct sim *sim = sim_lock_client->computer->sim;
    sim_lock_client->lease_end_ms =
        lease->asked_ms - sim_lock_client->clock_offset_ms + LOCK_REQUEST_LEASE_MS;
    if (sim_lock_client->answered)
        return;
    sim_lock_client->answered = ++sim->sim_lock_clients.moment;
    sim_lock_client->fence = lease->fence;
    sim_lock_client->seat = lease->seat;
    transcript_tell(sim, sim_lock_client->computer->name,
                    "program %" PRIu32 " holds %s, with seat %" PRIu32 " and fence %" PRIu64,
                    sim_lock_client->number, subjects[sim_lock_client->subject],
                    sim_lock_client->seat, sim_lock_client->fence);
    audit_entry(sim_lock_client);
    if (sim_lock_client->run)
        run_seat(sim_lock_client->run);
    else
        sim_after(sim, rng_scale(&sim->rng, MAX_HOLD_MS), leave, sim_lock_client);
}

static void hear(void *subject)
{
    struct sim_lock_client *sim_lock_client = subject;
    if (is_put_off(sim_lock_client, hear))
        return;
    Wire__Reply *reply = deque_pop_front(&sim_lock_client->replies);
    const enum lease_client_news news =
        lease_client_hear(&sim_lock_client->lease_client, reply, clock_of(sim_lock_client));
    audit_demand(sim_lock_client->computer->sim, news != LEASE_CLIENT_REFUSED,
                 "waiters: one is refused: %s", reply->why);
    if (news == LEASE_CLIENT_ANSWERED)
        audit_answer(sim_lock_client, reply->value);
    if (news == LEASE_CLIENT_HELD)
        hold(sim_lock_client, reply);
    else if (news == LEASE_CLIENT_AGAIN)
        speak(sim_lock_client);
    else if (news == LEASE_CLIENT_ANSWERED || news == LEASE_CLIENT_LOST)
        leave(sim_lock_client);
    proto_free(reply);
}

void sim_lock_clients_receive(struct sim *sim, uint64_t client, const Wire__Reply *reply)
{
    for (size_t i = 0; i < sim->sim_lock_clients.all.count; i++) {
        struct sim_lock_client *sim_lock_client = deque_at(&sim->sim_lock_clients.all, i);
        if (sim_lock_client->client == client) {
            deque_push_back(&sim_lock_client->replies, proto_copy(reply));
            sim_after(sim, 1, hear, sim_lock_client);
        }
    }
}

static void begin(void *subject)
{
    struct sim_lock_client *sim_lock_client = subject;
    if (sim_lock_client->closed)
        return;
    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    Wire__Value value = WIRE__VALUE__INIT;
    lock_request.name = value.name = subjects[sim_lock_client->subject];
    lock_request.seats = sim_lock_client->seats;
    value.data =
        (ProtobufCBinaryData){sizeof sim_lock_client->number, (uint8_t *)&sim_lock_client->number};
    if (sim_lock_client->subject == SIM_LOCK_CLIENT_FALLING) {
        value.kind = WIRE__VALUE__KIND__FALLING;
        value.version = lock_request_version_of(value.kind, sim_lock_client->offer);
    }
    if (sim_lock_client->subject < SIM_LOCK_CLIENT_SOLE) {
        lock_request.kind =
            sim_lock_client->writes ? WIRE__LOCK_REQUEST__KIND__PUT : WIRE__LOCK_REQUEST__KIND__GET;
        lock_request.value = sim_lock_client->writes ? &value : NULL;
    }
    sim_lock_client->last_began = sim_lock_client->began =
        ++sim_lock_client->computer->sim->sim_lock_clients.moment;
    lease_client_start(&sim_lock_client->lease_client, &lock_request);
    repeat(sim_lock_client);
}

static struct sim_lock_client *add(struct computer *computer, uint32_t subject, uint32_t seats)
{
    struct sim *sim = computer->sim;
    struct sim_lock_client *sim_lock_client = sim_alloc(sim, 1, sizeof *sim_lock_client);
    *sim_lock_client =
        (struct sim_lock_client){.computer = computer,
                                 .number = (uint32_t)sim->sim_lock_clients.all.count + 1,
                                 .subject = subject,
                                 .seats = seats,
                                 .clock_offset_ms = rng_between(&sim->rng, 1, UINT32_MAX)};
    deque_push_back(&sim->sim_lock_clients.all, sim_lock_client);
    return sim_lock_client;
}

struct sim_lock_client *sim_lock_client_open(struct run *run)
{
    struct sim_lock_client *sim_lock_client =
        add(run->computer, SIM_LOCK_CLIENT_JOB, run->user->spec.seats);
    sim_lock_client->run = run;
    computer_after(run->computer, 0, begin, sim_lock_client);
    return sim_lock_client;
}

void sim_lock_client_close(struct sim_lock_client *sim_lock_client)
{
    if (!sim_lock_client)
        return;
    sim_lock_client->run = NULL;
    sim_lock_client->closed = true;
    sim_after(sim_lock_client->computer->sim, 0, leave, sim_lock_client);
}

void sim_lock_clients_draw(struct sim *sim, uint64_t within_ms)
{
    struct rng *rng = &sim->rng;
    struct sim_lock_clients *sim_lock_clients = &sim->sim_lock_clients;
    if (!sim_lock_clients->shared_seats)
        return;
    const uint32_t subject = (uint32_t)rng_between(rng, 0, SIM_LOCK_CLIENT_SUBJECTS - 1);
    const uint64_t first_ms = rng_between(rng, 0, within_ms);
    for (uint64_t left = rng_between(rng, 1, MAX_AT_ONCE); left > 0; left--) {
        struct computer *computer =
            deque_at(&sim->nodes, rng_between(rng, 0, sim->nodes.count - 1));
        struct sim_lock_client *sim_lock_client =
            add(computer, subject,
                subject == SIM_LOCK_CLIENT_SHARED ? sim_lock_clients->shared_seats : 1);
        sim_lock_client->writes = rng_one_in(rng, 2);
        sim_lock_client->offer =
            (double)rng_between(rng, 0, MAX_OFFER) - 20.0 * sim_lock_client->number;

        sim_after(sim, first_ms + rng_scale(rng, 8 * sim->jitter_ms), begin, sim_lock_client);
    }
}

void sim_lock_clients_expect_calm(struct sim *sim)
{
    sim->sim_lock_clients.deadline_ms = sim->now_ms + MAX_CALM_WAIT_MS;
    for (int i = 0; i < SIM_LOCK_CLIENT_SUBJECTS; i++)
        sim_lock_clients_draw(sim, MAX_HOLD_MS);
}

void sim_lock_clients_free(struct sim_lock_clients *sim_lock_clients)
{
    for (struct sim_lock_client *sim_lock_client;
         (sim_lock_client = deque_pop_front(&sim_lock_clients->all));) {
        lease_client_end(&sim_lock_client->lease_client);
        deque_free(&sim_lock_client->replies, proto_free);
    }
    deque_free(&sim_lock_clients->all, NULL);
}

#include "sim/cluster/sim_ledger_writer.h"

#include "base/hash.h"
#include "ledger/apply.h"
#include "ledger/recover.h"
#include "sim/cluster/user.h"
#include "wire/proto.h"

enum { GATHER_MS = 40, RESTART_MS = 100, RESERVE_COMMITS = 8 };
#define UNIX_US UINT64_C(1700000000000000) /* the wall clock as a seed begins */

void clerk_open(struct sim *sim)
{
    struct error error;
    sim->clerk.ledger = ledger_open_scratch(&error);
    audit_demand(sim, sim->clerk.ledger, "%s", error.text);
}

void clerk_recover(struct sim *sim)
{
    struct error error;
    const uint64_t start = hash_mix(sim->hub->clock_offset_ms + (sim->hub->life << 32) + 1);
    Wire__Recovery *recovery =
        recover_pool(sim->clerk.ledger, start, UNIX_US + sim->now_ms * 1000, &error);
    audit_demand(sim, recovery, "promise 1: %s", error.text);
    audit_ledger(sim);
    if (recovery)
        computer_step(sim->hub, &(struct event){EVENT_RECOVERED, .recovery = recovery});
    proto_free(recovery);
}

static void apply(struct sim *sim, const struct buffer *frames)
{
    struct error error;
    for (size_t at = 0; at < frames->size;) {
        const size_t size = proto_frame_size(frames->data + at);
        at += PROTO_FRAME_HEADER_BYTES;
        Wire__Write *write = proto_unpack(&wire__write__descriptor, frames->data + at, size);
        story_trace(sim, sim->hub->name, "commits", write, frames->data + at, size);
        audit_commit(sim, write);
        proto_free(write);
        at += size;
    }
    const size_t answered = sim->clerk.loaded.count;
    audit_demand(sim, apply_writes(sim->clerk.ledger, frames, &sim->clerk.loaded, &error),
                 "promise 1: the ledger refuses a write: %s", error.text);
    for (size_t i = answered; i < sim->clerk.loaded.count; i++)
        audit_loaded(sim, deque_at(&sim->clerk.loaded, i));
}

static void stop_hub(struct sim *sim, const char *why, uint64_t down_ms)
{
    story_tell(sim, sim->hub->name, "%s", why);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    sim_after(sim, down_ms, computer_boot, sim->hub);
}

static bool springs(struct sim *sim, enum clerk_trap trap, const char *why)
{
    if (sim->clerk.trap != trap)
        return false;
    sim->clerk.trap = CLERK_NO_TRAP;
    stop_hub(sim, why, RESTART_MS);
    if (sim->clerk.on_trap)
        sim->clerk.on_trap(sim);
    return true;
}

static void begin_commit(void *subject);

static void report_commit(void *subject)
{
    struct sim *sim = subject;
    struct clerk *clerk = &sim->clerk;
    if (springs(sim, CLERK_AFTER_COMMIT, "will not hear of this commit"))
        return;
    for (Wire__Loaded *loaded; (loaded = deque_pop_front(&clerk->loaded)); proto_free(loaded))
        computer_step(sim->hub, &(struct event){EVENT_LOADED, .loaded = loaded});
    computer_step(sim->hub, &(struct event){EVENT_COMMITTED, .writes = clerk->committing_writes});
    buffer_clear(&clerk->committing);
    begin_commit(sim);
}

static void check_disk(void *subject)
{
    struct sim *sim = subject;
    struct clerk *clerk = &sim->clerk;
    const bool full = computer_disk_is_full(sim->hub);
    if (full)
        computer_after(sim->hub, sim->hub->disk_mends_ms - sim->now_ms, check_disk, sim);
    if (full == clerk->told_full)
        return;
    clerk->told_full = full;
    clerk->was_ever_full = true;
    computer_step(sim->hub, &(struct event){EVENT_DISK, .trouble = full ? "no space" : NULL});
}

static void commit(void *subject)
{
    struct sim *sim = subject;
    check_disk(sim);
    /* The reserve has room for some commits, and the others wait. */
    if (sim->clerk.told_full && dice_one_in(&sim->dice, RESERVE_COMMITS)) {
        computer_after(sim->hub, sim->hub->disk_mends_ms - sim->now_ms, commit, sim);
    } else if (!springs(sim, CLERK_BEFORE_COMMIT, "will not make this commit")) {
        apply(sim, &sim->clerk.committing);
        sim->clerk.applied = true;
        computer_after(sim->hub, 1, report_commit, sim);
    }
}

static void begin_commit(void *subject)
{
    struct sim *sim = subject;
    struct clerk *clerk = &sim->clerk;
    if (clerk->committing.size || !clerk->pending.size || clerk->due_ms > sim->now_ms)
        return;
    buffer_add(&clerk->committing, clerk->pending.data, clerk->pending.size);
    buffer_clear(&clerk->pending);
    clerk->committing_writes = clerk->writes;
    clerk->applied = false;
    computer_after(sim->hub, sim_latency_ms(sim), commit, sim);
}

/* The real one is a thread, which may wake between any two writes of one step. */
static bool cuts_commit(struct sim *sim, const Wire__Write *write)
{
    if (sim->clerk.trap != CLERK_AFTER_HALT)
        return sim->clerk.trap && sim->clerk.trap != CLERK_BEFORE_HANDOFF &&
               dice_one_in(&sim->dice, 2);
    if (write->body_case != WIRE__WRITE__BODY_RESULT || write->result->superseded)
        return false;
    const struct user *user = map_get(&sim->audit.users, write->result->job);
    return write->result->halts || user->spec.as_one;
}

void clerk_write(struct sim *sim, const Wire__Write *write, bool urgent, bool tied)
{
    struct clerk *clerk = &sim->clerk;
    if (urgent || clerk->pending.size == 0) {
        clerk->due_ms = sim->now_ms + (urgent ? 0 : GATHER_MS);
        computer_after(sim->hub, clerk->due_ms - sim->now_ms, begin_commit, sim);
    }
    audit_write(sim, write);
    proto_pack_frame(write, &clerk->pending);
    clerk->writes++;

    if (!tied && cuts_commit(sim, write)) {
        clerk->trap = clerk->trap == CLERK_AFTER_HALT ? CLERK_AFTER_COMMIT : clerk->trap;
        clerk->due_ms = sim->now_ms;
        begin_commit(sim);
    }
}

static void forget_writes(struct clerk *clerk)
{
    buffer_free(&clerk->pending);
    buffer_free(&clerk->committing);
    deque_free(&clerk->loaded, proto_free);
    clerk->writes = 0;
    clerk->told_full = false;
}

void clerk_stop(struct sim *sim, bool flush)
{
    struct clerk *clerk = &sim->clerk;
    if (flush && !clerk->applied)
        apply(sim, &clerk->committing);
    if (flush)
        apply(sim, &clerk->pending);
    forget_writes(clerk);
}

void clerk_close(struct clerk *clerk)
{
    forget_writes(clerk);
    ledger_close(clerk->ledger);
}

#include "sim/cluster/sim_ledger_writer.h"

#include "base/hash.h"
#include "ledger/apply.h"
#include "ledger/recover.h"
#include "sim/cluster/user.h"
#include "wire/proto.h"

enum { GATHER_MS = 40, RESTART_MS = 100, RESERVE_COMMITS = 8 };
#define UNIX_US UINT64_C(1700000000000000) /* the wall clock as a seed begins */

void sim_ledger_writer_open(struct sim *sim)
{
    struct error error;
    sim->sim_ledger_writer.ledger = ledger_open_scratch(&error);
    audit_demand(sim, sim->sim_ledger_writer.ledger, "%s", error.text);
}

void sim_ledger_writer_recover(struct sim *sim)
{
    struct error error;
    const uint64_t start = hash_mix(sim->hub->clock_offset_ms + (sim->hub->life << 32) + 1);
    Wire__Recovery *recovery =
        recover_pool(sim->sim_ledger_writer.ledger, start, UNIX_US + sim->now_ms * 1000, &error);
    audit_demand(sim, recovery, "promise 1: %s", error.text);
    audit_ledger(sim);
    audit_steering_restart(sim);
    if (recovery) {
        recovery->replicated = sim->is_replicated;
        computer_step(sim->hub, &(struct event){EVENT_RECOVERED, .recovery = recovery});
    }
    proto_free(recovery);
}

static void apply(struct sim *sim, const struct buffer *frames)
{
    struct error error;
    for (size_t at = 0; at < frames->size;) {
        const size_t size = proto_frame_size(frames->data + at);
        at += PROTO_FRAME_HEADER_BYTES;
        Wire__Write *write = proto_unpack(&wire__write__descriptor, frames->data + at, size);
        transcript_trace(sim, sim->hub->name, "commits", write, frames->data + at, size);
        audit_commit(sim, write);
        proto_free(write);
        at += size;
    }
    const size_t answered = sim->sim_ledger_writer.loaded.count;
    audit_demand(
        sim,
        apply_writes(sim->sim_ledger_writer.ledger, frames, &sim->sim_ledger_writer.loaded, &error),
        "promise 1: the ledger refuses a write: %s", error.text);
    for (size_t i = answered; i < sim->sim_ledger_writer.loaded.count; i++)
        audit_loaded(sim, deque_at(&sim->sim_ledger_writer.loaded, i));
}

static void stop_hub(struct sim *sim, const char *why, uint64_t down_ms)
{
    transcript_tell(sim, sim->hub->name, "%s", why);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    sim_after(sim, down_ms, computer_boot, sim->hub);
}

static bool trap_fires(struct sim *sim, enum sim_ledger_writer_trap trap, const char *why)
{
    if (sim->sim_ledger_writer.trap != trap)
        return false;
    sim->sim_ledger_writer.trap = SIM_LEDGER_WRITER_NO_TRAP;
    stop_hub(sim, why, RESTART_MS);
    if (sim->sim_ledger_writer.on_trap)
        sim->sim_ledger_writer.on_trap(sim);
    return true;
}

static void begin_commit(void *subject);

static void report_commit(void *subject)
{
    struct sim *sim = subject;
    struct sim_ledger_writer *sim_ledger_writer = &sim->sim_ledger_writer;
    if (trap_fires(sim, SIM_LEDGER_WRITER_AFTER_COMMIT, "will not hear of this commit"))
        return;
    for (Wire__Loaded *loaded; (loaded = deque_pop_front(&sim_ledger_writer->loaded));
         proto_free(loaded))
        computer_step(sim->hub, &(struct event){EVENT_LOADED, .loaded = loaded});
    computer_step(sim->hub,
                  &(struct event){EVENT_COMMITTED, .writes = sim_ledger_writer->committing_writes});
    buffer_clear(&sim_ledger_writer->committing);
    begin_commit(sim);
}

static void check_disk(void *subject)
{
    struct sim *sim = subject;
    struct sim_ledger_writer *sim_ledger_writer = &sim->sim_ledger_writer;
    const bool full = computer_disk_is_full(sim->hub);
    if (full)
        computer_after(sim->hub, sim->hub->disk_mends_ms - sim->now_ms, check_disk, sim);
    if (full == sim_ledger_writer->told_full)
        return;
    sim_ledger_writer->told_full = full;
    sim_ledger_writer->was_ever_full = true;
    computer_step(sim->hub, &(struct event){EVENT_DISK, .disk_trouble = full ? "no space" : NULL});
}

static void commit(void *subject)
{
    struct sim *sim = subject;
    check_disk(sim);
    /* The reserve has room for some commits, and the others wait. */
    if (sim->sim_ledger_writer.told_full && rng_one_in(&sim->rng, RESERVE_COMMITS)) {
        computer_after(sim->hub, sim->hub->disk_mends_ms - sim->now_ms, commit, sim);
    } else if (!trap_fires(sim, SIM_LEDGER_WRITER_BEFORE_COMMIT, "will not make this commit")) {
        apply(sim, &sim->sim_ledger_writer.committing);
        sim->sim_ledger_writer.applied = true;
        computer_after(sim->hub, 1, report_commit, sim);
    }
}

static void begin_commit(void *subject)
{
    struct sim *sim = subject;
    struct sim_ledger_writer *sim_ledger_writer = &sim->sim_ledger_writer;
    if (sim_ledger_writer->committing.size || !sim_ledger_writer->pending.size ||
        sim_ledger_writer->due_ms > sim->now_ms)
        return;
    buffer_add(&sim_ledger_writer->committing, sim_ledger_writer->pending.data,
               sim_ledger_writer->pending.size);
    buffer_clear(&sim_ledger_writer->pending);
    sim_ledger_writer->committing_writes = sim_ledger_writer->writes;
    sim_ledger_writer->applied = false;
    computer_after(sim->hub, sim_latency_ms(sim), commit, sim);
}

/* The real one is a thread, which may wake between any two writes of one step. */
static bool cuts_commit(struct sim *sim, const Wire__Write *write)
{
    if (sim->sim_ledger_writer.trap != SIM_LEDGER_WRITER_AFTER_HALT)
        return sim->sim_ledger_writer.trap &&
               sim->sim_ledger_writer.trap != SIM_LEDGER_WRITER_BEFORE_HANDOFF &&
               rng_one_in(&sim->rng, 2);
    if (write->body_case != WIRE__WRITE__BODY_RESULT || write->result->superseded)
        return false;
    const struct user *user = map_get(&sim->audit.users, write->result->job);
    return write->result->halts || user->spec.as_one;
}

void sim_ledger_writer_write(struct sim *sim, const Wire__Write *write, bool urgent, bool tied)
{
    struct sim_ledger_writer *sim_ledger_writer = &sim->sim_ledger_writer;
    if (urgent || sim_ledger_writer->pending.size == 0) {
        sim_ledger_writer->due_ms = sim->now_ms + (urgent ? 0 : GATHER_MS);
        computer_after(sim->hub, sim_ledger_writer->due_ms - sim->now_ms, begin_commit, sim);
    }
    audit_write(sim, write);
    proto_pack_frame(write, &sim_ledger_writer->pending);
    sim_ledger_writer->writes++;

    if (!tied && cuts_commit(sim, write)) {
        sim_ledger_writer->trap = sim_ledger_writer->trap == SIM_LEDGER_WRITER_AFTER_HALT
                                      ? SIM_LEDGER_WRITER_AFTER_COMMIT
                                      : sim_ledger_writer->trap;
        sim_ledger_writer->due_ms = sim->now_ms;
        begin_commit(sim);
    }
}

static void forget_writes(struct sim_ledger_writer *sim_ledger_writer)
{
    buffer_free(&sim_ledger_writer->pending);
    buffer_free(&sim_ledger_writer->committing);
    deque_free(&sim_ledger_writer->loaded, proto_free);
    sim_ledger_writer->writes = 0;
    sim_ledger_writer->told_full = false;
}

void sim_ledger_writer_stop(struct sim *sim, bool flush)
{
    struct sim_ledger_writer *sim_ledger_writer = &sim->sim_ledger_writer;
    if (flush && !sim_ledger_writer->applied)
        apply(sim, &sim_ledger_writer->committing);
    if (flush)
        apply(sim, &sim_ledger_writer->pending);
    forget_writes(sim_ledger_writer);
}

void sim_ledger_writer_close(struct sim_ledger_writer *sim_ledger_writer)
{
    forget_writes(sim_ledger_writer);
    ledger_close(sim_ledger_writer->ledger);
}

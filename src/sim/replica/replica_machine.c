/* The simulated driver of a replica: what src/node/replica does with threads, links and a store. A
 * file is a number, which is also the first bytes of its hash. */
#include "sim/replica/replica_trial_state.h"

#include "ledger/browse/browse.h"
#include "replica/commit.h"
#include "replica/replica_log.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { HASH_BYTES = 32, SWEEP_ONE_IN = 10 /* ticks */ };

/* Something that happens to one life of a machine, and waits while that is frozen. */
struct happening {
    struct machine *machine;
    uint64_t life;
    void (*act)(struct machine *machine, const struct happening *happening);
    struct machine *peer;
    uint64_t number;
    uint64_t index;
    struct buffer bytes;
};

static void happening_free(void *pointer)
{
    buffer_free(&((struct happening *)pointer)->bytes);
    free(pointer);
}

static void happen(void *pointer)
{
    struct happening *happening = pointer;
    struct machine *machine = happening->machine;
    struct trial *trial = machine->trial;
    if (machine->life == happening->life && machine->frozen_until_ms > trial_now_ms(trial)) {
        /* What has waited comes in any order. */
        event_queue_add(&trial->events,
                        (struct scheduled_call){.at_tick = machine->frozen_until_ms +
                                                           rng_between(&trial->rng, 0, 2),
                                                .act = happen,
                                                .subject = happening,
                                                .discard = happening_free});
        return;
    }
    if (machine->life == happening->life) {
        trial->report->steps++;
        happening->act(machine, happening);
        machine_settle(machine);
    }
    happening_free(happening);
}

static void schedule(struct machine *machine, uint64_t delay_ms, struct happening happening)
{
    struct happening *copy = alloc_zeroed(1, sizeof *copy);
    *copy = happening;
    copy->machine = machine;
    copy->life = machine->life;
    event_queue_add(&machine->trial->events,
                    (struct scheduled_call){.at_tick = trial_now_ms(machine->trial) + delay_ms,
                                            .act = happen,
                                            .subject = copy,
                                            .discard = happening_free});
}

/* Mostly short, and now and then as long as an election. */
static uint64_t slowness_ms(struct trial *trial)
{
    return 1 + rng_scale(&trial->rng, !trial->is_calm && rng_one_in(&trial->rng, 30) ? 4000 : 30);
}

uint64_t machine_clock_ms(const struct machine *machine)
{
    return machine->clock_offset_ms + trial_now_ms(machine->trial) * machine->clock_rate / 1000;
}

static uint64_t now_ms(void *machine)
{
    return machine_clock_ms(machine);
}

static uint64_t draw(void *machine)
{
    return rng_between(&((struct machine *)machine)->trial->rng, 0, UINT32_MAX);
}

static bool hears(const struct machine *machine, const struct machine *sender)
{
    return machine->replica && machine->deaf_until_ms[sender->id] <= trial_now_ms(machine->trial);
}

static bool can_ask(const struct machine *machine, const struct machine *peer)
{
    return hears(machine, peer) && hears(peer, machine) &&
           peer->frozen_until_ms <= trial_now_ms(peer->trial);
}

static void receive(struct machine *machine, const struct happening *happening)
{
    Wire__ReplicaMessage *message = proto_unpack(&wire__replica_message__descriptor,
                                                 happening->bytes.data, happening->bytes.size);
    const Wire__RaftMessage *raft =
        message->body_case == WIRE__REPLICA_MESSAGE__BODY_RAFT ? message->raft : NULL;
    if (raft)
        trial_say(machine->trial,
                  "%s hears %s: type %" PRIu32 ", term %" PRIu64 ", index %" PRIu64
                  ", entries %zu, rejected %" PRIu64 ", granted %d",
                  machine->name, happening->peer->name, raft->type, raft->term, raft->log_index,
                  raft->n_entries, raft->rejected, raft->vote_granted);
    replica_receive(machine->replica, message);
    proto_free(message);
}

/* Worse than a link, which keeps the order. */
static bool on_send(void *context, uint64_t to, const Wire__ReplicaMessage *message)
{
    struct machine *sender = context;
    struct trial *trial = sender->trial;
    for (uint64_t id = 1; id <= trial->machine_count; id++) {
        struct machine *receiver = &trial->machines[id];
        const bool is_unlucky =
            !trial->is_calm && trial->loss_one_in && rng_one_in(&trial->rng, trial->loss_one_in);
        if ((to != id && to != REPLICA_EVERYONE) || receiver == sender ||
            !hears(receiver, sender) || (is_unlucky && rng_one_in(&trial->rng, 2)))
            continue;
        struct happening arrival = {.act = receive, .peer = sender};
        proto_pack(message, &arrival.bytes);
        schedule(receiver, 1 + rng_scale(&trial->rng, is_unlucky ? 5000 : trial->max_delay_ms),
                 arrival);
    }
    return to != REPLICA_EVERYONE && trial->machines[to].replica;
}

static void hash_of(uint64_t file, uint8_t hash[HASH_BYTES])
{
    memset(hash, 0, HASH_BYTES);
    memcpy(hash, &file, sizeof file);
}

static bool needs_file(const struct machine *machine, uint64_t file)
{
    uint8_t hash[HASH_BYTES];
    hash_of(file, hash);
    return browse_needs_blob(&machine->ledger->sql, hash, sizeof hash);
}

static void sweep(struct machine *machine)
{
    const uint64_t applied = commit_last_applied(&machine->ledger->sql);
    for (uint64_t file = 1; file <= machine->trial->result_count; file++)
        if (machine->has_file[file] && machine->pinned_until[file] <= applied)
            machine->has_file[file] = needs_file(machine, file);
}

static void apply_oldest(struct machine *machine, const struct happening *happening)
{
    (void)happening;
    struct trial *trial = machine->trial;
    Wire__Commit *commit = deque_pop_front(&machine->unapplied);
    struct deque loaded = {0};
    struct error error;
    if (!commit_apply(machine->ledger, commit, &loaded, &error))
        trial_fail(trial, "%s cannot apply a commit: %s", machine->name, error.text);
    trial_check_commit(machine, commit);
    const uint64_t result = machine->proposed[commit->index];
    if (result && !machine->is_former && !trial->acknowledged[result]) {
        trial_say(trial, "%s acknowledges result %" PRIu64 " at %" PRIu64, machine->name, result,
                  commit->index);
        trial->acknowledged[result] = true;
        trial->acknowledged_ms = trial_now_ms(trial);
        trial->report->commits++;
    }
    if (commit->removes && machine->has_led)
        sweep(machine);
    replica_applied(machine->replica, commit_last_applied(&machine->ledger->sql));
    deque_free(&loaded, proto_free);
    proto_free(commit);
}

static void on_apply(void *context, Wire__Commit *commit)
{
    struct machine *machine = context;
    const uint64_t at_ms = trial_now_ms(machine->trial);
    machine->applier_free_ms = MAX(machine->applier_free_ms, at_ms) + slowness_ms(machine->trial);
    deque_push_back(&machine->unapplied, commit);
    schedule(machine, machine->applier_free_ms - at_ms, (struct happening){.act = apply_oldest});
}

static void finish_fetch(struct machine *machine, const struct happening *happening)
{
    if (happening->number != machine->fetch_number)
        return;
    if (trial_now_ms(machine->trial) < machine->no_file_until_ms) {
        replica_cannot_store(machine->replica);
        return;
    }
    const bool reached = can_ask(machine, happening->peer);
    const uint64_t *files = (const uint64_t *)(void *)happening->bytes.data;
    for (size_t i = 0; reached && i < happening->bytes.size / sizeof *files; i++) {
        machine->has_file[files[i]] |= happening->peer->has_file[files[i]];
        machine->pinned_until[files[i]] = MAX(machine->pinned_until[files[i]], happening->index);
    }
    replica_fetched(machine->replica, reached);
}

static void on_fetch(void *context, uint64_t from, Wire__Blob *const *blobs, size_t count,
                     uint64_t index)
{
    struct machine *machine = context;
    struct happening fetch = {.act = finish_fetch,
                              .peer = &machine->trial->machines[from],
                              .number = ++machine->fetch_number,
                              .index = index};
    for (size_t i = 0; i < count; i++)
        buffer_add(&fetch.bytes, blobs[i]->hash.data, sizeof(uint64_t));
    if (count)
        schedule(machine, slowness_ms(machine->trial), fetch);
}

static void finish_copy(struct machine *machine, const struct happening *happening)
{
    struct machine *source = happening->peer;
    struct sql *own = &machine->ledger->sql;
    const bool is_wanted = machine->is_copying;
    machine->is_copying = false;
    if (!is_wanted || !can_ask(machine, source) ||
        commit_last_applied(&source->ledger->sql) <= commit_last_applied(own))
        return;
    trial_say(machine->trial, "%s copies the ledger of %s", machine->name, source->name);
    machine->trial->report->copies++;
    struct error error;
    if (!sql_copy(own, &source->ledger->sql, &error))
        trial_fail(machine->trial, "%s", error.text);
    for (uint64_t file = 1; file <= machine->trial->result_count; file++)
        machine->has_file[file] |= source->has_file[file] && needs_file(machine, file);
    replica_applied(machine->replica, commit_last_applied(own));
}

static void on_copy(void *context, uint64_t from)
{
    struct machine *machine = context;
    if (!machine->is_copying)
        schedule(machine, slowness_ms(machine->trial),
                 (struct happening){.act = finish_copy, .peer = &machine->trial->machines[from]});
    machine->is_copying = true;
}

static void on_elected(void *context, Wire__Commit *first)
{
    struct machine *machine = context;
    machine->is_copying = false;
    first->start = draw(machine) + 1;
    trial_check_election(machine);
}

static void on_ended(void *context, enum replica_end end, const char *why)
{
    struct machine *machine = context;
    trial_say(machine->trial, "%s ends: %s", machine->name, why);
    machine->has_ended = true;
    machine->is_gone = end == REPLICA_DISMISSED;
    if (end == REPLICA_FAILED || (machine->is_gone && !machine->revoked && !machine->is_former))
        trial_fail(machine->trial, "%s stopped for no cause: %s", machine->name, why);
}

static void tick(struct machine *machine, const struct happening *happening)
{
    (void)happening;
    replica_set_full(machine->replica, trial_now_ms(machine->trial) < machine->full_until_ms);
    replica_tick(machine->replica);
    if (rng_one_in(&machine->trial->rng, SWEEP_ONE_IN) &&
        replica_may_sweep(machine->replica, commit_last_applied(&machine->ledger->sql)) &&
        !machine->is_copying)
        sweep(machine);
    schedule(machine, REPLICA_TICK_MS + rng_between(&machine->trial->rng, 0, 3),
             (struct happening){.act = tick});
}

void machine_set_roll(struct machine *machine)
{
    uint64_t roll[TRIAL_MAX_MACHINES];
    size_t count = 0;
    for (uint64_t id = 1; id <= machine->trial->machine_count; id++) {
        const struct machine *each = &machine->trial->machines[id];
        if ((!each->revoked && each->is_former == machine->is_former) ||
            (machine->is_former && each->has_recovered))
            roll[count++] = id;
    }
    replica_set_roll(machine->replica, roll, count);
}

void machine_settle(struct machine *machine)
{
    if (machine->replica && machine->has_ended) {
        machine_crash(machine);
    } else if (machine->replica && !machine->has_led && replica_leads(machine->replica)) {
        machine->has_led = true;
        machine_set_roll(machine);
        trial_check_leader(machine);
    }
}

bool machine_serves(const struct machine *machine)
{
    return machine->replica && machine->frozen_until_ms <= trial_now_ms(machine->trial) &&
           machine_clock_ms(machine) < replica_lease_ms(machine->replica);
}

void machine_propose(struct machine *machine, uint64_t result, uint64_t job)
{
    const uint64_t file = machine->trial->file_of[result];
    uint8_t hash[HASH_BYTES];
    hash_of(file, hash);
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.hash = (ProtobufCBinaryData){sizeof hash, hash};
    Wire__File returned = WIRE__FILE__INIT;
    returned.blob = &blob;
    Wire__Result evidence = WIRE__RESULT__INIT;
    evidence.job = job;
    evidence.task = result;
    evidence.files = (Wire__File *[]){&returned};
    evidence.n_files = 1;
    struct buffer frames = {0};
    proto_pack_frame(result ? LEDGER_WRITE(EVIDENCE, evidence, &evidence)
                            : LEDGER_WRITE(REMOVE, remove, job),
                     &frames);
    struct arena arena = {0};
    Wire__Commit commit = WIRE__COMMIT__INIT;
    commit_set_writes(&commit, &frames, &arena);
    if (replica_propose(machine->replica, &commit) && result) {
        machine->has_file[file] = true;
        machine->pinned_until[file] = commit.index;
        machine->proposed[commit.index] = result;
    }
    arena_free(&arena);
    buffer_free(&frames);
    machine_settle(machine);
}

void machine_start(struct machine *machine, bool recovers)
{
    struct trial *trial = machine->trial;
    trial_say(trial, "%s starts", machine->name);
    struct words known = {0};
    for (EACH_MACHINE(other, trial))
        words_add(&known, other->name);
    struct error error;
    machine->replica = replica_open(
        &(struct replica_options){.log = &machine->log,
                                  .description = machine->name,
                                  .applied = commit_last_applied(&machine->ledger->sql),
                                  .snapshot_commits = trial->snapshot_commits,
                                  .snapshot_bytes = UINT64_MAX,
                                  .recover_as = recovers,
                                  .known_addresses = &known,
                                  .hooks = {machine, now_ms, draw, on_send, on_apply, on_fetch,
                                            on_copy, on_elected, on_ended}},
        &error);
    words_free(&known);
    if (machine->replica)
        schedule(machine, rng_between(&trial->rng, 0, REPLICA_TICK_MS),
                 (struct happening){.act = tick});
    else
        trial_fail(trial, "%s cannot start: %s", machine->name, error.text);
}

void machine_crash(struct machine *machine)
{
    replica_close(machine->replica);
    machine->replica = NULL;
    machine->life++;
    machine->has_ended = machine->has_led = machine->is_copying = false;
    machine->frozen_until_ms = machine->applier_free_ms = 0;
    deque_free(&machine->unapplied, proto_free);
    memset(machine->pinned_until, 0, sizeof machine->pinned_until);
    memset(machine->proposed, 0, sizeof machine->proposed);
}

void machine_add(struct trial *trial)
{
    const uint64_t id = ++trial->machine_count;
    struct machine *machine = &trial->machines[id];
    machine->trial = trial;
    machine->id = id;
    snprintf(machine->name, sizeof machine->name, "c%d", (uint8_t)id);
    machine->clock_offset_ms = rng_between(&trial->rng, 1, 1000000);
    machine->clock_rate = rng_between(&trial->rng, 950, 1050);
    struct error error;
    machine->ledger = trial->spare_ledgers->count ? deque_pop_front(trial->spare_ledgers)
                                                  : alloc_check(ledger_open_scratch(&error));
    commit_prepare_ledger(&machine->ledger->sql, id == 1 ? REPLICA_LOG_FOUNDING_INDEX : 0, NULL);
    sql_open_scratch(&machine->log);
    replica_log_create(&machine->log, id, machine->name, trial->generation,
                       id == 1 ? machine->name : NULL);
}

static void empty_tables(struct sql *sql)
{
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT group_concat('DELETE FROM ' || name, ';')"
                                  " FROM sqlite_master WHERE type = 'table'",
                                  NULL);
    char *script = sql_row(sql, row) ? sql_column_copy(row, 0, NULL) : NULL;
    sqlite3_reset(row);
    sql_script(sql, script);
    free(script);
}

void machine_free(struct machine *machine)
{
    machine_crash(machine);
    sql_close(&machine->log);
    empty_tables(&machine->ledger->sql);
    if (machine->ledger->sql.failed)
        ledger_close(machine->ledger);
    else
        deque_push_back(machine->trial->spare_ledgers, machine->ledger);
}

#include "sim/cluster/backup.h"

#include "sim/cluster/user.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct saved_job {
    struct audit_job record;
    struct sim_task sim_tasks[];
};

static void copy_ledger(struct sim *sim, struct ledger *to, const struct ledger *from)
{
    struct error error;
    audit_demand(sim, sql_copy(&to->sql, &from->sql, &error), "%s", error.text);
}

static void copy_voter_records(struct names *to, const struct names *from)
{
    names_free(to, proto_free);
    for (size_t i = 0; i < from->count; i++) {
        Wire__VoterRecord *voter_record = proto_copy(from->entries[i].item);
        names_put(to, voter_record->key, voter_record);
    }
}

void backup_take(struct sim *sim)
{
    struct backup *backup = &sim->backup;
    struct error error;
    backup_free(backup);
    backup->ledger = ledger_open_scratch(&error);
    audit_demand(sim, backup->ledger, "%s", error.text);
    if (!backup->ledger)
        return;
    transcript_tell(sim, sim->hub->name, "is copied");
    copy_ledger(sim, backup->ledger, sim->sim_ledger_writer.ledger);
    copy_voter_records(&backup->voter_records, &sim->hub->sim_voter_log.durable);
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        const size_t bytes = user->sim_task_count * sizeof *user->sim_tasks;
        struct saved_job *saved = alloc_zeroed(1, sizeof *saved + bytes);
        saved->record = user->record;
        memcpy(saved->sim_tasks, user->sim_tasks, bytes);
        deque_push_back(&backup->jobs, saved);
    }
}

/* saved is NULL if the user is younger than the copy. */
static void turn_back(struct user *user, const struct saved_job *saved)
{
    struct sim *sim = user->computer.sim;
    const struct audit_job old = saved ? saved->record : (struct audit_job){0};
    struct audit_job *record = &user->record;
    user->orphaned |= user->job && user->job != old.job;
    record->job = old.job;
    record->tasks = old.tasks;
    memcpy(record->counts, old.counts, sizeof record->counts);
    record->ended = old.ended;
    record->paused = old.paused;
    record->exhausted = old.exhausted;
    record->removed = old.removed;
    record->steering.durable = old.steering.durable;
    record->held_ms = audit_since_ms(sim, old.held_ms || old.paused || user->orphaned, 0);
    record->killed_ms = audit_since_ms(sim, old.killed_ms || user->orphaned, 0);
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        struct sim_task *sim_task = &user->sim_tasks[i];
        const struct sim_task past = saved ? saved->sim_tasks[i] : (struct sim_task){0};
        sim_task->stored = past.stored;
        sim_task->input = past.input;
        sim_task->value = past.value;
        sim_task->state = past.state;
        sim_task->done_run = past.done_run;
        sim_task->steering.is_durable = past.steering.is_durable;
        sim_task->steering.has_left_file = past.steering.has_left_file;
        sim_task->steering.since_ms = sim_task->steering.runs_at_retry = 0;
        sim_task->excuses++;
        sim_task->spent_tries = sim_task->recorded_failures = 0;
    }
    if (old.job)
        map_put(&sim->audit.users, old.job, user);
    if (user->orphaned || user->stage.feed != WIRE__STAGE__FEED__ITEMS)
        return;
    user->last_stored = MIN(user->last_stored, old.tasks);
    user->sealed = user->done_offering = false;
    user->head->failed = true;
}

void backup_restore(struct sim *sim)
{
    struct backup *backup = &sim->backup;
    assert(backup->ledger && !sim->hub->core);
    transcript_tell(sim, sim->hub->name, "is put back from its copy");
    backup->restores++;
    backup->restored_ms = sim->now_ms;
    for (size_t i = 0; i < sim->nodes.count; i++) {
        struct computer *computer = deque_at(&sim->nodes, i);
        computer->stranded_until_ms = computer == sim->hub ? 0 : NEVER;
    }
    copy_ledger(sim, sim->sim_ledger_writer.ledger, backup->ledger);
    copy_voter_records(&sim->hub->sim_voter_log.durable, &backup->voter_records);
    for (size_t i = 0; i < sim->users.count; i++)
        turn_back(deque_at(&sim->users, i),
                  i < backup->jobs.count ? deque_at(&backup->jobs, i) : NULL);
}

void backup_note_route(struct computer *computer)
{
    enum { NEW_ROSTER_MS = 2000 };
    const struct sim *sim = computer->sim;
    const bool late = sim->now_ms >= sim->backup.restored_ms + NEW_ROSTER_MS;
    if (computer->stranded_until_ms == NEVER)
        computer->stranded_until_ms = late ? sim->now_ms + LOCK_REQUEST_LEASE_MS : 0;
}

void backup_free(struct backup *backup)
{
    ledger_close(backup->ledger);
    names_free(&backup->voter_records, proto_free);
    deque_free(&backup->jobs, free);
}

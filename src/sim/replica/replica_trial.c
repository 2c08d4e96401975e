#include "sim/replica/replica_trial_state.h"

#include "base/hash.h"
#include "replica/commit.h"
#include "replica/replica_log.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    STEP_MS = 20, /* of the client and the operator */
    FAULTY_MS = 30000,
    /* Far more than it takes, since elections may be undecided several times over. */
    HEALING_MS = 120000,
    STRAGGLERS_MS = 6000, /* until what was delayed has come */
    CALM_RESULTS = 50,
    LOCAL_DELAY_MS = 2,
    /* Votes that split three times over take longer, which is counted and is no failure. */
    TAKEOVER_MS = 5000,
    TAKEOVER_LIMIT_MS = 15000,
};

void trial_say(const struct trial *trial, const char *format, ...)
{
    if (!trial->trace)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    fprintf(trial->trace, "%7" PRIu64 " %s\n", trial_now_ms(trial), text);
    free(text);
}

void trial_fail(struct trial *trial, const char *format, ...)
{
    if (trial->failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    error_format(trial->error, "%s", text);
    free(text);
    trial->failed = true;
}

static uint64_t term_of(struct machine *machine)
{
    return sql_number(&machine->log, "SELECT term FROM self", NULL);
}

/* One that was frozen may count the votes of an earlier term, in which it can commit nothing. */
void trial_check_election(struct machine *elected)
{
    struct trial *trial = elected->trial;
    trial_say(trial, "%s is elected", elected->name);
    for (EACH_MACHINE(other, trial))
        if (other != elected && other->replica && other->is_former == elected->is_former &&
            machine_clock_ms(other) < replica_lease_ms(other->replica) &&
            term_of(other) <= term_of(elected))
            trial_fail(trial, "stale leader: %s is elected while %s would still answer",
                       elected->name, other->name);
}

void trial_check_commit(const struct machine *machine, const Wire__Commit *commit)
{
    struct trial *trial = machine->trial;
    if (machine->is_former)
        return;
    const uint64_t digest = hash_add(commit->start + 1, commit->writes.data, commit->writes.len);
    uint64_t *known = &trial->digests[commit->index];
    if (*known && *known != digest)
        trial_fail(trial, "ledgers differ: %s applies another commit at %" PRIu64, machine->name,
                   commit->index);
    *known = digest;
    trial->report->hash = hash_add(trial->report->hash, &digest, sizeof digest);
}

static void check_holdings(const struct machine *machine)
{
    struct trial *trial = machine->trial;
    for (uint64_t result = 1; result <= trial->result_count; result++) {
        const uint64_t job = trial_job_of(result);
        const bool has_row =
            sql_number(&machine->ledger->sql, "SELECT 1 FROM evidence WHERE job = ? AND task = ?",
                       SQL_WITH(SQL_INT(job), SQL_INT(result)));
        if (trial->forgives_loss && (!has_row || !machine->has_file[trial->file_of[result]]))
            trial->may_be_removed[job] = true;
        if (trial->may_be_removed[job])
            continue;
        if (trial->acknowledged[result] && !has_row)
            trial_fail(trial, "lost work: %s lacks result %" PRIu64, machine->name, result);
        if (has_row && !machine->has_file[trial->file_of[result]])
            trial_fail(trial, "lost file: %s lacks that of result %" PRIu64, machine->name, result);
    }
}

void trial_check_leader(const struct machine *leader)
{
    struct trial *trial = leader->trial;
    if (leader->is_former)
        return;
    trial->report->leaders++;
    /* One whose lease has lapsed may only now learn of its first commit, and have a successor. */
    if (machine_serves(leader) || trial->forgives_loss)
        check_holdings(leader);
    trial->forgives_loss = false;
}

/* NULL if there is none. */
static struct machine *leader_of(struct trial *trial)
{
    for (EACH_MACHINE(machine, trial))
        if (!machine->is_former && machine_serves(machine))
            return machine;
    return NULL;
}

static void submit(struct trial *trial, struct machine *leader)
{
    const uint64_t result = ++trial->result_count;
    trial->file_of[result] =
        rng_one_in(&trial->rng, 4) ? rng_between(&trial->rng, 1, result) : result;
    machine_propose(leader, result, trial_job_of(result));
}

static void use_pool(struct trial *trial, uint64_t results_one_in)
{
    struct machine *leader = leader_of(trial);
    if (leader && trial->result_count + CALM_RESULTS < TRIAL_MAX_RESULTS &&
        rng_one_in(&trial->rng, results_one_in)) {
        submit(trial, leader);
    } else if (leader && rng_one_in(&trial->rng, 100)) {
        const uint64_t job = rng_between(&trial->rng, 1, trial_job_of(trial->result_count));
        trial->may_be_removed[job] = true;
        machine_propose(leader, 0, job);
    }
}

static void tell_leaders_of_roll(struct trial *trial)
{
    for (EACH_MACHINE(machine, trial))
        if (machine->has_led)
            machine_set_roll(machine);
}

static size_t count_enrolled(struct trial *trial)
{
    size_t count = 0;
    for (EACH_MACHINE(machine, trial))
        count += !machine->revoked && !machine->is_former;
    return count;
}

static void enrol(struct trial *trial)
{
    if (trial->machine_count == TRIAL_MAX_MACHINES || count_enrolled(trial) >= 5)
        return;
    machine_add(trial);
    tell_leaders_of_roll(trial);
}

static size_t list_members(const struct machine *machine, struct replica_member *members)
{
    size_t count = 0;
    while (count < REPLICA_MAX_MEMBERS &&
           replica_member_at(machine->replica, count, &members[count]))
        count++;
    return count;
}

/* As `muster revoke` allows it. */
static void revoke_if_spared(struct trial *trial, struct machine *victim)
{
    const struct machine *leader = leader_of(trial);
    struct replica_member members[REPLICA_MAX_MEMBERS];
    const size_t count = leader ? list_members(leader, members) : 0;
    for (size_t i = 0; i < count; i++)
        members[i].in_touch &= !trial->machines[members[i].id].revoked;
    if (!replica_may_revoke(members, count, victim->id))
        return;
    trial_say(trial, "%s is revoked", victim->name);
    victim->revoked = true;
    tell_leaders_of_roll(trial);
}

static void switch_off(struct machine *machine, uint64_t until_ms)
{
    trial_say(machine->trial, "%s crashes", machine->name);
    machine_crash(machine);
    machine->off_until_ms = until_ms;
}

/* Only where the pool promises to survive that. */
static void destroy(struct trial *trial, struct machine *victim)
{
    const struct machine *leader = leader_of(trial);
    struct replica_member members[REPLICA_MAX_MEMBERS];
    size_t voters = 0, sound = 0;
    for (size_t i = leader ? list_members(leader, members) : 0; i-- > 0;) {
        const struct machine *member = &trial->machines[members[i].id];
        voters += members[i].votes;
        sound += members[i].votes && !member->is_gone && !member->revoked && member != victim;
    }
    if (sound <= voters / 2)
        return;
    switch_off(victim, 0);
    trial_say(trial, "the disk of %s is destroyed", victim->name);
    victim->is_gone = true;
}

static void recover(struct trial *trial, struct machine *survivor, bool may_lose)
{
    trial_say(trial, "%s recovers the pool", survivor->name);
    trial->report->recoveries++;
    trial->generation++;
    trial->forgives_loss = may_lose;
    memset(trial->digests, 0, sizeof trial->digests);
    for (EACH_MACHINE(machine, trial))
        machine->is_former = machine != survivor;
    survivor->revoked = false;
    survivor->has_recovered = true;
    machine_crash(survivor);
    machine_start(survivor, true);
}

static bool has_ledger(struct machine *machine)
{
    Wire__RaftSnapshot *snapshot = replica_log_snapshot(&machine->log);
    const bool found = snapshot;
    proto_free(snapshot);
    return found && !machine->is_gone && !machine->is_former;
}

/* A leader has all that was acknowledged, and a standby may lack the last of it. */
static void lose_majority(struct trial *trial, struct machine *survivor, uint64_t until_ms)
{
    if (trial->generation > 1 || !has_ledger(survivor))
        return;
    const bool led = survivor == leader_of(trial);
    for (EACH_MACHINE(machine, trial))
        if (machine != survivor)
            switch_off(machine, until_ms);
    recover(trial, survivor, !led);
}

static void cut(struct trial *trial, struct machine *victim, uint64_t until_ms)
{
    const bool from_all = rng_one_in(&trial->rng, 2);
    const uint64_t ways = rng_between(&trial->rng, 1, 4); /* in, out, or more often both */
    for (EACH_MACHINE(other, trial)) {
        if (other == victim || !(from_all || rng_one_in(&trial->rng, 2)))
            continue;
        trial_say(trial, "%s is cut from %s until %" PRIu64 ", ways %" PRIu64, victim->name,
                  other->name, until_ms, ways);
        if (ways != 2)
            victim->deaf_until_ms[other->id] = until_ms;
        if (ways != 1)
            other->deaf_until_ms[victim->id] = until_ms;
    }
}

static void inject_fault(struct trial *trial)
{
    struct machine *leader = leader_of(trial);
    struct machine *victim =
        leader && rng_one_in(&trial->rng, 2)
            ? leader
            : &trial->machines[rng_between(&trial->rng, 1, trial->machine_count)];
    const uint64_t until_ms =
        trial_now_ms(trial) + (rng_one_in(&trial->rng, 3) ? rng_scale(&trial->rng, 1000)
                                                          : rng_between(&trial->rng, 1000, 6000));
    const uint64_t kind = rng_between(&trial->rng, 0, 99);
    if (!victim->replica)
        return;
    trial->report->faults++;
    if (kind < 25) {
        switch_off(victim, until_ms);
    } else if (kind < 33) {
        trial_say(trial, "the disk of %s is full until %" PRIu64, victim->name, until_ms);
        *(kind % 2 ? &victim->full_until_ms : &victim->no_file_until_ms) = until_ms;
    } else if (kind < 60) {
        cut(trial, victim, until_ms);
    } else if (kind < 72) {
        trial_say(trial, "%s is frozen until %" PRIu64, victim->name, until_ms);
        victim->frozen_until_ms = until_ms;
    } else if (kind < 80) {
        destroy(trial, victim);
    } else if (kind < 87 && leader) {
        trial_say(trial, "%s hands over", leader->name);
        replica_hand_over(leader->replica);
        machine_settle(leader);
    } else if (kind < 93 && !victim->is_former) {
        revoke_if_spared(trial, victim);
    } else if (kind < 99) {
        enrol(trial);
    } else {
        lose_majority(trial, victim, until_ms);
    }
}

/* Starts what is down, replaces what is gone, and lets a step's time pass. */
static void pass_time(struct trial *trial)
{
    const uint64_t now_ms = trial_now_ms(trial);
    for (EACH_MACHINE(machine, trial)) {
        if (!machine->replica && !machine->is_gone && machine->off_until_ms <= now_ms)
            machine_start(machine, false);
        if (machine->is_gone && !machine->revoked && !machine->is_former &&
            rng_one_in(&trial->rng, 100))
            revoke_if_spared(trial, machine);
    }
    if (count_enrolled(trial) < 3 && leader_of(trial) && rng_one_in(&trial->rng, 20))
        enrol(trial);
    event_queue_run(&trial->events, now_ms + STEP_MS, &trial->failed);
    trial->events.now_tick = trial->failed ? trial_now_ms(trial) : now_ms + STEP_MS;
}

static bool votes_as_seen_by(const struct machine *viewer, uint64_t id)
{
    struct replica_member member;
    for (size_t i = 0; viewer->replica && replica_member_at(viewer->replica, i, &member); i++)
        if (member.id == id)
            return member.votes;
    return false;
}

/* The term and then the index of its last entry, by which a vote is given. */
static uint64_t standing_of(struct machine *machine)
{
    Wire__RaftSnapshot *snapshot = replica_log_snapshot(&machine->log);
    const uint64_t of_snapshot = snapshot ? snapshot->term * TRIAL_MAX_INDEX + snapshot->index : 0;
    proto_free(snapshot);
    const uint64_t of_entries =
        sql_number(&machine->log, "SELECT max(term * ? + number) FROM entry",
                   SQL_WITH(SQL_INT(TRIAL_MAX_INDEX)));
    return MAX(of_snapshot, of_entries);
}

/* The pool cannot elect where a change of members has crossed the loss of a disk. Nor can it where
 * a leader was lost just as it promoted a newcomer whose vote is needed: libraft lets only those
 * vote who know that they may. The operator then recovers it from the best log. */
static void recover_if_stuck(struct trial *trial)
{
    struct machine *best = NULL;
    bool lost_disk = false;
    for (EACH_MACHINE(machine, trial)) {
        lost_disk |= machine->is_gone;
        if (machine->replica && has_ledger(machine) &&
            (!best || standing_of(machine) > standing_of(best)))
            best = machine;
    }
    size_t voters = 0, able = 0;
    for (EACH_MACHINE(machine, trial)) {
        voters += best && votes_as_seen_by(best, machine->id);
        able +=
            best && votes_as_seen_by(best, machine->id) && votes_as_seen_by(machine, machine->id);
    }
    if (best && (able <= voters / 2 || !votes_as_seen_by(best, best->id)))
        recover(trial, best, lost_disk);
}

/* NULL if the pool is at rest. */
static const char *what_is_amiss(struct trial *trial)
{
    struct machine *leader = leader_of(trial);
    if (!leader)
        return "there is no leader";
    for (EACH_MACHINE(machine, trial)) {
        const bool belongs = !machine->revoked && !machine->is_former;
        if (machine->is_former && !machine->is_gone)
            return "a rival is left";
        /* The last that is left stays, even if it was revoked while another seemed to remain. */
        if (!belongs && !machine->is_gone && machine != leader)
            return "a revoked coordinator is left";
        if (belongs && !machine->is_gone &&
            (!votes_as_seen_by(leader, machine->id) || !votes_as_seen_by(machine, machine->id) ||
             commit_last_applied(&machine->ledger->sql) !=
                 commit_last_applied(&leader->ledger->sql)))
            return "a member lags";
    }
    return NULL;
}

static void heal(struct trial *trial)
{
    trial_say(trial, "the faults end");
    trial->is_calm = true;
    const uint64_t calm_ms = trial_now_ms(trial) + STRAGGLERS_MS, last_result = trial->result_count;
    const char *amiss = "nothing is acknowledged";
    uint64_t led_ms = calm_ms;
    while (amiss && !trial->failed && trial_now_ms(trial) < calm_ms + HEALING_MS) {
        pass_time(trial);
        struct machine *leader = leader_of(trial);
        led_ms = leader ? MAX(led_ms, trial_now_ms(trial)) : led_ms;
        if (trial_now_ms(trial) > led_ms + STRAGGLERS_MS) {
            recover_if_stuck(trial);
            led_ms = trial_now_ms(trial);
        }
        if (trial->acknowledged_ms > calm_ms)
            amiss = what_is_amiss(trial);
        else if (leader && trial_now_ms(trial) > calm_ms && trial_now_ms(trial) % 1000 == 0 &&
                 trial->result_count + 1 < last_result + CALM_RESULTS)
            submit(trial, leader);
    }
    if (amiss)
        trial_fail(trial, "no progress: long after the faults, %s", amiss);
    for (EACH_MACHINE(machine, trial))
        if (!machine->is_gone && !trial->failed)
            check_holdings(machine);
}

static bool all_know_voters(struct trial *trial, const struct machine *leader)
{
    for (EACH_MACHINE(viewer, trial))
        for (EACH_MACHINE(machine, trial))
            if (viewer->replica &&
                votes_as_seen_by(viewer, machine->id) != votes_as_seen_by(leader, machine->id))
                return false;
    return true;
}

/* In a pool that is at rest, on the links of a local network. */
static void lose_leader(struct trial *trial)
{
    struct machine *old = leader_of(trial);
    trial->max_delay_ms = MIN(trial->max_delay_ms, LOCAL_DELAY_MS);
    if (all_know_voters(trial, old)) /* else a change of members would cross the loss */
        destroy(trial, old);
    if (!old->is_gone)
        return;
    const uint64_t lost_ms = trial_now_ms(trial);
    while (!trial->failed && !leader_of(trial) && trial_now_ms(trial) < lost_ms + TAKEOVER_LIMIT_MS)
        pass_time(trial);
    trial->report->takeovers++;
    trial->report->slow_takeovers += trial_now_ms(trial) > lost_ms + TAKEOVER_MS;
    if (!leader_of(trial))
        trial_fail(trial, "no successor: nobody takes over from %s", old->name);
}

bool replica_trial_play(uint64_t seed, FILE *trace, struct deque *spare_ledgers,
                        struct replica_trial_report *report, struct error *error)
{
    struct trial *trial = alloc_zeroed(1, sizeof *trial);
    trial->rng.state = seed;
    trial->trace = trace;
    trial->spare_ledgers = spare_ledgers;
    trial->report = report;
    trial->error = error;
    trial->generation = 1;
    trial->snapshot_commits = (uint32_t)(2 + rng_scale(&trial->rng, 200));
    trial->max_delay_ms = 1 + rng_scale(&trial->rng, 80);
    trial->loss_one_in = rng_one_in(&trial->rng, 2) ? 0 : rng_between(&trial->rng, 5, 100);
    const uint64_t results_one_in = rng_between(&trial->rng, 4, 40);
    const uint64_t faults_one_in = rng_between(&trial->rng, 15, 100);
    const uint64_t first_fault_ms = rng_between(&trial->rng, 0, 5000);
    machine_add(trial);
    while (!trial->failed && trial_now_ms(trial) < FAULTY_MS) {
        pass_time(trial);
        use_pool(trial, results_one_in);
        if (trial_now_ms(trial) > first_fault_ms && rng_one_in(&trial->rng, faults_one_in))
            inject_fault(trial);
    }
    if (!trial->failed)
        heal(trial);
    if (!trial->failed)
        lose_leader(trial);
    report->ended_ms = trial_now_ms(trial);
    const bool passed = !trial->failed;
    for (EACH_MACHINE(machine, trial))
        machine_free(machine);
    event_queue_free(&trial->events);
    free(trial);
    return passed;
}

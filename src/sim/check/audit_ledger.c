/* Checks what the hub acknowledges and commits. Of a range, it judges each task alone. */
#include "core/coordinator/job.h"
#include "sim/cluster/answer.h"
#include "sim/cluster/user_tasks.h"
#include "wire/amount.h"
#include "wire/memory.h"
#include "wire/quorum.h"
#include "wire/range.h"
#include "wire/result.h"
#include "wire/spans.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <string.h>

#define TASK "task %" PRIu64 ".%" PRIu64

static void check_stored(struct sim *sim, const Wire__Stored *stored)
{
    const struct user *user = map_get(&sim->audit.users, stored->job);
    audit_demand(sim,
                 user && (user->record.removed ||
                          audit_is_durable(sim, stored->job, stored->last_task, stored->sealed)),
                 "promise 1: job %" PRIu64 " is acknowledged before it is durable", stored->job);
}

static void check_settled(struct sim *sim, const Wire__Settled *settled)
{
    for (size_t i = 0; i < settled->n_leases; i++) {
        const struct run *run = map_get(&sim->audit.runs, settled->leases[i]);
        audit_demand(sim, !run || !run->awaits_commit,
                     "promise 1: " TASK " is settled before it is durable", run->user->job,
                     run->sim_task->id);
    }
}

static struct audit_view *view_of(const struct sim *sim, uint64_t node)
{
    return &((struct computer *)deque_at(&sim->nodes, node - COORDINATOR_NODE))->view;
}

static void note_loan(struct sim *sim, uint64_t node, const Wire__Loan *loan)
{
    const bool must_be_known = sim->is_replicated && !sim->backup.restores;
    audit_demand(sim, !must_be_known || view_of(sim, node)->is_recorded,
                 "promise 2: a new leader would not know of a loan's worker");
    struct user *user = map_get(&sim->audit.users, loan->job);
    if (loan->spec && loan->job == user->job)
        audit_steering_loan(user, loan->spec);
    for (size_t i = 0; i < loan->n_tasks; i++) {
        struct sim_task *sim_task = &user->sim_tasks[loan->tasks[i]->id - 1];
        for (uint32_t k = 0; k < range_count(loan->tasks[i]); k++)
            audit_lent(user, sim_task + k);
        audit_demand(sim, !must_be_known || user_tasks_is_ready(user, sim_task),
                     "promise 2: a new leader would not know that " TASK " may start", user->job,
                     sim_task->id);
        if (!sim_task->stored && user->stage.feed == WIRE__STAGE__FEED__EACH &&
            sim->sim_ledger_writer.trap == SIM_LEDGER_WRITER_BEFORE_HANDOFF) {
            sim->sim_ledger_writer.trap = SIM_LEDGER_WRITER_BEFORE_COMMIT;
            sim->sim_ledger_writer.trapped_stage = user;
        }
    }
}

void audit_message(const struct computer *sender, const Wire__Message *message)
{
    struct sim *sim = sender->sim;
    audit_files_sent(sender, message);
    if (message->body_case == WIRE__MESSAGE__BODY_STORED && !message->stored->refusal[0])
        check_stored(sim, message->stored);
    else if (message->body_case == WIRE__MESSAGE__BODY_SETTLED)
        check_settled(sim, message->settled);
    else if (message->body_case == WIRE__MESSAGE__BODY_LOAN)
        note_loan(sim, message->to, message->loan);
    else if (message->body_case == WIRE__MESSAGE__BODY_PIECE && message->piece->result &&
             run_behind(sim, message->piece->result))
        audit_verdict_reach(run_behind(sim, message->piece->result), message->piece);
}

static bool has_sound_worker(const struct sim *sim, const struct run *run)
{
    for (size_t i = 0; i < sim->nodes.count; i++) {
        const struct computer *node = deque_at(&sim->nodes, i);
        if (node->view.usable && !node->failure_status &&
            node->memory >= run->sim_task->raised_memory &&
            user_tasks_fit(run->user, run->sim_task->kind, node))
            return true;
    }
    return false;
}

/* The hub acts on a mark at once, without waiting for its commit. */
static void note_mark(struct user *user, const Wire__Mark *mark)
{
    const bool kills = job_cause_kills(mark->cause);
    audit_steering_write(user, mark);
    for (uint64_t i = 0; kills && !mark->ended && i < user->sim_task_count; i++)
        user->sim_tasks[i].excuses++;
    user->record.ever_killed |= kills;
    if (mark->cause)
        user->record.ever_stopped = true;
    else if (!mark->paused && !mark->ended)
        user->record.held_ms = 0;
}

void audit_write(struct sim *sim, const Wire__Write *write)
{
    for (struct user *stage = write->body_case == WIRE__WRITE__BODY_SUBMIT
                                  ? user_of_spec(sim, write->submit->spec)
                                  : NULL;
         stage; stage = stage->next)
        map_put(&sim->audit.users, stage_id_of(write->submit->job, stage->stage.index), stage);
    if (write->body_case == WIRE__WRITE__BODY_MEMBER && sim->large)
        audit_member(sim, write->member);
    if (write->body_case == WIRE__WRITE__BODY_MARK)
        note_mark(map_get(&sim->audit.users, write->mark->job), write->mark);
    if (write->body_case == WIRE__WRITE__BODY_RESULT &&
        write->result->result->cause == WIRE__RESULT__CAUSE__REUSED)
        ((struct user *)map_get(&sim->audit.users, write->result->job))
            ->sim_tasks[write->result->result->task - 1]
            .succeeded = true;
    struct run *run = write->body_case == WIRE__WRITE__BODY_RESULT
                          ? run_behind(sim, write->result->result)
                          : NULL;
    if (!run)
        return;
    run->awaits_commit = !sim->one_run; /* a run resumes from what its client has delivered */
    audit_verdict_reach(run, write->result);
    const Wire__TaskSpec *own = write->result->superseded ? write->result->task->spec : NULL;
    if (own)
        run->sim_task->raised_memory =
            MAX(run->sim_task->raised_memory, amount_of(own->needs, own->n_needs, AMOUNT_MEMORY));
    const bool blamed = !write->result->superseded && run->exit_code == RESULT_NOT_FOUND &&
                        run->sim_task->behaviour == SIM_TASK_SUCCEEDS &&
                        !audit_least_timeout_ms(run->user) && quorum_of(&run->user->spec) == 1 &&
                        !run->user->spec.together;
    audit_demand(sim, !blamed || sim->audit.faults || !has_sound_worker(sim, run),
                 "blame: " TASK " fails for the fault of %s", run->user->job, run->sim_task->id,
                 run->computer->name);
}

/* Tasks that run as one share their tries. */
static uint64_t count_failed_runs(const struct user *user, const struct sim_task *sim_task)
{
    uint64_t count = user->spec.as_one ? 0 : sim_task->failed_runs;
    for (uint64_t i = 0; user->spec.as_one && i < user->sim_task_count; i++)
        count += user->sim_tasks[i].failed_runs;
    return count;
}

static void check_outcome(struct sim *sim, const struct run *run, const Wire__Result *result)
{
    const struct user *user = run->user;
    const bool timed_out = result->exit_code == RESULT_TIMED_OUT;
    audit_demand(sim,
                 run->sim_task->id == result->task && run->state == RUN_EXITED && !run->broken &&
                     (timed_out || (run->outgrew && memory_has_stopped(result)) ||
                      (!run->killed && run->exit_code == result->exit_code)),
                 "promise 3: " TASK " gets a result that it did not earn", result->job,
                 result->task);
    audit_demand(sim, !timed_out || run_worked_ms(run) >= audit_least_timeout_ms(user),
                 "promise 8: " TASK " times out early", result->job, result->task);
    audit_demand(sim,
                 !result_failed(result) || count_failed_runs(user, run->sim_task) >=
                                               audit_least_tries(user, run->sim_task),
                 "promise 4: " TASK " fails with tries to spare", result->job, result->task);
    audit_demand(sim,
                 user == map_get(&sim->audit.users, result->job) &&
                     run->input == run->sim_task->input && run_printed(run, result),
                 "identity: " TASK " gets the result of another job, or of other input",
                 result->job, result->task);
    answer_audit(run, result);
}

static void set_state(struct user *user, struct sim_task *sim_task, enum ledger_task_state state)
{
    user->record.counts[sim_task->state]--;
    user->record.counts[state]++;
    user->record.lent -= state == LEDGER_DONE && sim_task->first_lent_step;
    sim_task->state = state;
}

static void commit_task(struct user *user, const Wire__Task *task)
{
    if (!user_tasks_is_own(user, task)) {
        audit_fail(user->computer.sim,
                   "identity: " TASK " is stored with another's arguments or key", user->job,
                   task->id);
        return;
    }
    struct sim_task *sim_task = &user->sim_tasks[task->id - 1];
    audit_demand(user->computer.sim, !sim_task->stored, "promise 2: " TASK " is stored twice",
                 user->job, task->id);
    sim_task->stored = true;
    sim_task->input = user_input_of(task);
    user->record.tasks++;
    user->record.counts[LEDGER_WAITING]++;
}

static void commit_result(struct sim *sim, const Wire__Piece *piece)
{
    const Wire__Result *result = piece->result;
    struct audit *audit = &sim->audit;
    struct user *user = map_get(&audit->users, piece->job);
    struct sim_task *sim_task = &user->sim_tasks[result->task - 1];
    struct run *run = run_behind(sim, result);
    if (run)
        run->awaits_commit = false;
    audit_demand(sim, sim_task->state == LEDGER_WAITING, "promise 2: " TASK " gets a second result",
                 piece->job, sim_task->id);
    if (piece->superseded) {
        audit_superseded(user, run, piece);
        return;
    }
    transcript_tell(sim, sim->hub->name, TASK " %s%s%s", piece->job, sim_task->id,
                    result_failed(result) ? "has failed" : "is done", run ? " on " : ": ",
                    run                     ? run->computer->name
                    : result_failed(result) ? result->trouble
                                            : "it is reused");
    audit_graph_commit(user, sim_task, result->cause == WIRE__RESULT__CAUSE__BLOCKED);
    audit_graph_result(user, sim_task, run, result);
    audit_steering_result(user, run, result);
    sim_task->is_blocked = result->cause == WIRE__RESULT__CAUSE__BLOCKED;
    if (result->cause == WIRE__RESULT__CAUSE__CANCELLED)
        audit_demand(sim, result_failed(result) && (!run || run->sim_task == sim_task),
                     "cancel: " TASK " is done, or has another's evidence", piece->job,
                     sim_task->id);
    else if (result->cause == WIRE__RESULT__CAUSE__GROUP_FAILED)
        audit_demand(sim, count_failed_runs(user, sim_task) >= audit_least_tries(user, sim_task),
                     "promise 4: " TASK " fails with its group's tries to spare", piece->job,
                     sim_task->id);
    else if (run)
        check_outcome(sim, run, result);
    else if (result->cause == WIRE__RESULT__CAUSE__NO_AGREEMENT)
        audit_demand(sim, user->liars || sim_task->failed_runs,
                     "votes: " TASK " finds no agreement among sound nodes", piece->job,
                     sim_task->id);
    else if (result->cause != WIRE__RESULT__CAUSE__BLOCKED &&
             result->cause != WIRE__RESULT__CAUSE__REUSED)
        audit_demand(sim,
                     audit->losses >= JOB_MAX_LOSSES &&
                         (sim_task->behaviour == SIM_TASK_KILLS_WORKER || user->spec.as_one ||
                          audit->faults > audit->task_crashes),
                     "promise 4: " TASK " is blamed for losses", piece->job, sim_task->id);
    set_state(user, sim_task, result_failed(result) ? LEDGER_FAILED : LEDGER_DONE);
    sim_task->done_run = result_failed(result) ? NULL : run;
    const bool hands_on = sim_task->done_run && user->stage.n_child_stages;
    audit_demand(sim, hands_on == (piece->handoff && piece->handoff->child_task),
                 "stages: " TASK " hands on what it should not, or nothing", piece->job,
                 sim_task->id);
    if (hands_on && !sim->audit.failed)
        commit_task(user->next, piece->handoff->child_task);
}

/* The calls of a range have consecutive runs. Only a loss supersedes a range, and it has none. */
static void commit_results(struct sim *sim, const Wire__Piece *piece)
{
    const uint32_t count = piece->superseded ? piece->task->count : piece->result->count;
    if (!count) {
        commit_result(sim, piece);
        return;
    }
    Wire__Task range = piece->superseded ? *piece->task : (Wire__Task)WIRE__TASK__INIT;
    range.id = piece->result->task;
    range.count = count;
    struct range_reader reader;
    range_open(&reader, &range, piece->superseded ? NULL : piece->result);
    for (uint64_t i = 0; range_next(&reader); i++) {
        Wire__Result result = piece->superseded ? *piece->result : reader.result;
        result.task = reader.task.id;
        result.start_unix_us = piece->superseded ? 0 : piece->result->start_unix_us + i;
        Wire__Piece single = *piece;
        single.task = &reader.task;
        single.result = &result;
        commit_result(sim, &single);
    }
}

static void commit_offer(const struct sim *sim, const Wire__Offer *offer)
{
    struct user *user = map_get(&sim->audit.users, offer->job);
    struct range_reader reader;
    for (size_t i = 0; i < offer->n_tasks; i++)
        for (range_open(&reader, offer->tasks[i], NULL); range_next(&reader);)
            commit_task(user, &reader.task);
}

/* A job whose number was never heard of is submitted again, once the first has been cut short. */
static void commit_submit(const struct sim *sim, const Wire__Submit *submit)
{
    for (struct user *stage = user_of_spec(sim, submit->spec); stage; stage = stage->next) {
        stage->record.job = stage_id_of(submit->job, stage->stage.index);
        stage->record.ended = false;
        stage->record.held_ms = stage->record.killed_ms = 0;
    }
}

static void commit_mark(struct sim *sim, const Wire__Mark *mark)
{
    struct user *user = map_get(&sim->audit.users, mark->job);
    struct audit_job *record = &user->record;
    if (mark->job != record->job)
        return;
    record->ended = mark->ended;
    record->paused = mark->paused;
    audit_steering_commit(user, mark);
    record->held_ms =
        audit_since_ms(sim, mark->ended || mark->paused || mark->cause, record->held_ms);
    record->killed_ms =
        audit_since_ms(sim, mark->ended || job_cause_kills(mark->cause), record->killed_ms);
    if (!mark->ended)
        return;
    transcript_tell(
        sim, sim->hub->name, "job %" PRIu64 " ends as %s, with status %" PRIu32, mark->job,
        protobuf_c_enum_descriptor_get_value(&wire__ended__cause__descriptor, (int)mark->cause)
            ->name,
        mark->exit_status);
    /* The last deliveries of a run may follow its end: one for each result that was still held,
     * or came in one range, or was blocked. */
    const bool holds = quorum_duplicates(&user->spec) || record->ever_failed;
    const bool blocks = user->spec.graph && (record->ever_failed || sim->audit.losses);
    const uint64_t late = !sim->one_run               ? 0
                          : blocks                    ? record->tasks
                          : holds || user->range_size ? record->started
                                                      : 1;
    record->exhausted = !mark->cause && !mark->trouble[0];
    audit_demand(sim, !record->exhausted || record->counts[LEDGER_WAITING] <= late,
                 "promise 3: job %" PRIu64 " is complete while tasks wait", mark->job);
    const bool counts_failures = !user->halt.when || user->halt.why == WIRE__HALT__WHY__FAIL;
    audit_demand(sim, !counts_failures || mark->exit_status || record->counts[LEDGER_FAILED] == 0,
                 "promise 3: job %" PRIu64 " has status 0, though a task failed", mark->job);
    record->ever_complete |= record->counts[LEDGER_DONE] == user->sim_task_count;
    /* The user of an open job closes it short if it has ended before. */
    const bool whole = (user->spec.open && record->ever_stopped) ||
                       user->stage.feed == WIRE__STAGE__FEED__EACH ||
                       record->tasks == user->sim_task_count;
    audit_demand(sim, whole || mark->cause || mark->exit_status,
                 "promise 3: job %" PRIu64 " is done, though it lacks part of its list", mark->job);
    audit_predecessors_end(user, mark);
    audit_end(user);
}

static void reset(struct user *user, struct sim_task *sim_task)
{
    set_state(user, sim_task, LEDGER_WAITING);
    sim_task->excuses++;
    sim_task->spent_tries = sim_task->recorded_failures = 0;
}

static void reset_failed(struct user *user)
{
    for (uint64_t i = 0; i < user->sim_task_count; i++)
        if (user->sim_tasks[i].state == LEDGER_FAILED)
            reset(user, &user->sim_tasks[i]);
}

static void reset_named(struct user *stage, const Wire__Steer *retry)
{
    for (uint64_t id = 1; id <= stage->sim_task_count; id++) {
        struct sim_task *sim_task = &stage->sim_tasks[id - 1];
        const bool is_named = retry->stage_index == stage->stage.index &&
                              spans_overlap((struct spans){retry->spans, retry->n_spans}, id, 1);
        if (sim_task->state != LEDGER_FAILED || !(is_named || sim_task->is_blocked))
            continue;
        reset(stage, sim_task);
        sim_task->steering.runs_at_retry = stage->computer.sim->runs.count;
    }
}

/* A job that still runs may have more results in the same commit. A group is retried whole. */
static void commit_retry(const struct sim *sim, const Wire__Steer *retry)
{
    struct user *user = map_get(&sim->audit.users, retry->job);
    if (!user || user->record.job != retry->job)
        return;
    if (!retry->n_spans && user->spec.graph && !user->record.ended)
        reset_failed(user);
    for (struct user *stage = user;
         stage && retry->n_spans && !user->spec.together && !user->record.removed;
         stage = stage->next) {
        stage->record.steering.retries_some = stage->record.ended;
        if (stage->record.ended)
            audit_steering_retry(stage, retry);
        reset_named(stage, retry);
    }
}

static void revive(const struct sim *sim, const Wire__Unfinished *state, bool redoes_failed)
{
    struct user *user = map_get(&sim->audit.users, state->mark->job);
    user->record.ended = false;
    user->record.held_ms = user->record.killed_ms = 0;
    audit_steering_revive(user, state->mark);
    if (redoes_failed && !user->record.steering.retries_some)
        reset_failed(user);
}

void audit_loaded(struct sim *sim, const Wire__Loaded *loaded)
{
    if (loaded->revived)
        revive(sim, loaded->revived, !loaded->reopen);
    for (size_t i = 0; i < loaded->n_stages; i++)
        revive(sim, loaded->stages[i], true);
    if (loaded->last_task || loaded->reopen || loaded->retried || loaded->ending ||
        loaded->result_query)
        return;
    for (struct user *stage = map_get(&sim->audit.users, loaded->job); stage; stage = stage->next) {
        audit_demand(sim,
                     stage->record.removed || stage->record.steering.retries_some ||
                         !stage->record.counts[LEDGER_FAILED],
                     "steering: a retry of job %" PRIu64 " leaves a failed task", loaded->job);
        stage->record.steering.retries_some = false;
    }
}

void audit_commit(struct sim *sim, const Wire__Write *write)
{
    audit_files_committed(sim, write);
    if (write->body_case == WIRE__WRITE__BODY_SUBMIT)
        commit_submit(sim, write->submit);
    else if (write->body_case == WIRE__WRITE__BODY_OFFER)
        commit_offer(sim, write->offer);
    else if (write->body_case == WIRE__WRITE__BODY_RESULT)
        commit_results(sim, write->result);
    else if (write->body_case == WIRE__WRITE__BODY_RETRY)
        commit_retry(sim, write->retry);
    else if (write->body_case == WIRE__WRITE__BODY_MARK)
        commit_mark(sim, write->mark);
    else if (write->body_case == WIRE__WRITE__BODY_MEMBER)
        view_of(sim, write->member->node)->is_recorded = write->member->present;
    else if (write->body_case == WIRE__WRITE__BODY_REMOVE)
        for (struct user *stage = map_get(&sim->audit.users, write->remove); stage;
             stage = stage->next)
            stage->record.removed = true;
}

/* Checks the nodes and the pool as a whole: who is a member, and what is left at rest. */
#include "sim/check/audit.h"

#include "core/coordinator/task_queue.h"
#include "core/inspect.h"
#include "sim/cluster/run.h"
#include "sim/cluster/sim_link.h"
#include "sim/cluster/user_tasks.h"
#include "wire/quorum.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* Half the hub's grace, since each freeze may cost a worker one tick of it. */
    MIN_GRACE_MS = 5000,
    MAX_QUICK_JITTER_MS = 50,
};

void audit_fail(struct sim *sim, const char *format, ...)
{
    struct audit *audit = &sim->audit;
    if (audit->failed)
        return;
    audit->failed = true;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(audit->error.text, sizeof audit->error.text, format, arguments);
    va_end(arguments);
    transcript_tell(sim, "audit", "%s", audit->error.text);
}

uint64_t audit_since_ms(const struct sim *sim, bool holds, uint64_t earlier_ms)
{
    return !holds ? 0 : earlier_ms ? earlier_ms : sim->now_ms;
}

bool audit_links_are_quick(const struct sim *sim)
{
    return sim->jitter_ms * (sim->has_relays ? sim->nodes.count : 1) <= MAX_QUICK_JITTER_MS;
}

static uint64_t hub_awake_ms(const struct sim *sim)
{
    return MAX(sim->now_ms, sim->hub->thaw_ms) - sim->hub->frozen_total_ms;
}

static void update_view(struct computer *computer, const struct inspect_member *member)
{
    struct sim *sim = computer->sim;
    struct audit_view *view = &computer->view;
    const bool present = member && strcmp(member->state, "lost") != 0;
    if (member && view->present && !present) {
        sim->audit.losses++;
        /* One that has ever stopped may have said goodbye. */
        audit_demand(sim,
                     computer->life || computer->cloned_until_ms || sim->one_run ||
                         hub_awake_ms(sim) - view->last_heard_ms >= MIN_GRACE_MS,
                     "patience: the hub gives %s up without waiting for it", computer->name);
    }
    const bool succeeded = member && view->incarnation != member->hello->incarnation;
    audit_demand(sim, !succeeded || !view->present || sim->audit.faults > sim->audit.clones,
                 "identity: a copy takes the place of %s", computer->name);
    if (!present || succeeded)
        view->absent_step = sim->steps;
    if (member)
        view->incarnation = member->hello->incarnation;
    if (!view->present || (member && member->linked))
        view->last_heard_ms = hub_awake_ms(sim);
    view->present = present;
    view->draining_ms =
        audit_since_ms(sim, member && strcmp(member->state, "draining") == 0, view->draining_ms);
    view->usable = member && strcmp(member->state, "ready") == 0;
}

void audit_member(struct sim *sim, const Wire__Member *member)
{
    struct computer *computer = deque_at(&sim->nodes, member->node - COORDINATOR_NODE);
    computer->view.present = member->present;
    if (!member->present) {
        computer->view.absent_step = sim->steps;
        sim->audit.losses++;
    }
}

void audit_members(struct sim *sim)
{
    if (sim->large)
        return;
    uint64_t listed = 0;
    struct inspect_member member;
    for (size_t i = 0; inspect_member(sim->hub->core, i, &member); i++) {
        update_view(deque_at(&sim->nodes, member.node - COORDINATOR_NODE), &member);
        listed |= UINT64_C(1) << (member.node - COORDINATOR_NODE);
    }
    for (size_t i = 0; i < sim->nodes.count; i++)
        if (!(listed >> i & 1))
            update_view(deque_at(&sim->nodes, i), NULL);
}

static void forget_hub(struct sim *sim)
{
    for (size_t i = 0; i < sim->nodes.count; i++)
        ((struct computer *)deque_at(&sim->nodes, i))->view.present = false;
    for (size_t i = 0; i < sim->runs.count; i++) {
        struct run *run = deque_at(&sim->runs, i);
        run->awaits_commit = false;
    }
    /* Tasks that were lent before they were durable are new when they are offered again. So are
     * those that were lent before the results of their predecessors were. One of several
     * coordinators lends no such task. */
    for (size_t i = 0; i < sim->users.count; i++) {
        struct user *user = deque_at(&sim->users, i);
        /* A resume that was not durable is lost. */
        if (user->record.paused && !user->record.held_ms)
            user->record.held_ms = sim->now_ms;
        for (struct sim_task *sim_task = user->sim_tasks;
             sim_task < user->sim_tasks + user->sim_task_count; sim_task++)
            sim_task->excuses += !sim->is_replicated && sim_task->first_lent_step &&
                                 sim_task->state == LEDGER_WAITING &&
                                 !user_tasks_is_ready(user, sim_task);
    }
}

void audit_stop(struct computer *computer)
{
    struct sim *sim = computer->sim;
    sim->audit.faults++;
    sim->audit.losses++;
    computer->view.absent_step = sim->steps;
    if (computer == sim->hub)
        forget_hub(sim);
}

static bool can_place_kind(const struct sim *sim, const struct user *user, uint32_t kind)
{
    size_t able = 0;
    for (size_t i = 0; i < sim->nodes.count; i++) {
        const struct computer *node = deque_at(&sim->nodes, i);
        const bool lies = i > 0 && i <= user->liars && user->spec.agree > 1;
        const uint64_t fit =
            node->core && !node->failure_status && !lies ? user_tasks_fit(user, kind, node) : 0;
        able += user->spec.together ? fit : MIN(fit, 1);
    }
    return able >= (user->spec.together ? user->sim_task_count : quorum_of(&user->spec));
}

/* Tasks that fit nowhere hold back the others of a graph only once they fill its window. */
static bool can_be_placed(const struct sim *sim, const struct user *user)
{
    for (const struct sim_task *task = user->sim_tasks;
         task < user->sim_tasks + user->sim_task_count; task++)
        if (task->raised_memory && task->state == LEDGER_WAITING &&
            !sim_memory_fits_somewhere(user, task))
            return false;
    if (!user->own_kinds)
        return can_place_kind(sim, user, 0);
    uint64_t fitting = 0, others = 0;
    for (uint64_t i = 0; i < user->sim_task_count; i++)
        if (user_tasks_is_ready(user, &user->sim_tasks[i]))
            ++*(can_place_kind(sim, user, user->sim_tasks[i].kind) ? &fitting : &others);
    return !others || (fitting && others <= JOB_WINDOW_TASKS / 2);
}

static void demand_reason(struct sim *sim, const struct user *user)
{
    struct words reasons = {0};
    inspect_why(sim->hub->core, user->job, &reasons);
    for (size_t i = 0; i < reasons.count; i++)
        transcript_tell(sim, user->computer.name, "hears that %s", reasons.items[i]);
    const bool may_wait = audit_predecessors_are_pending(user) && reasons.count;
    words_free(&reasons);
    inspect_why_of(sim->hub->core, user->job, INSPECT_WHY_WORKERS | INSPECT_WHY_QUARANTINE,
                   &reasons);
    const bool explained = reasons.count;
    words_free(&reasons);
    bool placeable = true;
    for (const struct user *stage = user; stage; stage = stage->next)
        placeable = placeable && can_be_placed(sim, stage);
    if (may_wait)
        return;
    audit_demand(sim, !placeable, "promise 5: job %" PRIu64 " never ends", user->job);
    audit_demand(sim, explained, "promise 5: job %" PRIu64 " waits, and does not say why",
                 user->job);
}

static void demand_tidy(struct sim *sim, const struct computer *node, bool all_ended)
{
    audit_demand(sim, !all_ended || node->runs.count == 0, "promise 6: %s still runs a task",
                 node->name);
    audit_demand(sim, !all_ended || (node->preparations.count == 0 && !computer_count_kept(node)),
                 "promise 7: %s holds on to a job or a result for ever", node->name);
    const bool keeps_results = sim->one_run && node == sim->hub &&
                               ((const struct user *)deque_at(&sim->users, 0))->spec.keeps_results;
    audit_demand(sim, !all_ended || keeps_results || node->store.pins.count == 0,
                 "files: %s keeps a pin for ever", node->name);
    audit_demand(sim, node->view.present, "patience: %s never rejoins", node->name);
}

void audit_rest(struct sim *sim)
{
    bool all_ended = true;
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        if (user->orphaned)
            continue;
        audit_demand(sim, user->done_offering, "promise 5: the job of %s is never taken",
                     user->computer.name);
        if (!user->record.ended)
            demand_reason(sim, user->head);
        else
            audit_demand(sim, !user->record.exhausted || !user->record.counts[LEDGER_WAITING],
                         "promise 3: job %" PRIu64 " is complete while tasks wait", user->job);
        all_ended = all_ended && user->record.ended;
    }
    for (size_t i = 0; i < sim->nodes.count; i++) {
        struct computer *node = deque_at(&sim->nodes, i);
        if (!node->core)
            continue;
        demand_tidy(sim, node, all_ended);
        audit_tree(node);
        sim_swarm_audit(node);
    }
    audit_steering_rest(sim);
    audit_ledger(sim);
}

void audit_free(struct audit *audit)
{
    map_free(&audit->users, NULL);
    map_free(&audit->runs, NULL);
    map_free(&audit->voided, NULL);
    map_free(&audit->unjudged, NULL);
}

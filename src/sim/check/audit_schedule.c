/* Checks whom the slots go to while the pool is calm: that none idles, that priorities and shares
 * are kept, and that a wide task does not starve. */
#include "sim/cluster/run.h"
#include "sim/cluster/sim_link.h"
#include "sim/cluster/user_tasks.h"
#include "wire/amount.h"
#include "wire/quorum.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    REACTION_MS = 1000, /* in this long, a calm pool has acted on any change */
    /* After a fault, links time out and then the hub waits for those that are away. */
    RECOVERY_MS = 25000,
    LOOK_AHEAD_TASKS = 32, /* of a graph, past the first that waits */
};

static bool is_calm(struct sim *sim)
{
    struct audit *audit = &sim->audit;
    const struct computer *hub = sim->hub;
    if (audit->disturbances != audit->faults + audit->steers)
        audit->calm_ms = sim->now_ms + 1;
    audit->disturbances = audit->faults + audit->steers;
    const uint64_t mended_ms = MAX(MAX(hub->booted_ms, hub->thaw_ms), hub->disk_mends_ms);
    /* A loan to the hub's own worker is seen only once that worker tries to start it. */
    if (hub->slots && hub->forks_again_ms > hub->booted_ms)
        return false;
    return !audit->calm_ms ||
           (hub->core && sim->now_ms > MAX(audit->calm_ms, mended_ms) + RECOVERY_MS);
}

/* The tasks of some jobs hold their slots while they wait. Those that outgrow their memory come to
 * need more than the audit knows. */
static bool are_slots_held(const struct sim *sim)
{
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        if (user->spec.delay_ms || user->spec.max_load > 0 || user->spec.balance ||
            user->spec.together || user->spec.stage || user->spec.lock[0])
            return true;
    }
    return sim->has_hogs;
}

/* One that has been short of processes raises its limit only step by step. */
static bool is_at_work(const struct computer *node)
{
    const struct sim *sim = node->sim;
    if (!node->core || node->failure_status)
        return false;
    if (!sim->audit.calm_ms)
        return !sim->has_relays || sim_link_in_touch_ms(node);
    const bool in_touch = node == sim->hub || sim_link_in_touch_ms(node) > RECOVERY_MS;
    return in_touch && node->view.usable && !node->paused &&
           node->forks_again_ms <= node->booted_ms;
}

static bool is_capped_or_behind(const struct user *user)
{
    const struct user *needed = user->predecessors[true];
    return user->computer.sim->is_steered &&
           (audit_settings_of(user).max_running || audit_predecessors_are_pending(user) ||
            (needed && (needed->record.steering.ever_unsuccessful || needed->record.removed)));
}

/* Nothing but a lack of room has a right to hold its tasks back. */
static bool is_unhindered(const struct user *user)
{
    const Wire__Job *spec = &user->spec;
    return !user->record.ever_failed && !user->record.ever_broken && !user->record.held_ms &&
           !user->orphaned && !user->record.ever_stopped && !spec->max_slots &&
           !spec->needs_total && quorum_of(spec) == 1 && !is_capped_or_behind(user);
}

static bool is_placed(const struct sim_task *sim_task, bool once_lent)
{
    return once_lent ? sim_task->first_lent_step != 0 : sim_task->last_run != NULL;
}

/* A bit for each kind of which a task is ready, and has never been lent, or never started. */
static unsigned find_waiting_kinds(struct user *user, bool once_lent)
{
    if (!is_unhindered(user))
        return 0;
    uint64_t *placed = once_lent ? &user->record.first_unlent : &user->record.first_unstarted;
    while (*placed < user->last_stored && is_placed(&user->sim_tasks[*placed], once_lent))
        ++*placed;
    const uint64_t end =
        MIN(user->last_stored, *placed + (user->spec.graph ? LOOK_AHEAD_TASKS : 1));
    unsigned kinds = 0;
    for (const struct sim_task *task = user->sim_tasks + *placed; task < user->sim_tasks + end;
         task++)
        if (!is_placed(task, once_lent) && user_tasks_is_ready(user, task))
            kinds |= 1U << task->kind;
    return kinds;
}

/* Beside a task that reserves cores, one that reserves none counts as a slot's share of them. */
static bool has_room(const struct computer *node, struct sim_needs needs)
{
    struct sim_needs sum = needs;
    uint64_t unreserved = !needs.cpus;
    for (size_t i = 0; i < node->running.count; i++) {
        const struct run *run = deque_at(&node->running, i);
        const struct sim_needs taken = user_tasks_needs(run->user, run->sim_task->kind);
        sum = (struct sim_needs){sum.cpus + taken.cpus, sum.memory + taken.memory,
                                 sum.gpus + taken.gpus};
        unreserved += !taken.cpus;
    }
    if (node->running.count >= node->slots || sum.memory > node->memory || sum.gpus > node->gpus)
        return false;
    return !sum.cpus ||
           sum.cpus + unreserved * MIN(node->cpus / node->slots, AMOUNT_PER_CPU) <= node->cpus;
}

static bool may_be_queued(const struct user *user, uint32_t kind)
{
    if (user->record.ended)
        return false;
    const bool is_exact = !user->computer.sim->audit.calm_ms && !quorum_duplicates(&user->spec);
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        const struct sim_task *task = &user->sim_tasks[i];
        const bool runs = is_exact && task->last_run && task->last_run->state == RUN_RUNNING;
        if (task->kind == kind && task->state == LEDGER_WAITING && !runs)
            return true;
    }
    return false;
}

/* A bit for each job that may have reserved the node against the taker. A graph counts as many:
 * its wide tasks may be lent ahead behind its own slow ones, and then hold each of those nodes. */
static uint64_t find_reservers(const struct computer *node, const struct user *taker)
{
    uint64_t reservers = 0;
    for (size_t i = 0; i < node->sim->users.count; i++) {
        const struct user *user = deque_at(&node->sim->users, i);
        for (uint32_t kind = 0; !audit_outranks(taker, user) && kind <= user->own_kinds; kind++)
            if (user_tasks_fit(user, kind, node) && !has_room(node, user_tasks_needs(user, kind)) &&
                may_be_queued(user, kind))
                reservers |= user->own_kinds ? UINT64_MAX : UINT64_C(1) << i % 64;
    }
    return reservers;
}

/* A job that has a task for the node's free room, and that no other such outranks; or NULL. */
static const struct user *find_taker(const struct computer *node)
{
    const struct user *taker = NULL;
    for (size_t i = 0; i < node->sim->users.count; i++) {
        const struct user *user = deque_at(&node->sim->users, i);
        for (uint32_t kind = 0; user->record.waiting_kinds >> kind; kind++)
            if (user->record.waiting_kinds >> kind & 1 && (!taker || audit_outranks(user, taker)) &&
                has_room(node, user_tasks_needs(user, kind)))
                taker = user;
    }
    return taker;
}

/* Each job may keep one node idle, by a reservation. */
static void watch_balance(struct sim *sim, bool calm, bool wanted)
{
    uint64_t reservers = 0, reserved_nodes = 0;
    for (size_t i = 0; i < sim->nodes.count; i++) {
        struct computer *node = deque_at(&sim->nodes, i);
        struct audit_view *view = &node->view;
        if (!view->has_idle_slot || !calm)
            view->last_busy_ms = sim->now_ms;
        audit_demand(sim, sim->now_ms - view->last_busy_ms <= REACTION_MS,
                     "balance: %s has an idle slot while tasks wait%s", node->name,
                     sim->audit.calm_ms ? ", long after a fault" : "");
        const struct user *taker = wanted && node->running.count < node->slots && is_at_work(node)
                                       ? find_taker(node)
                                       : NULL;
        const uint64_t own_reservers = taker ? find_reservers(node, taker) : 0;
        view->has_idle_slot = taker && !own_reservers;
        reservers |= own_reservers;
        reserved_nodes |= (uint64_t)(own_reservers != 0) << i;
    }
    const bool too_many = __builtin_popcountll(reserved_nodes) > __builtin_popcountll(reservers);
    for (size_t i = 0; too_many && i < sim->nodes.count; i++)
        ((struct computer *)deque_at(&sim->nodes, i))->view.has_idle_slot |=
            reserved_nodes >> i & 1;
}

static bool outranks_all(const struct user *user)
{
    const struct deque *users = &user->computer.sim->users;
    for (size_t i = 0; i < users->count; i++) {
        const struct user *other = deque_at(users, i);
        if (other != user && !other->record.ended && !audit_outranks(user, other))
            return false;
    }
    return true;
}

static bool could_hold(const struct computer *node, const struct user *user)
{
    for (uint32_t kind = 0; kind <= user->own_kinds; kind++)
        if (user->record.unlent_ms[kind] && user_tasks_fit(user, kind, node))
            return true;
    return false;
}

/* Whether every node that the job could have reserved has finished what it ran at that time. */
static bool has_outlasted_all(const struct user *user, uint64_t at_ms)
{
    const struct deque *nodes = &user->computer.sim->nodes;
    bool any = false;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct computer *node = deque_at(nodes, i);
        if (!node->view.present || !could_hold(node, user))
            continue;
        if (!is_at_work(node))
            return false;
        for (size_t k = 0; k < node->running.count; k++)
            if (((const struct run *)deque_at(&node->running, k))->start_ms <= at_ms)
                return false;
        any = true;
    }
    return any;
}

static void watch_waiting(struct user *user, bool calm)
{
    struct sim *sim = user->computer.sim;
    struct audit_job *record = &user->record;
    audit_demand(sim, !calm || !record->due_ms || sim->now_ms - record->due_ms <= REACTION_MS,
                 "waiting: job %" PRIu64 " outranks all, and waits for tasks that came after it",
                 user->job);
    const unsigned unlent = calm ? find_waiting_kinds(user, true) : 0;
    /* After a fault, a task may be with a worker that the hub is waiting for. A task that has been
     * lent ahead is recalled for an idle worker only if the job has no others, of whatever kind. */
    record->waiting_kinds =
        !calm || sim->audit.calm_ms || user->own_kinds ? unlent : find_waiting_kinds(user, false);
    uint64_t since_ms = record->last_start_ms;
    for (uint32_t kind = 0; kind <= user->own_kinds; kind++) {
        record->unlent_ms[kind] = audit_since_ms(sim, unlent >> kind & 1, record->unlent_ms[kind]);
        since_ms = MAX(since_ms, record->unlent_ms[kind]);
    }
    record->first_ms = audit_since_ms(sim, unlent && outranks_all(user), record->first_ms);
    record->due_ms = audit_since_ms(
        sim,
        record->first_ms && has_outlasted_all(user, MAX(since_ms, record->first_ms) + REACTION_MS),
        record->due_ms);
}

void audit_watch(struct sim *sim)
{
    if (sim->large || !audit_links_are_quick(sim) || are_slots_held(sim))
        return;
    audit_shares_watch(sim);
    const bool calm = is_calm(sim);
    bool wanted = false;
    for (size_t i = 0; i < sim->users.count; i++) {
        struct user *user = deque_at(&sim->users, i);
        watch_waiting(user, calm);
        wanted = wanted || user->record.waiting_kinds;
    }
    watch_balance(sim, calm, wanted);
}

static bool fits_within(struct sim_needs needs, struct sim_needs room)
{
    return needs.memory <= room.memory && needs.gpus <= room.gpus &&
           (needs.cpus ? needs.cpus <= room.cpus : !room.cpus || room.cpus >= AMOUNT_PER_CPU);
}

/* Calls that are lent ahead to the hub's own worker wait in its core, where the audit sees no loan.
 */
static bool may_wait_at_hub(const struct user *user)
{
    size_t cursor = 0;
    for (const struct run *run;
         user->spec.function && (run = map_next(&user->computer.sim->hub->runs, &cursor));)
        if (run->user == user)
            return true;
    return false;
}

void audit_schedule_start(const struct run *run)
{
    struct computer *node = run->computer;
    struct sim *sim = node->sim;
    node->view.has_idle_slot = false;
    run->user->record.last_start_ms = sim->now_ms;
    run->user->record.due_ms = 0;
    const struct sim_needs room = user_tasks_needs(run->user, run->sim_task->kind);
    for (size_t i = 0; !sim->large && i < sim->users.count; i++) {
        const struct user *rival = deque_at(&sim->users, i);
        const bool outranks = audit_outranks(rival, run->user);
        for (uint32_t kind = 0;
             (outranks || audit_is_owed(rival, run->user)) && kind <= rival->own_kinds; kind++) {
            const uint64_t since_ms = rival->record.unlent_ms[kind];
            audit_demand(sim,
                         !since_ms || sim->now_ms - since_ms <= REACTION_MS ||
                             !fits_within(user_tasks_needs(rival, kind), room) ||
                             are_slots_held(sim) || !is_calm(sim) || !is_at_work(node) ||
                             may_wait_at_hub(rival),
                         "%s: %s starts a task of job %" PRIu64 " while job %" PRIu64 " waits",
                         outranks ? "priority" : "shares", node->name, run->user->job, rival->job);
        }
    }
}

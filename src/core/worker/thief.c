#include "core/worker/thief.h"

#include "core/overlay/overlay.h"
#include "core/theft.h"
#include "core/worker/slots.h"
#include "core/worker/worker.h"
#include "core/worker/worker_job.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    ANSWER_MS = 2000,
    FIRST_REST_MS = 8,
    LONGEST_REST_MS = 500,
    GRANT_BYTES = 1 << 20,
    MAX_CEDED = 4096,
    MAX_QUEUED = 4096,
};

static uint32_t place_of(const struct thief *thief, uint64_t node)
{
    for (uint32_t place = 0; place < thief->steal_peers_count; place++)
        if (thief->steal_peers[place] == node)
            return place;
    return VICTIM_NONE;
}

static Wire__Theft theft_of(const struct worker *worker, const struct worker_job *worker_job,
                            Wire__Theft__Kind kind)
{
    Wire__Theft theft = WIRE__THEFT__INIT;
    theft.kind = kind;
    theft.job = worker_job->job;
    theft.digest = worker_job->digest;
    theft.place = place_of(&worker_job->thief, worker->outbox->node);
    theft.steal_peers_count = worker_job->thief.steal_peers_count;
    return theft;
}

static void post(const struct worker *worker, uint64_t node, Wire__Theft theft)
{
    overlay_send(worker->outbox->overlay, node, MESSAGE(THEFT, theft, &theft));
}

static void reset_backoff(struct thief *thief)
{
    thief->refusals = 0;
    thief->rest_ms = thief->next_ms = 0;
}

void thief_take_steal_peers(struct worker *worker, struct worker_job *worker_job,
                            const Wire__Loan *loan)
{
    struct thief *thief = &worker_job->thief;
    if (!loan->n_steal_peers || !theft_applies(worker_job->spec))
        return;
    thief->steal_peers =
        alloc_resize(thief->steal_peers, loan->n_steal_peers, sizeof *thief->steal_peers);
    memcpy(thief->steal_peers, loan->steal_peers, loan->n_steal_peers * sizeof *thief->steal_peers);
    thief->steal_peers_count = (uint32_t)loan->n_steal_peers;
    thief->victim.policy = (enum victim_policy)worker_job->spec->balance;
    thief->victim.chance ^= worker->outbox->node + worker->outbox->now_ms;
    thief->is_donor = false;
    reset_backoff(thief);
}

/* The caller frees its neighbours. */
static struct victim_view view_of(const struct worker *worker, const struct thief *thief)
{
    struct victim_view view = {place_of(thief, worker->outbox->node), thief->steal_peers_count,
                               NULL, 0};
    uint32_t *places = NULL;
    for (uint32_t i = 0; thief->victim.policy == VICTIM_NN_GRAPH && i < thief->steal_peers_count;
         i++) {
        if (map_get(&worker->outbox->overlay->neighbours, thief->steal_peers[i])) {
            places = alloc_resize(places, view.neighbour_count + 1, sizeof *places);
            places[view.neighbour_count++] = i;
        }
    }
    view.neighbours = places;
    return view;
}

static void take_refusal(const struct worker *worker, struct thief *thief)
{
    const struct victim_view view = view_of(worker, thief);
    thief->next_ms = worker->outbox->now_ms;
    if (view.self == VICTIM_NONE ||
        ++thief->refusals >= victim_round(thief->victim.policy, &view)) {
        thief->refusals = 0;
        thief->rest_ms = MIN(MAX(thief->rest_ms * 2, FIRST_REST_MS), LONGEST_REST_MS);
        thief->next_ms += thief->rest_ms;
    }
    free(proto_borrow(view.neighbours));
}

static void ask(const struct worker *worker, struct worker_job *worker_job, uint32_t place)
{
    struct thief *thief = &worker_job->thief;
    if (place < thief->steal_peers_count && thief->steal_peers[place] != worker->outbox->node)
        post(worker, thief->steal_peers[place],
             theft_of(worker, worker_job, WIRE__THEFT__KIND__ASK));
    else
        thief->next_ms = worker->outbox->now_ms + LONGEST_REST_MS;
}

/* The coordinator chose a host for a task that has failed or may be dangerous, or has needs of its
 * own. Its own node reads a task's input in place, and any other from a blob. */
static bool may_travel(const Wire__Task *task, uint64_t thief)
{
    return !task->n_failed_on && !task->losses && !task->spec &&
           (thief == COORDINATOR_NODE ? !task->input_blob : !task->n_input || task->input_blob);
}

/* Half of those that no free slot here is about to take. */
static size_t count_spare(const struct worker *worker, const struct worker_job *worker_job)
{
    const uint32_t limit = worker_job->spec->max_slots;
    size_t vacant = worker->capacity->slots - MIN(worker->slots.used, worker->capacity->slots);
    if (limit)
        vacant = MIN(vacant, limit - MIN(worker_job->attempts, limit));
    return (worker_job->queue.count - MIN(worker_job->queue.count, vacant) + 1) / 2;
}

static void grant(struct worker *worker, struct worker_job *worker_job, const Wire__Theft *ask,
                  uint64_t thief)
{
    const bool willing = worker_job && place_of(&worker_job->thief, thief) != VICTIM_NONE &&
                         worker_job->thief.ceded.count < MAX_CEDED;
    const size_t spare = willing ? count_spare(worker, worker_job) : 0;
    Wire__Task *copies = alloc_zeroed(spare, sizeof *copies);
    Wire__Theft theft = WIRE__THEFT__INIT;
    theft.kind = WIRE__THEFT__KIND__GRANT;
    theft.job = ask->job;
    theft.digest = ask->digest;
    theft.tasks = alloc_zeroed(spare, sizeof(Wire__Task *));
    for (size_t bytes = 0; theft.n_tasks < spare && bytes < GRANT_BYTES; theft.n_tasks++) {
        if (!may_travel(deque_at(&worker_job->queue, worker_job->queue.count - 1), thief))
            break;
        struct ceded *ceded = alloc_zeroed(1, sizeof *ceded);
        *ceded = (struct ceded){worker_job_take_last(worker_job),
                                worker->outbox->now_ms + THEFT_CLAIM_MS};
        deque_push_back(&worker_job->thief.ceded, ceded);
        Wire__Task *copy = theft.tasks[theft.n_tasks] = &copies[theft.n_tasks];
        *copy = *ceded->task;
        copy->hops++;
        copy->n_input = 0;
        bytes += wire__task__get_packed_size(copy);
    }
    post(worker, thief, theft);
    free(theft.tasks);
    free(copies);
}

static void take_grant(struct worker *worker, struct worker_job *worker_job,
                       const Wire__Theft *theft)
{
    /* It asks only when it has none (promise 7). The victim gives back what nobody reports. */
    if (worker_job->queue.count + theft->n_tasks > MAX_QUEUED)
        return;
    if (theft->n_tasks)
        reset_backoff(&worker_job->thief);
    else
        take_refusal(worker, &worker_job->thief);
    worker_job->thief.unreported = worker_job->thief.unreported || theft->n_tasks;
    for (size_t i = theft->n_tasks; i-- > 0;)
        worker_job_enqueue(worker, worker_job, proto_copy(theft->tasks[i]));
}

static void broker(struct worker *worker, uint64_t from, const Wire__Theft *theft)
{
    struct brokerage *brokerage = &worker->brokerage;
    if (theft->place >= theft->steal_peers_count)
        return;
    if (brokerage->job != theft->job || brokerage->steal_peers_count != theft->steal_peers_count)
        victim_broker_clear(&brokerage->broker);
    brokerage->job = theft->job;
    brokerage->steal_peers_count = theft->steal_peers_count;
    if (theft->kind == WIRE__THEFT__KIND__TIP) {
        victim_broker_note(&brokerage->broker, theft->place, theft->has_work);
        return;
    }
    Wire__Theft advice = WIRE__THEFT__INIT;
    advice.kind = WIRE__THEFT__KIND__ADVISE;
    advice.job = theft->job;
    advice.digest = theft->digest;
    advice.place = victim_broker_choose(&brokerage->broker, theft->place, theft->steal_peers_count);
    post(worker, from, advice);
}

void thief_receive(struct worker *worker, uint64_t from, const Wire__Theft *theft)
{
    struct worker_job *worker_job = worker_find_job(worker, theft->job);
    if (worker_job && (!worker_job->thief.steal_peers_count || worker_job->digest != theft->digest))
        worker_job = NULL;
    if (theft->kind == WIRE__THEFT__KIND__CONSULT || theft->kind == WIRE__THEFT__KIND__TIP)
        broker(worker, from, theft);
    else if (theft->kind == WIRE__THEFT__KIND__ASK)
        grant(worker, worker_job, theft, from);
    else if (worker_job && theft->kind == WIRE__THEFT__KIND__ADVISE)
        ask(worker, worker_job, theft->place);
    else if (worker_job && theft->kind == WIRE__THEFT__KIND__GRANT)
        take_grant(worker, worker_job, theft);
}

void thief_report(struct worker *worker, struct worker_job *worker_job)
{
    if (!worker_job->thief.unreported || !worker->link.welcomed)
        return;
    worker_job->thief.unreported = false;
    Wire__Theft theft = theft_of(worker, worker_job, WIRE__THEFT__KIND__TAKEN);
    const size_t most = worker_job->queue.count + worker->slots.count;
    Wire__Claim *claims = alloc_zeroed(most, sizeof *claims);
    theft.claims = alloc_zeroed(most, sizeof(Wire__Claim *));
    for (size_t i = 0; i < most; i++) {
        const Wire__Task *task =
            i >= worker->slots.count ? deque_at(&worker_job->queue, i - worker->slots.count)
            : worker->slots.attempts[i].worker_job == worker_job ? worker->slots.attempts[i].task
                                                                 : NULL;
        if (!task || !task->hops)
            continue;
        claims[i] = worker_job_claim(worker_job, task);
        theft.claims[theft.n_claims++] = &claims[i];
    }
    outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(THEFT, theft, &theft));
    free(theft.claims);
    free(claims);
}

/* The time counts only while the coordinator is there to hear from the thief. */
static void give_back_ceded(struct worker *worker, struct worker_job *worker_job)
{
    struct deque *list = &worker_job->thief.ceded;
    for (size_t i = 0; !worker->link.welcomed && i < list->count; i++)
        ((struct ceded *)deque_at(list, i))->until_ms = NEVER;
    for (size_t i = 0; worker->link.welcomed && i < list->count; i++) {
        struct ceded *ceded = deque_at(list, i);
        ceded->until_ms = MIN(ceded->until_ms, worker->outbox->now_ms + THEFT_CLAIM_MS);
    }
    while (list->count &&
           outbox_is_due(worker->outbox, ((struct ceded *)deque_at(list, 0))->until_ms)) {
        struct ceded *ceded = deque_pop_front(list);
        worker_job_give_back(worker, worker_job, ceded->task);
        free(ceded);
    }
}

static bool wants_work(const struct worker *worker, const struct worker_job *worker_job)
{
    return worker_job->prepared && !worker_job->recalled && !worker_job->queue.count &&
           !worker->owner.yielding &&
           slots_have_room(worker, worker_job, (struct needs){worker_job->spec, NULL}) &&
           place_of(&worker_job->thief, worker->outbox->node) != VICTIM_NONE;
}

void thief_advance(struct worker *worker, struct worker_job *worker_job)
{
    struct thief *thief = &worker_job->thief;
    if (!thief->steal_peers_count)
        return;
    give_back_ceded(worker, worker_job);
    const uint64_t root = worker->outbox->overlay->root;
    if (thief->victim.policy == VICTIM_SB &&
        thief->is_donor != (count_spare(worker, worker_job) > 0)) {
        Wire__Theft tip = theft_of(worker, worker_job, WIRE__THEFT__KIND__TIP);
        tip.has_work = thief->is_donor = !thief->is_donor;
        post(worker, root, tip);
    }
    if (thief->steal_peers_count < 2 || !wants_work(worker, worker_job) ||
        !outbox_is_due(worker->outbox, thief->next_ms))
        return;
    thief->next_ms = worker->outbox->now_ms + ANSWER_MS;
    if (victim_is_brokered(thief->victim.policy)) {
        post(worker, root, theft_of(worker, worker_job, WIRE__THEFT__KIND__CONSULT));
    } else {
        const struct victim_view view = view_of(worker, thief);
        ask(worker, worker_job, victim_choose(&thief->victim, &view));
        free(proto_borrow(view.neighbours));
    }
    outbox_is_due(worker->outbox, thief->next_ms);
}

static void ceded_free(void *pointer)
{
    struct ceded *ceded = pointer;
    proto_free(ceded->task);
    free(ceded);
}

void thief_free(struct thief *thief)
{
    free(thief->steal_peers);
    deque_free(&thief->ceded, ceded_free);
}

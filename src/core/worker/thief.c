#include "core/overlay/overlay.h"
#include "core/worker/worker.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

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
    for (uint32_t place = 0; place < thief->crew_count; place++)
        if (thief->crew[place] == node)
            return place;
    return VICTIM_NONE;
}

static Wire__Theft theft_of(const struct work *work, const struct guest *guest,
                            Wire__Theft__Kind kind)
{
    Wire__Theft theft = WIRE__THEFT__INIT;
    theft.kind = kind;
    theft.job = guest->job;
    theft.digest = guest->digest;
    theft.place = place_of(&guest->thief, work->outbox->node);
    theft.crew_count = guest->thief.crew_count;
    return theft;
}

static void post(const struct work *work, uint64_t node, Wire__Theft theft)
{
    overlay_send(work->outbox->overlay, node, MESSAGE(THEFT, theft, &theft));
}

static void cheer_up(struct thief *thief)
{
    thief->refusals = 0;
    thief->rest_ms = thief->next_ms = 0;
}

void thief_take_crew(struct work *work, struct guest *guest, const Wire__Loan *loan)
{
    struct thief *thief = &guest->thief;
    if (!loan->n_crew || !theft_applies(guest->spec))
        return;
    thief->crew = alloc_resize(thief->crew, loan->n_crew, sizeof *thief->crew);
    memcpy(thief->crew, loan->crew, loan->n_crew * sizeof *thief->crew);
    thief->crew_count = (uint32_t)loan->n_crew;
    thief->victim.policy = (enum victim_policy)guest->spec->balance;
    thief->victim.chance ^= work->outbox->node + work->outbox->now_ms;
    thief->is_donor = false;
    cheer_up(thief);
}

/* The caller frees its neighbours. */
static struct victim_view view_of(const struct work *work, const struct thief *thief)
{
    struct victim_view view = {place_of(thief, work->outbox->node), thief->crew_count, NULL, 0};
    uint32_t *places = NULL;
    for (uint32_t i = 0; thief->victim.policy == VICTIM_NN_GRAPH && i < thief->crew_count; i++) {
        if (map_get(&work->outbox->overlay->neighbours, thief->crew[i])) {
            places = alloc_resize(places, view.neighbour_count + 1, sizeof *places);
            places[view.neighbour_count++] = i;
        }
    }
    view.neighbours = places;
    return view;
}

static void take_refusal(const struct work *work, struct thief *thief)
{
    const struct victim_view view = view_of(work, thief);
    thief->next_ms = work->outbox->now_ms;
    if (view.self == VICTIM_NONE ||
        ++thief->refusals >= victim_round(thief->victim.policy, &view)) {
        thief->refusals = 0;
        thief->rest_ms = MIN(MAX(thief->rest_ms * 2, FIRST_REST_MS), LONGEST_REST_MS);
        thief->next_ms += thief->rest_ms;
    }
    free(proto_borrow(view.neighbours));
}

static void ask(const struct work *work, struct guest *guest, uint32_t place)
{
    struct thief *thief = &guest->thief;
    if (place < thief->crew_count && thief->crew[place] != work->outbox->node)
        post(work, thief->crew[place], theft_of(work, guest, WIRE__THEFT__KIND__ASK));
    else
        thief->next_ms = work->outbox->now_ms + LONGEST_REST_MS;
}

/* The coordinator chose a host for a task that has failed or may be dangerous. Its own node reads a
 * task's input in place, and any other from a blob. */
static bool may_travel(const Wire__Task *task, uint64_t thief)
{
    return !task->n_failed_on && !task->losses &&
           (thief == COORDINATOR_NODE ? !task->input_blob : !task->n_input || task->input_blob);
}

/* Half of those that no free slot here is about to take. */
static size_t count_spare(const struct work *work, const struct guest *guest)
{
    const uint32_t limit = guest->spec->max_slots;
    size_t vacant = work->capacity->slots - MIN(work->running, work->capacity->slots);
    if (limit)
        vacant = MIN(vacant, limit - MIN(guest->attempts, limit));
    return (guest->queue.count - MIN(guest->queue.count, vacant) + 1) / 2;
}

static void grant(struct work *work, struct guest *guest, const Wire__Theft *ask, uint64_t thief)
{
    const bool willing = guest && place_of(&guest->thief, thief) != VICTIM_NONE &&
                         guest->thief.ceded.count < MAX_CEDED;
    const size_t spare = willing ? count_spare(work, guest) : 0;
    Wire__Task *copies = alloc_zeroed(spare, sizeof *copies);
    Wire__Theft theft = WIRE__THEFT__INIT;
    theft.kind = WIRE__THEFT__KIND__GRANT;
    theft.job = ask->job;
    theft.digest = ask->digest;
    theft.tasks = alloc_zeroed(spare, sizeof(Wire__Task *));
    for (size_t bytes = 0; theft.n_tasks < spare && bytes < GRANT_BYTES; theft.n_tasks++) {
        if (!may_travel(deque_at(&guest->queue, guest->queue.count - 1), thief))
            break;
        struct ceded *ceded = alloc_zeroed(1, sizeof *ceded);
        *ceded =
            (struct ceded){deque_pop_back(&guest->queue), work->outbox->now_ms + THEFT_CLAIM_MS};
        deque_push_back(&guest->thief.ceded, ceded);
        Wire__Task *copy = theft.tasks[theft.n_tasks] = &copies[theft.n_tasks];
        *copy = *ceded->task;
        copy->hops++;
        copy->n_input = 0;
        bytes += wire__task__get_packed_size(copy);
    }
    post(work, thief, theft);
    free(theft.tasks);
    free(copies);
}

static void take_grant(struct work *work, struct guest *guest, const Wire__Theft *theft)
{
    /* It asks only when it has none (promise 7). The victim gives back what nobody reports. */
    if (guest->queue.count + theft->n_tasks > MAX_QUEUED)
        return;
    if (theft->n_tasks)
        cheer_up(&guest->thief);
    else
        take_refusal(work, &guest->thief);
    guest->thief.unreported = guest->thief.unreported || theft->n_tasks;
    for (size_t i = theft->n_tasks; i-- > 0;) {
        Wire__Task *task = proto_copy(theft->tasks[i]);
        if (guest->recalled)
            work_give_back(work, guest, task);
        else
            deque_push_back(&guest->queue, task);
    }
}

static void broker(struct work *work, uint64_t from, const Wire__Theft *theft)
{
    struct brokerage *brokerage = &work->brokerage;
    if (theft->place >= theft->crew_count)
        return;
    if (brokerage->job != theft->job || brokerage->crew_count != theft->crew_count)
        victim_broker_clear(&brokerage->broker);
    brokerage->job = theft->job;
    brokerage->crew_count = theft->crew_count;
    if (theft->kind == WIRE__THEFT__KIND__TIP) {
        victim_broker_note(&brokerage->broker, theft->place, theft->has_work);
        return;
    }
    Wire__Theft advice = WIRE__THEFT__INIT;
    advice.kind = WIRE__THEFT__KIND__ADVISE;
    advice.job = theft->job;
    advice.digest = theft->digest;
    advice.place = victim_broker_choose(&brokerage->broker, theft->place, theft->crew_count);
    post(work, from, advice);
}

void thief_receive(struct work *work, uint64_t from, const Wire__Theft *theft)
{
    struct guest *guest = work_find_guest(work, theft->job);
    if (guest && (!guest->thief.crew_count || guest->digest != theft->digest))
        guest = NULL;
    if (theft->kind == WIRE__THEFT__KIND__CONSULT || theft->kind == WIRE__THEFT__KIND__TIP)
        broker(work, from, theft);
    else if (theft->kind == WIRE__THEFT__KIND__ASK)
        grant(work, guest, theft, from);
    else if (guest && theft->kind == WIRE__THEFT__KIND__ADVISE)
        ask(work, guest, theft->place);
    else if (guest && theft->kind == WIRE__THEFT__KIND__GRANT)
        take_grant(work, guest, theft);
}

void thief_report(struct work *work, struct guest *guest)
{
    if (!guest->thief.unreported || !work->welcomed)
        return;
    guest->thief.unreported = false;
    Wire__Theft theft = theft_of(work, guest, WIRE__THEFT__KIND__TAKEN);
    const size_t most = guest->queue.count + work->slot_count;
    Wire__Claim *claims = alloc_zeroed(most, sizeof *claims);
    theft.claims = alloc_zeroed(most, sizeof(Wire__Claim *));
    for (size_t i = 0; i < most; i++) {
        const Wire__Task *task = i >= work->slot_count
                                     ? deque_at(&guest->queue, i - work->slot_count)
                                 : work->slots[i].guest == guest ? work->slots[i].task
                                                                 : NULL;
        if (!task || !task->hops)
            continue;
        claims[i] = work_claim(guest, task);
        theft.claims[theft.n_claims++] = &claims[i];
    }
    outbox_send(work->outbox, COORDINATOR_NODE, MESSAGE(THEFT, theft, &theft));
    free(theft.claims);
    free(claims);
}

/* The time counts only while the coordinator is there to hear from the thief. */
static void give_back_ceded(struct work *work, struct guest *guest)
{
    struct deque *list = &guest->thief.ceded;
    for (size_t i = 0; !work->welcomed && i < list->count; i++)
        ((struct ceded *)deque_at(list, i))->until_ms = NEVER;
    for (size_t i = 0; work->welcomed && i < list->count; i++) {
        struct ceded *ceded = deque_at(list, i);
        ceded->until_ms = MIN(ceded->until_ms, work->outbox->now_ms + THEFT_CLAIM_MS);
    }
    while (list->count &&
           outbox_is_due(work->outbox, ((struct ceded *)deque_at(list, 0))->until_ms)) {
        struct ceded *ceded = deque_pop_front(list);
        work_give_back(work, guest, ceded->task);
        free(ceded);
    }
}

static bool is_hungry(const struct work *work, const struct guest *guest)
{
    return guest->prepared && !guest->recalled && !guest->queue.count && !work->owner.yielding &&
           work->running < work->capacity->slots && !work_is_at_limit(work, guest) &&
           attempt_fits(work, guest->spec) &&
           place_of(&guest->thief, work->outbox->node) != VICTIM_NONE;
}

void thief_advance(struct work *work, struct guest *guest)
{
    struct thief *thief = &guest->thief;
    if (!thief->crew_count)
        return;
    give_back_ceded(work, guest);
    const uint64_t root = work->outbox->overlay->root;
    if (thief->victim.policy == VICTIM_SB && thief->is_donor != (count_spare(work, guest) > 0)) {
        Wire__Theft tip = theft_of(work, guest, WIRE__THEFT__KIND__TIP);
        tip.has_work = thief->is_donor = !thief->is_donor;
        post(work, root, tip);
    }
    if (thief->crew_count < 2 || !is_hungry(work, guest) ||
        !outbox_is_due(work->outbox, thief->next_ms))
        return;
    thief->next_ms = work->outbox->now_ms + ANSWER_MS;
    if (victim_is_brokered(thief->victim.policy)) {
        post(work, root, theft_of(work, guest, WIRE__THEFT__KIND__CONSULT));
    } else {
        const struct victim_view view = view_of(work, thief);
        ask(work, guest, victim_choose(&thief->victim, &view));
        free(proto_borrow(view.neighbours));
    }
    outbox_is_due(work->outbox, thief->next_ms);
}

static void ceded_free(void *pointer)
{
    struct ceded *ceded = pointer;
    proto_free(ceded->task);
    free(ceded);
}

void thief_free(struct thief *thief)
{
    free(thief->crew);
    deque_free(&thief->ceded, ceded_free);
}

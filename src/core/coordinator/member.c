#include "core/coordinator/loan.h"

#include "base/text.h"
#include "core/coordinator/probation.h"
#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct member *member_find(const struct coordinator *coordinator, uint64_t node)
{
    return map_get(&coordinator->members_by_node, node);
}

static struct member *add(struct coordinator *coordinator, uint64_t node)
{
    struct member *member = alloc_zeroed(1, sizeof *member);
    member->node = node;
    member->lost_ms = coordinator->outbox->now_ms;
    member->index = coordinator->members.count;
    deque_push_back(&coordinator->members, member);
    buffer_add_byte(&coordinator->vacancies, 0);
    map_put(&coordinator->members_by_node, node, member);
    return member;
}

static void describe(struct member *member, const Wire__Hello *hello)
{
    Wire__Hello plain = *hello;
    plain.n_claims = plain.n_jobs = plain.n_job_digests = 0;
    proto_free(member->hello);
    member->hello = proto_copy(&plain);
}

static bool is_absent(enum member_state state)
{
    return state == MEMBER_AWAY || state == MEMBER_REPORTING;
}

void member_set_state(struct coordinator *coordinator, struct member *member,
                      enum member_state state)
{
    if (coordinator->absent == 0)
        coordinator->next_tick_ms = coordinator->outbox->now_ms + MEMBER_TICK_MS;
    coordinator->absent += (size_t)is_absent(state) - (size_t)is_absent(member->state);
    coordinator->reporting +=
        (size_t)(state == MEMBER_REPORTING) - (size_t)(member->state == MEMBER_REPORTING);
    if (state == MEMBER_LOST && member->state != MEMBER_LOST)
        member->lost_ms = coordinator->outbox->now_ms;
    member->state = state;
    member_vacate(coordinator, member);
    member->away_ticks = 0;
    if (state != MEMBER_REPORTING) {
        proto_free(member->report);
        member->report = NULL;
    }
    if (member->awaited && !is_absent(state)) {
        member->awaited = false;
        coordinator->awaited--;
    }
}

void member_record(struct coordinator *coordinator, const struct member *member, bool urgent)
{
    Wire__Member record = WIRE__MEMBER__INIT;
    record.node = member->node;
    record.hello = member->hello;
    record.present = member->state != MEMBER_LOST;
    record.draining = member->draining;
    outbox_write(coordinator->outbox, LEDGER_WRITE(MEMBER, member, &record), urgent);
}

void member_restore(struct coordinator *coordinator, const Wire__Member *record)
{
    struct member *member = add(coordinator, record->node);
    describe(member, record->hello);
    member->draining = record->draining;
    if (record->present && record->node != COORDINATOR_NODE) {
        member_set_state(coordinator, member, MEMBER_AWAY);
        member->awaited = true;
        coordinator->awaited++;
    }
}

static void take_hello(struct coordinator *coordinator, struct member *member,
                       const Wire__Hello *hello)
{
    const bool restarted = member->hello && member->hello->incarnation != hello->incarnation;
    describe(member, hello);
    member_vacate(coordinator, member);
    if (!hello->update) {
        if (member->state == MEMBER_LOST && member->node != COORDINATOR_NODE)
            outbox_note(coordinator->outbox, "%s has joined, with %" PRIu32 " slot%s", hello->name,
                        hello->slots, text_plural(hello->slots));
        /* A result that was turned down may count this time, so that answer must not arrive. */
        outbox_withdraw(coordinator->outbox, member->node);
        member_set_state(coordinator, member, MEMBER_REPORTING);
        proto_free(member->report);
        member->report = proto_copy(hello);
        member->restarted = member->restarted || restarted;
    }
    member_record(coordinator, member, false);
    if (restarted)
        duplicate_workers_clear(&member->duplicate_workers);
}

static void refuse_copy(struct coordinator *coordinator, const struct member *member)
{
    char *why =
        alloc_format("another worker is running as %s, so one's home is a copy of the "
                     "other's; in the copy, delete the folder `hosts`, and join with a token",
                     member->hello->name);
    outbox_warn(coordinator->outbox, "refused a worker: %s", why);
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    goodbye.refusal = why;
    outbox_send(coordinator->outbox, member->node, MESSAGE(GOODBYE, goodbye, &goodbye));
    free(why);
}

void member_greet(struct coordinator *coordinator, uint64_t node, const Wire__Hello *hello)
{
    struct member *member = member_find(coordinator, node);
    const bool present = member && member->state != MEMBER_LOST;
    if (present && member->hello->incarnation != hello->incarnation) {
        if (hello->update)
            duplicate_workers_update(&member->duplicate_workers, hello);
        else if (!duplicate_workers_hear(&member->duplicate_workers, hello))
            refuse_copy(coordinator, member);
        return;
    }
    if (present && !hello->update)
        duplicate_workers_hear_incumbent(&member->duplicate_workers);
    if (present || !hello->update)
        take_hello(coordinator, member ? member : add(coordinator, node), hello);
}

void member_forget(struct coordinator *coordinator, struct member *member)
{
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        struct job_worker *job_worker = map_take(&job->job_workers, member->node);
        if (job_worker)
            probation_end(coordinator, job, job_worker);
        job_worker_free(job_worker);
    }
    outbox_write(coordinator->outbox, LEDGER_WRITE(FORGET_MEMBER, forget_member, member->node),
                 true);
    overlay_forget(coordinator->outbox->overlay, member->node);
    map_take(&coordinator->members_by_node, member->node);
    deque_remove(&coordinator->members, member);
    buffer_resize(&coordinator->vacancies, coordinator->members.count);
    for (size_t i = member->index; i < coordinator->members.count; i++) {
        struct member *later = deque_at(&coordinator->members, i);
        later->index = i;
        member_vacate(coordinator, later);
    }
    member_free(member);
}

void member_lose(struct coordinator *coordinator, struct member *member, bool crashed)
{
    if (member->state != MEMBER_LOST)
        outbox_say(coordinator->outbox, crashed ? EFFECT_WARN : EFFECT_NOTE,
                   "%s %s, taking back %zu task%s", member->hello->name,
                   crashed ? "is lost" : "has left", member->borrowed,
                   text_plural(member->borrowed));
    duplicate_workers_clear(&member->duplicate_workers);
    member_set_state(coordinator, member, MEMBER_LOST);
    loan_take_back(coordinator, member, NULL, crashed);
    member_record(coordinator, member, false);
}

void member_unlink(struct coordinator *coordinator, uint64_t node, bool for_good)
{
    struct member *member = member_find(coordinator, node);
    if (!member)
        overlay_forget(coordinator->outbox->overlay, node);
    if (!member || member->state == MEMBER_LOST)
        return;
    duplicate_workers_unlink(&member->duplicate_workers);
    if (for_good)
        member_lose(coordinator, member, true);
    else if (member->state != MEMBER_AWAY)
        member_set_state(coordinator, member, MEMBER_AWAY);
}

void member_advance(struct coordinator *coordinator)
{
    if (coordinator->absent == 0)
        return;
    const bool tick = coordinator->outbox->now_ms >= coordinator->next_tick_ms;
    if (tick)
        coordinator->next_tick_ms = coordinator->outbox->now_ms + MEMBER_TICK_MS;
    for (size_t i = 0; (tick || coordinator->reporting) && i < coordinator->members.count; i++) {
        struct member *member = deque_at(&coordinator->members, i);
        member->away_ticks += member->state == MEMBER_AWAY && tick;
        if (member->duplicate_workers.waiting && member->away_ticks >= DUPLICATE_WORKERS_WAIT_TICKS)
            take_hello(coordinator, member, member->duplicate_workers.waiting);
        if (member->state == MEMBER_REPORTING)
            reconcile_judge(coordinator, member);
        else if (member->away_ticks >= MEMBER_GRACE_TICKS)
            member_lose(coordinator, member, true);
    }
    if (coordinator->absent)
        outbox_is_due(coordinator->outbox, coordinator->next_tick_ms);
}

void member_vacate(struct coordinator *coordinator, const struct member *member)
{
    coordinator->vacancies.data[member->index] = 1;
}

struct member *member_next_vacant(const struct coordinator *coordinator, size_t *index, size_t end)
{
    char *vacancies = coordinator->vacancies.data;
    for (char *found; *index < end && (found = memchr(vacancies + *index, 1, end - *index));) {
        struct member *member = deque_at(&coordinator->members, (size_t)(found - vacancies));
        *index = member->index + 1;
        if (member->state == MEMBER_READY && member->borrowed < member->hello->slots)
            return member;
        *found = 0;
    }
    return NULL;
}

bool member_takes_work(const struct member *member)
{
    return member->state == MEMBER_READY && !member->draining && !member->hello->owner_busy[0];
}

bool member_has_ability(const struct member *member, const char *ability)
{
    for (size_t i = 0; i < member->hello->n_abilities; i++)
        if (strcmp(member->hello->abilities[i], ability) == 0)
            return true;
    return false;
}

void member_free(void *pointer)
{
    struct member *member = pointer;
    proto_free(member->hello);
    proto_free(member->report);
    free(member->quarantine);
    duplicate_workers_clear(&member->duplicate_workers);
    free(member);
}

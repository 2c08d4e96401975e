#include "core/coordinator/member.h"

#include "base/text.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/duplicate_workers.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/reconcile.h"
#include "core/overlay/overlay.h"
#include "core/prefetch.h"
#include "wire/proto.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct member *member_find(const struct coordinator *coordinator, uint64_t node)
{
    return map_get(&coordinator->members.by_node, node);
}

struct member *member_find_ready(const struct coordinator *coordinator, uint64_t node)
{
    struct member *member = member_find(coordinator, node);
    return member && member->state == MEMBER_READY ? member : NULL;
}

struct member *member_find_own_worker(const struct coordinator *coordinator)
{
    const struct member *own =
        coordinator->replicated ? member_find(coordinator, COORDINATOR_NODE) : NULL;
    for (size_t i = 0; own && i < coordinator->members.list.count; i++) {
        struct member *member = deque_at(&coordinator->members.list, i);
        if (member != own && strcmp(member->hello->name, own->hello->name) == 0)
            return member;
    }
    return NULL;
}

static struct member *add(struct coordinator *coordinator, uint64_t node)
{
    struct member *member = alloc_zeroed(1, sizeof *member);
    member->node = node;
    TAILQ_INIT(&member->loans);
    TAILQ_INIT(&member->job_workers);
    member->lost_ms = coordinator->outbox->now_ms;
    member_table_add(&coordinator->members, member);
    return member;
}

static void describe(struct member *member, const Wire__Hello *hello)
{
    Wire__Hello plain = *hello;
    plain.n_claims = plain.n_jobs = plain.n_job_digests = 0;
    proto_free(member->hello);
    member->hello = proto_copy(&plain);
}

bool member_is_absent(const struct member *member)
{
    return member->state == MEMBER_AWAY || member->state == MEMBER_REPORTING;
}

static void note_change(struct coordinator *coordinator, struct member *member)
{
    member_table_vacate(&coordinator->members, member);
    reservation_note_member(coordinator, member);
}

static void set_state(struct coordinator *coordinator, struct member *member,
                      enum member_state state)
{
    if (coordinator->members.absent == 0)
        member_table_restart_tick(&coordinator->members, coordinator->outbox->now_ms);
    if (state == MEMBER_LOST && member->state != MEMBER_LOST)
        member->lost_ms = coordinator->outbox->now_ms;
    member_table_count(&coordinator->members, member, -1);
    member->state = state;
    member->awaited = member->awaited && member_is_absent(member);
    member_table_count(&coordinator->members, member, 1);
    note_change(coordinator, member);
    member->away_ticks = 0;
    if (state != MEMBER_REPORTING) {
        proto_free(member->report);
        member->report = NULL;
    }
}

static void write_record(struct coordinator *coordinator, const struct member *member, bool urgent)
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
        set_state(coordinator, member, MEMBER_AWAY);
        member_table_count(&coordinator->members, member, -1);
        member->awaited = true;
        member_table_count(&coordinator->members, member, 1);
    }
}

/* A worker on the former leader's machine has most likely gone with it, and every job would wait
 * for it. If it lives, it has noticed the silence by then. */
static void shorten_grace(struct coordinator *coordinator, uint64_t machine)
{
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        struct member *member = deque_at(&coordinator->members.list, i);
        if (member->awaited && member->hello->machine == machine)
            member->away_ticks = MEMBER_GRACE_TICKS - MEMBER_SHORT_GRACE_TICKS;
    }
}

static void take_hello(struct coordinator *coordinator, struct member *member,
                       const Wire__Hello *hello)
{
    const bool restarted = member->hello && member->hello->incarnation != hello->incarnation;
    const bool arrives = coordinator->replicated && member->state == MEMBER_LOST;
    if (arrives && member->node == COORDINATOR_NODE && member->hello && member->hello->machine &&
        member->hello->machine != hello->machine)
        shorten_grace(coordinator, member->hello->machine);
    member_table_count(&coordinator->members, member, -1);
    describe(member, hello);
    member_table_count(&coordinator->members, member, 1);
    note_change(coordinator, member);
    if (!hello->update) {
        if (member->state == MEMBER_LOST && member->node != COORDINATOR_NODE)
            outbox_note(coordinator->outbox, "%s has joined, with %" PRIu32 " slot%s", hello->name,
                        hello->slots, text_plural(hello->slots));
        /* A result that was turned down may count this time, so that answer must not arrive. */
        outbox_withdraw(coordinator->outbox, member->node);
        set_state(coordinator, member, MEMBER_REPORTING);
        proto_free(member->report);
        member->report = proto_copy(hello);
        member->restarted = member->restarted || restarted;
        reconcile_kill_early(coordinator, member);
    }
    write_record(coordinator, member, arrives);
    if (arrives)
        member->arrival_write = coordinator->outbox->writes;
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
    while (!TAILQ_EMPTY(&member->job_workers))
        job_worker_forget(TAILQ_FIRST(&member->job_workers));
    reservation_cancel(coordinator, member);
    outbox_write(coordinator->outbox, LEDGER_WRITE(FORGET_MEMBER, forget_member, member->node),
                 true);
    overlay_forget(coordinator->outbox->overlay, member->node);
    member_table_remove(&coordinator->members, member);
}

void member_lose(struct coordinator *coordinator, struct member *member, bool crashed)
{
    if (member->state != MEMBER_LOST)
        outbox_say(coordinator->outbox, crashed ? EFFECT_WARN : EFFECT_NOTE,
                   "%s %s, taking back %zu task%s", member->hello->name,
                   crashed ? "is lost" : "has left", member->borrowed,
                   text_plural(member->borrowed));
    duplicate_workers_clear(&member->duplicate_workers);
    set_state(coordinator, member, MEMBER_LOST);
    loan_take_back(coordinator, member, NULL, crashed);
    write_record(coordinator, member, false);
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
        set_state(coordinator, member, MEMBER_AWAY);
}

void member_advance(struct coordinator *coordinator)
{
    if (coordinator->members.absent == 0)
        return;
    const bool tick = coordinator->outbox->now_ms >= coordinator->members.next_tick_ms;
    if (tick)
        member_table_restart_tick(&coordinator->members, coordinator->outbox->now_ms);
    for (size_t i = 0; tick && i < coordinator->members.list.count; i++) {
        struct member *member = deque_at(&coordinator->members.list, i);
        member->away_ticks += member->state == MEMBER_AWAY;
        if (member->duplicate_workers.waiting && member->away_ticks >= DUPLICATE_WORKERS_WAIT_TICKS)
            take_hello(coordinator, member, member->duplicate_workers.waiting);
        if (member->away_ticks >= MEMBER_GRACE_TICKS)
            member_lose(coordinator, member, true);
    }
    const struct deque *reporting = &coordinator->members.reporting;
    for (size_t i = 0; i < reporting->count;) {
        struct member *member = deque_at(reporting, i);
        if (member->arrival_write <= coordinator->outbox->committed)
            reconcile_judge(coordinator, member);
        i += member->state == MEMBER_REPORTING; /* else it has left the list */
    }
    if (coordinator->members.absent)
        outbox_is_due(coordinator->outbox, coordinator->members.next_tick_ms);
}

void member_set_ready(struct coordinator *coordinator, struct member *member)
{
    assert(member->state == MEMBER_REPORTING);
    member->restarted = false;
    set_state(coordinator, member, MEMBER_READY);
}

void member_set_draining(struct coordinator *coordinator, struct member *member, bool draining)
{
    member_table_count(&coordinator->members, member, -1);
    member->draining = draining;
    member_table_count(&coordinator->members, member, 1);
    note_change(coordinator, member);
    write_record(coordinator, member, true);
}

void member_show_quarantine(struct member *member, char *why, uint64_t until_ms)
{
    free(member->quarantine);
    member->quarantine = why;
    member->quarantine_end_ms = until_ms;
}

void member_count_loan(struct member *member, const struct loan *loan, int sign)
{
    size_t *count = loan->unstored ? &member->unstored : &member->borrowed;
    assert(sign > 0 || *count > 0);
    *count += (size_t)sign;
    if (loan->unstored)
        return;
    member->suspects += (size_t)(sign * loan->suspect);
    member->backlog_us += (uint64_t)sign * loan->cost_us;
    member->long_loans += (size_t)(sign * (loan->cost_us == PREFETCH_HORIZON_US));
    usage_count(&member->usage, loan_needs(loan), sign);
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
    usage_free(&member->usage);
    buffer_free(&member->share_slots.queues);
    duplicate_workers_clear(&member->duplicate_workers);
    free(member);
}

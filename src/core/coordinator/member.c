#include "core/coordinator/loan.h"

#include "base/text.h"
#include "core/coordinator/probation.h"
#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct member *member_find(const struct batch *batch, uint64_t node)
{
    return map_get(&batch->members_by_node, node);
}

static struct member *add(struct batch *batch, uint64_t node)
{
    struct member *member = alloc_zeroed(1, sizeof *member);
    member->node = node;
    member->lost_ms = batch->outbox->now_ms;
    member->index = batch->members.count;
    deque_push_back(&batch->members, member);
    buffer_add_byte(&batch->vacancies, 0);
    map_put(&batch->members_by_node, node, member);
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

void member_set_state(struct batch *batch, struct member *member, enum member_state state)
{
    if (batch->absent == 0)
        batch->next_tick_ms = batch->outbox->now_ms + MEMBER_TICK_MS;
    batch->absent += (size_t)is_absent(state) - (size_t)is_absent(member->state);
    batch->reporting +=
        (size_t)(state == MEMBER_REPORTING) - (size_t)(member->state == MEMBER_REPORTING);
    if (state == MEMBER_LOST && member->state != MEMBER_LOST)
        member->lost_ms = batch->outbox->now_ms;
    member->state = state;
    member_vacate(batch, member);
    member->away_ticks = 0;
    if (state != MEMBER_REPORTING) {
        proto_free(member->report);
        member->report = NULL;
    }
    if (member->awaited && !is_absent(state)) {
        member->awaited = false;
        batch->awaited--;
    }
}

void member_record(struct batch *batch, const struct member *member, bool urgent)
{
    Wire__Member record = WIRE__MEMBER__INIT;
    record.node = member->node;
    record.hello = member->hello;
    record.present = member->state != MEMBER_LOST;
    record.draining = member->draining;
    outbox_write(batch->outbox, LEDGER_WRITE(MEMBER, member, &record), urgent);
}

void member_restore(struct batch *batch, const Wire__Member *record)
{
    struct member *member = add(batch, record->node);
    describe(member, record->hello);
    member->draining = record->draining;
    if (record->present && record->node != COORDINATOR_NODE) {
        member_set_state(batch, member, MEMBER_AWAY);
        member->awaited = true;
        batch->awaited++;
    }
}

static void take_hello(struct batch *batch, struct member *member, const Wire__Hello *hello)
{
    const bool restarted = member->hello && member->hello->incarnation != hello->incarnation;
    describe(member, hello);
    member_vacate(batch, member);
    if (!hello->update) {
        if (member->state == MEMBER_LOST && member->node != COORDINATOR_NODE)
            outbox_note(batch->outbox, "%s has joined, with %" PRIu32 " slot%s", hello->name,
                        hello->slots, text_plural(hello->slots));
        /* A result that was turned down may count this time, so that answer must not arrive. */
        outbox_withdraw(batch->outbox, member->node);
        member_set_state(batch, member, MEMBER_REPORTING);
        proto_free(member->report);
        member->report = proto_copy(hello);
        member->restarted = member->restarted || restarted;
    }
    member_record(batch, member, false);
    if (restarted)
        rivals_clear(&member->rivals);
}

static void refuse_copy(struct batch *batch, const struct member *member)
{
    char *why =
        alloc_format("another worker is running as %s, so one's home is a copy of the "
                     "other's; in the copy, delete the folder `hosts`, and join with a token",
                     member->hello->name);
    outbox_warn(batch->outbox, "refused a worker: %s", why);
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    goodbye.refusal = why;
    outbox_send(batch->outbox, member->node, MESSAGE(GOODBYE, goodbye, &goodbye));
    free(why);
}

void member_greet(struct batch *batch, uint64_t node, const Wire__Hello *hello)
{
    struct member *member = member_find(batch, node);
    const bool present = member && member->state != MEMBER_LOST;
    if (present && member->hello->incarnation != hello->incarnation) {
        if (hello->update)
            rivals_update(&member->rivals, hello);
        else if (!rivals_hear(&member->rivals, hello))
            refuse_copy(batch, member);
        return;
    }
    if (present && !hello->update)
        rivals_hear_incumbent(&member->rivals);
    if (present || !hello->update)
        take_hello(batch, member ? member : add(batch, node), hello);
}

void member_forget(struct batch *batch, struct member *member)
{
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        struct share *share = map_take(&job->shares, member->node);
        if (share)
            probation_end(batch, job, share);
        share_free(share);
    }
    outbox_write(batch->outbox, LEDGER_WRITE(FORGET_MEMBER, forget_member, member->node), true);
    overlay_forget(batch->outbox->overlay, member->node);
    map_take(&batch->members_by_node, member->node);
    deque_remove(&batch->members, member);
    buffer_resize(&batch->vacancies, batch->members.count);
    for (size_t i = member->index; i < batch->members.count; i++) {
        struct member *later = deque_at(&batch->members, i);
        later->index = i;
        member_vacate(batch, later);
    }
    member_free(member);
}

void member_lose(struct batch *batch, struct member *member, bool crashed)
{
    if (member->state != MEMBER_LOST)
        outbox_say(batch->outbox, crashed ? EFFECT_WARN : EFFECT_NOTE,
                   "%s %s, taking back %zu task%s", member->hello->name,
                   crashed ? "is lost" : "has left", member->borrowed,
                   text_plural(member->borrowed));
    rivals_clear(&member->rivals);
    member_set_state(batch, member, MEMBER_LOST);
    loan_take_back(batch, member, NULL, crashed);
    member_record(batch, member, false);
}

void member_unlink(struct batch *batch, uint64_t node, bool for_good)
{
    struct member *member = member_find(batch, node);
    if (!member)
        overlay_forget(batch->outbox->overlay, node);
    if (!member || member->state == MEMBER_LOST)
        return;
    rivals_unlink(&member->rivals);
    if (for_good)
        member_lose(batch, member, true);
    else if (member->state != MEMBER_AWAY)
        member_set_state(batch, member, MEMBER_AWAY);
}

void member_advance(struct batch *batch)
{
    if (batch->absent == 0)
        return;
    const bool tick = batch->outbox->now_ms >= batch->next_tick_ms;
    if (tick)
        batch->next_tick_ms = batch->outbox->now_ms + MEMBER_TICK_MS;
    for (size_t i = 0; (tick || batch->reporting) && i < batch->members.count; i++) {
        struct member *member = deque_at(&batch->members, i);
        member->away_ticks += member->state == MEMBER_AWAY && tick;
        if (member->rivals.waiting && member->away_ticks >= RIVALS_WAIT_TICKS)
            take_hello(batch, member, member->rivals.waiting);
        if (member->state == MEMBER_REPORTING)
            report_judge(batch, member);
        else if (member->away_ticks >= MEMBER_GRACE_TICKS)
            member_lose(batch, member, true);
    }
    if (batch->absent)
        outbox_is_due(batch->outbox, batch->next_tick_ms);
}

void member_vacate(struct batch *batch, const struct member *member)
{
    batch->vacancies.data[member->index] = 1;
}

struct member *member_next_vacant(const struct batch *batch, size_t *index, size_t end)
{
    char *vacancies = batch->vacancies.data;
    for (char *found; *index < end && (found = memchr(vacancies + *index, 1, end - *index));) {
        struct member *member = deque_at(&batch->members, (size_t)(found - vacancies));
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
    rivals_clear(&member->rivals);
    free(member);
}

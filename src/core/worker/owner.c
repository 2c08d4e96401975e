#include "core/worker/owner.h"

#include "base/text.h"
#include "core/worker/coordinator_link.h"
#include "core/worker/slots.h"
#include "core/worker/worker.h"

#include <stdio.h>

#define BUSY_STALLED 0.2
#define IDLE_STALLED 0.05

static void note(struct worker *worker, enum owner_sign sign, bool present)
{
    struct owner_trace *trace = &worker->owner.traces[sign];
    if (trace->present && !present && sign != OWNER_PAUSE)
        trace->fades_ms = worker->outbox->now_ms + worker->owner.policy.idle_after_ms;
    trace->present = present;
}

/* A spike, as from cron, neither stops the tasks nor begins the wait again. */
static void note_load(struct worker *worker, enum owner_sign sign, bool high, uint64_t span_ms)
{
    struct owner *owner = &worker->owner;
    struct owner_trace *trace = &owner->traces[sign];
    trace->lasted_ms = high ? trace->lasted_ms + span_ms : 0;
    trace->rising = high && owner->wary;
    /* To the nearest look, or a millisecond of jitter would cost a whole one. */
    note(worker, sign, high && trace->lasted_ms + span_ms / 2 > owner->policy.busy_after_ms);
}

static void judge(struct worker *worker, const struct sight *sight)
{
    struct owner *owner = &worker->owner;
    const struct owner_policy *policy = &owner->policy;
    const bool wary = owner->wary;
    owner->sighted = true;
    owner->overdue_ms = sight->good_for_ms ? worker->outbox->now_ms + sight->good_for_ms : 0;
    owner->needs_memory = sight->memory_used > policy->busy_memory;
    if (sight->command == SIGHT_FAILS)
        owner->command_status = sight->command_status;
    note(worker, OWNER_COMMAND_HANGS, sight->command == SIGHT_HANGS);
    note(worker, OWNER_COMMAND_FAILS, sight->command == SIGHT_FAILS);
    note(worker, OWNER_COMMAND, sight->command == SIGHT_SAYS_BUSY);
    note(worker, OWNER_BATTERY, sight->battery);
    note(worker, OWNER_DESKTOP, sight->desktop);
    note(worker, OWNER_TERMINAL, sight->terminal);
    note(worker, OWNER_MEMORY,
         sight->memory_used > (wary ? policy->idle_memory : policy->busy_memory));
    note_load(worker, OWNER_THRASHING, sight->memory_stalled > (wary ? IDLE_STALLED : BUSY_STALLED),
              sight->span_ms);
    note_load(worker, OWNER_CPU,
              sight->others_cores > (wary ? policy->idle_cores : policy->busy_cores),
              sight->span_ms);
}

void owner_hear(struct worker *worker, const struct owner_news *news)
{
    struct owner *owner = &worker->owner;
    owner->policy = news->policy;
    note(worker, OWNER_PAUSE, news->paused);
    if (news->sight)
        judge(worker, news->sight);
    note(worker, OWNER_UNSEEN, owner->policy.when_idle && !owner->sighted);
}

/* OWNER_SIGNS if none holds. */
static enum owner_sign first_sign(struct worker *worker)
{
    struct owner *owner = &worker->owner;
    note(worker, OWNER_SILENCE,
         owner->overdue_ms && outbox_is_due(worker->outbox, owner->overdue_ms));
    enum owner_sign sign = OWNER_PAUSE + 1;
    for (; sign < OWNER_SIGNS; sign++) {
        const struct owner_trace *trace = &owner->traces[sign];
        if (trace->present || trace->rising || !outbox_is_due(worker->outbox, trace->fades_ms))
            break;
    }
    owner->wary = sign < OWNER_SIGNS;
    return owner->traces[OWNER_PAUSE].present ? OWNER_PAUSE : sign;
}

static void describe_reason(struct owner *owner)
{
    static const char *const phrases[] = {
        [OWNER_PAUSE] = "paused until `muster owner resume`",
        [OWNER_SILENCE] = "a probe of the machine hung",
        [OWNER_COMMAND_HANGS] = "--busy-if hung",
        [OWNER_COMMAND_FAILS] = "--busy-if failed with status",
        [OWNER_COMMAND] = "--busy-if said busy",
        [OWNER_BATTERY] = "it ran on battery",
        [OWNER_MEMORY] = "memory was short",
        [OWNER_THRASHING] = "programs waited for memory",
        [OWNER_DESKTOP] = "the keyboard or mouse was used",
        [OWNER_TERMINAL] = "a terminal was used",
        [OWNER_CPU] = "other programs used the CPU",
        [OWNER_UNSEEN] = "it began to watch for its owner",
    };
    struct buffer text = {0};
    buffer_add_text(&text, phrases[owner->sign]);
    if (owner->sign == OWNER_COMMAND_FAILS)
        buffer_format(&text, " %d", owner->command_status);
    if (owner->sign != OWNER_PAUSE && owner->policy.idle_after_ms >= 1000) {
        buffer_add_text(&text, " in the last ");
        text_add_duration(&text, owner->policy.idle_after_ms / 1000);
    }
    snprintf(owner->why, sizeof owner->why, "%s", text.data);
    buffer_free(&text);
}

static void begin_yielding(struct worker *worker)
{
    worker->owner.since_ms = worker->outbox->now_ms;
    outbox_note(worker->outbox, "yielding to the owner: %s", worker->owner.why);
    outbox_emit(worker->outbox, &(struct effect){.kind = EFFECT_PAUSE});
    /* Only the driver knows which are still queued, or waiting for their files. */
    for (uint32_t i = 0; i < worker->slots.count; i++)
        if (worker->slots.attempts[i].worker_job)
            outbox_emit(worker->outbox, &(struct effect){EFFECT_WITHDRAW, .slot = i + 1});
}

static void end_yielding(struct worker *worker)
{
    const uint64_t paused_ms = worker->outbox->now_ms - worker->owner.since_ms;
    worker->owner.why[0] = '\0';
    outbox_note(worker->outbox, "no longer yielding to the owner");
    outbox_emit(worker->outbox, &(struct effect){.kind = EFFECT_RESUME});
    slots_discount_pause(&worker->slots, paused_ms, true);
}

/* A stopped task keeps its memory, so it cannot wait when that is what the owner lacks. */
static void evict(struct worker *worker)
{
    const struct owner *owner = &worker->owner;
    if (!owner->needs_memory &&
        !outbox_is_due(worker->outbox, owner->since_ms + owner->policy.evict_after_ms))
        return;
    if (owner->needs_memory)
        eviction_yield(worker);
    for (uint32_t i = 0; i < worker->slots.count; i++)
        if (worker->slots.attempts[i].worker_job)
            slots_kill(worker, &worker->slots.attempts[i], ATTEMPT_EVICTED);
}

void owner_advance(struct worker *worker)
{
    struct owner *owner = &worker->owner;
    if (!owner->policy.when_idle && !owner->yielding && !owner->traces[OWNER_PAUSE].present)
        return;
    const enum owner_sign sign = first_sign(worker);
    const bool was_yielding = owner->yielding;
    if (sign != (was_yielding ? owner->sign : OWNER_SIGNS)) {
        owner->sign = sign;
        owner->yielding = sign < OWNER_SIGNS;
        if (owner->yielding)
            describe_reason(owner);
        else
            end_yielding(worker);
        if (!was_yielding)
            begin_yielding(worker);
        /* Before any task goes back, or it would be lent to this worker again. */
        if (worker->capacity && (worker->link.linked || worker->outbox->node == COORDINATOR_NODE))
            coordinator_link_announce(worker, true);
    }
    if (owner->yielding && worker->slots.used)
        evict(worker);
}

#include "core/core.h"

#include "core/broadcast/broadcasts.h"
#include "core/coordinator/explain.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/vote/ballot.h"
#include "core/directory/directory.h"
#include "core/inspect.h"
#include "core/inspect_stages.h"
#include "core/locks/locks.h"
#include "core/overlay/overlay.h"
#include "core/worker/worker.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>

struct core {
    struct outbox outbox;
    struct overlay overlay;
    struct batch batch;
    struct work work;
    struct canvasses canvasses;
    struct directory directory;
    struct senate senate;
    uint64_t timer_ms;
    bool stepping;
};

static void on_neighbour(void *context, uint64_t node, bool up)
{
    struct core *core = context;
    if (!up)
        canvasses_link_down(&core->canvasses, node);
}

static void on_circuit(void *context, uint64_t node, bool up, bool for_good)
{
    struct core *core = context;
    if (node != COORDINATOR_NODE)
        herald_note_change(&core->directory.herald);
    if (node == COORDINATOR_NODE)
        tie_changed(&core->work, up);
    else if (!up)
        member_unlink(&core->batch, node, for_good);
    if (node == COORDINATOR_NODE && up)
        senate_linked(&core->senate);
}

struct core *core_new(uint64_t node, effect_handler *handler, void *context)
{
    struct core *core = alloc_zeroed(1, sizeof *core);
    core->outbox = (struct outbox){.node = node, .handler = handler, .context = context};
    overlay_init(&core->overlay, &core->outbox,
                 (struct overlay_hooks){core, on_neighbour, on_circuit});
    core->batch.outbox = &core->outbox;
    core->work.outbox = &core->outbox;
    core->work.welcomed = node == COORDINATOR_NODE;
    core->canvasses = (struct canvasses){
        .outbox = &core->outbox, .overlay = &core->overlay, .batch = &core->batch};
    directory_init(&core->directory, &core->outbox, &core->batch);
    senate_init(&core->senate, &core->outbox, &core->batch);
    core->timer_ms = NEVER;
    return core;
}

static void route(struct core *core, const Wire__Message *message)
{
    if (senate_receive(&core->senate, message))
        return;
    if (directory_receive(&core->directory, message))
        return;
    if (canvasses_receive(&core->canvasses, message))
        return;
    if (!work_receive(&core->work, message) && core->outbox.node == COORDINATOR_NODE)
        batch_receive(&core->batch, message);
}

static void handle(struct core *core, const struct event *event)
{
    switch (event->kind) {
    case EVENT_TIMER:
        core->timer_ms = NEVER;
        break;
    case EVENT_MESSAGE:
        if (!overlay_receive(&core->overlay, event->message, event->bytes_sent))
            route(core, event->message);
        break;
    case EVENT_LINK_UP:
        overlay_link_up(&core->overlay, event->peer);
        break;
    case EVENT_LINK_DOWN:
        overlay_link_down(&core->overlay, event->peer, event->for_good);
        break;
    case EVENT_CLIENT_GONE:
        senate_client_gone(&core->senate, event->peer);
        concierge_client_gone(&core->directory, event->peer);
        break;
    case EVENT_RECALLED:
        senate_recall(&core->senate, event->vow);
        break;
    case EVENT_VOWED:
        senate_vowed(&core->senate, event->writes);
        break;
    case EVENT_SURVEY:
        survey_start(&core->overlay);
        break;
    case EVENT_KEPT:
        tie_restore(&core->work, event->result);
        break;
    case EVENT_RECOVERED:
        timeline_recover(&core->outbox.timeline, event->recovery);
        batch_recover(&core->batch, event->recovery);
        senate_recover(&core->senate, event->recovery);
        break;
    case EVENT_CAPACITY:
        overlay_describe(&core->overlay, event->capacity);
        senate_describe(&core->senate, event->capacity);
        work_set_capacity(&core->work, event->capacity);
        break;
    case EVENT_PREPARED:
        work_prepared(&core->work, event->job, event->trouble);
        break;
    case EVENT_CHUNK:
        attempt_chunk(&core->work, event);
        break;
    case EVENT_EXITED:
        attempt_exited(&core->work, event);
        break;
    case EVENT_SEATED:
        attempt_seated(&core->work, event->slot);
        break;
    case EVENT_PROBED:
        gate_probed(&core->work, event->load, event->free_bytes);
        break;
    case EVENT_UNPAUSED:
        if (!core->work.owner.yielding) /* or the end of that pause covers this one */
            attempt_forgive_pause(&core->work, event->paused_ms);
        break;
    case EVENT_OWNER:
        owner_hear(&core->work, event->owner);
        break;
    case EVENT_ANSWERED:
        canvasses_answered(&core->canvasses, event->job, event->result);
        break;
    case EVENT_COMMITTED:
        outbox_committed(&core->outbox, event->writes);
        break;
    case EVENT_COMPARED:
        faction_compared(&core->batch, event->job, event->same, event->trouble);
        break;
    case EVENT_UNFETCHED:
        unstored_receive(&core->batch, event->message->from, event->message->result,
                         event->own_fault, event->trouble);
        break;
    case EVENT_DISK:
        batch_set_disk_trouble(&core->batch, event->trouble);
        break;
    case EVENT_LOADED:
        batch_loaded(&core->batch, event->loaded);
        break;
    }
}

/* The worker moves last, so that it starts nothing that a result has just ruled out. */
static void settle(struct core *core)
{
    struct deque *inbox = &core->outbox.inbox;
    do {
        for (Wire__Message *message; (message = deque_pop_front(inbox)); proto_free(message))
            route(core, message);
        core->outbox.wake_ms = NEVER;
        overlay_advance(&core->overlay);
        canvasses_advance(&core->canvasses);
        batch_advance(&core->batch);
        senate_advance(&core->senate);
        directory_advance(&core->directory);
        if (inbox->count == 0)
            work_advance(&core->work);
    } while (inbox->count > 0);
}

void core_step(struct core *core, const struct event *event)
{
    if (core->stepping) {
        assert(event->kind == EVENT_MESSAGE);
        deque_push_back(&core->outbox.inbox, proto_copy(event->message));
        return;
    }
    core->stepping = true;
    core->outbox.now_ms = event->now_ms;
    tie_gather(&core->work, event->more);
    handle(core, event);
    if (!event->more)
        settle(core);
    if (core->timer_ms != core->outbox.wake_ms) {
        core->timer_ms = core->outbox.wake_ms;
        outbox_emit(&core->outbox, &(struct effect){EFFECT_WAKE, .at_ms = core->timer_ms});
    }
    core->stepping = false;
}

bool inspect_member(const struct core *core, size_t index, struct inspect_member *member)
{
    return explain_member(&core->batch, index, member);
}

const char *inspect_name(const struct core *core, uint64_t node)
{
    const struct member *member = member_find(&core->batch, node);
    return member ? member->hello->name : NULL;
}

bool core_admits(const struct core *core, const Wire__Message *message)
{
    return timeline_includes(&core->outbox.timeline, message);
}

const struct overlay *core_overlay(const struct core *core)
{
    return &core->overlay;
}

struct directory *core_directory(struct core *core)
{
    return &core->directory;
}

bool inspect_why(const struct core *core, uint64_t job, struct words *reasons)
{
    return flow_explain(&core->batch, job, reasons);
}

bool inspect_hunger(const struct core *core, uint64_t job, struct inspect_hunger *hunger)
{
    return flow_find_hunger(&core->batch, job, hunger);
}

uint64_t inspect_spent_bytes(const struct core *core)
{
    return core->batch.spent_bytes;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    canvasses_free(&core->canvasses);
    directory_free(&core->directory);
    senate_free(&core->senate);
    batch_free(&core->batch);
    work_free(&core->work);
    overlay_free(&core->overlay);
    outbox_free(&core->outbox);
    free(core);
}

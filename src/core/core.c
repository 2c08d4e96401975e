#include "core/core.h"

#include "core/broadcast/broadcasts.h"
#include "core/coordinator/explain.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/vote/ballot.h"
#include "core/directory/blob_source.h"
#include "core/directory/directory.h"
#include "core/inspect.h"
#include "core/locks/locks.h"
#include "core/overlay/overlay.h"
#include "core/worker/worker.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>

struct core {
    struct outbox outbox;
    struct overlay overlay;
    struct coordinator coordinator;
    struct worker worker;
    struct broadcasts broadcasts;
    struct directory directory;
    struct blob_source blob_source;
    struct locks locks;
    uint64_t timer_ms;
    bool stepping;
};

static void on_neighbour(void *context, uint64_t node, bool up)
{
    struct core *core = context;
    if (!up)
        broadcasts_link_down(&core->broadcasts, node);
}

static void on_circuit(void *context, uint64_t node, bool up, bool for_good)
{
    struct core *core = context;
    if (node != COORDINATOR_NODE)
        layout_publisher_note_change(&core->directory.layout_publisher);
    if (node == COORDINATOR_NODE)
        coordinator_link_changed(&core->worker, up);
    else if (!up)
        member_unlink(&core->coordinator, node, for_good);
    if (node == COORDINATOR_NODE && up)
        locks_linked(&core->locks);
}

struct core *core_new(uint64_t node)
{
    struct core *core = alloc_zeroed(1, sizeof *core);
    core->outbox = (struct outbox){.node = node};
    overlay_init(&core->overlay, &core->outbox,
                 (struct overlay_hooks){core, on_neighbour, on_circuit});
    coordinator_init(&core->coordinator, &core->outbox);
    worker_init(&core->worker, &core->outbox);
    core->broadcasts = (struct broadcasts){
        .outbox = &core->outbox, .overlay = &core->overlay, .coordinator = &core->coordinator};
    directory_init(&core->directory, &core->outbox, &core->coordinator);
    blob_source_init(&core->blob_source, &core->directory);
    locks_init(&core->locks, &core->outbox, &core->coordinator);
    core->timer_ms = NEVER;
    return core;
}

static void route(struct core *core, const Wire__Message *message)
{
    if (locks_receive(&core->locks, message))
        return;
    if (directory_receive(&core->directory, message))
        return;
    if (broadcasts_receive(&core->broadcasts, message))
        return;
    if (!worker_receive(&core->worker, message) && core->outbox.node == COORDINATOR_NODE)
        coordinator_receive(&core->coordinator, message);
}

static void handle_for_worker(struct worker *worker, const struct event *event)
{
    switch (event->kind) {
    case EVENT_PREPARED:
        worker_prepared(worker, event->prepared.job, event->prepared.trouble);
        break;
    case EVENT_CHUNK:
        slots_chunk(worker, &event->output);
        break;
    case EVENT_EXITED:
        slots_exited(worker, &event->exited);
        break;
    case EVENT_RUNNING:
        slots_running(worker, &event->running);
        break;
    case EVENT_PROBED:
        start_gate_probed(worker, event->probed.load, event->probed.free_bytes);
        break;
    case EVENT_MEMORY:
        eviction_judge(worker, event->memory);
        break;
    case EVENT_UNPAUSED:
        worker_unpaused(worker, event->paused_ms);
        break;
    case EVENT_OVERLOAD:
        eviction_relieve(worker, event->is_overloaded);
        break;
    case EVENT_STRAIN:
        start_gate_strain(&worker->start_gate, event->is_strained);
        break;
    case EVENT_OWNER:
        owner_hear(worker, event->owner);
        break;
    default:
        assert(false);
    }
}

static void handle_for_coordinator(struct coordinator *coordinator, const struct event *event)
{
    switch (event->kind) {
    case EVENT_COMPARED:
        compare_answered(coordinator, event->compared.job, event->compared.same,
                         event->compared.trouble);
        break;
    case EVENT_UNFETCHED:
        unstored_receive(coordinator, event->unfetched.message->from,
                         event->unfetched.message->result, event->unfetched.own_fault,
                         event->unfetched.trouble);
        break;
    case EVENT_DISK:
        coordinator_set_disk_trouble(coordinator, event->disk_trouble);
        break;
    case EVENT_CAN_CUT:
        barrier_enable(&coordinator->barrier);
        break;
    case EVENT_CUT:
        barrier_cut(coordinator, event->offer);
        break;
    case EVENT_LOADED:
        coordinator_loaded(coordinator, event->loaded);
        break;
    case EVENT_REPLICATED:
        coordinator->replicated = true;
        break;
    default:
        assert(false);
    }
}

static void handle(struct core *core, const struct event *event)
{
    switch (event->kind) {
    case EVENT_TIMER:
        core->timer_ms = NEVER;
        break;
    case EVENT_CONTINUE:
        core->outbox.told = false;
        break;
    case EVENT_MESSAGE:
        if (!overlay_receive(&core->overlay, event->message, event->bytes_sent))
            route(core, event->message);
        break;
    case EVENT_LINK_UP:
        overlay_link_up(&core->overlay, event->link.peer);
        break;
    case EVENT_LINK_DOWN:
        overlay_link_down(&core->overlay, event->link.peer, event->link.for_good);
        break;
    case EVENT_CLIENT_GONE:
        locks_client_gone(&core->locks, event->client);
        services_client_gone(&core->directory, event->client);
        break;
    case EVENT_RECALLED:
        locks_recall(&core->locks, event->voter_record);
        break;
    case EVENT_RECORDED:
        locks_recorded(&core->locks, event->writes);
        break;
    case EVENT_SURVEY:
        survey_start(&core->overlay);
        break;
    case EVENT_KEPT:
        unsettled_keep(&core->worker, event->result);
        break;
    case EVENT_RECOVERED:
        timeline_recover(&core->outbox.timeline, event->recovery);
        coordinator_recover(&core->coordinator, event->recovery);
        locks_recover(&core->locks, event->recovery);
        break;
    case EVENT_CAPACITY:
        overlay_describe(&core->overlay, event->capacity);
        locks_describe(&core->locks, event->capacity);
        worker_set_capacity(&core->worker, event->capacity);
        break;
    case EVENT_PREPARED:
    case EVENT_CHUNK:
    case EVENT_EXITED:
    case EVENT_RUNNING:
    case EVENT_PROBED:
    case EVENT_MEMORY:
    case EVENT_UNPAUSED:
    case EVENT_OVERLOAD:
    case EVENT_STRAIN:
    case EVENT_OWNER:
        handle_for_worker(&core->worker, event);
        break;
    case EVENT_ANSWERED:
        broadcasts_answered(&core->broadcasts, event->answered.broadcast, event->answered.result);
        break;
    case EVENT_BLOB_WANTED:
        blob_source_want(&core->blob_source, event->wanted.id, event->wanted.blob,
                         event->wanted.origin);
        break;
    case EVENT_BLOB_ENDED:
        blob_source_end(&core->blob_source, event->ended.id, event->ended.stored);
        break;
    case EVENT_HOLDER_FAILED:
        blob_source_holder_failed(&core->blob_source, &event->failed);
        break;
    case EVENT_COMMITTED:
        outbox_committed(&core->outbox, event->writes);
        retention_committed(&core->coordinator.retention, &core->outbox);
        break;
    case EVENT_ADMISSION:
        outbox_write(&core->outbox,
                     LEDGER_WRITE(ADMISSION, admission, proto_borrow(event->admission)), true);
        break;
    case EVENT_COMPARED:
    case EVENT_UNFETCHED:
    case EVENT_DISK:
    case EVENT_CAN_CUT:
    case EVENT_CUT:
    case EVENT_LOADED:
    case EVENT_REPLICATED:
        handle_for_coordinator(&core->coordinator, event);
        break;
    }
}

/* Lets every role act until none has anything left to say to another. It stops early if the client
 * on this node has been told something, since its answer may rule out what would come next. The
 * worker moves last for the same reason. */
static void settle(struct core *core)
{
    struct outbox *outbox = &core->outbox;
    do {
        for (Wire__Message *message; (message = deque_pop_front(&outbox->inbox));
             proto_free(message))
            route(core, message);
        if (outbox->told)
            return;
        outbox->wake_ms = NEVER;
        overlay_advance(&core->overlay);
        broadcasts_advance(&core->broadcasts);
        coordinator_advance(&core->coordinator);
        locks_advance(&core->locks);
        blob_source_advance(&core->blob_source);
        directory_advance(&core->directory);
        if (outbox->inbox.count == 0 && !outbox->told)
            worker_advance(&core->worker);
    } while (outbox->inbox.count > 0);
}

struct effects *core_step(struct core *core, const struct event *event)
{
    struct outbox *outbox = &core->outbox;
    assert(!core->stepping);
    core->stepping = true;
    outbox->now_ms = event->now_ms;
    unsettled_gather(&core->worker, event->more);
    handle(core, event);
    if (!event->more)
        settle(core);
    if (event->pins)
        retention_drop_pins(&core->coordinator.retention, &core->outbox, event->pins);
    if (!outbox->told && core->timer_ms != outbox->wake_ms) {
        core->timer_ms = outbox->wake_ms;
        outbox_emit(outbox, &(struct effect){EFFECT_WAKE, .at_ms = core->timer_ms});
    }
    core->stepping = false;
    return &outbox->effects;
}

void core_drive(struct core *core, const struct event *event, effect_handler *handler,
                void *context)
{
    struct outbox *outbox = &core->outbox;
    effects_perform(core_step(core, event), handler, context);
    while (outbox->told && !outbox->effects.performing)
        effects_perform(core_step(core, &(struct event){EVENT_CONTINUE, .now_ms = outbox->now_ms}),
                        handler, context);
}

bool inspect_member(const struct core *core, size_t index, struct inspect_member *member)
{
    return explain_member(&core->coordinator, index, member);
}

bool inspect_share(const struct core *core, size_t index, uint64_t now_ms, Wire__Usage *usage)
{
    return explain_share(&core->coordinator, index, now_ms, usage);
}

bool inspect_is_needed(const struct core *core, uint64_t node)
{
    const Wire__Roster *roster = core->locks.quorums.roster;
    for (size_t i = 0; roster && i < roster->n_voters; i++)
        if (roster->voters[i] == node)
            return true;
    const struct member *member = member_find(&core->coordinator, node);
    return member && member->state != MEMBER_LOST;
}

const char *inspect_name(const struct core *core, uint64_t node)
{
    const struct member *member = member_find(&core->coordinator, node);
    return member ? member->hello->name : NULL;
}

bool inspect_is_lent(const struct core *core, uint64_t job, uint64_t node)
{
    const struct job *found = coordinator_job(&core->coordinator, job);
    return found && job_worker_any_behind(found, &core->overlay, node);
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
    return inspect_why_of(core, job, INSPECT_WHY_ALL, reasons);
}

bool inspect_why_of(const struct core *core, uint64_t job, unsigned kinds, struct words *reasons)
{
    return staged_job_explain(&core->coordinator, job, kinds, reasons);
}

void core_free(struct core *core)
{
    if (!core)
        return;
    broadcasts_free(&core->broadcasts);
    blob_source_free(&core->blob_source);
    directory_free(&core->directory);
    locks_free(&core->locks);
    coordinator_free(&core->coordinator);
    worker_free(&core->worker);
    overlay_free(&core->overlay);
    outbox_free(&core->outbox);
    free(core);
}

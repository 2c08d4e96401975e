/* Leads a search. It drives the root lender with the clock, signals and the checkpoint's file. */
#include "api/search/checkpoint.h"
#include "api/search/interruption.h"
#include "api/search/thread_pool.h"
#include "base/console.h"
#include "host/clock.h"
#include "host/machine.h"
#include "host/slurm/launcher.h"
#include "host/slurm/slurm_deadline.h"
#include "protocol/search/root_lender.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

struct leader {
    muster_search *search;
    struct thread_pool thread_pool;
    struct checkpoint checkpoint; /* its path is NULL if there is none */
    struct interruption interruption;
    struct slurm_deadline slurm_deadline;
    struct root_lender root_lender;
    struct work_set work_set; /* before and after the root lender has it */
    uint64_t limit_ms;
    const char *suspension; /* its cause, once it has begun */
    bool failed;
    struct error error;
};

static void on_send(void *context, uint32_t to, const struct steal_msg *steal_msg)
{
    struct leader *leader = context;
    thread_pool_post(&leader->thread_pool,
                     search_steal_msg_note(&leader->search->kind, to, steal_msg));
}

static void on_save(void *context, const struct work_set *work_set)
{
    struct leader *leader = context;
    struct error later;
    if (!checkpoint_save(&leader->checkpoint, work_set, leader->failed ? &later : &leader->error))
        leader->failed = true;
}

static void hear(struct leader *leader, const Wire__SearchNote *note)
{
    struct steal_msg steal_msg;
    if (note->roster)
        root_lender_set_roster(&leader->root_lender, search_unpack_roster(note->roster));
    else if (note->body_case == WIRE__SEARCH_NOTE__BODY_TROUBLE)
        leader->failed = !fail(&leader->error, "%s", note->trouble);
    else if (note->body_case == WIRE__SEARCH_NOTE__BODY_STEAL_MSG &&
             search_unpack_steal_msg(&leader->search->kind, note->steal_msg, &steal_msg))
        root_lender_receive(&leader->root_lender, &steal_msg, clock_steady_ms());
    else
        leader->failed = !fail(&leader->error, "the processes differ in their subtasks or totals");
}

static bool is_slurm_deadline(struct slurm_deadline *slurm_deadline)
{
    const enum slurm_deadline_state state = slurm_deadline_check(slurm_deadline);
    if (state == SLURM_DEADLINE_UNKNOWN)
        console_say("%s", slurm_deadline->trouble.text);
    return state == SLURM_DEADLINE_DUE;
}

static const char *find_suspension(struct leader *leader, uint64_t now_ms)
{
    if (now_ms >= leader->limit_ms)
        return "at its time limit";
    if (leader->checkpoint.path && interruption_has_come())
        return "by a signal";
    return is_slurm_deadline(&leader->slurm_deadline) ? "before Slurm's time limit" : NULL;
}

static void watch_clock(struct leader *leader, const struct channel *channel)
{
    const uint64_t now_ms = clock_steady_ms();
    if (!leader->suspension && (leader->suspension = find_suspension(leader, now_ms)))
        root_lender_suspend(&leader->root_lender);
    root_lender_advance(&leader->root_lender, now_ms, channel && channel->cut_off);
}

/* A launcher starts a rank for each core, unless it was told otherwise. */
static uint32_t usual_slots(const muster_search *search)
{
    const uint32_t cpus = MAX(launcher_number("SLURM_CPUS_PER_TASK"), 1);
    return MIN(search->ranks ? cpus : machine_cpus(), SEARCH_MAX_SLOTS);
}

/* Outside a pool, every process has its slots from the start. */
static void start_slots(struct leader *leader)
{
    muster_search *search = leader->search;
    const struct search_options *options = &search->options;
    struct buffer arguments = {0};
    channel_list_arguments(search, &arguments);
    Wire__SearchStart start = WIRE__SEARCH_START__INIT;
    start.policy = options->policy;
    start.slots = options->slots ? options->slots : usual_slots(search);
    start.checkpointed = options->checkpoint != NULL;
    start.shared = (ProtobufCBinaryData){search->shared_size, proto_borrow(search->shared)};
    start.arguments = (ProtobufCBinaryData){arguments.size, (uint8_t *)arguments.data};
    Wire__SearchNote note = *SEARCH_NOTE(START, start, &start);
    note.run = search->run;
    if (search->ranks)
        channel_pass_down(search->ranks, &note);
    thread_pool_start(&leader->thread_pool, &start, NULL);
    buffer_free(&arguments);
    root_lender_set_roster(&leader->root_lender, (struct stealer_roster){.count = 1});
}

static void conduct(struct leader *leader, struct channel *channel)
{
    const struct search_options *options = &leader->search->options;
    const uint64_t now_ms = clock_steady_ms();
    leader->limit_ms = options->limit_ms ? now_ms + options->limit_ms : UINT64_MAX;
    root_lender_init(&leader->root_lender,
                     &(struct root_lender_terms){&leader->search->kind, leader, on_send, on_save,
                                                 options->checkpoint ? options->checkpoint_ms : 0,
                                                 options->pool ? ROOT_LENDER_POOL_AUDIT_MS : 0},
                     leader->work_set, now_ms);
    leader->failed =
        !thread_pool_open(&leader->thread_pool, leader->search, channel, &leader->error);
    if (!leader->failed && !options->pool)
        start_slots(leader);
    while (!leader->failed && !root_lender_is_over(&leader->root_lender)) {
        Wire__SearchNote *note = thread_pool_next(&leader->thread_pool);
        if (note)
            hear(leader, note);
        else
            watch_clock(leader, channel);
        proto_free(note);
    }
    leader->work_set = root_lender_end(&leader->root_lender);
    thread_pool_close(&leader->thread_pool);
}

static bool prepare(struct leader *leader, const void *root, struct error *error)
{
    const muster_search *search = leader->search;
    if (search->mistake)
        return fail(error, "%s", search->mistake);
    if (search->shared_size > SEARCH_MAX_SHARED_BYTES)
        return fail(error, "the shared data passes the limit of 512 MiB");
    if (search->options.pool && search->ranks)
        return fail(error, "a search runs either under MPI or with --pool, not both");
    work_set_add(&search->kind, &leader->work_set,
                 &(struct work_set){proto_borrow(root), .count = 1});
    if (!search->options.checkpoint)
        return true;
    interruption_watch(&leader->interruption);
    slurm_deadline_open(&leader->slurm_deadline, SLURM_DEADLINE_USUAL_MARGIN);
    return checkpoint_open(&leader->checkpoint, search, root, &leader->work_set, error) &&
           checkpoint_save(&leader->checkpoint, &leader->work_set, error);
}

static Wire__SearchEnd *conclude(struct leader *leader)
{
    if (leader->failed)
        return search_new_end(MUSTER_SEARCH_FAILED, leader->error.text);
    const char *path = leader->checkpoint.path;
    struct error *reason = &leader->error;
    enum muster_search_outcome outcome = MUSTER_SEARCH_COMPLETE;
    if (leader->work_set.stopped) {
        outcome = MUSTER_SEARCH_STOPPED;
        error_format(reason, "a subtask stopped the search");
    } else if (leader->work_set.count) {
        outcome = MUSTER_SEARCH_SUSPENDED;
        error_format(reason, "the search was suspended %s; %s%s", leader->suspension,
                     path ? "run it again to resume from " : "it had no --checkpoint",
                     path ? path : "");
    }
    Wire__SearchEnd *end = search_new_end(outcome, reason->text);
    const size_t size = leader->search->kind.total_bytes;
    const void *total = leader->work_set.total ? leader->work_set.total : leader->search->identity;
    end->total = (ProtobufCBinaryData){size, (void *)alloc_bytes(total, size)};
    return end;
}

Wire__SearchEnd *search_lead(muster_search *search, const void *root)
{
    struct leader leader = {.search = search};
    leader.failed = !prepare(&leader, root, &leader.error);
    const bool has_work = !leader.failed && leader.work_set.count && !leader.work_set.stopped;
    if (has_work && search->options.pool) {
        struct channel *room = channel_host(search, &leader.error);
        leader.failed = !room;
        if (room) {
            conduct(&leader, room);
            room->close(room);
        }
    } else if (has_work) {
        conduct(&leader, search->ranks);
    }
    Wire__SearchNote note = *SEARCH_NOTE(END, end, conclude(&leader));
    note.run = search->run;
    if (search->ranks)
        channel_pass_down(search->ranks, &note);
    interruption_end(&leader.interruption);
    slurm_deadline_close(&leader.slurm_deadline);
    work_set_clear(&leader.work_set);
    free(leader.checkpoint.path);
    return note.end;
}

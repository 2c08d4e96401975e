/* Leads a search, as its root lender. It lends the whole search to the first peer, and keeps the
 * latest statement of that loan, which is both the checkpoint and what it lends again if that
 * peer is lost. */
#include "api/search/checkpoint.h"
#include "api/search/helper_list.h"
#include "api/search/interruption.h"
#include "api/search/thread_pool.h"
#include "base/console.h"
#include "host/clock.h"
#include "host/machine.h"
#include "host/slurm/launcher.h"
#include "host/slurm/slurm_deadline.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

/* In a pool, an audit bounds what a lost helper takes with it. */
enum { POOL_AUDIT_MS = 1000 };

#define NO_DEADLINE UINT64_MAX

struct leader {
    muster_search *search;
    struct thread_pool thread_pool;
    struct checkpoint checkpoint; /* its path is NULL if there is none */
    struct interruption interruption;
    struct slurm_deadline slurm_deadline;
    Wire__SearchStart start;
    struct helper_list helper_list; /* in a pool */
    struct work_set work_set;
    uint64_t loan;
    uint32_t borrower; /* VICTIM_NONE while the search is not lent */
    bool auditing;
    uint64_t audit_ms;
    uint64_t save_ms;
    uint64_t limit_ms;
    const char *suspension; /* its cause, once it has begun */
    bool failed;
    struct error error;
};

static void tell_borrower(struct leader *leader, struct steal_msg steal_msg)
{
    steal_msg.from = STEALER_ROOT_LENDER;
    steal_msg.loan = leader->loan;
    thread_pool_post(&leader->thread_pool,
                     search_steal_msg_note(&leader->search->kind, leader->borrower, &steal_msg));
}

static bool is_finished(const struct leader *leader)
{
    return !leader->work_set.count || leader->work_set.stopped;
}

static bool is_over(const struct leader *leader)
{
    return leader->failed ||
           (leader->borrower == VICTIM_NONE && (is_finished(leader) || leader->suspension));
}

static void lend(struct leader *leader)
{
    const bool pool = leader->search->options.pool;
    if (leader->borrower != VICTIM_NONE || (pool && !leader->helper_list.started))
        return;
    leader->borrower = pool ? leader->helper_list.members[0] : 0;
    leader->loan = (uint64_t)STEALER_ROOT_LENDER << 32 | (uint32_t)(leader->loan + 1);
    leader->auditing = false;
    tell_borrower(leader, (struct steal_msg){STEAL_MSG_GIFT, .work_set = leader->work_set});
}

static void save(struct leader *leader)
{
    struct error later;
    if (leader->checkpoint.path && !checkpoint_save(&leader->checkpoint, &leader->work_set,
                                                    leader->failed ? &later : &leader->error))
        leader->failed = true;
}

static void hear_borrower(struct leader *leader, const Wire__StealMsg *wire)
{
    struct steal_msg steal_msg;
    if (!search_unpack_steal_msg(&leader->search->kind, wire, &steal_msg)) {
        leader->failed = !fail(&leader->error, "the processes differ in their subtasks or totals");
        return;
    }
    if (steal_msg.from != leader->borrower || steal_msg.loan != leader->loan ||
        steal_msg.kind == STEAL_MSG_ALARM)
        return;
    work_set_clear(&leader->work_set);
    work_set_add(&leader->search->kind, &leader->work_set, &steal_msg.work_set);
    leader->auditing = false;
    const uint64_t now_ms = clock_steady_ms();
    if (steal_msg.kind == STEAL_MSG_REPAY) {
        leader->borrower = VICTIM_NONE;
    } else if (now_ms >= leader->save_ms || leader->suspension) {
        save(leader);
        leader->save_ms = now_ms + leader->search->options.checkpoint_ms;
    }
}

static void remove_helper(struct leader *leader, uint32_t member)
{
    helper_list_remove(&leader->helper_list, member);
    if (!member || member == leader->borrower)
        leader->borrower = VICTIM_NONE;
}

static void hear(struct leader *leader, const Wire__SearchNote *note)
{
    if (note->body_case == WIRE__SEARCH_NOTE__BODY_STEAL_MSG)
        hear_borrower(leader, note->steal_msg);
    else if (note->body_case == WIRE__SEARCH_NOTE__BODY_ENTERED)
        helper_list_add(&leader->helper_list, note->entered);
    else if (note->body_case == WIRE__SEARCH_NOTE__BODY_LEFT)
        remove_helper(leader, note->left);
    else if (note->body_case == WIRE__SEARCH_NOTE__BODY_TROUBLE)
        leader->failed = !fail(&leader->error, "%s", note->trouble);
}

static void audit(struct leader *leader)
{
    if (!leader->auditing)
        tell_borrower(leader, (struct steal_msg){.kind = STEAL_MSG_AUDIT});
    leader->auditing = true;
}

static bool is_slurm_deadline(struct slurm_deadline *slurm_deadline)
{
    const enum slurm_deadline_state state = slurm_deadline_check(slurm_deadline);
    if (state == SLURM_DEADLINE_UNKNOWN)
        console_say("%s", slurm_deadline->trouble.text);
    return state == SLURM_DEADLINE_DUE;
}

static void watch_clock(struct leader *leader)
{
    const uint64_t now_ms = clock_steady_ms();
    const bool lent = leader->borrower != VICTIM_NONE;
    if (leader->suspension)
        return;
    if (now_ms >= leader->limit_ms)
        leader->suspension = "at its time limit";
    else if (leader->checkpoint.path && interruption_has_come())
        leader->suspension = "by a signal";
    else if (is_slurm_deadline(&leader->slurm_deadline))
        leader->suspension = "before Slurm's time limit";
    if (lent && leader->suspension) {
        /* A recall waits for the running subtasks, and the process may be killed before they end.
         */
        if (leader->checkpoint.path)
            audit(leader);
        tell_borrower(leader, (struct steal_msg){.kind = STEAL_MSG_RECALL});
    } else if (lent && now_ms >= MIN(leader->audit_ms, leader->save_ms)) {
        audit(leader);
        if (leader->audit_ms != NO_DEADLINE)
            leader->audit_ms = now_ms + POOL_AUDIT_MS;
    }
}

/* A launcher starts a rank for each core, unless it was told otherwise. */
static uint32_t usual_slots(const muster_search *search)
{
    const uint32_t cpus = MAX(launcher_number("SLURM_CPUS_PER_TASK"), 1);
    return MIN(search->ranks ? cpus : machine_cpus(), SEARCH_MAX_SLOTS);
}

static void begin(struct leader *leader)
{
    muster_search *search = leader->search;
    const struct search_options *options = &search->options;
    const uint64_t now_ms = clock_steady_ms();
    leader->limit_ms = options->limit_ms ? now_ms + options->limit_ms : NO_DEADLINE;
    leader->save_ms = options->checkpoint ? now_ms + options->checkpoint_ms : NO_DEADLINE;
    leader->audit_ms = options->pool ? now_ms + POOL_AUDIT_MS : NO_DEADLINE;
    Wire__SearchStart *start = &leader->start;
    start->policy = options->policy;
    start->slots = 1;
    if (options->pool)
        return;
    start->slots = options->slots ? options->slots : usual_slots(search);
    start->checkpointed = options->checkpoint != NULL;
    start->shared = (ProtobufCBinaryData){search->shared_size, proto_borrow(search->shared)};
    struct buffer arguments = {0};
    channel_list_arguments(search, &arguments);
    Wire__SearchStart told = *start;
    told.arguments = (ProtobufCBinaryData){arguments.size, (uint8_t *)arguments.data};
    Wire__SearchNote note = *SEARCH_NOTE(START, start, &told);
    note.run = search->run;
    if (search->ranks)
        channel_pass_down(search->ranks, &note);
    buffer_free(&arguments);
    thread_pool_start(&leader->thread_pool, start, NULL);
}

static void conduct(struct leader *leader, struct channel *channel)
{
    leader->failed =
        !thread_pool_open(&leader->thread_pool, leader->search, channel, &leader->error);
    if (!leader->failed)
        begin(leader);
    while (!is_over(leader)) {
        helper_list_announce(&leader->helper_list, channel, &leader->start);
        lend(leader);
        Wire__SearchNote *note = thread_pool_next(&leader->thread_pool);
        if (note)
            hear(leader, note);
        else
            watch_clock(leader);
        proto_free(note);
    }
    save(leader);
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
    struct leader leader = {
        .search = search, .start = WIRE__SEARCH_START__INIT, .borrower = VICTIM_NONE};
    leader.failed = !prepare(&leader, root, &leader.error);
    if (!is_over(&leader) && search->options.pool) {
        struct channel *room = channel_host(search, &leader.error);
        leader.failed = !room;
        if (room) {
            conduct(&leader, room);
            room->close(room);
        }
    } else if (!is_over(&leader)) {
        conduct(&leader, search->ranks);
    }
    Wire__SearchNote note = *SEARCH_NOTE(END, end, conclude(&leader));
    note.run = search->run;
    if (search->ranks)
        channel_pass_down(search->ranks, &note);
    interruption_end(&leader.interruption);
    slurm_deadline_close(&leader.slurm_deadline);
    work_set_clear(&leader.work_set);
    free(leader.helper_list.members);
    free(leader.checkpoint.path);
    return note.end;
}

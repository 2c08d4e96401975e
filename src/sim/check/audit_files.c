/* Checks that a file is in a node's store whenever that node speaks of it, or commits it. */
#include "sim/cluster/computer.h"
#include "sim/cluster/run.h"
#include "sim/cluster/user.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <inttypes.h>

void audit_files_sent(const struct computer *sender, const Wire__Message *message)
{
    struct deque blobs = {0};
    if (message->body_case == WIRE__MESSAGE__BODY_RESULT) {
        blobs_of_result(message->result, &blobs);
    } else if (message->body_case == WIRE__MESSAGE__BODY_PIECE && message->piece->result) {
        blobs_of_result(message->piece->result, &blobs);
    } else if (message->body_case == WIRE__MESSAGE__BODY_LOAN) {
        if (message->loan->spec)
            blobs_of_job(message->loan->spec, &blobs);
        for (size_t i = 0; i < message->loan->n_tasks; i++)
            blobs_of_inputs(message->loan->tasks[i], &blobs);
    }
    audit_demand(sender->sim, sim_store_has(sender, blobs),
                 "files: %s sends a task or a result whose files it has released", sender->name);
}

static void note_evidence(struct sim *sim, const Wire__Result *result)
{
    const struct run *run = run_behind(sim, result);
    if (run && run->state == RUN_EXITED && result->cause == WIRE__RESULT__CAUSE__CANCELLED &&
        run->user->gets_files)
        run->sim_task->steering.has_left_file = true;
}

void audit_files_committed(struct sim *sim, const Wire__Write *write)
{
    struct deque blobs = {0};
    if (write->body_case == WIRE__WRITE__BODY_SUBMIT) {
        blobs_of_message(MESSAGE(SUBMIT, submit, write->submit), &blobs);
    } else if (write->body_case == WIRE__WRITE__BODY_OFFER) {
        blobs_of_message(MESSAGE(OFFER, offer, write->offer), &blobs);
    } else if (write->body_case == WIRE__WRITE__BODY_EVIDENCE) {
        note_evidence(sim, write->evidence);
        blobs_of_result(write->evidence, &blobs);
    } else if (write->body_case == WIRE__WRITE__BODY_RESULT &&
               (!sim->one_run || write->result->stored)) {
        note_evidence(sim, write->result->result);
        blobs_of_result(write->result->result, &blobs);
        if (write->result->handoff && write->result->handoff->child_task)
            blobs_of_task(write->result->handoff->child_task, &blobs);
    }
    audit_demand(sim, sim_store_has(sim->hub, blobs),
                 "files: the hub commits a job, a task or a result whose files it lacks");
}

void audit_files_kept(const struct user *user)
{
    struct sim *sim = user->computer.sim;
    if (!user->gets_files || user->stage.transient || user->record.removed || user->orphaned ||
        sim->one_run)
        return;
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        if (!user->sim_tasks[i].done_run && !user->sim_tasks[i].steering.has_left_file)
            continue;
        Wire__File *file = sim_store_new_file(USER_RETURNED_FILE, user->spec.token, i + 1);
        struct deque blobs = {0};
        deque_push_back(&blobs, file->blob);
        audit_demand(sim, sim_store_has(sim->hub, blobs),
                     "files: the hub has lost what task %" PRIu64 ".%" PRIu64 " returned",
                     user->job, i + 1);
        proto_free(file);
    }
}

#include "wire/validate.h"

#include "base/units.h"
#include "wire/flow.h"
#include "wire/lock_request.h"
#include "wire/message.h"
#include "wire/quorum.h"
#include "wire/range.h"
#include "wire/result.h"
#include "wire/spans.h"

#include <string.h>

enum {
    WORKER = 1 << VALIDATE_WORKER,
    USER = 1 << VALIDATE_USER,
    COORDINATOR = 1 << VALIDATE_COORDINATOR,
    LOCAL = 1 << VALIDATE_LOCAL
};

static const unsigned char senders_of[] = {
    [WIRE__MESSAGE__BODY_SUBMIT] = USER,
    [WIRE__MESSAGE__BODY_OFFER] = USER,
    [WIRE__MESSAGE__BODY_STEER] = USER,
    [WIRE__MESSAGE__BODY_REQUEST] = USER | WORKER,
    [WIRE__MESSAGE__BODY_HELLO] = USER | WORKER,
    [WIRE__MESSAGE__BODY_RESULT] = WORKER,
    [WIRE__MESSAGE__BODY_RESULTS] = WORKER,
    [WIRE__MESSAGE__BODY_CHUNK] = WORKER,
    [WIRE__MESSAGE__BODY_STARTED] = WORKER,
    [WIRE__MESSAGE__BODY_PEEK] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_PIPED] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_GOODBYE] = USER | WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_TRANSFER] = USER | WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_INVENTORY] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_OVERLAY] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_TUNNEL] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_THEFT] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_DIRECTORY] = WORKER | COORDINATOR | LOCAL,
    [WIRE__MESSAGE__BODY_REVOKED] = COORDINATOR,
    [WIRE__MESSAGE__BODY_PEER_GRANT] = COORDINATOR,
    [WIRE__MESSAGE__BODY_POLL] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_LOCK_REQUEST] = USER | WORKER | LOCAL,
    [WIRE__MESSAGE__BODY_BROADCAST] = USER,
    [WIRE__MESSAGE__BODY_BROADCAST_STEP] = WORKER | COORDINATOR,
    [WIRE__MESSAGE__BODY_FINDINGS] = COORDINATOR,
    [WIRE__MESSAGE__BODY_STORED] = COORDINATOR,
    [WIRE__MESSAGE__BODY_STEERED] = COORDINATOR,
    [WIRE__MESSAGE__BODY_RESPONSE] = COORDINATOR,
    [WIRE__MESSAGE__BODY_WELCOME] = COORDINATOR,
    [WIRE__MESSAGE__BODY_LOAN] = COORDINATOR,
    [WIRE__MESSAGE__BODY_RECALL] = COORDINATOR,
    [WIRE__MESSAGE__BODY_SETTLED] = COORDINATOR,
    [WIRE__MESSAGE__BODY_RESEND] = COORDINATOR,
    [WIRE__MESSAGE__BODY_PROCEED] = COORDINATOR,
    [WIRE__MESSAGE__BODY_OVERRIDES] = COORDINATOR,
};

static bool validate_job(const Wire__Job *spec, struct error *error)
{
    if (!spec || !spec->syntax)
        return fail(error, "a job lacks its command");
    if (spec->agree > VALIDATE_MAX_COPIES || spec->copies > VALIDATE_MAX_COPIES)
        return fail(error, "a job asks for more than %d copies of a task", VALIDATE_MAX_COPIES);
    if (spec->as_one && (!spec->together || !spec->needs_total || spec->stage || spec->balance ||
                         quorum_duplicates(spec)))
        return fail(error, "a job's tasks cannot run together on its terms");
    if (spec->graph ? spec->together || spec->stage || spec->balance || quorum_duplicates(spec)
                    : spec->open)
        return fail(error, "a job cannot take tasks of their own kind on its terms");
    if (spec->n_after + spec->n_after_any > VALIDATE_MAX_AFTER)
        return fail(error, "a job comes after more than %d others", VALIDATE_MAX_AFTER);
    if (strlen(spec->name) > VALIDATE_MAX_NAME_BYTES || (spec->max_running && spec->together))
        return fail(error, "a job cannot have that name or that cap");
    if (spec->n_needs > VALIDATE_MAX_RESOURCES)
        return fail(error, "a job needs more than %d kinds of resource", VALIDATE_MAX_RESOURCES);
    return wire__job__get_packed_size(spec) <= VALIDATE_MAX_JOB_BYTES ||
           fail(error, "a job's command, variables and list of files pass %d bytes",
                VALIDATE_MAX_JOB_BYTES);
}

static bool are_other_stages(const Wire__Stage *stage, const uint32_t *indices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (indices[i] >= stage->count || indices[i] == stage->index)
            return false;
        for (size_t k = 0; k < i; k++)
            if (indices[k] == indices[i])
                return false;
    }
    return true;
}

static bool is_in_place(const Wire__Submit *submit, size_t index)
{
    const Wire__Stage *stage = submit_stage(submit, index)->stage;
    if (!stage || stage->index != index || stage->count != submit_stage_count(submit) ||
        stage->count > VALIDATE_MAX_STAGES ||
        !are_other_stages(stage, stage->after, stage->n_after) ||
        !are_other_stages(stage, stage->child_stages, stage->n_child_stages) ||
        !are_other_stages(stage, &stage->parent, stage->feed == WIRE__STAGE__FEED__EACH))
        return false;
    for (size_t i = 0; i < stage->n_child_stages; i++) {
        const Wire__Stage *child_stage = submit_stage(submit, stage->child_stages[i])->stage;
        if (!child_stage || child_stage->feed != WIRE__STAGE__FEED__EACH ||
            child_stage->parent != index)
            return false;
    }
    return true;
}

static bool validate_submit(const Wire__Submit *submit, struct error *error)
{
    for (size_t i = 0; i < submit_stage_count(submit); i++) {
        if (!validate_job(submit_stage(submit, i), error))
            return false;
        if ((submit->spec->stage || submit->n_later_stages) && !is_in_place(submit, i))
            return fail(error, "a job's stages do not fit together");
    }
    return true;
}

static bool validate_output(const Wire__Output *output, bool may_be_blob, struct error *error);

static bool validate_tasks(Wire__Task *const *tasks, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!range_check_task(tasks[i]))
            return fail(error, "a range of tasks is malformed");
        if (tasks[i]->spec && tasks[i]->spec->n_needs > VALIDATE_MAX_RESOURCES)
            return fail(error, "a task needs more than %d kinds of resource",
                        VALIDATE_MAX_RESOURCES);
        if (tasks[i]->n_input)
            return fail(error, "a task names a file of another machine as its input");
        if (tasks[i]->input_data.len > VALIDATE_MAX_INLINE_BYTES)
            return fail(error, "a task's input passes %d bytes, and is no blob",
                        VALIDATE_MAX_INLINE_BYTES);
        for (size_t k = 0; k < flow_count_inputs(tasks[i]); k++)
            if (!validate_output(flow_of(tasks[i])->inputs[k]->value, true, error))
                return false;
        if (wire__task__get_packed_size(tasks[i]) > VALIDATE_MAX_TASK_BYTES)
            return fail(error, "a task's arguments and list of files pass %d bytes",
                        VALIDATE_MAX_TASK_BYTES);
    }
    return true;
}

static bool validate_offer(const Wire__Offer *offer, struct error *error)
{
    if (offer->earlier_failures > UNITS_MAX)
        return fail(error, "an offer counts too many earlier failures");
    if (offer->amendment && offer->amendment->spec && !validate_job(offer->amendment->spec, error))
        return false;
    return validate_tasks(offer->tasks, offer->n_tasks, error);
}

static bool validate_output(const Wire__Output *output, bool may_be_blob, struct error *error)
{
    if (!output)
        return true;
    const bool whole = output->blob ? may_be_blob && output->blob->size == output->size
                                    : output->data.len == output->size;
    return (whole && !output->path[0] && !output->offset &&
            output->data.len <= VALIDATE_MAX_INLINE_BYTES) ||
           fail(error, "a task's output is malformed");
}

static bool validate_result(const Wire__Result *result, struct error *error)
{
    for (size_t i = 0; i <= result->n_copies; i++) {
        const Wire__Result *copy = result_copy(result, i);
        if (copy->out_end.len > RESULT_END_BYTES || copy->err_end.len > RESULT_END_BYTES)
            return fail(error, "the end of a task's output is too long");
        if (!validate_output(copy->out, true, error) || !validate_output(copy->err, true, error))
            return false;
    }
    return range_check_result(result) || fail(error, "the result of a range is malformed");
}

static bool validate_own_result(const Wire__Result *result, struct error *error)
{
    if (result->n_copies || result->n_voters || result->n_dissenters || result->n_broken_hosts)
        return fail(error, "a worker's result speaks for other nodes");
    if (result->fingerprint.len || result->cause == WIRE__RESULT__CAUSE__REUSED)
        return fail(error, "a worker's result says what only the coordinator decides");
    return validate_result(result, error);
}

static bool validate_results(const Wire__Results *batch, struct error *error)
{
    for (size_t i = 0; i < batch->n_results; i++) {
        if (!validate_own_result(batch->results[i], error))
            return false;
        if (!result_is_inline(batch->results[i]))
            return fail(error, "a result in a batch has files");
    }
    return true;
}

static bool validate_overrides(const Wire__Overrides *overrides, struct error *error)
{
    return (overrides && overrides->timeout_ms <= UNITS_MAX && overrides->timeout_percent >= 0 &&
            overrides->timeout_percent <= (double)UNITS_MAX) ||
           fail(error, "a job's new values are malformed");
}

static bool validate_steer(const Wire__Steer *steer, struct error *error)
{
    if (!spans_check((struct spans){steer->spans, steer->n_spans}) ||
        steer->stage_index >= VALIDATE_MAX_STAGES)
        return fail(error, "a list of tasks is malformed");
    return steer->action != WIRE__STEER__ACTION__SET || validate_overrides(steer->overrides, error);
}

static bool validate_peek(const Wire__Peek *peek, enum validate_sender sender, struct error *error)
{
    bool sound = peek->is_answer != (sender == VALIDATE_COORDINATOR) &&
                 peek->n_excerpts <= VALIDATE_MAX_EXCERPTS &&
                 peek->max_bytes <= VALIDATE_MAX_PEEK_BYTES;
    size_t bytes = 0;
    for (size_t i = 0; sound && i < peek->n_excerpts; i++) {
        sound = !peek->excerpts[i]->task;
        bytes += peek->excerpts[i]->out.len + peek->excerpts[i]->err.len;
    }
    return (sound && bytes <= (peek->is_answer ? VALIDATE_MAX_PEEK_BYTES : 0)) ||
           fail(error, "a message about live output is malformed");
}

static bool validate_response(const Wire__Response *response, struct error *error)
{
    for (size_t i = 0; i < response->n_outcomes; i++) {
        const Wire__Outcome *outcome = response->outcomes[i];
        if (!outcome->task || !outcome->result || outcome->task->count != outcome->result->count)
            return fail(error, "an outcome lacks its task or its result");
        if (!validate_tasks(&outcome->task, 1, error) || !validate_result(outcome->result, error))
            return false;
    }
    for (size_t i = 0; i < response->n_tasks; i++) {
        if (!response->tasks[i]->task)
            return fail(error, "a row of a job's list lacks its task");
        if (!validate_tasks(&response->tasks[i]->task, 1, error))
            return false;
    }
    for (size_t i = 0; i < response->n_excerpts; i++)
        if (response->excerpts[i]->task && !validate_tasks(&response->excerpts[i]->task, 1, error))
            return false;
    return !response->spec || validate_job(response->spec, error);
}

static bool validate_hello(const Wire__Hello *hello, struct error *error)
{
    Wire__Hello kept = *hello;
    kept.n_claims = kept.n_jobs = kept.n_job_digests = 0;
    return (wire__hello__get_packed_size(&kept) <= VALIDATE_MAX_HELLO_BYTES &&
            hello->slots <= VALIDATE_MAX_SLOTS && hello->n_resources <= VALIDATE_MAX_RESOURCES &&
            hello->n_claims <= VALIDATE_MAX_CLAIMS && hello->n_jobs <= VALIDATE_MAX_CLAIMS &&
            hello->n_job_digests == hello->n_jobs &&
            strlen(hello->name) <= VALIDATE_MAX_NAME_BYTES &&
            strlen(hello->version) <= VALIDATE_MAX_NAME_BYTES &&
            strlen(hello->account) <= VALIDATE_MAX_NAME_BYTES &&
            strlen(hello->address) <= VALIDATE_MAX_NAME_BYTES) ||
           fail(error, "a worker's slots, resources, loans or name pass their limits");
}

static bool validate_welcome(const Wire__Welcome *welcome, struct error *error)
{
    bool sound = welcome->n_void_counts == welcome->n_void_leases;
    for (size_t i = 0; sound && i < welcome->n_void_counts; i++)
        sound = welcome->void_counts[i] <= RANGE_MAX_TASKS;
    return sound || fail(error, "a list of void leases is malformed");
}

static bool validate_broadcast(const Wire__Broadcast *broadcast, struct error *error)
{
    if (strlen(broadcast->command) > VALIDATE_MAX_COMMAND_BYTES)
        return fail(error, "the command passes the limit of %d bytes", VALIDATE_MAX_COMMAND_BYTES);
    return broadcast->timeout_ms <= UNITS_MAX || fail(error, "the timeout is too long");
}

static bool validate_directory(const Wire__Directory *word, enum validate_sender sender,
                               struct error *error)
{
    for (size_t i = 0; i < word->n_notices; i++)
        if (wire__notice__get_packed_size(word->notices[i]) > VALIDATE_MAX_NOTICE_BYTES)
            return fail(error, "a notice passes %d bytes", VALIDATE_MAX_NOTICE_BYTES);
    return (sender == VALIDATE_LOCAL) == (word->kind == WIRE__DIRECTORY__KIND__OFFER ||
                                          word->kind == WIRE__DIRECTORY__KIND__FIND ||
                                          word->kind == WIRE__DIRECTORY__KIND__GRID ||
                                          word->kind == WIRE__DIRECTORY__KIND__WITHDRAW) ||
           fail(error, "a program may only offer and find services, and only at its own node");
}

bool validate_message(const Wire__Message *message, enum validate_sender sender,
                      struct error *error)
{
    const size_t kind = message->body_case;
    const unsigned senders = kind < COUNT_OF(senders_of) ? senders_of[kind] : 0;
    if (sender == VALIDATE_WORKER && senders == USER)
        return fail(error, "a worker may not submit or steer jobs, nor run each or --probe; that "
                           "takes a user's token");
    if (sender == VALIDATE_LOCAL && !(senders & LOCAL))
        return fail(error, "a confined task has no login; it may only use locks, values, services, "
                           "searches and messages");
    if (!(senders & 1U << sender))
        return fail(error, "a message of kind %zu is not this peer's to send", kind);
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_SUBMIT:
        return validate_submit(message->submit, error);
    case WIRE__MESSAGE__BODY_OFFER:
        return validate_offer(message->offer, error);
    case WIRE__MESSAGE__BODY_LOAN:
        return (!message->loan->spec || validate_job(message->loan->spec, error)) &&
               validate_tasks(message->loan->tasks, message->loan->n_tasks, error);
    case WIRE__MESSAGE__BODY_THEFT:
        if (message->theft->steal_peers_count > VALIDATE_MAX_CLAIMS ||
            message->theft->n_tasks > VALIDATE_MAX_CLAIMS ||
            message->theft->n_claims > VALIDATE_MAX_CLAIMS)
            return fail(error, "a theft names too many workers or tasks");
        return validate_tasks(message->theft->tasks, message->theft->n_tasks, error);
    case WIRE__MESSAGE__BODY_STEER:
        return validate_steer(message->steer, error);
    case WIRE__MESSAGE__BODY_OVERRIDES:
        return validate_overrides(message->overrides, error);
    case WIRE__MESSAGE__BODY_PEEK:
        return validate_peek(message->peek, sender, error);
    case WIRE__MESSAGE__BODY_PIPED:
        return (message->piped->seq && message->piped->attempt &&
                message->piped->data.len <=
                    (sender == VALIDATE_COORDINATOR ? VALIDATE_MAX_INLINE_BYTES : 0)) ||
               fail(error, "a message about a task's input is malformed");
    case WIRE__MESSAGE__BODY_POLL:
        return lock_request_validate_poll(message->poll, error);
    case WIRE__MESSAGE__BODY_LOCK_REQUEST:
        return lock_request_validate(message->lock_request, error);
    case WIRE__MESSAGE__BODY_BROADCAST:
        return validate_broadcast(message->broadcast, error);
    case WIRE__MESSAGE__BODY_BROADCAST_STEP:
        return !message->broadcast_step->broadcast ||
               validate_broadcast(message->broadcast_step->broadcast, error);
    case WIRE__MESSAGE__BODY_DIRECTORY:
        return validate_directory(message->directory, sender, error);
    case WIRE__MESSAGE__BODY_WELCOME:
        return validate_welcome(message->welcome, error);
    case WIRE__MESSAGE__BODY_HELLO:
        return validate_hello(message->hello, error);
    case WIRE__MESSAGE__BODY_RESULT:
        return validate_own_result(message->result, error);
    case WIRE__MESSAGE__BODY_RESULTS:
        return validate_results(message->results, error);
    case WIRE__MESSAGE__BODY_RESPONSE:
        return validate_response(message->response, error);
    case WIRE__MESSAGE__BODY_CHUNK:
        return validate_output(message->chunk->out, false, error) &&
               validate_output(message->chunk->err, false, error);
    default:
        return true;
    }
}

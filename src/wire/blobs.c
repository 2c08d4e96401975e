#include "wire/blobs.h"

#include "wire/flow.h"
#include "wire/message.h"
#include "wire/result.h"

static void add(Wire__Blob *blob, struct deque *blobs)
{
    if (blob)
        deque_push_back(blobs, blob);
}

static void add_files(Wire__File *const *files, size_t count, struct deque *blobs)
{
    for (size_t i = 0; i < count; i++)
        add(files[i]->blob, blobs);
}

void blobs_of_job(const Wire__Job *spec, struct deque *blobs)
{
    add_files(spec->basefiles, spec->n_basefiles, blobs);
    for (size_t i = 0; i < spec->n_programs; i++)
        add_files(spec->programs[i]->files, spec->programs[i]->n_files, blobs);
}

void blobs_of_task(const Wire__Task *task, struct deque *blobs)
{
    add_files(task->files, task->n_files, blobs);
    add(task->input_blob, blobs);
    const Wire__Flow *flow = flow_of(task);
    for (size_t i = 0; flow && i < flow->n_inputs; i++)
        if (!flow->inputs[i]->task && flow->inputs[i]->value)
            add(flow->inputs[i]->value->blob, blobs);
}

void blobs_of_inputs(const Wire__Task *task, struct deque *blobs)
{
    add_files(task->files, task->n_files, blobs);
    add(task->input_blob, blobs);
    for (size_t i = 0; i < flow_count_inputs(task); i++) {
        const Wire__Input *input = task->spec->flow->inputs[i];
        add(input->value ? input->value->blob : NULL, blobs);
        add_files(input->files, input->n_files, blobs);
    }
}

void blobs_of_result(const Wire__Result *result, struct deque *blobs)
{
    for (size_t i = 0; i <= result->n_copies; i++) {
        const Wire__Result *copy = result_copy(result, i);
        add(copy->out ? copy->out->blob : NULL, blobs);
        add(copy->err ? copy->err->blob : NULL, blobs);
        add_files(copy->files, copy->n_files, blobs);
        add_files(copy->left_files, copy->n_left_files, blobs);
    }
}

void blobs_of_message(const Wire__Message *message, struct deque *blobs)
{
    if (message->body_case == WIRE__MESSAGE__BODY_SUBMIT) {
        for (size_t i = 0; i < submit_stage_count(message->submit); i++)
            blobs_of_job(submit_stage(message->submit, i), blobs);
    } else if (message->body_case == WIRE__MESSAGE__BODY_RESULT) {
        blobs_of_result(message->result, blobs);
    } else if (message->body_case == WIRE__MESSAGE__BODY_OFFER) {
        if (message->offer->amendment && message->offer->amendment->spec)
            blobs_of_job(message->offer->amendment->spec, blobs);
        for (size_t i = 0; i < message->offer->n_tasks; i++)
            blobs_of_task(message->offer->tasks[i], blobs);
    }
}

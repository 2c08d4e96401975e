#include "cli/failures.h"

#include "base/text.h"
#include "input/args.h"
#include "ledger/query.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <sys/param.h>

enum { LISTED_FAILURES = 10, SHOWN_ARGS_BYTES = 100, SHOWN_TROUBLE_BYTES = 400 };

static void list_failure(void *context, const struct query_task *task)
{
    struct buffer *text = context;
    struct buffer args = {0};
    args_join((struct args){task->args, task->args_size}, &args);
    buffer_format(text, "  task %" PRIu64 " (", task->seq);
    text_add_printable(text, buffer_text(&args), SHOWN_ARGS_BYTES);
    buffer_add_text(text, "): ");
    if (task->trouble[0])
        text_add_printable(text, task->trouble, SHOWN_TROUBLE_BYTES);
    else if (task->signal)
        buffer_format(text, "killed by signal %d", task->signal);
    else
        buffer_format(text, "exit status %d", task->exit_code);
    buffer_add_byte(text, '\n');
    buffer_free(&args);
}

static void count_unlisted(uint64_t count, uint64_t listed, struct buffer *text)
{
    if (count > listed)
        buffer_format(text, "  and %" PRIu64 " more\n", count - listed);
}

Wire__Request failures_request(uint64_t job)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind = WIRE__REQUEST__KIND__OUTPUT;
    request.job = job;
    request.failed_only = request.every_stage = true;
    return request;
}

void failures_list_page(const Wire__Response *page, struct buffer *text)
{
    const Wire__JobView *view = page->jobs[0];
    const uint64_t index = page->n_outcomes ? stage_id_index(page->outcomes[0]->job) : UINT64_MAX;
    if (index < view->n_stages) {
        buffer_add_text(text, "failed in  ");
        text_add_printable(text, view->stages[index]->stage, SIZE_MAX);
        buffer_add_byte(text, '\n');
    }
    const size_t listed = MIN(page->n_outcomes, LISTED_FAILURES);
    for (size_t i = 0; i < listed; i++) {
        const Wire__Task *task = page->outcomes[i]->task;
        const Wire__Result *result = page->outcomes[i]->result;
        list_failure(text, &(struct query_task){.seq = task->seq,
                                                .args = (const char *)task->args.data,
                                                .args_size = task->args.len,
                                                .exit_code = result->exit_code,
                                                .signal = result->signal,
                                                .trouble = result->trouble});
    }
    count_unlisted(view->failed, listed, text);
}

void failures_list_run(struct ledger *ledger, uint64_t job, uint64_t count, struct buffer *text)
{
    query_failed_tasks(ledger, job, LISTED_FAILURES, list_failure, text);
    count_unlisted(count, LISTED_FAILURES, text);
}

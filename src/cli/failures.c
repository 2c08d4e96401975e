#include "cli/failures.h"

#include "base/text.h"
#include "ledger/browse/browse.h"
#include "wire/args.h"
#include "wire/proto.h"

#include <inttypes.h>

enum { LISTED_FAILURES = 10, SHOWN_ARGS_BYTES = 100, SHOWN_TROUBLE_BYTES = 400 };

static void list_failure(const Wire__AttemptView *task, struct buffer *text)
{
    struct buffer args = {0};
    args_join((struct args){(const char *)task->args.data, task->args.len}, &args);
    buffer_format(text, "  task %" PRIu64 "%s", task->seq, args.size ? " (" : "");
    text_add_printable(text, buffer_text(&args), SHOWN_ARGS_BYTES);
    buffer_add_text(text, args.size ? "): " : ": ");
    if (task->trouble[0])
        text_add_printable(text, task->trouble, SHOWN_TROUBLE_BYTES);
    else if (task->signal)
        buffer_format(text, "killed by signal %d", task->signal);
    else
        buffer_format(text, "exit status %d", task->exit_code);
    buffer_add_text(text, task->error_line[0] ? ": " : "");
    text_add_printable(text, task->error_line, SHOWN_TROUBLE_BYTES);
    buffer_add_byte(text, '\n');
    buffer_free(&args);
}

static Wire__Request request_for(const Wire__JobView *job)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__PROGRESS, job->id);
    request.limit = LISTED_FAILURES;
    request.states =
        1U << WIRE__ATTEMPT_VIEW__STATE__FAILED | 1U << WIRE__ATTEMPT_VIEW__STATE__BLOCKED;
    request.states |= job->cancelled ? 1U << WIRE__ATTEMPT_VIEW__STATE__CANCELLED : 0;
    while (request.stage_index + 1 < job->n_stages && !job->stages[request.stage_index]->failed)
        request.stage_index++;
    return request;
}

static void list_page(const Wire__Request *request, const Wire__Response *page, struct buffer *text)
{
    const Wire__JobView *job = page->jobs[0];
    if (page->n_attempts && request->stage_index < job->n_stages) {
        buffer_add_text(text, "failed in  ");
        text_add_printable(text, job->stages[request->stage_index]->stage, SIZE_MAX);
        buffer_add_byte(text, '\n');
    }
    size_t listed = 0;
    for (size_t i = 0; i < page->n_attempts; i++) {
        /* Those that only wait in a cancelled job have not failed. */
        const Wire__AttemptView *task = page->attempts[i];
        if (task->state == WIRE__ATTEMPT_VIEW__STATE__CANCELLED && !task->trouble[0])
            continue;
        list_failure(task, text);
        listed++;
    }
    if (job->failed > listed)
        buffer_format(text, "  and %" PRIu64 " more\n", job->failed - listed);
}

void failures_list_run(struct ledger *ledger, uint64_t job, struct buffer *text)
{
    Wire__Response *page = proto_new(&wire__response__descriptor);
    const Wire__JobView *view = browse_job(&ledger->sql, job, page);
    if (view && view->failed) {
        const Wire__Request request = request_for(view);
        browse_attempts(&ledger->sql, &request, false, page);
        list_page(&request, page, text);
    }
    proto_free(page);
}

bool failures_list_job(struct session *session, const Wire__JobView *job, struct buffer *text,
                       struct error *error)
{
    const Wire__Request request = request_for(job);
    Wire__Response *page = session_ask(session, &request, error);
    const bool listed = page;
    if (listed)
        list_page(&request, page, text);
    proto_free(page);
    return listed;
}

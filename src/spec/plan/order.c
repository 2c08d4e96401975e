#include "spec/plan/order.h"

#include "base/alloc.h"
#include "client/pool/pool_job.h"
#include "spec/options/options_values.h"
#include "wire/overrides.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool parse_span(char *text, struct deque *list, struct error *error)
{
    Wire__Span *span = proto_new(&wire__span__descriptor);
    deque_push_back(list, span);
    char *dash = strchr(text, '-');
    char *first = alloc_bytes(text, dash ? (size_t)(dash - text) : strlen(text));
    const bool parsed = pool_job_parse_id(first, &span->first) &&
                        pool_job_parse_id(dash ? dash + 1 : text, &span->last) &&
                        span->first <= span->last;
    free(first);
    return parsed ||
           fail(error, "'%s' is no task's number, nor a range such as 3-7; they count from 1",
                text);
}

static int compare_spans(const void *one, const void *other)
{
    const uint64_t left = (*(const Wire__Span *const *)one)->first,
                   right = (*(const Wire__Span *const *)other)->first;
    return (left > right) - (left < right);
}

bool order_parse_tasks(const struct words *words, struct spans *spans, struct error *error)
{
    struct deque list = {0};
    bool parsed = true;
    for (size_t i = 0; parsed && i < words->count; i++) {
        char *texts = alloc_string(words->items[i]), *rest = texts;
        for (char *text; parsed && (text = strsep(&rest, ","));)
            parsed = parse_span(text, &list, error);
        free(texts);
    }
    deque_sort(&list, compare_spans);
    *spans = (struct spans){alloc_zeroed(list.count, sizeof(Wire__Span *)), 0};
    for (Wire__Span *span; parsed && (span = deque_pop_front(&list));) {
        Wire__Span *last = spans->count ? spans->items[spans->count - 1] : NULL;
        if (!last || last->last + 1 < span->first) {
            spans->items[spans->count++] = span;
            continue;
        }
        last->last = last->last > span->last ? last->last : span->last;
        proto_free(span);
    }
    deque_free(&list, proto_free);
    return parsed && (spans->count <= SPANS_MAX ||
                      fail(error, "at most %d tasks or ranges can be named at once", SPANS_MAX));
}

bool order_parse_overrides(const struct order_overrides *typed, Wire__Overrides *overrides,
                           struct error *error)
{
    Wire__Job job = WIRE__JOB__INIT;
    const struct {
        const char *option, *text;
        options_reader *read;
        void *field;
        Wire__Overrides__Bit bit;
    } rows[] = {
        {"--priority", typed->priority, options_read_priority, &job.priority,
         WIRE__OVERRIDES__BIT__PRIORITY},
        {"--max-running", typed->max_running, options_read_count, &job.max_running,
         WIRE__OVERRIDES__BIT__MAX_RUNNING},
        {"--retries", typed->retries, options_read_count, &job.tries, WIRE__OVERRIDES__BIT__TRIES},
        {"--timeout", typed->timeout, options_read_timeout, &job, WIRE__OVERRIDES__BIT__TIMEOUT},
    };
    uint32_t changed = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error why;
        if (rows[i].text && !rows[i].read(rows[i].text, rows[i].field, &why))
            return fail(error, "%s %s: %s", rows[i].option, rows[i].text, why.text);
        changed |= rows[i].text ? (uint32_t)rows[i].bit : 0;
    }
    *overrides = overrides_of(&job, changed);
    return changed || fail(error, "set needs --priority, --max-running, --retries or --timeout");
}

/* With alone, the order is for this task only, and so must apply to it. */
static bool check_task(struct session *session, const Wire__Steer *order, uint64_t seq, bool alone,
                       struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__PROGRESS, order->job);
    request.stage_index = order->stage_index;
    request.seq = seq;
    Wire__Response *page = session_ask(session, &request, error);
    if (!page)
        return false;
    const Wire__AttemptView__State state =
        page->n_attempts ? page->attempts[0]->state : WIRE__ATTEMPT_VIEW__STATE__WAITING;
    const bool is_pending = !page->jobs[0]->ended && (state == WIRE__ATTEMPT_VIEW__STATE__WAITING ||
                                                      state == WIRE__ATTEMPT_VIEW__STATE__RUNNING);
    proto_free(page);
    if (alone &&
        (state == WIRE__ATTEMPT_VIEW__STATE__DONE || state == WIRE__ATTEMPT_VIEW__STATE__REUSED))
        return fail(error, "task %" PRIu64 " has succeeded", seq);
    return !alone || !is_pending || order->action != WIRE__STEER__ACTION__RETRY ||
           fail(error, "task %" PRIu64 " has not ended", seq);
}

static bool check_tasks(struct session *session, const Wire__JobView *job, Wire__Steer *order,
                        const char *stage, struct error *error)
{
    if (job->n_stages > 1 && !stage[0])
        return fail(error, "the job has stages, so --stage must say whose tasks are meant");
    const uint64_t first = order->spans[0]->first, last = order->spans[order->n_spans - 1]->last;
    return pool_job_find_stage(job, stage, &order->stage_index, error) &&
           check_task(session, order, first, first == last, error) &&
           (first == last || check_task(session, order, last, false, error));
}

/* Only the ledger knows that a job has been removed. */
Wire__Request order_request(const Wire__Steer *order)
{
    return session_request(order->job ? WIRE__REQUEST__KIND__JOB : WIRE__REQUEST__KIND__NODES,
                           order->job);
}

bool order_carry_out(struct session *session, const Wire__Response *before, Wire__Steer order,
                     const char *stage, struct file_notes *notes, struct error *error)
{
    return (!order.n_spans || check_tasks(session, before->jobs[0], &order, stage, error)) &&
           (order.action == WIRE__STEER__ACTION__RETRY
                ? retry_job(session, before->jobs[0], &order, notes, error)
                : session_steer(session, &order, error));
}

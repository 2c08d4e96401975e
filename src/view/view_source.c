#include "view/view_source.h"

#include "base/text.h"
#include "client/home.h"
#include "client/pool/pool_job.h"
#include "ledger/browse/browse.h"
#include "ledger/failure_index.h"
#include "ledger/query.h"
#include "ledger/run_catalog.h"
#include "spec/plan/order.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

bool view_source_open_ledger(struct view_source *view_source, const char *path, uint64_t *job,
                             struct error *error)
{
    view_source->ledger = ledger_open(path, LEDGER_READ, error);
    if (!view_source->ledger)
        return false;
    struct query_job newest;
    if (!query_job_before(view_source->ledger, UINT64_MAX, &newest))
        return sql_check(&view_source->ledger->sql, error) &&
               fail(error, "%s holds no run yet", path);
    *job = newest.id;
    proto_free(newest.spec);
    return true;
}

static Wire__Response *ask_ledger(struct ledger *ledger, const Wire__Request *request,
                                  struct error *error)
{
    struct sql *sql = &ledger->sql;
    Wire__Response *page = proto_new(&wire__response__descriptor);
    Wire__JobView *job = browse_job(sql, request->job, page);
    if (job && request->kind == WIRE__REQUEST__KIND__JOB)
        browse_command(sql, job);
    else if (job && request->kind == WIRE__REQUEST__KIND__FAILURE_GROUPS)
        failure_index_list(sql, page);
    else if (job)
        browse_attempts(sql, request, ledger_is_owned(ledger->fd), page);
    if (sql_check(sql, error) && (job || fail(error, "%s has no such job", sql->name)) &&
        session_check(request, page, error))
        return page;
    proto_free(page);
    return NULL;
}

static void hang_up(struct view_source *view_source)
{
    if (view_source->opened)
        session_close(&view_source->session);
    view_source->opened = false;
}

static Wire__Response *ask_pool(struct view_source *view_source, const Wire__Request *request,
                                struct error *error)
{
    session_set_deadline(&view_source->session, view_source->patience_ms);
    Wire__Response *response = session_ask(&view_source->session, request, error);
    session_set_deadline(&view_source->session, 0);
    return response;
}

Wire__Response *view_source_ask(struct view_source *view_source, const Wire__Request *request,
                                struct error *error)
{
    struct session *session = &view_source->session;
    if (view_source->ledger)
        return ask_ledger(view_source->ledger, request, error);
    if (view_source->opened && !session->failed) {
        Wire__Response *response = ask_pool(view_source, request, error);
        if (response || !session->failed || session->late)
            return response;
    }
    hang_up(view_source);
    view_source->opened = true;
    if (session_open_deaf_within(session, view_source->patience_ms, error))
        return ask_pool(view_source, request, error);
    hang_up(view_source);
    return NULL;
}

Wire__Response *view_source_find(struct view_source *view_source, const char *name,
                                 struct error *error)
{
    struct run_catalog run_catalog = {0};
    home_read_run_catalog(&run_catalog);
    const struct run_catalog_run *run = name                ? run_catalog_find(&run_catalog, name)
                                        : run_catalog.count ? run_catalog.runs
                                                            : NULL;
    char *path = run ? run_catalog_path(&run_catalog, run) : NULL;
    run_catalog_free(&run_catalog);
    if (!path && !name) {
        error_format(error, "there are no local runs yet; for a pool's job, give its number");
        return NULL;
    }
    const Wire__Request of_pool = session_request_job(path ? "" : name);
    const bool asks_pool = of_pool.job || (of_pool.name[0] && home_has_pool());
    Wire__Response *page = asks_pool ? view_source_ask(view_source, &of_pool, error) : NULL;
    const bool is_file = path || (!page && !of_pool.job && access(name, F_OK) == 0);
    Wire__Request of_file = session_request(WIRE__REQUEST__KIND__JOB, 0);
    if (is_file && view_source_open_ledger(view_source, path ? path : name, &of_file.job, error))
        page = view_source_ask(view_source, &of_file, error);
    else if (!is_file && !asks_pool)
        error_format(error, "there is no run %s; `muster status` lists them", name);
    free(path);
    return page;
}

const char *view_source_state(const struct view_source *view_source, const Wire__JobView *job)
{
    if (!view_source->ledger || job->ended)
        return pool_job_state(job);
    if (job->sealed && job->done + job->failed == job->total)
        return job->failed ? "failed" : "done";
    return ledger_is_owned(view_source->ledger->fd) ? "running" : "interrupted";
}

/* Reads JOB, JOB/SEQ or JOB/STAGE/SEQ. The span stays empty for a whole job. */
static bool parse_target(const char *target, uint64_t *job, struct buffer *stage, Wire__Span *span,
                         struct error *error)
{
    const char *first = strchr(target, '/'), *last = strrchr(target, '/');
    char *number = alloc_bytes(target, strcspn(target, "/"));
    const bool parsed =
        pool_job_parse_id(number, job) && (!last || pool_job_parse_id(last + 1, &span->first));
    free(number);
    span->last = span->first;
    if (first != last)
        buffer_add(stage, first + 1, (size_t)(last - first - 1));
    return parsed || fail(error, "there is no job or task '%s'", target);
}

static bool carry_out(struct view_source *view_source, Wire__Steer order, const char *stage,
                      struct buffer *note, struct error *error)
{
    /* A retry may have to send a job's files again. */
    enum { ORDER_MS = 600000 };
    /* Asking mends the link, and keeps the order from a coordinator that does not answer. */
    const Wire__Request request = order_request(&order);
    Wire__Response *before = view_source_ask(view_source, &request, error);
    if (!before)
        return false;
    struct file_notes notes = {0};
    session_set_deadline(&view_source->session, ORDER_MS);
    const bool steered =
        order_carry_out(&view_source->session, before, order, stage, &notes, error);
    session_set_deadline(&view_source->session, 0);
    proto_free(before);
    buffer_add_text(note, "done");
    for (size_t i = 0; i < notes.lines.count; i++) {
        buffer_add_text(note, "; ");
        text_add_printable(note, notes.lines.items[i], SIZE_MAX);
    }
    words_free(&notes.lines);
    return steered;
}

bool view_source_steer(struct view_source *view_source, const char *action, const char *target,
                       struct buffer *note, struct error *error)
{
    static const struct {
        const char *name;
        Wire__Steer__Action action;
        bool of_node;
    } actions[] = {{"cancel", WIRE__STEER__ACTION__CANCEL, false},
                   {"pause", WIRE__STEER__ACTION__PAUSE, false},
                   {"resume", WIRE__STEER__ACTION__RESUME, false},
                   {"retry", WIRE__STEER__ACTION__RETRY, false},
                   {"drain", WIRE__STEER__ACTION__DRAIN_NODE, true},
                   {"undrain", WIRE__STEER__ACTION__UNDRAIN_NODE, true}};
    size_t i = 0;
    while (i < COUNT_OF(actions) && strcmp(actions[i].name, action) != 0)
        i++;
    if (i == COUNT_OF(actions))
        return fail(error, "there is no action '%s'", action);
    Wire__Steer order = WIRE__STEER__INIT;
    order.action = actions[i].action;
    if (actions[i].of_node) {
        order.node = proto_borrow(target);
        return carry_out(view_source, order, "", note, error);
    }
    Wire__Span span = WIRE__SPAN__INIT, *spans[] = {&span};
    struct buffer stage = {0};
    bool valid = parse_target(target, &order.job, &stage, &span, error);
    if (valid && span.first) {
        order.spans = spans;
        order.n_spans = 1;
        if (order.action == WIRE__STEER__ACTION__CANCEL)
            order.action = WIRE__STEER__ACTION__CANCEL_TASKS;
        else if (order.action != WIRE__STEER__ACTION__RETRY)
            valid = fail(error, "a task can only be cancelled or retried");
    }
    const bool steered = valid && carry_out(view_source, order, buffer_text(&stage), note, error);
    buffer_free(&stage);
    return steered;
}

void view_source_tend(struct view_source *view_source)
{
    if (view_source->opened && !view_source->session.failed)
        uv_run(&view_source->session.loop, UV_RUN_NOWAIT);
}

void view_source_close(struct view_source *view_source)
{
    hang_up(view_source);
    ledger_close(view_source->ledger);
}

bool view_source_walk(struct view_source *view_source, const Wire__JobView *job,
                      view_source_visitor *visit, void *context, struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__ATTEMPTS, job->id);
    for (bool visited = true; request.stage_index < MAX(job->n_stages, 1);) {
        Wire__Response *page = view_source_ask(view_source, &request, error);
        if (!page)
            return false;
        for (size_t i = 0; visited && i < page->n_attempts; i++) {
            visited = visit(context, request.stage_index, page->attempts[i], error);
            request.after_attempt = page->attempts[i]->number;
        }
        request.cursor = page->more ? page->cursor : 0;
        request.stage_index += !page->more;
        proto_free(page);
        if (!visited)
            return false;
    }
    return true;
}

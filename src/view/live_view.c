#include "view/live_view.h"

#include "view/job_row.h"
#include "view/listing.h"
#include "view/outline.h"
#include "view/sanitize.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

static json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)count);
}

static json_t *example_json(const Wire__Example *example)
{
    const bool kept = example->has_output;
    return json_pack("{so so so so so so? so?}", "seq", count_json(example->seq), "args",
                     sanitize_json_args(example->args), "node", sanitize_json(example->host),
                     "trouble", sanitize_json(example->trouble), "voters",
                     sanitize_json_list(example->voters, example->n_voters), "stdout",
                     kept ? sanitize_json_output(example->out, example->out_size) : NULL, "stderr",
                     kept ? sanitize_json_output(example->err, example->err_size) : NULL);
}

static json_t *failure_group_json(const Wire__FailureGroup *failure_group)
{
    json_t *examples = json_array();
    for (size_t i = 0; i < failure_group->n_examples; i++)
        json_array_append_new(examples, example_json(failure_group->examples[i]));
    struct buffer cause = {0};
    buffer_format(&cause, "%s%s", failure_group->cause,
                  failure_group->kind == WIRE__FAILURE_GROUP__KIND__DISSENT ? " was outvoted" : "");
    json_t *group =
        json_pack("{so so so so so}", "key", listing_group_key(failure_group), "stage",
                  sanitize_json(failure_group->stage), "cause", sanitize_json(cause.data), "count",
                  count_json(failure_group->count), "examples", examples);
    buffer_free(&cause);
    return group;
}

json_t *live_view_detail(struct view_source *view_source, uint64_t job, struct error *error)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__FAILURE_GROUPS, job);
    Wire__Response *page = view_source_ask(view_source, &request, error);
    if (!page)
        return NULL;
    json_t *failures = json_array(), *disputes = json_array();
    for (size_t i = 0; i < page->n_failure_groups; i++) {
        const Wire__FailureGroup *group = page->failure_groups[i];
        /* A task with no agreement is both, so that each list adds up to the job's count. */
        const bool is_both = group->kind == WIRE__FAILURE_GROUP__KIND__DEADLOCK;
        if (is_both || group->kind == WIRE__FAILURE_GROUP__KIND__FAILURE)
            json_array_append_new(failures, failure_group_json(group));
        if (is_both || group->kind == WIRE__FAILURE_GROUP__KIND__DISSENT)
            json_array_append_new(disputes, failure_group_json(group));
    }
    proto_free(page);
    return json_pack("{so so so}", "job", count_json(job), "failures", failures, "disputes",
                     disputes);
}

static void add_node(void *context, const Wire__NodeView *node, const char *branches)
{
    json_array_append_new(
        context,
        json_pack("{so so? ss so so so sb so so}", "name", sanitize_json(node->name), "parent",
                  node->parent[0] ? sanitize_json(node->parent) : NULL, "branches", branches,
                  "state", sanitize_json(node->state), "reason", sanitize_json(node->reason),
                  "account", sanitize_json(node->account), "linked", node->linked, "slots",
                  count_json(node->slots), "running", count_json(node->running)));
}

static int by_name(const void *left, const void *right)
{
    return strverscmp((*(Wire__NodeView *const *)left)->name,
                      (*(Wire__NodeView *const *)right)->name);
}

static json_t *nodes_json(struct view_source *view_source, struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__NODES, 0);
    struct deque pages = {0}, views = {0};
    Wire__Response *page;
    while ((page = view_source_ask(view_source, &request, error))) {
        deque_push_back(&pages, page);
        if (page->n_nodes)
            qsort(page->nodes, page->n_nodes, sizeof(Wire__NodeView *), by_name);
        for (size_t i = 0; i < page->n_nodes; i++)
            deque_push_back(&views, page->nodes[i]);
        request.cursor = page->cursor;
        if (!page->more)
            break;
    }
    json_t *nodes = page ? json_array() : NULL;
    if (nodes)
        outline_walk(&views, add_node, nodes);
    deque_free(&views, NULL);
    deque_free(&pages, proto_free);
    return nodes;
}

static json_t *totals_json(const json_t *nodes, const Wire__Response *overview)
{
    enum { RECENT_S = 10 };
    uint64_t present = 0, slots = 0, running = 0, left = 0, recent = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (strcmp(sanitize_text_at(node, "state"), "lost") == 0)
            continue;
        present++;
        slots += sanitize_count_at(node, "slots");
        running += sanitize_count_at(node, "running");
    }
    for (size_t i = 0; i < overview->n_jobs; i++) {
        const Wire__JobView *job = overview->jobs[i];
        left += job->ended ? 0 : job->total - job->done - job->failed;
    }
    for (size_t i = 1; i <= RECENT_S && i <= overview->n_throughput; i++)
        recent += overview->throughput[overview->n_throughput - i];
    return json_pack("{so so so so so so sf}", "all_jobs", count_json(overview->all_jobs), "nodes",
                     count_json(present), "slots", count_json(slots), "running",
                     count_json(running), "open_jobs", count_json(overview->open_jobs),
                     "tasks_left", count_json(left), "rate", (double)recent / RECENT_S);
}

/* Of the jobs that the user may read: the first with trouble, or else the first. */
static uint64_t choose_job(const json_t *jobs)
{
    uint64_t first = 0;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        if (json_is_true(json_object_get(job, "hidden")))
            continue;
        if (sanitize_count_at(job, "failed") || sanitize_count_at(job, "disputes"))
            return sanitize_count_at(job, "id");
        first = first ? first : sanitize_count_at(job, "id");
    }
    return first;
}

/* The overview has more to say of a job, but lists only some. */
static json_t *summary_json(struct view_source *view_source, const json_t *jobs, uint64_t job,
                            struct error *error)
{
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (sanitize_count_at(json_array_get(jobs, i), "id") == job)
            return json_incref(json_array_get(jobs, i));
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, job);
    Wire__Response *page = view_source_ask(view_source, &request, error);
    json_t *summary = page ? job_row_json(page->jobs[0]) : NULL;
    if (page)
        json_object_set_new(summary, "reasons", sanitize_json_list(page->reasons, page->n_reasons));
    proto_free(page);
    return summary;
}

/* False if the link has failed. A job that the pool does not have is no failure. */
static bool add_detail(struct view_source *view_source, json_t *live_view, uint64_t job,
                       struct error *error)
{
    struct error why = {0};
    json_t *summary =
        job ? summary_json(view_source, json_object_get(live_view, "jobs"), job, &why) : NULL;
    json_t *detail = summary ? live_view_detail(view_source, job, &why) : NULL;
    if (detail)
        json_object_set(detail, "summary", summary);
    json_decref(summary);
    json_object_set_new(live_view, "detail", detail ? detail : json_null());
    json_object_set_new(live_view, "missing", sanitize_json(detail ? "" : why.text));
    return (view_source->opened && !view_source->session.failed) || fail(error, "%s", why.text);
}

json_t *live_view_take(struct view_source *view_source, uint64_t job, struct error *error)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__OVERVIEW, 0);
    Wire__Response *overview = view_source_ask(view_source, &request, error);
    json_t *nodes = overview ? nodes_json(view_source, error) : NULL;
    if (!nodes) {
        proto_free(overview);
        return NULL;
    }
    json_t *jobs = json_array(), *throughput = json_array();
    for (size_t i = 0; i < overview->n_jobs; i++)
        json_array_append_new(jobs, job_row_json(overview->jobs[i]));
    for (size_t i = 0; i < overview->n_throughput; i++)
        json_array_append_new(throughput, count_json(overview->throughput[i]));
    json_t *live_view = json_pack("{so so so so}", "totals", totals_json(nodes, overview), "jobs",
                                  jobs, "nodes", nodes, "throughput", throughput);
    proto_free(overview);
    if (add_detail(view_source, live_view, job ? job : choose_job(jobs), error))
        return live_view;
    json_decref(live_view);
    return NULL;
}

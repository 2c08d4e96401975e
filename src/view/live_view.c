#include "view/live_view.h"

#include "client/pool/pool_job.h"
#include "view/outline.h"
#include "view/sanitize.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

static json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)count);
}

/* A tail that lacks its beginning starts at a whole line, if it has one. */
static json_t *output_json(ProtobufCBinaryData tail, uint64_t size)
{
    struct buffer text = {0};
    size_t skipped = 0;
    if (size > tail.len) {
        const uint8_t *end = tail.len ? memchr(tail.data, '\n', tail.len - 1) : NULL;
        skipped = end ? (size_t)(end - tail.data) + 1 : 0;
        buffer_format(&text, "[%s bytes left out]\n",
                      sanitize_count(size - tail.len + skipped).text);
    }
    if (tail.len)
        sanitize_add(&text, tail.data + skipped, tail.len - skipped, true);
    json_t *value = json_string(buffer_text(&text));
    buffer_free(&text);
    return value;
}

static json_t *example_json(const Wire__Example *example)
{
    const bool kept = example->has_output;
    return json_pack("{so so so so so so? so?}", "seq", count_json(example->seq), "args",
                     sanitize_json_args(example->args), "node", sanitize_json(example->host),
                     "trouble", sanitize_json(example->trouble), "voters",
                     sanitize_json_list(example->voters, example->n_voters), "stdout",
                     kept ? output_json(example->out, example->out_size) : NULL, "stderr",
                     kept ? output_json(example->err, example->err_size) : NULL);
}

static json_t *failure_group_json(const Wire__FailureGroup *failure_group)
{
    json_t *examples = json_array();
    for (size_t i = 0; i < failure_group->n_examples; i++)
        json_array_append_new(examples, example_json(failure_group->examples[i]));
    struct buffer cause = {0};
    buffer_format(&cause, "%s%s", failure_group->cause,
                  failure_group->kind == WIRE__FAILURE_GROUP__KIND__DISSENT ? " was outvoted" : "");
    json_t *group = json_pack("{so so so so}", "stage", sanitize_json(failure_group->stage),
                              "cause", sanitize_json(cause.data), "count",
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
    for (size_t i = 0; i < page->n_failure_groups; i++)
        if (page->failure_groups[i]->kind != WIRE__FAILURE_GROUP__KIND__REPEAT)
            json_array_append_new(
                page->failure_groups[i]->kind == WIRE__FAILURE_GROUP__KIND__FAILURE ? failures
                                                                                    : disputes,
                failure_group_json(page->failure_groups[i]));
    proto_free(page);
    return json_pack("{so so so}", "job", count_json(job), "failures", failures, "disputes",
                     disputes);
}

static json_t *progress_json(const Wire__JobView *view)
{
    return json_pack("{ss sb so so so so sf so?}", "state", pool_job_state(view), "sealed",
                     view->sealed, "total", count_json(view->total), "done", count_json(view->done),
                     "failed", count_json(view->failed), "running", count_json(view->running),
                     "rate", view->rate > 0 && view->rate < 1e15 ? view->rate : 0, "estimate_s",
                     view->estimate_s ? count_json(view->estimate_s) : NULL);
}

static json_t *job_json(const Wire__JobView *view)
{
    json_t *stages = json_array();
    for (size_t i = 0; i < view->n_stages; i++) {
        json_t *stage = progress_json(view->stages[i]);
        json_object_set_new(stage, "name", sanitize_json(view->stages[i]->stage));
        json_array_append_new(stages, stage);
    }
    json_t *job =
        json_pack("{so so so so sb so so sb so so}", "id", count_json(view->id), "command",
                  sanitize_json(view->command), "directory", sanitize_json(view->directory),
                  "started", count_json(view->started_unix_us / 1000000), "ended", view->ended,
                  "trouble", sanitize_json(view->trouble), "disputes", count_json(view->disputes),
                  "hopeless", view->hopeless, "reasons",
                  sanitize_json_list(view->reasons, view->n_reasons), "stages", stages);
    json_object_update_new(job, progress_json(view));
    return job;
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
    return json_pack("{so so so so so sf}", "nodes", count_json(present), "slots",
                     count_json(slots), "running", count_json(running), "open_jobs",
                     count_json(overview->open_jobs), "tasks_left", count_json(left), "rate",
                     (double)recent / RECENT_S);
}

static uint64_t first_troubled_job(const json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        if (sanitize_count_at(job, "failed") || sanitize_count_at(job, "disputes"))
            return sanitize_count_at(job, "id");
    }
    return sanitize_count_at(json_array_get(jobs, 0), "id");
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
    for (int ended = 0; ended <= 1; ended++)
        for (size_t i = 0; i < overview->n_jobs; i++)
            if (overview->jobs[i]->ended == ended)
                json_array_append_new(jobs, job_json(overview->jobs[i]));
    for (size_t i = 0; i < overview->n_throughput; i++)
        json_array_append_new(throughput, count_json(overview->throughput[i]));
    struct error removed;
    json_t *detail = job ? live_view_detail(view_source, job, &removed) : NULL;
    if (!detail && json_array_size(jobs))
        detail = live_view_detail(view_source, first_troubled_job(jobs), &removed);
    json_t *live_view =
        json_pack("{so so so so? so}", "totals", totals_json(nodes, overview), "jobs", jobs,
                  "nodes", nodes, "detail", detail, "throughput", throughput);
    proto_free(overview);
    return live_view;
}

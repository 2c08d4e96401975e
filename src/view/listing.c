#include "view/listing.h"

#include "client/pool/pool_job.h"
#include "host/clock.h"
#include "view/job_row.h"
#include "view/task_row.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum { SEARCH_MS = 200 };

static json_t *read_page(struct view_source *view_source, Wire__Request request,
                         const struct listing_query *query, struct error *error)
{
    const uint64_t end_ms = clock_steady_ms() + SEARCH_MS;
    json_t *rows = json_array();
    request.cursor = query->cursor;
    request.search = proto_borrow(query->search);
    do {
        request.limit = query->limit - (uint32_t)json_array_size(rows);
        Wire__Response *page = view_source_ask(view_source, &request, error);
        if (!page) {
            json_decref(rows);
            return NULL;
        }
        for (size_t i = 0; request.kind == WIRE__REQUEST__KIND__JOBS && i < page->n_jobs; i++)
            json_array_append_new(rows, job_row_json(page->jobs[i]));
        for (size_t i = 0; i < page->n_attempts; i++)
            json_array_append_new(rows, task_row_shown(page->attempts[i]));
        request.cursor = page->more ? page->cursor : 0;
        proto_free(page);
    } while (request.cursor && json_array_size(rows) < query->limit && clock_steady_ms() < end_ms);
    return json_pack("{so sI}", "rows", rows, "next", (json_int_t)request.cursor);
}

json_t *listing_jobs(struct view_source *view_source, const struct listing_query *query,
                     struct error *error)
{
    return read_page(view_source, session_request(WIRE__REQUEST__KIND__JOBS, 0), query, error);
}

/* A key is the kind and then the bytes of the cause, each as two hexadecimal digits. */
json_t *listing_group_key(const Wire__FailureGroup *group)
{
    struct buffer key = {0};
    buffer_format(&key, "%02x", (unsigned)group->kind);
    for (const char *at = group->cause; *at; at++)
        buffer_format(&key, "%02x", (unsigned char)*at);
    json_t *value = json_string(key.data);
    buffer_free(&key);
    return value;
}

static bool read_group_key(const char *key, struct buffer *bytes, struct error *error)
{
    const size_t size = strlen(key);
    if (size % 2 || strspn(key, "0123456789abcdef") != size)
        return fail(error, "there is no group '%s'", key);
    for (size_t i = 0; i < size; i += 2)
        buffer_add_byte(bytes, (char)strtoul((const char[]){key[i], key[i + 1], '\0'}, NULL, 16));
    return true;
}

bool listing_find_stage(struct view_source *view_source, const char *stage, Wire__Request *request,
                        struct error *error)
{
    const Wire__Request question = session_request(WIRE__REQUEST__KIND__JOB, request->job);
    Wire__Response *page = request->job || fail(error, "the number of a job is missing")
                               ? view_source_ask(view_source, &question, error)
                               : NULL;
    const bool found =
        page && pool_job_find_stage(page->jobs[0], stage, &request->stage_index, error);
    proto_free(page);
    return found;
}

json_t *listing_tasks(struct view_source *view_source, const struct listing_query *query,
                      struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__PROGRESS, query->job);
    Wire__FailureGroup group = WIRE__FAILURE_GROUP__INIT;
    struct buffer key = {0};
    const bool valid =
        (!query->states[0] || task_row_parse_states(query->states, &request.states, error)) &&
        read_group_key(query->group, &key, error) &&
        listing_find_stage(view_source, query->stage, &request, error);
    if (key.size) {
        group.kind = (Wire__FailureGroup__Kind)key.data[0];
        group.cause = key.data + 1;
        request.group = &group;
    }
    json_t *page = valid ? read_page(view_source, request, query, error) : NULL;
    buffer_free(&key);
    return page;
}

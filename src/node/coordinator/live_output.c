/* Answers a request for live output, by asking the workers that the ledger lists as running the
 * job's tasks. A request about one task may also bring it live input. It keeps nothing between two
 * requests. */
#include "node/coordinator/query_server_state.h"

#include "base/alloc.h"
#include "ledger/browse/browse.h"
#include "ledger/task_reader.h"
#include "node/net/peers.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_SILENT_TICKS = 10, MIN_PEEK_BYTES = 4096 };

static bool take_task(void *context, const struct task_row *row)
{
    *(Wire__Task **)context = proto_copy(row->task);
    return false;
}

/* NULL if there is none. */
static Wire__Task *read_task(struct sql *sql, uint64_t job, uint64_t id)
{
    Wire__Task *task = NULL;
    task_reader_run(sql,
                    &(struct task_reader){job, id, id + 1, .context = &task, .visit = take_task});
    return task;
}

static void add_place(struct map *peeks, uint64_t node, const Wire__Excerpt *place)
{
    Wire__Peek *peek = map_get(peeks, node);
    if (!peek)
        map_put(peeks, node, peek = proto_new(&wire__peek__descriptor));
    if (peek->n_excerpts == VALIDATE_MAX_EXCERPTS)
        return;
    peek->excerpts = alloc_resize(peek->excerpts, peek->n_excerpts + 1, sizeof(Wire__Excerpt *));
    peek->excerpts[peek->n_excerpts++] = proto_copy(place);
}

/* Of a task that runs on several nodes, it takes the copy that began first. */
static void list_places(struct sql *sql, const Wire__Request *request, uint64_t only,
                        struct map *peeks)
{
    struct map known = {0};
    for (size_t i = 0; i < request->n_excerpts; i++)
        map_put(&known, request->excerpts[i]->seq, request->excerpts[i]);
    sqlite3_stmt *rows = sql_query(
        sql,
        "SELECT node, min(start_unix_us), (SELECT seq + live.task - id FROM task WHERE job = ?1 "
        "AND id <= live.task ORDER BY id DESC LIMIT 1) FROM live WHERE job = ?1 AND ?2 IN (0, "
        "task) GROUP BY task",
        SQL_WITH(SQL_INT(stage_id_of(request->job, request->stage_index)), SQL_INT(only)));
    while (sql_row(sql, rows)) {
        Wire__Excerpt place = WIRE__EXCERPT__INIT;
        place.start_unix_us = sql_column(rows, 1);
        place.seq = sql_column(rows, 2);
        const Wire__Excerpt *before = map_get(&known, place.seq);
        if (before && before->start_unix_us == place.start_unix_us) {
            place.out_offset = before->out_offset;
            place.err_offset = before->err_offset;
            if (only && before->in.len <= VALIDATE_MAX_INLINE_BYTES) {
                place.in_offset = before->in_offset;
                place.in = before->in;
                place.in_ends = before->in_ends;
            }
        }
        add_place(peeks, sql_column(rows, 0), &place);
    }
    map_free(&known, NULL);
}

static void ask_workers(struct query_server *query_server, struct parked *parked, uint64_t only)
{
    const Wire__Request *request = parked->request;
    struct map peeks = {0};
    list_places(&query_server->sql, request, only, &peeks);
    parked->peek = ++query_server->last_peek;
    parked->asked = peeks.count;
    for (size_t i = 0; i < peeks.capacity; i++) {
        Wire__Peek *peek = peeks.entries[i].value;
        if (!peek)
            continue;
        peek->id = parked->peek;
        peek->job = stage_id_of(request->job, request->stage_index);
        peek->max_bytes = (uint32_t)MIN(MAX(BROWSE_PAGE_BYTES / peeks.count, MIN_PEEK_BYTES),
                                        VALIDATE_MAX_PEEK_BYTES);
        if (peeks.entries[i].key == COORDINATOR_NODE)
            node_peek(query_server->node, peek);
        else
            peers_send(node_peers(query_server->node), peeks.entries[i].key,
                       MESSAGE(PEEK, peek, peek), false);
    }
    map_free(&peeks, proto_free);
}

void live_output_take(struct parked *parked, const Wire__Peek *answer)
{
    parked->answered++;
    for (size_t i = 0; i < answer->n_excerpts && parked->excerpt_bytes < BROWSE_PAGE_BYTES; i++) {
        deque_push_back(&parked->excerpts, proto_copy(answer->excerpts[i]));
        parked->excerpt_bytes += wire__excerpt__get_packed_size(answer->excerpts[i]);
    }
}

static void add_excerpts(struct sql *sql, struct parked *parked, Wire__Response *response)
{
    const uint64_t job = stage_id_of(parked->request->job, parked->request->stage_index);
    response->excerpts = alloc_zeroed(parked->excerpts.count, sizeof(Wire__Excerpt *));
    size_t bytes = 0;
    for (Wire__Excerpt *excerpt;
         bytes < BROWSE_PAGE_BYTES && (excerpt = deque_pop_front(&parked->excerpts));) {
        if (!excerpt->out_offset && !excerpt->err_offset)
            excerpt->task = read_task(sql, job, task_reader_find_seq(sql, job, excerpt->seq));
        bytes += wire__excerpt__get_packed_size(excerpt);
        response->excerpts[response->n_excerpts++] = excerpt;
    }
}

bool live_output_fill(struct query_server *query_server, struct parked *parked, bool tick,
                      Wire__Response *response)
{
    struct sql *sql = &query_server->sql;
    const Wire__Request *request = parked->request;
    /* A worker that is frozen or cut off does not hold up the lines of the others. */
    parked->idle_ticks += tick;
    if (parked->answered < parked->asked && !(tick && parked->answered) &&
        parked->idle_ticks < MAX_SILENT_TICKS)
        return false;
    if (!browse_find_job(sql, request, response))
        return true;
    if (parked->peek) {
        add_excerpts(sql, parked, response);
        return true;
    }
    const uint64_t only =
        request->seq ? browse_find_task(sql, stage_id_of(request->job, request->stage_index),
                                        request->seq, response)
                     : 0;
    if (only || !request->seq)
        ask_workers(query_server, parked, only);
    return !parked->asked;
}

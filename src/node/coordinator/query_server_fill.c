/* Fills in the response to each kind of request, from the ledger and the core. */
#include "node/coordinator/query_server_state.h"

#include "core/inspect.h"
#include "ledger/browse/browse.h"
#include "ledger/failure_index.h"
#include "node/coordinator/node_list.h"
#include "node/coordinator/usage_list.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { STALL_TICKS = 2, MAX_REASONS = 20, MAX_OVERVIEW_REASONS = 5 };

static bool refuse(Wire__Response *response, const char *why)
{
    response->refusal = alloc_string(why);
    return true;
}

/* Returns whether the job is hopeless. */
static bool explain(const struct query_server *query_server, uint64_t job, size_t limit,
                    char ***list, size_t *count)
{
    struct words reasons = {0};
    const bool hopeless = inspect_why(node_core(query_server->node), job, &reasons);
    *list = alloc_zeroed(limit + 1, sizeof(char *));
    for (*count = 0; *count < MIN(reasons.count, limit); ++*count)
        (*list)[*count] = alloc_string(reasons.items[*count]);
    if (reasons.count > limit)
        (*list)[(*count)++] = alloc_format("and %zu more reasons", reasons.count - limit);
    words_free(&reasons);
    return hopeless;
}

static void add_reasons(const struct query_server *query_server, uint64_t job,
                        Wire__Response *response)
{
    response->hopeless =
        explain(query_server, job, MAX_REASONS, &response->reasons, &response->n_reasons);
}

static bool watch(struct query_server *query_server, struct parked *parked, bool tick,
                  Wire__Response *response)
{
    const Wire__Request *request = parked->request;
    const Wire__JobView *view = browse_find_job(&query_server->sql, request, response);
    if (!view)
        return true;
    if (request->wants_outcomes)
        browse_accepted(&query_server->sql, request, response);
    const bool idle = !view->running && view->done + view->failed < view->total;
    parked->idle_ticks = idle ? parked->idle_ticks + tick : 0;
    bool news = view->ended || response->n_outcomes;
    if (!news && tick && idle) {
        add_reasons(query_server, request->job, response);
        news = (request->wants_hopeless && response->hopeless) ||
               (request->wants_stall && parked->idle_ticks >= STALL_TICKS);
    }
    if (news)
        response->slots = node_list_slots(query_server->node);
    return news;
}

static void describe_job(struct query_server *query_server, const Wire__Request *request,
                         Wire__Response *response)
{
    Wire__JobView *view = browse_find_job(&query_server->sql, request, response);
    if (!view)
        return;
    browse_command(&query_server->sql, view);
    view = browse_show_to(request, &response->jobs[0]);
    if (!view->hidden)
        add_reasons(query_server, view->id, response);
}

static void overview(struct query_server *query_server, const Wire__Request *request,
                     Wire__Response *response)
{
    browse_overview(&query_server->sql, response);
    rate_sampler_add_throughput(&query_server->rate_sampler, response);
    for (size_t i = 0; i < response->n_jobs; i++) {
        Wire__JobView *view = browse_show_to(request, &response->jobs[i]);
        rate_sampler_estimate(&query_server->rate_sampler, view);
        if (!view->hidden)
            view->hopeless = explain(query_server, view->id, MAX_OVERVIEW_REASONS, &view->reasons,
                                     &view->n_reasons);
    }
}

static void add_login(Wire__Response *response, const char *name, const char *owner,
                      enum link_role role)
{
    Wire__LoginView view = WIRE__LOGIN_VIEW__INIT;
    view.name = proto_borrow(name);
    view.owner = proto_borrow(owner);
    view.role = (Wire__Role)role;
    response->logins[response->n_logins++] = proto_copy(&view);
}

/* A page of the logins of that owner, or of all if it is NULL. The coordinator's home is first. */
static void list_logins(const struct gateway *gateway, const char *owner, uint64_t cursor,
                        Wire__Response *response)
{
    response->logins = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__LoginView *));
    const char *local = gateway_local_owner(gateway);
    if (!cursor && (!owner || strcmp(owner, local) == 0))
        add_login(response, "", local, LINK_ADMIN);
    for (const struct gateway_node *node;
         !response->more && (node = gateway_node_at(gateway, cursor));) {
        if (!node->revoked && link_role_is_person(node->role) &&
            (!owner || strcmp(owner, node->owner) == 0))
            add_login(response, node->name, node->owner, node->role);
        response->cursor = ++cursor;
        response->more = response->n_logins == BROWSE_PAGE_ROWS;
    }
}

static bool invite(struct query_server *query_server, struct parked *parked,
                   Wire__Response *response)
{
    const Wire__Request *request = parked->request;
    struct gateway *gateway = query_server->gateway;
    struct error error;
    if (!parked->token) {
        parked->token = gateway_invite(
            gateway,
            (struct gateway_terms){(enum link_role)request->role, request->uses,
                                   request->lifetime_s, request->name[0] ? request->name : NULL},
            &error);
        if (!parked->token)
            return refuse(response, error.text);
        parked->write = gateway_last_write(gateway);
    }
    response->token = alloc_string(parked->token);
    if (link_role_is_person((enum link_role)request->role))
        list_logins(gateway, request->name, 0, response);
    return gateway_is_durable(gateway, parked->write);
}

static bool revoke_node(struct query_server *query_server, struct parked *parked,
                        Wire__Response *response)
{
    struct error error;
    if (!parked->write) {
        if (!gateway_revoke(query_server->gateway, parked->request->node, &error))
            return refuse(response, error.text);
        parked->write = gateway_last_write(query_server->gateway);
        query_server_warn(query_server, alloc_format("revoked %s", parked->request->node));
    }
    return gateway_is_durable(query_server->gateway, parked->write);
}

bool query_server_fill(struct query_server *query_server, struct parked *parked, bool tick,
                       Wire__Response *response)
{
    const Wire__Request *request = parked->request;
    if (request->kind == WIRE__REQUEST__KIND__JOBS || request->kind == WIRE__REQUEST__KIND__JOB)
        response->ledger = alloc_string(query_server->sql.name);
    switch (request->kind) {
    case WIRE__REQUEST__KIND__NODES:
        node_list_add_page(query_server->node, request, response);
        return true;
    case WIRE__REQUEST__KIND__LOGINS:
        list_logins(query_server->gateway, NULL, request->cursor, response);
        return true;
    case WIRE__REQUEST__KIND__JOBS:
        browse_jobs(&query_server->sql, request, response);
        return true;
    case WIRE__REQUEST__KIND__JOB:
        describe_job(query_server, request, response);
        return true;
    case WIRE__REQUEST__KIND__WATCH:
        return watch(query_server, parked, tick, response);
    case WIRE__REQUEST__KIND__OUTPUT:
        if (browse_find_job(&query_server->sql, request, response))
            browse_output(&query_server->sql, request, response);
        return true;
    case WIRE__REQUEST__KIND__USAGE:
        usage_list_add_page(query_server->node, &query_server->sql, request, response);
        return true;
    case WIRE__REQUEST__KIND__OVERVIEW:
        overview(query_server, request, response);
        return true;
    case WIRE__REQUEST__KIND__FAILURE_GROUPS:
        if (browse_find_job(&query_server->sql, request, response))
            failure_index_list(&query_server->sql, response);
        return true;
    case WIRE__REQUEST__KIND__LIVE:
        return live_output_fill(query_server, parked, tick, response);
    case WIRE__REQUEST__KIND__ATTEMPTS:
    case WIRE__REQUEST__KIND__PROGRESS:
        if (browse_find_job(&query_server->sql, request, response))
            browse_attempts(&query_server->sql, request, true, response);
        return true;
    case WIRE__REQUEST__KIND__TASKS:
        if (browse_find_job(&query_server->sql, request, response))
            browse_tasks(&query_server->sql, request, response);
        return true;
    case WIRE__REQUEST__KIND__INVITE:
        return invite(query_server, parked, response);
    case WIRE__REQUEST__KIND__REVOKE:
        return revoke_node(query_server, parked, response);
    case WIRE__REQUEST__KIND__SWEEP:
        if (!parked->sweep)
            parked->sweep = sweeper_start(&query_server->sweeper);
        return query_server->sweeper.finished >= parked->sweep;
    case WIRE__REQUEST__KIND__BACKUP:
        return backup_server_fill(&query_server->backup_server, parked->peer, request, response);
    case WIRE__REQUEST__KIND__TOTALS:
        response->totals = browse_totals(&query_server->sql);
        response->totals->store_bytes = store_count_bytes(node_parts(query_server->node)->store);
        return true;
    default:
        return refuse(response, "the coordinator is too old for this request");
    }
}

#include "node/coordinator/access.h"

#include "base/text.h"
#include "ledger/browse/browse.h"
#include "node/net/peers.h"
#include "wire/proto.h"
#include "wire/rights.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LOGGED_BYTES = 200, MAX_USER_GRACE_MS = 120000 };

/* Appends what the message asks for, such as "cancel job 3". */
static void describe(const Wire__Message *message, struct rule rule, struct buffer *text)
{
    const char *object = "";
    buffer_add_text(text, rule.action);
    if (rule.right == RIGHT_OWNER) {
        buffer_format(text, " job %" PRIu64, stage_id_number(rights_job(message)));
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEER) {
        object = message->steer->node;
    } else if (message->body_case == WIRE__MESSAGE__BODY_BROADCAST) {
        buffer_add_byte(text, ':');
        object = message->broadcast->command;
    } else if (message->body_case == WIRE__MESSAGE__BODY_REQUEST) {
        const Wire__Request *request = message->request;
        const bool invites = request->kind == WIRE__REQUEST__KIND__INVITE &&
                             request->role <= WIRE__ROLE__ROLE_COORDINATOR;
        if (invites)
            buffer_format(text, " %s %s", link_role_article((enum link_role)request->role),
                          link_role_name((enum link_role)request->role));
        object = invites ? request->name : request->node;
    }
    buffer_add_text(text, object[0] ? " " : "");
    text_add_printable(text, object, MAX_LOGGED_BYTES);
}

/* Returns why the user may not, or NULL. The caller frees it. */
static char *check_owner(struct access *access, const struct link_peer *user,
                         const Wire__Message *message)
{
    char *owner;
    bool confined;
    struct error error;
    const bool found = browse_job_owner(access->sql, rights_job(message), &owner, &confined);
    char *why = NULL;
    if (!sql_conclude(access->sql, &error))
        why = alloc_string(error.text);
    else if (!found)
        why = alloc_string("there is no such job; `muster status` lists them");
    else if (strcmp(owner, user->owner) != 0)
        why = alloc_format("it belongs to %s", owner[0] ? owner : "the admins");
    else if (!confined && rights_feeds_job(message))
        why = alloc_string("it was submitted by an admin's login, so its tasks are not confined");
    free(owner);
    return why;
}

static bool waits_too_long(const Wire__Job *spec)
{
    uint64_t wait_ms = 0;
    for (size_t i = 0; spec && i < spec->n_kill_steps; i++)
        wait_ms += spec->kill_steps[i]->wait_ms;
    return wait_ms > MAX_USER_GRACE_MS;
}

/* As check_owner(). For so long, neither an admin nor a machine's owner can end the job's tasks. */
static char *check_grace(const Wire__Message *message)
{
    bool is_long = message->body_case == WIRE__MESSAGE__BODY_OFFER && message->offer->amendment &&
                   waits_too_long(message->offer->amendment->spec);
    if (message->body_case == WIRE__MESSAGE__BODY_SUBMIT)
        for (size_t i = 0; i < submit_stage_count(message->submit); i++)
            is_long = is_long || waits_too_long(submit_stage(message->submit, i));
    return is_long ? alloc_format("the waits of a user's --term-seq may add up to %d ms at most",
                                  MAX_USER_GRACE_MS)
                   : NULL;
}

/* As check_owner(). A worker has no client's identity. */
static char *check(struct access *access, const struct link_peer *client,
                   const Wire__Message *message, enum right right)
{
    if (right == RIGHT_UNKNOWN || right == RIGHT_DRIVER)
        return alloc_string("nobody may");
    if (!client || client->role == LINK_WORKER)
        return alloc_string("a worker may only list the nodes; the rest takes `muster login` with "
                            "a token from `muster invite --role user`");
    if (client->role == LINK_ADMIN)
        return NULL;
    if (right == RIGHT_ADMIN)
        return alloc_string("only an admin may");
    char *why = right == RIGHT_OWNER ? check_owner(access, client, message) : NULL;
    return why ? why : check_grace(message);
}

static void log_line(const struct access *access, const struct link_peer *client, const char *verb,
                     const char *rest)
{
    const struct node_hooks *hooks = &node_parts(access->node)->hooks;
    char *line =
        client ? alloc_format("%s (%s, %s) %s %s", client->owner[0] ? client->owner : "a worker",
                              client->name, client->address, verb, rest)
               : alloc_format("a worker %s %s", verb, rest);
    hooks->note(hooks->context, line);
    free(line);
}

/* A session outlives a refused request or order, as the dashboard's must. */
static void refuse(const struct access *access, const struct link_peer *client,
                   const Wire__Message *message, const char *what, const char *why)
{
    struct peers *peers = node_peers(access->node);
    char *text = alloc_format("you may not %s: %s", what, why);
    Wire__Response response = WIRE__RESPONSE__INIT;
    Wire__Steered steered = WIRE__STEERED__INIT;
    if (message->body_case == WIRE__MESSAGE__BODY_REQUEST) {
        response.id = message->request->id;
        response.refusal = text;
        peers_send(peers, message->from, MESSAGE(RESPONSE, response, &response), false);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEER) {
        steered.refusal = proto_borrow(why);
        peers_send(peers, message->from, MESSAGE(STEERED, steered, &steered), false);
    } else {
        peers_refuse(peers, message->from, text);
    }
    log_line(access, client, "is refused leave to", what);
    free(text);
}

static void name_sender(const struct link_peer *client, enum right right, Wire__Message *message)
{
    char *owner = proto_borrow(client ? client->owner : "");
    const bool is_admin = client && client->role == LINK_ADMIN;
    if (message->body_case == WIRE__MESSAGE__BODY_REQUEST) {
        Wire__Request *request = message->request;
        request->asker = owner;
        request->own_only = !is_admin;
        if (right == RIGHT_OWNER)
            request->name = ""; /* which would go before the number that was checked */
    } else if (message->body_case == WIRE__MESSAGE__BODY_SUBMIT) {
        for (size_t i = 0; i < submit_stage_count(message->submit); i++) {
            Wire__Job *spec = submit_stage(message->submit, i);
            spec->owner = owner;
            spec->confined = !is_admin;
        }
    }
}

bool access_admit(struct access *access, Wire__Message *message)
{
    const struct rule rule = rights_rule(message);
    if (message->body_case == WIRE__MESSAGE__BODY_TRANSFER)
        return file_access_admit(&access->files, message->from, message->transfer);
    if (rule.right == RIGHT_MEMBER && message->body_case != WIRE__MESSAGE__BODY_REQUEST)
        return true;
    const struct link_peer *client = peers_client(node_peers(access->node), message->from);
    char *why = rule.right == RIGHT_MEMBER ? NULL : check(access, client, message, rule.right);
    struct buffer what = {0};
    if (why || rule.logged)
        describe(message, rule, &what);
    if (why)
        refuse(access, client, message, what.data, why);
    else if (rule.logged)
        log_line(access, client, "asks to", what.data);
    name_sender(client, rule.right, message);
    const bool admitted = !why;
    buffer_free(&what);
    free(why);
    return admitted;
}

void access_start(struct access *access, struct node *node, struct sql *sql)
{
    *access = (struct access){.node = node, .sql = sql};
    file_access_start(&access->files, node, sql);
}

void access_stop(struct access *access)
{
    if (access->node)
        file_access_stop(&access->files);
}

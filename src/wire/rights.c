#include "wire/rights.h"

#include "base/alloc.h"

#define REQUEST(kind) [WIRE__REQUEST__KIND__##kind]
#define STEER(action) [WIRE__STEER__ACTION__##action]

static const struct rule request_rules[] = {
    REQUEST(NODES) = {RIGHT_MEMBER, false, "list the nodes"},
    REQUEST(LOGINS) = {RIGHT_USER, false, "list the users"},
    REQUEST(USAGE) = {RIGHT_USER, false, "read the usage"},
    REQUEST(TOTALS) = {RIGHT_USER, false, "read the totals"},
    /* Of others' jobs, these three show only what browse_show_to() leaves. */
    REQUEST(JOBS) = {RIGHT_USER, false, "list jobs"},
    REQUEST(JOB) = {RIGHT_USER, false, "read jobs"},
    REQUEST(OVERVIEW) = {RIGHT_USER, false, "list jobs"},
    REQUEST(SWEEP) = {RIGHT_USER, false, "sweep the store"},
    REQUEST(WATCH) = {RIGHT_OWNER, false, "read"},
    REQUEST(OUTPUT) = {RIGHT_OWNER, false, "read"},
    REQUEST(FAILURE_GROUPS) = {RIGHT_OWNER, false, "read"},
    REQUEST(ATTEMPTS) = {RIGHT_OWNER, false, "read"},
    REQUEST(TASKS) = {RIGHT_OWNER, false, "read"},
    REQUEST(PROGRESS) = {RIGHT_OWNER, false, "read"},
    REQUEST(LIVE) = {RIGHT_OWNER, false, "read"},
    REQUEST(INVITE) = {RIGHT_ADMIN, true, "invite"},
    REQUEST(REVOKE) = {RIGHT_ADMIN, true, "revoke"},
    REQUEST(BACKUP) = {RIGHT_ADMIN, true, "back up the pool"},
};

static const struct rule steer_rules[] = {
    STEER(CANCEL) = {RIGHT_OWNER, true, "cancel"},
    STEER(CANCEL_TASKS) = {RIGHT_OWNER, true, "cancel tasks of"},
    STEER(STOP_SOON) = {RIGHT_OWNER, true, "stop"},
    STEER(DRAIN) = {RIGHT_OWNER, true, "cut short"},
    STEER(PAUSE) = {RIGHT_OWNER, true, "pause"},
    STEER(RESUME) = {RIGHT_OWNER, true, "resume"},
    STEER(RETRY) = {RIGHT_OWNER, true, "retry"},
    STEER(REMOVE) = {RIGHT_OWNER, true, "remove"},
    STEER(SET) = {RIGHT_OWNER, true, "change"},
    STEER(CLOSE) = {RIGHT_OWNER, true, "close"},
    STEER(SIGNAL) = {RIGHT_OWNER, true, "signal"},
    STEER(REOPEN) = {RIGHT_OWNER, true, "reopen"},
    STEER(REOPEN_FAILED) = {RIGHT_OWNER, true, "reopen"},
    STEER(REJOIN) = {RIGHT_OWNER, false, "return to"},
    STEER(PRINTED) = {RIGHT_OWNER, false, "read"},
    STEER(WITHDRAW) = {RIGHT_OWNER, false, "withdraw tasks of"},
    STEER(INQUIRE) = {RIGHT_OWNER, false, "read"},
    STEER(DRAIN_NODE) = {RIGHT_ADMIN, true, "drain"},
    STEER(UNDRAIN_NODE) = {RIGHT_ADMIN, true, "stop draining"},
    STEER(DISMISS_NODE) = {RIGHT_ADMIN, true, "dismiss"},
    STEER(CLOSE_ROLL) = {RIGHT_DRIVER, false, "end the wait for hosts of"},
    STEER(CLIENT_GONE) = {RIGHT_DRIVER, false, "report a lost client"},
};

static struct rule look_up(const struct rule *rules, size_t count, size_t index)
{
    return index < count && rules[index].right
               ? rules[index]
               : (struct rule){RIGHT_UNKNOWN, false, "ask what this coordinator does not know"};
}

static struct rule rule_of_request(const Wire__Request *request)
{
    struct rule rule = look_up(request_rules, COUNT_OF(request_rules), request->kind);
    if (request->kind == WIRE__REQUEST__KIND__BACKUP && request->cursor)
        rule.logged = false; /* its first page was */
    return rule;
}

struct rule rights_rule(const Wire__Message *message)
{
    static const struct rule work = {RIGHT_MEMBER, false, "work"};
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_REQUEST:
        return message->request->room || message->request->withdraw
                   ? work
                   : rule_of_request(message->request);
    case WIRE__MESSAGE__BODY_STEER:
        return look_up(steer_rules, COUNT_OF(steer_rules), message->steer->action);
    case WIRE__MESSAGE__BODY_SUBMIT: /* The core logs it, once the job has a number. */
        return (struct rule){RIGHT_USER, false, "submit jobs"};
    case WIRE__MESSAGE__BODY_OFFER:
        return (struct rule){RIGHT_OWNER, false, "add to"};
    case WIRE__MESSAGE__BODY_BROADCAST:
        return message->broadcast->command[0]
                   ? (struct rule){RIGHT_ADMIN, true, "run on every node"}
                   : (struct rule){RIGHT_USER, false, "probe the pool"};
    default:
        return work;
    }
}

static bool has_live_input(const Wire__Request *request)
{
    bool has = false;
    for (size_t i = 0; i < request->n_excerpts; i++)
        has = has || request->excerpts[i]->in.len;
    return has;
}

bool rights_feeds_job(const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_REQUEST)
        return has_live_input(message->request);
    if (message->body_case != WIRE__MESSAGE__BODY_STEER)
        return message->body_case == WIRE__MESSAGE__BODY_OFFER;
    const Wire__Steer__Action action = message->steer->action;
    return action == WIRE__STEER__ACTION__RETRY || action == WIRE__STEER__ACTION__REOPEN ||
           action == WIRE__STEER__ACTION__REOPEN_FAILED || action == WIRE__STEER__ACTION__REJOIN ||
           action == WIRE__STEER__ACTION__RESUME || action == WIRE__STEER__ACTION__SET;
}

uint64_t rights_job(const Wire__Message *message)
{
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_REQUEST:
        return message->request->job;
    case WIRE__MESSAGE__BODY_STEER:
        return message->steer->job;
    case WIRE__MESSAGE__BODY_OFFER:
        return message->offer->job;
    default:
        return 0;
    }
}

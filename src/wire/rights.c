#include "wire/rights.h"

#include "base/alloc.h"

#define REQUEST(kind) [WIRE__REQUEST__KIND__##kind]
#define STEER(action) [WIRE__STEER__ACTION__##action]

static const struct rule request_rules[] = {
    REQUEST(NODES) = {RIGHT_MEMBER, "list the nodes", false},
    REQUEST(LOGINS) = {RIGHT_USER, "list the users", false},
    REQUEST(USAGE) = {RIGHT_USER, "read the usage", false},
    REQUEST(TOTALS) = {RIGHT_USER, "read the totals", false},
    /* Of others' jobs, these three show only what browse_show_to() leaves. */
    REQUEST(JOBS) = {RIGHT_USER, "list jobs", false},
    REQUEST(JOB) = {RIGHT_USER, "read jobs", false},
    REQUEST(OVERVIEW) = {RIGHT_USER, "list jobs", false},
    REQUEST(SWEEP) = {RIGHT_USER, "sweep the store", false},
    REQUEST(WATCH) = {RIGHT_OWNER, "read", false},
    REQUEST(OUTPUT) = {RIGHT_OWNER, "read", false},
    REQUEST(FAILURE_GROUPS) = {RIGHT_OWNER, "read", false},
    REQUEST(ATTEMPTS) = {RIGHT_OWNER, "read", false},
    REQUEST(TASKS) = {RIGHT_OWNER, "read", false},
    REQUEST(PROGRESS) = {RIGHT_OWNER, "read", false},
    REQUEST(LIVE) = {RIGHT_OWNER, "read", false},
    REQUEST(INVITE) = {RIGHT_ADMIN, "invite", true},
    REQUEST(REVOKE) = {RIGHT_ADMIN, "revoke", true},
    REQUEST(BACKUP) = {RIGHT_ADMIN, "back up the pool", true},
};

static const struct rule steer_rules[] = {
    STEER(CANCEL) = {RIGHT_OWNER, "cancel", true},
    STEER(CANCEL_TASKS) = {RIGHT_OWNER, "cancel tasks of", true},
    STEER(STOP_SOON) = {RIGHT_OWNER, "stop", true},
    STEER(DRAIN) = {RIGHT_OWNER, "cut short", true},
    STEER(PAUSE) = {RIGHT_OWNER, "pause", true},
    STEER(RESUME) = {RIGHT_OWNER, "resume", true},
    STEER(RETRY) = {RIGHT_OWNER, "retry", true},
    STEER(REMOVE) = {RIGHT_OWNER, "remove", true},
    STEER(SET) = {RIGHT_OWNER, "change", true},
    STEER(CLOSE) = {RIGHT_OWNER, "close", true},
    STEER(SIGNAL) = {RIGHT_OWNER, "signal", true},
    STEER(REOPEN) = {RIGHT_OWNER, "reopen", true},
    STEER(REOPEN_FAILED) = {RIGHT_OWNER, "reopen", true},
    STEER(REJOIN) = {RIGHT_OWNER, "return to", false},
    STEER(PRINTED) = {RIGHT_OWNER, "read", false},
    STEER(WITHDRAW) = {RIGHT_OWNER, "withdraw tasks of", false},
    STEER(INQUIRE) = {RIGHT_OWNER, "read", false},
    STEER(DRAIN_NODE) = {RIGHT_ADMIN, "drain", true},
    STEER(UNDRAIN_NODE) = {RIGHT_ADMIN, "stop draining", true},
    STEER(DISMISS_NODE) = {RIGHT_ADMIN, "dismiss", true},
    STEER(CLOSE_ROLL) = {RIGHT_DRIVER, "end the wait for hosts of", false},
    STEER(CLIENT_GONE) = {RIGHT_DRIVER, "report a lost client", false},
};

static struct rule look_up(const struct rule *rules, size_t count, size_t index)
{
    return index < count && rules[index].right
               ? rules[index]
               : (struct rule){RIGHT_UNKNOWN, "ask what this coordinator does not know", false};
}

struct rule rights_rule(const Wire__Message *message)
{
    static const struct rule work = {RIGHT_MEMBER, "work", false};
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_REQUEST:
        return message->request->room || message->request->withdraw
                   ? work
                   : look_up(request_rules, COUNT_OF(request_rules), message->request->kind);
    case WIRE__MESSAGE__BODY_STEER:
        return look_up(steer_rules, COUNT_OF(steer_rules), message->steer->action);
    case WIRE__MESSAGE__BODY_SUBMIT: /* The core logs it, once the job has a number. */
        return (struct rule){RIGHT_USER, "submit jobs", false};
    case WIRE__MESSAGE__BODY_OFFER:
        return (struct rule){RIGHT_OWNER, "add to", false};
    case WIRE__MESSAGE__BODY_BROADCAST:
        return message->broadcast->command[0]
                   ? (struct rule){RIGHT_ADMIN, "run on every node", true}
                   : (struct rule){RIGHT_USER, "probe the pool", false};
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

/* muster sim lock */
#include "core/core.h"
#include "core/locks/locks.h"
#include "core/overlay/parts.h"
#include "protocol/lease_client.h"
#include "sim/commands/command.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CLIENT = 1 << 30, REST_MS = 5000, TICK_MS = 500 };

static const char usage[] =
    "Usage: muster sim lock --voters N [--seats N] [--json]\n"
    "\n"
    "Counts the messages of one uncontended lock, from the program's request to its release, and\n"
    "those of one write and one read of a value. The program's node is no voter. A message counts\n"
    "once, however many relays it crosses; so does a receipt of the overlay.\n"
    "\n"
    "  --voters N  from 1 to 65536\n"
    "  --seats N   of the lock (default 1)\n"
    "  --json      print the counts as JSON\n"
    "\n"
    "Example: muster sim lock --voters 10000\n";

/* A node comes to life when it first gets a message. All hang from a root that only relays. */
struct trial {
    Wire__Roster roster;
    uint64_t home; /* the program's node */
    struct map delegates;
    struct deque underway;
    struct lease_client lease_client;
    uint64_t now_ms;
    uint64_t messages;
    bool served;
};

struct delegate {
    struct trial *trial;
    struct core *core;
    uint64_t voter_records;
};

static void on_effect(void *context, const struct effect *effect)
{
    struct delegate *delegate = context;
    delegate->voter_records += effect->kind == EFFECT_VOTER_RECORD;
    if (effect->kind == EFFECT_SEND && effect->send.message->to != COORDINATOR_NODE)
        deque_push_back(&delegate->trial->underway, proto_copy(effect->send.message));
}

static void step(struct delegate *delegate, struct event *event)
{
    event->now_ms = delegate->trial->now_ms;
    core_drive(delegate->core, event, on_effect, delegate);
    core_drive(
        delegate->core,
        &(struct event){EVENT_RECORDED, .now_ms = event->now_ms, .writes = delegate->voter_records},
        on_effect, delegate);
}

static void tell(struct delegate *delegate, uint64_t from, Wire__Message *message)
{
    message->from = from;
    step(delegate, &(struct event){EVENT_MESSAGE, .message = message});
}

static struct delegate *delegate_of(struct trial *trial, uint64_t node)
{
    struct delegate *delegate = map_get(&trial->delegates, node);
    if (delegate)
        return delegate;
    delegate = alloc_zeroed(1, sizeof *delegate);
    *delegate = (struct delegate){trial, .core = core_new(node)};
    map_put(&trial->delegates, node, delegate);
    step(delegate, &(struct event){EVENT_LINK_UP, .link.peer = COORDINATOR_NODE});
    Wire__Beacon beacon = WIRE__BEACON__INIT;
    beacon.root = COORDINATOR_NODE;
    Wire__Message *greeting = OVERLAY_MESSAGE(BEACON, beacon, &beacon);
    greeting->way = WIRE__MESSAGE__WAY__LINK;
    tell(delegate, COORDINATOR_NODE, greeting);
    Wire__Poll *news = POLL(INSTALL, .epoch = trial->roster.epoch, .roster = &trial->roster);
    if (node == trial->home)
        news->kind = WIRE__POLL__KIND__ROSTER;
    tell(delegate, COORDINATOR_NODE, MESSAGE(POLL, poll, news));
    return delegate;
}

static void deliver_all(struct trial *trial)
{
    for (Wire__Message *message; (message = deque_pop_front(&trial->underway));
         proto_free(message)) {
        trial->messages++;
        if (message->to != CLIENT) {
            tell(delegate_of(trial, message->to), message->from, message);
            continue;
        }
        const enum lease_client_news news =
            lease_client_hear(&trial->lease_client, message->reply, trial->now_ms);
        trial->served = news == LEASE_CLIENT_HELD || news == LEASE_CLIENT_ANSWERED;
    }
}

static void say(struct trial *trial, Wire__LockRequest lock_request)
{
    trial->messages++;
    tell(delegate_of(trial, trial->home), CLIENT,
         MESSAGE(LOCK_REQUEST, lock_request, &lock_request));
    deliver_all(trial);
}

/* 0 if the lock request was not served. */
static uint64_t count_messages(struct trial *trial, Wire__LockRequest__Kind kind, uint32_t seats)
{
    Wire__Value value = WIRE__VALUE__INIT;
    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    lock_request.kind = kind;
    lock_request.name = value.name = "example";
    lock_request.seats = seats;
    lock_request.value = kind == WIRE__LOCK_REQUEST__KIND__PUT ? &value : NULL;
    trial->messages = trial->served = 0;
    lease_client_start(&trial->lease_client, &lock_request);
    say(trial, lease_client_speak(&trial->lease_client, trial->now_ms));
    lock_request.kind = WIRE__LOCK_REQUEST__KIND__DROP;
    if (kind == WIRE__LOCK_REQUEST__KIND__LOCK)
        say(trial, lock_request);
    /* Whatever the nodes go on to say belongs to it too. */
    for (const uint64_t end_ms = trial->now_ms + REST_MS; trial->now_ms < end_ms;) {
        trial->now_ms += TICK_MS;
        size_t cursor = 0;
        for (struct delegate *delegate; (delegate = map_next(&trial->delegates, &cursor));)
            step(delegate, &(struct event){.kind = EVENT_TIMER});
        deliver_all(trial);
    }
    return trial->served ? trial->messages : 0;
}

static void delegate_free(void *pointer)
{
    core_free(((struct delegate *)pointer)->core);
    free(pointer);
}

static uint64_t try_lock_requests(uint32_t voters, uint32_t seats, uint64_t counts[3])
{
    struct trial trial = {WIRE__ROSTER__INIT, .home = COORDINATOR_NODE + voters + 1, .now_ms = 1};
    Wire__Roster *roster = &trial.roster;
    roster->epoch = 1;
    roster->voters = alloc_zeroed(voters, sizeof *roster->voters);
    roster->names = alloc_zeroed(voters, sizeof *roster->names);
    for (; roster->n_voters < voters; roster->n_voters++) {
        roster->voters[roster->n_voters] = COORDINATOR_NODE + 1 + roster->n_voters;
        roster->names[roster->n_names++] = "";
    }
    counts[0] = count_messages(&trial, WIRE__LOCK_REQUEST__KIND__LOCK, seats);
    const uint64_t quorum = trial.delegates.count - 1;
    counts[1] = count_messages(&trial, WIRE__LOCK_REQUEST__KIND__PUT, 0);
    counts[2] = count_messages(&trial, WIRE__LOCK_REQUEST__KIND__GET, 0);
    map_free(&trial.delegates, delegate_free);
    deque_free(&trial.underway, NULL);
    lease_client_end(&trial.lease_client);
    free(roster->voters);
    free(roster->names);
    return quorum;
}

int sim_command_lock(int argc, char **argv)
{
    const char *voters_text = NULL, *seats_text = NULL;
    bool json = false;
    const struct sim_option options[] = {{"voters", .value = &voters_text},
                                         {"seats", .value = &seats_text},
                                         {"json", .given = &json},
                                         {0}};
    int status;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    uint64_t voters = 0, seats = 1, counts[3];
    struct error error;
    if (!(voters_text || fail(&error, "sim lock needs --voters")) ||
        !sim_command_count("voters", voters_text, 1, LOCK_REQUEST_MAX_VOTERS, &voters, &error) ||
        !sim_command_count("seats", seats_text, 1, LOCK_REQUEST_MAX_SEATS, &seats, &error))
        return sim_command_misused(argv[0], &error);
    const uint64_t quorum = try_lock_requests((uint32_t)voters, (uint32_t)seats, counts);
    if (!counts[0] || !counts[1] || !counts[2]) {
        error_format(&error, "a plea was never served");
        return sim_command_fail(&error);
    }
    if (json)
        sim_command_print_json(json_pack("{sI sI sI sI sI}", "voters", (json_int_t)voters, "quorum",
                                         (json_int_t)quorum, "lock", (json_int_t)counts[0], "write",
                                         (json_int_t)counts[1], "read", (json_int_t)counts[2]));
    else
        printf("voters: %" PRIu64 ", in a lock's quorum: %" PRIu64 "\nmessages of a lock: %" PRIu64
               " (%.2f times the root of the voters), a write: %" PRIu64 ", a read: %" PRIu64 "\n",
               voters, quorum, counts[0], (double)counts[0] / sqrt((double)voters), counts[1],
               counts[2]);
    return 0;
}

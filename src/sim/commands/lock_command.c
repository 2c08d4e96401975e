/* `muster sim lock` counts the messages of a lock, a write and a read. */
#include "core/locks/locks.h"
#include "core/overlay/parts.h"
#include "protocol/lease_client.h"
#include "sim/commands/command.h"
#include "sim/network.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CLIENT = 1 << 30, REST_US = 5000000 };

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
struct lock_trial {
    Wire__Roster roster;
    uint64_t home; /* the program's node */
    struct network network;
    struct lease_client lease_client;
    uint64_t messages;
    bool served;
};

static uint64_t now_ms(const struct lock_trial *trial)
{
    return trial->network.event_queue.now_tick / 1000;
}

static void tell(struct network_node *node, uint64_t from, Wire__Message *message)
{
    message->from = from;
    network_step(node, (struct event){EVENT_MESSAGE, .message = message});
}

static struct network_node *node_of(struct lock_trial *trial, uint64_t id)
{
    struct network_node *node = map_get(&trial->network.nodes, id);
    if (node)
        return node;
    node = network_add(&trial->network, id);
    network_step(node, (struct event){EVENT_LINK_UP, .link.peer = COORDINATOR_NODE});
    Wire__Beacon beacon = WIRE__BEACON__INIT;
    beacon.root = COORDINATOR_NODE;
    Wire__Message *greeting = OVERLAY_MESSAGE(BEACON, beacon, &beacon);
    greeting->way = WIRE__MESSAGE__WAY__LINK;
    tell(node, COORDINATOR_NODE, greeting);
    Wire__Poll *news = POLL(INSTALL, .epoch = trial->roster.epoch, .roster = &trial->roster);
    if (id == trial->home)
        news->kind = WIRE__POLL__KIND__ROSTER;
    tell(node, COORDINATOR_NODE, MESSAGE(POLL, poll, news));
    return node;
}

static void on_effect(void *context, struct network_node *node, const struct effect *effect)
{
    (void)node;
    struct lock_trial *trial = context;
    if (effect->kind != EFFECT_SEND || effect->send.message->to == COORDINATOR_NODE)
        return;
    const Wire__Message *message = effect->send.message;
    trial->messages++;
    if (message->to != CLIENT) {
        network_post(node_of(trial, message->to), 0,
                     (struct event){EVENT_MESSAGE, .message = message});
        return;
    }
    const enum lease_client_news news =
        lease_client_hear(&trial->lease_client, message->reply, now_ms(trial));
    trial->served = news == LEASE_CLIENT_HELD || news == LEASE_CLIENT_ANSWERED;
}

static void say(struct lock_trial *trial, Wire__LockRequest lock_request)
{
    trial->messages++;
    tell(node_of(trial, trial->home), CLIENT, MESSAGE(LOCK_REQUEST, lock_request, &lock_request));
    network_run(&trial->network, 0);
}

/* 0 if the lock request was not served. */
static uint64_t count_messages(struct lock_trial *trial, Wire__LockRequest__Kind kind,
                               uint32_t seats)
{
    Wire__Value value = WIRE__VALUE__INIT;
    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    lock_request.kind = kind;
    lock_request.name = value.name = "example";
    lock_request.seats = seats;
    lock_request.value = kind == WIRE__LOCK_REQUEST__KIND__PUT ? &value : NULL;
    trial->messages = trial->served = 0;
    lease_client_start(&trial->lease_client, &lock_request);
    say(trial, lease_client_speak(&trial->lease_client, now_ms(trial)));
    lock_request.kind = WIRE__LOCK_REQUEST__KIND__DROP;
    if (kind == WIRE__LOCK_REQUEST__KIND__LOCK)
        say(trial, lock_request);
    /* Whatever the nodes go on to say belongs to it too. */
    network_run(&trial->network, REST_US);
    return trial->served ? trial->messages : 0;
}

static uint64_t try_lock_requests(uint32_t voters, uint32_t seats, uint64_t counts[3])
{
    struct lock_trial trial = {WIRE__ROSTER__INIT, .home = COORDINATOR_NODE + voters + 1,
                               .network = {&trial, .on_effect = on_effect}};
    network_run(&trial.network, 1000); /* a time of 0 means none */
    Wire__Roster *roster = &trial.roster;
    roster->epoch = 1;
    roster->voters = alloc_zeroed(voters, sizeof *roster->voters);
    roster->names = alloc_zeroed(voters, sizeof *roster->names);
    for (; roster->n_voters < voters; roster->n_voters++) {
        roster->voters[roster->n_voters] = COORDINATOR_NODE + 1 + roster->n_voters;
        roster->names[roster->n_names++] = "";
    }
    counts[0] = count_messages(&trial, WIRE__LOCK_REQUEST__KIND__LOCK, seats);
    const uint64_t quorum = trial.network.nodes.count - 1;
    counts[1] = count_messages(&trial, WIRE__LOCK_REQUEST__KIND__PUT, 0);
    counts[2] = count_messages(&trial, WIRE__LOCK_REQUEST__KIND__GET, 0);
    network_free(&trial.network);
    lease_client_end(&trial.lease_client);
    free(roster->voters);
    free(roster->names);
    return quorum;
}

int sim_command_lock(int argc, char **argv)
{
    uint64_t voters = 0, seats = 1, counts[3];
    bool json = false;
    const struct sim_option options[] = {{"voters", .count = &voters, 1, LOCK_REQUEST_MAX_VOTERS},
                                         {"seats", .count = &seats, 1, LOCK_REQUEST_MAX_SEATS},
                                         {"json", .given = &json},
                                         {0}};
    int status;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    if (!voters)
        return sim_command_misused(argv[0], &(struct error){.text = "sim lock needs --voters"});
    const uint64_t quorum = try_lock_requests((uint32_t)voters, (uint32_t)seats, counts);
    if (!counts[0] || !counts[1] || !counts[2])
        return sim_command_fail(&(struct error){.text = "a request was never served"});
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

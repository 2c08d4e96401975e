#include "core/broadcast/broadcast.h"

#include "wire/proto.h"

/* More than the coordinator's limit, since a node that was cut off keeps some that are over. */
enum { MAX_OPEN = 4 * BROADCASTS_MAX_ASKED };

static struct broadcast *find(const struct broadcasts *all, uint64_t id)
{
    for (size_t i = 0; i < all->open.count; i++) {
        struct broadcast *broadcast = deque_at(&all->open, i);
        if (broadcast->asked->id == id)
            return broadcast;
    }
    return NULL;
}

static const struct ended *find_ended(const struct broadcasts *all, uint64_t id)
{
    for (size_t i = 0; i < BROADCASTS_REMEMBERED; i++)
        if (all->ended[i].id == id)
            return &all->ended[i];
    return NULL;
}

static const char *refusal_of(const struct broadcasts *all, const Wire__Broadcast *asked)
{
    if (!asked->command[0] && !graph_algo_algorithm_named(asked->algorithm))
        return "the coordinator does not know that algorithm";
    if (find(all, asked->id) || find_ended(all, asked->id))
        return "that has been asked before";
    return all->open.count <
                   (all->outbox->node == COORDINATOR_NODE ? BROADCASTS_MAX_ASKED : MAX_OPEN)
               ? NULL
               : "16 runs of `muster each` or `--probe` are under way, which is the limit";
}

static void withdraw(const struct broadcasts *all, uint64_t client)
{
    for (size_t i = 0; i < all->open.count; i++) {
        struct broadcast *broadcast = deque_at(&all->open, i);
        broadcast->cancelled = broadcast->cancelled || broadcast->client == client;
    }
}

static void ask(struct broadcasts *all, uint64_t client, const Wire__Broadcast *asked)
{
    Wire__Findings findings = WIRE__FINDINGS__INIT;
    findings.refusal = proto_borrow(refusal_of(all, asked));
    if (!asked->id)
        withdraw(all, client);
    else if (findings.refusal)
        outbox_send(all->outbox, client, MESSAGE(FINDINGS, findings, &findings));
    else
        deque_push_back(&all->open, broadcast_open(all, asked, client));
}

static void take_step(struct broadcasts *all, uint64_t neighbour,
                      const Wire__BroadcastStep *broadcast_step)
{
    struct broadcast *broadcast = find(all, broadcast_step->id);
    const Wire__Broadcast *asked = broadcast_step->broadcast;
    /* The coordinator runs only what a user has asked of it. */
    if (asked && asked->id == broadcast_step->id && all->outbox->node != COORDINATOR_NODE &&
        !refusal_of(all, asked)) {
        broadcast = broadcast_open(all, asked, 0);
        deque_push_back(&all->open, broadcast);
    }
    const uint32_t port = broadcast ? broadcast_port(broadcast, neighbour) : GRAPH_ALGO_NO_PORT;
    if (port != GRAPH_ALGO_NO_PORT) {
        broadcast_receive(broadcast, port, broadcast_step);
    } else if (asked) {
        Wire__BroadcastStep decline = broadcast_step_of(WIRE__BROADCAST_STEP__STEP__DECLINE);
        decline.id = broadcast_step->id;
        overlay_tell(all->overlay, neighbour, MESSAGE(BROADCAST_STEP, broadcast_step, &decline));
    }
}

static void take_again(const struct broadcasts *all, uint64_t from,
                       const Wire__BroadcastStep *broadcast_step)
{
    struct broadcast *broadcast = find(all, broadcast_step->id);
    const struct ended *ended = find_ended(all, broadcast_step->id);
    if (broadcast && broadcast->client) {
        broadcast_hear(broadcast, broadcast_step);
        broadcast_retry_account(broadcast, from);
    } else if (from != COORDINATOR_NODE) {
        return;
    } else if (broadcast && !broadcast->answer) {
        broadcast->asked_again = true;
    } else {
        broadcast_retry_reply(all, broadcast_step->id,
                              broadcast ? broadcast->answer
                              : ended   ? ended->answer
                                        : NULL);
    }
}

bool broadcasts_receive(struct broadcasts *all, const Wire__Message *message)
{
    const bool is_broadcast_step = message->body_case == WIRE__MESSAGE__BODY_BROADCAST_STEP;
    const bool is_broadcast = message->body_case == WIRE__MESSAGE__BODY_BROADCAST;
    if (is_broadcast_step && message->broadcast_step->step == WIRE__BROADCAST_STEP__STEP__AGAIN)
        take_again(all, message->from, message->broadcast_step);
    else if (is_broadcast_step && map_get(&all->overlay->neighbours, message->from))
        take_step(all, message->from, message->broadcast_step);
    else if (is_broadcast && all->outbox->node == COORDINATOR_NODE)
        ask(all, message->from, message->broadcast);
    return is_broadcast_step || is_broadcast;
}

void broadcasts_link_down(struct broadcasts *all, uint64_t neighbour)
{
    for (size_t i = 0; i < all->open.count; i++) {
        struct broadcast *broadcast = deque_at(&all->open, i);
        const uint32_t port = broadcast_port(broadcast, neighbour);
        if (port != GRAPH_ALGO_NO_PORT)
            broadcast_lose(broadcast, port);
    }
}

void broadcasts_answered(struct broadcasts *all, uint64_t id, const Wire__Result *result)
{
    struct broadcast *broadcast = find(all, id);
    if (broadcast)
        broadcast_answer(broadcast, result);
}

void broadcasts_advance(struct broadcasts *all)
{
    for (size_t left = all->open.count; left; left--) {
        struct broadcast *broadcast = deque_pop_front(&all->open);
        if (broadcast_advance(broadcast)) {
            deque_push_back(&all->open, broadcast);
        } else {
            struct ended *ended = &all->ended[all->ended_count++ % BROADCASTS_REMEMBERED];
            proto_free(ended->answer);
            *ended = (struct ended){broadcast->asked->id, broadcast->answer};
            broadcast->answer = NULL;
            broadcast_free(broadcast);
        }
    }
}

void broadcasts_free(struct broadcasts *all)
{
    deque_free(&all->open, broadcast_free);
    for (size_t i = 0; i < BROADCASTS_REMEMBERED; i++)
        proto_free(all->ended[i].answer);
}

#include "core/broadcast/broadcast.h"

#include "wire/proto.h"

/* More than the coordinator's limit, since a node that was cut off keeps some that are over. */
enum { MAX_OPEN = 4 * CANVASSES_MAX_ASKED };

static struct canvass *find(const struct canvasses *all, uint64_t id)
{
    for (size_t i = 0; i < all->open.count; i++) {
        struct canvass *canvass = deque_at(&all->open, i);
        if (canvass->asked->id == id)
            return canvass;
    }
    return NULL;
}

static const struct ended *find_ended(const struct canvasses *all, uint64_t id)
{
    for (size_t i = 0; i < CANVASSES_REMEMBERED; i++)
        if (all->ended[i].id == id)
            return &all->ended[i];
    return NULL;
}

static const char *refusal_of(const struct canvasses *all, const Wire__Canvass *asked)
{
    if (!asked->command[0] && !wave_algorithm_named(asked->algorithm))
        return "the coordinator does not know that algorithm";
    if (find(all, asked->id) || find_ended(all, asked->id))
        return "that has been asked before";
    return all->open.count <
                   (all->outbox->node == COORDINATOR_NODE ? CANVASSES_MAX_ASKED : MAX_OPEN)
               ? NULL
               : "16 runs of `muster each` or `--probe` are under way, which is the limit";
}

static void withdraw(const struct canvasses *all, uint64_t client)
{
    for (size_t i = 0; i < all->open.count; i++) {
        struct canvass *canvass = deque_at(&all->open, i);
        canvass->cancelled = canvass->cancelled || canvass->client == client;
    }
}

static void ask(struct canvasses *all, uint64_t client, const Wire__Canvass *asked)
{
    Wire__Findings findings = WIRE__FINDINGS__INIT;
    findings.refusal = proto_borrow(refusal_of(all, asked));
    if (!asked->id)
        withdraw(all, client);
    else if (findings.refusal)
        outbox_send(all->outbox, client, MESSAGE(FINDINGS, findings, &findings));
    else
        deque_push_back(&all->open, canvass_open(all, asked, client));
}

static void take_ripple(struct canvasses *all, uint64_t neighbour, const Wire__Ripple *ripple)
{
    struct canvass *canvass = find(all, ripple->id);
    const Wire__Canvass *asked = ripple->canvass;
    /* The coordinator runs only what a user has asked of it. */
    if (asked && asked->id == ripple->id && all->outbox->node != COORDINATOR_NODE &&
        !refusal_of(all, asked)) {
        canvass = canvass_open(all, asked, 0);
        deque_push_back(&all->open, canvass);
    }
    const uint32_t port = canvass ? canvass_port(canvass, neighbour) : WAVE_NO_PORT;
    if (port != WAVE_NO_PORT) {
        canvass_receive(canvass, port, ripple);
    } else if (asked) {
        Wire__Ripple decline = canvass_ripple(WIRE__RIPPLE__STEP__DECLINE);
        decline.id = ripple->id;
        overlay_tell(all->overlay, neighbour, MESSAGE(RIPPLE, ripple, &decline));
    }
}

static void take_again(const struct canvasses *all, uint64_t from, const Wire__Ripple *ripple)
{
    struct canvass *canvass = find(all, ripple->id);
    const struct ended *ended = find_ended(all, ripple->id);
    if (canvass && canvass->client) {
        canvass_hear(canvass, ripple);
        chase_account(canvass, from);
    } else if (from != COORDINATOR_NODE) {
        return;
    } else if (canvass && !canvass->answer) {
        canvass->chased = true;
    } else {
        chase_reply(all, ripple->id, canvass ? canvass->answer : ended ? ended->answer : NULL);
    }
}

bool canvasses_receive(struct canvasses *all, const Wire__Message *message)
{
    const bool is_ripple = message->body_case == WIRE__MESSAGE__BODY_RIPPLE;
    const bool is_canvass = message->body_case == WIRE__MESSAGE__BODY_CANVASS;
    if (is_ripple && message->ripple->step == WIRE__RIPPLE__STEP__AGAIN)
        take_again(all, message->from, message->ripple);
    else if (is_ripple && map_get(&all->overlay->neighbours, message->from))
        take_ripple(all, message->from, message->ripple);
    else if (is_canvass && all->outbox->node == COORDINATOR_NODE)
        ask(all, message->from, message->canvass);
    return is_ripple || is_canvass;
}

void canvasses_link_down(struct canvasses *all, uint64_t neighbour)
{
    for (size_t i = 0; i < all->open.count; i++) {
        struct canvass *canvass = deque_at(&all->open, i);
        const uint32_t port = canvass_port(canvass, neighbour);
        if (port != WAVE_NO_PORT)
            canvass_lose(canvass, port);
    }
}

void canvasses_answered(struct canvasses *all, uint64_t id, const Wire__Result *result)
{
    struct canvass *canvass = find(all, id);
    if (canvass)
        canvass_answer(canvass, result);
}

void canvasses_advance(struct canvasses *all)
{
    for (size_t left = all->open.count; left; left--) {
        struct canvass *canvass = deque_pop_front(&all->open);
        if (canvass_advance(canvass)) {
            deque_push_back(&all->open, canvass);
        } else {
            struct ended *ended = &all->ended[all->ended_count++ % CANVASSES_REMEMBERED];
            proto_free(ended->answer);
            *ended = (struct ended){canvass->asked->id, canvass->answer};
            canvass->answer = NULL;
            canvass_free(canvass);
        }
    }
}

void canvasses_free(struct canvasses *all)
{
    deque_free(&all->open, canvass_free);
    for (size_t i = 0; i < CANVASSES_REMEMBERED; i++)
        proto_free(all->ended[i].answer);
}

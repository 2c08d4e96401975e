#include "link/dial.h"

#include "link/address.h"
#include "link/backoff.h"
#include "link/link_private.h"
#include "wire/proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEAD_START_MS = 100, /* of each address over the next */
    MIN_PAUSE_MS = 25,
    MAX_PAUSE_MS = 1000,
    MAX_LOCAL_PAUSE_MS = 200, /* a try costs little, and a lock may be waiting to be renewed */
    /* For a pool with several coordinators. */
    MAX_ELECTION_PAUSE_MS = 300,
    ELECTION_PATIENCE_MS = 8000, /* only then is it an outage that none of them leads */
    HANDSHAKE_TICKS = 4,
    MAX_LEARNT_ROUTES = 32,
};

/* One address, which may stand for several if it is a name. */
struct dial_route {
    struct dial *dial;
    const char *address;
    uv_timer_t timer;
    uv_getaddrinfo_t lookup;
    bool looking_up;
    struct addrinfo *targets;
    const struct addrinfo *next_target;
    struct link *link;
    struct backoff backoff;
    uint32_t extra_tries; /* used so far */
    bool cut_short;       /* in this try */
    bool exhausted;       /* in this outage */
    bool foreign;
    struct error why;
};

struct dial {
    uv_loop_t *loop;
    struct dial_plan plan;
    struct dial_route *routes;
    size_t route_count;
    struct dial_route *favourite; /* the last that worked */
    struct dial_route *chosen;    /* the one whose peer greeted us */
    bool answered;
    uint64_t answered_ms;
    bool outage_reported;
    bool closing;
    size_t references; /* handles, links and look-ups */
    /* For a pool with several coordinators. */
    struct words learnt;
    uint64_t leaderless_ms; /* since when only standbys have answered, or 0 */
    bool leaderless_reported;
    struct error leaderless_why;
};

static void release(struct dial *dial)
{
    if (--dial->references)
        return;
    for (size_t i = 0; i < dial->route_count; i++)
        uv_freeaddrinfo(dial->routes[i].targets);
    words_free(&dial->learnt);
    free(dial->routes);
    free(dial);
}

static void on_due(uv_timer_t *timer);

static void start_others(struct dial *dial, const struct dial_route *first, uint64_t delay_ms)
{
    for (struct dial_route *route = dial->routes; route < dial->routes + dial->route_count; route++)
        if (route != first)
            uv_timer_start(&route->timer, on_due, delay_ms += HEAD_START_MS, 0);
}

static void stop_others(struct dial *dial, const struct dial_route *kept)
{
    for (struct dial_route *route = dial->routes; route < dial->routes + dial->route_count;
         route++) {
        if (route == kept)
            continue;
        uv_timer_stop(&route->timer);
        if (route->link)
            link_close(route->link, "it is not needed");
        route->link = NULL;
    }
}

static void report_if_leaderless(struct dial *dial)
{
    if (dial->leaderless_reported ||
        uv_now(dial->loop) < dial->leaderless_ms + ELECTION_PATIENCE_MS)
        return;
    dial->leaderless_reported = dial->outage_reported = true;
    dial->plan.hooks.failed(dial->plan.user, dial->leaderless_why.text, false);
}

static void report_if_exhausted(struct dial *dial)
{
    if (dial->leaderless_ms) {
        report_if_leaderless(dial);
        return;
    }
    for (size_t i = 0; i < dial->route_count; i++)
        if (!dial->routes[i].exhausted)
            return;
    /* Another pool at a lesser address, such as loopback, proves nothing about ours. */
    const bool hopeless = dial->favourite->foreign && !dial->plan.generation;
    if (dial->outage_reported && !hopeless)
        return;
    dial->outage_reported = true;
    struct buffer why = {0};
    for (size_t i = 0; i < dial->route_count; i++) {
        const struct dial_route *route = &dial->routes[i];
        if (!dial->plan.connect)
            buffer_format(&why, "%s %s: ", i ? "; nor at" : "cannot reach the pool at",
                          route->address);
        buffer_add_text(&why, route->why.text);
    }
    dial->plan.hooks.failed(dial->plan.user, buffer_text(&why), hopeless);
    buffer_free(&why);
}

static void give_up_for_now(struct dial_route *route)
{
    if (route->cut_short && route->extra_tries < route->dial->plan.extra_tries)
        route->extra_tries++;
    else
        route->exhausted = true;
    uv_timer_start(&route->timer, on_due, backoff_next_ms(&route->backoff), 0);
    report_if_exhausted(route->dial);
}

static void answer(struct dial_route *route, const Wire__LinkReply *reply)
{
    struct dial *dial = route->dial;
    dial->answered = true;
    dial->answered_ms = uv_now(dial->loop);
    dial->favourite = route;
    dial->leaderless_ms = 0;
    dial->leaderless_reported = false;
    dial->plan.hooks.answered(dial->plan.user, route->link, reply);
}

static struct dial_route *add_route(struct dial *dial, const char *address)
{
    struct dial_route *route = &dial->routes[dial->route_count++];
    route->dial = dial;
    route->address = address;
    route->backoff = (struct backoff){
        MIN_PAUSE_MS, .max_ms = dial->plan.connect ? MAX_LOCAL_PAUSE_MS : MAX_PAUSE_MS};
    uv_timer_init(dial->loop, &route->timer);
    route->timer.data = route;
    dial->references++;
    return route;
}

static void learn(struct dial *dial, const Wire__Coordinators *coordinators)
{
    if (dial->plan.connect)
        return;
    dial->plan.generation = coordinators->generation;
    for (size_t i = 0; i < coordinators->n_addresses; i++) {
        const char *address = coordinators->addresses[i];
        if (dial->learnt.count == MAX_LEARNT_ROUTES || words_contain(&dial->learnt, address) ||
            words_contain(dial->plan.addresses, address))
            continue;
        words_add(&dial->learnt, address);
        struct dial_route *route = add_route(dial, dial->learnt.items[dial->learnt.count - 1]);
        if (!dial->chosen)
            uv_timer_start(&route->timer, on_due, 0, 0);
    }
    for (size_t i = 0; i < dial->route_count; i++)
        dial->routes[i].backoff.max_ms = MAX_ELECTION_PAUSE_MS;
}

static void take_reply(struct dial_route *route, const Wire__LinkReply *reply)
{
    struct dial *dial = route->dial;
    const Wire__Coordinators *coordinators = reply->coordinators;
    const bool is_former = coordinators && coordinators->generation < dial->plan.generation;
    if (coordinators && !is_former)
        learn(dial, coordinators);
    if (is_former || reply->standby[0]) {
        const char *why = is_former ? "the pool was recovered without the coordinators that answer"
                                    : reply->standby;
        if (!is_former || !dial->leaderless_ms)
            error_format(&dial->leaderless_why, "%s", why);
        dial->leaderless_ms = dial->leaderless_ms ? dial->leaderless_ms : uv_now(dial->loop);
        link_close(route->link, why);
        return;
    }
    if (coordinators && dial->plan.announced)
        dial->plan.announced(dial->plan.user, route->link, coordinators);
    if (dial->answered)
        return;
    dial->chosen = route;
    stop_others(dial, route);
    link_set_patience(route->link, LINK_SILENT_TICKS);
    answer(route, reply);
}

/* A later LinkReply begins with the tag of its coordinators, which no other message has. */
static bool is_announcement(const struct dial *dial, const void *bytes, size_t size)
{
    static const uint8_t tag[] = {0xe2, 0x12};
    return size > sizeof tag && memcmp(bytes, tag, sizeof tag) == 0 && dial->plan.link_request;
}

static void on_greeted(struct link *link)
{
    struct dial_route *route = link->owner;
    struct dial *dial = route->dial;
    route->next_target = NULL;
    if (!dial->plan.generation) {
        dial->chosen = route;
        stop_others(dial, route);
    }
    if (dial->plan.link_request) {
        link_send(link, dial->plan.link_request, false);
        return;
    }
    link_admit(link, 0, LINK_WORKER, "", dial->plan.user);
    if (dial->plan.connect)
        link_bear_silence(link); /* a process of this machine that is stopped has not gone */
    answer(route, NULL);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    struct dial_route *route = link->owner;
    struct dial *dial = route->dial;
    if (dial->answered && !is_announcement(dial, bytes, size)) {
        dial->plan.hooks.received(dial->plan.user, bytes, size);
        return;
    }
    Wire__LinkReply *reply = proto_unpack(&wire__link_reply__descriptor, bytes, size);
    if (reply)
        take_reply(route, reply);
    else
        link_close(link, "the coordinator's answer is malformed");
    proto_free(reply);
}

static void begin_outage(struct dial *dial, struct dial_route *lost, const char *why)
{
    /* A link that keeps closing at once is paced like one that never opens. */
    const bool lasted = uv_now(dial->loop) - dial->answered_ms >= MAX_PAUSE_MS;
    for (struct dial_route *route = dial->routes; route < dial->routes + dial->route_count;
         route++) {
        route->exhausted = route->foreign = false;
        if (lasted)
            route->backoff.last_ms = 0;
    }
    dial->answered = false;
    dial->outage_reported = true;
    const uint64_t pause_ms = backoff_next_ms(&lost->backoff);
    uv_timer_start(&lost->timer, on_due, pause_ms, 0);
    start_others(dial, lost, pause_ms);
    dial->plan.hooks.failed(dial->plan.user, why, false);
}

static void try_targets(struct dial_route *route);

static void lose_link(struct dial_route *route, enum link_cause cause, const char *why)
{
    struct dial *dial = route->dial;
    const bool was_chosen = dial->chosen == route;
    route->link = NULL;
    dial->chosen = NULL;
    if (dial->answered) {
        begin_outage(dial, route, why);
    } else if (cause == LINK_INCOMPATIBLE) {
        dial->plan.hooks.failed(dial->plan.user, why, true);
    } else {
        if (was_chosen)
            start_others(dial, route, 0);
        if (!route->foreign)
            error_format(&route->why, "%s", why);
        route->foreign |= cause == LINK_FOREIGN;
        route->cut_short |= cause == LINK_TIMED_OUT || cause == LINK_HUNG_UP;
        try_targets(route);
    }
}

static void on_closed(struct link *link, const char *why)
{
    struct dial_route *route = link->owner;
    struct dial *dial = route->dial;
    if (route->link == link && !dial->closing)
        lose_link(route, link->cause, why);
    release(dial);
}

static bool open_link(struct dial_route *route, int fd)
{
    static const struct link_hooks hooks = {on_greeted, on_received, on_closed};
    struct dial *dial = route->dial;
    if (fd < 0)
        return false;
    route->link = link_open(dial->loop, link_stream_of_socket(fd, dial->plan.tls), &hooks, route,
                            &route->why);
    if (!route->link)
        return false;
    dial->references++;
    if (dial->plan.generation)
        link_set_patience(route->link, HANDSHAKE_TICKS);
    snprintf(route->link->peer.address, sizeof route->link->peer.address, "%s", route->address);
    return true;
}

static void try_targets(struct dial_route *route)
{
    while (route->next_target) {
        const struct addrinfo *target = route->next_target;
        route->next_target = target->ai_next;
        if (open_link(route, address_connect(target, &route->why)))
            return;
    }
    give_up_for_now(route);
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int code, struct addrinfo *targets)
{
    struct dial_route *route = lookup->data;
    struct dial *dial = route->dial;
    route->looking_up = false;
    uv_freeaddrinfo(route->targets);
    route->next_target = route->targets = targets;
    if (code)
        error_format(&route->why, "cannot look up the name: %s", uv_strerror(code));
    if (!dial->closing && !dial->chosen) {
        uv_timer_stop(&route->timer);
        try_targets(route);
    }
    release(dial);
}

static void look_up(struct dial_route *route, const struct address *address)
{
    struct dial *dial = route->dial;
    route->looking_up = true;
    route->lookup = (uv_getaddrinfo_t){.data = route};
    dial->references++;
    const int code = address_resolve(dial->loop, &route->lookup, address,
                                     dial->plan.may_block ? NULL : on_looked_up);
    if (code || dial->plan.may_block)
        on_looked_up(&route->lookup, code, route->lookup.addrinfo);
}

static void on_due(uv_timer_t *timer)
{
    struct dial_route *route = timer->data;
    if (route->looking_up)
        return;
    const struct dial_plan *plan = &route->dial->plan;
    if (route->dial->outage_reported && plan->retrying)
        plan->retrying(plan->user);
    if (route->dial->closing)
        return;
    route->foreign = route->cut_short = false;
    struct address address;
    if (!plan->connect && address_parse(route->address, &address, &route->why))
        look_up(route, &address);
    else if (!plan->connect || !open_link(route, plan->connect(plan->user, &route->why)))
        give_up_for_now(route);
}

struct dial *dial_open(uv_loop_t *loop, const struct dial_plan *plan)
{
    const size_t count = plan->connect ? 1 : plan->addresses->count;
    struct dial_route *routes = alloc_zeroed(
        count + (plan->tls && plan->link_request ? MAX_LEARNT_ROUTES : 0), sizeof *routes);
    struct dial *dial = alloc_zeroed(1, sizeof *dial);
    *dial = (struct dial){.loop = loop, .plan = *plan, .routes = routes, .favourite = routes};
    for (size_t i = 0; i < count; i++)
        uv_timer_start(
            &add_route(dial, plan->connect ? ADDRESS_LOCAL : plan->addresses->items[i])->timer,
            on_due, i * HEAD_START_MS, 0);
    return dial;
}

bool dial_is_connecting(const struct dial *dial)
{
    struct sockaddr_storage name;
    for (size_t i = 0; i < dial->route_count; i++)
        if (dial->routes[i].link &&
            getpeername(dial->routes[i].link->stream.read_fd, (struct sockaddr *)&name,
                        &(socklen_t){sizeof name}) != 0)
            return true;
    return false;
}

static void on_timer_closed(uv_handle_t *timer)
{
    const struct dial_route *route = timer->data;
    release(route->dial);
}

void dial_close(struct dial *dial)
{
    if (!dial)
        return;
    dial->closing = true;
    struct dial_route *kept = dial->chosen && dial->chosen->link->admitted ? dial->chosen : NULL;
    if (kept)
        link_finish(kept->link, "this node is leaving");
    stop_others(dial, kept);
    for (size_t i = 0; i < dial->route_count; i++)
        uv_close((uv_handle_t *)&dial->routes[i].timer, on_timer_closed);
}

/* Carries frames within a team: the processes of one group or search in a pool. They meet in a room
 * at the coordinator, where each says hello to the one that calls the roll. A frame takes a direct
 * link if there is one, and is otherwise relayed through the room. So frames may be lost, or
 * overtaken when the route changes, and the owner puts them in order with protocol/window.h.
 * A confined process has no network, so its node keeps the links (node_links.h).
 *
 * Each process enters the room again whenever the session's link or the room's host comes back. */
#pragma once

#include "api/team/node_links.h"
#include "client/pool/session.h"
#include "link/direct_links.h"

#include <limits.h>

enum {
    TEAM_TICK_MS = 250,
    /* For which a member may be out of the room, or the room shut, while the coordinator is up. */
    TEAM_PATIENCE_TICKS = 15000 / TEAM_TICK_MS,
    /* In a room without a host, member N has seat TEAM_FIRST_SEAT + N, and member 0 calls. */
    TEAM_FIRST_SEAT = 1,
};

/* As a process's own number: it takes that of its first seat, and keeps that seat. */
#define TEAM_UNNUMBERED UINT32_MAX

struct team_hooks {
    /* For a process that is no member, such as a group's launcher, only the context is set. */
    struct direct_links_hooks member;
    /* A hello or a roll, whose parts it may take. */
    void (*noted)(void *context, uint32_t seat, Wire__TeamNote *note);
    /* The host hears that a guest has left. Others hear that the caller of the roll is there, and
     * that it is not, which is repeated at each tick. */
    void (*seated)(void *context, uint32_t seat, bool present);
};

struct team_plan {
    struct team_hooks hooks;
    Wire__Room__Kind kind; /* HOST, ENTER or MEET */
    uint64_t room;
    uint32_t self;
    uint32_t members;     /* their numbers are below this */
    uint32_t busy_frames; /* a member that has been sent so many is dialled; 0 for no links */
};

/* A zeroed one may be closed. */
struct team {
    struct session *session;
    struct team_hooks hooks;
    uint32_t self;
    uint32_t members;
    bool confined; /* it has the node's links, and not its own */
    struct direct_links direct_links;
    struct node_links node_links;
    Wire__Room entry;
    Wire__TeamSeat hello; /* this process */
    char host[HOST_NAME_MAX + 1];
    uv_timer_t retry; /* runs while the caller of the roll has not answered, or the room is taken */
};

/* The session is open. Links wait for team_start_links(). */
void team_open(struct team *team, struct session *session, const struct team_plan *plan);
/* Once the process has its number. False if the roll is known to have no sound key. */
bool team_start_links(struct team *team, const Wire__TeamRoll *roll);
bool team_has_link(const struct team *team, uint32_t member);
/* The session's up and received hooks must call these two. False if it is not about the room. */
void team_relink(struct team *team);
bool team_receive(struct team *team, const Wire__Message *message);
bool team_is_in_room(const struct team *team);

void team_send(struct team *team, uint32_t member, const Wire__TeamSeat *seat, const void *frame,
               size_t size);
/* Through the room. */
void team_say(struct team *team, uint32_t seat, const Wire__TeamNote *note);

/* Before the session hangs up. */
void team_close(struct team *team);

/* With empty seats and a new secret. */
Wire__TeamRoll *team_new_roll(uint32_t seats);

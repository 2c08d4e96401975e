/* Carries a search's notes in a pool, by joining its search_peers to a team. This is the part of
 * that channel which the leader (pool_leader.c) and its helpers (pool_helper.c) share. */
#pragma once

#include "api/search/channel.h"
#include "api/team/team.h"
#include "protocol/search/search_peers.h"

struct team_channel {
    struct channel channel;
    struct session session; /* its hooks get this struct */
    struct team team;
    struct search_peers peers;
    uint32_t run; /* a room has one search, which is a helper's first and maybe not the leader's */
};

/* The session is open. start is NULL in a helper. The leader's gets a roll, and must last. */
void team_channel_open(struct team_channel *channel, uint64_t room, Wire__SearchStart *start);
/* The session's up and warn hooks must call these, and its received hook team_receive(). */
void team_channel_up(void *context);
void team_channel_down(void *context, const char *why);
/* As a channel's. A failed session gives the leader trouble, and a helper the end. */
Wire__SearchNote *team_channel_receive(struct channel *base);
/* Closes the session too, whether or not the channel was opened. */
void team_channel_close(struct team_channel *channel);

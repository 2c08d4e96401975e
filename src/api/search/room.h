/* A search in a pool sends its notes through a room at the coordinator. This is the part of that
 * channel which the leader (room_host.c) and its helpers (room_guest.c) share. It splits large
 * notes into parts, and delivers only whole ones, in the order in which each member sent them. */
#pragma once

#include "api/search/channel.h"
#include "base/map.h"
#include "client/pool/session.h"

struct room {
    struct channel channel;
    struct session session;
    uint64_t id;
    uint32_t run; /* a room has one search, which is a helper's first and maybe not the leader's */
    struct deque arrivals;
    struct map unfinished; /* a buffer for each member whose note has come in part */
};

/* It needs room_close() even after a failure. */
bool room_open(struct room *room, struct error *error);
/* HOST or ENTER. */
void room_ask(struct room *room, Wire__Room__Kind kind);
/* Takes what a member has said. */
void room_hear(struct room *room, const Wire__Room *said);
/* Drop what was half said. */
void room_forget(struct room *room, uint32_t member);
void room_forget_all(struct room *room);
/* As a channel's. A failed session gives a host trouble, and a guest the end. */
Wire__SearchNote *room_receive(struct channel *channel);
void room_close(struct room *room);

/* In the directory of a guest's task. */
#define ROOM_SHARED_FILE "shared.data"

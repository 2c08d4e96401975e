/* Declares what the overlay's files call in each other. Code outside this folder uses overlay.h. */
#pragma once

#include "core/overlay/overlay.h"

#define OVERLAY_MESSAGE(KIND, field, body)                                                         \
    MESSAGE(OVERLAY, overlay,                                                                      \
            (&(Wire__Overlay){PROTOBUF_C_MESSAGE_INIT(&wire__overlay__descriptor),                 \
                              .body_case = WIRE__OVERLAY__BODY_##KIND, .field = (body)}))

/* tree.c: the election, and the choice of a parent. */
void tree_greet(struct overlay *overlay, struct neighbour *neighbour);
void tree_hear(struct overlay *overlay, struct neighbour *neighbour, const Wire__Beacon *beacon);
void tree_choose(struct overlay *overlay);
void tree_renew(struct overlay *overlay, const Wire__Renewal *renewal);
void tree_advance(struct overlay *overlay);

/* route.c: who is below each neighbour, and the circuits. */
struct neighbour *route_via(const struct overlay *overlay, uint64_t node);
void route_add(struct overlay *overlay, struct neighbour *via, const Wire__Place *place);
/* Drops the routes through the neighbour, but for the one to spared. */
void route_drop_below(struct overlay *overlay, struct neighbour *via, uint64_t spared,
                      bool for_good);
void route_take_roll(struct overlay *overlay, struct neighbour *via, const Wire__Roll *roll);
/* This node's path has changed, which ends every circuit through it. */
void route_reset(struct overlay *overlay);
void route_announce(struct overlay *overlay);
void route_set_open(struct overlay *overlay, bool open);

/* channel.c */
/* False if the message is the next in order, and has a body to deliver. */
bool channel_receive(struct overlay *overlay, const Wire__Message *message);
void channel_lose(struct overlay *overlay, uint64_t node);
void channel_advance(struct overlay *overlay);
void channel_free(void *pointer);

/* survey.c */
void survey_receive(struct overlay *overlay, struct neighbour *from, const Wire__Survey *survey,
                    uint64_t bytes_sent);
void survey_excuse(struct overlay *overlay, struct neighbour *neighbour);
void survey_advance(struct overlay *overlay);

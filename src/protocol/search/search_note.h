/* Converts work sets and steal messages to and from the notes that the processes of a search send
 * each other. */
#pragma once

#include "protocol/search/stealer.h"
#include "wire/search.pb-c.h"

enum {
    SEARCH_MAX_ITEM_BYTES = 65536,
    SEARCH_MAX_WAITING_BYTES = 128 << 20, /* so that a work set fits in a link's queue */
};

#define SEARCH_TOO_WIDE                                                                            \
    "more than 128 MiB of subtasks are waiting; let a subtask stand for a range, and split that"

#define SEARCH_NOTE(KIND, field, body)                                                             \
    (&(Wire__SearchNote){PROTOBUF_C_MESSAGE_INIT(&wire__search_note__descriptor),                  \
                         .body_case = WIRE__SEARCH_NOTE__BODY_##KIND, .field = (body)})

/* These borrow their bytes from each other. The last two are false if the sizes are not kind's. */
Wire__WorkSet search_pack_work_set(const struct work_set_kind *kind,
                                   const struct work_set *work_set);
bool search_unpack_work_set(const struct work_set_kind *kind, const Wire__WorkSet *wire,
                            struct work_set *work_set);
bool search_unpack_steal_msg(const struct work_set_kind *kind, const Wire__StealMsg *wire,
                             struct steal_msg *steal_msg);
struct stealer_roster search_unpack_roster(const Wire__SearchRoster *wire);

/* The caller frees each. */
Wire__SearchNote *search_steal_msg_note(const struct work_set_kind *kind, uint32_t to,
                                        const struct steal_msg *steal_msg);
Wire__SearchNote *search_trouble_note(const char *trouble);
/* The end of a pool's helper. */
Wire__SearchNote *search_dismissal_note(void);
/* Never NULL: bytes that are no note give one of trouble. */
Wire__SearchNote *search_unpack_note(const void *bytes, size_t size);

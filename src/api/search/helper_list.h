/* Lists the helpers of a search in a pool, for its leader. It announces each change so that
 * every helper hears of a newcomer before it hears from it. */
#pragma once

#include "api/search/channel.h"

/* A zeroed one is empty and ready. The caller frees members. */
struct helper_list {
    uint32_t *members; /* rising */
    size_t count;
    size_t started; /* the first so many have been sent the start */
    bool changed;
    uint64_t next_ms;
};

void helper_list_add(struct helper_list *helper_list, uint32_t member);
/* Member 0 is the leader, who has then lost them all. */
void helper_list_remove(struct helper_list *helper_list, uint32_t member);
/* Tells everyone of any change, and starts the newcomers. Changes in a long list are gathered. */
void helper_list_announce(struct helper_list *helper_list, struct channel *channel,
                          const Wire__SearchStart *start);

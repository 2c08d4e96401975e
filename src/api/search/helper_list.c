#include "api/search/helper_list.h"

#include "host/clock.h"

void helper_list_add(struct helper_list *helper_list, uint32_t member)
{
    helper_list->members =
        alloc_resize(helper_list->members, helper_list->count + 1, sizeof member);
    helper_list->members[helper_list->count++] = member;
    helper_list->changed = true;
}

void helper_list_remove(struct helper_list *helper_list, uint32_t member)
{
    size_t kept = 0, started = 0;
    for (size_t i = 0; member && i < helper_list->count; i++) {
        if (helper_list->members[i] != member) {
            started += i < helper_list->started;
            helper_list->members[kept++] = helper_list->members[i];
        }
    }
    helper_list->count = kept;
    helper_list->started = started;
    helper_list->changed = true;
}

/* The old members hear first, so none hears from a newcomer before it hears of it. */
void helper_list_announce(struct helper_list *helper_list, struct channel *channel,
                          const Wire__SearchStart *start)
{
    if (!helper_list->changed || clock_steady_ms() < helper_list->next_ms)
        return;
    Wire__SearchRoster roster = WIRE__SEARCH_ROSTER__INIT;
    roster.members = helper_list->members;
    roster.n_members = helper_list->count;
    Wire__SearchStart own = *start;
    Wire__SearchNote note = WIRE__SEARCH_NOTE__INIT;
    note.roster = &roster;
    note.start = &own;
    for (size_t i = 0; i < helper_list->count; i++) {
        if (i == helper_list->started)
            note.body_case = WIRE__SEARCH_NOTE__BODY_START;
        own.member = helper_list->members[i];
        channel->send(channel, own.member, &note);
    }
    helper_list->started = helper_list->count;
    helper_list->changed = false;
    helper_list->next_ms = clock_steady_ms() + helper_list->count;
}

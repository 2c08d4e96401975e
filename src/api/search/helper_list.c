#include "api/search/helper_list.h"

#include "host/clock.h"

void roll_add(struct roll *roll, uint32_t member)
{
    roll->members = alloc_resize(roll->members, roll->count + 1, sizeof member);
    roll->members[roll->count++] = member;
    roll->changed = true;
}

void roll_remove(struct roll *roll, uint32_t member)
{
    size_t kept = 0, started = 0;
    for (size_t i = 0; member && i < roll->count; i++) {
        if (roll->members[i] != member) {
            started += i < roll->started;
            roll->members[kept++] = roll->members[i];
        }
    }
    roll->count = kept;
    roll->started = started;
    roll->changed = true;
}

/* The old members hear first, so none hears from a newcomer before it hears of it. */
void roll_announce(struct roll *roll, struct channel *channel, const Wire__SearchStart *start)
{
    if (!roll->changed || clock_steady_ms() < roll->next_ms)
        return;
    Wire__SearchRoster roster = WIRE__SEARCH_ROSTER__INIT;
    roster.members = roll->members;
    roster.n_members = roll->count;
    Wire__SearchStart own = *start;
    Wire__SearchNote note = WIRE__SEARCH_NOTE__INIT;
    note.roster = &roster;
    note.start = &own;
    for (size_t i = 0; i < roll->count; i++) {
        if (i == roll->started)
            note.body_case = WIRE__SEARCH_NOTE__BODY_START;
        own.member = roll->members[i];
        channel->send(channel, own.member, &note);
    }
    roll->started = roll->count;
    roll->changed = false;
    roll->next_ms = clock_steady_ms() + roll->count;
}

#include "api/search/thread_pool.h"

#include "host/clock.h"
#include "wire/proto.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* A slice is sized for subtasks as quick as the last ones. This ends it if they turn slow. */
    TICK_US = 10000,
    /* The longest that a thief on another rank waits to be heard. */
    MAX_PAUSE_US = 1000,
};

bool squad_open(struct squad *squad, muster_search *search, struct channel *channel,
                struct error *error)
{
    *squad = (struct squad){.search = search,
                            .channel = channel,
                            .slots_each = 1,
                            .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    pthread_mutex_init(&squad->lock, NULL);
    return squad->bell >= 0 || fail_errno(error, "cannot start the search");
}

void squad_post(struct squad *squad, Wire__SearchNote *note)
{
    note->run = squad->search->run;
    pthread_mutex_lock(&squad->lock);
    const bool first = !squad->outbox.count;
    deque_push_back(&squad->outbox, note);
    pthread_mutex_unlock(&squad->lock);
    if (first)
        eventfd_write(squad->bell, 1);
}

static void on_post(void *squad, Wire__SearchNote *note)
{
    squad_post(squad, note);
}

static uint32_t own_member(const struct squad *squad)
{
    return squad->channel ? squad->channel->member : 0;
}

void squad_set_roster(struct squad *squad, const Wire__SearchRoster *roster)
{
    uint32_t *old = squad->roster;
    squad->roster = (void *)alloc_bytes(roster->members, roster->n_members * sizeof *old);
    for (uint32_t i = 0; i < squad->slot_count; i++)
        slot_set_roster(&squad->slots[i],
                        (struct stealer_roster){squad->roster, (uint32_t)roster->n_members});
    free(old);
}

void squad_start(struct squad *squad, const Wire__SearchStart *start,
                 const Wire__SearchRoster *roster)
{
    const uint32_t count = squad->slots_each = start->slots;
    const uint32_t first = own_member(squad) * count;
    const struct stealer_roster peers =
        roster
            ? (struct stealer_roster){roster->members, (uint32_t)roster->n_members}
            : (struct stealer_roster){NULL, (squad->channel ? squad->channel->members : 1) * count};
    squad->terms = slot_terms(squad->search, start->policy);
    squad->slots = aligned_alloc(_Alignof(struct slot), count * sizeof(struct slot));
    if (!squad->slots)
        abort();
    struct error error;
    for (bool started = true; started && squad->slot_count < count; squad->slot_count++) {
        struct slot *slot = &squad->slots[squad->slot_count];
        *slot = (struct slot){
            .subtask.search = squad->search,
            .context = squad,
            .post = on_post,
            .stealer = stealer_new(&squad->terms, peers, first + squad->slot_count, slot)};
        started = slot_start(slot, &error);
        if (!started)
            squad_post(squad, search_trouble_note(error.text));
    }
    if (roster)
        squad_set_roster(squad, roster);
}

static bool is_for_slot(const Wire__SearchNote *note)
{
    return note->body_case == WIRE__SEARCH_NOTE__BODY_CHIT && note->chit->to != STEALER_PATRON;
}

/* Returns the note if it is for no slot. */
static Wire__SearchNote *deliver(struct squad *squad, Wire__SearchNote *note)
{
    if (!is_for_slot(note))
        return note;
    const uint32_t index = note->chit->to % squad->slots_each;
    struct chit chit;
    if (!search_unpack_chit(&squad->search->kind, note->chit, &chit))
        squad_post(squad, search_trouble_note("the processes differ in their subtasks or totals"));
    else if (index < squad->slot_count)
        slot_receive(&squad->slots[index], &chit);
    proto_free(note);
    return NULL;
}

static Wire__SearchNote *route(struct squad *squad, Wire__SearchNote *note)
{
    const uint32_t member = is_for_slot(note) ? note->chit->to / squad->slots_each : 0;
    if (member == own_member(squad))
        return deliver(squad, note);
    squad->channel->send(squad->channel, member, note);
    proto_free(note);
    return NULL;
}

/* Ranks begin and end a search at different moments. A note of no search is the channel's own. */
static bool is_early(const struct squad *squad, const Wire__SearchNote *note)
{
    const uint32_t run = squad->search->run;
    return note->run > run || (note->run == run && is_for_slot(note) && !squad->slot_count);
}

static Wire__SearchNote *receive(struct squad *squad)
{
    struct deque *early = &squad->search->early;
    for (size_t i = 0; i < early->count; i++) {
        Wire__SearchNote *note = deque_at(early, i);
        if (!is_early(squad, note)) {
            deque_remove(early, note);
            return note;
        }
    }
    return squad->channel ? squad->channel->receive(squad->channel) : NULL;
}

static Wire__SearchNote *admit(struct squad *squad, Wire__SearchNote *note)
{
    if (is_early(squad, note))
        deque_push_back(&squad->search->early, note);
    else if (note->run && note->run < squad->search->run)
        proto_free(note);
    else
        return deliver(squad, note);
    return NULL;
}

static Wire__SearchNote *take_posted(struct squad *squad)
{
    pthread_mutex_lock(&squad->lock);
    Wire__SearchNote *note = deque_pop_front(&squad->outbox);
    pthread_mutex_unlock(&squad->lock);
    return note;
}

static void await(struct squad *squad, uint64_t duration_us)
{
    struct channel *channel = squad->channel;
    if (channel)
        duration_us = MIN(duration_us, channel->pause_us(channel));
    if (channel && channel->fd < 0 && squad->slot_count)
        duration_us = MIN(duration_us, MAX_PAUSE_US);
    struct pollfd fds[] = {{squad->bell, POLLIN, 0}, {channel ? channel->fd : -1, POLLIN, 0}};
    ppoll(fds, COUNT_OF(fds), &(struct timespec){.tv_nsec = (long)duration_us * 1000}, NULL);
    eventfd_t rings;
    if (fds[0].revents)
        eventfd_read(squad->bell, &rings);
}

Wire__SearchNote *squad_next(struct squad *squad)
{
    for (uint64_t now_us; (now_us = clock_steady_us()) < squad->tick_us;) {
        Wire__SearchNote *posted = take_posted(squad);
        if (posted && route(squad, posted))
            return posted;
        Wire__SearchNote *received = receive(squad);
        if (received && admit(squad, received))
            return received;
        if (!posted && !received)
            await(squad, squad->tick_us - now_us);
    }
    squad->tick_us = clock_steady_us() + TICK_US;
    for (uint32_t i = 0; i < squad->slot_count; i++)
        slot_interrupt(&squad->slots[i]);
    return NULL;
}

void squad_close(struct squad *squad)
{
    for (uint32_t i = 0; i < squad->slot_count; i++)
        slot_dismiss(&squad->slots[i]);
    for (uint32_t i = 0; i < squad->slot_count; i++)
        slot_close(&squad->slots[i]);
    free(squad->slots);
    free(squad->roster);
    deque_free(&squad->outbox, proto_free);
    pthread_mutex_destroy(&squad->lock);
    if (squad->bell >= 0)
        close(squad->bell);
}

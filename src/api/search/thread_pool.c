#include "api/search/thread_pool.h"

#include "host/clock.h"
#include "host/kernel/wakeup.h"
#include "wire/proto.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* A slice is sized for subtasks as quick as the last ones. This ends it if they turn slow. */
    TICK_US = 10000,
    /* The longest that a thief on another rank waits to be heard. */
    MAX_PAUSE_US = 1000,
};

bool thread_pool_open(struct thread_pool *thread_pool, muster_search *search,
                      struct channel *channel, struct error *error)
{
    *thread_pool = (struct thread_pool){
        .search = search, .channel = channel, .slots_each = 1, .wake_fd = wakeup_open()};
    pthread_mutex_init(&thread_pool->lock, NULL);
    return thread_pool->wake_fd >= 0 || fail_errno(error, "cannot start the search");
}

void thread_pool_post(struct thread_pool *thread_pool, Wire__SearchNote *note)
{
    note->run = thread_pool->search->run;
    pthread_mutex_lock(&thread_pool->lock);
    const bool first = !thread_pool->outbox.count;
    deque_push_back(&thread_pool->outbox, note);
    pthread_mutex_unlock(&thread_pool->lock);
    if (first)
        wakeup_send(thread_pool->wake_fd);
}

static void on_post(void *thread_pool, Wire__SearchNote *note)
{
    thread_pool_post(thread_pool, note);
}

static uint32_t own_member(const struct thread_pool *thread_pool)
{
    return thread_pool->channel ? thread_pool->channel->member : 0;
}

void thread_pool_set_roster(struct thread_pool *thread_pool, const Wire__SearchRoster *roster)
{
    uint32_t *old = thread_pool->roster;
    thread_pool->roster = (void *)alloc_bytes(roster->members, roster->n_members * sizeof *old);
    for (uint32_t i = 0; i < thread_pool->slot_count; i++)
        slot_set_roster(&thread_pool->slots[i],
                        (struct stealer_roster){thread_pool->roster, (uint32_t)roster->n_members});
    free(old);
}

void thread_pool_start(struct thread_pool *thread_pool, const Wire__SearchStart *start,
                       const Wire__SearchRoster *roster)
{
    const uint32_t count = thread_pool->slots_each = start->slots;
    const uint32_t first = own_member(thread_pool) * count;
    const struct stealer_roster peers =
        roster ? search_unpack_roster(roster)
               : (struct stealer_roster){
                     NULL, (thread_pool->channel ? thread_pool->channel->members : 1) * count};
    thread_pool->terms = slot_terms(thread_pool->search, start->policy);
    thread_pool->slots =
        alloc_check(aligned_alloc(_Alignof(struct slot), count * sizeof(struct slot)));
    struct error error;
    for (bool started = true; started && thread_pool->slot_count < count;
         thread_pool->slot_count++) {
        struct slot *slot = &thread_pool->slots[thread_pool->slot_count];
        *slot = (struct slot){.subtask.search = thread_pool->search,
                              .context = thread_pool,
                              .post = on_post,
                              .stealer = stealer_new(&thread_pool->terms, peers,
                                                     first + thread_pool->slot_count, slot)};
        started = slot_start(slot, &error);
        if (!started)
            thread_pool_post(thread_pool, search_trouble_note(error.text));
    }
    if (roster)
        thread_pool_set_roster(thread_pool, roster);
}

static bool is_for_slot(const Wire__SearchNote *note)
{
    return note->body_case == WIRE__SEARCH_NOTE__BODY_STEAL_MSG &&
           note->steal_msg->to != STEALER_ROOT_LENDER;
}

/* Returns the note if it is for no slot. */
static Wire__SearchNote *deliver(struct thread_pool *thread_pool, Wire__SearchNote *note)
{
    if (!is_for_slot(note))
        return note;
    const uint32_t index = note->steal_msg->to % thread_pool->slots_each;
    struct steal_msg steal_msg;
    if (!search_unpack_steal_msg(&thread_pool->search->kind, note->steal_msg, &steal_msg))
        thread_pool_post(thread_pool,
                         search_trouble_note("the processes differ in their subtasks or totals"));
    else if (index < thread_pool->slot_count)
        slot_receive(&thread_pool->slots[index], &steal_msg);
    proto_free(note);
    return NULL;
}

static Wire__SearchNote *route(struct thread_pool *thread_pool, Wire__SearchNote *note)
{
    const uint32_t member = is_for_slot(note) ? note->steal_msg->to / thread_pool->slots_each : 0;
    if (member == own_member(thread_pool))
        return deliver(thread_pool, note);
    thread_pool->channel->send(thread_pool->channel, member, note);
    proto_free(note);
    return NULL;
}

/* Ranks begin and end a search at different moments. A note of no search is the channel's own. */
static bool is_early(const struct thread_pool *thread_pool, const Wire__SearchNote *note)
{
    const uint32_t run = thread_pool->search->run;
    return note->run > run || (note->run == run && is_for_slot(note) && !thread_pool->slot_count);
}

static Wire__SearchNote *receive(struct thread_pool *thread_pool)
{
    struct deque *early = &thread_pool->search->early;
    for (size_t i = 0; i < early->count; i++) {
        Wire__SearchNote *note = deque_at(early, i);
        if (!is_early(thread_pool, note)) {
            deque_remove(early, note);
            return note;
        }
    }
    return thread_pool->channel ? thread_pool->channel->receive(thread_pool->channel) : NULL;
}

static Wire__SearchNote *admit(struct thread_pool *thread_pool, Wire__SearchNote *note)
{
    if (is_early(thread_pool, note))
        deque_push_back(&thread_pool->search->early, note);
    else if (note->run && note->run < thread_pool->search->run)
        proto_free(note);
    else
        return deliver(thread_pool, note);
    return NULL;
}

static Wire__SearchNote *take_posted(struct thread_pool *thread_pool)
{
    pthread_mutex_lock(&thread_pool->lock);
    Wire__SearchNote *note = deque_pop_front(&thread_pool->outbox);
    pthread_mutex_unlock(&thread_pool->lock);
    return note;
}

static void await(struct thread_pool *thread_pool, uint64_t duration_us)
{
    struct channel *channel = thread_pool->channel;
    if (channel)
        duration_us = MIN(duration_us, channel->pause_us(channel));
    if (channel && channel->fd < 0 && thread_pool->slot_count)
        duration_us = MIN(duration_us, MAX_PAUSE_US);
    struct pollfd fds[] = {{thread_pool->wake_fd, POLLIN, 0},
                           {channel ? channel->fd : -1, POLLIN, 0}};
    ppoll(fds, COUNT_OF(fds), &(struct timespec){.tv_nsec = (long)duration_us * 1000}, NULL);
    if (fds[0].revents)
        wakeup_clear(thread_pool->wake_fd);
}

Wire__SearchNote *thread_pool_next(struct thread_pool *thread_pool)
{
    for (uint64_t now_us; (now_us = clock_steady_us()) < thread_pool->tick_us;) {
        Wire__SearchNote *posted = take_posted(thread_pool);
        if (posted && route(thread_pool, posted))
            return posted;
        Wire__SearchNote *received = receive(thread_pool);
        if (received && admit(thread_pool, received))
            return received;
        if (!posted && !received)
            await(thread_pool, thread_pool->tick_us - now_us);
    }
    thread_pool->tick_us = clock_steady_us() + TICK_US;
    for (uint32_t i = 0; i < thread_pool->slot_count; i++)
        slot_interrupt(&thread_pool->slots[i]);
    return NULL;
}

void thread_pool_close(struct thread_pool *thread_pool)
{
    for (uint32_t i = 0; i < thread_pool->slot_count; i++)
        slot_dismiss(&thread_pool->slots[i]);
    for (uint32_t i = 0; i < thread_pool->slot_count; i++)
        slot_close(&thread_pool->slots[i]);
    free(thread_pool->slots);
    free(thread_pool->roster);
    deque_free(&thread_pool->outbox, proto_free);
    pthread_mutex_destroy(&thread_pool->lock);
    if (thread_pool->wake_fd >= 0)
        close(thread_pool->wake_fd);
}

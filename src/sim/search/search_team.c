/* Simulates what api/team does for a search: the room at the coordinator, and direct links. */
#include "sim/search/search_world.h"

#include <stdlib.h>
#include <string.h>

enum { DIRECT_MS = 4, RELAY_MS = 15, ONE_LOSS_IN = 100, MAX_LATE_MS = 2000 };

struct flying_frame {
    struct search_process *from, *to;
    bool direct;
    size_t size;
    char bytes[];
};

static uint64_t now_ms(const struct search_process *process)
{
    return process->world->event_queue.now_tick;
}

static bool are_linked(const struct search_process *process, const struct search_process *other)
{
    return map_get(&process->links, other->index);
}

static void tell_link(struct search_process *process, struct search_process *other, bool linked)
{
    if (process->alive)
        search_peers_set_linked(&process->peers, other->hello.seat, linked);
}

/* A helper takes links once it has its start, which has the secret. */
static bool takes_links(const struct search_process *process)
{
    return process->alive && (process->stealer || process == process->leader) &&
           now_ms(process) >= process->isolated_ms;
}

static void dial(struct search_process *process, struct search_process *other)
{
    if (are_linked(process, other) || other->walled || !takes_links(process) || !takes_links(other))
        return;
    search_world_tell(process->world, "process %u links to %u", process->index, other->index);
    map_put(&process->links, other->index, other);
    map_put(&other->links, process->index, process);
    tell_link(process, other, true);
    tell_link(other, process, true);
}

/* A frame that has no link also stands for the dial that it sets off, which it races. */
static void land(void *subject)
{
    struct flying_frame *frame = subject;
    struct search_process *from = frame->from, *to = frame->to;
    const bool dials_first = rng_one_in(&to->world->rng, 2);
    if (!frame->direct && dials_first)
        dial(from, to);
    if (to->alive && (frame->direct ? are_linked(from, to) : from->seated && to->seated)) {
        ++*(frame->direct ? &to->world->report->direct_frames : &to->world->report->relayed_frames);
        search_peers_receive(&to->peers, from->hello.seat, frame->bytes, frame->size);
        search_process_hear(to);
    }
    if (!frame->direct && !dials_first)
        dial(from, to);
    free(frame);
}

void search_team_transmit(void *context, const Wire__TeamSeat *seat, const void *bytes, size_t size)
{
    struct search_process *from = context;
    struct search_world *world = from->world;
    struct search_process *to =
        seat->hosts ? from->leader : map_get(&from->leader->guests, seat->seat);
    const bool direct = are_linked(from, to);
    const uint64_t fate = world->lossy ? rng_between(&world->rng, 0, ONE_LOSS_IN) : 1;
    for (uint64_t copy = 0; copy < (fate > 2 ? 1 : fate); copy++) {
        struct flying_frame *frame = alloc_resize(NULL, sizeof *frame + size, 1);
        *frame = (struct flying_frame){from, to, direct, size};
        memcpy(frame->bytes, bytes, size);
        const uint64_t delay_ms = copy     ? rng_scale(&world->rng, MAX_LATE_MS)
                                  : direct ? DIRECT_MS
                                           : RELAY_MS;
        event_queue_add(&world->event_queue,
                        (struct scheduled_call){now_ms(from) + delay_ms, .act = land,
                                                .subject = frame, .discard = free});
    }
}

static void enter(struct search_process *helper)
{
    struct search_process *leader = helper->leader;
    if (!leader->seated && !helper->hello.seat) {
        search_process_exit(helper);
    } else if (leader->seated) {
        if (!helper->hello.seat)
            helper->hello.seat = (uint32_t)leader->guests.count + 1;
        search_world_tell(helper->world, "process %u takes seat %u", helper->index,
                          helper->hello.seat);
        map_put(&leader->guests, helper->hello.seat, helper);
        helper->seated = true;
        search_peers_greet(&leader->peers, &helper->hello);
        search_peers_set_seated(&helper->peers, 0, true);
    }
}

void search_team_tick(struct search_process *process)
{
    if (process->seated || now_ms(process) < process->away_ms ||
        now_ms(process) < process->world->outage_ms)
        return;
    search_peers_set_cut_off(&process->peers, false);
    if (process == process->leader)
        process->seated = true;
    else
        enter(process);
}

void search_team_leave(struct search_process *process)
{
    const bool told = process->seated && now_ms(process) >= process->world->outage_ms;
    process->seated = false;
    search_peers_set_cut_off(&process->peers, true);
    if (told && process != process->leader)
        search_peers_set_seated(&process->leader->peers, process->hello.seat, false);
    struct search_process *guest;
    for (size_t cursor = 0; told && (guest = map_next(&process->guests, &cursor));) {
        if (guest->seated)
            search_peers_set_seated(&guest->peers, 0, false);
        guest->seated = false;
    }
}

void search_team_unlink(struct search_process *process, struct search_process *other)
{
    if (!map_take(&process->links, other->index))
        return;
    map_take(&other->links, process->index);
    tell_link(process, other, false);
    tell_link(other, process, false);
}

void search_team_unlink_all(struct search_process *process)
{
    while (process->links.count)
        search_team_unlink(process, map_next(&process->links, &(size_t){0}));
}

/* Drives the library's code in a simulated leader or helper, as api/search does in a real one. */
#include "sim/search/search_world.h"
#include "wire/proto.h"

#include <stdlib.h>

enum {
    TICK_MS = 50,
    MAX_SLICE_MS = 200,
    REST_US_A_TICK = 50, /* rests are stretched, as the links are slow */
};

static void add_tally(void *total, const void *part)
{
    struct number_tally *sum = total;
    const struct number_tally *more = part;
    sum->count += more->count;
    sum->cubes += more->cubes;
    sum->stops += more->stops;
}

static void on_send(void *context, uint32_t to, const struct steal_msg *steal_msg)
{
    struct search_process *process = context;
    Wire__SearchNote *note = search_steal_msg_note(&process->world->terms.kind, to, steal_msg);
    if (to == steal_msg->from) {
        deque_push_back(&process->peers.arrivals, note);
        return;
    }
    search_peers_send(&process->peers, to == STEALER_ROOT_LENDER ? 0 : to, note);
    proto_free(note);
}

/* It counts its first number, and splits the rest unevenly. */
static void run_subtask(struct search_world *world, struct work_set *rest)
{
    const struct number_range range = ((struct number_range *)rest->subtasks)[--rest->count];
    const uint64_t own = range.low;
    const uint32_t cut = range.low + 1 + (range.high - range.low - 1) / 3;
    const bool stops = own == world->stop_at;
    search_world_note_run(world, range.low);
    struct number_range parts[] = {{cut, range.high}, {range.low + 1, cut}};
    work_set_add(&world->terms.kind, rest,
                 &(struct work_set){
                     (char *)parts, (size_t)(cut < range.high) + (range.low + 1 < cut),
                     .total = &(struct number_tally){1, own * own * own, stops}, .stopped = stops});
}

static void end_slice(void *subject)
{
    struct search_process *helper = subject;
    struct search_world *world = helper->world;
    if (!helper->alive)
        return;
    struct work_set rest = {0};
    work_set_add(&world->terms.kind, &rest, helper->slice);
    uint64_t ran = 0;
    for (; ran < helper->budget && rest.count && !rest.stopped; ran++)
        run_subtask(world, &rest);
    stealer_ran(helper->stealer, &rest, ran, rng_between(&world->rng, 0, 600));
    work_set_clear(&rest);
    search_process_hear(helper);
}

static void on_run(void *context, const struct work_set *work_set, uint64_t budget)
{
    struct search_process *helper = context;
    helper->slice = work_set;
    helper->budget = budget;
    search_world_schedule(helper->world, rng_between(&helper->world->rng, 1, MAX_SLICE_MS),
                          end_slice, helper);
}

static void wake(void *subject)
{
    struct search_process *helper = subject;
    if (helper->alive)
        stealer_wake(helper->stealer);
}

static void on_rest(void *context, uint32_t duration_us)
{
    struct search_process *helper = context;
    search_world_schedule(helper->world, duration_us / REST_US_A_TICK, wake, helper);
}

struct stealer_terms search_process_terms(enum victim_policy policy, uint64_t seed)
{
    const struct work_set_kind kind = {sizeof(struct number_range), sizeof(struct number_tally),
                                       add_tally};
    return (struct stealer_terms){kind, policy, seed, on_send, on_run, on_rest};
}

static void on_save(void *context, const struct work_set *work_set)
{
    search_world_save(((struct search_process *)context)->world, work_set);
}

static void take_roster(struct search_process *process, const Wire__SearchNote *note)
{
    Wire__SearchRoster *old = process->roster;
    process->roster = proto_copy(note->roster);
    const struct stealer_roster roster = search_unpack_roster(process->roster);
    for (uint32_t i = 0; i < roster.count; i++)
        map_put(&process->known, roster.ids[i], process);
    if (note->body_case == WIRE__SEARCH_NOTE__BODY_START) {
        process->stealer =
            stealer_new(&process->world->terms, roster, note->start->member, process);
        stealer_start(process->stealer);
    }
    if (process->stealer)
        stealer_set_roster(process->stealer, roster);
    else
        root_lender_set_roster(&process->root_lender, roster);
    proto_free(old);
}

static void take_steal_msg(struct search_process *process, const Wire__StealMsg *wire)
{
    struct steal_msg steal_msg;
    if (!search_unpack_steal_msg(&process->world->terms.kind, wire, &steal_msg))
        return;
    search_world_expect(process->world,
                        steal_msg.from == STEALER_ROOT_LENDER ||
                            map_get(&process->known, steal_msg.from),
                        "stranger: a process hears from a helper before it has heard of it");
    if (process->stealer)
        stealer_receive(process->stealer, &steal_msg);
    else if (process == process->leader)
        root_lender_receive(&process->root_lender, &steal_msg,
                            process->world->event_queue.now_tick);
}

void search_process_hear(struct search_process *process)
{
    for (Wire__SearchNote *note;
         process->alive && (note = deque_pop_front(&process->peers.arrivals)); proto_free(note)) {
        if (note->roster)
            take_roster(process, note);
        else if (note->body_case == WIRE__SEARCH_NOTE__BODY_STEAL_MSG)
            take_steal_msg(process, note->steal_msg);
        else
            search_process_exit(process);
    }
}

static void lead(struct search_process *leader)
{
    struct root_lender *root_lender = &leader->root_lender;
    leader->world->excused |= root_lender->suspended && leader->peers.cut_off;
    root_lender_advance(root_lender, leader->world->event_queue.now_tick, leader->peers.cut_off);
    if (!root_lender_is_over(root_lender))
        return;
    const struct work_set outcome = root_lender_end(root_lender);
    search_world_conclude(leader->world, &outcome);
    search_process_exit(leader);
}

static void tick(void *subject)
{
    struct search_process *process = subject;
    if (!process->alive)
        return;
    search_team_tick(process);
    search_peers_advance(&process->peers, process->world->event_queue.now_tick);
    search_process_hear(process);
    if (process == process->leader)
        lead(process);
    search_world_schedule(process->world, TICK_MS, tick, process);
}

static void start_leading(struct search_process *leader)
{
    struct search_world *world = leader->world;
    leader->start = (Wire__SearchStart)WIRE__SEARCH_START__INIT;
    leader->start.roll = proto_new(&wire__team_roll__descriptor);
    leader->start.roll->seats = alloc_zeroed(1, sizeof(Wire__TeamSeat *));
    leader->start.roll->seats[leader->start.roll->n_seats++] = proto_copy(&leader->hello);
    leader->peers.start = &leader->start;
    struct work_set resumed = {0};
    work_set_add(&world->terms.kind, &resumed, &world->checkpoint);
    world->saved_ms = world->event_queue.now_tick;
    root_lender_init(&leader->root_lender,
                     &(struct root_lender_terms){&world->terms.kind, leader, on_send, on_save,
                                                 world->save_every_ms, ROOT_LENDER_POOL_AUDIT_MS},
                     resumed, world->saved_ms);
}

void search_process_start(struct search_world *world, bool leads, bool walled)
{
    struct search_process *process = alloc_zeroed(1, sizeof *process);
    if (leads)
        world->leader = process;
    *process =
        (struct search_process){world,
                                (uint32_t)world->processes.count,
                                world->leader,
                                true,
                                {process, search_team_transmit, world->part_bytes, .cut_off = true},
                                .hello = WIRE__TEAM_SEAT__INIT};
    process->hello.life = process->index + 1;
    process->hello.hosts = leads;
    process->walled = walled;
    deque_push_back(&world->processes, process);
    search_world_tell(world, "process %u starts to %s", process->index, leads ? "lead" : "help");
    if (leads)
        start_leading(process);
    search_world_schedule(world, leads ? 0 : rng_between(&world->rng, 1, TICK_MS), tick, process);
}

void search_process_exit(struct search_process *process)
{
    if (!process->alive)
        return;
    search_world_tell(process->world, "process %u exits", process->index);
    process->alive = false;
    const bool links_first = rng_one_in(&process->world->rng, 2);
    if (links_first)
        search_team_unlink_all(process);
    search_team_leave(process);
    search_team_unlink_all(process);
}

void search_process_free(void *pointer)
{
    struct search_process *process = pointer;
    if (process->stealer)
        stealer_free(process->stealer);
    search_peers_free(&process->peers);
    work_set_clear(&process->root_lender.work_set);
    proto_free(process->start.roll);
    proto_free(process->roster);
    map_free(&process->known, NULL);
    map_free(&process->links, NULL);
    map_free(&process->guests, NULL);
    free(process);
}

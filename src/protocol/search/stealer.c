#include "protocol/search/stealer_state.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Only between slices do new subtasks come within a thief's reach. */
    SLICE_US = 100,
    MAX_SLICE_SUBTASKS = 256,
};

uint32_t stealer_place(struct stealer_roster roster, uint32_t id)
{
    if (!roster.ids)
        return id < roster.count ? id : VICTIM_NONE;
    uint32_t low = 0;
    for (uint32_t high = roster.count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (roster.ids[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < roster.count && roster.ids[low] == id ? low : VICTIM_NONE;
}

void stealer_send(const struct stealer *stealer, uint32_t to, struct steal_msg steal_msg)
{
    steal_msg.from = stealer->id;
    stealer->terms->send(stealer->context, to, &steal_msg);
}

static void take_roster(struct stealer *stealer, struct stealer_roster roster)
{
    stealer->roster = roster;
    stealer->view =
        (struct victim_view){.self = stealer_place(roster, stealer->id), .count = roster.count};
}

struct stealer *stealer_new(const struct stealer_terms *terms, struct stealer_roster roster,
                            uint32_t id, void *context)
{
    struct stealer *stealer = alloc_zeroed(1, sizeof *stealer);
    *stealer = (struct stealer){.terms = terms, .context = context, .id = id, .budget = 1};
    take_roster(stealer, roster);
    steal_policy_begin(stealer);
    return stealer;
}

static void start_slice(struct stealer *stealer)
{
    struct search_loan *search_loan = stealer->running =
        deque_at(&stealer->stock, stealer->stock.count - 1);
    const size_t most = MIN(stealer->budget, MAX_SLICE_SUBTASKS);
    stealer->slice.count = 0;
    work_set_move_newest(&stealer->terms->kind, &search_loan->work_set,
                         MIN((search_loan->work_set.count + 1) / 2, most), &stealer->slice);
    search_loan_review(stealer, search_loan);
    stealer->terms->run(stealer->context, &stealer->slice, stealer->budget);
}

/* It serves itself first, so no subtask is passed around for ever. */
static void advance(struct stealer *stealer)
{
    if (!stealer->running && stealer->stock.count)
        start_slice(stealer);
    if (stealer->running)
        steal_policy_offer(stealer);
    else
        steal_policy_seek(stealer);
}

void stealer_start(struct stealer *stealer)
{
    advance(stealer);
}

void stealer_wake(struct stealer *stealer)
{
    stealer->resting = false;
    advance(stealer);
}

void stealer_set_roster(struct stealer *stealer, struct stealer_roster roster)
{
    take_roster(stealer, roster);
    steal_policy_regroup(stealer);
    search_loan_write_off(stealer);
    advance(stealer);
}

void stealer_receive(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    if (steal_msg->from != STEALER_ROOT_LENDER &&
        stealer_place(stealer->roster, steal_msg->from) == VICTIM_NONE)
        return;
    if (steal_msg->kind < STEAL_MSG_ASK)
        search_loan_receive(stealer, steal_msg);
    steal_policy_receive(stealer, steal_msg);
    advance(stealer);
}

void stealer_ran(struct stealer *stealer, const struct work_set *rest, uint64_t ran,
                 uint64_t took_us)
{
    if (took_us / 2 > SLICE_US)
        stealer->budget = MAX(ran * SLICE_US / took_us, 1);
    else if (took_us < SLICE_US / 2 && ran >= stealer->budget)
        stealer->budget *= 2;
    struct search_loan *search_loan = stealer->running;
    stealer->running = NULL;
    work_set_add(&stealer->terms->kind, &search_loan->work_set, rest);
    search_loan_review(stealer, search_loan);
    advance(stealer);
}

size_t stealer_waiting(const struct stealer *stealer)
{
    return stealer->running ? stealer->running->work_set.count : 0;
}

void stealer_free(struct stealer *stealer)
{
    map_free(&stealer->search_loans, search_loan_free);
    map_free(&stealer->credits, NULL);
    deque_free(&stealer->stock, NULL);
    work_set_clear(&stealer->slice);
    victim_broker_clear(&stealer->broker);
    free(stealer->sleepers);
    free(stealer);
}

/* Accounts for the work that stealers lend each other. A loan always equals its own work set, plus
 * those of its credits, plus the running slice if that came from it. So a statement is right at any
 * moment, and an audit stops nobody. */
#include "protocol/search/stealer_state.h"

#include <stdlib.h>

static void credit_free(void *pointer)
{
    struct credit *credit = pointer;
    work_set_clear(&credit->work_set);
    free(credit);
}

void search_loan_free(void *pointer)
{
    struct search_loan *search_loan = pointer;
    deque_free(&search_loan->credits, credit_free);
    work_set_clear(&search_loan->work_set);
    free(search_loan);
}

static void tell_borrowers(const struct stealer *stealer, const struct search_loan *search_loan,
                           enum steal_msg_kind kind)
{
    for (size_t i = 0; i < search_loan->credits.count; i++) {
        const struct credit *credit = deque_at(&search_loan->credits, i);
        stealer_send(stealer, credit->borrower, (struct steal_msg){kind, .loan = credit->id});
    }
}

static void recall(const struct stealer *stealer, struct search_loan *search_loan)
{
    if (!search_loan->recalled)
        tell_borrowers(stealer, search_loan, STEAL_MSG_RECALL);
    search_loan->recalled = true;
}

/* The stop itself travels with the total, so it is lost only with the subtask that asked for it.
 * The alarm runs ahead, and recalls the whole search meanwhile. */
static void raise_alarm(const struct stealer *stealer, struct search_loan *search_loan)
{
    if (!search_loan->alarmed)
        stealer_send(stealer, search_loan->lender,
                     (struct steal_msg){STEAL_MSG_ALARM, .loan = search_loan->id});
    search_loan->alarmed = true;
    recall(stealer, search_loan);
}

static void audit(const struct stealer *stealer, struct search_loan *search_loan)
{
    search_loan->audited = true;
    search_loan->unaudited = search_loan->credits.count;
    for (size_t i = 0; i < search_loan->credits.count; i++)
        ((struct credit *)deque_at(&search_loan->credits, i))->unaudited = true;
    tell_borrowers(stealer, search_loan, STEAL_MSG_AUDIT);
}

static void state(const struct stealer *stealer, struct search_loan *search_loan)
{
    const struct work_set_kind *kind = &stealer->terms->kind;
    struct steal_msg steal_msg = {STEAL_MSG_STATEMENT, .loan = search_loan->id};
    work_set_add(kind, &steal_msg.work_set, &search_loan->work_set);
    for (size_t i = 0; i < search_loan->credits.count; i++)
        work_set_add(kind, &steal_msg.work_set,
                     &((const struct credit *)deque_at(&search_loan->credits, i))->work_set);
    if (stealer->running == search_loan)
        work_set_add(kind, &steal_msg.work_set, &stealer->slice);
    stealer_send(stealer, search_loan->lender, steal_msg);
    work_set_clear(&steal_msg.work_set);
    search_loan->audited = false;
}

void search_loan_review(struct stealer *stealer, struct search_loan *search_loan)
{
    if (search_loan->work_set.stopped)
        raise_alarm(stealer, search_loan);
    const bool stocked = search_loan->work_set.count && !search_loan->recalled;
    if (stocked && !search_loan->stocked)
        deque_push_back(&stealer->stock, search_loan);
    else if (!stocked && search_loan->stocked)
        deque_remove(&stealer->stock, search_loan);
    search_loan->stocked = stocked;

    if (!stocked && !search_loan->credits.count && stealer->running != search_loan) {
        stealer_send(stealer, search_loan->lender,
                     (struct steal_msg){STEAL_MSG_REPAY, .loan = search_loan->id,
                                        .work_set = search_loan->work_set});
        search_loan_free(map_take(&stealer->search_loans, search_loan->id));
    } else if (search_loan->audited && !search_loan->unaudited) {
        state(stealer, search_loan);
    }
}

void search_loan_lend(struct stealer *stealer, struct search_loan *search_loan, size_t count,
                      enum steal_msg_kind kind, uint32_t borrower)
{
    struct credit *credit = alloc_zeroed(1, sizeof *credit);
    *credit = (struct credit){.id = (uint64_t)stealer->id << 32 | stealer->loans_made++,
                              .borrower = borrower,
                              .search_loan = search_loan};
    work_set_move_spread(&stealer->terms->kind, &search_loan->work_set, count, &credit->work_set);
    map_put(&stealer->credits, credit->id, credit);
    deque_push_back(&search_loan->credits, credit);
    stealer_send(stealer, borrower,
                 (struct steal_msg){kind, .loan = credit->id, .work_set = credit->work_set});
    search_loan_review(stealer, search_loan);
}

static void borrow(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    struct search_loan *search_loan = alloc_zeroed(1, sizeof *search_loan);
    *search_loan = (struct search_loan){.id = steal_msg->loan, .lender = steal_msg->from};
    work_set_add(&stealer->terms->kind, &search_loan->work_set, &steal_msg->work_set);
    map_put(&stealer->search_loans, search_loan->id, search_loan);
    search_loan_review(stealer, search_loan);
}

static void note_answer(struct credit *credit)
{
    credit->search_loan->unaudited -= credit->unaudited;
    credit->unaudited = false;
}

static void close_credit(struct stealer *stealer, struct credit *credit,
                         const struct work_set *work_set)
{
    note_answer(credit);
    work_set_add(&stealer->terms->kind, &credit->search_loan->work_set, work_set);
    deque_remove(&credit->search_loan->credits, credit);
    credit_free(map_take(&stealer->credits, credit->id));
}

static void hear_borrower(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    struct credit *credit = map_get(&stealer->credits, steal_msg->loan);
    if (!credit || credit->borrower != steal_msg->from)
        return;
    struct search_loan *search_loan = credit->search_loan;
    if (steal_msg->kind == STEAL_MSG_ALARM) {
        raise_alarm(stealer, search_loan);
    } else if (steal_msg->kind == STEAL_MSG_REPAY) {
        close_credit(stealer, credit, &steal_msg->work_set);
    } else {
        note_answer(credit);
        work_set_clear(&credit->work_set);
        work_set_add(&stealer->terms->kind, &credit->work_set, &steal_msg->work_set);
    }
    search_loan_review(stealer, search_loan);
}

/* An audit or a recall may cross the repayment, and then finds no search loan. */
static void hear_lender(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    struct search_loan *search_loan = map_get(&stealer->search_loans, steal_msg->loan);
    const bool lends = steal_msg->kind == STEAL_MSG_LEND || steal_msg->kind == STEAL_MSG_GIFT;
    if (!search_loan && lends) {
        borrow(stealer, steal_msg);
    } else if (search_loan && !lends) {
        (steal_msg->kind == STEAL_MSG_AUDIT ? audit : recall)(stealer, search_loan);
        search_loan_review(stealer, search_loan);
    }
}

void search_loan_receive(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    (steal_msg->kind < STEAL_MSG_STATEMENT ? hear_lender : hear_borrower)(stealer, steal_msg);
}

static bool has_left(const struct stealer *stealer, uint32_t id)
{
    return id != STEALER_ROOT_LENDER && stealer_place(stealer->roster, id) == VICTIM_NONE;
}

/* What is owed to a lost lender is run again by that one's own lender, so here it is dropped: it is
 * recalled, and repaid to nobody. */
void search_loan_write_off(struct stealer *stealer)
{
    struct deque search_loans = {0};
    struct search_loan *search_loan;
    for (size_t cursor = 0; (search_loan = map_next(&stealer->search_loans, &cursor));)
        deque_push_back(&search_loans, search_loan);
    while ((search_loan = deque_pop_front(&search_loans))) {
        for (size_t i = search_loan->credits.count; i-- > 0;) {
            struct credit *credit = deque_at(&search_loan->credits, i);
            if (has_left(stealer, credit->borrower))
                close_credit(stealer, credit, &credit->work_set);
        }
        if (has_left(stealer, search_loan->lender))
            recall(stealer, search_loan);
        search_loan_review(stealer, search_loan);
    }
    deque_free(&search_loans, NULL);
}

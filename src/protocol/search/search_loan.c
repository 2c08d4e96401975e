/* A debt always equals its own lot, plus the lots of its credits, plus the slice if that is its.
 * So a statement is right at any moment, and an audit stops nobody. */
#include "protocol/search/stealer_state.h"

#include <stdlib.h>

static void credit_free(void *pointer)
{
    struct credit *credit = pointer;
    lot_clear(&credit->lot);
    free(credit);
}

void debt_free(void *pointer)
{
    struct debt *debt = pointer;
    deque_free(&debt->credits, credit_free);
    lot_clear(&debt->lot);
    free(debt);
}

static void tell_borrowers(const struct stealer *stealer, const struct debt *debt,
                           enum chit_kind kind)
{
    for (size_t i = 0; i < debt->credits.count; i++) {
        const struct credit *credit = deque_at(&debt->credits, i);
        stealer_send(stealer, credit->borrower, (struct chit){kind, .loan = credit->id});
    }
}

static void recall(const struct stealer *stealer, struct debt *debt)
{
    if (!debt->recalled)
        tell_borrowers(stealer, debt, CHIT_RECALL);
    debt->recalled = true;
}

/* The stop itself travels with the total, so it is lost only with the subtask that asked for it.
 * The alarm runs ahead, and recalls the whole search meanwhile. */
static void raise_alarm(const struct stealer *stealer, struct debt *debt)
{
    if (!debt->alarmed)
        stealer_send(stealer, debt->lender, (struct chit){CHIT_ALARM, .loan = debt->id});
    debt->alarmed = true;
    recall(stealer, debt);
}

static void audit(const struct stealer *stealer, struct debt *debt)
{
    debt->audited = true;
    debt->unaudited = debt->credits.count;
    for (size_t i = 0; i < debt->credits.count; i++)
        ((struct credit *)deque_at(&debt->credits, i))->unaudited = true;
    tell_borrowers(stealer, debt, CHIT_AUDIT);
}

static void state(const struct stealer *stealer, struct debt *debt)
{
    const struct lot_kind *kind = &stealer->terms->kind;
    struct chit chit = {CHIT_STATEMENT, .loan = debt->id};
    lot_add(kind, &chit.lot, &debt->lot);
    for (size_t i = 0; i < debt->credits.count; i++)
        lot_add(kind, &chit.lot, &((const struct credit *)deque_at(&debt->credits, i))->lot);
    if (stealer->running == debt)
        lot_add(kind, &chit.lot, &stealer->slice);
    stealer_send(stealer, debt->lender, chit);
    lot_clear(&chit.lot);
    debt->audited = false;
}

void debt_review(struct stealer *stealer, struct debt *debt)
{
    if (debt->lot.stopped)
        raise_alarm(stealer, debt);
    const bool stocked = debt->lot.count && !debt->recalled;
    if (stocked && !debt->stocked)
        deque_push_back(&stealer->stock, debt);
    else if (!stocked && debt->stocked)
        deque_remove(&stealer->stock, debt);
    debt->stocked = stocked;

    if (!stocked && !debt->credits.count && stealer->running != debt) {
        stealer_send(stealer, debt->lender,
                     (struct chit){CHIT_REPAY, .loan = debt->id, .lot = debt->lot});
        debt_free(map_take(&stealer->debts, debt->id));
    } else if (debt->audited && !debt->unaudited) {
        state(stealer, debt);
    }
}

void debt_lend(struct stealer *stealer, struct debt *debt, size_t count, enum chit_kind kind,
               uint32_t borrower)
{
    struct credit *credit = alloc_zeroed(1, sizeof *credit);
    *credit = (struct credit){.id = (uint64_t)stealer->id << 32 | stealer->loans_made++,
                              .borrower = borrower,
                              .debt = debt};
    lot_move_spread(&stealer->terms->kind, &debt->lot, count, &credit->lot);
    map_put(&stealer->credits, credit->id, credit);
    deque_push_back(&debt->credits, credit);
    stealer_send(stealer, borrower, (struct chit){kind, .loan = credit->id, .lot = credit->lot});
    debt_review(stealer, debt);
}

static void borrow(struct stealer *stealer, const struct chit *chit)
{
    struct debt *debt = alloc_zeroed(1, sizeof *debt);
    *debt = (struct debt){.id = chit->loan, .lender = chit->from};
    lot_add(&stealer->terms->kind, &debt->lot, &chit->lot);
    map_put(&stealer->debts, debt->id, debt);
    debt_review(stealer, debt);
}

static void note_answer(struct credit *credit)
{
    credit->debt->unaudited -= credit->unaudited;
    credit->unaudited = false;
}

static void close_credit(struct stealer *stealer, struct credit *credit, const struct lot *lot)
{
    note_answer(credit);
    lot_add(&stealer->terms->kind, &credit->debt->lot, lot);
    deque_remove(&credit->debt->credits, credit);
    credit_free(map_take(&stealer->credits, credit->id));
}

static void hear_borrower(struct stealer *stealer, const struct chit *chit)
{
    struct credit *credit = map_get(&stealer->credits, chit->loan);
    if (!credit || credit->borrower != chit->from)
        return;
    struct debt *debt = credit->debt;
    if (chit->kind == CHIT_ALARM) {
        raise_alarm(stealer, debt);
    } else if (chit->kind == CHIT_REPAY) {
        close_credit(stealer, credit, &chit->lot);
    } else {
        note_answer(credit);
        lot_clear(&credit->lot);
        lot_add(&stealer->terms->kind, &credit->lot, &chit->lot);
    }
    debt_review(stealer, debt);
}

/* An audit or a recall may cross the repayment, and then finds no debt. */
static void hear_lender(struct stealer *stealer, const struct chit *chit)
{
    struct debt *debt = map_get(&stealer->debts, chit->loan);
    const bool lends = chit->kind == CHIT_LEND || chit->kind == CHIT_GIFT;
    if (!debt && lends) {
        borrow(stealer, chit);
    } else if (debt && !lends) {
        (chit->kind == CHIT_AUDIT ? audit : recall)(stealer, debt);
        debt_review(stealer, debt);
    }
}

void debt_receive(struct stealer *stealer, const struct chit *chit)
{
    (chit->kind < CHIT_STATEMENT ? hear_lender : hear_borrower)(stealer, chit);
}

static bool has_left(const struct stealer *stealer, uint32_t id)
{
    return id != STEALER_PATRON && stealer_place(stealer->roster, id) == VICTIM_NONE;
}

/* What is owed to a lost lender is run again by that one's own lender, so here it is dropped: it is
 * recalled, and repaid to nobody. */
void debt_write_off(struct stealer *stealer)
{
    struct deque debts = {0};
    struct debt *debt;
    for (size_t cursor = 0; (debt = map_next(&stealer->debts, &cursor));)
        deque_push_back(&debts, debt);
    while ((debt = deque_pop_front(&debts))) {
        for (size_t i = debt->credits.count; i-- > 0;) {
            struct credit *credit = deque_at(&debt->credits, i);
            if (has_left(stealer, credit->borrower))
                close_credit(stealer, credit, &credit->lot);
        }
        if (has_left(stealer, debt->lender))
            recall(stealer, debt);
        debt_review(stealer, debt);
    }
    deque_free(&debts, NULL);
}

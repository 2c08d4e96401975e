#include "protocol/search/root_lender.h"

#include <sys/param.h>

static uint64_t due_after(uint64_t now_ms, uint64_t interval_ms)
{
    return interval_ms ? now_ms + interval_ms : UINT64_MAX;
}

void root_lender_init(struct root_lender *lender, const struct root_lender_terms *terms,
                      struct work_set work_set, uint64_t now_ms)
{
    *lender = (struct root_lender){.terms = *terms,
                                   .work_set = work_set,
                                   .loan = (uint64_t)STEALER_ROOT_LENDER << 32,
                                   .borrower = VICTIM_NONE,
                                   .first_peer = VICTIM_NONE,
                                   .audit_ms = due_after(now_ms, terms->audit_every_ms),
                                   .save_ms = due_after(now_ms, terms->save_every_ms)};
}

static void tell_borrower(const struct root_lender *lender, struct steal_msg steal_msg)
{
    steal_msg.from = STEALER_ROOT_LENDER;
    steal_msg.loan = lender->loan;
    lender->terms.send(lender->terms.context, lender->borrower, &steal_msg);
}

bool root_lender_is_over(const struct root_lender *lender)
{
    return lender->borrower == VICTIM_NONE &&
           (!lender->work_set.count || lender->work_set.stopped || lender->suspended);
}

static void lend(struct root_lender *lender)
{
    if (lender->borrower != VICTIM_NONE || lender->first_peer == VICTIM_NONE ||
        root_lender_is_over(lender))
        return;
    lender->borrower = lender->first_peer;
    lender->loan++;
    lender->auditing = false;
    tell_borrower(lender, (struct steal_msg){STEAL_MSG_GIFT, .work_set = lender->work_set});
}

void root_lender_set_roster(struct root_lender *lender, struct stealer_roster roster)
{
    lender->first_peer = !roster.count ? VICTIM_NONE : roster.ids ? roster.ids[0] : 0;
    if (stealer_place(roster, lender->borrower) == VICTIM_NONE)
        lender->borrower = VICTIM_NONE;
    lend(lender);
}

static void save(const struct root_lender *lender)
{
    if (lender->terms.save_every_ms)
        lender->terms.save(lender->terms.context, &lender->work_set);
}

/* A repayment has subtasks left if an alarm recalled them, and its stop was then lost. */
void root_lender_receive(struct root_lender *lender, const struct steal_msg *steal_msg,
                         uint64_t now_ms)
{
    if (steal_msg->from != lender->borrower || steal_msg->loan != lender->loan ||
        steal_msg->kind == STEAL_MSG_ALARM)
        return;
    work_set_clear(&lender->work_set);
    work_set_add(lender->terms.kind, &lender->work_set, &steal_msg->work_set);
    lender->auditing = false;
    if (steal_msg->kind == STEAL_MSG_REPAY) {
        lender->borrower = VICTIM_NONE;
        lend(lender);
    } else if (now_ms >= lender->save_ms || lender->suspended) {
        save(lender);
        lender->save_ms = due_after(now_ms, lender->terms.save_every_ms);
    }
}

static void audit(struct root_lender *lender)
{
    if (!lender->auditing)
        tell_borrower(lender, (struct steal_msg){.kind = STEAL_MSG_AUDIT});
    lender->auditing = true;
}

void root_lender_advance(struct root_lender *lender, uint64_t now_ms, bool cut_off)
{
    if (lender->suspended && cut_off)
        lender->borrower = VICTIM_NONE;
    if (lender->borrower == VICTIM_NONE || lender->suspended ||
        now_ms < MIN(lender->audit_ms, lender->save_ms))
        return;
    audit(lender);
    lender->audit_ms = due_after(now_ms, lender->terms.audit_every_ms);
}

void root_lender_suspend(struct root_lender *lender)
{
    lender->suspended = true;
    if (lender->borrower == VICTIM_NONE)
        return;
    /* A recall waits for the running subtasks, and the process may be killed before they end. */
    if (lender->terms.save_every_ms)
        audit(lender);
    tell_borrower(lender, (struct steal_msg){.kind = STEAL_MSG_RECALL});
}

struct work_set root_lender_end(struct root_lender *lender)
{
    save(lender);
    return lender->work_set;
}

/* Commits the hub's writes to a real ledger in groups, as node/coordinator/ledger_writer.c does.
 * computer.c gives it the writes. What it has committed outlives the hub's crashes, and the rest
 * is lost. A trap makes the hub crash at a chosen point of a commit. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "ledger/ledger.h"
#include "wire/message.h"

struct sim;
struct user;

enum sim_ledger_writer_trap {
    SIM_LEDGER_WRITER_NO_TRAP,
    SIM_LEDGER_WRITER_BEFORE_COMMIT,
    SIM_LEDGER_WRITER_AFTER_COMMIT,
    SIM_LEDGER_WRITER_BEFORE_HANDOFF, /* it waits for a task to be lent whose input is not yet
                                         durable */
    SIM_LEDGER_WRITER_AFTER_HALT,     /* it commits nothing after a result that meets --halt, or is
                                         --together */
};

struct sim_ledger_writer {
    struct ledger *ledger;
    struct buffer pending;    /* frames */
    struct buffer committing; /* frames, until the hub has heard that they are durable */
    struct deque loaded;
    uint64_t due_ms;
    uint64_t writes;
    uint64_t committing_writes;
    bool applied;
    bool was_ever_full;
    bool told_full; /* the hub's present process */
    enum sim_ledger_writer_trap
        trap; /* where the next commit kills the hub, which starts again at once */
    void (*on_trap)(struct sim *sim); /* another fault at that moment, or NULL */
    const struct user *trapped_stage; /* of that task */
};

void sim_ledger_writer_open(struct sim *sim);
/* The hub is booting. */
void sim_ledger_writer_recover(struct sim *sim);
void sim_ledger_writer_write(struct sim *sim, const Wire__Write *write, bool urgent, bool tied);
/* The hub is stopping. Without flush, what is not yet committed is lost. */
void sim_ledger_writer_stop(struct sim *sim, bool flush);
void sim_ledger_writer_close(struct sim_ledger_writer *sim_ledger_writer);

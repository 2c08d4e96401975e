#include "node/coordinator/sweeper.h"

#include "ledger/browse/browse.h"

struct sweep {
    struct sweeper *sweeper;
    struct sql sql;
};

static bool is_wanted(void *context, const uint8_t hash[STORE_HASH_BYTES])
{
    struct sweep *sweep = context;
    return sweep->sweeper->stopped || browse_needs_blob(&sweep->sql, hash, STORE_HASH_BYTES);
}

static void work(uv_work_t *job)
{
    struct sweeper *sweeper = job->data;
    struct sweep sweep = {.sweeper = sweeper};
    sql_open(&sweep.sql, sweeper->ledger_path, SQLITE_OPEN_READONLY);
    store_sweep(sweeper->store, is_wanted, &sweep);
    sweeper->failed = !sql_check(&sweep.sql, &sweeper->error);
    sql_close(&sweep.sql);
}

static void after_work(uv_work_t *job, int status)
{
    (void)status;
    struct sweeper *sweeper = job->data;
    sweeper->running = false;
    sweeper->finished++;
    if (sweeper->stopped)
        return;
    sweeper->swept(sweeper->context, sweeper->failed ? sweeper->error.text : NULL);
    if (sweeper->again)
        sweeper_start(sweeper);
}

uint64_t sweeper_start(struct sweeper *sweeper)
{
    sweeper->again = sweeper->running;
    if (!sweeper->running) {
        sweeper->running = true;
        sweeper->work.data = sweeper;
        uv_queue_work(sweeper->loop, &sweeper->work, work, after_work);
    }
    return sweeper->finished + 1 + sweeper->again;
}

void sweeper_stop(struct sweeper *sweeper)
{
    sweeper->stopped = true;
}

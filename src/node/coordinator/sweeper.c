#include "node/coordinator/sweeper.h"

#include "ledger/browse/browse.h"
#include "node/net/inventory.h"

struct sweep {
    struct sweeper *sweeper;
    struct sql sql;
    struct buffer unwanted_keys;
};

static bool is_wanted(void *context, const uint8_t hash[STORE_HASH_BYTES])
{
    struct sweep *sweep = context;
    if (sweep->sweeper->stopped || browse_needs_blob(&sweep->sql, hash, STORE_HASH_BYTES))
        return true;
    buffer_add(&sweep->unwanted_keys, hash, sizeof(uint64_t));
    return false;
}

static void work(uv_work_t *job)
{
    struct sweeper *sweeper = job->data;
    struct sweep sweep = {.sweeper = sweeper};
    sql_open(&sweep.sql, sweeper->ledger_path, SQLITE_OPEN_READONLY);
    struct store *store = node_parts(sweeper->node)->store;
    store_sweep(store, is_wanted, &sweep);
    const uint64_t *keys = (const uint64_t *)(void *)sweep.unwanted_keys.data;
    for (size_t i = 0; i < sweep.unwanted_keys.size / sizeof *keys; i++)
        if (!store_knows(store, keys[i]))
            buffer_add(&sweeper->removed_keys, &keys[i], sizeof *keys);
    buffer_free(&sweep.unwanted_keys);
    sweeper->failed = !sql_check(&sweep.sql, &sweeper->error);
    sql_close(&sweep.sql);
}

static void after_work(uv_work_t *job, int status)
{
    (void)status;
    struct sweeper *sweeper = job->data;
    sweeper->running = false;
    sweeper->finished++;
    if (!sweeper->stopped)
        inventory_announce(sweeper->node, &sweeper->removed_keys);
    buffer_free(&sweeper->removed_keys);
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
        uv_queue_work(node_parts(sweeper->node)->loop, &sweeper->work, work, after_work);
    }
    return sweeper->finished + 1 + sweeper->again;
}

void sweeper_stop(struct sweeper *sweeper)
{
    sweeper->stopped = true;
}

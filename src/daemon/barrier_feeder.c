#include "daemon/barrier_feeder.h"

#include "core/inspect_stages.h"
#include "wire/proto.h"

/* A sweep visits every blob, so it waits until there is this much to gain. */
enum { SWEEP_BYTES = 32 << 20 };

static void drop_offer(struct conductor *conductor)
{
    portion_free(conductor->offer, conductor->gathering.store);
    conductor->offer = NULL;
}

static void drop_gathering(struct conductor *conductor)
{
    drop_offer(conductor);
    gathering_free(&conductor->gathering);
    conductor->gathering = (struct gathering){0};
}

static void read_offer(uv_work_t *work)
{
    struct conductor *conductor = work->data;
    conductor->offer =
        gathering_read(&conductor->gathering, conductor->last_task, &conductor->error);
}

/* Not if the stage has been cancelled meanwhile, or retried from another place. */
static bool is_wanted(const struct conductor *conductor, struct inspect_hunger *hunger)
{
    return conductor->node && conductor->gathering.job &&
           inspect_hunger(node_core(conductor->node), conductor->gathering.job, hunger) &&
           hunger->last_task == conductor->last_task;
}

static void on_read(uv_work_t *work, int status)
{
    (void)status;
    struct conductor *conductor = work->data;
    struct inspect_hunger hunger;
    conductor->working = false;
    if (!is_wanted(conductor, &hunger)) {
        drop_gathering(conductor);
        conductor_committed(conductor);
        return;
    }
    Wire__Offer failure = WIRE__OFFER__INIT;
    failure.job = hunger.job;
    failure.trouble = conductor->error.text;
    Wire__Offer *offer = conductor->offer ? conductor->offer : &failure;
    conductor->last_task += offer->n_tasks;
    /* A seal that follows by itself tells when the last blocks may be unpinned. */
    if (offer->n_tasks && conductor->gathering.source.blocks)
        offer->seal = false;
    node_step(conductor->node,
              &(struct event){EVENT_MESSAGE, .message = MESSAGE(OFFER, offer, offer)});
    if (offer->seal || offer == &failure)
        drop_gathering(conductor);
}

static void gather(struct conductor *conductor)
{
    const struct node_parts *parts = node_parts(conductor->node);
    struct inspect_hunger hunger;
    if (!is_wanted(conductor, &hunger)) {
        drop_gathering(conductor);
        if (!inspect_hunger(node_core(conductor->node), 0, &hunger))
            return;
        conductor->gathering = (struct gathering){.job = hunger.job,
                                                  .spec = proto_copy(hunger.spec),
                                                  .ledger_path = conductor->ledger_path,
                                                  .store = parts->store};
        conductor->last_task = hunger.last_task;
    }
    if (!hunger.stored)
        return;
    drop_offer(conductor);
    conductor->working = true;
    uv_queue_work(parts->loop, &conductor->work, read_offer, on_read);
}

void conductor_committed(struct conductor *conductor)
{
    if (!conductor->node)
        return;
    if (!conductor->working)
        gather(conductor);
    const uint64_t spent_bytes = inspect_spent_bytes(node_core(conductor->node));
    if (spent_bytes - conductor->swept_bytes >= SWEEP_BYTES) {
        conductor->swept_bytes = spent_bytes;
        sweeper_start(&conductor->sweeper);
    }
}

static void on_swept(void *context, const char *trouble)
{
    const struct node_hooks *hooks = &node_parts(((struct conductor *)context)->node)->hooks;
    if (trouble)
        hooks->warn(hooks->context, trouble);
}

void conductor_start(struct conductor *conductor, struct node *node)
{
    const struct node_parts *parts = node_parts(node);
    *conductor = (struct conductor){.node = node,
                                    .ledger_path = parts->ledger->sql.name,
                                    .sweeper = {.loop = parts->loop,
                                                .store = parts->store,
                                                .ledger_path = parts->ledger->sql.name,
                                                .context = conductor,
                                                .swept = on_swept},
                                    .work.data = conductor};
    conductor_committed(conductor);
}

void conductor_stop(struct conductor *conductor)
{
    conductor->node = NULL;
    conductor->gathering.stopped = true;
    sweeper_stop(&conductor->sweeper);
    if (!conductor->working)
        drop_gathering(conductor);
}

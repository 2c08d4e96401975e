#include "daemon/barrier_feeder.h"

#include "core/inspect_stages.h"
#include "wire/proto.h"

/* A sweep visits every blob, so it waits until there is this much to gain. */
enum { SWEEP_BYTES = 32 << 20 };

static void drop_offer(struct barrier_feeder *barrier_feeder)
{
    offer_reader_free(barrier_feeder->offer, barrier_feeder->barrier_input.store);
    barrier_feeder->offer = NULL;
}

static void drop_barrier_input(struct barrier_feeder *barrier_feeder)
{
    drop_offer(barrier_feeder);
    barrier_input_free(&barrier_feeder->barrier_input);
    barrier_feeder->barrier_input = (struct barrier_input){0};
}

static void read_offer(uv_work_t *work)
{
    struct barrier_feeder *barrier_feeder = work->data;
    barrier_feeder->offer = barrier_input_read(&barrier_feeder->barrier_input,
                                               barrier_feeder->last_task, &barrier_feeder->error);
}

/* Not if the stage has been cancelled meanwhile, or retried from another place. */
static bool is_wanted(const struct barrier_feeder *barrier_feeder,
                      struct inspect_input_need *input_need)
{
    return barrier_feeder->node && barrier_feeder->barrier_input.job &&
           inspect_input_need(node_core(barrier_feeder->node), barrier_feeder->barrier_input.job,
                              input_need) &&
           input_need->last_task == barrier_feeder->last_task;
}

static void on_read(uv_work_t *work, int status)
{
    (void)status;
    struct barrier_feeder *barrier_feeder = work->data;
    struct inspect_input_need input_need;
    barrier_feeder->working = false;
    if (!is_wanted(barrier_feeder, &input_need)) {
        drop_barrier_input(barrier_feeder);
        barrier_feeder_committed(barrier_feeder);
        return;
    }
    Wire__Offer failure = WIRE__OFFER__INIT;
    failure.job = input_need.job;
    failure.trouble = barrier_feeder->error.text;
    Wire__Offer *offer = barrier_feeder->offer ? barrier_feeder->offer : &failure;
    barrier_feeder->last_task += offer->n_tasks;
    /* A seal that follows by itself tells when the last blocks may be unpinned. */
    if (offer->n_tasks && barrier_feeder->barrier_input.source.blocks)
        offer->seal = false;
    node_step(barrier_feeder->node,
              &(struct event){EVENT_MESSAGE, .message = MESSAGE(OFFER, offer, offer)});
    if (offer->seal || offer == &failure)
        drop_barrier_input(barrier_feeder);
}

static void gather(struct barrier_feeder *barrier_feeder)
{
    const struct node_parts *parts = node_parts(barrier_feeder->node);
    struct inspect_input_need input_need;
    if (!is_wanted(barrier_feeder, &input_need)) {
        drop_barrier_input(barrier_feeder);
        if (!inspect_input_need(node_core(barrier_feeder->node), 0, &input_need))
            return;
        barrier_feeder->barrier_input =
            (struct barrier_input){.job = input_need.job,
                                   .spec = proto_copy(input_need.spec),
                                   .ledger_path = barrier_feeder->ledger_path,
                                   .store = parts->store};
        barrier_feeder->last_task = input_need.last_task;
    }
    if (!input_need.stored)
        return;
    drop_offer(barrier_feeder);
    barrier_feeder->working = true;
    uv_queue_work(parts->loop, &barrier_feeder->work, read_offer, on_read);
}

void barrier_feeder_committed(struct barrier_feeder *barrier_feeder)
{
    if (!barrier_feeder->node)
        return;
    if (!barrier_feeder->working)
        gather(barrier_feeder);
    const uint64_t spent_bytes = inspect_spent_bytes(node_core(barrier_feeder->node));
    if (spent_bytes - barrier_feeder->swept_bytes >= SWEEP_BYTES) {
        barrier_feeder->swept_bytes = spent_bytes;
        sweeper_start(&barrier_feeder->sweeper);
    }
}

static void on_swept(void *context, const char *trouble)
{
    const struct node_hooks *hooks = &node_parts(((struct barrier_feeder *)context)->node)->hooks;
    if (trouble)
        hooks->warn(hooks->context, trouble);
}

void barrier_feeder_start(struct barrier_feeder *barrier_feeder, struct node *node)
{
    const struct node_parts *parts = node_parts(node);
    *barrier_feeder = (struct barrier_feeder){.node = node,
                                              .ledger_path = parts->ledger->sql.name,
                                              .sweeper = {.loop = parts->loop,
                                                          .store = parts->store,
                                                          .ledger_path = parts->ledger->sql.name,
                                                          .context = barrier_feeder,
                                                          .swept = on_swept},
                                              .work.data = barrier_feeder};
    barrier_feeder_committed(barrier_feeder);
}

void barrier_feeder_stop(struct barrier_feeder *barrier_feeder)
{
    barrier_feeder->node = NULL;
    barrier_feeder->barrier_input.stopped = true;
    sweeper_stop(&barrier_feeder->sweeper);
    if (!barrier_feeder->working)
        drop_barrier_input(barrier_feeder);
}

#include "daemon/barrier_feeder.h"

#include "wire/proto.h"

#include <assert.h>

static void close_input(struct barrier_feeder *feeder)
{
    assert(!feeder->working);
    barrier_input_free(&feeder->input);
    feeder->input = (struct barrier_input){0};
}

static void drop_offer(struct store *store, void *offer)
{
    offer_reader_free(offer, store);
}

static void read_offer(uv_work_t *work)
{
    struct barrier_feeder *feeder = work->data;
    feeder->offer = barrier_input_read(&feeder->input, feeder->after_task, &feeder->error);
}

static void on_read(uv_work_t *work, int status)
{
    (void)status;
    struct barrier_feeder *feeder = work->data;
    feeder->working = false;
    if (!feeder->node) {
        drop_offer(feeder->input.store, feeder->offer);
        close_input(feeder);
        return;
    }
    Wire__Offer failure = WIRE__OFFER__INIT;
    failure.job = feeder->input.job;
    failure.trouble = feeder->error.text;
    struct event event = {EVENT_CUT, .offer = feeder->offer ? feeder->offer : &failure};
    if (feeder->offer)
        event.pins = node_keep_pins(feeder->node, drop_offer, feeder->offer);
    node_step(feeder->node, &event);
}

static void cut(struct barrier_feeder *feeder, const struct cut_request *request)
{
    const struct node_parts *parts = node_parts(feeder->node);
    if (!feeder->input.job)
        feeder->input = (struct barrier_input){.job = request->job,
                                               .spec = proto_copy(request->spec),
                                               .ledger_path = feeder->sweeper.ledger_path,
                                               .store = parts->store};
    assert(!feeder->working && feeder->input.job == request->job);
    feeder->after_task = request->after_task;
    feeder->working = true;
    uv_queue_work(parts->loop, &feeder->work, read_offer, on_read);
}

static void on_effect(void *context, const struct effect *effect)
{
    struct barrier_feeder *feeder = context;
    if (!feeder->node)
        return;
    if (effect->kind == EFFECT_CUT)
        cut(feeder, &effect->cut);
    else if (effect->kind == EFFECT_CUT_END)
        close_input(feeder);
    else
        sweeper_start(&feeder->sweeper);
}

static void on_swept(void *context, const char *trouble)
{
    const struct node_hooks *hooks = &node_parts(((struct barrier_feeder *)context)->node)->hooks;
    if (trouble)
        hooks->warn(hooks->context, trouble);
}

void barrier_feeder_start(struct barrier_feeder *feeder, struct node *node)
{
    const struct node_parts *parts = node_parts(node);
    *feeder = (struct barrier_feeder){.node = node,
                                      .sweeper = {.node = node,
                                                  .ledger_path = parts->ledger->sql.name,
                                                  .context = feeder,
                                                  .swept = on_swept},
                                      .work.data = feeder};
    node_delegate(node, EFFECT_CUT, on_effect, feeder);
    node_delegate(node, EFFECT_CUT_END, on_effect, feeder);
    node_delegate(node, EFFECT_SWEEP, on_effect, feeder);
    node_step(node, &(struct event){.kind = EVENT_CAN_CUT});
}

void barrier_feeder_stop(struct barrier_feeder *feeder)
{
    feeder->node = NULL;
    feeder->input.stopped = true;
    sweeper_stop(&feeder->sweeper);
    if (!feeder->working)
        close_input(feeder);
}

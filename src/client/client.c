#include "client/client.h"

#include "base/text.h"
#include "client/executor/executor.h"
#include "client/output/reorder_buffer.h"
#include "host/clock.h"
#include "store/pins.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"

#include <stdlib.h>

struct client {
    struct client_options options;
    struct feeder *feeder;
    struct printer *printer;
    struct reorder_buffer reorder_buffer;
    struct client_outcome outcome;
    uint64_t start_ms;
    uint64_t offered;
    uint64_t last_seq; /* once sealed */
    bool cancelled;
};

static void post(const struct client *client, Wire__Message *message)
{
    client->options.send(client->options.context, message);
}

void client_warn(struct client *client, const char *text)
{
    char *line = alloc_format("muster: %s\n", text);
    printer_say(client->printer, line);
    free(line);
}

static void on_warning(void *context, const char *text)
{
    client_warn(context, text);
}

void client_steer(struct client *client, Wire__Steer__Action action)
{
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.job = client->options.submit.job;
    steer.action = action;
    if (action == WIRE__STEER__ACTION__CANCEL) {
        client->cancelled = true;
        client->options.hold(client->options.context, false);
    }
    post(client, MESSAGE(STEER, steer, &steer));
}

void client_fail(struct client *client, const char *why)
{
    struct client_outcome *outcome = &client->outcome;
    if (outcome->trouble || outcome->reader_gone)
        return;
    outcome->trouble = why ? alloc_string(why) : NULL;
    outcome->reader_gone = !why;
    client_steer(client, WIRE__STEER__ACTION__CANCEL);
}

static void on_failure(void *context, const char *why)
{
    client_fail(context, why);
}

static void on_offer(void *context, Wire__Offer *offer, uint64_t skipped)
{
    struct client *client = context;
    struct progress *progress = &client->outcome.progress;
    for (size_t i = 0; i < offer->n_tasks; i++)
        client->offered += range_count(offer->tasks[i]);
    client->outcome.earlier_failures = offer->earlier_failures;
    progress->skipped = skipped;
    if (offer->seal || !progress->total_known)
        progress->total = client->offered + skipped;
    if (offer->seal) {
        progress->total_known = true;
        client->last_seq = offer->total;
        client->options.sealed(client->options.context);
    }
    offer->job = client->options.submit.job;
    post(client, MESSAGE(OFFER, offer, offer));
}

/* The tasks before a fault in the input still run, however far the reading was ahead. */
static void on_bad_input(void *context, const char *why)
{
    struct client *client = context;
    if (!client->outcome.trouble)
        client->outcome.trouble = alloc_string(why);
    client_steer(client, client->options.submit.spec->needs_total ? WIRE__STEER__ACTION__STOP_SOON
                                                                  : WIRE__STEER__ACTION__DRAIN);
}

static void on_delivered(void *context, Wire__Piece *piece)
{
    if (!piece->result)
        return;
    const struct client *client = context;
    pins_release(client->options.store, piece->result);
    if (piece->stored)
        return;
    Wire__Result result = *piece->result;
    result.out = result.err = NULL;
    result.n_files = result.n_left_files = result.n_copies = 0;
    Wire__Piece receipt = WIRE__PIECE__INIT;
    receipt.job = piece->job;
    receipt.result = &result;
    post(context, MESSAGE(DELIVERED, delivered, &receipt));
}

/* Takes the piece. */
static void print(struct client *client, Wire__Piece *piece)
{
    printer_add(client->printer, piece, client->last_seq);
}

static void move_on(void *context)
{
    struct client *client = context;
    const struct client_outcome *outcome = &client->outcome;
    /* After a gentle stop, a task that never ran holds back no other's output. */
    const bool skip_gaps = outcome->ended && outcome->cause != WIRE__ENDED__CAUSE__HALTED_NOW &&
                           outcome->cause != WIRE__ENDED__CAUSE__BROKEN;
    for (Wire__Piece *piece; !client->cancelled && !printer_is_full(client->printer) &&
                             (piece = reorder_buffer_take(&client->reorder_buffer, skip_gaps));)
        print(client, piece);
    struct error error;
    if (!sql_check(&client->reorder_buffer.sql, &error))
        client_fail(client, error.text);
    client->options.hold(client->options.context,
                         !client->cancelled && printer_is_full(client->printer));
    if (outcome->ended && printer_is_idle(client->printer))
        client->options.finished(client->options.context);
}

static void count(struct client *client, const Wire__Piece *piece)
{
    struct client_outcome *outcome = &client->outcome;
    outcome->progress.ended += range_count(piece->task);
    outcome->progress.failed += result_failed(piece->result);
    outcome->progress.last_end_ms = clock_steady_ms() - client->start_ms;
    if (piece->halts) {
        const Wire__Task last = range_part(piece->task, range_count(piece->task) - 1, 1);
        outcome->deciding_task = proto_copy(&last);
        outcome->deciding_slot = piece->result->slot;
    }
    if (piece->task->id > client->options.submit.last_task)
        feeder_ended(client->feeder, piece->task, result_failed(piece->result));
}

static void take_piece(struct client *client, const Wire__Piece *piece)
{
    if (piece->result)
        count(client, piece);
    if (piece->result && !client->cancelled && !pins_take(client->options.store, piece->result))
        client_fail(client, "the output or the files of a task have gone from the store");
    if (client->cancelled ||
        (client->options.keep_order && !reorder_buffer_pass(&client->reorder_buffer, piece)))
        return;
    if (presenter_is_silent(client->options.presenter, piece))
        on_delivered(client, proto_borrow(piece));
    else
        print(client, proto_copy(piece));
}

void client_receive_again(struct client *client, const Wire__Piece *piece)
{
    if (client->cancelled)
        return;
    if (!piece->result || pins_take(client->options.store, piece->result))
        print(client, proto_copy(piece));
    else
        client_fail(client, "the output or the files of a task have gone from the store");
    move_on(client);
}

static void on_asked(void *context, Wire__Steer *steer)
{
    const struct client *client = context;
    steer->job = client->options.submit.job;
    post(client, MESSAGE(STEER, steer, steer));
}

/* Only with a name can the next run have the results of the tasks that have begun. */
static void on_died(void *context)
{
    struct client *client = context;
    if (!client->options.submit.spec->name[0])
        client_fail(client, NULL);
    else if (client->options.abandoned)
        client->options.abandoned(client->options.context);
    else
        client_steer(client, WIRE__STEER__ACTION__STOP_SOON);
}

/* Once the coordinator has the job. */
static void listen_to_executor(struct client *client)
{
    struct executor *executor = client->options.presenter->executor;
    if (!executor)
        return;
    executor->context = client;
    executor->asked = on_asked;
    executor->died = on_died;
    executor_listen(executor, client->options.loop);
}

void client_receive(struct client *client, const Wire__Message *message)
{
    struct client_outcome *outcome = &client->outcome;
    if (message->body_case == WIRE__MESSAGE__BODY_PIECE) {
        take_piece(client, message->piece);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STORED) {
        feeder_stored(client->feeder, message->stored->last_task);
        listen_to_executor(client);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEERED) {
        if (client->options.presenter->executor)
            executor_answer(client->options.presenter->executor, message);
    } else if (message->body_case == WIRE__MESSAGE__BODY_ENDED) {
        outcome->ended = true;
        outcome->cause = message->ended->cause;
        outcome->exit_status = message->ended->exit_status;
        if (message->ended->trouble[0] && !outcome->trouble)
            outcome->trouble = alloc_string(message->ended->trouble);
    }
    move_on(client);
}

struct client *client_new(const struct client_options *options)
{
    struct client *client = alloc_zeroed(1, sizeof *client);
    const Wire__Submit *submit = &options->submit;
    client->options = *options;
    options->presenter->store = options->store;
    client->reorder_buffer.next_task = submit->last_task + 1 - options->adopted;
    client->offered = options->adopted;
    client->start_ms = clock_steady_ms();
    client->outcome.progress.total = submit->expected;
    client->outcome.progress.total_known = submit->expected;
    struct feeder_options feeding = {.source = options->source,
                                     .store = options->store,
                                     .beside_coordinator = options->beside_coordinator,
                                     .unpacks = !options->detaches,
                                     .last_task = submit->last_task,
                                     .slots = options->slots,
                                     .context = client,
                                     .offer = on_offer,
                                     .warn = on_warning,
                                     .failed = on_bad_input};
    if (submit->spec->needs_total)
        feeding.reach = FEEDER_TO_THE_END;
    else if (options->wants_total && !submit->expected)
        feeding.reach = FEEDER_FAR;
    client->feeder = feeder_new(&feeding);
    client->printer = printer_new(
        options->presenter, &(struct printer_hooks){client, on_delivered, on_failure, move_on});
    return client;
}

bool client_start(struct client *client, struct error *error)
{
    if (!printer_start(client->printer, client->options.loop, error) ||
        !feeder_start(client->feeder, client->options.loop, error))
        return false;
    post(client, MESSAGE(SUBMIT, submit, &client->options.submit));
    if (client->options.beside_coordinator)
        listen_to_executor(client);
    return true;
}

void client_hold_input(struct client *client)
{
    feeder_hold(client->feeder);
}

void client_set_slots(struct client *client, uint32_t slots)
{
    feeder_set_slots(client->feeder, slots);
}

struct printer *client_printer(const struct client *client)
{
    return client->printer;
}

const struct client_outcome *client_outcome(const struct client *client)
{
    return &client->outcome;
}

bool client_stop(struct client *client)
{
    const bool printer_ended = printer_stop(client->printer);
    if (client->options.presenter->executor)
        executor_stop(client->options.presenter->executor);
    return feeder_stop(client->feeder) && printer_ended;
}

void client_free(struct client *client)
{
    if (!client)
        return;
    feeder_free(client->feeder);
    printer_free(client->printer);
    reorder_buffer_free(&client->reorder_buffer);
    free(client->outcome.trouble);
    proto_free(client->outcome.deciding_task);
    free(client);
}

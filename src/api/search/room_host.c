/* The leader's end of a search in a pool. A room ends with its host's link, so each new link opens
 * a new room and submits a new job of helpers. */
#include "api/search/helper_job.h"
#include "api/search/interruption.h"
#include "base/console.h"
#include "base/text.h"
#include "base/units.h"
#include "client/pool/pool_job.h"
#include "client/pool/submission.h"
#include "link/certificate.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Spare tasks wait for machines that join later, and for the slots of helpers that die. */
    MIN_SPARE_TASKS = 8,
    MAX_FAILED_HELPERS = 3,
    MAX_QUOTED_BYTES = 400,
};

struct room_host {
    struct room room;
    const muster_search *search;
    struct tree files;
    struct session_supply supply;
    struct submission submission;
    bool entered; /* some helper has, since the last job was submitted */
    uint32_t failures;
};

static void submit_helpers(struct room_host *host)
{
    submission_reset(&host->submission);
    host->entered = false;
    const uint32_t wanted = host->search->options.slots;
    const uint32_t slots = (uint32_t)MIN(host->supply.slots, UINT16_MAX);
    helper_job_post(host->search, &host->files, host->room.id,
                    wanted ? wanted : slots + MAX(slots, MIN_SPARE_TASKS),
                    &host->submission.sender);
}

static void arrive(struct room_host *host, const Wire__SearchNote *note)
{
    deque_push_back(&host->room.arrivals, proto_copy(note));
}

static void on_up(void *context)
{
    struct room_host *host = context;
    host->room.id = certificate_random_id() % UNITS_MAX;
    room_ask(&host->room, WIRE__ROOM__KIND__HOST);
    submit_helpers(host);
}

static void on_down(void *context, const char *text)
{
    struct room_host *host = context;
    console_say("%s", text);
    room_forget_all(&host->room);
    arrive(host, SEARCH_NOTE(LEFT, left, 0));
}

static void hear_room(struct room_host *host, const Wire__Room *said)
{
    if (said->kind == WIRE__ROOM__KIND__SAY) {
        room_hear(&host->room, said);
    } else if (said->kind == WIRE__ROOM__KIND__ENTERED) {
        host->entered = true;
        arrive(host, SEARCH_NOTE(ENTERED, entered, said->member));
    } else if (said->kind == WIRE__ROOM__KIND__LEFT) {
        room_forget(&host->room, said->member);
        arrive(host, SEARCH_NOTE(LEFT, left, said->member));
    } else {
        session_fail(&host->room.session, "the coordinator has no room for the search");
    }
}

static void on_received(void *context, Wire__Message *message)
{
    struct room_host *host = context;
    if (message->body_case == WIRE__MESSAGE__BODY_RESPONSE)
        hear_room(host, message->response->room);
    else
        submission_receive(&host->submission, message);
    proto_free(message);
}

static void on_stalled(void *context, const char *text, bool hopeless)
{
    if (hopeless)
        session_fail(&((struct room_host *)context)->room.session, text);
    else
        console_say("%s", text);
}

static void add_failure(const Wire__Result *result, struct buffer *text)
{
    buffer_add_text(text, "a helper on ");
    text_add_printable(text, result->host, MAX_QUOTED_BYTES);
    buffer_format(text, result->signal ? " died of signal %d" : " exited with status %d",
                  result->signal ? result->signal : result->exit_code);
    const ProtobufCBinaryData said = result->err ? result->err->data : (ProtobufCBinaryData){0};
    char *words = result->trouble[0] ? alloc_string(result->trouble)
                  : said.len ? alloc_bytes(said.data, said.len - (said.data[said.len - 1] == '\n'))
                             : NULL;
    if (words) {
        buffer_add_text(text, ": ");
        text_add_printable(text, words, MAX_QUOTED_BYTES);
    }
    free(words);
}

/* A subtask that crashes would take every helper in turn. */
static void on_outcome(void *context, const Wire__Outcome *outcome)
{
    struct room_host *host = context;
    if (!result_failed(outcome->result))
        return;
    struct buffer text = {0};
    add_failure(outcome->result, &text);
    if (++host->failures < MAX_FAILED_HELPERS) {
        console_say("%s", text.data);
    } else {
        buffer_format(&text, "; %d have failed, so the search ends", MAX_FAILED_HELPERS);
        session_fail(&host->room.session, text.data);
    }
    buffer_free(&text);
}

static void on_ended(void *context, const Wire__JobView *job)
{
    struct room_host *host = context;
    if (job->cause == WIRE__ENDED__CAUSE__COMPLETE && host->entered)
        return;
    struct error why;
    if (job->cause == WIRE__ENDED__CAUSE__COMPLETE)
        error_format(&why, "no task of job %" PRIu64 " reached muster_search_open()", job->id);
    else
        error_format(&why, "the search's job %" PRIu64 " was %s", job->id, pool_job_state(job));
    session_fail(&host->room.session, why.text);
}

static void on_signal(void *context, int number)
{
    struct room_host *host = context;
    if (number == SIGUSR1)
        return;
    interruption_note(number);
    host->room.session.hooks.signalled = NULL;
}

/* Not from the watch's hook, which may not restart it. */
static Wire__SearchNote *receive_note(struct channel *channel)
{
    struct room_host *host = (struct room_host *)channel;
    if (host->submission.watch.end && !host->room.session.failed)
        submit_helpers(host);
    return room_receive(channel);
}

static bool stage(void *context, struct error *error)
{
    struct room_host *host = context;
    return helper_job_stage(host->search, &host->room.session, &host->files, error);
}

/* Spare tasks that start later find no room, and exit at once. So a job that has run at all ends
 * by itself. */
static void close_host(struct channel *channel)
{
    struct room_host *host = (struct room_host *)channel;
    if (host->submission.sender.job && (!host->entered || host->room.session.failed))
        submission_cancel(&host->submission);
    submission_reset(&host->submission);
    room_close(&host->room);
    tree_free(&host->files);
    free(host);
}

static bool open_host(struct room_host *host, struct error *error)
{
    struct session *session = &host->room.session;
    if (!room_open(&host->room, error) || !session_open_store(session, NULL, error) ||
        !session_browse(session, session_request(WIRE__REQUEST__KIND__NODES, 0),
                        session_count_supply, &host->supply, error))
        return false;
    if (!session_try(session, stage, host, error))
        return false;
    session->patient = true;
    session->hooks = (struct session_hooks){host, on_up, on_received, on_down,
                                            host->search->options.checkpoint ? on_signal : NULL};
    submission_init(&host->submission, session,
                    &(struct watch_hooks){host, on_stalled, on_outcome, on_ended, NULL});
    host->room.channel.receive = receive_note;
    host->room.channel.close = close_host;
    on_up(host);
    return true;
}

struct channel *channel_host(const muster_search *search, struct error *error)
{
    if (!search->arguments.count) {
        error_format(error, "a search in a pool needs muster_search_open() to be given argv");
        return NULL;
    }
    struct room_host *host = alloc_zeroed(1, sizeof *host);
    host->search = search;
    host->room.run = search->run;
    if (open_host(host, error))
        return &host->room.channel;
    close_host(&host->room.channel);
    return NULL;
}

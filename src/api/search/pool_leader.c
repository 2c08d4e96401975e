/* The leader's end of a search in a pool. It hosts the room, and submits the job of helpers, and
 * another if that ends before the search does. */
#include "api/search/helper_job.h"
#include "api/search/interruption.h"
#include "api/search/team_channel.h"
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

struct pool_leader {
    struct team_channel channel;
    Wire__SearchStart start;
    const muster_search *search;
    struct tree files;
    struct session_supply supply;
    struct submission submission;
    size_t earlier_helpers; /* that had come when the last job was submitted */
    uint32_t failures;
};

static void submit_helpers(struct pool_leader *leader)
{
    submission_reset(&leader->submission);
    leader->earlier_helpers = leader->channel.peers.peers.count;
    const uint32_t wanted = leader->search->options.slots;
    const uint32_t slots = (uint32_t)MIN(leader->supply.slots, UINT16_MAX);
    helper_job_post(leader->search, &leader->files, leader->channel.team.entry.id,
                    wanted ? wanted : slots + MAX(slots, MIN_SPARE_TASKS),
                    &leader->submission.sender);
}

static bool has_been_helped(const struct pool_leader *leader)
{
    return leader->channel.peers.peers.count > leader->earlier_helpers;
}

static void on_up(void *context)
{
    struct pool_leader *leader = context;
    team_channel_up(&leader->channel);
    submission_relink(&leader->submission);
}

static void on_down(void *context, const char *text)
{
    console_say("%s", text);
    team_channel_down(context, text);
}

static void on_received(void *context, Wire__Message *message)
{
    struct pool_leader *leader = context;
    if (!team_receive(&leader->channel.team, message))
        submission_receive(&leader->submission, message);
    proto_free(message);
}

static void on_stalled(void *context, const char *text, bool hopeless)
{
    if (hopeless)
        session_fail(&((struct pool_leader *)context)->channel.session, text);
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
    struct pool_leader *leader = context;
    if (!result_failed(outcome->result))
        return;
    struct buffer text = {0};
    add_failure(outcome->result, &text);
    if (++leader->failures < MAX_FAILED_HELPERS) {
        console_say("%s", text.data);
    } else {
        buffer_format(&text, "; %d have failed, so the search ends", MAX_FAILED_HELPERS);
        session_fail(&leader->channel.session, text.data);
    }
    buffer_free(&text);
}

static void on_ended(void *context, const Wire__JobView *job)
{
    struct pool_leader *leader = context;
    if (job->cause == WIRE__ENDED__CAUSE__COMPLETE && has_been_helped(leader))
        return;
    struct error why;
    if (job->cause == WIRE__ENDED__CAUSE__COMPLETE)
        error_format(&why, "no task of job %" PRIu64 " reached muster_search_open()", job->id);
    else
        error_format(&why, "the search's job %" PRIu64 " was %s", job->id, pool_job_state(job));
    session_fail(&leader->channel.session, why.text);
}

static void on_signal(void *context, int number)
{
    struct pool_leader *leader = context;
    if (number == SIGUSR1)
        return;
    interruption_note(number);
    leader->channel.session.hooks.signalled = NULL;
}

/* Not from the watch's hook, which may not restart it. */
static Wire__SearchNote *receive_note(struct channel *channel)
{
    struct pool_leader *leader = (struct pool_leader *)channel;
    if (leader->submission.watch.end && !leader->channel.session.failed)
        submit_helpers(leader);
    return team_channel_receive(channel);
}

static bool stage(void *context, struct error *error)
{
    struct pool_leader *leader = context;
    return helper_job_stage(leader->search, &leader->channel.session, &leader->files, error);
}

/* Spare tasks that start later find no room, and exit at once. So a job that has run at all ends
 * by itself. */
static void close_leader(struct channel *channel)
{
    struct pool_leader *leader = (struct pool_leader *)channel;
    if (leader->submission.sender.job &&
        (!has_been_helped(leader) || leader->channel.session.failed))
        submission_cancel(&leader->submission);
    submission_reset(&leader->submission);
    team_channel_close(&leader->channel);
    tree_free(&leader->files);
    free(leader);
}

static bool open_leader(struct pool_leader *leader, struct error *error)
{
    struct session *session = &leader->channel.session;
    if (!session_open(session, error))
        return false;
    session->patient = true;
    if (!session_open_store(session, NULL, error) ||
        !session_browse(session, session_request(WIRE__REQUEST__KIND__NODES, 0),
                        session_count_supply, &leader->supply, error))
        return false;
    if (!session_try(session, stage, leader, error))
        return false;
    session->hooks = (struct session_hooks){leader, on_up, on_received, on_down,
                                            leader->search->options.checkpoint ? on_signal : NULL};
    submission_init(&leader->submission, session,
                    &(struct watch_hooks){leader, on_stalled, on_outcome, on_ended, NULL});
    leader->start = (Wire__SearchStart)WIRE__SEARCH_START__INIT;
    leader->start.policy = leader->search->options.policy;
    leader->start.slots = 1;
    team_channel_open(&leader->channel, certificate_random_id() % UNITS_MAX, &leader->start);
    leader->channel.channel.receive = receive_note;
    leader->channel.channel.close = close_leader;
    submit_helpers(leader);
    return true;
}

struct channel *channel_host(const muster_search *search, struct error *error)
{
    if (!search->arguments.count) {
        error_format(error, "a search in a pool needs muster_search_open() to be given argv");
        return NULL;
    }
    struct pool_leader *leader = alloc_zeroed(1, sizeof *leader);
    leader->search = search;
    leader->channel.run = search->run;
    if (open_leader(leader, error))
        return &leader->channel.channel;
    close_leader(&leader->channel.channel);
    return NULL;
}

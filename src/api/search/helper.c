/* Plays the part of any process of a search but its leader: it starts its slots when told to,
 * and carries their notes until the search ends. */
#include "api/search/interruption.h"
#include "api/search/thread_pool.h"
#include "base/console.h"
#include "host/slurm/launcher.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

struct helper {
    struct thread_pool thread_pool;
    struct interruption interruption;
    Wire__SearchNote *start; /* kept for its shared data */
    Wire__SearchEnd *end;
};

static bool lists(const Wire__SearchRoster *roster, uint32_t member)
{
    return roster && stealer_place(search_unpack_roster(roster), member) != VICTIM_NONE;
}

/* It exits, which ends the MPI job, since the leader might finish before any note reached it. */
static void check_arguments(const struct thread_pool *thread_pool, ProtobufCBinaryData leaders)
{
    struct buffer own = {0};
    channel_list_arguments(thread_pool->search, &own);
    const bool same =
        own.size == leaders.len && (!own.size || memcmp(own.data, leaders.data, own.size) == 0);
    buffer_free(&own);
    if (same)
        return;
    console_say("rank %u has other arguments than rank 0, so they cannot share one "
                "search; " LAUNCHER_VARIABLE "=apart gives each its own",
                thread_pool->channel->member);
    exit(EXIT_FAILURE);
}

static void begin(struct helper *helper, Wire__SearchNote *note)
{
    struct thread_pool *thread_pool = &helper->thread_pool;
    const Wire__SearchStart *start = note->start;
    const bool pool = !thread_pool->channel->members;
    helper->start = note;
    check_arguments(thread_pool, start->arguments);
    if (start->policy >= VICTIM_POLICIES || start->slots < 1 || start->slots > SEARCH_MAX_SLOTS ||
        (pool && (start->slots != 1 || !lists(note->roster, start->member)))) {
        thread_pool_post(thread_pool,
                         search_trouble_note("the processes are of different versions"));
        return;
    }
    if (pool)
        thread_pool->channel->member = start->member;
    else
        muster_search_share(thread_pool->search, start->shared.data, start->shared.len);
    /* A launcher signals every rank, and the leader needs this one's part. */
    if (start->checkpointed)
        interruption_watch(&helper->interruption);
    thread_pool_start(thread_pool, start, pool ? note->roster : NULL);
}

/* Takes the note. */
static void hear(struct helper *helper, Wire__SearchNote *note)
{
    struct channel *channel = helper->thread_pool.channel;
    if (note->body_case == WIRE__SEARCH_NOTE__BODY_START && !helper->start) {
        channel_pass_down(channel, note);
        begin(helper, note);
        return;
    }
    if (note->body_case == WIRE__SEARCH_NOTE__BODY_END) {
        channel_pass_down(channel, note);
        helper->end = proto_copy(note->end);
    } else if (note->body_case == WIRE__SEARCH_NOTE__BODY_TROUBLE) {
        channel->send(channel, 0, note);
    } else if (lists(note->roster, channel->member)) {
        thread_pool_set_roster(&helper->thread_pool, note->roster);
    }
    proto_free(note);
}

Wire__SearchEnd *search_help(muster_search *search, struct channel *channel)
{
    struct helper helper = {0};
    struct error error;
    if (!thread_pool_open(&helper.thread_pool, search, channel, &error))
        thread_pool_post(&helper.thread_pool, search_trouble_note(error.text));
    while (!helper.end) {
        Wire__SearchNote *note = thread_pool_next(&helper.thread_pool);
        if (note)
            hear(&helper, note);
    }
    thread_pool_close(&helper.thread_pool);
    interruption_end(&helper.interruption);
    proto_free(helper.start);
    return helper.end;
}

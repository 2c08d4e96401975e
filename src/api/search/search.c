#include "api/api.h"
#include "api/search/channel.h"
#include "host/slurm/launcher.h"
#include "wire/proto.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { CHECKPOINT_MS = 60000 };

/* A launcher's other ranks wait inside the first search to be opened, and leave when it closes. */
static bool ranks_taken;
static muster_search *ranks_holder;

static bool check_shape(muster_visit *visit, size_t subtask_bytes,
                        const struct muster_reduction *reduction)
{
    if (!visit || !reduction->combine)
        return fail(api_error(), "a search needs its function, and a reduction its combine");
    return (subtask_bytes >= 1 && subtask_bytes <= SEARCH_MAX_ITEM_BYTES && reduction->size >= 1 &&
            reduction->size <= SEARCH_MAX_ITEM_BYTES) ||
           fail(api_error(), "a subtask and a total take from 1 to %d bytes each",
                SEARCH_MAX_ITEM_BYTES);
}

Wire__SearchEnd *search_new_end(enum muster_search_outcome outcome, const char *reason)
{
    Wire__SearchEnd end = WIRE__SEARCH_END__INIT;
    end.outcome = outcome;
    end.reason = proto_borrow(reason);
    return proto_copy(&end);
}

/* Closes the search if it has failed. */
static muster_search *unless_failed(muster_search *search, bool sound)
{
    if (!sound)
        muster_search_close(search);
    return sound ? search : NULL;
}

static muster_search *create(int *argc, char **argv, muster_visit *visit, size_t subtask_bytes,
                             const struct muster_reduction *reduction)
{
    if (!reduction)
        reduction = &muster_sum_uint64;
    if (!check_shape(visit, subtask_bytes, reduction))
        return NULL;
    muster_search *search = alloc_zeroed(1, sizeof *search);
    *search = (muster_search){.visit = visit,
                              .kind = {subtask_bytes, reduction->size, reduction->combine},
                              .identity = alloc_zeroed(1, reduction->size),
                              .options.checkpoint_ms = CHECKPOINT_MS};
    if (reduction->identity)
        memcpy(search->identity, reduction->identity, reduction->size);
    for (int i = 0; argc && i < *argc; i++)
        words_add(&search->arguments, argv[i]);
    const bool taken = !argc || search_take_options(&search->options, argc, argv, api_error());
    for (int i = 1; taken && argc && i < *argc; i++)
        search->own_arguments = XXH64(argv[i], strlen(argv[i]), search->own_arguments);
    return unless_failed(search, taken);
}

static _Noreturn void help_and_exit(muster_search *search, struct channel *channel)
{
    if (!channel)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, muster_error());
    for (bool last = !channel; !last;) {
        search->run++;
        Wire__SearchEnd *end = search_help(search, channel);
        last = end->last;
        proto_free(end);
    }
    search->ranks = channel;
    const int status = channel ? EXIT_SUCCESS : EXIT_FAILURE;
    muster_search_close(search);
    exit(status);
}

static void release_ranks(void)
{
    if (ranks_holder && !ranks_holder->running)
        muster_search_close(ranks_holder);
}

static bool take_ranks(muster_search *search)
{
    const struct launcher launcher = launcher_read();
    if (launcher.kind == LAUNCHER_NONE || ranks_taken)
        return true;
    if (!launcher.offers_mpi)
        return fail(api_error(), "these ranks cannot find each other; give srun --mpi=pmix or "
                                 "--mpi=pmi2, or set " LAUNCHER_VARIABLE "=apart");
    ranks_taken = true;
    search->ranks = channel_open_ranks(NULL, launcher.size, api_error());
    if (!search->ranks)
        return false;
    if (search->ranks->member)
        help_and_exit(search, search->ranks);
    ranks_holder = search;
    atexit(release_ranks);
    return true;
}

muster_search *muster_search_open(int *argc, char **argv, muster_visit *visit, size_t subtask_bytes,
                                  const struct muster_reduction *reduction)
{
    muster_search *search = create(argc, argv, visit, subtask_bytes, reduction);
    if (!search || !argc)
        return search;
    const char *room = getenv(CHANNEL_VARIABLE);
    if (room)
        help_and_exit(search, channel_enter(search, room, api_error()));
    return unless_failed(search, take_ranks(search));
}

muster_search *muster_search_open_mpi(const void *communicator, int *argc, char **argv,
                                      muster_visit *visit, size_t subtask_bytes,
                                      const struct muster_reduction *reduction)
{
    if (!communicator) {
        error_format(api_error(), "muster_search_open_mpi() needs the address of a communicator");
        return NULL;
    }
    muster_search *search = create(argc, argv, visit, subtask_bytes, reduction);
    if (!search)
        return NULL;
    search->ranks = channel_open_ranks(communicator, 0, api_error());
    return unless_failed(search, search->ranks);
}

int muster_search_set(muster_search *search, const char *option, const char *value)
{
    if (!search)
        return -1;
    if (search_set_option(&search->options, option, value, api_error()))
        return 0;
    if (!search->mistake)
        search->mistake = alloc_string(muster_error());
    return -1;
}

void muster_search_share(muster_search *search, const void *data, size_t size)
{
    if (!search)
        return;
    search->shared = data;
    search->shared_size = size;
}

enum muster_search_outcome muster_search_run(muster_search *search, const void *root, void *total)
{
    if (!search)
        return MUSTER_SEARCH_FAILED;
    search->run++;
    search->running = true;
    Wire__SearchEnd *end = search->ranks && search->ranks->member
                               ? search_help(search, search->ranks)
                               : search_lead(search, root);
    search->running = false;
    const enum muster_search_outcome outcome = end->outcome;
    if (outcome != MUSTER_SEARCH_COMPLETE)
        error_format(api_error(), "%s", end->reason);
    if (total && end->total.len == search->kind.total_bytes)
        memcpy(total, end->total.data, end->total.len);
    proto_free(end);
    return outcome;
}

static void dismiss_ranks(const muster_search *search)
{
    Wire__SearchNote note =
        *SEARCH_NOTE(END, end, search_new_end(MUSTER_SEARCH_FAILED, "the leader has left"));
    note.run = search->run + 1;
    note.end->last = true;
    channel_pass_down(search->ranks, &note);
    proto_free(note.end);
}

void muster_search_close(muster_search *search)
{
    if (!search)
        return;
    if (search == ranks_holder) {
        ranks_holder = NULL;
        dismiss_ranks(search);
    }
    if (search->ranks)
        search->ranks->close(search->ranks);
    deque_free(&search->early, proto_free);
    words_free(&search->arguments);
    free(search->options.checkpoint);
    free(search->options.checkpoint_version);
    free(search->identity);
    free(search->mistake);
    free(search);
}

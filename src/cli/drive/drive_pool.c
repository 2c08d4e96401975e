/* A pool's job goes on when its drive dies, so the next drive fetches what it finished. */
#include "cli/drive/drive.h"

#include "base/console.h"
#include "base/file.h"
#include "client/output/drive_results.h"
#include "client/pool/watch.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOTE_MAX_BYTES = 256 };

struct collection {
    const struct drive_part *part;
    struct session session;
    uint64_t job;
    uint64_t started_unix_us; /* tells it from a job of that number in another pool */
    bool current;             /* its tasks are those of this job-part */
    /* The page at hand. */
    const Wire__Response *page;
    struct error *error;
    bool kept;
};

static char *note_path(const struct drive_part *part)
{
    return alloc_format("%s/pool-job", part->drive->directory);
}

/* The job gets no task until this returns, so a torn note loses nothing. */
bool drive_pool_note(void *context, uint64_t job, uint64_t started_unix_us, struct error *error)
{
    const struct drive_part *part = context;
    char *path = note_path(part);
    FILE *note = fopen(path, "we");
    if (note)
        fprintf(note, "%" PRIu64 " %" PRIu64 " %s", job, started_unix_us, part->all.text);
    const bool noted =
        (note && fclose(note) == 0 && file_sync(path) && file_sync(part->drive->directory)) ||
        fail_errno(error, "cannot write %s", path);
    free(path);
    return noted;
}

static void read_note(struct collection *collection, const char *path)
{
    struct buffer text = {0};
    file_read_all(path, NOTE_MAX_BYTES, &text);
    char *rest = buffer_text(&text);
    collection->job = strtoull(rest, &rest, 10);
    collection->started_unix_us = strtoull(rest, &rest, 10);
    collection->current = !collection->part->drive->fresh && *rest &&
                          strcmp(rest + 1, collection->part->all.text) == 0;
    buffer_free(&text);
}

/* A refusal means that the job has just ended. */
static bool steer(struct collection *collection, Wire__Steer__Action action, struct error *error)
{
    Wire__Steer order = WIRE__STEER__INIT;
    order.job = collection->job;
    order.action = action;
    return session_steer(&collection->session, &order, error) || !collection->session.failed;
}

static bool cancel_if_hopeless(void *collection, const char *text, bool hopeless,
                               struct error *error)
{
    (void)text;
    return !hopeless || steer(collection, WIRE__STEER__ACTION__CANCEL, error);
}

static bool await_end(struct collection *collection, struct error *error)
{
    if (!steer(collection,
               collection->current ? WIRE__STEER__ACTION__DRAIN : WIRE__STEER__ACTION__CANCEL,
               error))
        return false;
    console_say("%s job %" PRIu64 ", which an earlier drive left in the pool",
                collection->current ? "waiting for" : "cancelling", collection->job);
    Wire__JobView *end = watch_await_end(&collection->session, collection->job, cancel_if_hopeless,
                                         collection, error);
    const bool ended = end;
    proto_free(end);
    return ended;
}

static void keep_page(void *context)
{
    struct collection *collection = context;
    const Wire__Response *page = collection->page;
    collection->kept = true;
    for (size_t i = 0; collection->kept && i < page->n_outcomes; i++)
        collection->kept = drive_results_keep(collection->part->drive->results,
                                              collection->session.store, page->outcomes[i]->task,
                                              page->outcomes[i]->result, collection->error);
}

static bool visit_page(void *context, const Wire__Response *page, struct error *error)
{
    struct collection *collection = context;
    struct deque blobs = {0};
    for (size_t i = 0; i < page->n_outcomes; i++)
        blobs_of_result(page->outcomes[i]->result, &blobs);
    collection->page = page;
    collection->error = error;
    return session_work_on_blobs(&collection->session, &blobs, keep_page, collection, error) &&
           collection->kept;
}

static bool collect(struct collection *collection, struct error *error)
{
    struct session *session = &collection->session;
    if (!session_open(session, error))
        return false;
    session->patient = true;
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, collection->job);
    Wire__Response *answer = session_ask(session, &request, error);
    const bool ours = answer && answer->jobs[0]->started_unix_us == collection->started_unix_us;
    const bool ended = ours && answer->jobs[0]->ended;
    proto_free(answer);
    if (!ours)
        return !session->failed;
    if (!ended && !await_end(collection, error))
        return false;
    return collection->part->drive->fresh ||
           (session_open_store(session, NULL, error) &&
            session_browse(session, session_request(WIRE__REQUEST__KIND__OUTPUT, collection->job),
                           visit_page, collection, error));
}

bool drive_pool_collect(const struct drive_part *part, struct error *error)
{
    struct collection collection = {.part = part};
    char *path = note_path(part);
    read_note(&collection, path);
    const bool collected = !collection.job || collect(&collection, error);
    if (collection.job)
        session_close(&collection.session);
    if (collected)
        unlink(path);
    free(path);
    return collected;
}

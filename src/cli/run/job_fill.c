/* Writes a job file's stages and tasks into its ledger on this machine. If the ledger has an
 * earlier run, it brings that up to date by the rule of stage_resume.h. */
#include "base/console.h"
#include "cli/run/job_run.h"
#include "cli/run/stage_resume.h"
#include "client/input/declared.h"
#include "ledger/apply.h"
#include "ledger/browse/browse.h"
#include "ledger/stages.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_JOB = 1 };

static const Wire__Steer whole_retry = {PROTOBUF_C_MESSAGE_INIT(&wire__steer__descriptor),
                                        .job = FIRST_JOB, .node = ""};

struct job_fill {
    struct ledger *ledger;
    struct pipeline *pipeline;
    struct store *store;
};

static bool apply(struct ledger *ledger, const Wire__Write *write, struct error *error)
{
    struct buffer frames = {0};
    struct deque loaded = {0};
    proto_pack_frame(write, &frames);
    const bool applied = apply_writes(ledger, &frames, &loaded, error);
    deque_free(&loaded, proto_free);
    buffer_free(&frames);
    return applied;
}

static bool write_offer(void *context, Wire__Offer *offer, struct error *error)
{
    return apply(((struct job_fill *)context)->ledger, LEDGER_WRITE(OFFER, offer, offer), error);
}

static Wire__Response *ask(void *context, const Wire__Request *request, struct error *error)
{
    struct sql *sql = &((struct job_fill *)context)->ledger->sql;
    Wire__Response *page = proto_new(&wire__response__descriptor);
    if (request->kind == WIRE__REQUEST__KIND__OUTPUT)
        browse_output(sql, request, page);
    else if (browse_job(sql, request->job, page))
        browse_tasks(sql, request, page);
    if (sql_check(sql, error))
        return page;
    proto_free(page);
    return NULL;
}

static char *find_lost(void *context, size_t stage, const Wire__Outcome *outcome)
{
    const struct job_fill *fill = context;
    const struct declared declared = {.job_templates =
                                          &fill->pipeline->stages[stage].plan.job_templates};
    const struct template_values values =
        job_templates_values(declared.job_templates, outcome->task);
    char *missing = declared_find_missing(&declared, &values, false);
    struct deque blobs = {0};
    blobs_of_result(outcome->result, &blobs);
    for (const Wire__Blob *blob; !missing && (blob = deque_pop_front(&blobs));) {
        char *path = store_locate(fill->store, blob);
        if (!path)
            missing = alloc_format("the stored output of task %" PRIu64, outcome->task->seq);
        free(path);
    }
    deque_free(&blobs, NULL);
    return missing;
}

static bool resume(struct job_fill *fill, struct job_record *record, struct error *error)
{
    struct file_notes notes = {0}; /* never printed, since no file is sent anywhere */
    char *name = alloc_format("run %s", record->run.id);
    const struct stage_resume_job job = {.id = FIRST_JOB,
                                         .name = name,
                                         .store = fill->store,
                                         .notes = &notes,
                                         .context = fill,
                                         .ask = ask,
                                         .amend = write_offer,
                                         .find_lost = find_lost};
    const bool resumed =
        stage_resume(&job, fill->pipeline, error) &&
        apply(fill->ledger, LEDGER_WRITE(RETRY, retry, proto_borrow(&whole_retry)), error);
    if (resumed) {
        run_catalog_mark(&record->run_catalog, &record->run, true);
        console_say("keeping the %" PRIu64 " results of %s",
                    sql_number(&fill->ledger->sql, "SELECT sum(done) FROM job", NULL), name);
    }
    words_free(&notes.lines);
    free(name);
    return resumed;
}

bool job_fill(struct job_record *record, struct pipeline *pipeline, struct store *store,
              struct error *error)
{
    struct job_fill fill = {record->ledger, pipeline, store};
    pipeline->submit.job = FIRST_JOB;
    if (stages_count(&fill.ledger->sql, FIRST_JOB))
        return resume(&fill, record, error);
    const struct pipeline_taker taker = {&fill, write_offer, NULL};
    bool filled = apply(fill.ledger, LEDGER_WRITE(SUBMIT, submit, &pipeline->submit), error);
    for (size_t i = 0; filled && i < pipeline->count; i++)
        filled = pipeline_offer(pipeline, i, store, &taker, error);
    return filled;
}

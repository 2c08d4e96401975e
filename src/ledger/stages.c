#include "ledger/stages.h"

#include "ledger/recover.h"
#include "wire/ending.h"
#include "wire/proto.h"
#include "wire/stage_id.h"
#include "wire/validate.h"

#include <stdlib.h>
#include <sys/param.h>

uint64_t stages_head(struct sql *sql, uint64_t job)
{
    return sql_number(sql, "SELECT head FROM stage WHERE job = ?", SQL_WITH(SQL_INT(job)));
}

uint64_t stages_count(struct sql *sql, uint64_t job)
{
    return sql_number(sql, "SELECT count(*) FROM stage WHERE head = ?", SQL_WITH(SQL_INT(job)));
}

Wire__Job *stages_spec(struct sql *sql, uint64_t job)
{
    sqlite3_stmt *row = sql_query(sql, "SELECT spec FROM job WHERE id = ?", SQL_WITH(SQL_INT(job)));
    Wire__Job *spec =
        sql_row(sql, row) ? recover_column(sql, row, 0, &wire__job__descriptor) : NULL;
    sqlite3_reset(row);
    return spec;
}

void stages_find_incomplete(struct sql *sql, uint64_t job, size_t count, bool *incomplete)
{
    /* A child stage that ran all that it was given is complete only if its parent is. */
    size_t follows[VALIDATE_MAX_STAGES];
    for (size_t i = 0; i < count; i++) {
        const struct sql_value *id = SQL_WITH(SQL_INT(stage_id_of(job, i)));
        const Wire__Ended__Cause cause =
            (Wire__Ended__Cause)sql_number(sql, "SELECT cause FROM job WHERE id = ?", id);
        Wire__Job *spec = stages_spec(sql, stage_id_of(job, i));
        const bool child_stage =
            spec && spec->stage && spec->stage->feed == WIRE__STAGE__FEED__EACH;
        follows[i] = child_stage && !ending_is_halt(cause) ? spec->stage->parent % count : i;
        incomplete[i] =
            (cause && !ending_is_halt(cause)) ||
            sql_number(sql, "SELECT exit_status OR NOT ended FROM job WHERE id = ?", id);
        proto_free(spec);
    }
    for (size_t round = 0; round < count; round++)
        for (size_t i = 0; i < count; i++)
            incomplete[i] = incomplete[i] || incomplete[follows[i]];
}

/* The stage that ranks highest says how the job ended. The others stopped because of it. */
static int rank_of(const Wire__JobView *stage)
{
    if (stage->trouble[0])
        return 5;
    if (ending_is_halt(stage->cause))
        return stage->exit_status ? 4 : 0;
    if (stage->cause == WIRE__ENDED__CAUSE__CANCELLED)
        return 3;
    return stage->exit_status ? 2 : stage->cause != WIRE__ENDED__CAUSE__COMPLETE;
}

void stages_sum(Wire__JobView *view)
{
    const Wire__JobView *decider = view->stages[0];
    view->sealed = view->ended = true;
    view->paused = view->lacks_items = false;
    view->received = view->bytes = 0;
    view->total = view->done = view->failed = view->running = view->exit_status = 0;
    for (size_t i = 0; i < view->n_stages; i++) {
        const Wire__JobView *stage = view->stages[i];
        view->sealed = view->sealed && stage->sealed;
        view->ended = view->ended && stage->ended;
        view->paused = view->paused || stage->paused;
        view->lacks_items = view->lacks_items || stage->lacks_items;
        view->received += stage->received;
        view->bytes += stage->bytes;
        view->total += stage->total;
        view->done += stage->done;
        view->failed += stage->failed;
        view->running += stage->running;
        view->exit_status =
            MIN(view->exit_status + stage->exit_status, ENDING_MAX_COUNTED_FAILURES);
        if (rank_of(stage) > rank_of(decider))
            decider = stage;
    }
    view->cause = rank_of(decider) ? decider->cause : WIRE__ENDED__CAUSE__COMPLETE;
    if (ending_is_halt(view->cause))
        view->exit_status = decider->exit_status;
    free(view->trouble);
    view->trouble = decider->trouble[0]
                        ? alloc_format("stage %s: %s", decider->stage, decider->trouble)
                        : alloc_string("");
}

/* Checks that the ledger's rows, read as users read them, are what was committed. */
#include "ledger/task_reader.h"
#include "sim/cluster/run.h"
#include "sim/cluster/user_tasks.h"
#include "wire/result.h"

#include <inttypes.h>

struct comparison_of_rows {
    const struct user *user;
    uint64_t tasks;
    bool agrees;
};

bool audit_is_durable(const struct sim *sim, uint64_t job, uint64_t last_task, bool sealed)
{
    return sql_number(&sim->sim_ledger_writer.ledger->sql,
                      "SELECT 1 FROM job WHERE id = ? AND last_task >= ? AND sealed >= ?",
                      SQL_WITH(SQL_INT(job), SQL_INT(last_task), SQL_INT(sealed)));
}

/* A single run stores no outcome of a single task. */
static bool has_its_result(const struct user *user, const struct sim_task *sim_task,
                           const struct task_row *row)
{
    if (sim_task->state == LEDGER_WAITING)
        return !row->outcome;
    if (!row->outcome)
        return user->computer.sim->one_run;
    return result_failed(row->result) == (sim_task->state == LEDGER_FAILED) &&
           row->result->task == sim_task->id &&
           (!sim_task->done_run || (row->result->lease == sim_task->done_run->lease &&
                                    run_printed(sim_task->done_run, row->result)));
}

static bool compare_row(void *context, const struct task_row *row)
{
    struct comparison_of_rows *comparison = context;
    const struct user *user = comparison->user;
    comparison->tasks++;
    if (!user_tasks_is_own(user, row->task))
        return comparison->agrees = false;
    const struct sim_task *sim_task = &user->sim_tasks[row->task->id - 1];
    /* The input that a stage has handed on is dropped once it is spent. */
    const bool has_input =
        user->stage.feed == WIRE__STAGE__FEED__EACH || user_input_of(row->task) == sim_task->input;
    return comparison->agrees = sim_task->stored && row->state == sim_task->state && has_input &&
                                has_its_result(user, sim_task, row);
}

static bool rows_agree(struct sql *sql, const struct user *user)
{
    const struct audit_job *record = &user->record;
    struct comparison_of_rows comparison = {user, 0, true};
    task_reader_run(sql, &(struct task_reader){.job = user->job,
                                               .wants_results = true,
                                               .context = &comparison,
                                               .visit = compare_row});
    return comparison.agrees && comparison.tasks == record->tasks &&
           sql_number(sql,
                      "SELECT 1 FROM job WHERE id = ?1 AND tasks = ?2 AND done = ?3 AND failed = ?4"
                      " AND ended = ?5 AND (SELECT count(*) FROM outcome WHERE job = ?1)"
                      " = (SELECT count(DISTINCT outcome) FROM task WHERE job = ?1)",
                      SQL_WITH(SQL_INT(user->job), SQL_INT(record->tasks),
                               SQL_INT(record->counts[LEDGER_DONE]),
                               SQL_INT(record->counts[LEDGER_FAILED]), SQL_INT(record->ended)));
}

static bool is_all_alike(const struct user *user)
{
    const struct sim_task *first = user->sim_tasks;
    for (uint64_t i = 1; i < user->record.tasks; i++) {
        const struct sim_task *sim_task = &user->sim_tasks[i];
        if (sim_task->state != first->state ||
            (sim_task->done_run && sim_task->done_run->lease - i != first->done_run->lease))
            return false;
    }
    return true;
}

void audit_ledger(struct sim *sim)
{
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        audit_files_kept(user);
        audit_demand(sim, !user->spec.as_one || is_all_alike(user),
                     "together: the results of job %" PRIu64 " are not those of one whole start",
                     user->job);
        audit_demand(sim,
                     !user->job || user->record.removed || user->orphaned ||
                         (audit_is_durable(sim, user->job, user->last_stored, user->sealed) &&
                          rows_agree(&sim->sim_ledger_writer.ledger->sql, user)),
                     "promise 1: the ledger's rows of job %" PRIu64 " are not what was committed",
                     user->job);
    }
}

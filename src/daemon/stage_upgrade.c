#include "daemon/stage_upgrade.h"

#include "ledger/stages.h"
#include "spec/options/options.h"
#include "spec/plan/cutting.h"
#include "wire/proto.h"

/* False for words that never could be read. Their stage fails at its barrier, as it would have. */
static bool convert(Wire__Stage *stage)
{
    struct words old = {stage->old_cutting, stage->n_old_cutting, 0}, argv = {0};
    words_add(&argv, "--plain");
    words_add(&argv, "--arg-file=/dev/null");
    for (size_t i = 0; i < old.count; i++)
        words_add(&argv, old.items[i]);
    words_add(&argv, "--");
    words_add(&argv, "true");
    struct error unreadable;
    struct options *options = options_parse(argv.count, argv.items, &unreadable);
    if (options) {
        stage->cutting = cutting_encode(options);
        /* Format 1 cut a stream without these, and the blocks still to come must continue its list.
         */
        if (options->job.syntax->stream)
            stage->cutting->csv = stage->cutting->skip_empty = false;
        stage->old_cutting = NULL;
        stage->n_old_cutting = 0;
        words_free(&old);
    }
    options_free(options);
    words_free(&argv);
    return stage->cutting;
}

bool stage_upgrade(struct ledger *ledger, struct error *error)
{
    struct sql *sql = &ledger->sql;
    sql_script(sql, "BEGIN");
    sqlite3_stmt *jobs = sql_query(sql, "SELECT job FROM stage", NULL);
    while (sql_row(sql, jobs)) {
        const uint64_t job = sql_column(jobs, 0);
        Wire__Job *spec = stages_spec(sql, job);
        Wire__Stage *stage = spec ? spec->stage : NULL;
        if (stage && stage->feed == WIRE__STAGE__FEED__LINES && !stage->cutting && convert(stage)) {
            struct buffer bytes = {0};
            proto_pack(spec, &bytes);
            sql_run(sql, "UPDATE job SET spec = ? WHERE id = ?",
                    SQL_WITH(SQL_BLOB(bytes.data, bytes.size), SQL_INT(job)));
            buffer_free(&bytes);
        }
        proto_free(spec);
    }
    sql_script(sql, "COMMIT");
    return sql_check(sql, error);
}

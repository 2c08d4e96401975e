#include "cli/job_operand.h"

#include "base/console.h"
#include "client/home.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "ledger/run_catalog.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

bool job_operand_check(const char *command, const char *name, struct error *error)
{
    uint64_t id;
    if (pool_job_parse_id(name, &id))
        return true;
    struct run_catalog run_catalog = {0};
    home_read_run_catalog(&run_catalog);
    const bool is_run = run_catalog_find(&run_catalog, name);
    run_catalog_free(&run_catalog);
    if (is_run)
        return fail(error,
                    "%s is a local run, and `%s` is for a pool's job; `muster tasks %s` shows "
                    "what the run has kept",
                    name, command, name);
    return home_has_pool() ||
           fail(error, "there is no job '%s', since this home has no pool", name);
}

bool job_operand_parse(struct flags *flags, size_t count, char *const *argv, uint64_t *id)
{
    flags->min_operands = 1;
    if (!flags->max_operands)
        flags->max_operands = 1;
    if (!flags_parse(flags, count, argv))
        return false;
    if (pool_job_parse_id(flags->operands[0], id))
        return true;
    struct error error;
    const Wire__Request request = session_request_job(flags->operands[0]);
    Wire__Response *response = job_operand_check(flags->command, request.name, &error)
                                   ? session_ask_once(&request, &error)
                                   : NULL;
    *id = response ? response->jobs[0]->id : 0;
    proto_free(response);
    flags->status = *id ? 0 : console_fail(&error);
    return *id;
}

bool job_operand_parse_seq(const char *text, uint64_t *seq, struct error *error)
{
    return pool_job_parse_id(text, seq) ||
           fail(error, "'%s' is no task's number; they count from 1", text);
}

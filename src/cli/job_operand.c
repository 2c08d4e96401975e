#include "cli/job_operand.h"

#include "base/console.h"
#include "client/pool/pool_job.h"
#include "spec/options/flags.h"

bool job_operand_parse(struct flags *flags, size_t count, char *const *argv, uint64_t *id)
{
    flags->min_operands = 1;
    if (!flags->max_operands)
        flags->max_operands = 1;
    if (!flags_parse(flags, count, argv))
        return false;
    if (pool_job_parse_id(flags->operands[0], id))
        return true;
    console_say("there is no job '%s': a pool's jobs have numbers, which `muster status` lists",
                flags->operands[0]);
    flags->status = CONSOLE_FAILED;
    return false;
}

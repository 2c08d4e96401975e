#include "api/job_result.h"

#include "wire/args.h"

void job_result_begin(struct job_result *job_result)
{
    buffer_clear(&job_result->out);
    buffer_clear(&job_result->err);
    buffer_clear(&job_result->values);
}

const struct muster_result *job_result_finish(struct job_result *job_result, const Wire__Task *task,
                                              const Wire__Result *result)
{
    struct args rest = {(const char *)task->args.data, task->args.len};
    const char *value;
    do {
        value = args_next_value(&rest);
        buffer_add(&job_result->values, &value, sizeof value);
    } while (value);
    job_result->result =
        (struct muster_result){.seq = task->seq,
                               .values = (const void *)job_result->values.data,
                               .exit_code = result->exit_code,
                               .signal = result->signal,
                               .seconds = (double)result->runtime_us / 1e6,
                               .node = result->host,
                               .out = buffer_text(&job_result->out),
                               .out_size = job_result->out.size,
                               .err = buffer_text(&job_result->err),
                               .err_size = job_result->err.size,
                               .blocked = result->cause == WIRE__RESULT__CAUSE__BLOCKED};
    return &job_result->result;
}

void job_result_free(struct job_result *job_result)
{
    buffer_free(&job_result->out);
    buffer_free(&job_result->err);
    buffer_free(&job_result->values);
}

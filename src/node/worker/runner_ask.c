#include "node/worker/runner_ask.h"

#include "host/guardian/capture.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/validate.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct question {
    uint64_t broadcast;
    uint64_t order_id;
    uint32_t slot;
};

static void answer(struct runner *runner, uint64_t broadcast, const Wire__Result *result)
{
    runner_answer(runner, (struct event){EVENT_ANSWERED, .answered.broadcast = broadcast},
                  proto_copy(result), NULL);
}

void runner_ask(struct runner *runner, uint64_t broadcast, const char *command)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.id = ++runner->orders;
    for (order.slot = RUNNER_FIRST_QUESTION_SLOT; map_get(&runner->questions, order.slot);)
        order.slot++;
    char *variable = alloc_format("MUSTER_NODE=%s", runner->site.node_name);
    order.shell = proto_borrow("/bin/sh");
    order.command = proto_borrow(command);
    order.variables = &variable;
    order.n_variables = 1;
    order.adopt_orphans = true;
    order.aside = true;
    struct buffer sandbox = {0};
    if (runner->sandbox_policy && runner->sandbox_policy->always)
        job_sandbox_confine_one(&(struct job_sandbox){.policy = runner->sandbox_policy},
                                WIRE__SANDBOX__USE__ONCE, WIRE__MOUNT__KIND__READ, NULL, &sandbox,
                                &order);
    if (!runner->yielding && guardian_order(runner->parts.guardian, &order)) {
        struct question *question = alloc_zeroed(1, sizeof *question);
        *question = (struct question){broadcast, order.id, order.slot};
        map_put(&runner->questions, order.slot, question);
    } else {
        Wire__Result result = WIRE__RESULT__INIT;
        result.exit_code = RESULT_NOT_RUN;
        result.trouble =
            proto_borrow(runner->yielding ? "not run, since the machine's owner is busy"
                                          : "the command is too long");
        answer(runner, broadcast, &result);
    }
    buffer_free(&sandbox);
    free(variable);
}

void runner_unask(struct runner *runner, uint64_t broadcast)
{
    size_t cursor = 0;
    for (const struct question *each; (each = map_next(&runner->questions, &cursor));) {
        Wire__Order order = WIRE__ORDER__INIT;
        order.kind = WIRE__ORDER__KIND__KILL;
        order.id = each->order_id;
        order.slot = each->slot;
        if (each->broadcast == broadcast)
            guardian_order(runner->parts.guardian, &order);
    }
}

/* The start of the output, in memory. False if that is not all of it. */
static bool load(Wire__Output *output)
{
    if (!output || !output->path[0])
        return true;
    const int fd = open(output->path, O_RDONLY | O_CLOEXEC);
    output->data.data = alloc_resize(output->data.data, VALIDATE_MAX_INLINE_BYTES, 1);
    const ssize_t got = fd < 0 ? -1 : read(fd, output->data.data, VALIDATE_MAX_INLINE_BYTES);
    output->data.len = got < 0 ? 0 : (size_t)got;
    if (fd >= 0)
        close(fd);
    return output->data.len == output->size;
}

void runner_ask_report(struct runner *runner, const Wire__Report *report)
{
    struct question *question = map_take(&runner->questions, report->slot);
    Wire__Result result = *report->result;
    const bool whole_out = load(result.out), whole_err = load(result.err);
    capture_remove_spools(result.out, result.err);
    if (!result.trouble[0] && !(whole_out && whole_err))
        result.trouble = proto_borrow("output cut after 64 KiB");
    answer(runner, question->broadcast, &result);
    free(question);
}

/* submit_loop JOBS TASKS AT-ONCE MEGABYTES KINDS: submits that many jobs of `true` to this home's
 * pool, with up to AT-ONCE under way, and prints the last one's number. Each task reserves
 * MEGABYTES and up to KINDS - 1 kilobytes more. With several kinds, the jobs also have 100
 * priorities, none above 0. */
#include "base/alloc.h"
#include "client/pool/session.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct submitter {
    struct session session;
    uint64_t jobs, tasks, at_once, megabytes, kinds;
    uint64_t submitted, sealed, last_job;
};

static void submit(struct submitter *submitter)
{
    const uint64_t index = submitter->submitted++;
    const uint64_t kind = index * 7919 % submitter->kinds; /* in no order */
    Wire__Amount memory = WIRE__AMOUNT__INIT;
    memory.name = AMOUNT_MEMORY;
    memory.amount = submitter->megabytes * 1000000 + kind * 1000;
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    syntax.shell = "/bin/sh";
    syntax.no_values = true;
    Wire__Halt halt = WIRE__HALT__INIT;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.command = (char *[]){"/bin/true"};
    spec.n_command = 1;
    spec.syntax = &syntax;
    spec.halt = &halt;
    spec.directory = "/";
    spec.tries = 1;
    spec.token = (uint64_t)getpid() << 32 | index;
    spec.priority = submitter->kinds > 1 ? -(int32_t)(index % 100) : 0;
    spec.needs = (Wire__Amount *[]){&memory};
    spec.n_needs = memory.amount > 0;
    Wire__Submit message = WIRE__SUBMIT__INIT;
    message.spec = &spec;
    session_send(&submitter->session, MESSAGE(SUBMIT, submit, &message));
}

static void offer(struct submitter *submitter, uint64_t job)
{
    Wire__Offer *list = proto_new(&wire__offer__descriptor);
    list->job = job;
    list->seal = true;
    list->total = list->n_tasks = submitter->tasks;
    list->tasks = alloc_zeroed(list->n_tasks, sizeof(Wire__Task *));
    for (size_t i = 0; i < list->n_tasks; i++) {
        Wire__Task *task = list->tasks[i] = proto_new(&wire__task__descriptor);
        task->id = task->seq = i + 1;
        task->attempt = 1;
    }
    session_send(&submitter->session, MESSAGE(OFFER, offer, list));
    proto_free(list);
}

static void on_message(void *context, Wire__Message *message)
{
    struct submitter *submitter = context;
    const Wire__Stored *stored =
        message->body_case == WIRE__MESSAGE__BODY_STORED ? message->stored : NULL;
    if (stored && stored->refusal[0]) {
        session_fail(&submitter->session, stored->refusal);
    } else if (stored && !stored->sealed) {
        offer(submitter, submitter->last_job = stored->job);
    } else if (stored && ++submitter->sealed == submitter->jobs) {
        uv_stop(&submitter->session.loop);
    } else if (stored && submitter->submitted < submitter->jobs) {
        submit(submitter);
    }
    proto_free(message);
}

int main(int argc, char **argv)
{
    struct submitter submitter = {0};
    uint64_t *const numbers[] = {&submitter.jobs, &submitter.tasks, &submitter.at_once,
                                 &submitter.megabytes, &submitter.kinds};
    for (size_t i = 0; argc == 1 + COUNT_OF(numbers) && i < COUNT_OF(numbers); i++)
        *numbers[i] = strtoull(argv[i + 1], NULL, 10);
    if (!submitter.jobs || !submitter.at_once || !submitter.kinds) {
        fprintf(stderr, "usage: submit_loop JOBS TASKS AT-ONCE MEGABYTES KINDS\n");
        return 2;
    }
    struct session *session = &submitter.session;
    struct error error;
    const bool opened = session_open(session, &error);
    if (opened) {
        session->hooks = (struct session_hooks){.context = &submitter, .received = on_message};
        while (submitter.submitted < submitter.jobs && submitter.submitted < submitter.at_once)
            submit(&submitter);
        uv_run(&session->loop, UV_RUN_DEFAULT);
    }
    const bool done = submitter.sealed == submitter.jobs;
    if (done)
        printf("%" PRIu64 "\n", submitter.last_job);
    else
        fprintf(stderr, "submit_loop: %s\n", opened ? session->error.text : error.text);
    session_close(session);
    return !done;
}

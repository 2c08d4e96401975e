#include "api/self_submit.h"

#include "host/clock.h"
#include "host/kernel/descriptor.h"
#include "input/template/quote.h"
#include "link/certificate.h"
#include "wire/args.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

bool self_submit_stage(const struct words *arguments, const struct session *session,
                       struct tree *files, struct error *error)
{
    /* A copy, since the file may be rebuilt while the job runs. */
    if (!tree_pack(session->store, OWN_DIRECTORY, "exe", TREE_INPUT, files, error))
        return false;
    const char *name = basename(arguments->items[0]);
    const bool usable = *name && *name != '.' && quote_is_plain(name);
    free(files->files[0]->name);
    files->files[0]->name = alloc_string(usable ? name : "program");
    return true;
}

static void submit(const struct words *arguments, const struct tree *files, char *variable,
                   bool together, struct job_sender *job_sender)
{
    char *command = alloc_format("./%s", files->files[0]->name);
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    syntax.shell = "/bin/sh";
    syntax.no_values = arguments->count < 2;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.command = &command;
    spec.n_command = 1;
    spec.syntax = &syntax;
    spec.directory = "/";
    spec.tries = 1;
    spec.together = together;
    spec.token = certificate_random_id();
    spec.variables = &variable;
    spec.n_variables = 1;
    spec.basefiles = files->files;
    spec.n_basefiles = files->count;
    Wire__Submit message = WIRE__SUBMIT__INIT;
    message.spec = &spec;
    message.started_unix_us = clock_unix_us();
    job_sender_post(job_sender, MESSAGE(SUBMIT, submit, &message));
    free(command);
}

void self_submit_post(const struct words *arguments, const struct tree *files, char *variable,
                      uint32_t tasks, bool together, struct job_sender *job_sender)
{
    submit(arguments, files, variable, together, job_sender);
    struct buffer args = {0};
    for (size_t i = 1; i < arguments->count; i++)
        args_add(&args, arguments->items[i], strlen(arguments->items[i]), i == 1);
    if (!args.size)
        args_add(&args, "", 0, true);
    Wire__Task task = WIRE__TASK__INIT;
    task.attempt = 1;
    task.args = (ProtobufCBinaryData){args.size, (uint8_t *)args.data};
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.tasks = (Wire__Task *[]){&task};
    offer.n_tasks = 1;
    for (task.id = task.seq = 1; task.id <= tasks; task.seq = ++task.id) {
        offer.seal = task.id == tasks;
        offer.total = offer.seal ? tasks : 0;
        job_sender_post(job_sender, MESSAGE(OFFER, offer, &offer));
    }
    buffer_free(&args);
}

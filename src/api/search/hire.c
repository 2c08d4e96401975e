#include "api/search/hire.h"

#include "base/file.h"
#include "host/clock.h"
#include "input/args.h"
#include "input/quote.h"
#include "link/certificate.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool stage_shared(const muster_search *search, const struct session *session,
                         struct tree *files, struct error *error)
{
    char *path = alloc_format("%s/" ROOM_SHARED_FILE, session->store_directory);
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool written = (fd >= 0 && file_write_all(fd, search->shared, search->shared_size)) ||
                         fail_errno(error, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    free(path);
    return written && tree_pack(session->store, session->store_directory, ROOM_SHARED_FILE,
                                TREE_INPUT_REFERENCE, files, error);
}

bool hire_stage(const muster_search *search, const struct session *session, struct tree *files,
                struct error *error)
{
    /* A copy, since the file may be rebuilt while the search runs. */
    if (!tree_pack(session->store, "/proc/self", "exe", TREE_INPUT, files, error))
        return false;
    const char *name = basename(search->arguments.items[0]);
    const bool usable = *name && *name != '.' && quote_is_plain(name);
    free(files->files[0]->name);
    files->files[0]->name = alloc_string(usable ? name : "search");
    return stage_shared(search, session, files, error);
}

static void submit(const muster_search *search, const struct tree *files, uint64_t room,
                   struct shipper *shipper)
{
    char *command = alloc_format("./%s", files->files[0]->name);
    char *variable = alloc_format(CHANNEL_VARIABLE "=%" PRIu64, room);
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    syntax.shell = "/bin/sh";
    syntax.no_values = search->arguments.count < 2;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.command = &command;
    spec.n_command = 1;
    spec.syntax = &syntax;
    spec.directory = "/";
    spec.tries = 1;
    spec.token = certificate_random_id();
    spec.variables = &variable;
    spec.n_variables = 1;
    spec.basefiles = files->files;
    spec.n_basefiles = files->count;
    Wire__Submit message = WIRE__SUBMIT__INIT;
    message.spec = &spec;
    message.started_unix_us = clock_unix_us();
    shipper_post(shipper, MESSAGE(SUBMIT, submit, &message));
    free(variable);
    free(command);
}

void hire_post(const muster_search *search, const struct tree *files, uint64_t room, uint32_t tasks,
               struct shipper *shipper)
{
    submit(search, files, room, shipper);
    struct buffer args = {0};
    for (size_t i = 1; i < search->arguments.count; i++)
        args_add(&args, search->arguments.items[i], strlen(search->arguments.items[i]), i == 1);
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
        shipper_post(shipper, MESSAGE(OFFER, offer, &offer));
    }
    buffer_free(&args);
}

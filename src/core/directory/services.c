#include "core/directory/services.h"

#include "core/directory/directory.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

struct caller {
    struct directory *directory;
    uint64_t client;
    char *name;
    bool offers;
    struct lookup *lookup;
};

static void reply(const struct caller *caller, Wire__Notice *const *notices, size_t count,
                  const char *refusal)
{
    Wire__Directory answer = WIRE__DIRECTORY__INIT;
    answer.kind = WIRE__DIRECTORY__KIND__ANSWER;
    answer.notices = proto_borrow(notices);
    answer.n_notices = count;
    answer.refusal = proto_borrow(refusal);
    outbox_answer(caller->directory->outbox, caller->client,
                  MESSAGE(DIRECTORY, directory, &answer));
}

static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    struct caller *caller = context;
    caller->lookup = NULL;
    reply(caller, notices, count, "");
}

/* Why not, or an empty text. */
static const char *offer(struct caller *caller, ProtobufCBinaryData value)
{
    size_t cursor = 0;
    for (const struct caller *other; (other = map_next(&caller->directory->callers, &cursor));)
        if (other->offers && strcmp(other->name, caller->name) == 0)
            return "another program on this node offers it";
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = caller->name;
    notice.value = value;
    caller->offers = directory_post(caller->directory, &notice, 0);
    return caller->offers ? "" : "it is too long, or this node has too many offers";
}

void services_hear(struct directory *directory, uint64_t client, const Wire__Directory *word)
{
    services_client_gone(directory, client);
    struct caller *caller = alloc_zeroed(1, sizeof *caller);
    *caller =
        (struct caller){directory, client,
                        .name = alloc_format("service:%.*s", DIRECTORY_MAX_NAME_BYTES, word->name)};
    map_put(&directory->callers, client, caller);
    if (word->kind == WIRE__DIRECTORY__KIND__OFFER)
        reply(caller, NULL, 0, offer(caller, word->value));
    else
        caller->lookup = directory_query(directory, caller->name, on_found, caller);
}

void services_client_gone(struct directory *directory, uint64_t client)
{
    struct caller *caller = map_take(&directory->callers, client);
    if (!caller)
        return;
    if (caller->offers)
        directory_withdraw(directory, caller->name);
    directory_cancel(directory, caller->lookup);
    services_free(caller);
}

void services_free(void *pointer)
{
    free(((struct caller *)pointer)->name);
    free(pointer);
}

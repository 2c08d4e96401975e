#include "core/directory/services.h"

#include "core/directory/directory.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

struct caller {
    struct directory *directory;
    uint64_t client;
    uint64_t request; /* its number, for the answer */
    char *name;
    bool offers;
    struct lookup *lookup;
};

static void reply(const struct caller *caller, Wire__Directory *answer)
{
    answer->kind = WIRE__DIRECTORY__KIND__ANSWER;
    answer->lookup = caller->request;
    outbox_answer(caller->directory->outbox, caller->client, MESSAGE(DIRECTORY, directory, answer));
}

static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    struct caller *caller = context;
    caller->lookup = NULL;
    Wire__Directory answer = WIRE__DIRECTORY__INIT;
    answer.notices = proto_borrow(notices);
    answer.n_notices = count;
    reply(caller, &answer);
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

static Wire__Grid describe_grid(struct directory *directory, const char *name)
{
    struct layout *layout = &directory->layout;
    Wire__Grid grid = WIRE__GRID__INIT;
    grid.members = (uint32_t)layout->places.count;
    grid.row = layout_pick(layout, LAYOUT_ROW, name, 0);
    grid.column = layout_pick(layout, LAYOUT_COLUMN, name, 0);
    grid.messages = directory->messages;
    return grid;
}

static void dismiss(struct caller *caller)
{
    if (!caller)
        return;
    if (caller->offers)
        directory_withdraw(caller->directory, caller->name);
    directory_cancel(caller->directory, caller->lookup);
    services_free(caller);
}

void services_hear(struct directory *directory, uint64_t client, const Wire__Directory *word)
{
    struct caller *former = map_take(&directory->callers, client);
    struct caller *caller = alloc_zeroed(1, sizeof *caller);
    *caller =
        (struct caller){directory, client, word->lookup,
                        .name = alloc_format("service:%.*s", DIRECTORY_MAX_NAME_BYTES, word->name)};
    map_put(&directory->callers, client, caller);
    Wire__Directory answer = WIRE__DIRECTORY__INIT;
    Wire__Grid grid;
    if (word->kind == WIRE__DIRECTORY__KIND__OFFER) {
        answer.refusal = proto_borrow(offer(caller, word->value));
    } else if (word->kind == WIRE__DIRECTORY__KIND__GRID) {
        grid = describe_grid(directory, caller->name);
        answer.grid = &grid;
    }
    if (word->kind == WIRE__DIRECTORY__KIND__FIND)
        caller->lookup = directory_query(directory, caller->name, on_found, caller);
    else
        reply(caller, &answer);
    /* A new text takes the place of the old, so the name is never absent. */
    if (former && caller->offers && strcmp(former->name, caller->name) == 0)
        former->offers = false;
    dismiss(former);
}

void services_client_gone(struct directory *directory, uint64_t client)
{
    dismiss(map_take(&directory->callers, client));
}

void services_free(void *pointer)
{
    free(((struct caller *)pointer)->name);
    free(pointer);
}

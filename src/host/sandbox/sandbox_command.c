#include "host/sandbox/sandbox_command.h"

#include "base/deque.h"
#include "base/file.h"
#include "host/sandbox/sandbox_init.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

#define ADD(argv, ...) add_all(argv, (const char *[]){__VA_ARGS__, NULL})

static void add_all(struct words *argv, const char *const *words)
{
    while (*words)
        words_add(argv, *words++);
}

/* A directory comes before what is in it. */
static int compare_mounts(const void *one, const void *other)
{
    return strcmp((*(Wire__Mount *const *)one)->path, (*(Wire__Mount *const *)other)->path);
}

static void add_mount(const Wire__Mount *mount, struct words *argv)
{
    static const char *const options[] = {[WIRE__MOUNT__KIND__READ] = "--ro-bind",
                                          [WIRE__MOUNT__KIND__WRITE] = "--bind",
                                          [WIRE__MOUNT__KIND__DEVICE] = "--dev-bind",
                                          [WIRE__MOUNT__KIND__LINK] = "--symlink"};
    if (mount->kind == WIRE__MOUNT__KIND__HIDDEN_DIRECTORY)
        ADD(argv, "--tmpfs", mount->path);
    else if (mount->kind == WIRE__MOUNT__KIND__HIDDEN_FILE)
        ADD(argv, "--ro-bind", "/dev/null", mount->path);
    else
        ADD(argv, options[mount->kind], mount->source[0] ? mount->source : mount->path,
            mount->path);
}

static void add_mounts(const struct sandbox_command *command, struct words *argv)
{
    const Wire__Sandbox *spec = command->spec;
    static const char home[] = SANDBOX_HOME, directory[] = SANDBOX_DIRECTORY;
    ADD(argv, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm");
    ADD(argv, "--bind", command->tmp, SANDBOX_TMP, "--bind", command->home, home);
    ADD(argv, command->directory_is_writable ? "--bind" : "--ro-bind", command->directory,
        directory);
    struct deque mounts = {0};
    for (size_t i = 0; i < spec->n_mounts; i++)
        deque_push_back(&mounts, spec->mounts[i]);
    Wire__Mount staging = WIRE__MOUNT__INIT;
    staging.kind = WIRE__MOUNT__KIND__WRITE;
    staging.source = proto_borrow(command->staging);
    staging.path = command->staging ? file_parent(command->staging) : NULL;
    if (staging.path)
        deque_push_back(&mounts, &staging);
    deque_sort(&mounts, compare_mounts);
    for (size_t i = 0; i < mounts.count; i++)
        add_mount(deque_at(&mounts, i), argv);
    deque_free(&mounts, NULL);
    free(staging.path);
    /* What a task wrote in these would take memory, and be lost without an error. */
    for (size_t i = 0; i < spec->n_mounts; i++)
        if (spec->mounts[i]->kind == WIRE__MOUNT__KIND__HIDDEN_DIRECTORY)
            ADD(argv, "--remount-ro", spec->mounts[i]->path);
    ADD(argv, "--remount-ro", "/dev", "--remount-ro", "/");
}

void sandbox_command_write(const struct sandbox_command *command, struct words *argv)
{
    const Wire__Sandbox *spec = command->spec;
    /* It needs no new session, since the guardian has given up its terminal. */
    ADD(argv, spec->bubblewrap, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop",
        "ALL", "--as-pid-1", "--chdir", "/", "--seccomp");
    words_adopt(argv, alloc_format("%d", command->filter));
    if (spec->network)
        words_add(argv, "--share-net");
    add_mounts(command, argv);
    ADD(argv, SANDBOX_BIN "/muster", SANDBOX_INIT_COMMAND, MUSTER_VERSION);
    const int numbers[] = {command->socket, command->environment, (int)spec->use};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        words_adopt(argv, alloc_format("%d", numbers[i]));
}

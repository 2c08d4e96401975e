#include "host/sandbox/sandbox_command.h"

#include "base/deque.h"
#include "base/file.h"
#include "base/text.h"
#include "host/sandbox/sandbox_init.h"
#include "host/sandbox/sandbox_policy.h"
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

static bool has_mount(const struct deque *mounts, const char *path)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (strcmp(((const Wire__Mount *)deque_at(mounts, i))->path, path) == 0)
            return true;
    return false;
}

/* The directories that lead to a mount in /tmp are no part of the task's own, which is emptied. */
static void cover_ways_in_tmp(struct deque *mounts)
{
    static const char tmp[] = SANDBOX_TMP "/";
    for (size_t i = 0; i < mounts->count; i++) {
        const char *path = ((const Wire__Mount *)deque_at(mounts, i))->path;
        if (!text_begins(path, tmp))
            continue;
        char *top = alloc_bytes(path, strlen(tmp) + strcspn(path + strlen(tmp), "/"));
        if (!has_mount(mounts, top))
            sandbox_policy_add_mount(mounts, WIRE__MOUNT__KIND__HIDDEN_DIRECTORY, top, NULL);
        free(top);
    }
}

static void list_mounts(const struct sandbox_command *command, struct deque *mounts)
{
    for (size_t i = 0; i < command->spec->n_mounts; i++)
        deque_push_back(mounts, proto_copy(command->spec->mounts[i]));
    char *parent = command->staging ? file_parent(command->staging) : NULL;
    if (parent)
        sandbox_policy_add_mount(mounts, WIRE__MOUNT__KIND__WRITE, parent, command->staging);
    free(parent);
    cover_ways_in_tmp(mounts);
    deque_sort(mounts, compare_mounts);
}

static void add_mounts(const struct sandbox_command *command, struct words *argv)
{
    static const char home[] = SANDBOX_HOME, directory[] = SANDBOX_DIRECTORY;
    ADD(argv, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm");
    ADD(argv, "--bind", command->tmp, SANDBOX_TMP, "--bind", command->home, home);
    ADD(argv, command->directory_is_writable ? "--bind" : "--ro-bind", command->directory,
        directory);
    struct deque mounts = {0};
    list_mounts(command, &mounts);
    for (size_t i = 0; i < mounts.count; i++)
        add_mount(deque_at(&mounts, i), argv);
    /* What a task wrote in these would take memory, and be lost without an error. */
    for (size_t i = 0; i < mounts.count; i++) {
        const Wire__Mount *mount = deque_at(&mounts, i);
        if (mount->kind == WIRE__MOUNT__KIND__HIDDEN_DIRECTORY)
            ADD(argv, "--remount-ro", mount->path);
    }
    deque_free(&mounts, proto_free);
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

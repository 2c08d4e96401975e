/* A request and a reply are each a size and then fields, and a field is a size and then bytes.
 * Sizes have 32 bits, in network order. A reply begins with o (done), s (skipped) or e (an error,
 * whose text follows). */
#include "input/perl/perl_helper.h"

#include "base/embed.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

EMBED(perl_helper_script, "src/input/perl/perl_helper.pl");

enum { SOCKET_FD = 3, SIZE_BYTES = sizeof(uint32_t) };

static bool start(struct perl_helper *helper, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, "cannot make a socket");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], SOCKET_FD);
    char *const argv[] = {"perl", "-e", alloc_string(perl_helper_script), NULL};
    const int code = posix_spawnp(&helper->pid, argv[0], &actions, NULL, argv, environ);
    free(argv[2]);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    helper->socket = ends[0];
    if (code == 0)
        return true;
    close(ends[0]);
    helper->pid = 0;
    return fail(error, "a Perl expression needs the program perl on this machine: %s",
                code == ENOENT ? "it is not on PATH" : strerror(code));
}

void perl_helper_add(struct perl_helper *helper, const char *value, size_t size)
{
    const uint32_t prefix = htonl((uint32_t)size);
    buffer_add(&helper->request, &prefix, sizeof prefix);
    buffer_add(&helper->request, value, size);
}

static void add_number(struct perl_helper *helper, uint64_t number)
{
    char text[24];
    perl_helper_add(helper, text, (size_t)snprintf(text, sizeof text, "%" PRIu64, number));
}

static void begin(struct perl_helper *helper, char kind, size_t number)
{
    buffer_clear(&helper->request);
    buffer_add(&helper->request, &(uint32_t){0}, SIZE_BYTES);
    perl_helper_add(helper, &kind, 1);
    add_number(helper, helper->number = number);
}

void perl_helper_begin(struct perl_helper *helper, enum perl_call call, size_t number,
                       const struct perl_task *task)
{
    begin(helper, (char)call, number);
    add_number(helper, task->seq);
    add_number(helper, task->slot);
    add_number(helper, task->slots);
    add_number(helper, task->total);
    add_number(helper, args_count_values(task->args));
    struct args rest = task->args;
    for (const char *value; (value = args_next_value(&rest));)
        perl_helper_add(helper, value, strlen(value));
}

static size_t size_at(const char *bytes)
{
    uint32_t size;
    memcpy(&size, bytes, sizeof size);
    return ntohl(size);
}

static bool exchange(struct perl_helper *helper)
{
    const struct buffer *request = &helper->request;
    const uint32_t size = htonl((uint32_t)(request->size - SIZE_BYTES));
    memcpy(request->data, &size, sizeof size);
    for (size_t at = 0; at < request->size;) {
        const ssize_t sent = TEMP_FAILURE_RETRY(
            send(helper->socket, request->data + at, request->size - at, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        at += (size_t)sent;
    }
    struct buffer *reply = &helper->reply;
    buffer_clear(reply);
    helper->read_bytes = SIZE_BYTES;
    while (reply->size < SIZE_BYTES || reply->size < SIZE_BYTES + size_at(reply->data)) {
        enum { STEP_BYTES = 65536 };
        const ssize_t got =
            TEMP_FAILURE_RETRY(read(helper->socket, buffer_reserve(reply, STEP_BYTES), STEP_BYTES));
        if (got <= 0)
            return false;
        buffer_resize(reply, reply->size + (size_t)got);
    }
    return true;
}

/* Past the last, it is empty. */
static struct perl_result take_field(struct perl_helper *helper)
{
    const char *at = helper->reply.data + helper->read_bytes;
    const size_t left = helper->reply.size - helper->read_bytes;
    if (left < SIZE_BYTES || left - SIZE_BYTES < size_at(at))
        return (struct perl_result){.data = ""};
    helper->read_bytes += SIZE_BYTES + size_at(at);
    return (struct perl_result){.data = at + SIZE_BYTES, .size = size_at(at)};
}

bool perl_helper_run(struct perl_helper *helper, bool *skipped, struct error *error)
{
    const char *code = helper->codes.items[helper->number];
    if (!exchange(helper))
        return fail(error, "perl ended while it evaluated `%.200s`", code);
    const char status = take_field(helper).data[0];
    *skipped = *skipped || status == 's';
    if (status == 'o' || status == 's')
        return true;
    const struct perl_result why = take_field(helper);
    return fail(error, "the Perl expression `%.200s` failed: %.*s", code, (int)why.size, why.data);
}

struct perl_result perl_helper_take(struct perl_helper *helper)
{
    const struct perl_result field = take_field(helper);
    return field.size ? (struct perl_result){field.data + 1, field.size - 1, field.data[0] == 'u'}
                      : field;
}

bool perl_helper_define(struct perl_helper *helper, const char *code, size_t *number,
                        struct error *error)
{
    if (!helper->pid && !start(helper, error))
        return false;
    *number = helper->codes.count;
    words_add(&helper->codes, code);
    begin(helper, 'd', *number);
    perl_helper_add(helper, code, strlen(code));
    bool skipped = false;
    return perl_helper_run(helper, &skipped, error);
}

void perl_helper_free(struct perl_helper *helper)
{
    if (helper->pid) {
        shutdown(helper->socket, SHUT_RDWR); /* a forked process may have the descriptor too */
        close(helper->socket);
        TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
    }
    words_free(&helper->codes);
    buffer_free(&helper->request);
    buffer_free(&helper->reply);
    *helper = (struct perl_helper){0};
}

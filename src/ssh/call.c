#include "ssh/call.h"

#include "base/text.h"
#include "host/kernel/descriptor.h"
#include "ssh/prompt.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OUTPUT_MAX_BYTES = 1 << 20, /* of a banner, or of what is collected */
    ERRORS_KEPT_BYTES = 4096,
    WORDS_LINES = 3,
    WORDS_LINE_BYTES = 300,
    TICK_MS = 1000,
    PATIENCE_TICKS = 60, /* without progress, and with no question on the terminal */
};

enum call_state { CALL_DIALLING, CALL_INSTALLING, CALL_RUNNING };

struct ssh_call {
    struct ssh_child child;
    const struct bootstrap *bootstrap;
    struct call_hooks hooks;
    void *user;
    enum call_state state;
    uv_pipe_t streams[3];
    uv_signal_t exit;
    uv_timer_t tick;
    int open_handles;
    uv_write_t writes[2]; /* of the script and the program */
    bool sent_program;
    size_t unsent_bytes; /* at the last tick */
    unsigned idle_ticks;
    struct buffer script;
    struct buffer output;
    struct buffer errors;
    char *hang_up_reason;
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct ssh_call *call = handle->data;
    if (--call->open_handles)
        return;
    buffer_free(&call->script);
    buffer_free(&call->output);
    buffer_free(&call->errors);
    free(call->hang_up_reason);
    free(call);
}

static void close_handle(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, on_handle_closed);
}

static void close_handles(struct ssh_call *call)
{
    for (size_t i = 0; i < COUNT_OF(call->streams); i++)
        close_handle(&call->streams[i]);
    close_handle(&call->exit);
    close_handle(&call->tick);
}

/* A write fails only when ssh has gone, and its exit tells why. */
static void send_bytes(struct ssh_call *call, uv_write_t *request, const struct buffer *bytes)
{
    uv_write(request, (uv_stream_t *)&call->streams[STDIN_FILENO],
             &(uv_buf_t){.base = bytes->data, .len = bytes->size}, 1, NULL);
}

static void begin_command(struct ssh_call *call)
{
    call->state = CALL_RUNNING;
    buffer_clear(&call->output);
    if (call->hooks.ready) {
        const int read_fd = fcntl(call->child.pipes[STDOUT_FILENO], F_DUPFD_CLOEXEC, 3);
        const int write_fd = fcntl(call->child.pipes[STDIN_FILENO], F_DUPFD_CLOEXEC, 3);
        close_handle(&call->streams[STDOUT_FILENO]);
        if (!call->hang_up_reason)
            uv_timer_stop(&call->tick);
        call->hooks.ready(call->user, read_fd, write_fd);
    }
    close_handle(&call->streams[STDIN_FILENO]);
}

static bool has_heard(const struct ssh_call *call, const char *line)
{
    const size_t size = strlen(line);
    return call->output.size >= size &&
           memcmp(call->output.data + call->output.size - size, line, size) == 0;
}

static void follow_script(struct ssh_call *call)
{
    if (call->state == CALL_DIALLING && has_heard(call, BOOTSTRAP_HELLO)) {
        call->state = CALL_INSTALLING;
        call->idle_ticks = 0;
        buffer_clear(&call->errors);
        call->hooks.answered(call->user);
    } else if (call->state == CALL_INSTALLING && has_heard(call, BOOTSTRAP_READY)) {
        begin_command(call);
    }
    for (size_t i = 0;
         call->state == CALL_INSTALLING && !call->sent_program && i < call->bootstrap->count; i++) {
        const struct bootstrap_build *build = &call->bootstrap->builds[i];
        call->sent_program = has_heard(call, build->request);
        if (call->sent_program)
            send_bytes(call, &call->writes[1], &build->program);
    }
}

static struct buffer *buffer_of(const void *stream)
{
    struct ssh_call *call = ((const uv_handle_t *)stream)->data;
    return stream == &call->streams[STDOUT_FILENO] ? &call->output : &call->errors;
}

/* Output is read by the byte, since what follows the script's last line may not be ours. */
static void on_allocate(uv_handle_t *stream, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    const struct ssh_call *call = stream->data;
    room->len = buffer_of(stream) == &call->output ? 1 : ERRORS_KEPT_BYTES;
    room->base = buffer_reserve(buffer_of(stream), room->len);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *room)
{
    (void)room;
    struct ssh_call *call = stream->data;
    struct buffer *bytes = buffer_of(stream);
    if (size <= 0)
        return;
    buffer_resize(bytes, bytes->size + (size_t)size);
    if (bytes == &call->errors) {
        if (bytes->size > ERRORS_KEPT_BYTES)
            buffer_drop_front(bytes, bytes->size - ERRORS_KEPT_BYTES);
    } else if (bytes->size > OUTPUT_MAX_BYTES) {
        uv_read_stop(stream);
        call_hang_up(call, "its login printed more than 1 MiB");
    } else if (call->state != CALL_RUNNING) {
        follow_script(call);
    }
}

/* Takes what the pipe holds now: its end may never come, if ssh has left a master behind. */
static void read_rest(struct ssh_call *call, int stream)
{
    if (uv_is_closing((uv_handle_t *)&call->streams[stream]))
        return;
    struct buffer *bytes = buffer_of(&call->streams[stream]);
    const size_t room = descriptor_pipe_capacity(call->child.pipes[stream]);
    const ssize_t size = read(call->child.pipes[stream], buffer_reserve(bytes, room), room);
    buffer_resize(bytes, bytes->size + (size > 0 ? (size_t)size : 0));
}

static void add_last_lines(struct buffer *words, char *text)
{
    static const char own_prefix[] = "muster: ";
    const char *lines[WORDS_LINES];
    size_t count = 0;
    for (const char *line; (line = strsep(&text, "\r\n"));)
        if (*line && !strstr(line, "Warning: Permanently added"))
            lines[count++ % WORDS_LINES] = line;
    for (size_t i = count > WORDS_LINES ? count - WORDS_LINES : 0; i < count; i++) {
        const char *line = lines[i % WORDS_LINES];
        if (text_begins(line, own_prefix))
            line += strlen(own_prefix);
        buffer_add_text(words, words->size ? "; " : "");
        text_add_printable(words, line, WORDS_LINE_BYTES);
    }
}

/* The signal may be about any child. */
static void on_exit_seen(uv_signal_t *exit, int number)
{
    (void)number;
    struct ssh_call *call = exit->data;
    siginfo_t ended = {0};
    waitid(P_PID, (id_t)call->child.pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    if (!ended.si_pid)
        return;
    /* A short command may have ended before its script's lines were read. */
    for (char byte; call->state != CALL_RUNNING && !call->hooks.ready &&
                    call->output.size < OUTPUT_MAX_BYTES &&
                    read(call->child.pipes[STDOUT_FILENO], &byte, 1) == 1;) {
        buffer_add_byte(&call->output, byte);
        follow_script(call);
    }
    read_rest(call, STDOUT_FILENO);
    read_rest(call, STDERR_FILENO);
    close_handles(call);
    struct call_end end = {.answered = call->state != CALL_DIALLING,
                           .status = ssh_child_reap(&call->child, 0),
                           .output = buffer_text(&call->output)};
    struct buffer words = {0};
    add_last_lines(&words, buffer_text(&call->errors));
    if (!words.size && call->hang_up_reason)
        buffer_add_text(&words, call->hang_up_reason);
    if (!words.size && (end.status || call->state != CALL_RUNNING))
        buffer_format(&words, "ssh ended with status %d%s", end.status,
                      end.answered ? "" : " before the host ran sh");
    if (!end.status && call->state != CALL_RUNNING)
        end.status = EXIT_FAILURE;
    end.words = buffer_text(&words);
    call->hooks.ended(call->user, &end);
    buffer_free(&words);
}

static void on_tick(uv_timer_t *tick)
{
    struct ssh_call *call = tick->data;
    const size_t unsent_bytes = call->streams[STDIN_FILENO].write_queue_size;
    if (call->hang_up_reason)
        kill(call->child.pid, call->idle_ticks++ ? SIGKILL : SIGTERM);
    else if (unsent_bytes != call->unsent_bytes || prompt_is_open())
        call->idle_ticks = 0;
    else if (++call->idle_ticks >= PATIENCE_TICKS)
        call_hang_up(call, "it gave no answer for a minute");
    call->unsent_bytes = unsent_bytes;
}

void call_hang_up(struct ssh_call *call, const char *why)
{
    if (call->hang_up_reason)
        return;
    call->hang_up_reason = alloc_string(why);
    call->idle_ticks = 0;
    uv_timer_start(&call->tick, on_tick, TICK_MS, TICK_MS);
}

struct ssh_call *call_start(uv_loop_t *loop, const struct login *login,
                            const struct bootstrap *bootstrap, const char *command,
                            const struct call_hooks *hooks, void *user, struct error *error)
{
    struct ssh_child child;
    if (!ssh_child_start(&child, login, error))
        return NULL;
    struct ssh_call *call = alloc_zeroed(1, sizeof *call);
    *call =
        (struct ssh_call){.child = child, .bootstrap = bootstrap, .hooks = *hooks, .user = user};
    for (size_t i = 0; i < COUNT_OF(call->streams); i++) {
        uv_pipe_init(loop, &call->streams[i], false);
        uv_pipe_open(&call->streams[i], child.pipes[i]);
        call->streams[i].data = call;
        if (i != STDIN_FILENO)
            uv_read_start((uv_stream_t *)&call->streams[i], on_allocate, on_read);
    }
    uv_signal_init(loop, &call->exit);
    uv_timer_init(loop, &call->tick);
    call->exit.data = call->tick.data = call;
    call->open_handles = COUNT_OF(call->streams) + 2;
    uv_signal_start(&call->exit, on_exit_seen, SIGCHLD);
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    pthread_sigmask(SIG_UNBLOCK, &exits, NULL);
    raise(SIGCHLD); /* since it may have ended already */
    uv_timer_start(&call->tick, on_tick, TICK_MS, TICK_MS);
    bootstrap_write_script(bootstrap, command, &call->script);
    send_bytes(call, &call->writes[0], &call->script);
    return call;
}

struct ssh_child call_abandon(struct ssh_call *call)
{
    if (call->state != CALL_RUNNING || call->hang_up_reason)
        kill(call->child.pid, SIGTERM);
    close_handles(call);
    return call->child;
}

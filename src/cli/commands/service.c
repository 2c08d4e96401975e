/* muster service */
#include "base/console.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "client/home.h"
#include "client/output/json.h"
#include "core/directory/directory.h"
#include "link/dial.h"
#include "link/socket_dir.h"
#include "loop/loop.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_NAME_BYTES = 255, AGAIN_MS = 200, NOT_FOUND = 1, CANNOT_RUN = 127, SIGNALLED = 128 };

static const struct flags_help help = {
    .synopsis = "muster service offer NAME TEXT -- COMMAND [ARGUMENT]...\n"
                "       muster service find NAME [OPTION]...",
    .description =
        "offer runs the command, and for as long as it runs, the pool's directory has the text "
        "under that name. find prints the text of the newest offer. Both need a `muster serve` or "
        "`muster join` on this machine, and both work while the coordinator is down.",
    .epilogue = "offer exits as the command does. find exits with 1 if there is no offer. An error "
                "is 255.\n"
                "\n"
                "Example: muster service offer cache \"$(hostname):6379\" -- redis-server\n"
                "         muster service find cache --wait 1m"};

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

struct service_command {
    uv_loop_t loop;
    uv_timer_t timer;
    uv_signal_t signals[COUNT_OF(passed_signals)];
    uv_process_t process;
    struct link *link;
    struct error absence; /* why there is no link */
    Wire__Directory request;
    char *const *command; /* NULL to find */
    bool answered;        /* so the node may come and go */
    bool all, json, over;
    uint64_t deadline_ms;
    int status;
};

static void end(struct service_command *service, int status)
{
    service->over = true;
    service->status = status;
    uv_stop(&service->loop);
}

static void on_ended(uv_process_t *process, int64_t status, int signal_number)
{
    end(process->data, signal_number ? SIGNALLED + signal_number : (int)status);
}

static void pass_signal(uv_signal_t *handle, int number)
{
    struct service_command *service = handle->loop->data;
    if (!service->over)
        uv_process_kill(&service->process, number);
}

static void run_command(struct service_command *service)
{
    uv_stdio_container_t streams[3];
    for (int fd = 0; fd < 3; fd++)
        streams[fd] = (uv_stdio_container_t){UV_INHERIT_FD, .data.fd = fd};
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++) {
        uv_signal_init(&service->loop, &service->signals[i]);
        uv_signal_start(&service->signals[i], pass_signal, passed_signals[i]);
    }
    service->process.data = service;
    const int code = uv_spawn(&service->loop, &service->process,
                              &(uv_process_options_t){on_ended, service->command[0],
                                                      proto_borrow(service->command),
                                                      .stdio_count = 3, .stdio = streams});
    if (code) {
        console_say("cannot run %s: %s", service->command[0], uv_strerror(code));
        end(service, CANNOT_RUN);
    }
}

static void print_offers(struct service_command *service, const Wire__Directory *answer)
{
    struct buffer text = {0};
    json_t *offers = json_array();
    for (size_t i = 0; i < answer->n_notices && (!i || service->all || service->json); i++) {
        const Wire__Notice *notice = answer->notices[i];
        char *value =
            alloc_bytes(notice->value.len ? (char *)notice->value.data : "", notice->value.len);
        json_array_append_new(offers, json_pack("{so sf}", "text", json_of_bytes(value), "age_s",
                                                (double)notice->age_ms / 1000));
        text_add_printable(&text, value, SIZE_MAX);
        buffer_add_byte(&text, '\n');
        free(value);
    }
    if (service->json) {
        buffer_clear(&text);
        json_add_line(json_incref(offers), &text);
    } else if (!answer->n_notices) {
        console_say("no node offers %s", service->request.name);
    }
    json_decref(offers);
    const int status = console_print(&text);
    end(service, status || answer->n_notices ? status : NOT_FOUND);
}

static void ask(uv_timer_t *timer);

static void hear(struct service_command *service, const Wire__Directory *answer)
{
    if (answer->refusal[0]) {
        console_say("cannot offer %s: %s", service->request.name, answer->refusal);
        if (!service->answered)
            end(service, CONSOLE_FAILED);
    } else if (service->command) {
        if (!service->answered)
            run_command(service);
    } else if (answer->n_notices || uv_now(&service->loop) >= service->deadline_ms) {
        print_offers(service, answer);
    } else {
        uv_timer_start(&service->timer, ask, AGAIN_MS, 0);
    }
    service->answered = true;
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct service_command *service = user;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    if (message && message->body_case == WIRE__MESSAGE__BODY_DIRECTORY && !service->over)
        hear(service, message->directory);
    proto_free(message);
}

static int connect_to_node(void *user, struct error *why)
{
    struct service_command *service = user;
    char *directory = home_find_local_socket();
    error_format(why, "no `muster serve` or `muster join` runs here, in this home");
    const int fd = directory ? socket_dir_connect(directory, why) : -1;
    free(directory);
    service->absence = *why;
    return fd;
}

static void ask(uv_timer_t *timer)
{
    struct service_command *service = timer->data;
    if (service->link) {
        link_send(service->link, MESSAGE(DIRECTORY, directory, &service->request), false);
    } else if (!service->command && uv_now(&service->loop) < service->deadline_ms) {
        uv_timer_start(timer, ask, service->deadline_ms - uv_now(&service->loop), 0);
    } else if (!service->over && !(service->command && service->answered)) {
        console_say("cannot reach this machine's node: %s", service->absence.text);
        end(service, CONSOLE_FAILED);
    }
}

static void on_answered(void *user, struct link *link, const Wire__LinkReply *none)
{
    (void)none;
    struct service_command *service = user;
    service->link = link;
    uv_timer_start(&service->timer, ask, 0, 0);
}

static void on_failed(void *user, const char *why, bool hopeless)
{
    (void)hopeless;
    struct service_command *service = user;
    service->link = NULL;
    error_format(&service->absence, "%s", why);
    ask(&service->timer);
}

static int run(struct service_command *service, uint64_t wait_ms)
{
    signal(SIGPIPE, SIG_IGN);
    struct error error;
    if (!loop_init(&service->loop, &error))
        return console_fail(&error);
    service->loop.data = service;
    service->deadline_ms = uv_now(&service->loop) + wait_ms;
    uv_timer_init(&service->loop, &service->timer);
    service->timer.data = service;
    struct dial *dial = dial_open(
        &service->loop, &(struct dial_plan){.connect = connect_to_node,
                                            .hooks = {on_answered, on_received, on_failed},
                                            .user = service});
    uv_run(&service->loop, UV_RUN_DEFAULT);
    uv_timer_stop(&service->timer);
    if (service->link)
        link_close(service->link, "it is over");
    dial_close(dial);
    for (size_t i = 0; service->process.data && i < COUNT_OF(passed_signals); i++)
        uv_signal_stop(&service->signals[i]);
    loop_close(&service->loop);
    return service->status;
}

static bool check(const char *name, const char *text, struct error *error)
{
    if (!name[0] || strlen(name) > MAX_NAME_BYTES)
        return fail(error, "a service's name has 1 to %d bytes", MAX_NAME_BYTES);
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            return fail(error, "a service's text is one line, without control characters");
    return strlen(text) <= DIRECTORY_MAX_VALUE_BYTES ||
           fail(error, "a service's text has at most %d bytes", DIRECTORY_MAX_VALUE_BYTES);
}

int command_service(size_t count, char *const *argv)
{
    const size_t own = flags_count_own(count, argv);
    struct service_command service = {.request = WIRE__DIRECTORY__INIT,
                                      .command = own + 1 < count ? argv + own + 1 : NULL};
    const char *wait = NULL;
    struct flags flags = {
        "service", .help = &help,
        .list =
            (const struct flag[]){
                {"--all", NULL, "print every node's offer, the newest first",
                 .given = &service.all},
                {"--wait", "TIME", "keep looking for that long", .value = &wait},
                {"--json", NULL, "print an array of every offer", .given = &service.json},
                {0},
            },
        .min_operands = 2, .max_operands = FLAGS_MAX_OPERANDS};
    if (!flags_parse(&flags, own, argv))
        return flags.status;
    const char *text = flags.operands[2];
    if (strcmp(flags.operands[0], text ? "offer" : "find") != 0 || !text != !service.command ||
        flags.operands[3] || (text && (wait || service.all || service.json))) {
        console_say("service takes offer NAME TEXT -- COMMAND, or find NAME [OPTION]...; see "
                    "`muster service --help`");
        return CONSOLE_FAILED;
    }
    struct error error;
    uint64_t wait_ms = 0;
    if (!check(flags.operands[1], text ? text : "", &error) ||
        (wait && !units_duration_ms(wait, &wait_ms, &error)))
        return console_fail(&error);
    service.request.kind = text ? WIRE__DIRECTORY__KIND__OFFER : WIRE__DIRECTORY__KIND__FIND;
    service.request.name = proto_borrow(flags.operands[1]);
    service.request.value = (ProtobufCBinaryData){text ? strlen(text) : 0, proto_borrow(text)};
    return run(&service, wait_ms);
}

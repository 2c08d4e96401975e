/* muster service */
#include "base/console.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "client/output/json.h"
#include "client/service/service_client.h"
#include "loop/loop.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NOT_FOUND = 1, CANNOT_RUN = 127, SIGNALLED = 128 };

static const struct flags_help help = {
    .synopsis = "muster service offer NAME TEXT -- COMMAND [ARGUMENT]...\n"
                "       muster service find NAME [OPTION]...\n"
                "       muster service grid NAME [--json]",
    .description =
        "offer runs the command, and for as long as it runs, the pool's directory has the text "
        "under that name. find prints the text of the newest offer. grid prints how many members "
        "an offer and a find of that name reach. All need a `muster serve` or `muster join` on "
        "this machine, and all work while the coordinator is down.",
    .epilogue = "offer exits as the command does. find exits with 1 if there is no offer. An error "
                "is 255.\n"
                "\n"
                "Example: muster service offer cache \"$(hostname):6379\" -- redis-server\n"
                "         muster service find cache --wait 1m"};

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

struct child {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(passed_signals)];
    uv_process_t process;
    int status;
    bool ended;
};

static void on_ended(uv_process_t *process, int64_t status, int signal_number)
{
    struct child *child = process->loop->data;
    child->status = signal_number ? SIGNALLED + signal_number : (int)status;
    child->ended = true;
    uv_stop(&child->loop);
}

static void pass_signal(uv_signal_t *handle, int number)
{
    struct child *child = handle->loop->data;
    if (!child->ended)
        uv_process_kill(&child->process, number);
}

static int run_command(char *const *command)
{
    struct child child = {.status = CANNOT_RUN};
    struct error error;
    if (!loop_init(&child.loop, &error))
        return console_fail(&error);
    child.loop.data = &child;
    uv_stdio_container_t streams[3];
    for (int fd = 0; fd < 3; fd++)
        streams[fd] = (uv_stdio_container_t){UV_INHERIT_FD, .data.fd = fd};
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++) {
        uv_signal_init(&child.loop, &child.signals[i]);
        uv_signal_start(&child.signals[i], pass_signal, passed_signals[i]);
    }
    const int code = uv_spawn(&child.loop, &child.process,
                              &(uv_process_options_t){on_ended, command[0], proto_borrow(command),
                                                      .stdio_count = 3, .stdio = streams});
    if (code)
        console_say("cannot run %s: %s", command[0], uv_strerror(code));
    else
        uv_run(&child.loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        uv_signal_stop(&child.signals[i]);
    loop_close(&child.loop);
    return child.status;
}

static int print_offers(const char *name, const Wire__Directory *answer, bool all, bool json)
{
    struct buffer text = {0};
    json_t *offers = json_array();
    for (size_t i = 0; i < answer->n_notices && (!i || all || json); i++) {
        const Wire__Notice *notice = answer->notices[i];
        char *value =
            alloc_bytes(notice->value.len ? (char *)notice->value.data : "", notice->value.len);
        json_array_append_new(offers, json_pack("{so sf}", "text", json_of_bytes(value), "age_s",
                                                (double)notice->age_ms / 1000));
        text_add_printable(&text, value, SIZE_MAX);
        buffer_add_byte(&text, '\n');
        free(value);
    }
    if (json) {
        buffer_clear(&text);
        json_add_line(json_incref(offers), &text);
    } else if (!answer->n_notices) {
        console_say("no node offers %s", name);
    }
    json_decref(offers);
    const int status = console_print(&text);
    return status || answer->n_notices ? status : NOT_FOUND;
}

static int print_grid(const Wire__Grid *grid, bool json)
{
    struct buffer text = {0};
    if (json)
        json_add_line(json_pack("{si si si sI}", "members", grid->members, "offer", grid->row,
                                "find", grid->column, "messages", (json_int_t)grid->messages),
                      &text);
    else if (!grid->members)
        buffer_add_text(&text, "this node has no list of members yet\n");
    else
        buffer_format(&text,
                      "members   %u\nan offer  reaches %u\na find    asks %u\n"
                      "messages  %" PRIu64 " from this node, for all names\n",
                      grid->members, grid->row, grid->column, grid->messages);
    return console_print(&text);
}

static void on_lost(const char *name, const char *why)
{
    console_say("cannot offer %s: %s", name, why);
}

int command_service(size_t count, char *const *argv)
{
    const size_t own = flags_count_own(count, argv);
    char *const *command = own + 1 < count ? argv + own + 1 : NULL;
    const char *wait = NULL;
    bool all = false, json = false;
    struct flags flags = {
        "service", .help = &help,
        .list =
            (const struct flag[]){
                {"--all", NULL, "print every node's offer, the newest first", .given = &all},
                {"--wait", "TIME", "keep looking for that long", .value = &wait},
                {"--json", NULL, "print an array of every offer, or the grid", .given = &json},
                {0},
            },
        .min_operands = 2, .max_operands = FLAGS_MAX_OPERANDS};
    if (!flags_parse(&flags, own, argv))
        return flags.status;
    const char *verb = flags.operands[0], *name = flags.operands[1], *text = flags.operands[2];
    const bool finds = strcmp(verb, "find") == 0;
    if ((finds ? text != NULL : strcmp(verb, text ? "offer" : "grid") != 0 || wait || all) ||
        !text != !command || flags.operands[3] || (text && json)) {
        console_say("service takes offer NAME TEXT -- COMMAND, find NAME [OPTION]... or grid NAME; "
                    "see `muster service --help`");
        return CONSOLE_FAILED;
    }
    struct error error;
    uint64_t wait_ms = 0;
    struct service_client *client = !wait || units_duration_ms(wait, &wait_ms, &error)
                                        ? service_client_open(name, on_lost, &error)
                                        : NULL;
    if (!client)
        return console_fail(&error);
    signal(SIGPIPE, SIG_IGN);
    Wire__Directory *answer = NULL;
    int status;
    if (text)
        status = service_client_offer(client, text, 0, &error) ? run_command(command)
                                                               : console_fail(&error);
    else if (!(answer =
                   (finds ? service_client_find : service_client_grid)(client, wait_ms, &error)))
        status = console_fail(&error);
    else
        status =
            answer->grid ? print_grid(answer->grid, json) : print_offers(name, answer, all, json);
    proto_free(answer);
    service_client_close(client);
    return status;
}

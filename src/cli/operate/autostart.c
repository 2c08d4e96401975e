/* `muster autostart` has this home's nodes started again after a reboot. It copies the command line
 * of a running node, since that is known to work. */
#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "client/home.h"
#include "client/output/json.h"
#include "daemon/reboot.h"
#include "host/process.h"
#include "input/template/quote.h"
#include "link/token.h"
#include "spec/options/flags.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster autostart on|off|status [OPTION]...",
    .description = "Makes this home's running `serve` and `join` come back after a reboot, with "
                   "the options that they have now, through a line in your crontab. It needs no "
                   "root, and starts and stops nothing. `status` says what would come back.",
    .epilogue = "Example: muster join \"$token\" --when-idle --detach && muster autostart on"};

static const struct role {
    const char *command;
    enum home_area area;
} roles[] = {{"serve", HOME_POOL}, {"join", HOME_HOST}};

static const struct reboot_service *const services[] = {&reboot_cron, &reboot_systemd};

struct places {
    char *home; /* absolute */
    char *host; /* this host's directory in it, also absolute */
};

/* The file's presence records that the service has been asked to run it. */
static char *script_path(const struct places *places, const struct role *role,
                         const struct reboot_service *service)
{
    return alloc_format("%s/%s-by-%s.sh", places->host, role->command, service->name);
}

static bool read_list(pid_t pid, const char *name, struct words *list, struct error *error)
{
    return process_read_list(pid, name, list) ||
           fail_errno(error, "cannot read the %s of process %d", name, pid);
}

static void add_word(struct buffer *script, const char *before, const char *word)
{
    buffer_add_text(script, before);
    quote_word(script, word);
}

static bool add_link(struct buffer *script, const char *before, pid_t pid, const char *name,
                     struct error *error)
{
    char *target = process_read_link(pid, name);
    if (!target)
        return fail_errno(error, "cannot read the %s of process %d", name, pid);
    add_word(script, before, target);
    free(target);
    return true;
}

/* Stars are what is left of a token, which a home that has joined does not need. A node that was
 * started before an upgrade still shows its token, and the script should hold no secret. */
static bool is_kept(const char *argument)
{
    struct token token;
    struct error not_one;
    if (token_parse(argument, &token, &not_one)) {
        words_free(&token.addresses);
        return false;
    }
    const bool hidden = text_begins(argument, "**") && !argument[strspn(argument, "*")];
    return !hidden && strcmp(argument, "--detach") != 0 && strcmp(argument, "--") != 0;
}

static bool compose(struct buffer *script, const struct places *places, const struct role *role,
                    pid_t pid, struct error *error)
{
    static const char *const kept[] = {"PATH=", "LD_LIBRARY_PATH=", "TMPDIR=", "LANG=", "SHELL="};
    struct words arguments = {0};
    struct words variables = {0};
    bool composed = read_list(pid, "cmdline", &arguments, error) &&
                    read_list(pid, "environ", &variables, error);
    add_word(script, "# Written by `muster autostart on`.\nexport MUSTER_HOME=", places->home);
    for (size_t i = 0; i < variables.count; i++)
        for (size_t k = 0; k < COUNT_OF(kept); k++)
            if (text_begins(variables.items[i], kept[k]))
                add_word(script, "\nexport ", variables.items[i]);
    composed = composed && add_link(script, "\ncd ", pid, "cwd", error) &&
               add_link(script, " || cd /\nexec ", pid, "exe", error);
    /* Its options are saved, and --join and --recover must not be repeated. */
    if (role->area == HOME_POOL && home_is_replica()) {
        words_free(&arguments);
        add_word(script, " ", role->command);
    }
    const bool is_remote = arguments.count > 1 && strcmp(arguments.items[1], "enlist") == 0;
    for (size_t i = is_remote ? 2 : 1; i < arguments.count; i++)
        if (is_kept(arguments.items[i]))
            add_word(script, " ", arguments.items[i]);
    buffer_add_text(script, " \"$@\"\n");
    words_free(&variables);
    words_free(&arguments);
    return composed;
}

/* spared may be NULL. */
static bool forget(const struct places *places, const struct role *role,
                   const struct reboot_service *spared, size_t *count, struct error *error)
{
    bool forgotten = true;
    for (size_t i = 0; forgotten && i < COUNT_OF(services); i++) {
        char *path = script_path(places, role, services[i]);
        if (services[i] != spared && access(path, F_OK) == 0) {
            forgotten = services[i]->remove(path, error) &&
                        (unlink(path) == 0 || fail_errno(error, "cannot remove %s", path));
            ++*count;
        }
        free(path);
    }
    return forgotten;
}

static bool remember(const struct places *places, const struct role *role,
                     const struct reboot_service *service, size_t *count, struct error *error)
{
    const pid_t pid = home_find_daemon(role->area);
    if (!pid)
        return true;
    char *path = script_path(places, role, service);
    const bool first = access(path, F_OK) != 0;
    struct buffer script = {0};
    const bool added = reboot_check_path(path, error) &&
                       compose(&script, places, role, pid, error) &&
                       reboot_write_file(path, script.data, error) && service->add(path, error);
    if (added)
        console_say("after a reboot, %s starts `%s` by %s", service->name, role->command, path);
    else if (first)
        unlink(path);
    buffer_free(&script);
    free(path);
    ++*count;
    return added && forget(places, role, service, count, error);
}

/* Adds a row to the text, and an object to the list. */
static bool describe(const struct places *places, const struct role *role, struct buffer *text,
                     json_t *list, struct error *error)
{
    const struct reboot_service *service = NULL;
    char *path = NULL;
    for (size_t i = 0; !service && i < COUNT_OF(services); i++) {
        free(path);
        path = script_path(places, role, services[i]);
        service = access(path, F_OK) == 0 ? services[i] : NULL;
    }
    bool on = false;
    const bool known = !service || service->find(path, &on, error);
    const bool running = home_find_daemon(role->area);
    buffer_format(text, "%-6s %-4s %s", role->command, on ? "on" : "off",
                  running ? "running" : "stopped");
    if (on)
        buffer_format(text, "  by %s, with ", service->name);
    else if (service)
        buffer_format(text, "  %s no longer has ", service->name);
    text_add_printable(text, service ? path : "", SIZE_MAX);
    buffer_add_byte(text, '\n');
    json_array_append_new(list, json_pack("{ss sb sb ss? so}", "command", role->command, "on", on,
                                          "running", running, "by", on ? service->name : NULL,
                                          "script", on ? json_of_bytes(path) : json_null()));
    free(path);
    return known;
}

static int show_status(const struct places *places, bool json)
{
    struct buffer text = {0};
    json_t *list = json_array();
    struct error error;
    bool known = true;
    for (size_t i = 0; known && i < COUNT_OF(roles); i++)
        known = describe(places, &roles[i], &text, list, &error);
    if (json) {
        buffer_clear(&text);
        json_add_line(json_incref(list), &text);
    }
    json_decref(list);
    const int status = known ? console_print(&text) : console_fail(&error);
    buffer_free(&text);
    return status;
}

/* service is NULL to turn it off. */
static int change(const struct places *places, const struct reboot_service *service)
{
    struct error error;
    size_t changes = 0;
    bool done = true;
    for (size_t i = 0; done && i < COUNT_OF(roles); i++)
        done = service ? remember(places, &roles[i], service, &changes, &error)
                       : forget(places, &roles[i], NULL, &changes, &error);
    if (done && !changes && service)
        done = fail(&error, "no `serve` or `join` of this home runs here; start one first");
    else if (done && !changes)
        console_say("autostart was not on");
    return done ? 0 : console_fail(&error);
}

static bool find_places(struct places *places, struct error *error)
{
    char *host = home_make(HOME_HOST, error);
    if (!host)
        return false;
    char *home = home_directory();
    places->home = realpath(home, NULL);
    places->host = realpath(host, NULL);
    const bool found = (places->home && places->host) || fail_errno(error, "cannot find %s", host);
    free(home);
    free(host);
    return found;
}

int command_autostart(size_t count, char *const *argv)
{
    bool systemd = false, json = false;
    struct flags flags = {
        "autostart", .help = &help, .min_operands = 1, .max_operands = 1,
        .list = (const struct flag[]){
            {"--systemd", NULL,
             "use a systemd user unit instead, which also restarts a node that fails",
             .given = &systemd},
            {"--json", NULL, "print the status as JSON", .given = &json},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    const char *action = flags.operands[0];
    const bool on = strcmp(action, "on") == 0, asks = strcmp(action, "status") == 0;
    if (!on && !asks && strcmp(action, "off") != 0) {
        console_say("autostart takes on, off or status, not %s", action);
        return CONSOLE_FAILED;
    }
    const struct reboot_service *service = systemd ? &reboot_systemd : &reboot_cron;
    struct places places = {0};
    struct error error;
    const int status = !find_places(&places, &error) ? console_fail(&error)
                       : asks                        ? show_status(&places, json)
                                                     : change(&places, on ? service : NULL);
    free(places.home);
    free(places.host);
    return status;
}

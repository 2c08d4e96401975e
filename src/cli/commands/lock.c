/* `muster lock` runs a command under a lock, and `muster value` reads or writes a pool's value. */
#include "base/console.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "client/lock/lock_thread.h"
#include "client/output/json.h"
#include "host/supervised_child.h"
#include "spec/options/flags.h"
#include "view/sanitize.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NEVER_SET = 1, GAVE_UP = 253, LEASE_LOST = 254 };

static const struct flags_help lock_help = {
    .synopsis = "muster lock [OPTION]... NAME -- COMMAND [ARGUMENT]...",
    .description = "Waits its turn for a lock of the whole pool, and runs the command while it "
                   "holds it. In a home with no pool, the lock is this machine's. The command gets "
                   "MUSTER_FENCE, which is higher than that of any earlier holder, and "
                   "MUSTER_SEAT, from 1. It is stopped if the lease is lost.",
    .epilogue =
        "Exits as the command does; with 253 after --wait, 254 if the lease was lost, or 255.\n"
        "\n"
        "Example: muster lock --seats 3 licence -- matlab -batch fit"};

static const struct flags_help value_help = {
    .synopsis = "muster value get NAME [OPTION]...\n"
                "       muster value set NAME TEXT [OPTION]...",
    .description = "Reads or writes a value of up to 4096 bytes that the pool's voters keep. A "
                   "read sees every write that was complete before it began. Put -- before a text "
                   "that begins with a dash.",
    .epilogue = "Exits with 1 if it was never set, 253 after --wait, or 255.\n"
                "\n"
                "Example: muster value set model v7 && muster value get model"};

static void on_stalled(void *context, const char *why)
{
    console_say("waiting for %s: %s", (const char *)context, why);
}

static void on_lost(void *context, const char *why)
{
    console_say("lost the lock %s, so the command is stopped%s%s", (const char *)context,
                *why ? ": " : "", why);
    supervised_child_stop();
}

/* One that was stopped in the midst of a renewal is woken to end the command, not to go on. */
static void on_leased(void *context, uint64_t until_ms)
{
    if (!supervised_child_wake_at(until_ms))
        on_lost(context, "its renewal came too late");
}

/* On NULL it has said why, and set the status. The caller closes the lock thread in any case. */
static Wire__Reply *ask(struct lock_thread **lock_thread, const Wire__LockRequest *lock_request,
                        const char *wait, bool local, int *status)
{
    struct error error;
    uint64_t timeout_ms = LOCK_THREAD_FOR_EVER;
    bool late = false;
    if (wait && (!units_duration_ms(wait, &timeout_ms, &error) || !timeout_ms))
        error_format(&error, "--wait %s: give a time above zero, such as 500ms or 10m", wait);
    else
        *lock_thread = lock_thread_open(
            local, &(struct lock_thread_hooks){lock_request->name, on_stalled, on_lost, on_leased},
            &error);
    Wire__Reply *reply =
        *lock_thread ? lock_thread_ask(*lock_thread, lock_request, timeout_ms, &late, &error)
                     : NULL;
    if (!reply) {
        console_say("%s", error.text);
        *status = late ? GAVE_UP : CONSOLE_FAILED;
    }
    return reply;
}

static int run_holding(const Wire__Reply *held, char *const *argv)
{
    struct words environment = {0};
    for (char **variable = environ; *variable; variable++)
        if (!text_begins(*variable, "MUSTER_FENCE=") && !text_begins(*variable, "MUSTER_SEAT="))
            words_add(&environment, *variable);
    words_adopt(&environment, alloc_format("MUSTER_FENCE=%" PRIu64, held->fence));
    words_adopt(&environment, alloc_format("MUSTER_SEAT=%" PRIu32, held->seat));
    const int status = supervised_child_run(argv, environment.items);
    words_free(&environment);
    return status;
}

int command_lock(size_t count, char *const *argv)
{
    const size_t own = flags_count_own(count, argv);
    const char *seats_text = "1", *wait = NULL;
    bool local = false;
    struct flags flags = {
        "lock", .help = &lock_help,
        .list =
            (const struct flag[]){
                {"--seats", "N", "how many may hold it at once (default 1)", .value = &seats_text},
                {"--wait", "TIME", "give up after that long", .value = &wait},
                {"--local", NULL, "lock this machine only, though there is a pool",
                 .given = &local},
                {0},
            },
        .min_operands = 1, .max_operands = own < count ? 1 : FLAGS_MAX_OPERANDS};
    if (!flags_parse(&flags, own, argv))
        return flags.status;
    struct error error;
    uint64_t seats = 0;
    if (own + 1 >= count)
        error_format(&error, "lock needs -- and then a command; see `muster lock --help`");
    else if (!units_count(seats_text, LOCK_REQUEST_MAX_SEATS, &seats, &error) || !seats)
        error_format(&error, "--seats %s: use a number from 1 to %d", seats_text,
                     LOCK_REQUEST_MAX_SEATS);
    if (!seats || seats > LOCK_REQUEST_MAX_SEATS || !supervised_child_split(&error))
        return console_fail(&error);
    const Wire__LockRequest lock_request =
        lock_thread_lock_request(flags.operands[0], (uint32_t)seats);
    struct lock_thread *lock_thread = NULL;
    int status;
    Wire__Reply *held = ask(&lock_thread, &lock_request, wait, local, &status);
    if (held)
        status = run_holding(held, argv + own + 1);
    /* A command may end by itself on waking from a stop that was longer than its lease. */
    if (held && status != SUPERVISED_CHILD_STOPPED && !lock_thread_holds(lock_thread)) {
        console_say("the lease of %s ran out before the command ended", lock_request.name);
        status = SUPERVISED_CHILD_STOPPED;
    }
    lock_thread_close(lock_thread);
    proto_free(held);
    return status == SUPERVISED_CHILD_STOPPED ? LEASE_LOST : status;
}

static int print_value(const char *name, const Wire__Value *value, bool json)
{
    struct buffer text = {0};
    if (value)
        buffer_add(&text, value->data.data, value->data.len);
    if (json) {
        json_t *shown = value ? json_of_data(text.data, text.size) : json_null();
        buffer_clear(&text);
        json_add_line(json_pack("{so so}", "name", json_of_bytes(name), "value", shown), &text);
        const int status = console_print(&text);
        return status || value ? status : NEVER_SET;
    }
    if (!value) {
        console_say("%s was never set", name);
        return NEVER_SET;
    }
    struct buffer line = {0};
    if (isatty(STDOUT_FILENO))
        sanitize_add(&line, text.data, text.size, false);
    else
        buffer_add(&line, text.data, text.size);
    buffer_add_byte(&line, '\n');
    buffer_free(&text);
    return console_print(&line);
}

int command_value(size_t count, char *const *argv)
{
    const char *wait = NULL;
    bool json = false;
    struct flags flags = {
        "value", .help = &value_help,
        .list =
            (const struct flag[]){
                {"--wait", "TIME", "give up after that long", .value = &wait},
                {"--json", NULL, "print the name and the value as JSON", .given = &json},
                {0},
            },
        .min_operands = 2, .max_operands = 3};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    const char *text = flags.operands[2];
    if (strcmp(flags.operands[0], text ? "set" : "get") != 0) {
        console_say("value takes get NAME, or set NAME TEXT; see `muster value --help`");
        return CONSOLE_FAILED;
    }
    Wire__Value value = WIRE__VALUE__INIT;
    value.data = (ProtobufCBinaryData){text ? strlen(text) : 0, proto_borrow(text)};
    const Wire__LockRequest lock_request =
        lock_thread_value_request(flags.operands[1], text ? &value : NULL);
    struct lock_thread *lock_thread = NULL;
    int status = 0;
    Wire__Reply *reply = ask(&lock_thread, &lock_request, wait, false, &status);
    lock_thread_close(lock_thread);
    if (reply && (json || !text))
        status = print_value(lock_request.name, reply->value, json);
    proto_free(reply);
    return status;
}

/* `muster usage` prints how much of the pool each owner has had. */
#include "base/console.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/node_query.h"
#include "client/output/json.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

static const struct flags_help help = {
    .synopsis = "muster usage [--since TIME] [--json]",
    .description = "Prints each owner's slot, CPU and GPU time, their part of the pool's recent "
                   "use, which decides who goes first, and the slots that they hold now.",
    .epilogue = "Example: muster usage --since 7d"};

/* A date stands for its midnight here. */
static bool read_date(const char *text, uint64_t *within_s, struct error *error)
{
    struct tm date = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    const int day = date.tm_mday;
    const time_t then = rest && !*rest ? mktime(&date) : -1, now = time(NULL);
    if (then < 0 || date.tm_mday != day)
        return fail(error, "'%s' is neither a duration such as 7d nor a date such as 2026-01-31",
                    text);
    *within_s = (uint64_t)(now - then);
    return then < now || fail(error, "%s is still to come", text);
}

static bool read_since(const char *text, uint64_t *within_s, struct error *error)
{
    uint64_t duration_ms;
    if (!units_duration_ms(text, &duration_ms, error))
        return read_date(text, within_s, error);
    *within_s = MAX(howmany(duration_ms, 1000), 1);
    return true;
}

static bool add_owners(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    for (size_t i = 0; i < page->n_usages; i++)
        deque_push_back(context, proto_copy(page->usages[i]));
    return true;
}

static int compare_owners(const void *one, const void *other)
{
    const Wire__Usage *left = *(const Wire__Usage *const *)one;
    const Wire__Usage *right = *(const Wire__Usage *const *)other;
    if (left->slot_us != right->slot_us)
        return left->slot_us < right->slot_us ? 1 : -1;
    return strcmp(left->owner, right->owner);
}

/* At least 1, so that it can divide. */
static double sum_recent_us(const struct deque *owners)
{
    double sum = 0;
    for (size_t i = 0; i < owners->count; i++)
        sum += ((const Wire__Usage *)deque_at(owners, i))->recent_us;
    return fmax(sum, 1);
}

static double seconds_of(uint64_t time_us)
{
    return round((double)time_us / 1e3) / 1e3;
}

static void add_array(const struct deque *owners, struct buffer *text)
{
    const double recent_us = sum_recent_us(owners);
    json_t *list = json_array();
    for (size_t i = 0; i < owners->count; i++) {
        const Wire__Usage *usage = deque_at(owners, i);
        json_array_append_new(
            list,
            json_pack("{so sf sf sf sf sf}", "owner", json_of_bytes(usage->owner), "slot_s",
                      seconds_of(usage->slot_us), "cpu_s", seconds_of(usage->cpu_us), "gpu_s",
                      seconds_of(usage->gpu_us), "recent",
                      round(usage->recent_us / recent_us * 1e4) / 1e4, "slots", usage->slots));
    }
    json_add_line(list, text);
}

static void add_time(struct buffer *text, uint64_t time_us)
{
    struct buffer cell = {0};
    text_add_duration(&cell, (uint64_t)round(seconds_of(time_us)));
    buffer_format(text, "%9s  ", cell.data);
    buffer_free(&cell);
}

static void add_table(const struct deque *owners, struct buffer *text)
{
    const double recent_us = sum_recent_us(owners);
    size_t columns = strlen("OWNER  ");
    for (size_t i = 0; i < owners->count; i++)
        columns = MAX(columns, strlen(((const Wire__Usage *)deque_at(owners, i))->owner) + 2);
    buffer_format(text, "%-*sSLOT TIME   CPU TIME   GPU TIME  RECENT  SLOTS NOW\n", (int)columns,
                  "OWNER");
    for (size_t i = 0; i < owners->count; i++) {
        const Wire__Usage *usage = deque_at(owners, i);
        node_query_add_cell(text, usage->owner, columns);
        add_time(text, usage->slot_us);
        add_time(text, usage->cpu_us);
        add_time(text, usage->gpu_us);
        buffer_format(text, "%5.0f%%  %9g\n", 100 * usage->recent_us / recent_us,
                      round(usage->slots * 10) / 10);
    }
}

int command_usage(size_t count, char *const *argv)
{
    bool json = false;
    const char *since = NULL;
    struct flags flags = {
        "usage", .help = &help,
        .list = (const struct flag[]){
            {"--since", "TIME", "count from that long ago, or from a date such as 2026-01-31",
             .value = &since},
            {"--json", NULL, "print JSON", .given = &json},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    struct error error;
    Wire__Request request = session_request(WIRE__REQUEST__KIND__USAGE, 0);
    if (since && !read_since(since, &request.within_s, &error)) {
        error_wrap(&error, "--since: %s", error.text);
        return console_fail(&error);
    }
    struct session session;
    struct deque owners = {0};
    const bool listed = session_open(&session, &error) &&
                        session_browse(&session, request, add_owners, &owners, &error);
    session_close(&session);
    deque_sort(&owners, compare_owners);
    struct buffer text = {0};
    if (listed)
        (json ? add_array : add_table)(&owners, &text);
    deque_free(&owners, proto_free);
    return listed ? console_print(&text) : console_fail(&error);
}

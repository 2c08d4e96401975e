/* `muster remove` deletes ended jobs from a pool, by name or by age. */
#include "base/console.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/job_operand.h"
#include "client/output/json.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "view/task_row.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct flags_help help = {
    .synopsis = "muster remove JOB... [OPTION]...\n"
                "       muster remove --older-than TIME [OPTION]...",
    .description =
        "Deletes ended jobs from the pool with their output and files, which frees the space on "
        "the coordinator and on the workers. If a named job is missing or has not ended, none is "
        "removed. By age, a user removes their own jobs, and an admin everyone's.",
    .epilogue = "Example: muster remove --older-than 30d --dry-run"};

struct removal {
    uint64_t age_ms;
    bool dry_run;
    bool json;
    struct deque jobs; /* their views */
    struct map by_id;
    size_t removed; /* the first so many */
};

static void choose(struct removal *removal, const Wire__JobView *job)
{
    if (map_get(&removal->by_id, job->id))
        return;
    Wire__JobView *kept = proto_new(&wire__job_view__descriptor);
    kept->id = job->id;
    kept->bytes = job->bytes;
    map_put(&removal->by_id, job->id, kept);
    deque_push_back(&removal->jobs, kept);
}

static bool choose_old(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    struct removal *removal = context;
    for (size_t i = 0; i < page->n_jobs; i++)
        if (page->jobs[i]->ended && !page->jobs[i]->hidden &&
            page->jobs[i]->ended_ago_ms >= removal->age_ms)
            choose(removal, page->jobs[i]);
    return true;
}

static bool choose_named(struct removal *removal, struct session *session, const char *name,
                         struct error *error)
{
    Wire__Response *page = session_find_job(session, name, error);
    const Wire__JobView *job = page ? page->jobs[0] : NULL;
    const bool chosen =
        job &&
        (!job->hidden ||
         fail(error, "it belongs to %s", job->owner[0] ? job->owner : "the admins")) &&
        (job->ended || fail(error, "the job has not ended; wait for it, or cancel it"));
    if (chosen)
        choose(removal, job);
    proto_free(page);
    return chosen || fail_wrap(error, "cannot remove %s: %s", name, error->text);
}

static bool remove_chosen(struct removal *removal, struct session *session, struct error *error)
{
    Wire__Steer order = WIRE__STEER__INIT;
    order.action = WIRE__STEER__ACTION__REMOVE;
    for (; removal->removed < removal->jobs.count; removal->removed++) {
        order.job = ((const Wire__JobView *)deque_at(&removal->jobs, removal->removed))->id;
        if (!removal->dry_run && !session_steer(session, &order, error))
            return fail_wrap(error, "cannot remove %" PRIu64 ": %s", order.job, error->text);
    }
    return true;
}

static bool sweep(struct session *session, struct error *error)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__SWEEP, 0);
    Wire__Response *swept = session_ask(session, &request, error);
    const bool done = swept;
    proto_free(swept);
    return done;
}

/* One job that was named is removed in silence. */
static int report(const struct removal *removal, bool is_silent)
{
    struct buffer text = {0};
    json_t *list = json_array();
    uint64_t bytes = 0;
    for (size_t i = 0; i < removal->removed; i++) {
        const Wire__JobView *job = deque_at(&removal->jobs, i);
        bytes += job->bytes;
        if (removal->json)
            json_array_append_new(list,
                                  json_pack("{so sI}", "id", json_sprintf("%" PRIu64, job->id),
                                            "bytes", (json_int_t)job->bytes));
        else if (removal->dry_run)
            buffer_format(&text, "%" PRIu64 "\n", job->id);
    }
    if (removal->json)
        json_add_line(json_incref(list), &text);
    json_decref(list);
    if (!removal->json && (removal->dry_run || !is_silent))
        console_say("%s %zu job%s, of %s", removal->dry_run ? "would remove" : "removed",
                    removal->removed, text_plural(removal->removed), task_row_size(bytes).text);
    return console_print(&text);
}

static int carry_out(struct removal *removal, const struct words *names)
{
    struct session session;
    struct error error;
    bool chosen =
        session_open(&session, &error) &&
        (names->count || session_browse(&session, session_request(WIRE__REQUEST__KIND__JOBS, 0),
                                        choose_old, removal, &error));
    for (size_t i = 0; chosen && i < names->count; i++)
        chosen = choose_named(removal, &session, names->items[i], &error);
    int status = chosen && remove_chosen(removal, &session, &error) ? 0 : console_fail(&error);
    /* Also with nothing removed, since an earlier command may have been interrupted. */
    if (chosen && !removal->dry_run && !session.failed && !sweep(&session, &error))
        status = console_fail(&error);
    session_close(&session);
    const int printed = !status || removal->removed ? report(removal, names->count == 1) : 0;
    return status ? status : printed;
}

static bool check_operands(struct removal *removal, const struct words *names, const char *age,
                           struct error *error)
{
    if (!names->count == !age)
        return fail(error, "remove takes either jobs or --older-than TIME");
    for (size_t i = 0; i < names->count; i++)
        if (!job_operand_check("remove", names->items[i], error))
            return false;
    return !age || units_duration_with_unit_ms(age, &removal->age_ms, error) ||
           fail(error, "--older-than %s: use a duration with its unit, such as 12h or 30d", age);
}

int command_remove(size_t count, char *const *argv)
{
    struct removal removal = {0};
    struct words names = {0};
    const char *age = NULL;
    struct flags flags = {
        "remove", .help = &help, .more_operands = &names,
        .list = (const struct flag[]){
            {"--older-than", "TIME", "the jobs that ended at least that long ago", .value = &age},
            {"--dry-run", NULL, "print their numbers, and remove nothing",
             .given = &removal.dry_run},
            {"--json", NULL, "print their numbers and sizes as JSON", .given = &removal.json},
            {0},
        }};
    struct error error;
    if (flags_parse(&flags, count, argv))
        flags.status = check_operands(&removal, &names, age, &error) ? carry_out(&removal, &names)
                                                                     : console_fail(&error);
    map_free(&removal.by_id, NULL);
    deque_free(&removal.jobs, proto_free);
    words_free(&names);
    return flags.status;
}

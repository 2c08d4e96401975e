#include "view/html_report.h"

#include "base/file.h"
#include "view/chart.h"
#include "view/html.h"
#include "view/html_groups.h"
#include "view/sanitize.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define COUNT(count) sanitize_count(count).text
#define TIME(seconds) sanitize_time(seconds).text

struct html_report {
    struct buffer page;
    const Wire__JobView *job;
    struct profile profile;
};

static struct figure percent(double part, double whole)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", MIN(100 * part / whole, 100));
    return figure;
}

static double slot_time_s(const struct profile *profile)
{
    return (double)profile->lane_count * profile_span_s(profile);
}

static double busy_s(const struct profile *profile)
{
    double sum_s = 0;
    for (size_t i = 0; i < PROFILE_OUTCOMES; i++)
        sum_s += profile->busy_s[i];
    return sum_s;
}

static void add_head(struct html_report *report, const struct view_source *view_source)
{
    const Wire__JobView *job = report->job;
    const time_t started = (time_t)(job->started_unix_us / 1000000);
    struct tm parts;
    char stamp[64];
    strftime(stamp, sizeof stamp, "%F %R %Z", localtime_r(&started, &parts));
    char *name = view_source->ledger ? alloc_string("Local run")
                                     : alloc_format("Job %" PRIu64 "%s%s", job->id,
                                                    job->name[0] ? " " : "", job->name);
    html_add(&report->page,
             "<!doctype html>\n<html lang=en><meta charset=utf-8>"
             "<meta http-equiv=Content-Security-Policy"
             " content=\"default-src 'none'; style-src 'unsafe-inline'\">"
             "<meta name=viewport content='width=device-width'><title>$: Muster report</title>",
             name);
    buffer_format(&report->page, "<style>%s</style>\n", html_style());
    html_add(&report->page,
             "<body class=report><header><h1>muster</h1><span class=muted>report</span></header>"
             "<main><section class=wide><h2>$ <span class=pill data-state=$>$</span></h2>"
             "<pre>$</pre><p class=muted>Started $ in $</p><p class=bad>$</p></section>\n",
             name, view_source_state(view_source, job), view_source_state(view_source, job),
             job->command, stamp, job->directory, job->trouble);
    free(name);
}

static void add_tile(struct html_report *report, const char *name, const char *value,
                     const char *note, const char *unit)
{
    html_add(&report->page,
             "<section class=tile><h3>$</h3><b>$</b><p class=muted>$ $</p></section>", name, value,
             note, unit);
}

static void add_tiles(struct html_report *report)
{
    const Wire__JobView *job = report->job;
    const struct profile *profile = &report->profile;
    html_add(&report->page, "<div class='tiles wide'>");
    struct buffer note = {0};
    if (job->reused)
        buffer_format(&note, "with %s reused; ", COUNT(job->reused));
    buffer_add_text(&note, "of");
    add_tile(report, "Tasks done", COUNT(job->done), note.data, COUNT(job->total));
    buffer_clear(&note);
    if (job->cancelled)
        buffer_format(&note, "with %s cancelled; ", COUNT(job->cancelled));
    if (job->blocked)
        buffer_format(&note, "with %s blocked; ", COUNT(job->blocked));
    buffer_add_text(&note, COUNT(job->total - job->done - job->failed));
    add_tile(report, "Tasks failed", COUNT(job->failed), note.data, "unfinished");
    buffer_free(&note);
    if (profile->run_count) {
        add_tile(report, "Elapsed", TIME(profile_span_s(profile)), "after a wait of",
                 TIME(profile->first_s));
        add_tile(report, "Work", TIME(busy_s(profile)), COUNT(profile->run_count),
                 profile->run_count == 1 ? "attempt" : "attempts");
        add_tile(report, "Use of slots", percent(busy_s(profile), slot_time_s(profile)).text,
                 COUNT(profile->lane_count), profile->lane_count == 1 ? "slot" : "slots");
    }
    html_add(&report->page, "</div>\n");
}

static void add_timeline(struct html_report *report)
{
    static const char key[] = "<span><i class='swatch $'></i>$</span>";
    struct buffer *page = &report->page;
    const bool shaded = report->profile.run_count > CHART_MAX_DRAWN_RUNS;
    html_add(page, "<section class=wide><h2>Timeline by slot</h2><div class=timeline tabindex=0>");
    chart_timeline(page, &report->profile);
    html_add(page, "</div><p class='legend muted'>");
    if (shaded || !report->job->n_stages)
        html_add(page, key, "c0", shaded ? "busy; paler for part of the time" : "done");
    for (size_t i = 0; !shaded && i < report->job->n_stages; i++)
        html_add(page, key, chart_colour(PROFILE_DONE, i), report->job->stages[i]->stage);
    html_add(page, key, "bad", "failed");
    if (!shaded)
        html_add(page, key, "warn", "to be tried again");
    if (!shaded && report->profile.busy_s[PROFILE_CANCELLED] > 0)
        html_add(page, key, chart_colour(PROFILE_CANCELLED, 0), "cancelled");
    if (!shaded && report->profile.busy_s[PROFILE_RUNNING] > 0)
        html_add(page, key, "unended", "still running");
    html_add(page, "</p></section>\n");
}

static void add_budget(struct html_report *report)
{
    const struct profile *profile = &report->profile;
    double early_s = 0, late_s = 0;
    for (size_t i = 0; i < profile->lane_count; i++) {
        early_s += profile->lanes[i]->first_s - profile->first_s;
        late_s += profile->last_s - profile->lanes[i]->last_s;
    }
    const double whole_s = MAX(slot_time_s(profile), busy_s(profile) + early_s + late_s);
    const struct {
        const char *colour, *name;
        double seconds;
        bool is_rare; /* and listed only if there is any */
    } parts[] = {
        {"c0", "Tasks that succeeded", profile->busy_s[PROFILE_DONE], false},
        {"bad", "Tasks that failed", profile->busy_s[PROFILE_FAILED], false},
        {"warn", "Attempts to be tried again", profile->busy_s[PROFILE_REPEATED], false},
        {"cancelled", "Attempts that were cancelled", profile->busy_s[PROFILE_CANCELLED], true},
        {"unended", "Attempts still running", profile->busy_s[PROFILE_RUNNING], true},
        {"c1", "Before a slot's first task", early_s, false},
        {"muted", "Between tasks", whole_s - busy_s(profile) - early_s - late_s, false},
        {"c2", "Waiting for the last tasks", late_s, false}};
    html_add(&report->page, "<section><h2>Where the time went</h2><div class='bar thick'>");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        html_add(&report->page, "<i class=$ style='width:$'></i>", parts[i].colour,
                 percent(MAX(parts[i].seconds, 0), whole_s).text);
    html_add(&report->page, "</div><table>");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!parts[i].is_rare || parts[i].seconds > 0)
            html_add(&report->page, "<tr><td><i class='swatch $'></i>$<td class=n>$<td class=n>$",
                     parts[i].colour, parts[i].name,
                     TIME(parts[i].seconds < 1e-6 ? 0 : parts[i].seconds),
                     percent(MAX(parts[i].seconds, 0), whole_s).text);
    html_add(&report->page, "</table></section>\n");
}

static void add_spread(struct html_report *report)
{
    static const double shares[] = {0, 0.5, 0.9, 0.99, 1};
    html_add(&report->page, "<section><h2>Spread of task times</h2>");
    chart_spread(&report->page, &report->profile);
    html_add(&report->page, "<table><tr><th class=n>Shortest<th class=n>Median<th class=n>90%"
                            "<th class=n>99%<th class=n>Longest<tr>");
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        html_add(&report->page, "<td class=n>$",
                 TIME(profile_quantile(&report->profile, shares[i])));
    html_add(&report->page, "</table></section>\n");
}

static void add_nodes(struct html_report *report)
{
    const struct profile *profile = &report->profile;
    html_add(
        &report->page,
        "<section><h2>Attempts on each node</h2><div class=scroll><table><tr><th>Node<th class=n>"
        "Slots<th class=n>Done<th class=n>Failed<th class=n>Retried<th class=n>Mean<th class=n "
        "colspan=2>Busy");
    for (size_t i = 0; i < profile->lane_count; i += profile->lanes[i]->node->slots.count) {
        const struct profile_node *node = profile->lanes[i]->node;
        uint64_t runs = 0;
        for (size_t k = 0; k < PROFILE_OUTCOMES; k++)
            runs += node->runs[k];
        const struct figure use =
            percent(node->busy_s, (double)node->slots.count * profile_span_s(profile));
        html_add(&report->page,
                 "<tr><td class=name>$<td class=n>$<td class=n>$<td class=n>$<td class=n>$<td "
                 "class=n>$<td class=gauge>"
                 "<div class=bar><i class=c0 style='width:$'></i></div><td class=n>$",
                 node->name, COUNT(node->slots.count), COUNT(node->runs[PROFILE_DONE]),
                 COUNT(node->runs[PROFILE_FAILED]), COUNT(node->runs[PROFILE_REPEATED]),
                 TIME(node->busy_s / (double)runs), use.text, use.text);
    }
    html_add(&report->page, "</table></div></section>\n");
}

static void add_stragglers(struct html_report *report)
{
    const struct profile *profile = &report->profile;
    const double median_s = MAX(profile_quantile(profile, 0.5), 1e-6);
    html_add(
        &report->page,
        "<section><h2>Stragglers</h2><div class=scroll><table><tr><th>Task<th>Arguments<th>Node"
        "<th class=n>Time<th class=n>Of median");
    for (size_t i = 0; i < profile->straggler_count; i++) {
        const struct profile_run *run = &profile->stragglers[i].run;
        html_add(
            &report->page,
            "<tr><td><i class='swatch $'></i>$ $<td><code>$</code><td class=name>$<td class=n>$",
            chart_colour(run->outcome, run->stage),
            report->job->n_stages ? report->job->stages[run->stage]->stage : "", COUNT(run->seq),
            json_string_value(profile->stragglers[i].args), run->lane->node->name,
            TIME(run->length_s));
        buffer_format(&report->page, "<td class=n>%.1f&times;", run->length_s / median_s);
    }
    html_add(&report->page, "</table></div></section>\n");
}

bool html_report_write(struct view_source *view_source, const Wire__JobView *job, int fd,
                       struct error *error)
{
    struct html_report report = {.job = job};
    bool written = profile_read(&report.profile, view_source, job, error);
    if (written) {
        add_head(&report, view_source);
        add_tiles(&report);
        if (report.profile.run_count) {
            add_timeline(&report);
            add_budget(&report);
            if (report.profile.ended_count)
                add_spread(&report);
            add_nodes(&report);
            if (report.profile.ended_count)
                add_stragglers(&report);
            usage_add_section(&report.page, job, report.profile.usages);
        }
        written = html_groups_add(&report.page, view_source, job->id, error);
        html_add(&report.page, "</main></html>\n");
    }
    written = written && (file_write_all(fd, report.page.data, report.page.size) ||
                          fail_errno(error, "cannot write the report"));
    profile_free(&report.profile);
    buffer_free(&report.page);
    return written;
}

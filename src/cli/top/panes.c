#include "cli/top/panes.h"

#include "base/text.h"
#include "view/sanitize.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { WIDE_COLUMNS = 110, OUTPUT_ROWS = 6, MAX_NAME_COLUMNS = 40, SLOT_COLUMNS = 8 };

const char *panes_style_of(const char *state)
{
    static const char *const styles[][2] = {
        {"running", STYLE_CYAN},       {"done", STYLE_GREEN},      {"ready", STYLE_GREEN},
        {"failed", STYLE_RED},         {"halted", STYLE_RED},      {"lost", STYLE_RED},
        {"quarantined", STYLE_RED},    {"waiting", STYLE_YELLOW},  {"paused", STYLE_YELLOW},
        {"owner-busy", STYLE_MAGENTA}, {"draining", STYLE_YELLOW}, {"reused", STYLE_GREEN}};
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (strcmp(state, styles[i][0]) == 0)
            return styles[i][1];
    return STYLE_DIM;
}

static void draw_bar(struct screen *screen, const char *style, uint64_t good, uint64_t bad,
                     uint64_t total, size_t columns)
{
    const double each = (double)columns / (double)MAX(MAX(total, good + bad), 1);
    const size_t red = MIN((size_t)ceil((double)bad * each), columns);
    const size_t full = MIN(MAX((size_t)((double)(good + bad) * each + 1e-9), red), columns);
    const bool unicode = screen_is_unicode();
    screen_repeat(screen, style, unicode ? "━" : "#", full - red);
    screen_repeat(screen, STYLE_RED, unicode ? "━" : "x", red);
    screen_repeat(screen, STYLE_DIM, unicode ? "─" : ".", columns - full);
}

void panes_draw_summary(struct screen *screen, const json_t *live_view, struct words *rows)
{
    static const char *const levels[][8] = {{"_", ".", "-", "-", "=", "=", "#", "#"},
                                            {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    const json_t *totals = json_object_get(live_view, "totals");
    const uint64_t nodes = sanitize_count_at(totals, "nodes");
    const uint64_t jobs = sanitize_count_at(totals, "open_jobs");
    const uint64_t left = sanitize_count_at(totals, "tasks_left");
    screen_print(screen, STYLE_BOLD, "muster");
    screen_print(screen, STYLE_PLAIN,
                 "  %" PRIu64 " node%s, %" PRIu64 " of %" PRIu64 " slots busy, %" PRIu64
                 " open job%s of %s, %s task%s left",
                 nodes, text_plural(nodes), sanitize_count_at(totals, "running"),
                 sanitize_count_at(totals, "slots"), jobs, text_plural(jobs),
                 sanitize_count(sanitize_count_at(totals, "all_jobs")).text,
                 sanitize_count(left).text, text_plural(left));
    screen_end_row(screen, rows);

    screen_print(screen, STYLE_BOLD, "%.1f tasks/s  ",
                 json_number_value(json_object_get(totals, "rate")));
    const json_t *seconds = json_object_get(live_view, "throughput");
    const size_t end = json_array_size(seconds);
    const size_t first = end - MIN(MIN(screen->columns - screen->used, 60), end);
    double most = 1;
    for (size_t i = first; i < end; i++)
        most = MAX(most, json_number_value(json_array_get(seconds, i)));
    for (size_t i = first; i < end; i++) {
        const double count = MAX(json_number_value(json_array_get(seconds, i)), 0);
        screen_repeat(screen, count > 0 ? STYLE_CYAN : STYLE_DIM,
                      levels[screen_is_unicode()][(size_t)ceil(count / most * 7)], 1);
    }
    screen_end_row(screen, rows);
}

static size_t bar_columns(const struct screen *screen)
{
    return screen->columns < WIDE_COLUMNS ? 8 : 20;
}

void panes_begin_item(struct screen *screen, struct pane *pane, size_t index)
{
    if (index == pane->chosen) {
        pane->chosen_row = pane->rows.count;
        pane->chosen_rows = 1;
    }
    screen_cell(screen, "1;36", index == pane->chosen && pane->focused ? ">" : "", 2);
}

static void draw_progress(struct screen *screen, const json_t *job)
{
    const char *state = sanitize_text_at(job, "state");
    const uint64_t done = sanitize_count_at(job, "done"), failed = sanitize_count_at(job, "failed");
    const uint64_t total = sanitize_count_at(job, "total");
    const char *more = json_is_true(json_object_get(job, "sealed")) ? "" : "+";
    screen_cell(screen, panes_style_of(state), state, 10);
    draw_bar(screen, STYLE_GREEN, done, failed, total, bar_columns(screen));
    char *counts = alloc_format("%" PRIu64 "/%" PRIu64 "%s", done + failed, total, more);
    screen_print(screen, STYLE_PLAIN, " %15s", counts);
    free(counts);
    screen_print(screen, failed ? STYLE_RED : STYLE_DIM, " %6" PRIu64, failed);
    screen_print(screen, STYLE_PLAIN, " %4" PRIu64, sanitize_count_at(job, "running"));
    if (screen->columns >= WIDE_COLUMNS)
        screen_print(screen, STYLE_PLAIN, " %8.1f",
                     json_number_value(json_object_get(job, "rate")));
    struct buffer left = {0};
    if (sanitize_count_at(job, "estimate_s")) {
        text_add_duration(&left, sanitize_count_at(job, "estimate_s"));
        buffer_add_text(&left, more);
    }
    screen_print(screen, STYLE_PLAIN, " %7s  ", left.size ? left.data : "-");
    buffer_free(&left);
}

static void draw_note(struct screen *screen, struct pane *pane, const char *style, const char *text)
{
    screen_print(screen, style, "%8s%s", "", text);
    screen_end_row(screen, &pane->rows);
}

static void draw_job(struct screen *screen, const json_t *job, struct pane *pane)
{
    screen_print(screen, STYLE_BOLD, "%-5" PRIu64 " ", sanitize_count_at(job, "id"));
    draw_progress(screen, job);
    if (sanitize_count_at(job, "reused"))
        screen_print(screen, STYLE_GREEN, "%" PRIu64 " reused  ", sanitize_count_at(job, "reused"));
    if (json_is_true(json_object_get(job, "foreign")))
        screen_print(screen, STYLE_DIM, "(%s) ", sanitize_text_at(job, "owner"));
    if (*sanitize_text_at(job, "name"))
        screen_print(screen, STYLE_BOLD, "%s: ", sanitize_text_at(job, "name"));
    screen_print(screen, STYLE_PLAIN, "%s", sanitize_text_at(job, "command"));
    screen_end_row(screen, &pane->rows);
    const json_t *stages = json_object_get(job, "stages"),
                 *reasons = json_object_get(job, "reasons");
    for (size_t i = 0; !json_is_true(json_object_get(job, "ended")) && i < json_array_size(stages);
         i++) {
        screen_cell(screen, STYLE_PLAIN, "", 8);
        draw_progress(screen, json_array_get(stages, i));
        screen_print(screen, STYLE_DIM, "stage %s",
                     sanitize_text_at(json_array_get(stages, i), "name"));
        screen_end_row(screen, &pane->rows);
    }
    const char *style = json_is_true(json_object_get(job, "hopeless")) ? STYLE_RED
                        : sanitize_count_at(job, "running")            ? STYLE_DIM
                                                                       : STYLE_YELLOW;
    for (size_t i = 0; i < json_array_size(reasons); i++)
        draw_note(screen, pane, style, json_string_value(json_array_get(reasons, i)));
    if (*sanitize_text_at(job, "trouble"))
        draw_note(screen, pane, STYLE_RED, sanitize_text_at(job, "trouble"));
}

static const char *heading_style(const struct pane *pane)
{
    return pane->focused ? "1;36" : STYLE_BOLD;
}

static void draw_jobs(struct screen *screen, const json_t *jobs, struct pane *pane)
{
    screen_print(screen, heading_style(pane), "  %-6s%-10s%-*s %15s %6s %4s%s %7s  %s", "JOB",
                 "STATE", (int)bar_columns(screen), "PROGRESS", "TASKS", "FAILED", "RUN",
                 screen->columns < WIDE_COLUMNS ? "" : "  TASKS/S", "LEFT", "COMMAND");
    screen_end_row(screen, &pane->rows);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        panes_begin_item(screen, pane, i);
        draw_job(screen, json_array_get(jobs, i), pane);
        if (i == pane->chosen)
            pane->chosen_rows = pane->rows.count - pane->chosen_row;
    }
    if (jobs && !json_array_size(jobs))
        draw_note(screen, pane, STYLE_DIM, "no jobs here; `muster submit` gives the pool one");
}

static void draw_nodes(struct screen *screen, const json_t *nodes, struct pane *pane)
{
    size_t columns = 16;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        columns = MAX(columns, strlen(sanitize_text_at(node, "branches")) +
                                   strlen(sanitize_text_at(node, "name")) + 2);
    }
    columns = MIN(columns, MAX_NAME_COLUMNS);
    screen_print(screen, heading_style(pane), "  %-*s%-13s%-*s%s", (int)columns, "NODE", "STATE",
                 SLOT_COLUMNS + 10, "SLOTS", "OWNER");
    screen_end_row(screen, &pane->rows);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *state = sanitize_text_at(node, "state"),
                   *branches = sanitize_text_at(node, "branches");
        const uint64_t running = sanitize_count_at(node, "running");
        const uint64_t slots = sanitize_count_at(node, "slots");
        const size_t indent = MIN(strlen(branches), columns / 2);
        panes_begin_item(screen, pane, i);
        screen_print(screen, STYLE_DIM, "%s", branches + strlen(branches) - indent);
        char *name = sanitize_shorten(sanitize_text_at(node, "name"), columns - indent - 1);
        screen_cell(screen, STYLE_PLAIN, name, columns - indent - 1);
        free(name);
        screen_print(screen, panes_style_of(state), " %-13s", state);
        draw_bar(screen, STYLE_CYAN, running, 0, slots, SLOT_COLUMNS);
        screen_print(screen, STYLE_PLAIN, " %3" PRIu64 "/%-4" PRIu64 " %-8s ", running, slots,
                     sanitize_text_at(node, "account"));
        if (json_is_false(json_object_get(node, "linked")) && strcmp(state, "lost") != 0)
            screen_print(screen, STYLE_YELLOW, "out of touch ");
        screen_print(screen, panes_style_of(state), "%s", sanitize_text_at(node, "reason"));
        screen_end_row(screen, &pane->rows);
    }
}

static void draw_output(struct screen *screen, const char *text, struct pane *pane)
{
    size_t lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n' || !at[1];
    for (; lines; lines--) {
        const size_t size = strcspn(text, "\n");
        if (lines <= OUTPUT_ROWS) {
            screen_print(screen, STYLE_DIM, "      | ");
            screen_print(screen, STYLE_PLAIN, "%.*s", (int)size, text);
            screen_end_row(screen, &pane->rows);
        }
        text += size + 1;
    }
}

static void draw_example(struct screen *screen, const json_t *example, bool is_dispute,
                         struct pane *pane)
{
    const json_t *voters = json_object_get(example, "voters");
    screen_print(screen, STYLE_DIM, "    task %" PRIu64 " (%s)", sanitize_count_at(example, "seq"),
                 sanitize_text_at(example, "args"));
    if (!is_dispute && *sanitize_text_at(example, "node"))
        screen_print(screen, STYLE_DIM, " on %s", sanitize_text_at(example, "node"));
    for (size_t i = 0; is_dispute && i < json_array_size(voters); i++)
        screen_print(screen, STYLE_DIM, "%s%s", i ? ", " : ": accepted from ",
                     json_string_value(json_array_get(voters, i)));
    if (*sanitize_text_at(example, "trouble"))
        screen_print(screen, STYLE_DIM, ": %s", sanitize_text_at(example, "trouble"));
    screen_end_row(screen, &pane->rows);
    const char *err = sanitize_text_at(example, "stderr");
    if (!is_dispute)
        draw_output(screen, *err ? err : sanitize_text_at(example, "stdout"), pane);
}

/* Out of focus, each group has one example, so that more groups fit. */
static void draw_groups(struct screen *screen, const json_t *groups, bool are_disputes,
                        struct pane *pane)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const json_t *examples = json_object_get(group, "examples");
        const uint64_t count = sanitize_count_at(group, "count");
        screen_print(screen, are_disputes ? STYLE_MAGENTA : STYLE_RED, "  %s task%s: %s",
                     sanitize_count(count).text, text_plural(count),
                     sanitize_text_at(group, "cause"));
        if (*sanitize_text_at(group, "stage"))
            screen_print(screen, STYLE_DIM, "  in stage %s", sanitize_text_at(group, "stage"));
        screen_end_row(screen, &pane->rows);
        const size_t shown = MIN(json_array_size(examples), pane->focused ? SIZE_MAX : 1);
        for (size_t k = 0; k < shown; k++)
            draw_example(screen, json_array_get(examples, k), are_disputes, pane);
        if (shown && count > shown) {
            screen_print(screen, STYLE_DIM, "    and %s more", sanitize_count(count - shown).text);
            screen_end_row(screen, &pane->rows);
        }
    }
}

static void draw_detail(struct screen *screen, const json_t *live_view, struct pane *pane)
{
    const json_t *detail = json_object_get(live_view, "detail");
    if (*sanitize_text_at(live_view, "missing")) {
        screen_print(screen, STYLE_YELLOW, "  %s", sanitize_text_at(live_view, "missing"));
        screen_end_row(screen, &pane->rows);
    }
    if (!json_is_object(detail))
        return;
    screen_print(screen, heading_style(pane), "  FAILURES AND DISPUTED VOTES OF JOB %" PRIu64,
                 sanitize_count_at(detail, "job"));
    screen_end_row(screen, &pane->rows);
    draw_groups(screen, json_object_get(detail, "failures"), false, pane);
    draw_groups(screen, json_object_get(detail, "disputes"), true, pane);
    if (pane->rows.count == 1) {
        screen_print(screen, STYLE_DIM, "  none");
        screen_end_row(screen, &pane->rows);
    }
}

void panes_draw(struct screen *screen, const json_t *live_view, const json_t *jobs,
                struct pane panes[PANE_COUNT])
{
    draw_jobs(screen, jobs, &panes[PANE_JOBS]);
    draw_nodes(screen, json_object_get(live_view, "nodes"), &panes[PANE_NODES]);
    draw_detail(screen, live_view, &panes[PANE_DETAIL]);
}

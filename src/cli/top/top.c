/* `muster top` shows a pool live in the terminal, and lets the user steer its jobs and nodes. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/top/panes.h"
#include "cli/top/terminal.h"
#include "client/output/json.h"
#include "client/pool/pool_job.h"
#include "host/clock.h"
#include "spec/options/flags.h"
#include "view/live_view.h"
#include "view/sanitize.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { REFRESH_MS = 1000, PAGE_ITEMS = 10, UNBOUNDED_COLUMNS = 4096 };

static const struct flags_help help = {
    .synopsis = "muster top [JOB] [--once] [--json]",
    .description =
        "Shows the pool live: its jobs and why they wait, its nodes, its throughput, and one job's "
        "failures and disputed votes. Tab changes the pane, and the arrows choose a job or a node. "
        "p pauses or resumes, c cancels, r retries, d drains or undrains, and q quits.",
    .epilogue = "Example: muster top 12"};

struct top {
    struct view_source view_source;
    json_t *live_view;
    uint64_t due_ms;
    /* The choice is kept by name and not by row, so that a key never acts on something that has
     * moved under the cursor. */
    uint64_t job;
    char *node;
    enum pane_kind focus;
    size_t scrolled[PANE_COUNT];
    uint64_t to_cancel;  /* the job that y would cancel */
    struct error notice; /* until the next key */
    struct error outage; /* until the next live view */
};

static const json_t *items_of(const struct top *top, enum pane_kind kind)
{
    return json_object_get(top->live_view, kind == PANE_JOBS ? "jobs" : "nodes");
}

/* SIZE_MAX if it is not listed. */
static size_t find_chosen(const struct top *top, enum pane_kind kind)
{
    for (size_t i = 0; i < json_array_size(items_of(top, kind)); i++) {
        const json_t *item = json_array_get(items_of(top, kind), i);
        if (kind == PANE_JOBS ? sanitize_count_at(item, "id") == top->job
                              : top->node && strcmp(sanitize_text_at(item, "name"), top->node) == 0)
            return i;
    }
    return SIZE_MAX;
}

static bool refresh(struct top *top)
{
    json_t *live_view = live_view_take(&top->view_source, top->job, &top->outage);
    top->due_ms = clock_steady_ms() + REFRESH_MS;
    if (!live_view)
        return false;
    top->outage.text[0] = '\0';
    json_decref(top->live_view);
    top->live_view = live_view;
    if (!top->job)
        top->job = sanitize_count_at(json_object_get(live_view, "detail"), "job");
    return true;
}

static void move(struct top *top, long steps)
{
    if (top->focus == PANE_DETAIL) {
        top->scrolled[PANE_DETAIL] = (size_t)MAX((long)top->scrolled[PANE_DETAIL] + steps, 0);
        return;
    }
    const json_t *items = items_of(top, top->focus);
    const size_t from = find_chosen(top, top->focus);
    const long to =
        from == SIZE_MAX ? 0 : MIN((long)from + steps, (long)json_array_size(items) - 1);
    const json_t *item = json_array_get(items, (size_t)MAX(to, 0));
    if (top->focus == PANE_JOBS) {
        top->job = sanitize_count_at(item, "id");
        top->scrolled[PANE_DETAIL] = top->due_ms = 0;
    } else {
        free(top->node);
        top->node = alloc_string(sanitize_text_at(item, "name"));
    }
}

static void steer(struct top *top, const char *action, const char *target)
{
    struct error error;
    struct buffer note = {0};
    if (view_source_steer(&top->view_source, action, target, &note, &error))
        error_format(&top->notice, "%s %s: %s", action, target, note.data);
    else
        error_format(&top->notice, "cannot %s %s: %s", action, target, error.text);
    buffer_free(&note);
    top->due_ms = 0;
}

static void steer_job(struct top *top, const char *action, uint64_t job)
{
    char *target = alloc_format("%" PRIu64, job);
    steer(top, action, target);
    free(target);
}

static bool chosen_is(const struct top *top, enum pane_kind kind, const char *state)
{
    const json_t *item = json_array_get(items_of(top, kind), find_chosen(top, kind));
    return strcmp(sanitize_text_at(item, "state"), state) == 0;
}

static void handle_key(struct top *top, int key)
{
    const uint64_t to_cancel = top->to_cancel;
    const bool on_job = top->job && top->focus != PANE_NODES;
    top->to_cancel = 0;
    top->notice.text[0] = '\0';
    if (to_cancel) {
        if (key == 'y')
            steer_job(top, "cancel", to_cancel);
    } else if (key == '\t') {
        top->focus = (top->focus + 1) % PANE_COUNT;
        move(top, 0);
    } else if (key == TERMINAL_UP || key == 'k' || key == TERMINAL_PAGE_UP) {
        move(top, key == TERMINAL_PAGE_UP ? -PAGE_ITEMS : -1);
    } else if (key == TERMINAL_DOWN || key == 'j' || key == TERMINAL_PAGE_DOWN) {
        move(top, key == TERMINAL_PAGE_DOWN ? PAGE_ITEMS : 1);
    } else if (key == 'p' && on_job) {
        steer_job(top, chosen_is(top, PANE_JOBS, "paused") ? "resume" : "pause", top->job);
    } else if (key == 'r' && on_job) {
        steer_job(top, "retry", top->job);
    } else if (key == 'c' && on_job) {
        top->to_cancel = top->job;
        error_format(&top->notice, "Cancel job %" PRIu64 " and kill its tasks? y/n", top->job);
    } else if (key == 'd' && top->focus == PANE_NODES) {
        steer(top, chosen_is(top, PANE_NODES, "draining") ? "undrain" : "drain", top->node);
    }
}

/* Rows go round, twice to the pane in focus, until each has all that it needs. */
static void share_rows(const struct pane *panes, size_t room, size_t *heights)
{
    for (size_t before = 0; room && room != before;) {
        before = room;
        for (size_t i = 0; i < PANE_COUNT; i++)
            for (int turns = 1 + panes[i].focused; turns; turns--)
                if (room && heights[i] < panes[i].rows.count)
                    heights[i]++, room--;
    }
}

static void add_pane(struct screen *screen, const struct pane *pane, size_t height,
                     size_t *scrolled, struct words *rows)
{
    if (!height)
        return;
    const size_t count = pane->rows.count - 1;
    const bool cut = height <= count && height > 2;
    const size_t shown = height - 1 - cut;
    if (pane->chosen_rows) {
        const size_t end = pane->chosen_row - 1 + pane->chosen_rows;
        *scrolled = MIN(MAX(*scrolled, end - MIN(end, shown)), pane->chosen_row - 1);
    }
    *scrolled = MIN(*scrolled, count - shown);
    words_add(rows, "");
    words_add(rows, pane->rows.items[0]);
    for (size_t i = 1; i <= shown; i++)
        words_add(rows, pane->rows.items[*scrolled + i]);
    if (cut) {
        screen_print(screen, STYLE_DIM, "  (rows %zu to %zu of %zu)", *scrolled + 1,
                     *scrolled + shown, count);
        screen_end_row(screen, rows);
    }
}

static void add_footer(const struct top *top, struct screen *screen, struct words *rows)
{
    const char *news = top->notice.text[0] ? top->notice.text : top->outage.text;
    struct buffer text = {0};
    sanitize_add(&text, news, strlen(news), false);
    if (text.size)
        screen_print(screen, "1;33", "%s", text.data);
    else
        screen_print(screen, STYLE_DIM, "tab next pane  up/down move  %s  q quit",
                     top->focus == PANE_NODES ? "d drain/undrain"
                                              : "p pause/resume  c cancel  r retry");
    buffer_free(&text);
    screen_end_row(screen, rows);
}

/* With a height of 0, it has every row, and no cursor. */
static void compose(struct top *top, struct screen *screen, size_t height, struct words *rows)
{
    struct pane panes[PANE_COUNT] = {[PANE_JOBS].chosen = find_chosen(top, PANE_JOBS),
                                     [PANE_NODES].chosen = find_chosen(top, PANE_NODES)};
    panes[top->focus].focused = height;
    panes_draw_summary(screen, top->live_view, rows);
    panes_draw(screen, top->live_view, panes);
    const size_t frame = rows->count + PANE_COUNT + 1;
    size_t heights[PANE_COUNT] = {0};
    share_rows(panes, height ? height - MIN(height, frame) : SIZE_MAX, heights);
    for (size_t i = 0; i < PANE_COUNT; i++) {
        add_pane(screen, &panes[i], heights[i], &top->scrolled[i], rows);
        words_free(&panes[i].rows);
    }
    while (rows->count + 1 < height)
        words_add(rows, "");
    if (height)
        add_footer(top, screen, rows);
}

static void watch(struct top *top)
{
    const char *no_colour = getenv("NO_COLOR");
    struct screen screen = {.colour = !no_colour || !*no_colour};
    terminal_open();
    for (int key = 0; key != 'q' && key != TERMINAL_GONE;) {
        if (key && key != TERMINAL_NOTHING)
            handle_key(top, key);
        if (clock_steady_ms() >= top->due_ms)
            refresh(top);
        size_t height;
        struct words rows = {0};
        terminal_measure(&height, &screen.columns);
        compose(top, &screen, height, &rows);
        terminal_show(&rows);
        words_free(&rows);
        const uint64_t now_ms = clock_steady_ms();
        key = terminal_read_key(top->due_ms - MIN(top->due_ms, now_ms));
    }
    terminal_restore();
}

static int print_once(struct top *top, bool json)
{
    struct buffer text = {0};
    struct words rows = {0};
    if (json)
        json_add_line(json_incref(top->live_view), &text);
    else
        compose(top, &(struct screen){.columns = UNBOUNDED_COLUMNS}, 0, &rows);
    for (size_t i = 0; i < rows.count; i++)
        buffer_format(&text, "%s\n", rows.items[i]);
    words_free(&rows);
    signal(SIGPIPE, SIG_DFL);
    const int status = console_print(&text);
    signal(SIGPIPE, SIG_IGN);
    return status;
}

int command_top(size_t count, char *const *argv)
{
    bool once = false, json = false;
    struct flags flags = {
        "top", .help = &help, .max_operands = 1,
        .list = (const struct flag[]){
            {"--once", NULL, "print it all once, as happens anyway without a terminal",
             .given = &once},
            {"--json", NULL, "print it once, as JSON", .given = &json},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    struct top top = {0};
    const char *name = flags.operands[0], *kind = getenv("TERM");
    signal(SIGPIPE, SIG_IGN);
    setlocale(LC_CTYPE, "");
    const bool named = !name || pool_job_parse_id(name, &top.job);
    int status = 0;
    if (named && !refresh(&top)) {
        status = console_fail(&top.outage);
    } else if (!named ||
               top.job != sanitize_count_at(json_object_get(top.live_view, "detail"), "job")) {
        console_say("the pool has no job '%s'; `muster status` lists them", name);
        status = CONSOLE_FAILED;
    } else if (once || json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !kind ||
               strcmp(kind, "dumb") == 0) {
        status = print_once(&top, json);
    } else {
        watch(&top);
    }
    view_source_close(&top.view_source);
    json_decref(top.live_view);
    free(top.node);
    return status;
}

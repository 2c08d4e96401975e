/* `muster top` shows a pool live in the terminal, and lets the user steer its jobs and nodes. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/top/layout.h"
#include "cli/top/panes.h"
#include "cli/top/task_screen.h"
#include "cli/top/terminal.h"
#include "client/output/json.h"
#include "host/clock.h"
#include "spec/options/flags.h"
#include "view/live_view.h"
#include "view/sanitize.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    REFRESH_MS = 1000,
    REPEAT_MS = 500, /* a key that comes again this soon after its order is taken for a bounce */
    UNBOUNDED_COLUMNS = 4096,
};

static const struct flags_help help = {
    .synopsis = "muster top [JOB] [--once] [--json]",
    .description =
        "Shows the pool live: its jobs and why they wait, its nodes, its throughput, and one job's "
        "failures and disputed votes. Tab changes the pane, and the arrows choose a job or a node. "
        "Enter opens a job into its tasks, and a task into its output; Escape goes back. a lists "
        "all jobs, and / searches. "
        "p pauses or resumes, c cancels, r retries, d drains or undrains, and q quits.",
    .epilogue = "Example: muster top 12"};

struct top {
    struct view_source view_source;
    json_t *live_view;
    uint64_t taken_ms; /* when that was */
    uint64_t due_ms;
    bool lists_all; /* the jobs are a page of job_pager */
    struct pager job_pager;
    struct task_screen task_screen;
    size_t tasks_scrolled;
    int order_key; /* that last gave an order, and when */
    uint64_t order_ms;
    /* The choice is kept by name and not by row, so that a key never acts on something that has
     * moved under the cursor. */
    uint64_t job;
    char *node;
    enum pane_kind focus;
    size_t scrolled[PANE_COUNT];
    char *to_cancel;     /* the job or task that y would cancel */
    struct error notice; /* until the next key */
    struct error outage; /* until the next live view */
};

static const json_t *items_of(const struct top *top, enum pane_kind kind)
{
    if (kind == PANE_JOBS && top->lists_all)
        return pager_rows(&top->job_pager);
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

static bool refresh_lists(struct top *top, bool *is_searching)
{
    if (top->task_screen.detail)
        return task_screen_refresh(&top->task_screen, &top->view_source, is_searching,
                                   &top->outage);
    if (!top->lists_all)
        return true;
    const bool is_new = !top->job_pager.page;
    const struct listing_query query = pager_query(&top->job_pager);
    json_t *page = listing_jobs(&top->view_source, &query, &top->outage);
    if (!page)
        return false;
    *is_searching = !pager_take(&top->job_pager, page);
    const json_t *first = json_array_get(pager_rows(&top->job_pager), 0);
    if (is_new && first && find_chosen(top, PANE_JOBS) == SIZE_MAX)
        top->job = sanitize_count_at(first, "id");
    return true;
}

static bool refresh(struct top *top)
{
    bool is_searching = false;
    json_t *live_view = refresh_lists(top, &is_searching)
                            ? live_view_take(&top->view_source, top->job, &top->outage)
                            : NULL;
    top->due_ms = clock_steady_ms() + (is_searching ? 0 : REFRESH_MS);
    if (!live_view)
        return false;
    top->taken_ms = clock_steady_ms();
    top->outage.text[0] = '\0';
    json_decref(top->live_view);
    top->live_view = live_view;
    json_t *detail = json_object_get(live_view, "detail");
    if (!top->job)
        top->job = sanitize_count_at(detail, "job");
    if (top->task_screen.detail && json_is_object(detail))
        task_screen_set_job(&top->task_screen, detail);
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
    if (!item)
        return;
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
    top->order_ms = clock_steady_ms();
}

/* A job that a search has hidden is not the chosen one. */
static bool has_job(const struct top *top)
{
    return top->job && (!top->lists_all || find_chosen(top, PANE_JOBS) != SIZE_MAX);
}

/* The chosen job or task, or NULL. The caller frees it. */
static char *target_of(const struct top *top)
{
    if (top->task_screen.detail)
        return task_screen_target(&top->task_screen);
    return has_job(top) && top->focus != PANE_NODES ? alloc_format("%" PRIu64, top->job) : NULL;
}

static void handle_order_key(struct top *top, int key)
{
    const bool in_tasks = top->task_screen.detail;
    const json_t *job = json_object_get(json_object_get(top->live_view, "detail"), "summary");
    char *target = target_of(top);
    top->order_key = key;
    if (key == 'p' && target && !in_tasks) {
        steer(top, strcmp(sanitize_text_at(job, "state"), "paused") == 0 ? "resume" : "pause",
              target);
    } else if (key == 'r' && target) {
        steer(top, "retry", target);
    } else if (key == 'c' && target) {
        top->to_cancel = alloc_string(target);
        error_format(&top->notice, "Cancel %s %s and kill %s? y/n", in_tasks ? "task" : "job",
                     target, in_tasks ? "it" : "its tasks");
    } else if (key == 'd' && top->node && top->focus == PANE_NODES && !in_tasks) {
        const json_t *node =
            json_array_get(items_of(top, PANE_NODES), find_chosen(top, PANE_NODES));
        steer(top, strcmp(sanitize_text_at(node, "state"), "draining") == 0 ? "undrain" : "drain",
              top->node);
    } else {
        top->order_key = 0;
    }
    free(target);
}

/* False for a key that does not move about. */
static bool handle_overview_key(struct top *top, int key)
{
    json_t *detail = json_object_get(top->live_view, "detail");
    if ((top->lists_all || key == '/') && pager_handle_key(&top->job_pager, key)) {
        top->lists_all = true;
        top->focus = PANE_JOBS;
    } else if (key == 'a' || (key == TERMINAL_ESCAPE && top->lists_all)) {
        top->lists_all = !top->lists_all;
        pager_free(&top->job_pager);
    } else if (key == '\t') {
        top->focus = (top->focus + 1) % PANE_COUNT;
        move(top, 0);
    } else if (terminal_steps(key)) {
        move(top, terminal_steps(key));
    } else if (key == '\n' && top->focus != PANE_NODES && has_job(top) &&
               sanitize_count_at(detail, "job") == top->job) {
        task_screen_set_job(&top->task_screen, detail);
    } else {
        return false;
    }
    return true;
}

static void handle_key(struct top *top, int key)
{
    if (key == top->order_key && clock_steady_ms() - top->order_ms < REPEAT_MS) {
        top->order_ms = clock_steady_ms();
        return;
    }
    char *to_cancel = top->to_cancel;
    top->to_cancel = NULL;
    top->order_key = 0;
    top->notice.text[0] = '\0';
    if (to_cancel) {
        if (key == 'y')
            steer(top, "cancel", to_cancel);
    } else if (!(top->task_screen.detail ? task_screen_handle_key(&top->task_screen, key)
                                         : handle_overview_key(top, key))) {
        handle_order_key(top, key);
    } else if (!terminal_steps(key) && !top->outage.text[0]) {
        top->due_ms = 0;
    }
    free(to_cancel);
}

static bool is_typing(const struct top *top)
{
    return top->job_pager.is_typing || top->task_screen.pager.is_typing;
}

static const char *keys_of(const struct top *top)
{
    if (is_typing(top))
        return "type to search  enter done  esc clear";
    if (top->task_screen.detail)
        return task_screen_keys(&top->task_screen);
    return top->focus == PANE_NODES
               ? "tab pane  up/down move  d drain/undrain  q quit"
               : "tab pane  enter tasks  a all jobs  / find  p pause  c cancel  r retry  q quit";
}

static void add_footer(const struct top *top, struct screen *screen, size_t height,
                       struct words *rows)
{
    const char *news = top->notice.text[0] ? top->notice.text : top->outage.text;
    while (rows->count + 1 < height)
        words_add(rows, "");
    struct buffer text = {0};
    if (top->outage.text[0])
        buffer_format(&text, "these figures are %" PRIu64 " s old: ",
                      (clock_steady_ms() - top->taken_ms) / 1000);
    sanitize_add(&text, news, strlen(news), false);
    screen_print(screen, text.size ? "1;33" : STYLE_DIM, "%s",
                 text.size ? text.data : keys_of(top));
    buffer_free(&text);
    screen_end_row(screen, rows);
}

static void compose_tasks(struct top *top, struct screen *screen, size_t height, struct words *rows)
{
    enum { FRAME_ROWS = 5 }; /* the summary, the title, a blank and the footer */
    const size_t room = height - MIN(height, FRAME_ROWS);
    struct pane pane = {.focused = true};
    panes_draw_summary(screen, top->live_view, rows);
    task_screen_draw(&top->task_screen, screen, room, rows, &pane);
    layout_add_pane(screen, &pane, MIN(room, pane.rows.count), &top->tasks_scrolled, rows);
    words_free(&pane.rows);
}

/* With a height of 0, it has every row, and no cursor. */
static void compose(struct top *top, struct screen *screen, size_t height, struct words *rows)
{
    struct pane panes[PANE_COUNT] = {[PANE_JOBS].chosen = find_chosen(top, PANE_JOBS),
                                     [PANE_NODES].chosen = find_chosen(top, PANE_NODES)};
    panes[top->focus].focused = height;
    panes_draw_summary(screen, top->live_view, rows);
    if (top->lists_all) {
        screen_print(screen, STYLE_BOLD, "all jobs");
        pager_describe(&top->job_pager, screen);
        screen_end_row(screen, rows);
    }
    panes_draw(screen, top->live_view, items_of(top, PANE_JOBS), panes);
    const size_t frame = rows->count + PANE_COUNT + 1;
    size_t heights[PANE_COUNT] = {0};
    layout_share_rows(panes, height ? height - MIN(height, frame) : SIZE_MAX, heights);
    for (size_t i = 0; i < PANE_COUNT; i++) {
        layout_add_pane(screen, &panes[i], heights[i], &top->scrolled[i], rows);
        words_free(&panes[i].rows);
    }
}

static void watch(struct top *top)
{
    const char *no_colour = getenv("NO_COLOR");
    struct screen screen = {.colour = !no_colour || !*no_colour};
    top->view_source.patience_ms = VIEW_SOURCE_LIVE_MS;
    terminal_open();
    for (int key = 0; (key != 'q' || is_typing(top)) && key != TERMINAL_GONE;) {
        if (key && key != TERMINAL_NOTHING)
            handle_key(top, key);
        if (clock_steady_ms() >= top->due_ms)
            refresh(top);
        size_t height;
        struct words rows = {0};
        terminal_measure(&height, &screen.columns);
        (top->task_screen.detail ? compose_tasks : compose)(top, &screen, height, &rows);
        add_footer(top, &screen, height, &rows);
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
    const Wire__Request request = session_request_job(name ? name : "");
    Wire__Response *found = name ? view_source_ask(&top.view_source, &request, &top.outage) : NULL;
    top.job = found ? found->jobs[0]->id : 0;
    proto_free(found);
    int status = 0;
    if ((name && !top.job) || !refresh(&top)) {
        status = console_fail(&top.outage);
    } else if (once || json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !kind ||
               strcmp(kind, "dumb") == 0) {
        status = print_once(&top, json);
    } else {
        watch(&top);
    }
    view_source_close(&top.view_source);
    json_decref(top.live_view);
    pager_free(&top.job_pager);
    task_screen_close(&top.task_screen);
    free(top.to_cancel);
    free(top.node);
    return status;
}

#include "cli/top/task_screen.h"

#include "cli/top/task_panes.h"
#include "cli/top/terminal.h"
#include "view/sanitize.h"

#include <inttypes.h>
#include <sys/param.h>

static const char *const states[] = {"",       "running",   "waiting", "done",
                                     "failed", "cancelled", "blocked", "reused"};

static uint64_t job_of(const struct task_screen *task_screen)
{
    return sanitize_count_at(task_screen->detail, "job");
}

static const json_t *stages_of(const struct task_screen *task_screen)
{
    return json_object_get(json_object_get(task_screen->detail, "summary"), "stages");
}

static const char *stage_of(const struct task_screen *task_screen)
{
    return task_screen->group
               ? sanitize_text_at(task_screen->group, "stage")
               : sanitize_text_at(json_array_get(stages_of(task_screen), task_screen->stage),
                                  "name");
}

/* SIZE_MAX if it is not listed. */
static size_t find_chosen(const struct task_screen *task_screen)
{
    const json_t *rows = pager_rows(&task_screen->pager);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (sanitize_count_at(json_array_get(rows, i), "seq") == task_screen->seq)
            return i;
    return SIZE_MAX;
}

static void move(struct task_screen *task_screen, long steps)
{
    const json_t *rows = pager_rows(&task_screen->pager);
    const size_t from = find_chosen(task_screen);
    const long to = from == SIZE_MAX ? 0 : MIN((long)from + steps, (long)json_array_size(rows) - 1);
    task_screen->seq = sanitize_count_at(json_array_get(rows, (size_t)MAX(to, 0)), "seq");
}

void task_screen_set_job(struct task_screen *task_screen, json_t *detail)
{
    json_incref(detail);
    json_decref(task_screen->detail);
    task_screen->detail = detail;
}

bool task_screen_refresh(struct task_screen *task_screen, struct view_source *view_source,
                         bool *is_searching, struct error *error)
{
    if (task_screen->shows_task) {
        if (task_screen->rows_back)
            return true;
        json_t *task = task_view_take(&task_screen->task_view, view_source, job_of(task_screen),
                                      stage_of(task_screen), task_screen->seq, error);
        if (task) {
            json_decref(task_screen->task);
            task_screen->task = task;
        }
        return task;
    }
    struct listing_query query = pager_query(&task_screen->pager);
    query.job = job_of(task_screen);
    query.stage = stage_of(task_screen);
    query.states = states[task_screen->state];
    query.group = sanitize_text_at(task_screen->group, "key");
    const bool is_new = !task_screen->pager.page;
    json_t *page = listing_tasks(view_source, &query, error);
    if (!page)
        return false;
    *is_searching = !pager_take(&task_screen->pager, page);
    if (is_new || !task_screen->seq)
        move(task_screen, 0);
    return true;
}

/* After the last group comes none. */
static void choose_next_group(struct task_screen *task_screen)
{
    const json_t *groups = json_object_get(task_screen->detail, "failures");
    json_t *group = task_screen->group;
    size_t next = 0;
    for (bool found = !group; !found && next < json_array_size(groups); next++) {
        const json_t *other = json_array_get(groups, next);
        found = json_equal(json_object_get(other, "key"), json_object_get(group, "key")) &&
                json_equal(json_object_get(other, "stage"), json_object_get(group, "stage"));
    }
    task_screen->group = json_incref(json_array_get(groups, next));
    task_screen->state = 0;
    json_decref(group);
}

static bool handle_filter_key(struct task_screen *task_screen, int key)
{
    if (key == 'f') {
        task_screen->state = (task_screen->state + 1) % COUNT_OF(states);
    } else if (key == 'g') {
        choose_next_group(task_screen);
    } else if (key == 's' && json_array_size(stages_of(task_screen))) {
        task_screen->stage = (task_screen->stage + 1) % json_array_size(stages_of(task_screen));
        json_decref(task_screen->group);
        task_screen->group = NULL;
    } else {
        return false;
    }
    pager_rewind(&task_screen->pager);
    return true;
}

bool task_screen_handle_key(struct task_screen *task_screen, int key)
{
    const long steps = terminal_steps(key);
    if (task_screen->shows_task) {
        task_screen->rows_back = (size_t)MAX((long)task_screen->rows_back - steps, 0);
        task_screen->shows_task = key != TERMINAL_ESCAPE;
        return steps || key == TERMINAL_ESCAPE;
    }
    if (pager_handle_key(&task_screen->pager, key) || handle_filter_key(task_screen, key))
        return true;
    if (steps) {
        move(task_screen, steps);
    } else if (key == '\n' && find_chosen(task_screen) != SIZE_MAX) {
        task_screen->shows_task = true;
        task_screen->rows_back = 0;
        json_decref(task_screen->task);
        task_screen->task = NULL;
    } else if (key == TERMINAL_ESCAPE) {
        task_screen_close(task_screen);
    } else {
        return false;
    }
    return true;
}

char *task_screen_target(const struct task_screen *task_screen)
{
    const char *stage = stage_of(task_screen);
    if (!task_screen->shows_task && find_chosen(task_screen) == SIZE_MAX)
        return NULL;
    return alloc_format("%" PRIu64 "/%s%s%" PRIu64, job_of(task_screen), stage, *stage ? "/" : "",
                        task_screen->seq);
}

void task_screen_draw(struct task_screen *task_screen, struct screen *screen, size_t height,
                      struct words *rows, struct pane *pane)
{
    screen_print(screen, STYLE_BOLD, "job %" PRIu64, job_of(task_screen));
    if (*stage_of(task_screen))
        screen_print(screen, STYLE_BOLD, ", stage %s", stage_of(task_screen));
    if (task_screen->shows_task) {
        screen_print(screen, STYLE_BOLD, ", task %" PRIu64 "  ", task_screen->seq);
        screen_print(screen, STYLE_PLAIN, "%s", sanitize_text_at(task_screen->task, "args"));
        screen_end_row(screen, rows);
        task_panes_draw_task(screen, task_screen->task, height, &task_screen->rows_back, pane);
        return;
    }
    screen_print(screen, STYLE_PLAIN, "  %s tasks",
                 task_screen->state ? states[task_screen->state] : "all");
    pager_describe(&task_screen->pager, screen);
    if (task_screen->group)
        screen_print(screen, STYLE_RED, "  only: %s",
                     sanitize_text_at(task_screen->group, "cause"));
    screen_end_row(screen, rows);
    pane->chosen = find_chosen(task_screen);
    task_panes_draw_list(screen, pager_rows(&task_screen->pager), pane);
}

const char *task_screen_keys(const struct task_screen *task_screen)
{
    if (task_screen->shows_task)
        return "up/down scroll  c cancel  r retry  esc back  q quit";
    return json_array_size(stages_of(task_screen))
               ? "enter open  / find  f state  g cause  s stage  c cancel  r retry  esc back"
               : "enter open  / find  f state  g cause  c cancel  r retry  esc back  q quit";
}

void task_screen_close(struct task_screen *task_screen)
{
    json_decref(task_screen->detail);
    json_decref(task_screen->group);
    json_decref(task_screen->task);
    pager_free(&task_screen->pager);
    task_view_free(&task_screen->task_view);
    *task_screen = (struct task_screen){0};
}

#include "view/html_groups.h"

#include "view/html.h"
#include "view/listing.h"
#include "view/live_view.h"
#include "view/sanitize.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    OPEN_GROUPS = 3,
    MAX_TASKS_OF_GROUP = 1000,
    MIN_TASKS_OF_GROUP = 10,
    TASKS_OF_ALL_GROUPS = 10000
};

struct html_groups {
    struct buffer *page;
    struct view_source *view_source;
    uint64_t job;
};

static void add_example(struct buffer *page, const json_t *example)
{
    static const char *const streams[] = {"stderr", "stdout"};
    const char *node = sanitize_text_at(example, "node");
    const json_t *voters = json_object_get(example, "voters");
    buffer_format(page, "<div class=example><p class=muted>task %" PRIu64,
                  sanitize_count_at(example, "seq"));
    html_add(page, " (<code>$</code>)", sanitize_text_at(example, "args"));
    for (size_t i = 0; i < json_array_size(voters); i++)
        html_add(page, i ? ", $" : " accepted from $",
                 json_string_value(json_array_get(voters, i)));
    if (!json_array_size(voters) && *node && strcmp(node, ":") != 0)
        html_add(page, " on $", node);
    html_add(page, " $</p>", sanitize_text_at(example, "trouble"));
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (*sanitize_text_at(example, streams[i]))
            html_add(page, "<div class=output data-stream=$><pre>$</pre></div>", streams[i],
                     sanitize_text_at(example, streams[i]));
    html_add(page, "</div>");
}

/* The examples are a group's first tasks, and this lists those after them. */
static bool add_others(const struct html_groups *html, const json_t *group, uint32_t limit,
                       struct error *error)
{
    const uint64_t count = sanitize_count_at(group, "count");
    const size_t shown = json_array_size(json_object_get(group, "examples"));
    if (count <= shown)
        return true;
    const struct listing_query query = {.limit = limit,
                                        .search = "",
                                        .job = html->job,
                                        .stage = sanitize_text_at(group, "stage"),
                                        .states = "",
                                        .group = sanitize_text_at(group, "key")};
    json_t *listing = listing_tasks(html->view_source, &query, error);
    if (!listing)
        return false;
    const json_t *rows = json_object_get(listing, "rows");
    html_add(html->page, "<div class=example>");
    if (shown)
        html_add(html->page, "<p class=muted>and $ more</p>", sanitize_count(count - shown).text);
    html_add(html->page, "<div class=scroll><table>");
    for (size_t i = shown; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        buffer_format(html->page, "<tr><td class=n>%" PRIu64, sanitize_count_at(row, "seq"));
        html_add(html->page, "<td><code>$</code><td class='muted name'>$",
                 sanitize_text_at(row, "args"), sanitize_text_at(row, "why"));
    }
    html_add(html->page, "</table></div>");
    if (count > json_array_size(rows))
        html_add(html->page,
                 "<p class=muted>The last $ are left out. <code>--csv</code> lists every task.</p>",
                 sanitize_count(count - json_array_size(rows)).text);
    html_add(html->page, "</div>");
    json_decref(listing);
    return true;
}

static bool add_section(const struct html_groups *html, const char *title, const json_t *groups,
                        struct error *error)
{
    const size_t count = json_array_size(groups);
    if (!count)
        return true;
    const uint32_t limit =
        (uint32_t)MIN(MAX(TASKS_OF_ALL_GROUPS / count, MIN_TASKS_OF_GROUP), MAX_TASKS_OF_GROUP);
    html_add(html->page, "<section class=wide><h2>$</h2>", title);
    for (size_t i = 0; i < count; i++) {
        const json_t *group = json_array_get(groups, i);
        const json_t *examples = json_object_get(group, "examples");
        html_add(html->page,
                 "<details $><summary><b class=bad>$</b>$ <span class=muted>$</span></summary>",
                 i < OPEN_GROUPS ? "open" : "",
                 sanitize_count(sanitize_count_at(group, "count")).text,
                 sanitize_text_at(group, "cause"), sanitize_text_at(group, "stage"));
        for (size_t k = 0; k < json_array_size(examples); k++)
            add_example(html->page, json_array_get(examples, k));
        if (!add_others(html, group, limit, error))
            return false;
        html_add(html->page, "</details>");
    }
    html_add(html->page, "</section>\n");
    return true;
}

bool html_groups_add(struct buffer *page, struct view_source *view_source, uint64_t job,
                     struct error *error)
{
    const struct html_groups html = {page, view_source, job};
    json_t *detail = live_view_detail(view_source, job, error);
    const bool added =
        detail && add_section(&html, "Failures", json_object_get(detail, "failures"), error) &&
        add_section(&html, "Disputed votes", json_object_get(detail, "disputes"), error);
    json_decref(detail);
    return added;
}

/* Draws efficiency against the workload, with a panel for each size; or, if there is one workload,
 * against the size. Every text in it is Muster's own, so none needs escaping. */
#include "sim/trials/balance_report.h"

#include <math.h>
#include <sys/param.h>

enum {
    TOP = 104,
    LEFT = 56,
    GAP = 28,
    PLOT_HEIGHT = 260,
    PANEL_HEIGHT = PLOT_HEIGHT + 84,
    ROW_WIDTH = 900,
    COLUMNS = 3,
    LETTER_WIDTH = 7,
};

/* Okabe and Ito's colours, which the colour-blind can tell apart. The dashes serve in print. */
static const struct {
    const char *colour, *dashes;
} pens[VICTIM_POLICIES] = {
    [VICTIM_AUTO] = {"#000000", "none"}, [VICTIM_ARR] = {"#0072b2", "none"},
    [VICTIM_GRR] = {"#cc79a7", "8 3"},   [VICTIM_RP] = {"#e69f00", "none"},
    [VICTIM_NN] = {"#009e73", "3 3"},    [VICTIM_NN_GRAPH] = {"#56b4e9", "8 3 2 3"},
    [VICTIM_SB] = {"#d55e00", "12 4"},
};

struct panel {
    FILE *svg;
    const struct balance_row *rows; /* by point, then by policy */
    size_t points, policies;
    bool by_load;
    double left, top, width;
    int lowest_percent;
};

static double x_of(const struct panel *panel, size_t point)
{
    return panel->left + panel->width * ((double)point + 0.5) / (double)panel->points;
}

static double y_of(const struct panel *panel, double efficiency)
{
    return panel->top + PLOT_HEIGHT * (100 - 100 * efficiency) / (100 - panel->lowest_percent);
}

static void draw_axes(const struct panel *panel, bool first_in_row)
{
    const int span = 100 - panel->lowest_percent, step = span > 50 ? 20 : span > 20 ? 10 : 2;
    for (int percent = 100; percent >= panel->lowest_percent; percent -= step) {
        const double y = y_of(panel, percent / 100.0);
        fprintf(panel->svg, "<path d='M%.1f %.1fh%.1f' stroke='#ddd'/>\n", panel->left, y,
                panel->width);
        if (first_in_row)
            fprintf(panel->svg, "<text x='%.1f' y='%.1f' text-anchor='end'>%d%%</text>\n",
                    panel->left - 8, y + 4, percent);
    }
    double free_x = 0;
    for (size_t point = 0; point < panel->points; point++) {
        const struct balance_trial *trial = &panel->rows[point * panel->policies].trial;
        char label[sizeof trial->load->name];
        const int letters = panel->by_load ? snprintf(label, sizeof label, "%s", trial->load->name)
                                           : snprintf(label, sizeof label, "%u", trial->nodes);
        const double x = x_of(panel, point), half = (letters + 1) * LETTER_WIDTH / 2.0;
        if (x - half < free_x)
            continue;
        free_x = x + half;
        fprintf(panel->svg, "<text x='%.1f' y='%.1f' text-anchor='middle'>%s</text>\n", x,
                panel->top + PLOT_HEIGHT + 18, label);
    }
}

static void draw_titles(const struct panel *panel)
{
    const struct balance_trial *trial = &panel->rows[0].trial;
    const double middle = panel->left + panel->width / 2;
    fprintf(panel->svg, "<text x='%.1f' y='%.1f' text-anchor='middle' font-weight='bold'>", middle,
            panel->top - 10);
    if (panel->by_load)
        fprintf(panel->svg, "%u node%s</text>\n", trial->nodes, trial->nodes == 1 ? "" : "s");
    else
        fprintf(panel->svg, "workload %s</text>\n", trial->load->name);
    fprintf(panel->svg, "<text x='%.1f' y='%.1f' text-anchor='middle' fill='#555'>%s</text>\n",
            middle, panel->top + PLOT_HEIGHT + 38,
            !panel->by_load                       ? "nodes"
            : trial->load->shape == BALANCE_FIXED ? "tasks"
                                                  : "workload");
}

static void draw_policy(const struct panel *panel, size_t index)
{
    const struct balance_row *rows = panel->rows + index;
    const enum victim_policy policy = rows->trial.policy;
    fprintf(panel->svg, "<g stroke='%s' fill='%s'>\n<path fill='none' stroke-width='1.8' d='",
            pens[policy].colour, pens[policy].colour);
    /* Side by side, so that the bars of different policies do not hide each other. */
    const double shift = ((double)index - (double)(panel->policies - 1) / 2) * 1.5;
    for (size_t point = 0; point < panel->points; point++)
        fprintf(panel->svg, "%c%.1f %.1f", point ? 'L' : 'M', x_of(panel, point) + shift,
                y_of(panel, rows[point * panel->policies].efficiency));
    fprintf(panel->svg, "' stroke-dasharray='%s'/>\n", pens[policy].dashes);
    for (size_t point = 0; point < panel->points; point++) {
        const struct balance_row *row = &rows[point * panel->policies];
        const double x = x_of(panel, point) + shift;
        fprintf(panel->svg,
                "<path d='M%.1f %.1fV%.1f' opacity='.5'/><circle cx='%.1f' cy='%.1f' r='2'>"
                "<title>%s: %.1f%%</title></circle>\n",
                x, y_of(panel, row->best_efficiency), y_of(panel, row->worst_efficiency), x,
                y_of(panel, row->efficiency), victim_name(policy), row->efficiency * 100);
    }
    fputs("</g>\n", panel->svg);
}

static void draw_heading(const struct balance_report *report, size_t panel_rows, FILE *svg)
{
    const struct balance_row *first = report->rows;
    const struct balance_model *model = &first->trial.model;
    const size_t height = TOP + panel_rows * PANEL_HEIGHT - GAP;
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' viewBox='0 0 %d %zu' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='24' font-size='16' font-weight='bold'>Efficiency of work stealing"
            "</text>\n<text x='%d' y='43' fill='#555'>Mean of %u run%s, with a bar from the worst "
            "to the best. Links take %g µs and messages %g µs; a node answers %s.</text>\n",
            LEFT + ROW_WIDTH, height, LEFT + ROW_WIDTH, height, LEFT, LEFT, (unsigned)first->runs,
            first->runs == 1 ? "" : "s", (double)model->link_ns / 1e3,
            (double)model->message_ns / 1e3,
            model->between_tasks ? "between tasks" : "while it works");
    for (size_t i = 0; i < report->policies; i++) {
        const enum victim_policy policy = first[i].trial.policy;
        fprintf(svg,
                "<path d='M%zu 63h32' stroke='%s' stroke-width='1.8' stroke-dasharray='%s'/>"
                "<text x='%zu' y='67'>%s</text>\n",
                LEFT + i * 108, pens[policy].colour, pens[policy].dashes, LEFT + i * 108 + 38,
                victim_name(policy));
    }
}

void balance_draw(const struct balance_report *report, FILE *svg)
{
    const bool by_load = report->loads > 1;
    const size_t panels = by_load ? report->sizes : 1, columns = MIN(panels, COLUMNS);
    double lowest = 0.99;
    for (size_t i = 0; i < report->sizes * report->loads * report->policies; i++)
        lowest = fmin(lowest, report->rows[i].worst_efficiency);
    struct panel panel = {.svg = svg,
                          .points = by_load ? report->loads : report->sizes,
                          .policies = report->policies,
                          .by_load = by_load,
                          .width = (double)ROW_WIDTH / (double)columns - GAP,
                          .lowest_percent =
                              lowest < 0.5 ? (int)(lowest * 5) * 20 : (int)(lowest * 10) * 10};
    draw_heading(report, (panels + columns - 1) / columns, svg);
    for (size_t i = 0; i < panels; i++) {
        const size_t row = i / columns, column = i % columns;
        panel.rows = report->rows + i * panel.points * panel.policies;
        panel.left = LEFT + (double)column * (panel.width + GAP);
        panel.top = (double)(TOP + row * PANEL_HEIGHT);
        draw_axes(&panel, column == 0);
        draw_titles(&panel);
        for (size_t index = panel.policies; index-- > 0;)
            draw_policy(&panel, index);
    }
    fputs("</svg>\n", svg);
}

#include "graph/comparison.h"

#include "graph/picture.h"
#include "graph/report.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

enum { LEFT = 70, TOP = 64, PLOT_WIDTH = 660, PLOT_HEIGHT = 460, WIDTH = 900, HEIGHT = 580 };

void comparison_add(struct comparison *comparison, size_t graph_index, size_t algorithm_index,
                    const struct graph *graph, const struct trial *trial)
{
    comparison->rows[graph_index][algorithm_index] = (struct comparison_row){
        graph->topology.nodes, graph->topology.edges, trial->radius,        trial->messages,
        trial->setup_messages, trial->time,           trial->shortest_paths};
    json_t *report = report_as_json(graph, trial);
    json_object_set_new(report, "graph", json_string(comparison->graphs.items[graph_index]));
    json_array_append_new(comparison->reports, report);
}

void comparison_print(const struct comparison *comparison)
{
    for (size_t graph = 0; graph < comparison->graphs.count; graph++) {
        const struct comparison_row *row = comparison->rows[graph];
        printf("%s%s: n = %" PRIu32 ", m = %" PRIu32 ", r = %" PRIu32 "\n"
               "ALGORITHM         MESSAGES      SET-UP  PER EDGE        TIME   PER HOP  "
               "BREADTH-FIRST\n",
               graph ? "\n" : "", comparison->graphs.items[graph], row->nodes, row->edges,
               row->radius);
        for (size_t i = 0; i < comparison->algorithm_count; i++, row++)
            printf("%-13s %12" PRIu64 " %11" PRIu64 " %9.1f %11.1f %9.1f  %s\n",
                   comparison->algorithms[i]->name, row->messages, row->setup_messages,
                   (double)row->messages / fmax(row->edges, 1), row->time,
                   row->time / fmax(row->radius, 1), row->breadth_first ? "yes" : "no");
    }
}

/* From one power of ten to another. */
struct axis {
    int least;
    int most;
};

struct chart {
    const struct comparison *comparison;
    FILE *file;
    struct axis time;
    struct axis messages;
};

/* A graph of one node costs nothing, which a logarithm cannot show. */
static double exponent_of(double value)
{
    return value > 0 ? log10(value) : 0;
}

static void include(struct axis *axis, double value)
{
    const int below = (int)floor(exponent_of(value));
    axis->least = below < axis->least ? below : axis->least;
    axis->most = below >= axis->most ? below + 1 : axis->most;
}

static double share_of(const struct axis *axis, double exponent)
{
    return (exponent - axis->least) / (axis->most - axis->least);
}

static double x_of(const struct chart *chart, double exponent)
{
    return LEFT + PLOT_WIDTH * share_of(&chart->time, exponent);
}

static double y_of(const struct chart *chart, double exponent)
{
    return TOP + PLOT_HEIGHT * (1 - share_of(&chart->messages, exponent));
}

static void draw_power(FILE *file, double x, double y, int exponent)
{
    fprintf(file, "<text x='%.1f' y='%.1f'>10<tspan dy='-5' font-size='9'>%d</tspan></text>\n", x,
            y, exponent);
}

static void draw_axes(const struct chart *chart)
{
    FILE *file = chart->file;
    for (int power = chart->time.least; power <= chart->time.most; power++) {
        fprintf(file, "<path d='M%.1f %dv%d' stroke='#ddd'/>", x_of(chart, power), TOP,
                PLOT_HEIGHT);
        draw_power(file, x_of(chart, power) - 9, TOP + PLOT_HEIGHT + 20, power);
    }
    for (int power = chart->messages.least; power <= chart->messages.most; power++) {
        fprintf(file, "<path d='M%d %.1fh%d' stroke='#ddd'/>", LEFT, y_of(chart, power),
                PLOT_WIDTH);
        draw_power(file, LEFT - 30, y_of(chart, power) + 4, power);
    }
    fprintf(file,
            "<g text-anchor='middle' fill='#555'><text x='%d' y='%d'>time, in longest delays</text>"
            "<text transform='translate(22 %d) rotate(-90)'>messages, with the set-up</text></g>\n",
            LEFT + PLOT_WIDTH / 2, HEIGHT - 14, TOP + PLOT_HEIGHT / 2);
}

static double mark_radius(const struct comparison *comparison, size_t graph)
{
    return 2.5 + 4.0 * (double)graph / (double)comparison->graphs.count;
}

static double legend_y(size_t line)
{
    return TOP + 8 + 18 * (double)line;
}

static void draw_algorithm(const struct chart *chart, size_t index)
{
    /* By Okabe and Ito, for the colour-blind. */
    static const char *const colours[COMPARISON_MAX_ALGORITHMS] = {
        "#e69f00", "#56b4e9", "#999999", "#0072b2", "#cc79a7", "#009e73", "#d55e00", "#000000"};
    const struct comparison *comparison = chart->comparison;
    const char *name = comparison->algorithms[index]->name;
    FILE *file = chart->file;
    fprintf(file, "<g stroke='%s' stroke-width='1.8' fill='none'>\n<path d='M%d %.1fh24",
            colours[index], LEFT + PLOT_WIDTH + 16, legend_y(index));
    for (size_t graph = 0; graph < comparison->graphs.count; graph++) {
        const struct comparison_row *row = &comparison->rows[graph][index];
        fprintf(file, "%c%.1f %.1f", graph ? 'L' : 'M', x_of(chart, exponent_of(row->time)),
                y_of(chart, exponent_of((double)row->messages)));
    }
    fputs("'/>\n", file);
    for (size_t graph = 0; graph < comparison->graphs.count; graph++) {
        const struct comparison_row *row = &comparison->rows[graph][index];
        fprintf(file,
                "<circle cx='%.1f' cy='%.1f' r='%.1f' pointer-events='all'><title>%s: %" PRIu64
                " messages in time %.1f</title></circle>\n",
                x_of(chart, exponent_of(row->time)),
                y_of(chart, exponent_of((double)row->messages)), mark_radius(comparison, graph),
                name, row->messages, row->time);
    }
    fprintf(file, "</g><text x='%d' y='%.1f'>%s</text>\n", LEFT + PLOT_WIDTH + 46,
            legend_y(index) + 4, name);
}

static void draw_graph_names(const struct chart *chart)
{
    const struct comparison *comparison = chart->comparison;
    for (size_t graph = 0; graph < comparison->graphs.count; graph++) {
        const double y = legend_y(comparison->algorithm_count + 1 + graph);
        fprintf(chart->file,
                "<circle cx='%d' cy='%.1f' r='%.1f' fill='none' stroke='#555'/>"
                "<text x='%d' y='%.1f'>",
                LEFT + PLOT_WIDTH + 28, y, mark_radius(comparison, graph), LEFT + PLOT_WIDTH + 46,
                y + 4);
        picture_write_text(comparison->graphs.items[graph], chart->file);
        fputs("</text>\n", chart->file);
    }
}

void comparison_draw(const struct comparison *comparison, FILE *file)
{
    struct chart chart = {comparison, file, {INT_MAX, INT_MIN}, {INT_MAX, INT_MIN}};
    for (size_t graph = 0; graph < comparison->graphs.count; graph++) {
        for (size_t i = 0; i < comparison->algorithm_count; i++) {
            include(&chart.time, comparison->rows[graph][i].time);
            include(&chart.messages, (double)comparison->rows[graph][i].messages);
        }
    }
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='26' font-size='16' font-weight='bold'>Messages against time</text>\n"
            "<text x='%d' y='45' fill='#555'>Each line follows one algorithm from graph to graph. "
            "Lower and further left is better.</text>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT, LEFT, LEFT);
    draw_axes(&chart);
    for (size_t i = 0; i < comparison->algorithm_count; i++)
        draw_algorithm(&chart, i);
    draw_graph_names(&chart);
    fputs("</svg>\n", file);
}

#include "graph/picture.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEFT = 48,
    TOP = 76,
    MIN_WIDTH = 560,
    ROW = 52,
    HEIGHT = 22,
    LETTER = 7,
    GAP = 8,
    MAX_FAINT_EDGES = 20000,
};

struct place {
    uint32_t leaves;
    uint32_t first_leaf;
    uint32_t leaves_given; /* to its children so far */
    double x;
    double y;
};

struct picture {
    const struct graph *graph;
    const struct trial *trial;
    FILE *file;
    struct place *places;
    double box_width;
};

/* A subtree has a column for each of its leaves, and its root stands over their middle. */
static void lay_out(struct picture *picture)
{
    const struct trial *trial = picture->trial;
    const uint32_t nodes = trial->topology->nodes;
    struct place *places = picture->places;
    for (uint32_t depth = trial->depth + 1; depth--;) {
        for (uint32_t node = 0; node < nodes; node++) {
            if (trial->nodes[node].depth != depth)
                continue;
            places[node].leaves += !places[node].leaves;
            places[trial_parent(trial, node)].leaves += depth ? places[node].leaves : 0;
        }
    }
    for (uint32_t depth = 0; depth <= trial->depth; depth++) {
        for (uint32_t node = 0; node < nodes; node++) {
            if (trial->nodes[node].depth != depth)
                continue;
            struct place *place = &places[node], *parent = &places[trial_parent(trial, node)];
            place->first_leaf = parent->first_leaf + parent->leaves_given;
            parent->leaves_given += depth ? place->leaves : 0;
            place->x = (place->first_leaf + place->leaves / 2.0) * (picture->box_width + GAP);
            place->y = TOP + (double)depth * ROW;
        }
    }
}

static void draw_other_edges(const struct picture *picture)
{
    const struct topology *topology = picture->trial->topology;
    fputs("<g fill='none' stroke='#8c99a6' stroke-opacity='.4'>\n", picture->file);
    for (uint32_t node = 0; node < topology->nodes; node++) {
        for (uint32_t arc = topology->first_arc[node]; arc < topology->first_arc[node + 1]; arc++) {
            const uint32_t other = topology->arcs[arc].to;
            if (other < node || trial_parent(picture->trial, node) == other ||
                trial_parent(picture->trial, other) == node)
                continue;
            /* Bent, or those within a row or a column would hide each other. */
            const struct place *from = &picture->places[node], *to = &picture->places[other];
            const double across = fabs(to->x - from->x), down = fabs(to->y - from->y);
            fprintf(picture->file, "<path d='M%.1f %.1fQ%.1f %.1f %.1f %.1f'/>\n", from->x, from->y,
                    (from->x + to->x) / 2 + (across < 1 ? fmin(down / 2, MIN_WIDTH - 2 * LEFT) : 0),
                    (from->y + to->y) / 2 + (down < 1 ? fmin(HEIGHT + across / 4, ROW * 1.2) : 0),
                    to->x, to->y);
        }
    }
    fputs("</g>\n", picture->file);
}

void picture_write_text(const char *text, FILE *file)
{
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(file, "&#%d;", *text);
        else
            putc(*text, file);
    }
}

static void draw_tree(const struct picture *picture)
{
    const struct trial *trial = picture->trial;
    FILE *file = picture->file;
    for (uint32_t node = 0; node < trial->topology->nodes; node++) {
        const struct place *child = &picture->places[node];
        const struct place *parent = &picture->places[trial_parent(trial, node)];
        if (child != parent)
            fprintf(file, "<line x1='%.1f' y1='%.1f' x2='%.1f' y2='%.1f'/>\n", parent->x,
                    parent->y + HEIGHT / 2.0, child->x, child->y - HEIGHT / 2.0);
    }
    for (uint32_t node = 0; node < trial->topology->nodes; node++) {
        const struct place *place = &picture->places[node];
        fprintf(file,
                "<rect x='%.1f' y='%.1f' width='%.1f' height='%d' rx='11' fill='%s'/>"
                "<text x='%.1f' y='%.1f' text-anchor='middle'>",
                place->x - picture->box_width / 2, place->y - HEIGHT / 2.0, picture->box_width,
                HEIGHT, node == trial->root ? "#ffd166" : "#fff", place->x, place->y + 4);
        picture_write_text(graph_name(picture->graph, node).text, file);
        fputs("</text>\n", file);
    }
}

static void draw_legend(const struct trial *trial, bool shows_all, FILE *file)
{
    fprintf(file,
            "<text x='12' y='22' font-size='14' font-weight='bold'>%s: %" PRIu32 " nodes, %" PRIu32
            " edges, %" PRIu64 " messages, time %.4g</text>\n"
            "<text x='12' y='42'>A tree of depth %" PRIu32 ", a row for each depth. %s</text>\n",
            trial->algorithm->name, trial->topology->nodes, trial->topology->edges, trial->messages,
            trial->time, trial->depth,
            shows_all ? "Grey edges are not in it." : "The other edges are too many to draw.");
    for (uint32_t depth = 0; depth <= trial->depth; depth++)
        fprintf(file, "<text x='12' y='%" PRIu32 "' fill='#667'>%" PRIu32 "</text>\n",
                TOP + depth * ROW + 4, depth);
}

void picture_draw(const struct graph *graph, const struct trial *trial, FILE *file)
{
    const struct topology *topology = trial->topology;
    struct picture picture = {graph, trial, file,
                              alloc_zeroed(topology->nodes, sizeof(struct place)), HEIGHT};
    for (uint32_t node = 0; node < topology->nodes; node++)
        picture.box_width =
            fmax(picture.box_width, (double)strlen(graph_name(graph, node).text) * LETTER + GAP);
    lay_out(&picture);
    const double width = fmax(MIN_WIDTH, 2 * (LEFT + picture.places[trial->root].x));
    const double height = TOP + (trial->depth + 1.0) * ROW;
    const bool shows_all = topology->edges - (topology->nodes - 1) <= MAX_FAINT_EDGES;
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%.0f' height='%.0f' "
            "viewBox='0 0 %.0f %.0f' font-family='sans-serif' font-size='11'>\n"
            "<style>line, g rect { stroke: #1d5b9e; stroke-width: 1.5 }</style>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n",
            width, height, width, height);
    draw_legend(trial, shows_all, file);
    fprintf(file, "<g transform='translate(%.1f)'>\n", width / 2 - picture.places[trial->root].x);
    if (shows_all)
        draw_other_edges(&picture);
    draw_tree(&picture);
    fputs("</g>\n</svg>\n", file);
    free(picture.places);
}

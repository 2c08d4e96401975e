#include "view/chart.h"

#include "view/html.h"
#include "view/sanitize.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    LEFT = 110,
    WIDTH = 1000,
    BINS = 250,
    LOAD_HEIGHT = 56,
    TOP = LOAD_HEIGHT + 22,
    MAX_ROWS = 240,
    MAX_ROW_HEIGHT = 24,
    ROWS_HEIGHT = 480,
    LABEL_HEIGHT = 13,
    LABEL_BYTES = 15,
    SHADES = 4,
    SPREAD_BINS = 40,
};

struct chart_timeline {
    const struct profile *profile;
    size_t lanes_per_row, rows;
    double row_height;
    /* For each row, the slots that were busy in each bin, and whether a task failed in it. */
    double (*load)[BINS];
    bool (*failed)[BINS];
};

const char *chart_colour(enum profile_outcome outcome, size_t stage)
{
    static const char *const stages[CHART_STAGE_COLOURS] = {"c0", "c1", "c2", "c3"};
    static const char *const others[PROFILE_OUTCOMES] = {[PROFILE_FAILED] = "bad",
                                                         [PROFILE_REPEATED] = "warn",
                                                         [PROFILE_CANCELLED] = "cancelled",
                                                         [PROFILE_RUNNING] = "unended"};
    return others[outcome] ? others[outcome] : stages[stage % CHART_STAGE_COLOURS];
}

static double share_at(const struct profile *profile, double at_s)
{
    return MIN((at_s - profile->first_s) / profile_span_s(profile), 1);
}

static void bin_runs(struct chart_timeline *line)
{
    const struct profile *profile = line->profile;
    for (size_t i = 0; i < profile->run_count; i++) {
        const struct profile_run *run = &profile->runs[i];
        const size_t row = run->lane->index / line->lanes_per_row;
        const double from = share_at(profile, run->start_s) * BINS;
        const double to = share_at(profile, run->start_s + run->length_s) * BINS;
        for (size_t bin = (size_t)from; bin < BINS && (double)bin < to; bin++)
            line->load[row][bin] += MIN(to, (double)bin + 1) - MAX(from, (double)bin);
        if (run->outcome == PROFILE_FAILED)
            line->failed[row][MIN((size_t)to, BINS - 1)] = true;
    }
}

static void draw_axis(struct buffer *page, double span_s, double bottom)
{
    static const double steps_s[] = {1,   2,    5,    10,   15,   30,    60,    120,  300,
                                     600, 1200, 1800, 3600, 7200, 21600, 43200, 86400};
    double step_s = pow(10, ceil(log10(span_s / 10)));
    step_s /= step_s / 5 >= span_s / 10 ? 5 : step_s / 2 >= span_s / 10 ? 2 : 1;
    for (size_t i = COUNT_OF(steps_s); span_s > 10 && i-- > 0 && steps_s[i] >= span_s / 10;)
        step_s = steps_s[i];
    for (int i = 0; i * step_s <= span_s; i++) {
        const double x = LEFT + i * step_s / span_s * WIDTH;
        buffer_format(page,
                      "<path class=grid d='M%.1f 0V%.0f'/><text x=%.1f y=%.0f text-anchor=middle>"
                      "%s</text>",
                      x, bottom + 4, x, bottom + 17, sanitize_time(i * step_s).text);
    }
}

static void draw_load(struct buffer *page, const struct chart_timeline *line)
{
    const double lanes = (double)line->profile->lane_count;
    buffer_format(page, "<text x=%d y=32 text-anchor=end>busy slots</text>", LEFT - 10);
    buffer_format(page, "<path class='c0 area' d='M%d %d", LEFT, LOAD_HEIGHT + 2);
    for (size_t bin = 0; bin < BINS; bin++) {
        double busy = 0;
        for (size_t row = 0; row < line->rows; row++)
            busy += line->load[row][bin];
        buffer_format(page, "V%.1fh%d", 2 + LOAD_HEIGHT * (1 - MIN(busy / lanes, 1)), WIDTH / BINS);
    }
    buffer_format(page, "V%dz'/>", LOAD_HEIGHT + 2);
}

static void draw_labels(struct buffer *page, const struct chart_timeline *line)
{
    const struct profile *profile = line->profile;
    double free_y = 0;
    for (size_t i = 0; i < profile->lane_count; i += profile->lanes[i]->node->slots.count) {
        const struct profile_node *node = profile->lanes[i]->node;
        const double each = line->row_height / (double)line->lanes_per_row;
        const double y = TOP + ((double)i + (double)node->slots.count / 2) * each + 3;
        if (y < free_y)
            continue;
        if (node->slots.count > 1)
            buffer_format(page, "<path class='muted band' d='M%d %.1fv%.1f'/>", LEFT - 5,
                          TOP + (double)i * each, MAX((double)node->slots.count * each - 3, 1));
        free_y = y + LABEL_HEIGHT;
        buffer_format(page, "<text x=%d y=%.1f text-anchor=end>", LEFT - 10, y);
        char *name = sanitize_shorten(node->name, LABEL_BYTES);
        html_add(page, "$<title>$</title></text>", name, node->name);
        free(name);
    }
}

static double bar_height(const struct chart_timeline *line)
{
    return line->row_height - (line->row_height > 8 ? 3 : line->row_height > 3 ? 1 : 0);
}

static void draw_runs(struct buffer *page, const struct chart_timeline *line)
{
    const struct profile *profile = line->profile;
    for (size_t i = profile->run_count; i-- > 0;) {
        const struct profile_run *run = &profile->runs[i];
        const size_t row = run->lane->index / line->lanes_per_row;
        const double width = run->length_s / profile_span_s(profile) * WIDTH;
        buffer_format(page, "<rect class=%s x=%.1f y=%.1f width=%.1f height=%.1f>",
                      chart_colour(run->outcome, run->stage),
                      LEFT + share_at(profile, run->start_s) * WIDTH,
                      TOP + (double)row * line->row_height,
                      width > 2.5 ? width - 0.8 : MAX(width, 0.5), bar_height(line));
        if (run->outcome == PROFILE_RUNNING)
            html_add(page, "<title>task $ has run for $ on $</title></rect>",
                     sanitize_count(run->seq).text, sanitize_time(run->length_s).text,
                     run->lane->node->name);
        else
            html_add(page, "<title>task $ took $ in slot $ of $</title></rect>",
                     sanitize_count(run->seq).text, sanitize_time(run->length_s).text,
                     sanitize_count(run->lane->slot).text, run->lane->node->name);
    }
}

/* Shades count from 1. The layer above them marks failures. */
static bool is_in_layer(const struct chart_timeline *line, int layer, size_t row, size_t bin)
{
    const size_t lanes =
        MIN(line->lanes_per_row, line->profile->lane_count - row * line->lanes_per_row);
    return layer > SHADES
               ? line->failed[row][bin]
               : layer == (int)ceil(MIN(line->load[row][bin] / (double)lanes, 1) * SHADES);
}

static void draw_shades(struct buffer *page, const struct chart_timeline *line)
{
    for (int shade = 1; shade <= SHADES + 1; shade++) {
        buffer_format(page, "<path class='%s band' stroke-width=%.1f opacity=%.2f d='",
                      shade > SHADES ? "bad" : "c0", bar_height(line) / (shade > SHADES ? 4 : 1),
                      MIN((double)shade / SHADES, 1));
        for (size_t row = 0; row < line->rows; row++) {
            for (size_t bin = 0, end = 0; bin < BINS; bin = end = MAX(end, bin + 1)) {
                while (end < BINS && is_in_layer(line, shade, row, end))
                    end++;
                if (end > bin)
                    buffer_format(page, "M%zu %.1fh%zu", LEFT + bin * (WIDTH / BINS),
                                  TOP + (double)row * line->row_height + bar_height(line) / 2,
                                  (end - bin) * (WIDTH / BINS));
            }
        }
        buffer_add_text(page, "'/>");
    }
}

void chart_timeline(struct buffer *page, const struct profile *profile)
{
    struct chart_timeline line = {profile, .lanes_per_row = howmany(profile->lane_count, MAX_ROWS)};
    line.rows = howmany(profile->lane_count, line.lanes_per_row);
    line.row_height = MIN(ceil((double)ROWS_HEIGHT / (double)line.rows), MAX_ROW_HEIGHT);
    line.load = alloc_zeroed(line.rows, sizeof *line.load);
    line.failed = alloc_zeroed(line.rows, sizeof *line.failed);
    bin_runs(&line);
    const double bottom = TOP + (double)line.rows * line.row_height;
    buffer_format(page, "<svg role=img aria-label='Timeline by slot' viewBox='0 0 %d %.0f'>",
                  LEFT + WIDTH + 24, bottom + 22);
    draw_axis(page, profile_span_s(profile), bottom);
    draw_load(page, &line);
    draw_labels(page, &line);
    (profile->run_count <= CHART_MAX_DRAWN_RUNS ? draw_runs : draw_shades)(page, &line);
    buffer_add_text(page, "</svg>");
    free(line.load);
    free(line.failed);
}

/* Lengths differ by factors, so the scale is logarithmic. */
void chart_spread(struct buffer *page, const struct profile *profile)
{
    enum { MARGIN = 30, BAR = 12, HEIGHT = 130 };
    const double least_s = MAX(profile_quantile(profile, 0), 1e-6);
    const double factor = pow(MAX(profile_quantile(profile, 1) / least_s, 1.5), 1.0 / SPREAD_BINS);
    uint64_t counts[SPREAD_BINS] = {0}, most = 1;
    for (size_t i = 0; i < profile->ended_count; i++) {
        const double place = log(MAX(profile->runs[i].length_s / least_s, 1)) / log(factor);
        const uint64_t count = ++counts[MIN((size_t)place, SPREAD_BINS - 1)];
        most = MAX(most, count);
    }
    buffer_format(
        page, "<svg class=spread role=img aria-label='Spread of task times' viewBox='0 0 %d %d'>",
        2 * MARGIN + SPREAD_BINS * BAR, HEIGHT + 22);
    for (int i = 0; i <= SPREAD_BINS; i++) {
        const double from_s = least_s * pow(factor, i);
        if (i % 8 == 0)
            buffer_format(
                page, "<path class=grid d='M%d 0V%d'/><text x=%d y=%d text-anchor=middle>%s</text>",
                MARGIN + i * BAR, HEIGHT + 4, MARGIN + i * BAR, HEIGHT + 17,
                sanitize_time(from_s).text);
        if (i == SPREAD_BINS || !counts[i])
            continue;
        const double height = MAX((double)counts[i] / (double)most * HEIGHT, 2);
        buffer_format(page,
                      "<rect class=c0 x=%d y=%.1f width=%d height=%.1f rx=2>"
                      "<title>%s from %s to %s</title></rect>",
                      MARGIN + i * BAR + 1, HEIGHT - height, BAR - 2, height,
                      sanitize_count(counts[i]).text, sanitize_time(from_s).text,
                      sanitize_time(from_s * factor).text);
    }
    buffer_add_text(page, "</svg>");
}

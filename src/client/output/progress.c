#include "client/output/progress.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/param.h>

enum { BAR_MIN_COLUMNS = 10, BAR_MAX_COLUMNS = 40 };

static void add_estimate(const struct progress *progress, uint64_t left, struct buffer *words)
{
    const double each_ms = (double)progress->last_end_ms / (double)progress->ended;
    const double since_ms = (double)(progress->elapsed_ms - progress->last_end_ms);
    const double left_ms = each_ms * (double)left - since_ms;
    buffer_add_text(words, ", ETA ");
    text_add_duration(words, (uint64_t)(MAX(left_ms, 0) / 1000) + 1);
}

static void add_bar(uint64_t percent, size_t columns, struct buffer *line)
{
    buffer_add_byte(line, '[');
    for (size_t i = 0; i < columns; i++)
        buffer_add_byte(line, i < percent * columns / 100 ? '#' : '.');
    buffer_add_text(line, "] ");
}

void progress_describe(const struct progress *progress, bool with_bar, size_t width,
                       struct buffer *line)
{
    const uint64_t finished = progress->ended + progress->skipped;
    const uint64_t total = MAX(progress->total, finished);
    const uint64_t percent = total ? finished * 100 / total : 100;
    struct buffer words = {0};
    buffer_format(&words, "%" PRIu64 "/%" PRIu64 "%s tasks", finished, total,
                  progress->total_known ? "" : "+");
    if (progress->total_known)
        buffer_format(&words, " (%" PRIu64 "%%)", percent);
    if (progress->failed)
        buffer_format(&words, ", %" PRIu64 " failed", progress->failed);
    buffer_add_text(&words, " in ");
    text_add_duration(&words, progress->elapsed_ms / 1000);
    if (progress->total_known && progress->ended && finished < total)
        add_estimate(progress, total - finished, &words);

    const size_t frame = sizeof "[] " - 1;
    if (with_bar && progress->total_known && width >= words.size + frame + BAR_MIN_COLUMNS)
        add_bar(percent, MIN(width - words.size - frame, BAR_MAX_COLUMNS), line);
    buffer_add(line, words.data, MIN(words.size, width));
    buffer_free(&words);
}

#include "view/usage.h"

#include "view/html.h"
#include "view/task_row.h"
#include "wire/amount.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

/* The kernel counts CPU time in ticks, so a shorter attempt is taken to have run this long. */
static const double MIN_RUNTIME_S = 0.1;
/* A task that keeps one core busy can measure a little more. */
static const double CORES_TOLERANCE = 1.05;
static const double MEMORY_MARGIN = 1.2;

static double reserved_by(const Wire__JobView *stage, const Wire__AttemptView *attempt,
                          const char *name)
{
    const Wire__Amount *own = amount_find(attempt->needs, attempt->n_needs, name);
    return (double)(own ? own->amount : amount_of(stage->needs, stage->n_needs, name));
}

static void note(struct usage_amounts *amounts, bool is_first, double used, double reserved,
                 double tolerance)
{
    amounts->highest = MAX(amounts->highest, used);
    amounts->least_reserved = is_first ? reserved : MIN(amounts->least_reserved, reserved);
    amounts->most_reserved = MAX(amounts->most_reserved, reserved);
    amounts->over += reserved > 0 && used > reserved * tolerance;
}

void usage_add(struct usage *usage, const Wire__JobView *stage, const Wire__AttemptView *attempt)
{
    if (!attempt->peak_bytes)
        return;
    const double runtime_s = MAX((double)attempt->runtime_us / 1e6, MIN_RUNTIME_S);
    const double cpu_s = (double)attempt->cpu_us / 1e6;
    note(&usage->cores, !usage->attempts, cpu_s / runtime_s,
         reserved_by(stage, attempt, AMOUNT_CPUS) / AMOUNT_PER_CPU, CORES_TOLERANCE);
    note(&usage->memory, !usage->attempts, (double)attempt->peak_bytes,
         reserved_by(stage, attempt, AMOUNT_MEMORY), 1);
    usage->attempts++;
    usage->runtime_s += runtime_s;
    usage->cpu_s += cpu_s;
    usage->peak_bytes += (double)attempt->peak_bytes;
}

static struct figure show_cores(double cores)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%g", round(cores * 100) / 100);
    return figure;
}

static struct figure show_bytes(double bytes)
{
    return task_row_size((uint64_t)bytes);
}

/* Tenths of a core below one, and whole cores above; memory to two digits. */
static void add_fitting(struct buffer *page, const struct usage *usage)
{
    const double cores = usage->cores.highest / CORES_TOLERANCE;
    const double megabytes = MAX(usage->memory.highest * MEMORY_MARGIN / (1 << 20), 1);
    const bool is_large = megabytes > 1000;
    const double size = is_large ? megabytes / 1024 : megabytes;
    const double step = MAX(pow(10, floor(log10(size)) - 1), is_large ? 0.1 : 1);
    buffer_format(page, "<p>This would have fitted: <code>--cpus %g --mem %g%c</code></p>",
                  cores < 1 ? MAX(ceil(cores * 10), 1) / 10 : ceil(cores), ceil(size / step) * step,
                  is_large ? 'G' : 'M');
}

static void add_row(struct buffer *page, const char *name, const struct usage_amounts *amounts,
                    double mean, struct figure (*show)(double))
{
    html_add(page, "<tr><td>$<td class=n>", name);
    if (amounts->least_reserved < amounts->most_reserved)
        html_add(page, "$ to ", show(amounts->least_reserved).text);
    html_add(page, "$<td class=n>$<td class=n>$<td class='n $'>$",
             amounts->most_reserved > 0 ? show(amounts->most_reserved).text : "none",
             show(mean).text, show(amounts->highest).text, amounts->over ? "bad" : "",
             amounts->most_reserved > 0 ? sanitize_count(amounts->over).text : "-");
}

void usage_add_section(struct buffer *page, const Wire__JobView *job, const struct usage *usages)
{
    bool has_begun = false;
    for (size_t i = 0; i < MAX(job->n_stages, 1); i++) {
        const struct usage *usage = &usages[i];
        if (!usage->attempts)
            continue;
        if (!has_begun)
            html_add(page, "<section class='wide usage'><h2>CPU and memory of each attempt</h2>");
        has_begun = true;
        html_add(page,
                 "<table><tr><th>$<th class=n>Reserved<th class=n>Mean<th class=n>Highest<th "
                 "class=n>Went over",
                 job->n_stages ? job->stages[i]->stage : "");
        add_row(page, "Cores", &usage->cores, usage->cpu_s / usage->runtime_s, show_cores);
        add_row(page, "Memory", &usage->memory, usage->peak_bytes / (double)usage->attempts,
                show_bytes);
        html_add(page, "</table>");
        add_fitting(page, usage);
    }
    if (has_begun)
        html_add(page, "<p class=muted>Memory is the peak of a task's largest process, and the "
                       "advice adds a fifth to it.</p></section>\n");
}

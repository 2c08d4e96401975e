/* Reads the options that say how much of the machine to use: slots, load and named amounts. */
#include "spec/options/options_values.h"

#include "base/file.h"
#include "base/units.h"
#include "wire/amount.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SHARE_FILE_MAX_BYTES = 4096 };

/* What GNU parallel takes --load 0 to mean. */
static const double idle_load = 0.01;

/* N, +N, -N or N%, which -j and --load share. */
struct share {
    double number;
    enum { SHARE_EXACT, SHARE_MORE, SHARE_FEWER, SHARE_PERCENT } form;
};

static bool share_parse(const char *text, struct share *share)
{
    share->form = *text == '+' ? SHARE_MORE : *text == '-' ? SHARE_FEWER : SHARE_EXACT;
    text += share->form != SHARE_EXACT;
    if (!units_take_number(&text, &share->number) || !isfinite(share->number))
        return false;
    if (share->form == SHARE_EXACT && *text == '%') {
        share->form = SHARE_PERCENT;
        text++;
    }
    return text[strspn(text, " \t\r\n")] == '\0';
}

static bool share_read(const char *text, struct share *share, struct error *error)
{
    if (share_parse(text, share))
        return true;
    struct buffer contents = {0};
    bool valid = file_read_all(text, SHARE_FILE_MAX_BYTES, &contents);
    if (valid) {
        const char *line = buffer_text(&contents);
        valid = share_parse(line + strspn(line, " \t"), share) ||
                fail(error, "the file %s does not hold N, +N, -N or N%%", text);
    } else if (errno == ENOENT) {
        error_format(error, "'%s' is not N, +N, -N, N%% or a file that holds one", text);
    } else {
        error_format_errno(error, "cannot read %s", text);
    }
    buffer_free(&contents);
    return valid;
}

static double share_of(struct share share, uint32_t cpus)
{
    switch (share.form) {
    case SHARE_MORE:
        return cpus + share.number;
    case SHARE_FEWER:
        return cpus - share.number;
    case SHARE_PERCENT:
        return cpus * share.number / 100;
    case SHARE_EXACT:
        break;
    }
    return share.number;
}

bool options_slots(const char *jobs, uint32_t cpus, uint32_t *slots, struct error *error)
{
    struct share share;
    if (!share_read(jobs ? jobs : "100%", &share, error))
        return false;
    if (share.form != SHARE_PERCENT && share.number != floor(share.number))
        return fail(error, "'%s' is not a whole number of slots", jobs);
    const bool unlimited = share.form == SHARE_EXACT && share.number == 0;
    const double wanted = unlimited ? OPTIONS_SLOTS_MAX : ceil(share_of(share, cpus));
    *slots = (uint32_t)fmax(1, fmin(wanted, OPTIONS_SLOTS_MAX));
    return true;
}

bool options_jobs_text(const char *jobs, struct buffer *text, struct error *error)
{
    static const char *const signs[] = {
        [SHARE_EXACT] = "", [SHARE_MORE] = "+", [SHARE_FEWER] = "-", [SHARE_PERCENT] = ""};
    struct share share;
    if (!share_read(jobs, &share, error))
        return false;
    buffer_format(text, "%s%f%s", signs[share.form], share.number,
                  share.form == SHARE_PERCENT ? "%" : "");
    return true;
}

bool options_load(const char *load, uint32_t cpus, double *max_load, struct error *error)
{
    *max_load = 0;
    if (!load)
        return true;
    struct share share;
    if (!share_read(load, &share, error))
        return false;
    *max_load = fmax(idle_load, share_of(share, cpus));
    return true;
}

bool options_read_jobs(const char *text, void *field, struct error *error)
{
    uint32_t slots = 0;
    return options_slots(text, 1, &slots, error) && options_read_text(text, field, error);
}

bool options_read_load(const char *text, void *field, struct error *error)
{
    double max_load = 0;
    return options_load(text, 1, &max_load, error) && options_read_text(text, field, error);
}

static bool parse_amount(const char *name, const char *text, uint64_t *amount, struct error *error)
{
    if (strcmp(name, AMOUNT_MEMORY) == 0)
        return units_size(text, UNITS_BINARY, amount, error);
    if (strcmp(name, AMOUNT_CPUS) != 0)
        return units_count(text, UINT32_MAX, amount, error);
    const char *rest = text;
    double cpus = 0;
    if (!units_take_number(&rest, &cpus) || *rest != '\0' || cpus > AMOUNT_MAX_CPUS ||
        round(cpus * AMOUNT_PER_CPU) < 1)
        return fail(error, "'%s' is not a number of cores from 0.001 to %d", text, AMOUNT_MAX_CPUS);
    *amount = (uint64_t)llround(cpus * AMOUNT_PER_CPU);
    return true;
}

/* A later amount replaces an earlier one, so the command line overrides a profile. */
static bool set_amount(struct options_amounts *amounts, const char *name, const char *text,
                       struct error *error)
{
    size_t i = 0;
    while (i < amounts->count && strcmp(amounts->items[i].name, name) != 0)
        i++;
    if (i == OPTIONS_AMOUNTS_MAX)
        return fail(error, "there are more than %d resources", OPTIONS_AMOUNTS_MAX);
    Wire__Amount *item = &amounts->items[i];
    if (i == amounts->count) {
        wire__amount__init(item);
        item->name = alloc_string(name);
        amounts->pointers[amounts->count++] = item;
    }
    return parse_amount(name, text, &item->amount, error);
}

bool options_read_amount(const char *text, void *field, struct error *error)
{
    const size_t name_size = strcspn(text, "=");
    if (name_size == 0)
        return fail(error, "'%s' is not NAME or NAME=N", text);
    char *name = alloc_bytes(text, name_size);
    const bool valid = set_amount(field, name, text[name_size] ? text + name_size + 1 : "1", error);
    free(name);
    return valid;
}

bool options_read_cpus(const char *text, void *field, struct error *error)
{
    return set_amount(field, AMOUNT_CPUS, text, error);
}

bool options_read_mem(const char *text, void *field, struct error *error)
{
    return set_amount(field, AMOUNT_MEMORY, text, error);
}

bool options_read_gpus(const char *text, void *field, struct error *error)
{
    return set_amount(field, AMOUNT_GPUS, text, error);
}

void options_amounts_free(struct options_amounts *amounts)
{
    for (size_t i = 0; i < amounts->count; i++)
        free(amounts->items[i].name);
    amounts->count = 0;
}

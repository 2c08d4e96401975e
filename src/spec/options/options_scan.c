/* Matches words to options, by the rules of Perl's Getopt::Long with bundling and require_order, as
 * GNU parallel does. */
#include "spec/options/options_storage.h"
#include "spec/options/options_table.h"

#include "base/units.h"

#include <stdlib.h>
#include <string.h>

struct option_scan {
    struct options_storage *storage;
    char *const *words;
    size_t count;
    size_t next;
};

static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

static bool is_number(const char *word)
{
    double number = 0;
    word += *word == '-';
    return units_take_number(&word, &number) && *word == '\0';
}

static bool takes_value(const struct options_row *row)
{
    return row->form == OPTIONS_READS_VALUE || row->form == OPTIONS_READS_OPTIONAL ||
           row->form == OPTIONS_READS_NUMBER;
}

/* The next word if the row takes it, else its preset, which is NULL when a value is needed. */
static const char *take_value(struct option_scan *scan, const struct options_row *row)
{
    const char *word = scan->next < scan->count ? scan->words[scan->next] : NULL;
    const bool taken = word && (row->form == OPTIONS_READS_VALUE ||
                                (row->form == OPTIONS_READS_OPTIONAL && !looks_like_option(word)) ||
                                (row->form == OPTIONS_READS_NUMBER && is_number(word)));
    scan->next += taken;
    return taken ? word : row->preset;
}

/* attached is the value that came in the option's own word, or NULL. */
static bool apply(struct option_scan *scan, const struct options_row *row, const char *typed,
                  const char *attached, struct error *error)
{
    if (attached && !takes_value(row))
        return fail(error, "%s takes no value", typed);
    void *field = (char *)scan->storage + row->offset;
    if (row->form == OPTIONS_COUNTS && ++*(int *)field > row->constant)
        return fail(error, "%s may be given at most %d times", typed, row->constant);
    if (row->form == OPTIONS_SETS_BOOL)
        *(bool *)field = row->constant;
    if (row->form == OPTIONS_SETS_INT)
        memcpy(field, &row->constant, sizeof row->constant);
    if (!row->read)
        return true;
    const char *value = attached ? attached : take_value(scan, row);
    if (!value)
        return fail(error, "%s needs a value", typed);
    struct error cause;
    return row->read(value, field, &cause) ||
           fail_about(error, row->names, "%s: %s", typed, cause.text);
}

static bool scan_long(struct option_scan *scan, const char *word, struct error *error)
{
    const size_t size = strcspn(word, "=");
    char *typed = alloc_bytes(word, size);
    const struct options_row *row = options_table_find_long(typed + 2, error);
    const bool valid = row && apply(scan, row, typed, word[size] ? word + size + 1 : NULL, error);
    free(typed);
    return valid;
}

/* A value is the rest of the bundle, but an optional number ends with its digits: -l2k. */
static const char *take_attached(struct option_scan *scan, const struct options_row *row,
                                 const char **rest)
{
    const char *value = *rest;
    const bool numeric = row->form == OPTIONS_READS_NUMBER;
    const size_t size = numeric ? strspn(value, "0123456789") : strlen(value);
    if (*value == '\0' || !takes_value(row))
        return NULL;
    if (size == 0)
        return row->preset;
    *rest += size;
    if (**rest == '\0')
        return value;
    char *digits = alloc_bytes(value, size);
    words_adopt(&scan->storage->texts, digits);
    return digits;
}

static bool scan_bundle(struct option_scan *scan, const char *word, struct error *error)
{
    for (const char *rest = word + 1; *rest != '\0';) {
        const char typed[] = {'-', *rest++, '\0'};
        const struct options_row *row = options_table_find_short(typed[1], error);
        if (!row || !apply(scan, row, typed, take_attached(scan, row, &rest), error))
            return false;
    }
    return true;
}

bool options_scan(struct options_storage *storage, size_t count, char *const *words,
                  struct error *error)
{
    struct option_scan scan = {.storage = storage, .words = words, .count = count};
    while (scan.next < count && looks_like_option(words[scan.next])) {
        const char *word = words[scan.next++];
        if (strcmp(word, "--") == 0)
            break;
        if (!(word[1] == '-' ? scan_long(&scan, word, error) : scan_bundle(&scan, word, error)))
            return false;
    }
    for (; scan.next < count; scan.next++)
        words_add(&storage->operands, words[scan.next]);
    return true;
}

#include "input/sources/annotation.h"

#include "input/sources/label.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* True for ",(kg),-", and for the "---|---" of a table in Markdown. */
static bool holds_units(struct args row)
{
    const char *first = args_next_value(&row);
    bool is_unit = first[strspn(first, "-: ")] == '\0';
    for (const char *cell; is_unit && (cell = args_next_value(&row));)
        is_unit = cell[strspn(cell, "-: ")] == '\0' ||
                  (strchr("([", cell[0]) && strchr(")]", cell[strlen(cell) - 1]));
    return is_unit;
}

static bool names_a_total(const char *cell)
{
    static const char *const labels[] = {"total", "total:", "totals", "grand total", "sum"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        found |= label_matches(cell, labels[i], strlen(labels[i]));
    return found;
}

bool annotation_check(struct annotation *annotation, struct args row, struct error *error)
{
    const size_t width = args_count_values(row);
    if (width == 1)
        return true;
    if (annotation->row_count++ == 0) {
        annotation->sums = alloc_zeroed(width, sizeof *annotation->sums);
        if (holds_units(row))
            return fail(error, "the row holds units or dashes, and no data; remove it");
    }
    /* A sample may be called "total", so the numbers must add up as well. */
    const bool has_label = names_a_total(args_next_value(&row));
    double *sum = annotation->sums;
    for (const char *cell; (cell = args_next_value(&row)); sum++) {
        if (isnan(*sum))
            continue;
        char *end;
        const double number = strtod(cell, &end);
        if (has_label && annotation->row_count > 2 && fabs(number - *sum) < 1e-9 * fabs(*sum))
            return fail(error, "the row holds the totals of those above it; remove it");
        *sum = *end ? NAN : *sum + number;
    }
    return true;
}

void annotation_free(struct annotation *annotation)
{
    free(annotation->sums);
}

#include "client/output/dissent.h"

#include "base/text.h"

#include <inttypes.h>

static void add_names(struct buffer *text, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(text, i == 0 ? "" : i + 1 < count ? ", " : " and ");
        text_add_printable(text, names[i], SIZE_MAX);
    }
}

void dissent_describe(const Wire__Result *result, uint64_t seq, struct buffer *text)
{
    if (result->n_broken_hosts) {
        buffer_format(text, "muster: task %" PRIu64 " ran again, since ", seq);
        add_names(text, result->broken_hosts, result->n_broken_hosts);
        buffer_add_text(text, " seemed unable to run the job\n");
    }
    if (!result->n_dissenters)
        return;
    buffer_format(text, "muster: task %" PRIu64 ": ", seq);
    add_names(text, result->dissenters, result->n_dissenters);
    buffer_add_text(text, " dissented; the answer of ");
    add_names(text, result->voters, result->n_voters);
    buffer_add_text(text, " was accepted\n");
}

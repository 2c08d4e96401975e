#include "cli/node_query.h"

#include "base/text.h"
#include "client/pool/session.h"
#include "wire/validate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static int by_name(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static void sort_names(char **names, size_t count)
{
    if (count)
        qsort(names, count, sizeof *names, by_name);
}

Wire__Findings *node_query(Wire__Broadcast *broadcast, struct error *error)
{
    if (getentropy(&broadcast->id, sizeof broadcast->id) != 0) {
        error_format_errno(error, "cannot draw a random number");
        return NULL;
    }
    struct session session;
    Wire__Findings *findings =
        session_open(&session, error) ? session_broadcast(&session, broadcast, error) : NULL;
    session_close(&session);
    for (size_t i = 0; findings && i < findings->n_answers; i++)
        sort_names(findings->answers[i]->names, findings->answers[i]->n_names);
    if (findings)
        sort_names(findings->silent, findings->n_silent);
    return findings;
}

char *node_query_list(char *const *names, size_t count)
{
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&text, i ? ", " : "");
        text_add_printable(&text, names[i], strlen(names[i]));
    }
    return buffer_take(&text);
}

void node_query_add_cell(struct buffer *text, const char *name, size_t columns)
{
    const size_t end = text->size + columns;
    text_add_printable(text, name, VALIDATE_MAX_NAME_BYTES);
    do
        buffer_add_byte(text, ' ');
    while (text->size < end);
}

void node_query_say_silent(const Wire__Findings *findings)
{
    char *names = node_query_list(findings->silent, findings->n_silent);
    if (findings->n_silent) /* console_say() would cut a long list */
        fprintf(stderr, "muster: %s did not answer\n", names);
    free(names);
}

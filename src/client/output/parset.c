#include "client/output/parset.h"

#include "base/text.h"
#include "input/template/quote.h"

#include <ctype.h>

struct parset {
    struct words names;
    bool is_array;
    bool is_associative;
    size_t assigned;
};

static bool is_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return !isdigit((unsigned char)*name);
}

struct parset *parset_open(const char *text, struct error *error)
{
    struct parset *parset = alloc_zeroed(1, sizeof *parset);
    parset->is_associative = text_begins(text, "assoc,");
    const char *names = strchrnul(text, ',');
    bool valid = parset->is_associative || text_begins(text, "var,");
    for (const char *at = names; valid && *(at += strspn(at, ", "));) {
        const size_t size = strcspn(at, ", ");
        words_adopt(&parset->names, alloc_bytes(at, size));
        at += size;
        /* An element, as in list[2], may stand for a variable. */
        char *name = parset->names.items[parset->names.count - 1], *index = strchrnul(name, '[');
        const size_t digits = *index ? strspn(index + 1, "0123456789") : 0;
        char *bare = alloc_bytes(name, (size_t)(index - name));
        valid = *bare && is_name(bare) && (!*index || (digits && !strcmp(index + 1 + digits, "]")));
        free(bare);
    }
    parset->is_array = parset->names.count == 1;
    if (valid && parset->names.count)
        return parset;
    error_format(error,
                 "parset needs the name of an array, or names with commas between them, not '%s'",
                 names + (*names != '\0'));
    parset_close(parset);
    return NULL;
}

void parset_begin(const struct parset *parset, struct buffer *code)
{
    if (parset->is_array)
        buffer_format(code, "%s=()\n", parset->names.items[0]);
}

/* No variable can hold a NUL. */
static bool gather(void *context, const char *bytes, size_t size, struct error *error)
{
    (void)error;
    for (size_t at = 0; at < size; at += strnlen(bytes + at, size - at) + 1)
        buffer_add(context, bytes + at, strnlen(bytes + at, size - at));
    return true;
}

bool parset_assign(struct parset *parset, const struct record *record, struct buffer *code,
                   struct error *error)
{
    if (!parset->is_array && parset->assigned == parset->names.count)
        return fail(error, "parset has %zu variables, and there are more tasks", parset->assigned);
    struct buffer value = {0}, key = {0};
    const bool gathered = record_output_walk(&record->out, gather, &value, error);
    if (value.size && value.data[value.size - 1] == '\n')
        buffer_resize(&value, value.size - 1);
    buffer_format(code, "%s%s", parset->names.items[parset->is_array ? 0 : parset->assigned],
                  parset->is_array ? "+=(" : "=");
    parset->assigned++;
    if (parset->is_associative) {
        args_join(record->values.args, &key);
        buffer_add_byte(code, '[');
        quote_word(code, buffer_text(&key));
        buffer_add_text(code, "]=");
    }
    quote_word(code, buffer_text(&value));
    buffer_add_text(code, parset->is_array ? ")\n" : "\n");
    buffer_free(&key);
    buffer_free(&value);
    return gathered;
}

void parset_close(struct parset *parset)
{
    if (parset)
        words_free(&parset->names);
    free(parset);
}

#include "input/jobfile/document.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>

bool document_blame(const char *path, size_t line, struct error *error)
{
    return fail_wrap(error, "%s, line %zu: %s", path, line, error->text);
}

static void open_parser(yaml_parser_t *parser, struct buffer *text)
{
    if (!yaml_parser_initialize(parser))
        alloc_failed();
    yaml_parser_set_input_string(parser, (const unsigned char *)buffer_text(text), text->size);
}

/* Looks on that line for a usual mistake, and on the one before for a space that is none to YAML.
 */
static const char *find_hint(const char *text, size_t line)
{
    for (size_t number = 1; number <= line && *text; number++) {
        const size_t size = strcspn(text, "\n");
        if (number == line && text[strspn(text, " ")] == '\t')
            return "; indent with spaces, not with tabs";
        if (number + 1 >= line && memmem(text, size, "\xc2\xa0", 2))
            return "; there is a no-break space in place of a space";
        const char *list = number == line ? memchr(text, '[', size) : NULL;
        if (list && list[strcspn(list, "{]\"'\n")] == '{')
            return "; within [...], a name with braces needs quotes";
        text += size + (text[size] != '\0');
    }
    return "";
}

static bool explain(const yaml_parser_t *parser, const struct buffer *text, const char *path,
                    struct error *error)
{
    const size_t line = parser->problem_mark.line + 1, start = parser->context_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        size_t lines = 1;
        for (size_t at = 0; at < parser->problem_offset && at < text->size; at++)
            lines += text->data[at] == '\n';
        return fail_at(error, path, lines, "%s; save the file as UTF-8 text", parser->problem);
    }
    const char *hint = find_hint(text->data, line);
    if (!parser->context || start == line)
        return fail_at(error, path, line, "this is not YAML: %s%s", parser->problem, hint);
    return fail_at(error, path, line, "this is not YAML: %s, %s that begins on line %zu%s",
                   parser->problem, parser->context, start, hint);
}

struct document_counts {
    size_t depth;
    struct document *document;
    size_t documents;
};

static bool count(struct document_counts *counts, const yaml_event_t *event, struct error *error)
{
    const yaml_event_type_t type = event->type;
    counts->documents += type == YAML_DOCUMENT_START_EVENT;
    counts->depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
    counts->depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
    const bool anchored =
        (type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
        (type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
        (type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
    if (counts->documents > 1)
        return fail(error, "a second document begins, and the file may hold only one");
    if (counts->depth > DOCUMENT_MAX_DEPTH)
        return fail(error, "lists and mappings nest past the limit of %d", DOCUMENT_MAX_DEPTH);
    struct document *document = counts->document;
    if (anchored && document->anchor_count == DOCUMENT_MAX_ANCHORS)
        return fail(error, "the anchors pass the limit of %d", DOCUMENT_MAX_ANCHORS);
    if (anchored)
        document->anchors[document->anchor_count++] = event->start_mark.index;
    /* libyaml would drop it, and with it the ! that negates a command. */
    if (type == YAML_SCALAR_EVENT && event->data.scalar.tag && event->data.scalar.tag[0] == '!')
        return fail(error, "to YAML, a leading ! is a tag; put the text in quotes");
    return type != YAML_SCALAR_EVENT ||
           !memchr(event->data.scalar.value, '\0', event->data.scalar.length) ||
           fail(error, "a text cannot hold a NUL");
}

/* Before loading, which takes quadratic time in depth and in anchors. */
static bool check_limits(struct document *document, struct buffer *text, const char *path,
                         struct error *error)
{
    yaml_parser_t parser;
    open_parser(&parser, text);
    struct document_counts counts = {.document = document};
    bool valid = true;
    for (bool ended = false; valid && !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            valid = explain(&parser, text, path, error);
            break;
        }
        valid =
            count(&counts, &event, error) || document_blame(path, event.start_mark.line + 1, error);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return valid && (counts.documents || fail_at(error, path, 1, "the file is empty"));
}

bool document_load(struct document *document, const char *path, struct error *error)
{
    document->anchor_count = 0;
    struct buffer text = {0};
    bool loaded = file_read_all(path, DOCUMENT_MAX_BYTES, &text) ||
                  (errno == EFBIG ? fail(error, "%s is larger than the limit of %d MiB", path,
                                         DOCUMENT_MAX_BYTES >> 20)
                                  : fail_errno(error, "cannot read %s", path));
    loaded = loaded && check_limits(document, &text, path, error);
    if (loaded) {
        yaml_parser_t parser;
        open_parser(&parser, &text);
        loaded = yaml_parser_load(&parser, &document->tree) || explain(&parser, &text, path, error);
        yaml_parser_delete(&parser);
    }
    buffer_free(&text);
    return loaded;
}

bool document_has_anchor(const struct document *document, const yaml_node_t *node)
{
    for (size_t i = 0; i < document->anchor_count; i++)
        if (document->anchors[i] >= node->start_mark.index &&
            document->anchors[i] < node->end_mark.index)
            return true;
    return false;
}

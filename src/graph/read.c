/* Reads graph files. The name's ending tells GML and GraphML from an edge list. */
#include "base/file.h"
#include "base/units.h"
#include "graph/graph.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FILE_BYTES = 256 << 20 };

static const char separators[] = " \t\r,;";

struct edge_list {
    struct buffer text; /* in igraph's "ncol" format */
    bool numeric;
};

/* Spreadsheets and NumPy write 7 as 7.0 or 7e+00. */
static bool read_number(const char *id, long long *number)
{
    char *end;
    const double value = strtod(id, &end);
    const bool whole = !*end && !id[strspn(id, "0123456789+-.eE")] &&
                       fabs(value) < (double)UNITS_MAX && value == trunc(value);
    *number = whole ? (long long)value : strtoll(id, NULL, 10);
    return whole || graph_is_number(id);
}

static bool add_id(struct edge_list *list, const char *id, struct error *error)
{
    long long number;
    const bool numeric = read_number(id, &number);
    if (list->text.size && numeric != list->numeric)
        return fail(error,
                    "some ids are whole numbers and some are not; a heading needs a # first");
    list->numeric = numeric;
    if (numeric)
        buffer_format(&list->text, "%lld ", number);
    else
        buffer_format(&list->text, "%s ", id);
    return true;
}

/* A spreadsheet's error in the first column is no comment. */
static bool opens_comment(const char *field)
{
    return strchr("#%", *field) && strcmp(field, "#N/A") != 0 &&
           !(isupper((unsigned char)field[1]) && strchr("!?", field[strlen(field) - 1]));
}

static char *next_field(char **line)
{
    char *field = strtok_r(*line, separators, line);
    if (!field || opens_comment(field)) {
        **line = '\0';
        return NULL;
    }
    const size_t size = strlen(field);
    if (size < 3 || field[0] != '"' || field[size - 1] != '"')
        return field;
    field[size - 1] = '\0';
    return field + 1;
}

/* Nothing, a weight, or the attributes that NetworkX writes. */
static bool is_ignorable(char *rest)
{
    char *field = next_field(&rest), *end;
    if (!field || *field == '{')
        return true;
    (void)strtod(field, &end);
    return !*end && !next_field(&rest);
}

static bool add_line(struct edge_list *list, char *line, struct error *error)
{
    const char *from = next_field(&line), *to = next_field(&line);
    if (!from)
        return true;
    if (!to || !is_ignorable(line))
        return fail(error, "an edge list needs two ids a line, and the name of a GML or GraphML "
                           "file must end in .gml or .graphml");
    if (!add_id(list, from, error) || !add_id(list, to, error))
        return false;
    buffer_add_byte(&list->text, '\n');
    return true;
}

/* igraph takes no comments or commas, and its errors name no line. */
static bool clean_edge_list(const char *path, struct buffer *contents, struct error *error)
{
    struct edge_list list = {0};
    struct error why;
    char *rest = buffer_text(contents);
    const char *line_end = strchr(rest, '\n') ? "\n" : "\r";
    size_t number = 0;
    bool clean = true;
    for (; clean && rest; number++)
        clean = add_line(&list, strsep(&rest, line_end), &why);
    buffer_free(contents);
    *contents = list.text;
    return clean || fail(error, "%s is malformed at line %zu: %s", path, number, why.text);
}

static bool load(const char *path, struct buffer *contents, struct error *error)
{
    if (!file_read_all(path, MAX_FILE_BYTES, contents))
        return errno == EFBIG ? fail(error, "%s is larger than %d MiB", path, MAX_FILE_BYTES >> 20)
                              : fail_errno(error, "cannot read the graph %s", path);
    if (strlen(buffer_text(contents)) != contents->size)
        return fail(error, "%s is malformed: it is binary or UTF-16; save it as UTF-8", path);
    if (strncmp(contents->data, "\xef\xbb\xbf", 3) == 0)
        buffer_drop_front(contents, 3);
    return true;
}

/* A GML file may leave a node's id out, if no edge needs it. */
static void take_names(const igraph_t *made, const char *attribute, struct words *names)
{
    igraph_attribute_type_t type;
    if (!igraph_cattribute_has_attr(made, IGRAPH_ATTRIBUTE_VERTEX, attribute))
        return;
    igraph_cattribute_table.gettype(made, &type, IGRAPH_ATTRIBUTE_VERTEX, attribute);
    for (igraph_integer_t node = 0; node < igraph_vcount(made); node++) {
        if (type == IGRAPH_ATTRIBUTE_STRING)
            words_add(names, VAS(made, attribute, node));
        else if (type == IGRAPH_ATTRIBUTE_NUMERIC)
            words_adopt(names, alloc_format("%.17g", VAN(made, attribute, node)));
    }
}

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

bool graph_read(const char *path, struct sketch *sketch, struct words *names, struct error *error)
{
    const bool gml = has_ending(path, ".gml");
    const bool graphml = has_ending(path, ".graphml") || has_ending(path, ".xml");
    igraph_t made;
    struct buffer contents = {0};
    bool good = load(path, &contents, error) &&
                (gml || graphml || clean_edge_list(path, &contents, error)) &&
                (contents.size || fail(error, "%s is empty: it has no nodes", path));
    FILE *stream = good ? fmemopen(contents.data, contents.size, "r") : NULL;
    good = good && (stream || fail_errno(error, "cannot read the graph %s", path));
    if (good) {
        igraph_set_attribute_table(&igraph_cattribute_table);
        good = graph_check(gml       ? igraph_read_graph_gml(&made, stream)
                           : graphml ? igraph_read_graph_graphml(&made, stream, 0)
                                     : igraph_read_graph_ncol(&made, stream, NULL, true,
                                                              IGRAPH_ADD_WEIGHTS_NO, false),
                           path, error);
        fclose(stream);
    }
    if (good) {
        take_names(&made, gml || graphml ? "id" : "name", names);
        graph_sketch(&made, sketch);
    }
    buffer_free(&contents);
    return good;
}

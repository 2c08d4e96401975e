#include "input/jobfile/jobfile.h"

#include "wire/proto.h"
#include "wire/validate.h"

#include <stdlib.h>
#include <string.h>

struct jobfile_parser {
    struct jobfile *file;
    struct document document;
    size_t bytes;  /* of values, which aliases can multiply */
    size_t merges; /* into the stage that is being read */
    struct error *error;
};

#define refuse(parser, node, ...)                                                                  \
    fail_at((parser)->error, (parser)->file->path, document_line(node), __VA_ARGS__)

static const yaml_node_t *node_at(struct jobfile_parser *parser, int index)
{
    return yaml_document_get_node(&parser->document.tree, index);
}

/* Whatever YAML would make of it, a scalar is the text as written: 007 and no stay so. */
static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

const struct jobfile_key *jobfile_key(const struct jobfile_stage *stage, const char *name)
{
    for (size_t i = 0; i < stage->key_count; i++)
        if (strcmp(stage->keys[i].name, name) == 0)
            return &stage->keys[i];
    return NULL;
}

static bool add_value(struct jobfile_parser *parser, struct jobfile_key *key,
                      const yaml_node_t *node)
{
    const char *text = text_of(node);
    if (!text)
        return refuse(parser, node,
                      "%s takes text here; put it in quotes if it begins with { or [, or holds "
                      "\": \"",
                      key->name);
    if (!*text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        return refuse(parser, node, "%s lacks a value", key->name);
    parser->bytes += strlen(text) + 1;
    if (parser->bytes > DOCUMENT_MAX_BYTES)
        return fail_at(parser->error, parser->file->path, key->line,
                       "with aliases expanded, the file passes the limit of %d MiB",
                       DOCUMENT_MAX_BYTES >> 20);
    words_add(&key->values, text);
    return true;
}

/* The stage's keys before first_own come from a mapping that overrides this one. */
static bool read_key(struct jobfile_parser *parser, struct jobfile_stage *stage, size_t first_own,
                     const yaml_node_pair_t *pair)
{
    const yaml_node_t *name = node_at(parser, pair->key), *value = node_at(parser, pair->value);
    if (!text_of(name))
        return refuse(parser, name, "a key must be a word");
    const struct jobfile_key *duplicate = jobfile_key(stage, text_of(name));
    if (duplicate && duplicate < stage->keys + first_own)
        return true;
    if (duplicate)
        return refuse(parser, name, "%s is given on line %zu too; each stage begins with a dash",
                      duplicate->name, duplicate->line);
    if (stage->key_count == JOBFILE_MAX_KEYS)
        return refuse(parser, name, "a stage's keys pass the limit of %d", JOBFILE_MAX_KEYS);
    stage->keys = alloc_resize(stage->keys, stage->key_count + 1, sizeof *stage->keys);
    struct jobfile_key *key = &stage->keys[stage->key_count++];
    *key = (struct jobfile_key){.name = alloc_string(text_of(name)),
                                .line = document_line(name),
                                .is_list = value->type == YAML_SEQUENCE_NODE};
    if (!key->is_list)
        return add_value(parser, key, value);
    for (const int *item = value->data.sequence.items.start; item < value->data.sequence.items.top;
         item++)
        if (!add_value(parser, key, node_at(parser, *item)))
            return false;
    return true;
}

static bool is_merge(const yaml_node_t *key)
{
    return text_of(key) && strcmp(text_of(key), "<<") == 0 &&
           key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

/* A mapping's own keys override those that it merges, and an earlier merge overrides a later. */
/* NOLINTNEXTLINE(misc-no-recursion): JOBFILE_MAX_MERGES bounds it. */
static bool read_mapping(struct jobfile_parser *parser, struct jobfile_stage *stage,
                         const yaml_node_t *mapping)
{
    const yaml_node_pair_t *start = mapping->data.mapping.pairs.start,
                           *end = mapping->data.mapping.pairs.top;
    const size_t first_own = stage->key_count;
    for (const yaml_node_pair_t *pair = start; pair < end; pair++)
        if (!is_merge(node_at(parser, pair->key)) && !read_key(parser, stage, first_own, pair))
            return false;
    for (const yaml_node_pair_t *pair = start; pair < end; pair++) {
        const yaml_node_t *key = node_at(parser, pair->key), *value = node_at(parser, pair->value);
        const bool is_list = value->type == YAML_SEQUENCE_NODE;
        const int *item = is_list ? value->data.sequence.items.start : &pair->value;
        const int *last = is_list ? value->data.sequence.items.top : item + 1;
        for (; is_merge(key) && item < last; item++) {
            if (node_at(parser, *item)->type != YAML_MAPPING_NODE)
                return refuse(parser, key, "<< takes keys to merge, as in <<: *defaults");
            if (++parser->merges > JOBFILE_MAX_MERGES)
                return refuse(parser, key,
                              "a stage merges itself, or passes the limit of %d merges",
                              JOBFILE_MAX_MERGES);
            if (!read_mapping(parser, stage, node_at(parser, *item)))
                return false;
        }
    }
    return true;
}

static bool read_stages(struct jobfile_parser *parser, const yaml_node_t *list)
{
    struct jobfile *file = parser->file;
    if (list->type != YAML_SEQUENCE_NODE ||
        list->data.sequence.items.start == list->data.sequence.items.top)
        return refuse(parser, list, "stages must be a list of one or more, each behind a dash");
    file->stages = alloc_zeroed(VALIDATE_MAX_STAGES, sizeof *file->stages);
    for (const int *item = list->data.sequence.items.start; item < list->data.sequence.items.top;
         item++) {
        const yaml_node_t *node = node_at(parser, *item);
        if (file->count == VALIDATE_MAX_STAGES)
            return refuse(parser, node, "the stages pass the limit of %d", VALIDATE_MAX_STAGES);
        if (node->type != YAML_MAPPING_NODE)
            return refuse(parser, node, "a stage must have keys, such as name: and run:");
        struct jobfile_stage *stage = &file->stages[file->count++];
        stage->line = document_line(node);
        parser->merges = 0;
        if (!read_mapping(parser, stage, node))
            return false;
    }
    return true;
}

/* Whether a key of the file is only a place for what the stages refer to, as defaults: &name is. */
static bool holds_anchors(struct jobfile_parser *parser, const yaml_node_pair_t *pair)
{
    const yaml_node_t *key = node_at(parser, pair->key);
    return text_of(key) && strcmp(text_of(key), "stages") != 0 &&
           document_has_anchor(&parser->document, node_at(parser, pair->value));
}

static bool read_root(struct jobfile_parser *parser)
{
    const yaml_node_t *root = yaml_document_get_root_node(&parser->document.tree);
    const yaml_node_t *stages = NULL, *stray = NULL;
    if (root->type != YAML_MAPPING_NODE)
        return refuse(parser, root, "a job file begins with stages:");
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(parser, pair->key), *value = node_at(parser, pair->value);
        const char *name = text_of(key) ? text_of(key) : "";
        const char *text = text_of(value) ? text_of(value) : "";
        if (strcmp(name, "stages") == 0 && !stages)
            stages = value;
        else if (strcmp(name, "version") != 0)
            stray = stray || holds_anchors(parser, pair) ? stray : key;
        else if (text[0] != '0' + JOBFILE_VERSION || text[1])
            return refuse(parser, key, "the file's version is '%s', and this Muster reads only %d",
                          text, JOBFILE_VERSION);
    }
    /* After the version, since a later one may have more keys. */
    if (stray)
        return refuse(
            parser, stray,
            "unexpected key '%s': a job file has stages, once, and version; any other key "
            "must define an anchor, as in defaults: &defaults",
            text_of(stray) ? text_of(stray) : "");
    return stages ? read_stages(parser, stages) : refuse(parser, root, "the file has no stages");
}

bool jobfile_read(struct jobfile *file, const char *path, struct error *error)
{
    *file = (struct jobfile){.path = path};
    struct jobfile_parser parser = {.file = file, .error = error};
    if (!document_load(&parser.document, path, error))
        return false;
    const bool valid = read_root(&parser);
    yaml_document_delete(&parser.document.tree);
    return valid && jobfile_order(file, error);
}

void jobfile_free(struct jobfile *file)
{
    for (struct jobfile_stage *stage = file->stages; file->count; file->count--, stage++) {
        for (size_t i = 0; i < stage->key_count; i++) {
            free(stage->keys[i].name);
            words_free(&stage->keys[i].values);
        }
        free(stage->keys);
        proto_free(stage->place);
    }
    free(file->stages);
}

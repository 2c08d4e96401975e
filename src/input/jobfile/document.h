/* Loads a YAML file as a tree whose nodes know their lines, for jobfile.h. It bounds the file's
 * size, depth and anchors before it builds the tree, and its errors name the line. */
#pragma once

#include "base/error.h"

#include <yaml.h>

enum { DOCUMENT_MAX_BYTES = 8 << 20, DOCUMENT_MAX_DEPTH = 8, DOCUMENT_MAX_ANCHORS = 1000 };

struct document {
    yaml_document_t tree;
    size_t anchors[DOCUMENT_MAX_ANCHORS]; /* where each begins in the text; the tree keeps none */
    size_t anchor_count;
};

/* The file holds one document, in which no text has a NUL. On success it has a root, and its tree
 * needs yaml_document_delete(). */
bool document_load(struct document *document, const char *path, struct error *error);
/* Whether the node, or one inside it, has an anchor. */
bool document_has_anchor(const struct document *document, const yaml_node_t *node);
/* Puts the file and the line in front of the error. Returns false. */
bool document_blame(const char *path, size_t line, struct error *error);

#define fail_at(error, path, line, ...)                                                            \
    (error_format(error, __VA_ARGS__), document_blame(path, line, error), error_result())

static inline size_t document_line(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

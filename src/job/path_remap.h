/* Rewrites the paths in a command and its arguments to where the files really are on a worker. A
 * staged file whose name is absolute or has ".." lands under another name (see
 * tree_staged_name()), and a compiled program is in the cache. */
#pragma once

#include "job/manifest.h"

/* Rewrites the paths in the command and in --setup that name the job's staged files. The spec is
 * one from proto_copy(). */
void path_remap_command(Wire__Job *spec);
/* The same for ./NAME, which means a program that is ready in that directory. */
void path_remap_program(Wire__Job *spec, const Wire__Program *program, const char *directory);
/* Appends the arguments, with those rewritten that name something staged in directory, or that
 * the manifest's names are made from. */
void path_remap_arguments(struct args args, const struct manifest *manifest, const char *directory,
                          struct buffer *rewritten);

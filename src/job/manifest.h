/* Works out the names of the files that one task takes and returns. Its client and its worker
 * each compute the manifest from the job's templates, and so agree on them. */
#pragma once

#include "job/job_templates.h"

struct manifest {
    struct words transfers; /* as typed */
    struct words returns;   /* as typed */
    struct words homes;     /* for each of the returns, its name within the job's directory */
    char *output_path;      /* where --output ends up on the client's machine, or NULL */
    char *output_name;      /* what it is called in a result */
};

/* False if a name is empty, or would be returned outside the job's directory. The manifest needs
 * manifest_free() even then. */
bool manifest_make(struct manifest *manifest, const struct job_templates *templates,
                   const struct template_values *values, struct error *error);
void manifest_free(struct manifest *manifest);

/* Adds the names that one template gives. A task with several items, as under -X, has a file for
 * each. */
void manifest_add_names(const struct template *template, const struct template_values *values,
                        struct words *names);
/* The output_path alone, or NULL if its name is empty. The caller frees it. */
char *manifest_output_path(const struct job_templates *templates,
                           const struct template_values *values);
/* What follows root in name: "" or "/...". NULL unless name is root or lies below it. */
const char *manifest_below(const char *root, const char *name);
/* Gives an entry of a tree, which is root or lies below it, another root. */
void manifest_reroot(Wire__File *file, const char *root, const char *new_root);

/* Writes the files of --template for each task, as the task is read. */
#pragma once

#include "base/deque.h"
#include "input/template/template.h"
#include "ledger/history.h"

/* A zeroed one writes nothing. */
struct task_templates {
    struct deque templates;  /* of each file's name, and then of its text */
    bool has_one_slot;       /* and each task is read only when the one before has ended */
    bool cleans_up;          /* the files are removed when it is freed */
    struct history *written; /* their names, or NULL */
    uint64_t written_count;
};

bool task_templates_add(struct task_templates *files, const Wire__Syntax *syntax, const char *name,
                        const char *text, struct error *error);
bool task_templates_write(struct task_templates *files, const struct template_values *values,
                          struct error *error);
void task_templates_free(struct task_templates *files);

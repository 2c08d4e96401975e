/* Says when a stage must wait for another. In schedule/ready.c the stage with the longest path goes
 * first, which keeps every slot busy to the end. Left alone, that would finish a whole stage before
 * its child stage began, so a child stage's backlog holds its parent back. Every function also
 * takes a job that has no stages. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct job;

/* Whether the job may lend nothing for now. */
bool stage_order_holds_back(const struct job *job);
/* The child stage that has fallen too far behind the job, or NULL. */
const struct job *stage_order_lagging_child(const struct job *job);

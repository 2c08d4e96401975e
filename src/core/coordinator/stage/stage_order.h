/* Tells lend.c which stage should have a free slot. The stage with the longest remaining path
 * goes first, which keeps every slot busy to the end. Left alone, that would finish a whole
 * stage before its child stage began, so a child stage's backlog holds its parent back. Every
 * function also takes a job that has no stages. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct job;
struct member;

/* Whether the job may lend nothing for now. */
bool stage_order_holds_back(const struct job *job);
/* The child stage that has fallen too far behind the job, or NULL. */
const struct job *stage_order_lagging_child(const struct job *job);
/* Of two jobs of one priority: positive if the first should have the next slot, negative if the
 * second should. */
int stage_order_compare(const struct job *first, const struct job *second);
/* False for a child stage none of whose waiting tasks got its input from that worker. */
bool stage_order_suits_origin(const struct job *job, const struct member *member);
/* Takes a task from the job's window, if possible one whose input the worker has. */
Wire__Task *stage_order_take(struct job *job, const struct member *member);

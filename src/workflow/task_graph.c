#include "workflow/task_graph.h"

#include <assert.h>

struct task_edge {
    struct task *first, *next;
    struct task_edge *other_predecessor, *other_successor;
    enum task_wait wait;
};

struct task *task_graph_add(struct task_graph *graph, struct workflow_stage *stage, uint64_t seq)
{
    struct task *task = arena_allocate(&graph->arena, sizeof *task);
    *task = (struct task){.stage = stage, .seq = seq, .waits = 1};
    deque_push_back(&graph->tasks, task);
    return task;
}

void task_graph_order(struct task_graph *graph, struct task *first, struct task *next,
                      enum task_wait wait)
{
    assert(next->waits);
    if (wait == TASK_UNTIL_DONE ? first->state == TASK_DONE : first->state != TASK_WAITING)
        return;
    struct task_edge *edge = arena_allocate(&graph->arena, sizeof *edge);
    *edge = (struct task_edge){first, next, next->predecessors, NULL, wait};
    next->predecessors = edge;
    *(first->successors ? &first->last_successor->other_successor : &first->successors) = edge;
    first->last_successor = edge;
    next->waits++;
}

void task_graph_release(struct task_graph *graph, struct task *task)
{
    assert(task->waits);
    if (--task->waits == 0)
        deque_push_back(&graph->ready, task);
}

struct task *task_graph_take_ready(struct task_graph *graph)
{
    return deque_pop_front(&graph->ready);
}

void task_graph_move(struct task_graph *graph, struct task *task, enum task_state state)
{
    assert(!task->waits && task->state != TASK_DONE &&
           (state == TASK_OFFERED) == (task->state == TASK_WAITING));
    task->state = state;
    if (state == TASK_FAILED)
        return;
    const enum task_wait ended = state == TASK_DONE ? TASK_UNTIL_DONE : TASK_UNTIL_OFFERED;
    for (const struct task_edge *edge = task->successors; edge; edge = edge->other_successor)
        if (edge->wait == ended)
            task_graph_release(graph, edge->next);
}

/* Depth first and without recursion, since a chain may have a million tasks. For each task of the
 * path, edges has the next one to follow. */
static bool search_from(struct task *start, struct deque *path, struct deque *edges)
{
    for (struct task *task = start; task || path->count;) {
        if (task && task->search == TASK_ON_PATH) {
            while (deque_at(path, 0) != task)
                deque_pop_front(path);
            return true;
        }
        if (task && task->search == TASK_UNSEEN) {
            task->search = TASK_ON_PATH;
            deque_push_back(path, task);
            deque_push_back(edges, task->predecessors);
        }
        if (!path->count)
            break;
        const struct task_edge *edge = deque_pop_back(edges);
        task = edge ? edge->first : NULL;
        if (edge)
            deque_push_back(edges, edge->other_predecessor);
        else
            ((struct task *)deque_pop_back(path))->search = TASK_SEEN;
    }
    return false;
}

bool task_graph_find_cycle(struct task_graph *graph, struct deque *cycle)
{
    for (size_t i = 0; i < graph->tasks.count; i++)
        ((struct task *)deque_at(&graph->tasks, i))->search = TASK_UNSEEN;
    struct deque edges = {0};
    bool found = false;
    for (size_t i = 0; !found && i < graph->tasks.count; i++)
        found = search_from(deque_at(&graph->tasks, i), cycle, &edges);
    deque_free(&edges, NULL);
    return found;
}

void task_graph_free(struct task_graph *graph)
{
    deque_free(&graph->tasks, NULL);
    deque_free(&graph->ready, NULL);
    arena_free(&graph->arena);
}

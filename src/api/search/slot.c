#include "api/search/slot.h"

#include "host/clock.h"
#include "host/condition.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_WORDWISE_BYTES = 48, MAX_NESTED_BYTES = 64 << 10 };

static inline uint32_t load_word(const char *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    __asm__("" : "+r"(word)); /* or the compiler would merge it with its neighbour */
    return word;
}

static inline void copy_in_steps(char *to, const char *from, size_t size, size_t step)
{
#pragma GCC unroll 16
    for (size_t at = 0; at < MAX_WORDWISE_BYTES; at += step) {
        if (at == size)
            return;
        union {
            uint32_t words[2];
            uint64_t whole;
        } part = {{load_word(from + at), step == 8 ? load_word(from + at + 4) : 0}};
        __asm__("" : "+r"(part.whole));
        memcpy(to + at, &part, step);
    }
}

/* A call of memcpy() would cost as much as the rest of a small subtask. A load also stalls on
 * narrower stores that have only just been made, so this loads four bytes at a time, and stores
 * eight where it can. */
static inline void copy_subtask(char *to, const char *from, size_t size)
{
    if (size > MAX_WORDWISE_BYTES || size % 4)
        memcpy(to, from, size);
    else if (size % 8)
        copy_in_steps(to, from, size, 4);
    else
        copy_in_steps(to, from, size, 8);
}

static inline void push(muster_subtask *self, const void *argument)
{
    copy_subtask(self->stack.subtasks + self->stack.count++ * self->subtask_bytes, argument,
                 self->subtask_bytes);
}

/* Apart, so that muster_spawn() saves no registers. */
__attribute__((noinline)) static void grow_and_push(muster_subtask *self, const void *argument)
{
    if (self->stack.count >= self->most_waiting) {
        self->overflowed = true;
        atomic_store(&self->overdue, true);
        return;
    }
    work_set_reserve(&self->search->kind, &self->stack, 1);
    self->room = MIN(self->stack.capacity, self->most_waiting);
    push(self, argument);
}

void muster_spawn(muster_subtask *self, const void *argument)
{
    if (self->stack.count < self->room)
        push(self, argument);
    else
        grow_and_push(self, argument);
}

static inline bool may_run_more(const muster_subtask *self)
{
    return self->budget && !atomic_load_explicit(&self->overdue, memory_order_relaxed);
}

/* Once the slice is over, the nested subtasks leave all their other children on the stack. */
void muster_spawn_or_run(muster_subtask *self, const void *argument)
{
    if (may_run_more(self) && (uintptr_t)__builtin_frame_address(0) > self->lowest_frame) {
        self->budget--;
        self->visit(self, argument);
    } else {
        muster_spawn(self, argument);
    }
}

void muster_add(muster_subtask *self, const void *part)
{
    self->search->kind.combine(self->stack.total, part);
}

void *muster_total(muster_subtask *self)
{
    return self->stack.total;
}

const void *muster_shared(const muster_subtask *self, size_t *size)
{
    if (size)
        *size = self->search->shared_size;
    return self->search->shared;
}

void muster_stop(muster_subtask *self)
{
    self->stack.stopped = true;
    atomic_store(&self->overdue, true);
}

static uint64_t run_subtasks(muster_subtask *self, uint64_t budget, char *argument)
{
    const size_t size = self->subtask_bytes;
    struct work_set *stack = &self->stack;
    self->budget = budget;
    do {
        self->budget--;
        copy_subtask(argument, stack->subtasks + --stack->count * size, size);
        self->visit(self, argument);
    } while (stack->count && may_run_more(self));
    return budget - self->budget;
}

/* With the lock, which it lets go meanwhile. */
static void run_slice(struct slot *slot, char *argument)
{
    muster_subtask *self = &slot->subtask;
    const struct work_set_kind *kind = &self->search->kind;
    const size_t most = SEARCH_MAX_WAITING_BYTES / kind->subtask_bytes;
    self->most_waiting = most - MIN(stealer_waiting(slot->stealer), most);
    self->stack.count = 0;
    self->stack.stopped = false;
    atomic_store_explicit(&self->overdue, false, memory_order_relaxed);
    memcpy(self->stack.total, self->search->identity, kind->total_bytes);
    work_set_add(kind, &self->stack, slot->slice);
    self->room = MIN(self->stack.capacity, self->most_waiting);
    slot->slice = NULL;
    const uint64_t budget = slot->budget;
    pthread_mutex_unlock(&slot->lock);

    const uint64_t start_us = clock_steady_us();
    const uint64_t ran = run_subtasks(self, budget, argument);
    const uint64_t took_us = clock_steady_us() - start_us;

    pthread_mutex_lock(&slot->lock);
    if (self->overflowed)
        slot->post(slot->context, search_trouble_note(SEARCH_TOO_WIDE));
    else
        stealer_ran(slot->stealer, &self->stack, ran, took_us);
}

static void idle(struct slot *slot)
{
    const struct timespec until = clock_timespec(slot->wake_us);
    if (!slot->wake_us) {
        pthread_cond_wait(&slot->changed, &slot->lock);
    } else if (!condition_wait_until(&slot->changed, &slot->lock, &until)) {
        slot->wake_us = 0;
        stealer_wake(slot->stealer);
    }
}

static void *work(void *context)
{
    struct slot *slot = context;
    muster_subtask *self = &slot->subtask;
    /* On this thread, so that no two slots' blocks share a cache line. */
    char *argument = alloc_zeroed(1, self->subtask_bytes);
    self->stack.total = alloc_zeroed(1, self->search->kind.total_bytes);
    self->visit = self->search->visit;
    self->lowest_frame = (uintptr_t)__builtin_frame_address(0) - MAX_NESTED_BYTES;
    pthread_mutex_lock(&slot->lock);
    while (!slot->closing) {
        if (slot->slice)
            run_slice(slot, argument);
        else
            idle(slot);
    }
    pthread_mutex_unlock(&slot->lock);
    work_set_clear(&self->stack);
    free(argument);
    return NULL;
}

static void on_send(void *context, uint32_t to, const struct steal_msg *steal_msg)
{
    const struct slot *slot = context;
    slot->post(slot->context, search_steal_msg_note(&slot->subtask.search->kind, to, steal_msg));
}

static void on_run(void *context, const struct work_set *work_set, uint64_t budget)
{
    struct slot *slot = context;
    slot->slice = work_set;
    slot->budget = budget;
    pthread_cond_signal(&slot->changed);
}

static void on_rest(void *context, uint32_t duration_us)
{
    struct slot *slot = context;
    slot->wake_us = clock_steady_us() + duration_us;
    pthread_cond_signal(&slot->changed);
}

struct stealer_terms slot_terms(const muster_search *search, enum victim_policy policy)
{
    return (struct stealer_terms){search->kind, policy, clock_steady_us(),
                                  on_send,      on_run, on_rest};
}

bool slot_start(struct slot *slot, struct error *error)
{
    slot->subtask.subtask_bytes = slot->subtask.search->kind.subtask_bytes;
    pthread_mutex_init(&slot->lock, NULL);
    condition_init(&slot->changed);
    stealer_start(slot->stealer);
    /* So that the program's signals go to its own threads. A fault is still this thread's. */
    sigset_t blocked, old;
    sigfillset(&blocked);
    static const int own[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sigdelset(&blocked, own[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &old);
    const int code = pthread_create(&slot->thread, NULL, work, slot);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    slot->started = code == 0;
    return slot->started || fail(error, "cannot start a thread: %s", strerror(code));
}

void slot_receive(struct slot *slot, const struct steal_msg *steal_msg)
{
    pthread_mutex_lock(&slot->lock);
    stealer_receive(slot->stealer, steal_msg);
    pthread_mutex_unlock(&slot->lock);
}

void slot_set_roster(struct slot *slot, struct stealer_roster roster)
{
    pthread_mutex_lock(&slot->lock);
    stealer_set_roster(slot->stealer, roster);
    pthread_mutex_unlock(&slot->lock);
}

void slot_interrupt(struct slot *slot)
{
    atomic_store_explicit(&slot->subtask.overdue, true, memory_order_relaxed);
}

void slot_dismiss(struct slot *slot)
{
    pthread_mutex_lock(&slot->lock);
    slot->closing = true;
    slot_interrupt(slot);
    pthread_cond_signal(&slot->changed);
    pthread_mutex_unlock(&slot->lock);
}

void slot_close(struct slot *slot)
{
    if (slot->started)
        pthread_join(slot->thread, NULL);
    stealer_free(slot->stealer);
    pthread_cond_destroy(&slot->changed);
    pthread_mutex_destroy(&slot->lock);
}

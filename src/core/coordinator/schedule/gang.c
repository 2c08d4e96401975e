#include "core/coordinator/schedule/gang.h"

#include "base/alloc.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/schedule/lend.h"
#include "core/coordinator/schedule/placement.h"

#include <stdlib.h>
#include <sys/param.h>

bool gang_is_whole(const struct job *job)
{
    return job->sealed && job->queue.last_task && job->queue.count == job->queue.last_task;
}

bool gang_goes_on(const struct job *job)
{
    return job->spec->together && !job->spec->as_one && job->sealed &&
           task_queue_is_loaded(&job->queue) && !gang_is_whole(job);
}

static size_t count_fitting(const struct job *job, const struct member *member)
{
    return member_takes_work(member) && placement_admits(job, member)
               ? placement_fit(member, job->spec)
               : 0;
}

static bool is_in_line(const void *queue, void *context)
{
    (void)context;
    const struct job *job = ((const struct ready_queue *)queue)->job;
    const struct deque *members = &job->coordinator->members.list;
    size_t count = 0;
    for (size_t i = 0; i < members->count && count < job->queue.last_task; i++)
        count += count_fitting(job, deque_at(members, i));
    return count >= job->queue.last_task;
}

struct job *gang_find_first(const struct coordinator *coordinator)
{
    const struct deque *shares = &coordinator->shares.active;
    struct ready_queue *first = NULL;
    for (size_t i = 0; coordinator->ready.gang_count && i < shares->count; i++)
        first =
            heap_find(&((const struct share *)deque_at(shares, i))->gangs, first, is_in_line, NULL);
    return first ? first->job : NULL;
}

/* Between owners only past use counts here, since those who are held back come to hold nothing. */
bool gang_holds_back(const struct job *gang, const struct rank *rank)
{
    const struct rank *own = gang ? &gang->queue.plain.rank : NULL;
    return own && !rank_outranks(rank, own) &&
           (rank_outranks(own, rank) || own->share->recent_us <= rank->share->recent_us);
}

static bool has_suspect(const struct job *job)
{
    for (size_t i = 0; i < job->queue.plain.tasks.count; i++)
        if (((const Wire__Task *)deque_at(&job->queue.plain.tasks, i))->losses >=
            RETRY_SUSPECT_LOSSES)
            return true;
    return false;
}

static size_t count_free(const struct job *job, struct member *member, bool suspected)
{
    const struct reservation *reservation = reservation_at(job->coordinator, member);
    if ((suspected && member->suspects) ||
        (reservation && !gang_holds_back(job, &reservation->rank)))
        return 0;
    const struct needs needs = {job->spec, NULL};
    const size_t most = count_fitting(job, member);
    size_t count = 0;
    for (; count < most && usage_has_room(&member->usage, needs, member->hello); count++)
        usage_count(&member->usage, needs, 1);
    for (size_t i = 0; i < count; i++)
        usage_count(&member->usage, needs, -1);
    return count;
}

struct place {
    struct member *member;
    size_t room;
};

bool gang_start(struct coordinator *coordinator, struct job *job)
{
    const bool suspected = has_suspect(job);
    const size_t wanted = job->queue.last_task;
    struct place *places = alloc_zeroed(wanted, sizeof *places);
    size_t count = 0, room = 0;
    uint64_t cursor = 0;
    for (struct member *member;
         count < wanted &&
         (member = member_table_next_vacant(&coordinator->members, &cursor, UINT64_MAX));) {
        places[count] = (struct place){member, count_free(job, member, suspected)};
        room += places[count].room;
        count += places[count].room > 0;
    }
    /* One task each, round and round, so that the tasks spread over many workers. */
    for (size_t round = 0; room >= wanted && task_queue_has_tasks(&job->queue); round++)
        for (size_t i = 0; i < count && task_queue_has_tasks(&job->queue); i++)
            if (round < places[i].room)
                lend_task(job, task_queue_take(&job->queue.plain, 1), places[i].member, false);
    free(places);
    ready_update(job);
    return room >= wanted;
}

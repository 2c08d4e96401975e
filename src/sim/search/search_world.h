/* Holds the state of a search's trial. It is shared by search_trial.c, which draws the faults and
 * checks the outcome, search_process.c, which drives the library's code, and search_team.c, which
 * stands in for api/team. Time is in milliseconds. */
#pragma once

#include "protocol/search/root_lender.h"
#include "protocol/search/search_peers.h"
#include "sim/event_queue.h"
#include "sim/rng.h"
#include "sim/search/search_trial.h"

/* A subtask is a range of numbers. The total has their cubes, so that a lost number cannot make up
 * for a repeated one. */
struct number_range {
    uint32_t low, high;
};

struct number_tally {
    uint64_t count, cubes, stops;
};

struct search_process {
    struct search_world *world;
    uint32_t index; /* among all of the trial */
    struct search_process *leader;
    bool alive;
    struct search_peers peers;

    Wire__TeamSeat hello;
    bool walled;          /* nobody can dial it */
    bool seated;          /* in its leader's room */
    uint64_t away_ms;     /* until when it cannot reach the coordinator */
    uint64_t isolated_ms; /* and until when no other process either */
    struct map links;     /* to other processes, by their index */

    /* Of a helper. */
    struct stealer *stealer;
    Wire__SearchRoster *roster;
    struct map known; /* the members that any of its rosters has listed */
    const struct work_set *slice;
    uint64_t budget;

    /* Of a leader. */
    struct root_lender root_lender;
    Wire__SearchStart start;
    struct map guests; /* by seat */
};

struct search_world {
    struct event_queue event_queue;
    struct rng rng;
    FILE *trace;
    struct search_trial_report *report;
    struct stealer_terms terms;
    uint32_t numbers;
    uint32_t stop_at; /* the number that stops the search, if there is such a one */
    uint64_t save_every_ms;
    size_t part_bytes;

    struct deque processes;
    struct search_process *leader; /* the latest */
    uint64_t outage_ms;            /* until when the coordinator is away */
    bool lossy;
    struct work_set checkpoint;
    uint64_t saved_ms;
    bool *has_run; /* for each number */
    bool excused;  /* a fault has come for which subtasks may run again */

    bool ended; /* the search */
    bool failed;
    struct error *error;
};

/* search_trial.c */
__attribute__((format(printf, 2, 3))) void search_world_tell(const struct search_world *world,
                                                             const char *format, ...);
void search_world_schedule(struct search_world *world, uint64_t delay_ms, action *act,
                           void *subject);
/* Fails the trial, with that verdict, unless it holds. */
void search_world_expect(struct search_world *world, bool holds, const char *otherwise);
/* Counts a run of the number's subtask. */
void search_world_note_run(struct search_world *world, uint32_t number);
void search_world_save(struct search_world *world, const struct work_set *work_set);
/* The leader is about to exit, with this as its outcome. */
void search_world_conclude(struct search_world *world, const struct work_set *work_set);

/* search_process.c */
struct stealer_terms search_process_terms(enum victim_policy policy, uint64_t seed);
/* A leader resumes the checkpoint. A helper helps the latest leader. */
void search_process_start(struct search_world *world, bool leads, bool walled);
/* Acts on the notes that have arrived. */
void search_process_hear(struct search_process *process);
void search_process_exit(struct search_process *process);
void search_process_free(void *pointer);

/* search_team.c */
void search_team_transmit(void *context, const Wire__TeamSeat *seat, const void *bytes,
                          size_t size);
/* Finds the coordinator, and enters the room, if it is time to. */
void search_team_tick(struct search_process *process);
/* The process loses its link to the coordinator, which tells the others if it is there. */
void search_team_leave(struct search_process *process);
void search_team_unlink(struct search_process *process, struct search_process *other);
void search_team_unlink_all(struct search_process *process);

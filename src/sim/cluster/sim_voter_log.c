#include "sim/cluster/sim_voter_log.h"

#include "sim/cluster/computer.h"
#include "wire/proto.h"

enum { RETRY_MS = 1000 };

static void commit(void *subject)
{
    struct computer *computer = subject;
    struct sim_voter_log *sim_voter_log = &computer->sim_voter_log;
    if (computer_disk_is_full(computer)) {
        computer_after(computer, RETRY_MS, commit, computer);
        return;
    }
    for (Wire__VoterRecord *voter_record; (voter_record = deque_pop_front(&sim_voter_log->waiting));
         sim_voter_log->committed++) {
        proto_free(names_take(&sim_voter_log->durable, voter_record->key));
        if (voter_record->body_case == WIRE__VOTER_RECORD__BODY__NOT_SET)
            proto_free(voter_record);
        else
            names_put(&sim_voter_log->durable, voter_record->key, voter_record);
    }
    computer_step(computer, &(struct event){EVENT_RECORDED, .writes = sim_voter_log->committed});
}

void sim_voter_log_record(struct computer *computer, const Wire__VoterRecord *voter_record)
{
    if (!computer->sim_voter_log.waiting.count)
        computer_after(computer, sim_latency_ms(computer->sim), commit, computer);
    deque_push_back(&computer->sim_voter_log.waiting, proto_copy(voter_record));
}

void sim_voter_log_boot(struct computer *computer)
{
    struct sim_voter_log *sim_voter_log = &computer->sim_voter_log;
    deque_free(&sim_voter_log->waiting, proto_free);
    sim_voter_log->committed = 0;
    for (size_t i = 0; i < sim_voter_log->durable.count; i++)
        computer_step(computer,
                      &(struct event){EVENT_RECALLED,
                                      .voter_record = sim_voter_log->durable.entries[i].item});
}

void sim_voter_log_free(struct sim_voter_log *sim_voter_log)
{
    names_free(&sim_voter_log->durable, proto_free);
    deque_free(&sim_voter_log->waiting, proto_free);
}

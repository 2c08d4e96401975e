#include "sim/cluster/sim_voter_log.h"

#include "sim/cluster/computer.h"
#include "wire/proto.h"

enum { RETRY_MS = 1000 };

static void commit(void *subject)
{
    struct computer *computer = subject;
    struct archive *archive = &computer->archive;
    if (computer_disk_is_full(computer)) {
        computer_after(computer, RETRY_MS, commit, computer);
        return;
    }
    for (Wire__Vow *vow; (vow = deque_pop_front(&archive->waiting)); archive->committed++) {
        proto_free(names_take(&archive->durable, vow->key));
        if (vow->body_case == WIRE__VOW__BODY__NOT_SET)
            proto_free(vow);
        else
            names_put(&archive->durable, vow->key, vow);
    }
    computer_step(computer, &(struct event){EVENT_VOWED, .writes = archive->committed});
}

void archive_record(struct computer *computer, const Wire__Vow *vow)
{
    if (!computer->archive.waiting.count)
        computer_after(computer, sim_latency_ms(computer->sim), commit, computer);
    deque_push_back(&computer->archive.waiting, proto_copy(vow));
}

void archive_boot(struct computer *computer)
{
    struct archive *archive = &computer->archive;
    deque_free(&archive->waiting, proto_free);
    archive->committed = 0;
    for (size_t i = 0; i < archive->durable.count; i++)
        computer_step(computer,
                      &(struct event){EVENT_RECALLED, .vow = archive->durable.entries[i].item});
}

void archive_free(struct archive *archive)
{
    names_free(&archive->durable, proto_free);
    deque_free(&archive->waiting, proto_free);
}

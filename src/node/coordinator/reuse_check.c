#include "node/coordinator/reuse_check.h"

#include "store/pins.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>

struct reuse_check {
    uv_work_t work;
    struct node *node;
    Wire__Loaded *loaded;
};

/* The ledger names the blobs for the job that asked, so they need no pins afterwards. */
static void drop_lost(uv_work_t *work)
{
    const struct reuse_check *check = work->data;
    struct store *store = node_parts(check->node)->store;
    Wire__ResultQuery *answer = check->loaded->result_query;
    size_t kept = 0;
    for (size_t i = 0; i < answer->n_reusable; i++) {
        Wire__Result *result = answer->reusable[i];
        if (pins_take(store, result)) {
            pins_release(store, result);
            answer->reusable[kept++] = result;
        } else {
            proto_free(result);
        }
    }
    answer->n_reusable = kept;
}

static void on_checked(uv_work_t *work, int status)
{
    (void)status;
    struct reuse_check *check = work->data;
    node_step(check->node, &(struct event){EVENT_LOADED, .loaded = check->loaded});
    proto_free(check->loaded);
    free(check);
}

void reuse_check_pass(struct node *node, const Wire__Loaded *loaded)
{
    const Wire__ResultQuery *answer = loaded->result_query;
    bool has_blobs = false;
    for (size_t i = 0; answer && !has_blobs && i < answer->n_reusable; i++)
        has_blobs = !result_is_inline(answer->reusable[i]);
    if (!has_blobs) {
        node_step(node, &(struct event){EVENT_LOADED, .loaded = loaded});
        return;
    }
    struct reuse_check *check = alloc_zeroed(1, sizeof *check);
    *check = (struct reuse_check){.work.data = check, .node = node, .loaded = proto_copy(loaded)};
    uv_queue_work(node_parts(node)->loop, &check->work, drop_lost, on_checked);
}

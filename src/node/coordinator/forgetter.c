#include "node/coordinator/forgetter.h"

#include "base/units.h"
#include "core/inspect.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define DEFAULT_LIMIT "90d"

enum { ROUNDS_PER_LIMIT = 8, MIN_LIMIT_MS = 1000, MAX_ROUND_MS = 3600 * 1000 };

bool forgetter_read(struct forgetter *forgetter, const char *text, struct error *error)
{
    text = text ? text : DEFAULT_LIMIT;
    return strcmp(text, "never") == 0 ||
           (units_duration_with_unit_ms(text, &forgetter->limit_ms, error) &&
            forgetter->limit_ms >= MIN_LIMIT_MS) ||
           fail(error, "--forget-after %s: use a duration with its unit, such as 30d, or never",
                text);
}

static uint64_t round_ms(const struct forgetter *forgetter)
{
    return MIN(forgetter->limit_ms / ROUNDS_PER_LIMIT, MAX_ROUND_MS);
}

/* A voter stays, since only its return or its revocation may let the roster change. */
static bool is_present(void *context, uint64_t id)
{
    return inspect_is_needed(node_core(((const struct forgetter *)context)->node), id);
}

static void on_forgotten(void *context, const struct gateway_node *node)
{
    struct forgetter *forgetter = context;
    forgetter->forgotten++;
    if (node->revoked)
        return;
    const struct node_hooks *hooks = &node_parts(forgetter->node)->hooks;
    char *text = alloc_format("forgetting %s, which has long been away", node->name);
    hooks->note(hooks->context, text);
    free(text);
}

/* This also takes the worker of a home that joined with a login's token, whose login stays. */
static void dismiss_members(const struct forgetter *forgetter)
{
    const struct core *core = node_core(forgetter->node);
    struct buffer due = {0};
    struct inspect_member member;
    for (size_t i = 0; inspect_member(core, i, &member); i++) {
        const struct gateway_node *node = gateway_find(forgetter->gateway, member.node);
        if (member.node != COORDINATOR_NODE && (!node || node->absent_ms > forgetter->limit_ms) &&
            !inspect_is_needed(core, member.node))
            buffer_add(&due, &member.node, sizeof member.node);
    }
    for (size_t i = 0; i < due.size / sizeof member.node; i++)
        node_dismiss(forgetter->node, ((const uint64_t *)(void *)due.data)[i]);
    buffer_free(&due);
}

static void on_round(uv_timer_t *timer)
{
    struct forgetter *forgetter = timer->data;
    forgetter->forgotten = 0;
    gateway_age(forgetter->gateway,
                &(struct gateway_ageing){round_ms(forgetter), forgetter->limit_ms, forgetter,
                                         is_present, on_forgotten});
    dismiss_members(forgetter);
    if (forgetter->forgotten)
        tunnel_acceptor_tell_refused(forgetter->tunnel_acceptor);
}

void forgetter_start(struct forgetter *forgetter, struct node *node, struct gateway *gateway,
                     struct tunnel_acceptor *tunnel_acceptor)
{
    forgetter->node = node;
    forgetter->gateway = gateway;
    forgetter->tunnel_acceptor = tunnel_acceptor;
    uv_timer_init(node_parts(node)->loop, &forgetter->timer);
    forgetter->timer.data = forgetter;
    if (forgetter->limit_ms)
        uv_timer_start(&forgetter->timer, on_round, round_ms(forgetter), round_ms(forgetter));
}

void forgetter_stop(struct forgetter *forgetter)
{
    if (forgetter->node)
        uv_timer_stop(&forgetter->timer);
}

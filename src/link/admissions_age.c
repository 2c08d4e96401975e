/* Forgets the nodes and invitations that have had their time, and writes down what is left. */
#include "link/admissions_state.h"

#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

/* A person's login is no use to anybody else, so it waits for them however long they are away. */
static bool may_forget(const struct gateway_node *node)
{
    return node->revoked || node->role == LINK_WORKER;
}

static void forget_node(struct admissions *admissions, struct enrolled_node *enrolled)
{
    const struct gateway_node *node = &enrolled->node;
    admissions->forgotten_before = MAX(admissions->forgotten_before, node->enrolled_unix_s + 1);
    map_take(&admissions->by_id, node->id);
    map_take(&admissions->by_key, index_of(&enrolled->key_hash));
    if (!node->revoked)
        map_take(&admissions->by_name, index_of_name(node->name));
    enrolled->invitation->holders--;
    free(enrolled);
}

static bool age_nodes(struct admissions *admissions, const struct gateway_ageing *ageing)
{
    bool changed = false;
    for (size_t left = admissions->nodes.count; left; left--) {
        struct enrolled_node *enrolled = deque_pop_front(&admissions->nodes);
        struct gateway_node *node = &enrolled->node;
        const uint64_t before_ms = node->absent_ms;
        if (ageing->is_present(ageing->context, node->id))
            node->absent_ms = 0;
        else if (node->absent_ms <= ageing->limit_ms)
            node->absent_ms += ageing->passed_ms;
        const bool is_due = node->absent_ms > ageing->limit_ms && may_forget(node);
        changed = changed || is_due || node->absent_ms != before_ms;
        if (is_due) {
            ageing->forgotten(ageing->context, node);
            forget_node(admissions, enrolled);
        } else {
            deque_push_back(&admissions->nodes, enrolled);
        }
    }
    return changed;
}

/* One stays while a node has it, since that node may be started with the same token again. */
static bool age_invitations(struct admissions *admissions, const struct gateway_ageing *ageing,
                            uint64_t now_unix_s)
{
    bool changed = false;
    struct map kept = {0};
    size_t cursor = 0;
    for (struct invitation *invitation;
         (invitation = map_next(&admissions->invitations, &cursor));) {
        if (admissions_why_useless(invitation, now_unix_s) &&
            invitation->useless_ms <= ageing->limit_ms) {
            invitation->useless_ms += ageing->passed_ms;
            changed = true;
        }
        if (invitation->useless_ms <= ageing->limit_ms || invitation->holders) {
            map_put(&kept, index_of(&invitation->secret_hash), invitation);
        } else {
            free(invitation);
            changed = true;
        }
    }
    map_free(&admissions->invitations, NULL);
    admissions->invitations = kept;
    return changed;
}

static Wire__Invitation *record_invitation(struct arena *arena, const struct invitation *invitation)
{
    Wire__Invitation record = WIRE__INVITATION__INIT;
    record.secret_hash = bytes_of(&invitation->secret_hash);
    record.role = (Wire__Role)invitation->role;
    record.name = proto_borrow(invitation->name);
    record.uses = invitation->uses;
    record.expires_unix_s = invitation->expires_unix_s;
    record.forgotten_uses = invitation->spent - invitation->holders;
    record.withdrawn = invitation->withdrawn;
    record.useless_ms = invitation->useless_ms;
    return proto_copy_into(arena, &record);
}

static Wire__Enrolment *record_node(struct arena *arena, const struct enrolled_node *enrolled)
{
    Wire__Enrolment record = WIRE__ENROLMENT__INIT;
    record.id = enrolled->node.id;
    record.name = proto_borrow(enrolled->node.name);
    record.key_hash = bytes_of(&enrolled->key_hash);
    record.secret_hash = bytes_of(&enrolled->invitation->secret_hash);
    record.enrolled_unix_s = enrolled->node.enrolled_unix_s;
    record.revoked = enrolled->node.revoked;
    record.absent_ms = enrolled->node.absent_ms;
    return proto_copy_into(arena, &record);
}

static void record_all(const struct admissions *admissions)
{
    struct arena arena = {0};
    Wire__Admitted all = WIRE__ADMITTED__INIT;
    all.forgotten_before = admissions->forgotten_before;
    all.invitations = alloc_zeroed(admissions->invitations.count, sizeof(Wire__Invitation *));
    all.enrolments = alloc_zeroed(admissions->nodes.count, sizeof(Wire__Enrolment *));
    all.owners = alloc_zeroed(admissions->owners.count, sizeof(char *));
    size_t cursor = 0;
    for (const struct invitation *each; (each = map_next(&admissions->invitations, &cursor));)
        all.invitations[all.n_invitations++] = record_invitation(&arena, each);
    for (size_t i = 0; i < admissions->nodes.count; i++)
        all.enrolments[all.n_enrolments++] = record_node(&arena, deque_at(&admissions->nodes, i));
    cursor = 0;
    for (char *owner; (owner = map_next(&admissions->owners, &cursor));)
        all.owners[all.n_owners++] = owner;
    admissions->changed(admissions->context, CHANGE(ALL, all, &all));
    free(all.owners);
    free(all.enrolments);
    free(all.invitations);
    arena_free(&arena);
}

void admissions_age(struct admissions *admissions, const struct gateway_ageing *ageing,
                    uint64_t now_unix_s)
{
    const bool nodes_changed = age_nodes(admissions, ageing);
    if (age_invitations(admissions, ageing, now_unix_s) || nodes_changed)
        record_all(admissions);
}

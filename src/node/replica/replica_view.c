#include "node/replica/replica_view.h"

#include "base/words.h"
#include "link/address.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

/* A reply to a stranger must fit in LINK_STRANGER_FRAME_BYTES. */
enum { MAX_ADDRESSES_BYTES = 1000 };

void replica_view_of(struct replica_view *view, const struct replica *replica)
{
    const Wire__ReplicaMessage knock = replica_knock(replica);
    *view = (struct replica_view){.self = knock.from,
                                  .generation = knock.generation,
                                  .leader = replica_leader(replica),
                                  .leads = replica_leads(replica),
                                  .is_full = replica_pool_is_full(replica)};
    while (view->count < COUNT_OF(view->members) &&
           replica_member_at(replica, view->count, &view->members[view->count]))
        view->count++;
}

void replica_view_copy(struct replica_view *copy, const struct replica_view *view)
{
    *copy = *view;
    for (size_t i = 0; i < view->count; i++) {
        copy->members[i].description = alloc_string(view->members[i].description);
        copy->members[i].version = alloc_string(view->members[i].version);
    }
}

void replica_view_free(struct replica_view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        free(proto_borrow(view->members[i].description));
        free(proto_borrow(view->members[i].version));
    }
    *view = (struct replica_view){0};
}

bool replica_view_equal(const struct replica_view *one, const struct replica_view *other)
{
    bool same = one->self == other->self && one->leader == other->leader &&
                one->leads == other->leads && one->is_full == other->is_full &&
                one->count == other->count;
    for (size_t i = 0; same && i < one->count; i++) {
        const struct replica_member *left = &one->members[i], *right = &other->members[i];
        same = left->id == right->id && left->votes == right->votes &&
               left->in_touch == right->in_touch && left->is_full == right->is_full &&
               strcmp(left->description, right->description) == 0 &&
               strcmp(left->version, right->version) == 0;
    }
    return same;
}

const struct replica_member *replica_view_find(const struct replica_view *view, uint64_t id)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->members[i].id == id)
            return &view->members[i];
    return NULL;
}

char *replica_view_word(const struct replica_member *member, size_t index)
{
    const char *word = member->description;
    for (; word && index; index--) {
        word = strchr(word, ' ');
        word = word ? word + 1 : NULL;
    }
    return word ? alloc_bytes(word, strcspn(word, " ")) : NULL;
}

Wire__Coordinators *replica_view_coordinators(const struct replica_view *view)
{
    struct words addresses = {0};
    size_t bytes = 0;
    /* Each member's first address comes before any second one. */
    for (size_t rank = 1; rank <= ADDRESS_MAX_LISTED; rank++) {
        for (size_t i = 0; i < view->count && addresses.count < ADDRESS_MAX_LISTED; i++) {
            char *address = replica_view_word(&view->members[i], rank);
            if (address && !words_contain(&addresses, address) &&
                (bytes += strlen(address)) <= MAX_ADDRESSES_BYTES)
                words_add(&addresses, address);
            free(address);
        }
    }
    Wire__Coordinators *coordinators = proto_new(&wire__coordinators__descriptor);
    coordinators->generation = view->generation;
    coordinators->addresses = addresses.items;
    coordinators->n_addresses = addresses.count;
    return coordinators;
}

char *replica_view_excuse(const struct replica_view *view)
{
    const struct replica_member *leader = replica_view_find(view, view->leader);
    if (view->leader == view->self)
        return alloc_string("the pool's new leader is still starting");
    if (leader)
        return alloc_format("the pool's leader, %s, cannot be reached from here",
                            leader->description);
    return alloc_string(
        "the pool has no leader, since no majority of its coordinators is in touch; "
        "start the others, or if they are gone for good, see `muster serve --recover`");
}
